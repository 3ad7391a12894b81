#include "webhook/tls/serving_cert.h"

#include "host/clock.h"
#include "host/files.h"
#include "host/log.h"
#include "net/cert.h"
#include "net/tls.h"

#define SCRATCH_LIMIT (64 * MIB)

static bool read_pem(Arena *arena, Str path, const char *what, Pem *out, Diag *diag) {
    out->name = path;
    if (path.len == 0 || file_read(arena, path, &out->text, diag))
        return true;
    return diag_fail(diag, NO_SPAN, "%s (%s)", diag->message, what);
}

static void add_names(Buf *out, const StrVec *names) {
    for (size_t i = 0; i < names->len; i++)
        buf_printf(out, "%s%.*s", out->len ? "," : "", STR_ARG(names->items[i]));
}

static void log_certificate(Arena *arena, Str path, const CertInfo *cert) {
    Buf names = buf_in(arena), end = buf_in(arena);
    add_names(&names, &cert->dns_names);
    add_names(&names, &cert->ips);
    clock_add_date(&end, cert->not_after);
    LOG(LOG_INFO, "loaded the certificate", log_str("file", path),
        log_str("names", buf_str(&names)), log_str("expires", buf_str(&end)));

    int64_t now = clock_unix_seconds();
    const char *problem = NULL;
    if (now > cert->not_after)
        problem = "it has expired";
    else if (now < cert->not_before)
        problem = "it is not valid yet";
    else if (names.len == 0)
        problem = "it has no subjectAltName, and a common name does not count";
    if (problem)
        LOG(LOG_WARN, "an API server will refuse this certificate", log_str("file", path),
            log_cstr("reason", problem));
}

static bool present(Arena *arena, TlsServerOptions options, Str client_ca_path,
                    WebhookServer *server, Diag *diag) {
    SSL_CTX *context = NULL;
    if (!read_pem(arena, client_ca_path, "the CA of clients", &options.client_ca, diag) ||
        !tls_server_context(&options, &context, diag))
        return false;
    CertInfo leaf;
    bool described = cert_describe(arena, SSL_CTX_get0_certificate(context), &leaf);
    bool is_placeholder = options.cert.name.len == 0;
    if (described)
        webhook_server_set_tls(server, context, is_placeholder ? 0 : leaf.not_after);
    SSL_CTX_free(context);
    if (described && !is_placeholder)
        log_certificate(arena, options.cert.name, &leaf);
    return described || diag_no_memory(diag);
}

bool serving_cert_load(const ServingCertOptions *files, WebhookServer *server, Diag *diag) {
    Arena arena = arena_make(SCRATCH_LIMIT);
    TlsServerOptions options = {0};
    bool loaded = read_pem(&arena, files->cert_path, "the certificate", &options.cert, diag) &&
                  read_pem(&arena, files->key_path, "the private key", &options.key, diag) &&
                  present(&arena, options, files->client_ca_path, server, diag);
    arena_free(&arena);
    return loaded;
}

bool serving_cert_set(Pem cert, Pem key, Str client_ca_path, WebhookServer *server, Diag *diag) {
    Arena arena = arena_make(SCRATCH_LIMIT);
    bool presented = present(&arena, (TlsServerOptions){cert, key}, client_ca_path, server, diag);
    arena_free(&arena);
    return presented;
}

bool serving_cert_set_placeholder(Str host, int64_t lifetime, Str client_ca_path,
                                  WebhookServer *server, Diag *diag) {
    Arena scratch = arena_make(MIB);
    int64_t now = clock_unix_seconds();
    CertPair ca, leaf;
    bool is_presented =
        cert_make_ca(&scratch, now, lifetime, &ca, diag) &&
        cert_issue(&scratch, ca, &(StrVec){&host, 1, 1}, now, lifetime, &leaf, diag) &&
        serving_cert_set((Pem){STR(""), leaf.cert}, (Pem){STR("tls.key"), leaf.key}, client_ca_path,
                         server, diag);
    arena_free(&scratch);
    return is_presented;
}
