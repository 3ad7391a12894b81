#include "probe/health.h"

#include "host/clock.h"
#include "host/files.h"
#include "net/client.h"
#include "net/proxy.h"

#include <sys/stat.h>

#define PAUSE_MS 500
// The API server's verbose reply is about 2 KiB. The rest of a longer body than this is dropped.
#define BODY_LIMIT MIB
#define ATTEMPT_MEMORY_LIMIT (64 * MIB)

typedef struct {
    HealthProbe *probe;
    Arena arena; // holds the latest attempt and its verdict
    HttpClient *client;
    HealthAttempt attempt;
    HttpFailure failure;
    Buf chain, body;
    uint64_t started_ms;
    const char *reported_cause; // the last cause that was passed to `waiting`
} ProbeTask;

typedef struct {
    Arena *arena;
    const HealthOptions *options;
    uv_loop_t loop;
    TlsClientOptions tls;
    ProbeTask *tasks;
    size_t count;
} ProbeRun;

static void on_head(void *data, const HttpHead *head) {
    ProbeTask *task = data;
    task->attempt.status = head->status;
    task->attempt.location = str_copy(&task->arena, http_field(head, "Location"));
}

static void on_body(void *data, Str piece) {
    ProbeTask *task = data;
    buf_add(&task->body, str_slice(piece, 0, BODY_LIMIT - task->body.len));
}

static void on_end(void *data, const HttpFailure *failure) {
    ProbeTask *task = data;
    if (failure) {
        task->failure = *failure;
        task->attempt.failure = &task->failure;
    }
    task->probe->elapsed_ms = clock_monotonic_millis() - task->started_ms;
    http_client_close(task->client);
    task->client = NULL;
}

// Files are read again for each attempt, because a component writes its --cert-dir as it starts. A
// pipe is the exception, since it can be read only once.
static bool read_pem(ProbeRun *run, Str path, Pem *pem, Diag *diag) {
    struct stat info;
    if (path.len == 0 || (pem->text.len && (stat(path.ptr, &info) != 0 || !S_ISREG(info.st_mode))))
        return true;
    Arena scratch = arena_make(ATTEMPT_MEMORY_LIMIT);
    Str text;
    bool read = file_read(&scratch, path, &text, diag);
    if (read && !str_eq(text, pem->text))
        *pem = (Pem){file_display_name(path), str_copy(run->arena, text)};
    arena_free(&scratch);
    // An empty file is an error, because the system's roots would silently be trusted in its place.
    return read && (pem->text.len || diag_fail(diag, NO_SPAN, "%.*s is empty", STR_ARG(path)));
}

static bool start(ProbeRun *run, ProbeTask *task, Diag *diag) {
    static const HttpHandlers handlers = {on_head, on_body, on_end};
    const Url *url = &task->probe->target.url;
    arena_reset(&task->arena);
    task->chain = task->body = buf_in(&task->arena);
    task->attempt = (HealthAttempt){.ca = run->tls.ca.text};
    task->probe->attempts++;
    task->started_ms = clock_monotonic_millis();
    ProxySettings proxies = proxy_settings_from_environment();
    HttpClientOptions client = {*url, .server_name = run->options->tls_options.server_name,
                                .tls = run->tls, .server_chain = &task->chain};
    if (!proxy_choose(&task->arena, &proxies, url, &client.proxy, diag) ||
        !http_client_open(&run->loop, &client, &task->client, diag))
        return false;
    HttpRequest request = {"GET", url->path, .timeout_ms = run->options->timeout_ms};
    uv_update_time(&run->loop);
    return http_client_send(task->client, &request, &handlers, task) || diag_no_memory(diag);
}

static bool needs_attempt(const ProbeTask *task) {
    const HealthProbe *probe = task->probe;
    return url_is_https(&probe->target.url) && (probe->attempts == 0 || probe->verdict.cause);
}

static bool attempt_all(ProbeRun *run, Diag *diag) {
    const HealthTlsOptions *tls_options = &run->options->tls_options;
    bool started = read_pem(run, tls_options->ca_path, &run->tls.ca, diag) &&
                   read_pem(run, tls_options->cert_path, &run->tls.cert, diag) &&
                   read_pem(run, tls_options->key_path, &run->tls.key, diag);
    ProbeTask *end = run->tasks + run->count;
    for (ProbeTask *task = run->tasks; started && task < end; task++) {
        if (needs_attempt(task)) {
            task->probe->verdict = (HealthVerdict){.cause = "untried"};
            started = start(run, task, diag);
        }
    }
    for (ProbeTask *task = run->tasks; !started && task < end; task++) {
        if (task->client)
            http_client_close(task->client);
        task->client = NULL;
    }
    uv_run(&run->loop, UV_RUN_DEFAULT);
    for (ProbeTask *task = run->tasks; started && task < end; task++) {
        if (!needs_attempt(task))
            continue;
        task->attempt.chain = buf_str(&task->chain);
        task->attempt.body = buf_str(&task->body);
        task->attempt.now = clock_unix_seconds();
        task->probe->verdict =
            health_diagnose(&task->arena, &task->probe->target, tls_options, &task->attempt);
        started = !task->arena.exhausted || diag_no_memory(diag);
    }
    return started;
}

// Reports each new cause to `waiting`, and returns whether any target needs another attempt.
static bool report_waiting(ProbeRun *run) {
    bool any = false;
    for (ProbeTask *task = run->tasks; task < run->tasks + run->count; task++) {
        const HealthVerdict *verdict = &task->probe->verdict;
        if (!needs_attempt(task))
            continue;
        if (!str_is(str_from(task->reported_cause), verdict->cause))
            run->options->waiting(task->probe->target.given, verdict->summary);
        task->reported_cause = verdict->cause;
        any = true;
    }
    return any;
}

static bool attempt_until_healthy(ProbeRun *run, Diag *diag) {
    uint64_t deadline = clock_monotonic_millis() + run->options->wait_ms;
    for (bool reported_files = false;;) {
        *diag = (Diag){0};
        bool tried = attempt_all(run, diag);
        uint64_t now = clock_monotonic_millis();
        if (now >= deadline || (tried && !report_waiting(run)))
            return tried;
        if (!tried && !reported_files)
            run->options->waiting(STR("its files"), str_from(diag->message));
        reported_files = !tried;
        uv_sleep((unsigned)size_min(PAUSE_MS, deadline - now));
    }
}

static void free_arena(void *arena) {
    arena_free(arena);
}

bool health_run(Arena *arena, const HealthOptions *options, HealthProbe *probes, size_t count,
                Diag *diag) {
    ProbeRun run = {arena, options, .tasks = ARENA_NEW(arena, ProbeTask, count), .count = count};
    if (!run.tasks)
        return diag_no_memory(diag);
    for (size_t i = 0; i < count; i++) {
        run.tasks[i] = (ProbeTask){&probes[i], arena_make(ATTEMPT_MEMORY_LIMIT)};
        if (!arena_defer(arena, free_arena, &run.tasks[i].arena))
            return diag_no_memory(diag);
        if (!url_is_https(&probes[i].target.url))
            probes[i].verdict =
                health_diagnose(arena, &probes[i].target, &options->tls_options, NULL);
    }
    int status = uv_loop_init(&run.loop);
    if (status != 0)
        return diag_fail(diag, NO_SPAN, "cannot start an event loop: %s", uv_strerror(status));
    bool done = attempt_until_healthy(&run, diag);
    uv_loop_close(&run.loop);
    return done;
}
