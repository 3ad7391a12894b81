#include "kube/config/exec_plugin.h"

#include "data/build.h"
#include "data/documents.h"
#include "data/json.h"
#include "data/scalar/time_text.h"

#include <stdlib.h>
#include <unistd.h>

#define MAX_OUTPUT MIB
// A plugin may leave a child process that holds the pipe open, so that no end of file follows its
// exit. The rest of its output is read for this long.
#define DRAIN_MS 200

struct KubeExecRun {
    const KubeExecPlugin *plugin;
    KubeExecDone *done; // NULL once the run is over
    void *data;
    Arena arena;
    Buf output;
    uv_process_t process;
    uv_pipe_t pipe;
    uv_timer_t timer;
    int open_handles;
    bool exited, output_ended;
    char incoming[4096];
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

static void on_closed(uv_handle_t *handle) {
    KubeExecRun *run = handle->data;
    if (--run->open_handles > 0)
        return;
    arena_free(&run->arena);
    free(run);
}

// The process handle stays open until the process has exited, so that libuv reaps it.
void kube_exec_cancel(KubeExecRun *run) {
    run->done = NULL;
    uv_close((uv_handle_t *)&run->pipe, on_closed);
    uv_close((uv_handle_t *)&run->timer, on_closed);
    if (!run->exited)
        uv_process_kill(&run->process, SIGKILL);
}

static void finish(KubeExecRun *run, const KubeExecCredential *issued, Diag *error) {
    KubeExecDone *done = run->done;
    if (error)
        diag_set(error, NO_SPAN, "the credential plugin %s %s", run->plugin->command.ptr,
                 error->message);
    kube_exec_cancel(run);
    done(run->data, issued, error);
}

static void finish_with_output(KubeExecRun *run) {
    KubeExecCredential issued;
    Diag error = {0};
    if (kube_exec_parse(&run->arena, run->plugin->api_version, buf_str(&run->output), &issued,
                        &error))
        finish(run, &issued, NULL);
    else
        finish(run, NULL, &error);
}

static void on_timer(uv_timer_t *timer) {
    KubeExecRun *run = timer->data;
    if (run->exited) {
        finish_with_output(run);
        return;
    }
    finish(run, NULL, &(Diag){.message = "did not finish in time, and was killed"});
}

static void on_process_exit(uv_process_t *process, int64_t status, int signal_number) {
    KubeExecRun *run = process->data;
    run->exited = true;
    uv_close((uv_handle_t *)process, on_closed);
    if (!run->done)
        return;
    if (status != 0 || signal_number != 0) {
        Diag error = {.fix = "see what it printed above; you may have to log in again"};
        diag_set(&error, NO_SPAN, "%s %d", signal_number ? "died of signal" : "exited with status",
                 signal_number ? signal_number : (int)status);
        finish(run, NULL, &error);
    } else if (run->output_ended) {
        finish_with_output(run);
    } else {
        uv_timer_start(&run->timer, on_timer, DRAIN_MS, 0);
    }
}

static void lend_buffer(uv_handle_t *handle, size_t suggested, uv_buf_t *out) {
    (void)suggested;
    KubeExecRun *run = handle->data;
    *out = uv_buf_init(run->incoming, sizeof run->incoming);
}

static void on_output(uv_stream_t *pipe, ssize_t count, const uv_buf_t *bytes) {
    KubeExecRun *run = pipe->data;
    if (count < 0) {
        run->output_ended = true;
        if (run->exited)
            finish_with_output(run);
        return;
    }
    buf_add(&run->output, (Str){bytes->base, (size_t)count});
    if (run->output.len > MAX_OUTPUT || run->output.failed)
        finish(run, NULL, &(Diag){.message = "printed more than 1 MiB"});
}

static Str exec_info(Arena *arena, const KubeExecPlugin *plugin, bool interactive) {
    Value spec = MAP_OF(arena, FIELD("cluster", plugin->cluster),
                        FIELD("interactive", value_bool(interactive)));
    Value info =
        MAP_OF(arena, FIELD("kind", value_cstr("ExecCredential")),
               FIELD("apiVersion", value_string(plugin->api_version)), FIELD("spec", spec));
    return str_concat(arena, STR("KUBERNETES_EXEC_INFO="), json_text(arena, info));
}

// Adds NAME=VALUE to the `*count` variables, replacing any variable of the same name.
static void set_variable(char **variables, size_t *count, Str variable) {
    Str prefix = str_slice(variable, 0, str_find_char(variable, '=') + 1);
    size_t at = 0;
    while (at < *count && !str_has_prefix(str_from(variables[at]), prefix))
        at++;
    variables[at] = (char *)str_chars(variable);
    *count = size_max(*count, at + 1);
}

static char **make_environment(Arena *arena, const KubeExecPlugin *plugin, bool interactive) {
    size_t count = 0;
    while (environ[count])
        count++;
    char **variables = ARENA_NEW(arena, char *, count + plugin->env.len + 2);
    if (!variables)
        return NULL;
    memcpy(variables, environ, count * sizeof *variables);
    for (size_t i = 0; i < plugin->env.len; i++)
        set_variable(variables, &count, plugin->env.items[i]);
    set_variable(variables, &count, exec_info(arena, plugin, interactive));
    return variables;
}

static char **make_arguments(Arena *arena, const KubeExecPlugin *plugin) {
    char **arguments = ARENA_NEW(arena, char *, plugin->args.len + 2);
    for (size_t i = 0; arguments && i <= plugin->args.len; i++)
        arguments[i] = (char *)str_chars(i ? plugin->args.items[i - 1] : plugin->command);
    return arguments;
}

static bool spawn(KubeExecRun *run, bool interactive, Diag *diag) {
    const KubeExecPlugin *plugin = run->plugin;
    uv_stdio_container_t stdio[] = {
        {.flags = interactive ? UV_INHERIT_FD : UV_IGNORE, .data.fd = STDIN_FILENO},
        {.flags = UV_CREATE_PIPE | UV_WRITABLE_PIPE, .data.stream = (uv_stream_t *)&run->pipe},
        {.flags = UV_INHERIT_FD, .data.fd = STDERR_FILENO},
    };
    uv_process_options_t options = {.exit_cb = on_process_exit,
                                    .file = plugin->command.ptr,
                                    .args = make_arguments(&run->arena, plugin),
                                    .env = make_environment(&run->arena, plugin, interactive),
                                    .stdio_count = COUNT_OF(stdio),
                                    .stdio = stdio};
    if (run->arena.exhausted)
        return diag_no_memory(diag);
    int status = uv_spawn(run->pipe.loop, &run->process, &options);
    run->process.data = run;
    run->open_handles++;
    if (status == 0)
        return true;
    uv_close((uv_handle_t *)&run->process, on_closed);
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
    *run = (KubeExecRun){.plugin = plugin, .done = done, .data = data, .open_handles = 2};
    run->arena = arena_make(32 * MAX_OUTPUT);
    run->output = buf_in(&run->arena);
    uv_pipe_init(loop, &run->pipe, 0);
    uv_timer_init(loop, &run->timer);
    run->pipe.data = run->timer.data = run;
    if (!spawn(run, interactive, diag)) {
        run->exited = true;
        kube_exec_cancel(run);
        return NULL;
    }
    uv_read_start((uv_stream_t *)&run->pipe, lend_buffer, on_output);
    uv_timer_start(&run->timer, on_timer,
                   plugin->timeout_ms ? plugin->timeout_ms : KUBE_EXEC_TIMEOUT_MS, 0);
    return run;
}
