#include "webhook/review.h"

#include "host/time_zones.h"
#include "policy/review.h"

// Logs which object was reviewed, but nothing of its contents. That rules out the messages of
// denials and errors, which may quote the object.
static void log_request(Worker *worker, LogLevel level, const char *message, WebhookRouteKind route,
                        const AdmissionRequest *request, PolicySummary summary) {
    if (!worker_may_log(worker, level))
        return;
    LOG(level, message, log_cstr("route", webhook_route_name(route)),
        log_str("policy", summary.policy), log_str("binding", summary.binding),
        log_str("operation", operation_name(request->operation)),
        log_str("kind", request->kind.kind), log_str("namespace", request->namespace_name),
        log_str("name", request->name), log_str("uid", request->uid));
}

// With `has_logged_denial`, the record of decisions has had a fuller line for a denial.
static void log_and_count(Worker *worker, WebhookRouteKind route, const AdmissionRequest *request,
                          const Verdict *verdict, bool has_logged_denial) {
    PolicySummary denial = {0};
    bool mutated = false;
    PolicySummary summary;
    for (size_t at = 0; policy_next_summary(&verdict->results, &at, &summary);) {
        webhook_count_policy(worker->counters, &summary);
        mutated |= summary.effect == POLICY_EFFECT_MUTATED;
        if (summary.effect == POLICY_EFFECT_DENIED && denial.policy.len == 0)
            denial = summary;
        if (summary.error.len > 0)
            log_request(worker, LOG_WARN, "a policy could not be evaluated", route, request,
                        summary);
    }
    bool patched = mutated && !value_same(verdict->object, request->object);
    webhook_count_verdict(worker->counters, route, verdict->allowed, patched);
    if (verdict->allowed)
        log_request(worker, LOG_DEBUG, patched ? "patched" : "allowed", route, request, denial);
    else if (!has_logged_denial)
        log_request(worker, LOG_INFO, "denied", route, request, denial);
}

// `observer` is NULL unless decisions are recorded.
static WebhookOutcome answer(Worker *worker, const ReviewInput *input, const ClusterView *view,
                             FactView *facts, const DecisionObserver *observer, Buf *reply,
                             Diag *diag) {
    Arena *arena = &worker->arena;
    AdmissionReview review;
    if (!review_parse(arena, input->body, view, &review, diag))
        return WEBHOOK_BAD_REQUEST;
    review.request.time = request_time(input->unix_nanos);

    WebhookReview call = {.arena = arena,
                          .phase = input->route == ROUTE_MUTATE ? ADMIT_MUTATE : ADMIT_VALIDATE,
                          .group = input->group,
                          .request = &review.request,
                          .view = view,
                          .facts = facts,
                          .caller = input->caller,
                          .observer = observer ? &observer->observer : NULL};
    Verdict verdict;
    WebhookOutcome outcome = worker->handler->handle(worker->handler, &call, &verdict, diag);
    if (outcome != WEBHOOK_ANSWERED || input->caller->pending)
        return outcome;
    if (!review_write_reply(arena, &review, &verdict, reply) || arena->exhausted) {
        diag_set(diag, NO_SPAN, "the reply could not be written");
        return WEBHOOK_FAILED;
    }
    const DecisionRecorder *recorder = &worker->server->options.decisions;
    bool is_recorded = observer && decision_recorder_add(recorder, observer, call.phase,
                                                         &review.request, &verdict);
    if (observer && !is_recorded)
        log_request(worker, LOG_ERROR,
                    "the decisions of a review need too much memory to be recorded", input->route,
                    &review.request, (PolicySummary){0});
    log_and_count(worker, input->route, &review.request, &verdict, is_recorded && recorder->log);
    return WEBHOOK_ANSWERED;
}

// `facts` is the state behind `view`, or NULL if there is no cluster.
static WebhookOutcome run_handler(Worker *worker, const ReviewInput *input, const ClusterView *view,
                                  FactView *facts, Buf *reply, Diag *diag) {
    if (!decision_recorder_is_on(&worker->server->options.decisions))
        return answer(worker, input, view, facts, NULL, reply, diag);
    Arena arena = arena_make(DECISION_MAX_MEMORY);
    DecisionObserver observer;
    decision_observer_start(&observer, &arena);
    WebhookOutcome outcome = answer(worker, input, view, facts, &observer, reply, diag);
    arena_free(&arena);
    return outcome;
}

static WebhookOutcome run_with_cluster(Worker *worker, const ReviewInput *input, Buf *reply,
                                       ReviewAdvice *advice, Diag *diag) {
    const LoadedPolicies *policies = &worker->handler->policies;
    FactView facts = {.resolver = worker->server->options.facts,
                      .caller = input->caller,
                      .files = policies->objects.len > 0 ? policies->cluster : NULL,
                      .confirmations = &worker->confirmations};
    ClusterView view = fact_view(&facts);
    fact_resolver_enter(facts.resolver, worker->number);
    WebhookOutcome outcome = run_handler(worker, input, &view, &facts, reply, diag);
    fact_resolver_leave(facts.resolver, worker->number);
    *advice = (ReviewAdvice){facts.lacks_fact || facts.read_stale_cache, facts.lacks_fact};
    return outcome;
}

static WebhookOutcome run_with_files(Worker *worker, const ReviewInput *input, Buf *reply,
                                     Diag *diag) {
    FileView files = {.cluster = worker->handler->policies.cluster};
    ClusterView view = file_view(&files);
    view.time_zone = time_zones_find;
    return run_handler(worker, input, &view, NULL, reply, diag);
}

WebhookOutcome webhook_review_run(Worker *worker, const ReviewInput *input, Buf *reply,
                                  ReviewAdvice *advice, Diag *diag) {
    input->caller->pending = false;
    *advice = (ReviewAdvice){0};
    WebhookOutcome outcome = worker->server->options.facts
                                 ? run_with_cluster(worker, input, reply, advice, diag)
                                 : run_with_files(worker, input, reply, diag);
    if (!worker->arena.exhausted)
        return outcome;
    input->caller->pending = false;
    // Once an allocation has failed, any outcome may rest on missing values, so none is used.
    diag_set(diag, NO_SPAN, "the review needs more than %zu bytes of memory", worker->arena.limit);
    diag_set_fix(diag, worker->server->options.limits.request_memory <
                               WEBHOOK_DEFAULT_LIMITS.request_memory
                           ? "raise the memory limit, or --max-request-memory if that is set"
                           : "raise --max-request-memory");
    return WEBHOOK_FAILED;
}
