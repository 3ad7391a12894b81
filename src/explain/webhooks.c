// Matches webhooks, asks each for its own answer, and holds that against the dry run.
#include "doctor/collect/requests.h"
#include "doctor/evidence/webhook.h"
#include "explain/cluster.h"
#include "explain/walk.h"
#include "policy/eval/select.h"

static bool is_exempt(Gvr resource) {
    return str_is(resource.group, "admissionregistration.k8s.io") &&
           (str_has_suffix(resource.resource, STR("webhookconfigurations")) ||
            admit_is_exempt(resource.group, resource.resource));
}

// Says whether the API server goes on to call it.
static bool is_called(ExplainWalk *walk, ExplainStep *step, const DoctorWebhook *hook, Match *out) {
    const ClusterView *view = &walk->chain->view;
    if (is_exempt(walk->request.request_resource)) {
        skip_step(step, "exempt", STR("no webhook sees the objects that configure admission"));
        return false;
    }
    walk_take_unanswered(walk);
    DoctorMatch found = doctor_match_webhook(walk->arena, view, hook, &walk->request);
    Str unanswered = walk_take_unanswered(walk);
    Matcher matcher = {walk->arena, view, &walk->request, walk->request.object};
    ExplainCriteria criteria = {&hook->criteria, hook->spec, hook};
    *out = found.match;
    if (found.outcome == WEBHOOK_NOT_MATCHED)
        skip_not_matched(walk, step, &matcher, &criteria, &found.match);
    else if (unanswered.len || found.outcome == WEBHOOK_MATCH_UNKNOWN)
        walk_mark_unknown(walk, step, EXPLAIN_UNDECIDED, unanswered.len ? unanswered : found.why);
    else if (found.outcome == WEBHOOK_CONDITION_FALSE)
        skip_condition_false(walk, step, &criteria, found.condition);
    else if (walk->ended)
        step->outcome = EXPLAIN_NOT_REACHED;
    else if (found.outcome == WEBHOOK_CONDITION_ERROR)
        step_fail_call(step, hook, found.why);
    else
        return true;
    return false;
}

// NULL, with the step's outcome set, if there is no pod to ask.
static const DoctorEndpoint *choose_endpoint(ExplainWalk *walk, ExplainStep *step,
                                             const DoctorWebhook *hook) {
    ExplainCluster *live = walk->chain->live;
    Str why = STR("");
    if (!live)
        why = STR("there is no cluster to ask");
    else if (live->access.read_only)
        why = STR("--read-only sends no review");
    else if (!value_is_set(value_path(hook->spec, "clientConfig.service")))
        why = STR("it has a url, to which the API server has no proxy");
    else
        explain_find_backends(live);
    const DoctorBackend *backend = why.len ? NULL : hook->backend;
    for (size_t i = 0; backend && i < backend->ready_count; i++)
        if (backend->endpoints.items[i].pod_name.len)
            return &backend->endpoints.items[i];
    if (!backend)
        walk_mark_unknown(walk, step, EXPLAIN_CALLED, why);
    else if (!kube_fetch_answered(backend->service.fetch))
        walk_mark_unknown(walk, step, EXPLAIN_CALLED, backend->service.fetch.reason);
    else if (backend->service.fetch.state == KUBE_FETCH_NOT_FOUND)
        step_fail_call(step, hook, backend->service.fetch.reason);
    else if (backend->ready_count ||
             str_is(value_text(backend->service.value, "spec.type"), "ExternalName"))
        walk_mark_unknown(walk, step, EXPLAIN_CALLED, STR("its Service leads to no pod to ask"));
    else if (!value_exists(backend->service_port))
        step_fail_call(step, hook,
                       str_format(walk->arena, "its Service has no port %d", (int)hook->port));
    else if (!kube_fetch_answered(backend->slices.fetch))
        walk_mark_unknown(walk, step, EXPLAIN_CALLED, backend->slices.fetch.reason);
    else
        step_fail_call(step, hook,
                       str_format(walk->arena, "the Service %.*s has no ready endpoint",
                                  STR_ARG(doctor_webhook_target(walk->arena, hook))));
    return NULL;
}

// The call has no endpoint if there is nothing to send.
static ExplainWebhookCall plan_call(ExplainWalk *walk, ExplainStep *step,
                                    const DoctorWebhook *hook) {
    ExplainWebhookCall call = {hook};
    Match match;
    if (!is_called(walk, step, hook, &match))
        return call;
    walk_note_unknown_mutation(walk, step);
    if (!walk_can_convert(walk, step, &match))
        return call;
    call.endpoint = choose_endpoint(walk, step, hook);
    if (!call.endpoint)
        return call;
    AdmissionRequest seen = walk->request;
    seen.object = object_with_api_version(walk->arena, seen.object, seen.kind, match.kind);
    seen.old_object = object_with_api_version(walk->arena, seen.old_object, seen.kind, match.kind);
    seen.kind = match.kind;
    seen.resource = match.resource;
    call.sent = doctor_make_review(walk->arena, hook, &seen);
    return call;
}

// The hooks that a name could mean. Names need be unique only within one configuration.
typedef struct {
    const DoctorWebhook *first;
    size_t count;
} WebhooksWithName;

static WebhooksWithName find_webhooks_named(const ExplainChain *chain, Str name) {
    WebhooksWithName found = {0};
    for (size_t i = 0; name.len && i < chain->hook_count; i++)
        if (str_eq(chain->hooks[i].name, name) && found.count++ == 0)
            found.first = &chain->hooks[i];
    return found;
}

static void attribute_refusal(ExplainWalk *walk, ExplainStep *step, bool failed) {
    if (failed && step->learnt_from && step->outcome < EXPLAIN_FAILED_OPEN)
        walk_note(walk, &step->notes,
                  STR("its pod answers a direct review, which checks no certificate and passes no "
                      "Service: run doctor"));
    if (step->outcome == EXPLAIN_SKIPPED)
        walk_note(walk, &step->notes,
                  str_concat(walk->arena,
                             STR("the API server called it, although as the object is seen here, "),
                             step->reason));
    step->outcome = failed ? EXPLAIN_FAILED : EXPLAIN_DENIED;
    step->reason = walk->explanation->dry_run.message;
    step->learnt_from = "dry-run";
    step->unchecked = STR("");
    step->skip = (ExplainSkip){0};
}

static bool may_skip_dry_runs(const DoctorWebhook *hook) {
    Value conditions = value_field(hook->spec, "matchConditions");
    for (size_t i = 0; i < value_item_count(conditions); i++)
        if (str_contains(value_text(conditions.items[i], "expression"), STR("dryRun")))
            return true;
    return false;
}

// The dry run took the API server's own path, which a direct review does not: it has the last word.
static void consult_dry_run(ExplainWalk *walk, ExplainStep *step, const DoctorWebhook *hook) {
    const DoctorDryRun *dry_run = &walk->explanation->dry_run;
    if (dry_run->fetch.state != KUBE_FETCH_OK)
        return;
    // A denial's text is the webhook's own, and may quote a failure.
    Str denier = symptom_denying_webhook(dry_run->message);
    Str name = denier.len ? denier : symptom_failed_webhook(dry_run->message);
    WebhooksWithName culprit = find_webhooks_named(walk->chain, name);
    bool got_past = walk_is_admitted(walk) ||
                    (hook->kind == WEBHOOK_MUTATING && culprit.first && culprit.first > hook);
    if (str_eq(name, hook->name)) {
        if ((culprit.count == 1 || step->outcome == EXPLAIN_FAILED) &&
            !(denier.len && step->outcome == EXPLAIN_DENIED))
            attribute_refusal(walk, step, denier.len == 0);
    } else if (step->outcome >= EXPLAIN_CALLED && may_skip_dry_runs(hook)) {
        walk_note(walk, &step->notes,
                  STR("a condition reads dryRun, so the dry run may have gone around it"));
        walk->dry_run_is_partial = true;
    } else if (got_past && step->outcome >= EXPLAIN_FAILED) {
        walk_mark_unknown(walk, step, EXPLAIN_CALLED,
                          str_concat(walk->arena,
                                     STR("the dry run got past it, and yet from here: "),
                                     step->reason));
    } else if (got_past && step->outcome == EXPLAIN_CALLED && hook->fails_closed &&
               hook->kind == WEBHOOK_VALIDATING) {
        step->outcome = EXPLAIN_ALLOWED;
        step->learnt_from = "dry-run";
        step->unchecked = STR("");
    }
}

static void conclude_call(ExplainWalk *walk, ExplainStep *step, const ExplainWebhookCall *call) {
    if (call->endpoint && call->review.answer.fetch.state != KUBE_FETCH_OK)
        walk_mark_unknown(walk, step, EXPLAIN_CALLED, call->review.answer.fetch.reason);
    else if (call->endpoint)
        step_read_response(walk, step, call->hook, &call->review);
    consult_dry_run(walk, step, call->hook);
    if (step->outcome >= EXPLAIN_FAILED)
        walk_end(walk, step->reason);
}

// `first` is its step in the first pass.
static bool is_due_again(const ExplainWalk *walk, const DoctorWebhook *hook,
                         const ExplainStep *first) {
    return !walk->ended && first->outcome >= EXPLAIN_CALLED &&
           str_is(value_text(hook->spec, "reinvocationPolicy"), "IfNeeded") &&
           !value_equal(first->after, walk->request.object);
}

void walk_mutating_webhooks(ExplainWalk *walk, bool second_pass) {
    const ExplainChain *chain = walk->chain;
    size_t earlier = 0;
    while (earlier < walk->explanation->steps.len &&
           walk->explanation->steps.items[earlier]->kind != EXPLAIN_MUTATING_WEBHOOK)
        earlier++;
    for (const DoctorWebhook *hook = chain->hooks; hook < chain->hooks + chain->hook_count;
         hook++) {
        if (hook->kind != WEBHOOK_MUTATING ||
            (second_pass && (earlier >= walk->explanation->steps.len ||
                             !is_due_again(walk, hook, walk->explanation->steps.items[earlier++]))))
            continue;
        ExplainStep *step =
            walk_add_step(walk, EXPLAIN_MUTATING_WEBHOOK, hook->name, hook->configuration);
        if (!step)
            return;
        step->reinvoked = second_pass;
        ExplainWebhookCall call = plan_call(walk, step, hook);
        if (call.endpoint)
            explain_call_webhooks(chain->live, &call, 1);
        conclude_call(walk, step, &call);
        step->after = walk->request.object;
    }
}

void walk_validating_webhooks(ExplainWalk *walk) {
    const ExplainChain *chain = walk->chain;
    ExplainWebhookCall *calls = ARENA_NEW(walk->arena, ExplainWebhookCall, chain->hook_count);
    size_t first = walk->explanation->steps.len, count = 0;
    for (size_t i = 0; calls && i < chain->hook_count; i++) {
        const DoctorWebhook *hook = &chain->hooks[i];
        if (hook->kind != WEBHOOK_VALIDATING)
            continue;
        ExplainStep *step =
            walk_add_step(walk, EXPLAIN_VALIDATING_WEBHOOK, hook->name, hook->configuration);
        if (!step)
            return;
        calls[count++] = plan_call(walk, step, hook);
    }
    if (chain->live)
        explain_call_webhooks(chain->live, calls, count);
    for (size_t i = 0; i < count; i++)
        conclude_call(walk, walk->explanation->steps.items[first + i], &calls[i]);
}
