// doctor/steps/knocks.c: tries each ready pod through the API server's proxy, and sends the samples
// to those that answer.
//
// A GET that hangs may have been dropped, or may wait for a slow handler. So a plain-HTTP request
// follows it, which any TLS server that takes the connection turns away at once. A server that
// takes it and says nothing shows as the API server's "TLS handshake timeout".
#include "data/build.h"
#include "doctor/hook.h"
#include "doctor/pod.h"
#include "doctor/probe.h"
#include "doctor/steps.h"

// The API server ends a silent handshake after ten seconds, counted from when it gets to it.
#define KNOCK_TIMEOUT_MS 12500
#define SUSPICION_MS 2000
#define SECOND_KNOCK_TIMEOUT_MS 5000
#define MAX_OTHER_PORTS 6

typedef struct {
    Backend *backend;
    Endpoint *endpoint;
    Answer plain;
    bool ended, looked_around, reviewed;
} Visit;

// ---- Reviews ----

typedef struct {
    Hook *hook;
    DirectReview *review;

} Reviewing;

static void on_review(Gather *gather, void *data) {
    const Reviewing *reviewing = data;
    if (reviewing->hook->was_reviewed || !answer_came(&reviewing->review->answer))
        return;
    reviewing->hook->was_reviewed = true;
    steps_after_review(gather, reviewing->hook, reviewing->review);
}

static Value conversion_review(Arena *arena, const Hook *hook) {
    Gvk stored = {hook->sample.kind.gvk.group, hook_stored_version(hook)};
    Value request = MAP_OF(arena, FIELD("uid", value_string(probe_new_uid(arena))),
                           FIELD("desiredAPIVersion", value_string(gvk_api_version(arena, stored))),
                           FIELD("objects", LIST_OF(arena, hook->sample.request.object)));
    Str version = str_concat(arena, STR("apiextensions.k8s.io/"), probe_review_version(hook));
    return MAP_OF(arena, FIELD("kind", value_cstr("ConversionReview")),
                  FIELD("apiVersion", value_string(version)), FIELD("request", request));
}

// A webhook is sent objects with their defaults filled in, and many would fail on one without.
static Request as_admitted(Arena *arena, const Sample *sample) {
    Request request = sample->request;
    const Schema *schema = schema_builtin(request.kind);
    Value object = value_is_set(request.object) ? request.object : request.old_object;
    Diag unused = {0};
    if (sample->stored || !schema ||
        !schema_settle(arena, schema, NO_VALUE, object, false, &object, &unused))
        return request;
    request.object = value_is_set(request.object) ? object : request.object;
    request.old_object = value_is_set(request.old_object) ? object : request.old_object;
    return request;
}

static void review_at(Gather *gather, Hook *hook, const Endpoint *endpoint) {
    Arena *arena = gather->arena;
    Reviewing *reviewing = ARENA_NEW(arena, Reviewing, 1);
    if (!reviewing || hook->reviews.len == hook->reviews.cap)
        return;
    *reviewing = (Reviewing){hook, &hook->reviews.items[hook->reviews.len++]};
    Request request = as_admitted(arena, &hook->sample);
    Value review = hook->kind == HOOK_CONVERSION ? conversion_review(arena, hook)
                                                 : probe_review_of(arena, hook, &request);
    probe_review(gather, hook, endpoint, review, reviewing->review, on_review, reviewing);
}

static void send_reviews(Gather *gather, Visit *visit) {
    HookVec *hooks = &gather->evidence->hooks;
    for (size_t i = 0; !visit->reviewed && i < hooks->len; i++)
        if (hooks->items[i].backend == visit->backend &&
            hooks->items[i].sample.had.state == HAD_YES)
            review_at(gather, &hooks->items[i], visit->endpoint);
    visit->reviewed = true;
}

// ---- Knocks ----

static Knock knock_on(const Visit *visit, const char *scheme, int64_t port, uint64_t timeout_ms) {
    return (Knock){visit->backend->namespace_name, visit->endpoint->pod_name, scheme, port,
                   timeout_ms};
}

static void try_other_ports(Gather *gather, Visit *visit) {
    Endpoint *endpoint = visit->endpoint;
    if (visit->looked_around)
        return;
    visit->looked_around = true;
    PortVec ports = pod_likely_ports(gather->arena, endpoint->pod);
    ports.len = size_min(ports.len, MAX_OTHER_PORTS);
    // Private GKE clusters let the control plane through to these two.
    ports_add(gather->arena, &ports, 10250);
    ports_add(gather->arena, &ports, 443);
    endpoint->other_ports.items = ARENA_NEW(gather->arena, Answer, ports.len);
    for (size_t i = 0; endpoint->other_ports.items && i < ports.len; i++)
        if (ports.items[i] != endpoint->port)
            probe_knock(gather, knock_on(visit, "https", ports.items[i], SECOND_KNOCK_TIMEOUT_MS),
                        &endpoint->other_ports.items[endpoint->other_ports.len++], NULL, NULL);
}

static bool takes_connections(const Answer *plain) {
    return answer_came(plain) || (plain->had.state == HAD_YES && plain->symptom > SYMPTOM_DEADLINE);
}

// Either request may be the last to end.
static void judge_silence(const Visit *visit) {
    Answer *knock = &visit->endpoint->knock;
    if (knock->symptom == SYMPTOM_DEADLINE && visit->plain.had.state == HAD_YES &&
        !takes_connections(&visit->plain))
        knock->symptom = SYMPTOM_DIAL_TIMEOUT;
}

static void on_plain(Gather *gather, void *data) {
    Visit *visit = data;
    judge_silence(visit);
    if (takes_connections(&visit->plain) && !visit->ended)
        send_reviews(gather, visit);
}

static void on_suspicion(Gather *gather, void *data) {
    Visit *visit = data;
    probe_knock(gather, knock_on(visit, "http", visit->endpoint->port, SECOND_KNOCK_TIMEOUT_MS),
                &visit->plain, on_plain, visit);
    try_other_ports(gather, visit);
}

static void on_knock(Gather *gather, void *data) {
    Visit *visit = data;
    Answer *knock = &visit->endpoint->knock;
    visit->ended = true;
    judge_silence(visit);
    if (answer_came(knock))
        send_reviews(gather, visit);
    else if (knock->had.state == HAD_YES)
        try_other_ports(gather, visit);
}

static void visit_endpoint(Gather *gather, Backend *backend, Endpoint *endpoint) {
    Visit *visit = ARENA_NEW(gather->arena, Visit, 1);
    if (!visit)
        return;
    *visit = (Visit){backend, endpoint};
    probe_knock(gather, knock_on(visit, "https", endpoint->port, KNOCK_TIMEOUT_MS),
                &endpoint->knock, on_knock, visit);
    gather_later(gather, SUSPICION_MS, &visit->ended, on_suspicion, visit);
}

void step_knocks(Gather *gather) {
    Evidence *evidence = gather->evidence;
    for (size_t i = 0; i < evidence->hooks.len; i++) {
        // Reviews are written in place, so there must be room for all from the start.
        Hook *hook = &evidence->hooks.items[i];
        size_t most = hook->backend ? backend_probed_count(hook->backend) : 0;
        hook->reviews.items = ARENA_NEW(gather->arena, DirectReview, most);
        hook->reviews.cap = hook->reviews.items ? most : 0;
    }
    for (size_t i = 0; i < evidence->backends.len; i++) {
        Backend *backend = evidence->backends.items[i];
        for (size_t j = 0; backend->examined && j < backend_probed_count(backend); j++)
            visit_endpoint(gather, backend, &backend->endpoints.items[j]);
    }
}
