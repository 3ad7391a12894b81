// doctor/collect/calls/handshakes.c: with --dial, makes a TLS handshake from this machine with each
// pod or URL, to see the certificate that it serves. Nothing is sent after the handshake.
#include "doctor/collect/steps.h"

#include <errno.h>

// As long as the API server waits for a handshake, so that a busy server is not called silent.
#define DIAL_TIMEOUT_MS 10000
// Handshakes keep the event loop busy, which would distort the timing of the proxy probes, so the
// probes start first.
#define HEAD_START_MS 1000
#define MAX_DIALS_AT_ONCE 128

typedef struct DialQueue DialQueue;

typedef struct {
    DialQueue *queue;
    DialOptions route;
    Str source;
    DoctorHandshake *out;
    Dial *dial;
    uv_timer_t timer;
} DialAttempt;

struct DialQueue {
    DoctorCollector *collector;
    SSL_CTX *tls;
    VEC(DialAttempt *) attempts;
    size_t started;
};

static void start_next(DialQueue *queue);

static void finish(DialAttempt *attempt, DoctorSymptom symptom, Str error) {
    DoctorCollector *collector = attempt->queue->collector;
    attempt->out->fetch = (KubeFetchStatus){KUBE_FETCH_OK};
    attempt->out->symptom = symptom;
    attempt->out->error = str_copy(collector->arena, error);
    if (symptom != SYMPTOM_NONE)
        attempt->out->chain.fetch =
            kube_fetch_failed(str_format(collector->arena, "%.*s cannot be dialled from here: %.*s",
                                         STR_ARG(attempt->source), STR_ARG(error)));
    uv_close((uv_handle_t *)&attempt->timer, NULL);
    start_next(attempt->queue);
    kube_group_release(collector->group);
}

static DoctorSymptom symptom_of_dial(const HttpFailure *failure) {
    if (failure->kind == HTTP_FAILED_LOOKUP)
        return SYMPTOM_NO_SUCH_HOST;
    if (failure->kind == HTTP_FAILED_TLS)
        return SYMPTOM_TLS_ALERT;
    return failure->cause.system_error == ECONNREFUSED ? SYMPTOM_REFUSED : SYMPTOM_NO_ROUTE;
}

static void on_dialled(void *data, Stream *stream, const HttpFailure *failure) {
    DialAttempt *attempt = data;
    if (!stream) {
        finish(attempt, symptom_of_dial(failure), str_from(failure->diag.message));
        return;
    }
    Arena *arena = attempt->queue->collector->arena;
    Buf pem = buf_in(arena);
    stream_add_peer_chain(stream, &pem);
    stream_close(stream);
    attempt->out->chain = doctor_read_chain(arena, attempt->source, buf_str(&pem));
    finish(attempt, SYMPTOM_NONE, STR(""));
}

static void on_timeout(uv_timer_t *timer) {
    DialAttempt *attempt = timer->data;
    const char *stage = attempt->dial ? dial_stage_text(attempt->dial) : "starting";
    bool connected = attempt->dial && dial_current_stage(attempt->dial) == DIAL_SERVER_HANDSHAKE;
    if (attempt->dial)
        dial_cancel(attempt->dial);
    finish(attempt, connected ? SYMPTOM_HANDSHAKE_TIMEOUT : SYMPTOM_DIAL_TIMEOUT,
           str_format(attempt->queue->collector->arena, "timed out while %s", stage));
}

static void start_next(DialQueue *queue) {
    if (queue->started == queue->attempts.len)
        return;
    DialAttempt *attempt = queue->attempts.items[queue->started++];
    uv_loop_t *loop = kube_client_loop(queue->collector->client);
    kube_group_hold(queue->collector->group);
    uv_timer_init(loop, &attempt->timer);
    attempt->timer.data = attempt;
    attempt->dial = dial_start(loop, &attempt->route, on_dialled, attempt);
    uv_timer_start(&attempt->timer, on_timeout, DIAL_TIMEOUT_MS, 0);
}

static void plan(DialQueue *queue, const DoctorWebhook *webhook, Str host, int64_t port, Str source,
                 DoctorHandshake *out) {
    Arena *arena = queue->collector->arena;
    DialAttempt *attempt = out->fetch.reason.len ? NULL : ARENA_NEW(arena, DialAttempt, 1);
    if (!attempt || !VEC_PUSH(arena, &queue->attempts, attempt))
        return;
    out->fetch.reason = STR("is being dialled"); // marks an endpoint that webhooks share
    Url server = {STR("https"), .host = str_copy(arena, host), .port = (uint16_t)port};
    *attempt = (DialAttempt){
        .queue = queue,
        .route = {server, .server_name = str_copy(arena, webhook->host), .server_tls = queue->tls},
        .source = source,
        .out = out};
}

static void plan_webhook(DialQueue *queue, DoctorWebhook *webhook) {
    Arena *arena = queue->collector->arena;
    DoctorBackend *backend = webhook->backend;
    Str host = backend ? value_text(backend->service.value, "spec.externalName") : webhook->host;
    if (host.len)
        plan(queue, webhook, host, webhook->port,
             url_address(arena, &(Url){.host = host, .port = (uint16_t)webhook->port}),
             &webhook->handshake);
    for (size_t i = 0; backend && i < backend_probed_count(backend); i++) {
        DoctorEndpoint *endpoint = &backend->endpoints.items[i];
        plan(queue, webhook, endpoint->address, endpoint->port, endpoint_name(arena, endpoint),
             &endpoint->handshake);
    }
}

static void free_context(void *context) {
    SSL_CTX_free(context);
}

static void dial_all(DoctorCollector *collector) {
    DoctorEvidence *evidence = collector->evidence;
    DialQueue *queue = ARENA_NEW(collector->arena, DialQueue, 1);
    Diag diag = {0};
    if (!queue)
        return;
    queue->collector = collector;
    if (!tls_client_context(&(TlsClientOptions){.insecure = true}, &queue->tls, &diag)) {
        collector->failure = diag;
        return;
    }
    if (!arena_defer(collector->arena, free_context, queue->tls))
        return;
    for (size_t i = 0; i < evidence->webhooks.len; i++)
        if (evidence->webhooks.items[i].examined)
            plan_webhook(queue, &evidence->webhooks.items[i]);
    for (size_t i = 0; i < MAX_DIALS_AT_ONCE; i++)
        start_next(queue);
}

static void on_due(void *data) {
    DoctorCollector *collector = data;
    dial_all(collector);
    kube_group_release(collector->group);
}

void collect_handshakes(DoctorCollector *collector) {
    if (!collector->evidence->options.dial)
        return;
    collector_after(collector, HEAD_START_MS, NULL, on_due, collector);
    if (!collector->arena->exhausted)
        kube_group_hold(collector->group);
}
