#include "probe/health.h"

#include "host/clock.h"
#include "host/files.h"
#include "net/client.h"
#include "net/proxy.h"

#include <sys/stat.h>

#define PAUSE_MS 500
// The API server's verbose reply has about 2 KiB. What comes after this much is dropped.
#define BODY_LIMIT MIB
#define ATTEMPT_MEMORY_LIMIT (64 * MIB)

typedef struct {
    HealthProbe *probe;
    Arena arena; // of the latest attempt, and so of the verdict
    HttpClient *client;
    HealthAttempt attempt;
    HttpFailure failure;
    Buf chain, body;
    uint64_t started_ms;
    const char *told; // the cause that `waiting` was last told of
} Slot;

typedef struct {
    Arena *arena;
    const HealthOptions *options;
    uv_loop_t loop;
    TlsClientOptions tls;
    Slot *slots;
    size_t count;
} Run;

static void on_head(void *data, const HttpHead *head) {
    Slot *slot = data;
    slot->attempt.status = head->status;
    slot->attempt.location = str_copy(&slot->arena, http_field(head, "Location"));
}

static void on_body(void *data, Str piece) {
    Slot *slot = data;
    buf_add(&slot->body, str_slice(piece, 0, BODY_LIMIT - slot->body.len));
}

static void on_end(void *data, const HttpFailure *failure) {
    Slot *slot = data;
    if (failure) {
        slot->failure = *failure;
        slot->attempt.failure = &slot->failure;
    }
    slot->probe->elapsed_ms = clock_steady_millis() - slot->started_ms;
    http_client_close(slot->client);
    slot->client = NULL;
}

// A component writes its --cert-dir as it starts, so a file may appear or change during the wait.
// A pipe can be read only once.
static bool read_pem(Run *run, Str path, Pem *pem, Diag *diag) {
    struct stat info;
    if (path.len == 0 || (pem->text.len && (stat(path.ptr, &info) != 0 || !S_ISREG(info.st_mode))))
        return true;
    Arena scratch = arena_make(ATTEMPT_MEMORY_LIMIT);
    Str text;
    bool read = file_read(&scratch, path, &text, diag);
    if (read && !str_eq(text, pem->text))
        *pem = (Pem){file_display_name(path), str_copy(run->arena, text)};
    arena_free(&scratch);
    // With no text, the system's roots would be trusted in its place.
    return read && (pem->text.len || diag_fail(diag, NO_SPAN, "%.*s is empty", STR_ARG(path)));
}

static bool start(Run *run, Slot *slot, Diag *diag) {
    static const HttpHandlers handlers = {on_head, on_body, on_end};
    const Url *url = &slot->probe->target.url;
    arena_reset(&slot->arena);
    slot->chain = slot->body = buf_in(&slot->arena);
    slot->attempt = (HealthAttempt){.ca = run->tls.ca.text};
    slot->probe->attempts++;
    slot->started_ms = clock_steady_millis();
    ProxySettings proxies = proxy_settings_from_environment();
    HttpClientOptions client = {*url, .server_name = run->options->trust.server_name,
                                .tls = run->tls, .server_chain = &slot->chain};
    if (!proxy_choose(&slot->arena, &proxies, url, &client.proxy, diag) ||
        !http_client_open(&run->loop, &client, &slot->client, diag))
        return false;
    HttpRequest request = {"GET", url->path, .timeout_ms = run->options->timeout_ms};
    uv_update_time(&run->loop);
    return http_client_send(slot->client, &request, &handlers, slot) || diag_no_memory(diag);
}

static bool needs_attempt(const Slot *slot) {
    const HealthProbe *probe = slot->probe;
    return url_is_https(&probe->target.url) && (probe->attempts == 0 || probe->verdict.cause);
}

static bool run_round(Run *run, Diag *diag) {
    const HealthTrust *trust = &run->options->trust;
    bool started = read_pem(run, trust->ca_path, &run->tls.ca, diag) &&
                   read_pem(run, trust->cert_path, &run->tls.cert, diag) &&
                   read_pem(run, trust->key_path, &run->tls.key, diag);
    Slot *end = run->slots + run->count;
    for (Slot *slot = run->slots; started && slot < end; slot++) {
        if (needs_attempt(slot)) {
            slot->probe->verdict = (HealthVerdict){.cause = "untried"};
            started = start(run, slot, diag);
        }
    }
    for (Slot *slot = run->slots; !started && slot < end; slot++) {
        if (slot->client)
            http_client_close(slot->client);
        slot->client = NULL;
    }
    uv_run(&run->loop, UV_RUN_DEFAULT);
    for (Slot *slot = run->slots; started && slot < end; slot++) {
        if (!needs_attempt(slot))
            continue;
        slot->attempt.chain = buf_str(&slot->chain);
        slot->attempt.body = buf_str(&slot->body);
        slot->attempt.now = clock_unix_seconds();
        slot->probe->verdict =
            health_judge(&slot->arena, &slot->probe->target, trust, &slot->attempt);
        started = !slot->arena.exhausted || diag_no_memory(diag);
    }
    return started;
}

// Says whether there is anything to wait for.
static bool tell_of_waiting(Run *run) {
    bool any = false;
    for (Slot *slot = run->slots; slot < run->slots + run->count; slot++) {
        const HealthVerdict *verdict = &slot->probe->verdict;
        if (!needs_attempt(slot))
            continue;
        if (!str_is(str_from(slot->told), verdict->cause))
            run->options->waiting(slot->probe->target.given, verdict->summary);
        slot->told = verdict->cause;
        any = true;
    }
    return any;
}

static bool run_rounds(Run *run, Diag *diag) {
    uint64_t deadline = clock_steady_millis() + run->options->wait_ms;
    for (bool told_of_files = false;;) {
        *diag = (Diag){0};
        bool tried = run_round(run, diag);
        uint64_t now = clock_steady_millis();
        if (now >= deadline || (tried && !tell_of_waiting(run)))
            return tried;
        if (!tried && !told_of_files)
            run->options->waiting(STR("its files"), str_from(diag->message));
        told_of_files = !tried;
        uv_sleep((unsigned)size_min(PAUSE_MS, deadline - now));
    }
}

static void free_arena(void *arena) {
    arena_free(arena);
}

bool health_run(Arena *arena, const HealthOptions *options, HealthProbe *probes, size_t count,
                Diag *diag) {
    Run run = {arena, options, .slots = ARENA_NEW(arena, Slot, count), .count = count};
    if (!run.slots)
        return diag_no_memory(diag);
    for (size_t i = 0; i < count; i++) {
        run.slots[i] = (Slot){&probes[i], arena_make(ATTEMPT_MEMORY_LIMIT)};
        if (!arena_defer(arena, free_arena, &run.slots[i].arena))
            return diag_no_memory(diag);
        if (!url_is_https(&probes[i].target.url))
            probes[i].verdict = health_judge(arena, &probes[i].target, &options->trust, NULL);
    }
    int status = uv_loop_init(&run.loop);
    if (status != 0)
        return diag_fail(diag, NO_SPAN, "cannot start an event loop: %s", uv_strerror(status));
    bool done = run_rounds(&run, diag);
    uv_loop_close(&run.loop);
    return done;
}
