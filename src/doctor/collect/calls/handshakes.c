// doctor/collect/calls/handshakes.c: with --dial, shakes hands with each pod or URL from this
// machine, to see the certificate that it serves. Nothing is sent after the handshake.
#include "doctor/collect/steps.h"
#include "doctor/evidence/webhook.h"

#define DIAL_TIMEOUT_MS 4000
// Handshakes keep the loop busy, which must not hold up the knocks: those are timed.
#define HEAD_START_MS 1000
#define MAX_DIALS_AT_ONCE 128

typedef struct Dialling Dialling;

typedef struct {
    Dialling *all;
    DialOptions route;
    Str source;
    DoctorHandshake *out;
    Dial *dial;
    uv_timer_t timer;
} Attempt;

struct Dialling {
    DoctorCollector *gather;
    SSL_CTX *tls;
    VEC(Attempt *) attempts;
    size_t started;
};

static void start_next(Dialling *all);

static void finish(Attempt *attempt, DoctorSymptom symptom, Str error) {
    DoctorCollector *gather = attempt->all->gather;
    attempt->out->fetch = (KubeFetchStatus){KUBE_FETCH_OK};
    attempt->out->symptom = symptom;
    attempt->out->error = str_copy(gather->arena, error);
    if (symptom != SYMPTOM_NONE)
        attempt->out->chain.fetch =
            kube_fetch_failed(str_format(gather->arena, "%.*s cannot be dialled from here: %.*s",
                                         STR_ARG(attempt->source), STR_ARG(error)));
    uv_close((uv_handle_t *)&attempt->timer, NULL);
    start_next(attempt->all);
    collector_release(gather);
}

static DoctorSymptom symptom_of_dial(const HttpFailure *failure) {
    Str text = str_from(failure->diag.message);
    if (failure->kind == HTTP_FAILED_LOOKUP)
        return SYMPTOM_NO_SUCH_HOST;
    if (failure->kind == HTTP_FAILED_TLS)
        return SYMPTOM_TLS_ALERT;
    return str_contains(text, STR("refused")) ? SYMPTOM_REFUSED : SYMPTOM_NO_ROUTE;
}

static void on_dialled(void *data, Stream *stream, const HttpFailure *failure) {
    Attempt *attempt = data;
    if (!stream) {
        finish(attempt, symptom_of_dial(failure), str_from(failure->diag.message));
        return;
    }
    Arena *arena = attempt->all->gather->arena;
    Buf pem = buf_in(arena);
    stream_add_peer_chain(stream, &pem);
    stream_close(stream);
    attempt->out->chain = doctor_read_chain(arena, attempt->source, buf_str(&pem));
    finish(attempt, SYMPTOM_NONE, STR(""));
}

static void on_timeout(uv_timer_t *timer) {
    Attempt *attempt = timer->data;
    const char *stage = attempt->dial ? dial_stage(attempt->dial) : "starting";
    bool connected = str_contains(str_from(stage), STR("TLS"));
    if (attempt->dial)
        dial_cancel(attempt->dial);
    finish(attempt, connected ? SYMPTOM_HANDSHAKE_TIMEOUT : SYMPTOM_DIAL_TIMEOUT,
           str_format(attempt->all->gather->arena, "timed out while %s", stage));
}

static void start_next(Dialling *all) {
    if (all->started == all->attempts.len)
        return;
    Attempt *attempt = all->attempts.items[all->started++];
    uv_loop_t *loop = collector_loop(all->gather);
    collector_hold(all->gather);
    uv_timer_init(loop, &attempt->timer);
    attempt->timer.data = attempt;
    attempt->dial = dial_start(loop, &attempt->route, on_dialled, attempt);
    uv_timer_start(&attempt->timer, on_timeout, DIAL_TIMEOUT_MS, 0);
}

static void plan(Dialling *all, const DoctorWebhook *hook, Str host, int64_t port, Str source,
                 DoctorHandshake *out) {
    Arena *arena = all->gather->arena;
    Attempt *attempt = out->fetch.reason.len ? NULL : ARENA_NEW(arena, Attempt, 1);
    if (!attempt || !VEC_PUSH(arena, &all->attempts, attempt))
        return;
    out->fetch.reason = STR("is being dialled"); // hooks share endpoints
    Url server = {STR("https"), .host = str_copy(arena, host), .port = (uint16_t)port};
    *attempt =
        (Attempt){all,
                  {server, .server_name = str_copy(arena, hook->host), .server_tls = all->tls},
                  source,
                  out};
}

static void plan_hook(Dialling *all, DoctorWebhook *hook) {
    Arena *arena = all->gather->arena;
    DoctorBackend *backend = hook->backend;
    Str host = backend ? value_text(backend->service.value, "spec.externalName") : hook->host;
    if (host.len)
        plan(all, hook, host, hook->port,
             url_address(arena, &(Url){.host = host, .port = (uint16_t)hook->port}),
             &hook->handshake);
    for (size_t i = 0; backend && i < backend_probed_count(backend); i++) {
        DoctorEndpoint *endpoint = &backend->endpoints.items[i];
        plan(all, hook, endpoint->address, endpoint->port, endpoint_name(arena, endpoint),
             &endpoint->handshake);
    }
}

static void free_context(void *context) {
    SSL_CTX_free(context);
}

static void dial_all(DoctorCollector *gather) {
    DoctorEvidence *evidence = gather->evidence;
    Dialling *all = ARENA_NEW(gather->arena, Dialling, 1);
    Diag diag = {0};
    if (!all)
        return;
    all->gather = gather;
    if (!tls_client_context(&(TlsClientOptions){.insecure = true}, &all->tls, &diag)) {
        collector_fail(gather, &diag);
        return;
    }
    if (!arena_defer(gather->arena, free_context, all->tls))
        return;
    for (size_t i = 0; i < evidence->hooks.len; i++)
        if (evidence->hooks.items[i].examined)
            plan_hook(all, &evidence->hooks.items[i]);
    for (size_t i = 0; i < MAX_DIALS_AT_ONCE; i++)
        start_next(all);
}

static void on_due(DoctorCollector *gather, void *data) {
    (void)data;
    dial_all(gather);
    collector_release(gather);
}

void collect_handshakes(DoctorCollector *gather) {
    static const bool never = false;
    if (!gather->evidence->options.dial)
        return;
    collector_after(gather, HEAD_START_MS, &never, on_due, NULL);
    if (!gather->arena->exhausted)
        collector_hold(gather);
}
