#include "kube/config/exec_plugin.h"

#include "data/build.h"
#include "data/documents.h"
#include "data/json.h"
#include "data/scalar/time_text.h"
#include "host/subprocess.h"

#include <stdlib.h>
#include <unistd.h>

#define ARENA_LIMIT (32 * MIB)

struct KubeExecRun {
    const KubeExecPlugin *plugin;
    Subprocess *process;
    KubeExecDone *done;
    void *data;
};

static bool parse_expiry(Str text, int64_t *out) {
    uint32_t nanoseconds;
    int offset_minutes;
    if (!time_text_parse_rfc3339(text, out, &nanoseconds, &offset_minutes))
        return false;
    *out = *out > 0 ? *out : 1;
    return true;
}

bool kube_exec_parse(Arena *arena, Str api_version, Str output, KubeExecCredential *out,
                     Diag *diag) {
    NodeVec documents = {0};
    Diag unsafe_to_show = {0};
    if (!documents_read(arena, STR(""), output, DOCUMENTS_AS_WRITTEN, &documents,
                        &unsafe_to_show) ||
        documents.len == 0 ||
        !str_is(value_text(documents.items[0].value, "kind"), "ExecCredential"))
        return diag_fail(diag, NO_SPAN, "did not print an ExecCredential");
    Value reply = documents.items[0].value;
    if (!str_eq(value_text(reply, "apiVersion"), api_version)) {
        diag_set_fix(diag, "update the plugin, or change exec's apiVersion in the kubeconfig");
        return diag_fail(diag, NO_SPAN, "answered in '%.*s', but the kubeconfig asks for %.*s",
                         STR_ARG(value_text(reply, "apiVersion")), STR_ARG(api_version));
    }
    *out = (KubeExecCredential){.token = value_text(reply, "status.token"),
                                .certificate = value_text(reply, "status.clientCertificateData"),
                                .key = value_text(reply, "status.clientKeyData")};
    if (!out->certificate.len != !out->key.len)
        return diag_fail(diag, NO_SPAN, "gave only one of a certificate and its key");
    if (!out->token.len && !out->certificate.len)
        return diag_fail(diag, NO_SPAN, "gave neither a token nor a certificate");
    Value expiry = value_path(reply, "status.expirationTimestamp");
    if (value_is_set(expiry) && !parse_expiry(value_str(expiry), &out->expires_at))
        return diag_fail(diag, NO_SPAN, "gave an expirationTimestamp that is not RFC 3339");
    return true;
}

void kube_exec_cancel(KubeExecRun *run) {
    subprocess_cancel(run->process);
    free(run);
}

static void on_finished(void *data, const SubprocessResult *result) {
    KubeExecRun run = *(KubeExecRun *)data;
    free(data);
    Arena arena = arena_make(ARENA_LIMIT);
    KubeExecCredential issued;
    Diag error = {0};
    if (!result->failure &&
        kube_exec_parse(&arena, run.plugin->api_version, result->output, &issued, &error)) {
        run.done(run.data, &issued, NULL);
    } else {
        if (result->failure && result->has_exited)
            diag_set_fix(&error, "see what it printed above; you may have to log in again");
        diag_set(&error, NO_SPAN, "the credential plugin %s %s", run.plugin->command.ptr,
                 result->failure ? result->failure : error.message);
        run.done(run.data, NULL, &error);
    }
    arena_free(&arena);
}

static Str exec_info(Arena *arena, const KubeExecPlugin *plugin, bool interactive) {
    Value spec = MAP_OF(arena, FIELD("cluster", plugin->cluster),
                        FIELD("interactive", value_bool(interactive)));
    Value info =
        MAP_OF(arena, FIELD("kind", value_cstr("ExecCredential")),
               FIELD("apiVersion", value_string(plugin->api_version)), FIELD("spec", spec));
    return str_concat(arena, STR("KUBERNETES_EXEC_INFO="), json_text(arena, info));
}

static bool spawn(uv_loop_t *loop, KubeExecRun *run, bool interactive, Diag *diag) {
    const KubeExecPlugin *plugin = run->plugin;
    SubprocessOptions options = {.command = plugin->command,
                                 .args = plugin->args,
                                 .inherits_stdin = interactive,
                                 .timeout_ms = plugin->timeout_ms ? plugin->timeout_ms
                                                                  : KUBE_EXEC_TIMEOUT_MS};
    Arena arena = arena_make(ARENA_LIMIT);
    for (size_t i = 0; i < plugin->env.len; i++)
        (void)VEC_PUSH(&arena, &options.env, plugin->env.items[i]);
    (void)VEC_PUSH(&arena, &options.env, exec_info(&arena, plugin, interactive));
    int status = arena.exhausted
                     ? UV_ENOMEM
                     : subprocess_start(loop, &options, on_finished, run, &run->process);
    arena_free(&arena);
    if (status == 0)
        return true;
    if (status == UV_ENOENT) {
        Str hint = str_trim(plugin->install_hint);
        diag_set_fix(diag, "%.*s", STR_ARG(hint.len ? hint : STR("install it, or add it to PATH")));
    }
    return diag_fail(diag, NO_SPAN, "cannot run the credential plugin %s: %s", plugin->command.ptr,
                     uv_strerror(status));
}

KubeExecRun *kube_exec_run(uv_loop_t *loop, const KubeConfig *config, KubeExecDone *done,
                           void *data, Diag *diag) {
    const KubeExecPlugin *plugin = &config->plugin;
    bool interactive = plugin->interactive != KUBE_INTERACTIVE_NEVER && !config->stdin_is_taken &&
                       isatty(STDIN_FILENO);
    if (plugin->interactive == KUBE_INTERACTIVE_ALWAYS && !interactive) {
        diag_set(diag, NO_SPAN,
                 "the credential plugin %s has interactiveMode Always, but standard input is %s",
                 plugin->command.ptr, config->stdin_is_taken ? "in use" : "not a terminal");
        return NULL;
    }
    KubeExecRun *run = malloc(sizeof *run);
    if (!run) {
        (void)diag_no_memory(diag);
        return NULL;
    }
    *run = (KubeExecRun){.plugin = plugin, .done = done, .data = data};
    if (spawn(loop, run, interactive, diag))
        return run;
    free(run);
    return NULL;
}
