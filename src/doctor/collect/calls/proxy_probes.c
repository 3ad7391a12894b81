// doctor/collect/calls/proxy_probes.c: sends a GET to each ready pod through the API server's
// proxy, and then sends the sample reviews to the pods that answer.
//
// If the GET hangs, either its packets were dropped or the handler is slow. To tell these apart, a
// plain HTTP request follows, which any TLS server that accepts the connection rejects at once. A
// server that accepts the connection and stays silent shows as the API server's "TLS handshake
// timeout".
#include "data/build.h"
#include "doctor/collect/requests.h"
#include "doctor/collect/steps.h"
#include "doctor/evidence/pod.h"
#include "doctor/evidence/webhook.h"
#include "doctor/samples/sample.h"

// The API server gives up on a silent TLS handshake ten seconds after it starts one. The rest is a
// margin for a busy API server.
#define FIRST_PROBE_TIMEOUT_MS 12500
#define SLOW_PROBE_MS 2000
#define FOLLOW_UP_TIMEOUT_MS 5000
#define MAX_OTHER_PORTS 6
#define SHORT_TIMEOUT_SECONDS 3

// The state of the probes of one endpoint.
typedef struct {
    DoctorCollector *collector;
    DoctorBackend *backend;
    DoctorEndpoint *endpoint;
    DoctorProxyReply plain;
    bool ended, tried_other_ports, reviewed;
} EndpointProbe;

// ---- Reviews ----

typedef struct {
    DoctorCollector *collector;
    DoctorWebhook *webhook;
    DoctorReview *review;
    bool was_repeated;
} PendingReview;

// doctor's own burst of requests can delay a review past a short timeout, so it gets a second try.
static bool deserves_second_try(const PendingReview *pending) {
    const DoctorProxyReply *answer = &pending->review->answer;
    int64_t timeout = pending->webhook->timeout_seconds;
    return !pending->was_repeated && timeout <= SHORT_TIMEOUT_SECONDS &&
           answer->fetch.state == KUBE_FETCH_OK && answer->elapsed_ms >= (uint64_t)timeout * 1000;
}

static void on_review(void *data) {
    PendingReview *pending = data;
    if (deserves_second_try(pending)) {
        pending->was_repeated = true;
        doctor_send_review(pending->collector, pending->webhook, pending->review->endpoint,
                           pending->review->sent, pending->review, on_review, pending);
        return;
    }
    if (pending->webhook->was_reviewed || !proxy_was_answered(&pending->review->answer))
        return;
    pending->webhook->was_reviewed = true;
    collect_variants_by_review(pending->collector, pending->webhook, pending->review);
    collect_pod_updates_by_review(pending->collector, pending->webhook, pending->review);
}

static void review_at(DoctorCollector *collector, DoctorWebhook *webhook,
                      const DoctorEndpoint *endpoint) {
    Arena *arena = collector->arena;
    PendingReview *pending = ARENA_NEW(arena, PendingReview, 1);
    if (!pending || webhook->reviews.len == webhook->reviews.cap)
        return;
    *pending = (PendingReview){collector, webhook, &webhook->reviews.items[webhook->reviews.len++]};
    AdmissionRequest request = sample_as_admitted(arena, collector->evidence, &webhook->sample);
    Value review =
        webhook->kind == WEBHOOK_CONVERSION
            ? doctor_make_conversion_review(arena, webhook, webhook->sample.request.object,
                                            doctor_stored_version(webhook))
            : doctor_make_review(arena, webhook, &request);
    doctor_send_review(collector, webhook, endpoint, review, pending->review, on_review, pending);
}

static void send_reviews(EndpointProbe *state) {
    DoctorCollector *collector = state->collector;
    DoctorWebhookVec *webhooks = &collector->evidence->webhooks;
    for (size_t i = 0; !state->reviewed && i < webhooks->len; i++)
        if (webhooks->items[i].backend == state->backend &&
            webhooks->items[i].sample.fetch.state == KUBE_FETCH_OK)
            review_at(collector, &webhooks->items[i], state->endpoint);
    state->reviewed = true;
}

// ---- Probes ----

static DoctorProxyTarget proxy_target(const EndpointProbe *state, const char *scheme, int64_t port,
                                      uint64_t timeout_ms) {
    return (DoctorProxyTarget){.namespace_name = state->backend->namespace_name,
                               .pod_name = state->endpoint->pod_name,
                               .scheme = scheme,
                               .port = port,
                               .timeout_ms = timeout_ms};
}

static void try_other_ports(EndpointProbe *state) {
    DoctorCollector *collector = state->collector;
    DoctorEndpoint *endpoint = state->endpoint;
    if (state->tried_other_ports)
        return;
    state->tried_other_ports = true;
    PodPortVec ports = pod_likely_ports(collector->arena, endpoint->pod);
    ports.len = size_min(ports.len, MAX_OTHER_PORTS);
    // A private GKE cluster lets the control plane reach pods only on these two ports.
    pod_ports_add(collector->arena, &ports, KUBELET_PORT);
    pod_ports_add(collector->arena, &ports, 443);
    endpoint->other_ports.items = ARENA_NEW(collector->arena, DoctorProxyReply, ports.len);
    for (size_t i = 0; endpoint->other_ports.items && i < ports.len; i++)
        if (ports.items[i] != endpoint->port)
            doctor_send_proxy_probe(
                collector, proxy_target(state, "https", ports.items[i], FOLLOW_UP_TIMEOUT_MS),
                &endpoint->other_ports.items[endpoint->other_ports.len++], NULL, NULL);
}

static bool accepts_connections(const DoctorProxyReply *plain) {
    return proxy_was_answered(plain) ||
           (plain->fetch.state == KUBE_FETCH_OK && plain->symptom > SYMPTOM_DEADLINE);
}

// Reclassifies a GET that timed out as dropped packets, if the plain HTTP request shows no sign of
// a listener either. This runs after both requests, since either may end last.
static void classify_timeout(const EndpointProbe *state) {
    DoctorProxyReply *probe = &state->endpoint->probe;
    if (probe->symptom == SYMPTOM_DEADLINE && state->plain.fetch.state == KUBE_FETCH_OK &&
        !accepts_connections(&state->plain))
        probe->symptom = SYMPTOM_DIAL_TIMEOUT;
}

static void on_plain(void *data) {
    EndpointProbe *state = data;
    classify_timeout(state);
    if (accepts_connections(&state->plain) && !state->ended)
        send_reviews(state);
}

static void on_slow_probe(void *data) {
    EndpointProbe *state = data;
    doctor_send_proxy_probe(
        state->collector, proxy_target(state, "http", state->endpoint->port, FOLLOW_UP_TIMEOUT_MS),
        &state->plain, on_plain, state);
    try_other_ports(state);
}

static void on_probe(void *data) {
    EndpointProbe *state = data;
    DoctorProxyReply *probe = &state->endpoint->probe;
    state->ended = true;
    classify_timeout(state);
    if (proxy_was_answered(probe))
        send_reviews(state);
    else if (probe->fetch.state == KUBE_FETCH_OK)
        try_other_ports(state);
}

static void probe_endpoint(DoctorCollector *collector, DoctorBackend *backend,
                           DoctorEndpoint *endpoint) {
    EndpointProbe *state = ARENA_NEW(collector->arena, EndpointProbe, 1);
    if (!state)
        return;
    *state = (EndpointProbe){collector, backend, endpoint};
    doctor_send_proxy_probe(collector,
                            proxy_target(state, "https", endpoint->port, FIRST_PROBE_TIMEOUT_MS),
                            &endpoint->probe, on_probe, state);
    collector_after(collector, SLOW_PROBE_MS, &state->ended, on_slow_probe, state);
}

void collect_proxy_probes(DoctorCollector *collector) {
    DoctorEvidence *evidence = collector->evidence;
    for (size_t i = 0; i < evidence->webhooks.len; i++) {
        // Replies are written into `reviews` in place, so the vector must never be reallocated.
        DoctorWebhook *webhook = &evidence->webhooks.items[i];
        size_t most = webhook->backend ? backend_probed_count(webhook->backend) : 0;
        webhook->reviews.items = ARENA_NEW(collector->arena, DoctorReview, most);
        webhook->reviews.cap = webhook->reviews.items ? most : 0;
    }
    for (size_t i = 0; i < evidence->backends.len; i++) {
        DoctorBackend *backend = evidence->backends.items[i];
        for (size_t j = 0; backend->examined && j < backend_probed_count(backend); j++)
            probe_endpoint(collector, backend, &backend->endpoints.items[j]);
    }
}
