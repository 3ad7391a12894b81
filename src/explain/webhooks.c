// Matches each webhook, sends it a review directly, and compares its answer with the dry run.
#include "doctor/collect/requests.h"
#include "doctor/evidence/response.h"
#include "doctor/evidence/webhook.h"
#include "explain/cluster.h"
#include "explain/walk.h"
#include "policy/admit.h"

// ---- Responses ----

// Records a failed call, whose outcome depends on the webhook's failurePolicy.
static void step_fail_call(ExplainStep *step, const DoctorWebhook *webhook, Str why) {
    step->outcome = webhook->fails_closed ? EXPLAIN_FAILED : EXPLAIN_FAILED_OPEN;
    step->reason = why;
}

// A patch that does not apply ends the request, whatever the failurePolicy.
static void refuse_patch(ExplainWalk *walk, ExplainStep *step, Str why) {
    step->outcome = EXPLAIN_FAILED;
    step->reason = str_concat(walk->arena, STR("its patch does not apply: "), why);
}

// `seen` and `patched` are in the version that the webhook matched.
static void take_patched(ExplainWalk *walk, ExplainStep *step, Value seen, Value patched) {
    Value before = walk->request.object, after = before;
    Diag diag = {0};
    if (value_same(seen, patched) ||
        walk_decode(walk, before,
                    object_with_api_version(walk->arena, patched, gvk_of(seen), walk->request.kind),
                    &after, &diag))
        walk_mutate(walk, step, after);
    else
        refuse_patch(walk, step, str_from(diag.message));
}

// Sets the step's outcome from a webhook's response, as the API server would, and applies its
// patch.
static void step_read_response(ExplainWalk *walk, ExplainStep *step, const DoctorWebhook *webhook,
                               const DoctorReview *review) {
    DoctorResponse response = response_of_review(walk->arena, webhook, review);
    step->answer_source = "review";
    if (response.kind == RESPONSE_BAD_PATCH) {
        refuse_patch(walk, step, response.text);
        return;
    }
    if (response.kind != RESPONSE_ALLOWED && response.kind != RESPONSE_DENIED) {
        step_fail_call(step, webhook, response.text);
        return;
    }
    Value warnings = value_path(review->answer.json, "response.warnings");
    for (size_t i = 0; i < value_item_count(warnings); i++)
        walk_note(walk, &step->warnings, value_str(warnings.items[i]));
    if (response.kind == RESPONSE_DENIED) {
        step->outcome = EXPLAIN_DENIED;
        step->reason = explain_webhook_denial(walk->arena, webhook->name, response.text);
        return;
    }
    step->outcome = step->warnings.len ? EXPLAIN_WARNED : EXPLAIN_ALLOWED;
    if (webhook->kind == WEBHOOK_MUTATING)
        take_patched(walk, step, value_path(review->sent, "request.object"), response.object);
}

// ---- Calls ----

static bool is_exempt(Gvr resource) {
    return str_is(resource.group, ADMISSION_API_GROUP) &&
           (str_has_suffix(resource.resource, STR("webhookconfigurations")) ||
            admit_is_exempt(resource.group, resource.resource));
}

// Whether the API server would call the webhook. If not, sets the step's outcome.
static bool is_called(ExplainWalk *walk, ExplainStep *step, const DoctorWebhook *webhook,
                      Match *out) {
    if (is_exempt(walk->request.request_resource)) {
        skip_step(step, "exempt", STR("no webhook sees the objects that configure admission"));
        return false;
    }
    walk_take_fact_failure(walk);
    DoctorMatch found =
        doctor_match_webhook(walk->arena, &walk->chain->view, webhook, &walk->request);
    Str fact_failure = walk_take_fact_failure(walk);
    Matcher matcher = walk_matcher(walk);
    ExplainCriteria criteria = {&webhook->criteria, webhook->spec, webhook};
    *out = found.match;
    if (found.outcome == WEBHOOK_NOT_MATCHED)
        skip_not_matched(walk, step, &matcher, &criteria, &found.match);
    else if (fact_failure.len || found.outcome == WEBHOOK_MATCH_UNKNOWN)
        walk_mark_unknown(walk, step, EXPLAIN_UNDECIDED,
                          fact_failure.len ? fact_failure : found.why);
    else if (found.outcome == WEBHOOK_CONDITION_FALSE)
        skip_condition_false(walk, step, &criteria, found.condition);
    else if (walk->ended)
        step->outcome = EXPLAIN_NOT_REACHED;
    else if (found.outcome == WEBHOOK_CONDITION_ERROR)
        step_fail_call(step, webhook, found.why);
    else
        return true;
    return false;
}

// Chooses the pod to send the review to. If there is none, returns NULL and sets the step's
// outcome.
static const DoctorEndpoint *choose_endpoint(ExplainWalk *walk, ExplainStep *step,
                                             const DoctorWebhook *webhook) {
    ExplainCluster *cluster = walk->chain->cluster;
    Str why = STR("");
    if (!cluster)
        why = STR("there is no cluster to ask");
    else if (cluster->access.read_only)
        why = STR("--read-only sends no review");
    else if (!value_is_set(value_path(webhook->spec, "clientConfig.service")))
        why = STR("it has a url, to which the API server has no proxy");
    else
        explain_find_backends(cluster);
    if (!why.len && webhook->backend && webhook->backend->lacks_endpoints)
        why = STR("its Service has no Endpoints, by which this API server may route: run doctor");
    const DoctorBackend *backend = why.len ? NULL : webhook->backend;
    for (size_t i = 0; backend && i < backend->ready_count; i++)
        if (backend->endpoints.items[i].pod_name.len)
            return &backend->endpoints.items[i];
    if (!backend)
        walk_mark_unknown(walk, step, EXPLAIN_CALLED, why);
    else if (!kube_fetch_answered(backend->service.fetch))
        walk_mark_unknown(walk, step, EXPLAIN_CALLED, backend->service.fetch.reason);
    else if (backend->service.fetch.state == KUBE_FETCH_NOT_FOUND)
        step_fail_call(step, webhook, backend->service.fetch.reason);
    else if (backend->ready_count ||
             str_is(value_text(backend->service.value, "spec.type"), "ExternalName"))
        walk_mark_unknown(walk, step, EXPLAIN_CALLED, STR("its Service leads to no pod to ask"));
    else if (!value_exists(backend->service_port))
        step_fail_call(step, webhook,
                       str_format(walk->arena, "its Service has no port %d", (int)webhook->port));
    else if (!kube_fetch_answered(backend->slices.fetch))
        walk_mark_unknown(walk, step, EXPLAIN_CALLED, backend->slices.fetch.reason);
    else
        step_fail_call(step, webhook,
                       str_format(walk->arena, "the Service %.*s has no ready endpoint",
                                  STR_ARG(doctor_webhook_target(walk->arena, webhook))));
    return NULL;
}

// The call has no endpoint if there is nothing to send.
static ExplainWebhookCall plan_call(ExplainWalk *walk, ExplainStep *step,
                                    const DoctorWebhook *webhook) {
    ExplainWebhookCall call = {webhook};
    Match match;
    if (!is_called(walk, step, webhook, &match))
        return call;
    walk_note_unknown_mutation(walk, step);
    if (!walk_can_convert(walk, step, &match)) {
        call.unconverted = step->unchecked;
        return call;
    }
    call.endpoint = choose_endpoint(walk, step, webhook);
    if (!call.endpoint)
        return call;
    AdmissionRequest seen = walk->request;
    seen.object = object_with_api_version(walk->arena, seen.object, seen.kind, match.kind);
    seen.old_object = object_with_api_version(walk->arena, seen.old_object, seen.kind, match.kind);
    seen.kind = match.kind;
    seen.resource = match.resource;
    call.sent = doctor_make_review(walk->arena, webhook, &seen);
    return call;
}

// ---- Comparing with the dry run ----

// The webhooks that a name in the API server's message could refer to. A name is unique only within
// one configuration.
typedef struct {
    const DoctorWebhook *first;
    size_t count;
} WebhooksWithName;

// The webhook's first step, or NULL if it has had none yet.
static const ExplainStep *step_of(const ExplainWalk *walk, const DoctorWebhook *webhook) {
    ExplainStepKind kind =
        webhook->kind == WEBHOOK_MUTATING ? EXPLAIN_MUTATING_WEBHOOK : EXPLAIN_VALIDATING_WEBHOOK;
    for (size_t i = 0; i < walk->explanation->steps.len; i++) {
        const ExplainStep *step = walk->explanation->steps.items[i];
        if (step->kind == kind && str_eq(step->name, webhook->name) &&
            str_eq(step->holder, webhook->configuration))
            return step;
    }
    return NULL;
}

// Whether the dry run's refusal cannot be from this webhook, although it has the webhook's name.
// The message of a failed call usually has a URL. Otherwise the steps so far are the only evidence.
static bool is_ruled_out(const ExplainWalk *walk, const DoctorWebhook *webhook,
                         const DoctorWebhook *asking, bool is_denial) {
    Str url = text_between(walk->explanation->dry_run.message, "Post \"", "\"");
    if (!is_denial && url.len)
        return !doctor_webhook_has_url(walk->arena, webhook, url);
    const ExplainStep *step = webhook == asking ? NULL : step_of(walk, webhook);
    const ExplainStep *own = step_of(walk, asking);
    if (!step || !own || own->outcome == EXPLAIN_SKIPPED)
        return false;
    // A validating step that has no answer yet looks skipped, but has no reason for that.
    return (step->outcome == EXPLAIN_SKIPPED && step->skip.by) ||
           (is_denial && step->outcome >= EXPLAIN_ALLOWED && step->outcome <= EXPLAIN_WARNED);
}

static WebhooksWithName find_webhooks_named(const ExplainWalk *walk, const DoctorWebhook *asking,
                                            Str name, bool is_denial) {
    WebhooksWithName found = {0};
    const DoctorWebhookVec *all = &walk->chain->webhooks;
    for (size_t i = 0; name.len && i < all->len; i++)
        if (str_eq(all->items[i].name, name) &&
            !is_ruled_out(walk, &all->items[i], asking, is_denial) && found.count++ == 0)
            found.first = &all->items[i];
    return found;
}

static void attribute_refusal(ExplainWalk *walk, ExplainStep *step, bool failed) {
    bool was_asked = str_is(str_from(step->answer_source), "review");
    if (!was_asked && value_exists(step->patch)) {
        walk->request.object = step->before;
        step->patch = NO_VALUE;
    }
    if (failed && was_asked && step->outcome < EXPLAIN_FAILED_OPEN)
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
    step->answer_source = "dry-run";
    step->unchecked = STR("");
    step->skip = (ExplainSkip){0};
}

static bool may_skip_dry_runs(const DoctorWebhook *webhook) {
    Value conditions = value_field(webhook->spec, "matchConditions");
    for (size_t i = 0; i < value_item_count(conditions); i++)
        if (str_contains(value_text(conditions.items[i], "expression"), STR("dryRun")))
            return true;
    return false;
}

// The dry run overrules a direct review, because only the dry run takes the API server's own path
// to the webhook.
static void consult_dry_run(ExplainWalk *walk, ExplainStep *step, const DoctorWebhook *webhook) {
    const DoctorDryRun *dry_run = &walk->explanation->dry_run;
    if (dry_run->fetch.state != KUBE_FETCH_OK)
        return;
    // Look for a denial first: its text is the webhook's own, and may quote a failed call.
    Str denier = symptom_denying_webhook(dry_run->message);
    Str name = denier.len ? denier : symptom_failed_webhook(dry_run->message);
    WebhooksWithName refuser = find_webhooks_named(walk, webhook, name, denier.len > 0);
    bool got_past = walk_is_admitted(walk) ||
                    (webhook->kind == WEBHOOK_MUTATING && refuser.first && refuser.first > webhook);
    if (str_eq(name, webhook->name)) {
        if (((refuser.count == 1 && refuser.first == webhook) || step->outcome == EXPLAIN_FAILED) &&
            !(denier.len && step->outcome == EXPLAIN_DENIED))
            attribute_refusal(walk, step, denier.len == 0);
    } else if (step->outcome >= EXPLAIN_CALLED && may_skip_dry_runs(webhook)) {
        walk_note(walk, &step->notes,
                  STR("a condition reads dryRun, so the dry run may have gone around it"));
        walk->dry_run_is_partial = true;
    } else if (got_past && step->outcome >= EXPLAIN_FAILED) {
        walk_mark_unknown(walk, step, EXPLAIN_CALLED,
                          str_concat(walk->arena,
                                     STR("the dry run got past it, and yet from here: "),
                                     step->reason));
    } else if (got_past && step->outcome == EXPLAIN_CALLED && webhook->fails_closed &&
               webhook->kind == WEBHOOK_VALIDATING) {
        step->outcome = EXPLAIN_ALLOWED;
        step->answer_source = "dry-run";
        step->unchecked = STR("");
    }
}

static void conclude_call(ExplainWalk *walk, ExplainStep *step, const ExplainWebhookCall *call) {
    const ExplainGroup *group = &walk->chain->groups[call->webhook - walk->chain->webhooks.items];
    ExplainGroupAnswer answer = {0};
    if (group->members.len > 0)
        answer = members_evaluate(walk, step, group, call->unconverted);
    if (call->endpoint && call->review.answer.fetch.state != KUBE_FETCH_OK)
        walk_mark_unknown(walk, step, EXPLAIN_CALLED, call->review.answer.fetch.reason);
    else if (call->endpoint)
        step_read_response(walk, step, call->webhook, &call->review);
    members_take_answer(walk, step, &answer);
    consult_dry_run(walk, step, call->webhook);
    if (group->members.len > 0)
        members_conclude(walk, step, group, &answer);
    if (step->outcome >= EXPLAIN_FAILED)
        walk_end(walk, step->reason);
}

// ---- The passes ----

// `first` is the webhook's step in the first pass.
static bool needs_reinvocation(const ExplainWalk *walk, const DoctorWebhook *webhook,
                               const ExplainStep *first) {
    return !walk->ended && first->outcome >= EXPLAIN_CALLED &&
           str_is(value_text(webhook->spec, "reinvocationPolicy"), "IfNeeded") &&
           !value_equal(first->after, walk->request.object);
}

void walk_mutating_webhooks(ExplainWalk *walk, bool second_pass) {
    const ExplainChain *chain = walk->chain;
    size_t earlier = 0;
    while (earlier < walk->explanation->steps.len &&
           walk->explanation->steps.items[earlier]->kind != EXPLAIN_MUTATING_WEBHOOK)
        earlier++;
    for (const DoctorWebhook *webhook = chain->webhooks.items;
         webhook < chain->webhooks.items + chain->webhooks.len; webhook++) {
        if (webhook->kind != WEBHOOK_MUTATING ||
            (second_pass &&
             (earlier >= walk->explanation->steps.len ||
              !needs_reinvocation(walk, webhook, walk->explanation->steps.items[earlier++]))))
            continue;
        ExplainStep *step =
            walk_add_step(walk, EXPLAIN_MUTATING_WEBHOOK, webhook->name, webhook->configuration);
        if (!step)
            return;
        step->reinvoked = second_pass;
        ExplainWebhookCall call = plan_call(walk, step, webhook);
        if (call.endpoint)
            explain_call_webhooks(chain->cluster, &call, 1);
        conclude_call(walk, step, &call);
        step->after = walk->request.object;
    }
}

void walk_validating_webhooks(ExplainWalk *walk) {
    const ExplainChain *chain = walk->chain;
    ExplainWebhookCall *calls = ARENA_NEW(walk->arena, ExplainWebhookCall, chain->webhooks.len);
    size_t first = walk->explanation->steps.len, count = 0;
    for (size_t i = 0; calls && i < chain->webhooks.len; i++) {
        const DoctorWebhook *webhook = &chain->webhooks.items[i];
        if (webhook->kind != WEBHOOK_VALIDATING)
            continue;
        ExplainStep *step =
            walk_add_step(walk, EXPLAIN_VALIDATING_WEBHOOK, webhook->name, webhook->configuration);
        if (!step)
            return;
        calls[count++] = plan_call(walk, step, webhook);
    }
    if (chain->cluster)
        explain_call_webhooks(chain->cluster, calls, count);
    for (size_t i = 0; i < count; i++)
        conclude_call(walk, walk->explanation->steps.items[first + i], &calls[i]);
}

void walk_file_group(ExplainWalk *walk, ExplainStepKind kind) {
    bool is_mutating = kind == EXPLAIN_MUTATING_WEBHOOK;
    const ExplainGroup *group =
        &walk->chain->file_groups[is_mutating ? ADMISSION_MUTATING : ADMISSION_VALIDATING];
    ExplainStep *step =
        group->members.len ? walk_add_step(walk, kind, STR("usher"), STR("")) : NULL;
    if (!step)
        return;
    if (walk->ended)
        step->outcome = EXPLAIN_NOT_REACHED;
    else
        walk_mark_unknown(walk, step, EXPLAIN_CALLED, STR("a policy could not be evaluated"));
    ExplainGroupAnswer answer = members_evaluate(walk, step, group, STR(""));
    members_take_answer(walk, step, &answer);
    members_conclude(walk, step, group, &answer);
    if (step->outcome == EXPLAIN_DENIED)
        walk_end(walk, step->reason);
}
