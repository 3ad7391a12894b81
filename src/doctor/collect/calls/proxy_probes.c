// doctor/collect/calls/proxy_probes.c: tries each ready pod through the API server's proxy, and
// sends the samples to those that answer.
//
// A GET that hangs may have been dropped, or may wait for a slow handler. So a plain-HTTP request
// follows it, which any TLS server that takes the connection turns away at once. A server that
// takes it and says nothing shows as the API server's "TLS handshake timeout".
#include "data/build.h"
#include "doctor/collect/requests.h"
#include "doctor/collect/steps.h"
#include "doctor/evidence/pod.h"
#include "doctor/evidence/webhook.h"

// The API server ends a silent handshake after ten seconds, counted from when it gets to it.
#define KNOCK_TIMEOUT_MS 12500
#define SUSPICION_MS 2000
#define SECOND_KNOCK_TIMEOUT_MS 5000
#define MAX_OTHER_PORTS 6

typedef struct {
    DoctorBackend *backend;
    DoctorEndpoint *endpoint;
    DoctorProxyReply plain;
    bool ended, looked_around, reviewed;
} Visit;

// ---- Reviews ----

typedef struct {
    DoctorWebhook *hook;
    DoctorReview *review;

} Reviewing;

static void on_review(DoctorCollector *gather, void *data) {
    const Reviewing *reviewing = data;
    if (reviewing->hook->was_reviewed || !proxy_was_answered(&reviewing->review->answer))
        return;
    reviewing->hook->was_reviewed = true;
    collect_after_review(gather, reviewing->hook, reviewing->review);
}

static Value conversion_review(Arena *arena, const DoctorWebhook *hook) {
    Gvk stored = {hook->sample.kind.gvk.group, doctor_stored_version(hook)};
    Value request = MAP_OF(arena, FIELD("uid", value_string(doctor_random_uid(arena))),
                           FIELD("desiredAPIVersion", value_string(gvk_api_version(arena, stored))),
                           FIELD("objects", LIST_OF(arena, hook->sample.request.object)));
    Str version = str_concat(arena, STR("apiextensions.k8s.io/"), doctor_review_version(hook));
    return MAP_OF(arena, FIELD("kind", value_cstr("ConversionReview")),
                  FIELD("apiVersion", value_string(version)), FIELD("request", request));
}

// A webhook is sent objects with their defaults filled in, and many would fail on one without.
static AdmissionRequest as_admitted(Arena *arena, const DoctorSample *sample) {
    AdmissionRequest request = sample->request;
    const Schema *schema = schema_builtin(request.kind);
    Value object = value_is_set(request.object) ? request.object : request.old_object;
    Diag unused = {0};
    if (sample->stored || !schema ||
        !schema_decode(arena, schema, NO_VALUE, object, false, &object, &unused))
        return request;
    request.object = value_is_set(request.object) ? object : request.object;
    request.old_object = value_is_set(request.old_object) ? object : request.old_object;
    return request;
}

static void review_at(DoctorCollector *gather, DoctorWebhook *hook,
                      const DoctorEndpoint *endpoint) {
    Arena *arena = gather->arena;
    Reviewing *reviewing = ARENA_NEW(arena, Reviewing, 1);
    if (!reviewing || hook->reviews.len == hook->reviews.cap)
        return;
    *reviewing = (Reviewing){hook, &hook->reviews.items[hook->reviews.len++]};
    AdmissionRequest request = as_admitted(arena, &hook->sample);
    Value review = hook->kind == WEBHOOK_CONVERSION ? conversion_review(arena, hook)
                                                    : doctor_make_review(arena, hook, &request);
    doctor_send_review(gather, hook, endpoint, review, reviewing->review, on_review, reviewing);
}

static void send_reviews(DoctorCollector *gather, Visit *visit) {
    DoctorWebhookVec *hooks = &gather->evidence->hooks;
    for (size_t i = 0; !visit->reviewed && i < hooks->len; i++)
        if (hooks->items[i].backend == visit->backend &&
            hooks->items[i].sample.fetch.state == KUBE_FETCH_OK)
            review_at(gather, &hooks->items[i], visit->endpoint);
    visit->reviewed = true;
}

// ---- Knocks ----

static DoctorProxyTarget knock_on(const Visit *visit, const char *scheme, int64_t port,
                                  uint64_t timeout_ms) {
    return (DoctorProxyTarget){visit->backend->namespace_name, visit->endpoint->pod_name, scheme,
                               port, timeout_ms};
}

static void try_other_ports(DoctorCollector *gather, Visit *visit) {
    DoctorEndpoint *endpoint = visit->endpoint;
    if (visit->looked_around)
        return;
    visit->looked_around = true;
    PodPortVec ports = pod_likely_ports(gather->arena, endpoint->pod);
    ports.len = size_min(ports.len, MAX_OTHER_PORTS);
    // Private GKE clusters let the control plane through to these two.
    pod_ports_add(gather->arena, &ports, 10250);
    pod_ports_add(gather->arena, &ports, 443);
    endpoint->other_ports.items = ARENA_NEW(gather->arena, DoctorProxyReply, ports.len);
    for (size_t i = 0; endpoint->other_ports.items && i < ports.len; i++)
        if (ports.items[i] != endpoint->port)
            doctor_send_proxy_probe(
                gather, knock_on(visit, "https", ports.items[i], SECOND_KNOCK_TIMEOUT_MS),
                &endpoint->other_ports.items[endpoint->other_ports.len++], NULL, NULL);
}

static bool takes_connections(const DoctorProxyReply *plain) {
    return proxy_was_answered(plain) ||
           (plain->fetch.state == KUBE_FETCH_OK && plain->symptom > SYMPTOM_DEADLINE);
}

// Either request may be the last to end.
static void judge_silence(const Visit *visit) {
    DoctorProxyReply *knock = &visit->endpoint->knock;
    if (knock->symptom == SYMPTOM_DEADLINE && visit->plain.fetch.state == KUBE_FETCH_OK &&
        !takes_connections(&visit->plain))
        knock->symptom = SYMPTOM_DIAL_TIMEOUT;
}

static void on_plain(DoctorCollector *gather, void *data) {
    Visit *visit = data;
    judge_silence(visit);
    if (takes_connections(&visit->plain) && !visit->ended)
        send_reviews(gather, visit);
}

static void on_suspicion(DoctorCollector *gather, void *data) {
    Visit *visit = data;
    doctor_send_proxy_probe(gather,
                            knock_on(visit, "http", visit->endpoint->port, SECOND_KNOCK_TIMEOUT_MS),
                            &visit->plain, on_plain, visit);
    try_other_ports(gather, visit);
}

static void on_knock(DoctorCollector *gather, void *data) {
    Visit *visit = data;
    DoctorProxyReply *knock = &visit->endpoint->knock;
    visit->ended = true;
    judge_silence(visit);
    if (proxy_was_answered(knock))
        send_reviews(gather, visit);
    else if (knock->fetch.state == KUBE_FETCH_OK)
        try_other_ports(gather, visit);
}

static void visit_endpoint(DoctorCollector *gather, DoctorBackend *backend,
                           DoctorEndpoint *endpoint) {
    Visit *visit = ARENA_NEW(gather->arena, Visit, 1);
    if (!visit)
        return;
    *visit = (Visit){backend, endpoint};
    doctor_send_proxy_probe(gather, knock_on(visit, "https", endpoint->port, KNOCK_TIMEOUT_MS),
                            &endpoint->knock, on_knock, visit);
    collector_after(gather, SUSPICION_MS, &visit->ended, on_suspicion, visit);
}

void collect_proxy_probes(DoctorCollector *gather) {
    DoctorEvidence *evidence = gather->evidence;
    for (size_t i = 0; i < evidence->hooks.len; i++) {
        // Reviews are written in place, so there must be room for all from the start.
        DoctorWebhook *hook = &evidence->hooks.items[i];
        size_t most = hook->backend ? backend_probed_count(hook->backend) : 0;
        hook->reviews.items = ARENA_NEW(gather->arena, DoctorReview, most);
        hook->reviews.cap = hook->reviews.items ? most : 0;
    }
    for (size_t i = 0; i < evidence->backends.len; i++) {
        DoctorBackend *backend = evidence->backends.items[i];
        for (size_t j = 0; backend->examined && j < backend_probed_count(backend); j++)
            visit_endpoint(gather, backend, &backend->endpoints.items[j]);
    }
}
