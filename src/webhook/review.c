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

// What one run can ask.
typedef struct {
    ClusterView view;
    FactView *facts; // the state behind `view`, or NULL if there is no cluster
    ImageView images;
    bool needs_rerun; // at most once for a review: see image_view_needs_rerun
} ReviewSources;

// `observer` is NULL unless decisions are recorded.
static WebhookOutcome answer(Worker *worker, const ReviewInput *input, ReviewSources *sources,
                             const DecisionObserver *observer, Buf *reply, Diag *diag) {
    Arena *arena = &worker->arena;
    const ClusterView *view = &sources->view;
    AdmissionReview review;
    if (!review_parse(arena, input->body, view, &review, diag))
        return WEBHOOK_BAD_REQUEST;
    review.request.time = request_time(input->unix_nanos);

    WebhookReview call = {.arena = arena,
                          .phase = input->route == ROUTE_MUTATE ? ADMIT_MUTATE : ADMIT_VALIDATE,
                          .group = input->group,
                          .request = &review.request,
                          .view = view,
                          .facts = sources->facts,
                          .caller = input->caller,
                          .observer = observer ? &observer->observer : NULL};
    Verdict verdict;
    WebhookOutcome outcome = worker->handler->handle(worker->handler, &call, &verdict, diag);
    if (outcome != WEBHOOK_ANSWERED || input->caller->pending)
        return outcome;
    // With no time left to fetch again, a rerun could only turn a refusal into "could not tell".
    // One slow image would then let the others in under a failurePolicy of Ignore.
    sources->needs_rerun =
        !input->caller->is_overdue && image_view_needs_rerun(&sources->images, &verdict.results);
    if (sources->needs_rerun)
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

static WebhookOutcome run_handler(Worker *worker, const ReviewInput *input, ReviewSources *sources,
                                  Buf *reply, Diag *diag) {
    if (!decision_recorder_is_on(&worker->server->options.decisions))
        return answer(worker, input, sources, NULL, reply, diag);
    Arena arena = arena_make(DECISION_MAX_MEMORY);
    DecisionObserver observer;
    decision_observer_start(&observer, &arena);
    WebhookOutcome outcome = answer(worker, input, sources, &observer, reply, diag);
    arena_free(&arena);
    return outcome;
}

static ImageSource registries_of(ImageView *images) {
    return images->resolver ? (ImageSource){images, image_view_ask, &images->caller->pending}
                            : (ImageSource){0};
}

static WebhookOutcome run_with_cluster(Worker *worker, const ReviewInput *input,
                                       ReviewSources *sources, Buf *reply, ReviewAdvice *advice,
                                       Diag *diag) {
    FactView facts = {.resolver = worker->server->options.facts,
                      .caller = input->caller,
                      .files = sources->images.files,
                      .images = registries_of(&sources->images),
                      .confirmations = &worker->confirmations};
    sources->view = fact_view(&facts);
    sources->facts = &facts;
    fact_resolver_enter(facts.resolver, worker->number);
    WebhookOutcome outcome = run_handler(worker, input, sources, reply, diag);
    fact_resolver_leave(facts.resolver, worker->number);
    sources->facts = NULL;
    // A registry that has used up a review's time is as slow for every other replica.
    advice->asks_for_retry = facts.lacks_fact && !sources->images.lacks_answer;
    advice->closes_connection = advice->asks_for_retry || facts.read_stale_cache;
    return outcome;
}

static WebhookOutcome run_with_files(Worker *worker, const ReviewInput *input,
                                     ReviewSources *sources, Buf *reply, Diag *diag) {
    FileView files = {worker->handler->policies.cluster,
                      .registries = registries_of(&sources->images)};
    sources->view = file_view(&files);
    sources->view.pending = files.registries.pending;
    sources->view.time_zone = time_zones_find;
    return run_handler(worker, input, sources, reply, diag);
}

static WebhookOutcome run(Worker *worker, const ReviewInput *input, Buf *reply,
                          ReviewAdvice *advice, Diag *diag) {
    const LoadedPolicies *policies = &worker->handler->policies;
    ReviewSources sources = {
        .images = {.resolver = worker->server->options.images,
                   .review = input->images,
                   .caller = input->caller,
                   .files = policies->objects.len > 0 ? policies->cluster : NULL}};
    input->caller->pending = false;
    *advice = (ReviewAdvice){0};
    WebhookOutcome outcome = worker->server->options.facts
                                 ? run_with_cluster(worker, input, &sources, reply, advice, diag)
                                 : run_with_files(worker, input, &sources, reply, diag);
    advice->waits_for_registry = sources.images.lacks_answer;
    return sources.needs_rerun ? run(worker, input, reply, advice, diag) : outcome;
}

WebhookOutcome webhook_review_run(Worker *worker, const ReviewInput *input, Buf *reply,
                                  ReviewAdvice *advice, Diag *diag) {
    WebhookOutcome outcome = run(worker, input, reply, advice, diag);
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
