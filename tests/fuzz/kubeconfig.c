// A kubeconfig file. Loading one runs no plugin and dials nothing, and it gets its files from here.
#include "host/files.h"
#include "kube/config/config.h"
#include "net/http.h"
#include "support/fuzz.h"
#include "support/mutate.h"

#define PATH "/fuzz/config"

static Str kubeconfig;

// Stands in for host/files.c, so that no path in the input is ever opened.
bool file_read(Arena *arena, Str path, Str *out, Diag *diag) {
    if (str_is(path, PATH))
        *out = kubeconfig;
    else if (str_has_suffix(path, STR(".pem")))
        *out = str_copy(arena, STR("-----BEGIN CERTIFICATE-----\n"));
    else
        return diag_fail(diag, NO_SPAN, "cannot read %.*s", STR_ARG(path));
    return true;
}

static void require_header_lines(Arena *arena, Str lines) {
    for (Str line; str_next_part(&lines, '\n', &line);)
        REQUIRE(arena,
                str_has_prefix(line, STR("Impersonate-")) && str_take_suffix(&line, STR("\r")) &&
                    http_is_field_value(line),
                "not a header that impersonates: %.*s", STR_ARG(line));
}

Str fuzz_one(Arena *arena, Str input) {
    kubeconfig = input;
    KubeConfig config;
    Diag diag = {0};
    if (!kube_config_load(arena, &(KubeConfigOverrides){STR(PATH)}, &config, &diag)) {
        REQUIRE(arena, !diag.span.source, "a failure would print a line of the file");
        return require_described(arena, &diag);
    }
    REQUIRE(arena, config.server.host.len && config.server.port && config.namespace_name.len,
            "loaded without a server or a namespace");
    REQUIRE(arena, !config.insecure || !config.ca.len, "a certificate authority is ignored");
    REQUIRE(arena, http_is_field_value(config.server.path), "the path would break a request");
    require_header_lines(arena, config.impersonation);
    Str origin = url_origin(arena, &config.server);
    return str_format(arena, "%.*s %.*s %zu %zu %.*s %zu %zu %.*s", STR_ARG(origin),
                      STR_ARG(config.token), config.ca.len, config.key.data.len,
                      STR_ARG(config.plugin.command), config.plugin.args.len, config.plugin.env.len,
                      STR_ARG(config.impersonation));
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed) {
    return mutate_documents(data, size, max_size, seed);
}
