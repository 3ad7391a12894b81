#include "webhook/review.h"

#include "policy/review.h"

// Says which object it was, and nothing that is in it. Even a denial's message may quote it.
static void log_request(Worker *worker, LogLevel level, const char *message, WebhookRouteKind route,
                        const AdmissionRequest *request, PolicySummary outcome) {
    if (!worker_may_log(worker, level))
        return;
    LOG(level, message, log_cstr("route", webhook_route_name(route)),
        log_str("policy", outcome.policy), log_str("binding", outcome.binding),
        log_str("operation", operation_name(request->operation)),
        log_str("kind", request->kind.kind), log_str("namespace", request->namespace_name),
        log_str("name", request->name), log_str("uid", request->uid));
}

static void report(Worker *worker, WebhookRouteKind route, const AdmissionRequest *request,
                   const Verdict *verdict) {
    PolicySummary denial = {0};
    bool mutated = false;
    for (size_t i = 0; i < verdict->outcomes.len; i++) {
        PolicySummary outcome = verdict->outcomes.items[i];
        mutated |= outcome.effect == POLICY_EFFECT_MUTATED;
        if (outcome.effect == POLICY_EFFECT_DENIED && denial.policy.len == 0)
            denial = outcome;
        if (outcome.error.len > 0)
            log_request(worker, LOG_WARN, "a policy could not be evaluated", route, request,
                        outcome);
    }
    bool patched = mutated && !value_same(verdict->object, request->object);
    webhook_count_verdict(worker->counters, route, verdict, patched);
    if (verdict->allowed)
        log_request(worker, LOG_DEBUG, patched ? "patched" : "allowed", route, request, denial);
    else
        log_request(worker, LOG_INFO, "denied", route, request, denial);
}

static Judgement run(Worker *worker, WebhookRouteKind route, Str group, Str body, Ticket *ticket,
                     Buf *reply, Diag *diag) {
    const WebhookServerOptions *options = &worker->server->options;
    const LoadedPolicies *policies = &worker->snapshot->policies;
    Arena *arena = &worker->arena;
    ClusterView view;
    if (!options->view.open(options->view.self, arena, policies, ticket, &view)) {
        diag_set(diag, NO_SPAN, "there is no view of the cluster");
        return JUDGE_FAILED;
    }
    AdmissionReview review;
    if (!review_parse(arena, body, &view, &review, diag))
        return ticket->waiting ? JUDGE_PENDING : JUDGE_NOT_REVIEW;
    review.request.time = request_time(ticket->unix_nanos);

    AdmitOptions admit_options = options->admit;
    admit_options.phase = route == ROUTE_MUTATE ? ADMIT_MUTATE : ADMIT_VALIDATE;
    Verdict verdict;
    bool is_unknown = false;
    Dispatch dispatch = {arena, worker->snapshot, admit_options.phase, group, &review.request,
                         &view, ticket,           &is_unknown};
    bool has_verdict =
        options->dispatcher.admit
            ? options->dispatcher.admit(options->dispatcher.self, &dispatch, &verdict, diag)
            : admit(arena, policies->set, &review.request, &view, &admit_options, &verdict, diag);
    if (is_unknown)
        return JUDGE_NO_GROUP;
    if (!has_verdict)
        return ticket->waiting ? JUDGE_PENDING : JUDGE_FAILED;
    if (!review_write_reply(arena, &review, &verdict, reply) || arena->exhausted) {
        diag_set(diag, NO_SPAN, "the reply could not be written");
        return JUDGE_FAILED;
    }
    report(worker, route, &review.request, &verdict);
    return JUDGED;
}

Judgement judge_review(Worker *worker, WebhookRouteKind route, Str group, Str body, Ticket *ticket,
                       Buf *reply, Diag *diag) {
    ticket->waiting = false;
    Judgement judgement = run(worker, route, group, body, ticket, reply, diag);
    if (!worker->arena.exhausted)
        return judgement;
    // Whatever else was concluded rests on values that are missing.
    diag_set(diag, NO_SPAN, "the review needs more than %zu bytes of memory", worker->arena.limit);
    diag_set_fix(diag, worker->server->options.limits.request_memory <
                               WEBHOOK_DEFAULT_LIMITS.request_memory
                           ? "raise the memory limit, or --max-request-memory if that is set"
                           : "raise --max-request-memory");
    return JUDGE_FAILED;
}
