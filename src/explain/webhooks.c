// Matches webhooks, asks each for its own answer, and holds that against the dry run.
#include "doctor/hook.h"
#include "doctor/probe.h"
#include "explain/live.h"
#include "explain/walk.h"
#include "policy/run/select.h"

static bool is_exempt(Gvr resource) {
    return str_is(resource.group, "admissionregistration.k8s.io") &&
           (str_has_suffix(resource.resource, STR("webhookconfigurations")) ||
            admit_is_exempt(resource.group, resource.resource));
}

// Says whether the API server goes on to call it.
static bool is_called(Walk *walk, Step *step, const Hook *hook, Match *out) {
    const ClusterView *view = &walk->admission->view;
    if (is_exempt(walk->request.request_resource)) {
        why_skipped(step, "exempt", STR("no webhook sees the objects that configure admission"));
        return false;
    }
    walk_take_unanswered(walk);
    HookMatch found = hook_match(walk->arena, view, hook, &walk->request);
    Str unanswered = walk_take_unanswered(walk);
    Matcher matcher = {walk->arena, view, &walk->request, walk->request.object};
    Criteria criteria = {&hook->criteria, hook->spec, hook};
    *out = found.match;
    if (found.outcome == HOOK_NOT_MATCHED)
        why_not_matched(walk, step, &matcher, &criteria, &found.match);
    else if (unanswered.len || found.outcome == HOOK_MATCH_UNKNOWN)
        walk_give_up(walk, step, STEP_UNDECIDED, unanswered.len ? unanswered : found.why);
    else if (found.outcome == HOOK_CONDITION_FALSE)
        why_condition_false(walk, step, &criteria, found.condition);
    else if (walk->ended)
        step->outcome = STEP_NOT_REACHED;
    else if (found.outcome == HOOK_CONDITION_ERROR)
        answer_fail(step, hook, found.why);
    else
        return true;
    return false;
}

// NULL, with the step's outcome set, if there is no pod to ask.
static const Endpoint *choose_endpoint(Walk *walk, Step *step, const Hook *hook) {
    Live *live = walk->admission->live;
    Str why = STR("");
    if (!live)
        why = STR("there is no cluster to ask");
    else if (live->access.read_only)
        why = STR("--read-only sends no review");
    else if (!value_is_set(value_path(hook->spec, "clientConfig.service")))
        why = STR("it has a url, to which the API server has no proxy");
    else
        live_find_backends(live);
    const Backend *backend = why.len ? NULL : hook->backend;
    for (size_t i = 0; backend && i < backend->ready_count; i++)
        if (backend->endpoints.items[i].pod_name.len)
            return &backend->endpoints.items[i];
    if (!backend)
        walk_give_up(walk, step, STEP_CALLED, why);
    else if (!had_answer(backend->service.had))
        walk_give_up(walk, step, STEP_CALLED, backend->service.had.reason);
    else if (backend->service.had.state == HAD_ABSENT)
        answer_fail(step, hook, backend->service.had.reason);
    else if (backend->ready_count ||
             str_is(value_text(backend->service.value, "spec.type"), "ExternalName"))
        walk_give_up(walk, step, STEP_CALLED, STR("its Service leads to no pod to ask"));
    else if (!value_exists(backend->service_port))
        answer_fail(step, hook,
                    str_format(walk->arena, "its Service has no port %d", (int)hook->port));
    else if (!had_answer(backend->slices.had))
        walk_give_up(walk, step, STEP_CALLED, backend->slices.had.reason);
    else
        answer_fail(step, hook,
                    str_format(walk->arena, "the Service %.*s has no ready endpoint",
                               STR_ARG(hook_target(walk->arena, hook))));
    return NULL;
}

// The call has no endpoint if there is nothing to send.
static LiveCall plan_call(Walk *walk, Step *step, const Hook *hook) {
    LiveCall call = {hook};
    Match match;
    if (!is_called(walk, step, hook, &match))
        return call;
    walk_note_doubt(walk, step);
    if (!walk_can_convert(walk, step, &match))
        return call;
    call.endpoint = choose_endpoint(walk, step, hook);
    if (!call.endpoint)
        return call;
    Request seen = walk->request;
    seen.object = relabel_object(walk->arena, seen.object, seen.kind, match.kind);
    seen.old_object = relabel_object(walk->arena, seen.old_object, seen.kind, match.kind);
    seen.kind = match.kind;
    seen.resource = match.resource;
    call.sent = probe_review_of(walk->arena, hook, &seen);
    return call;
}

// The hooks that a name could mean. Names need be unique only within one configuration.
typedef struct {
    const Hook *first;
    size_t count;
} Namesakes;

static Namesakes find_namesakes(const Admission *admission, Str name) {
    Namesakes found = {0};
    for (size_t i = 0; name.len && i < admission->hook_count; i++)
        if (str_eq(admission->hooks[i].name, name) && found.count++ == 0)
            found.first = &admission->hooks[i];
    return found;
}

static void blame(Walk *walk, Step *step, bool failed) {
    if (failed && step->learnt_from && step->outcome < STEP_FAILED_OPEN)
        walk_note(walk, &step->notes,
                  STR("its pod answers a direct review, which checks no certificate and passes no "
                      "Service: run doctor"));
    if (step->outcome == STEP_SKIPPED)
        walk_note(walk, &step->notes,
                  str_concat(walk->arena,
                             STR("the API server called it, although as the object is seen here, "),
                             step->reason));
    step->outcome = failed ? STEP_FAILED : STEP_DENIED;
    step->reason = walk->trace->dry_run.message;
    step->learnt_from = "dry-run";
    step->unchecked = STR("");
    step->skip = (Skip){0};
}

static bool may_sit_out_dry_runs(const Hook *hook) {
    Value conditions = value_field(hook->spec, "matchConditions");
    for (size_t i = 0; i < value_item_count(conditions); i++)
        if (str_contains(value_text(conditions.items[i], "expression"), STR("dryRun")))
            return true;
    return false;
}

// The dry run took the API server's own path, which a direct review does not: it has the last word.
static void consult_dry_run(Walk *walk, Step *step, const Hook *hook) {
    const DryRun *dry_run = &walk->trace->dry_run;
    if (dry_run->had.state != HAD_YES)
        return;
    // A denial's text is the webhook's own, and may quote a failure.
    Str denier = symptom_denying_webhook(dry_run->message);
    Str name = denier.len ? denier : symptom_failed_webhook(dry_run->message);
    Namesakes culprit = find_namesakes(walk->admission, name);
    bool got_past = walk_is_admitted(walk) ||
                    (hook->kind == HOOK_MUTATING && culprit.first && culprit.first > hook);
    if (str_eq(name, hook->name)) {
        if ((culprit.count == 1 || step->outcome == STEP_FAILED) &&
            !(denier.len && step->outcome == STEP_DENIED))
            blame(walk, step, denier.len == 0);
    } else if (step->outcome >= STEP_CALLED && may_sit_out_dry_runs(hook)) {
        walk_note(walk, &step->notes,
                  STR("a condition reads dryRun, so the dry run may have gone around it"));
        walk->dry_run_is_partial = true;
    } else if (got_past && step->outcome >= STEP_FAILED) {
        walk_give_up(walk, step, STEP_CALLED,
                     str_concat(walk->arena, STR("the dry run got past it, and yet from here: "),
                                step->reason));
    } else if (got_past && step->outcome == STEP_CALLED && hook->fails_closed &&
               hook->kind == HOOK_VALIDATING) {
        step->outcome = STEP_ALLOWED;
        step->learnt_from = "dry-run";
        step->unchecked = STR("");
    }
}

static void conclude_call(Walk *walk, Step *step, const LiveCall *call) {
    if (call->endpoint && call->review.answer.had.state != HAD_YES)
        walk_give_up(walk, step, STEP_CALLED, call->review.answer.had.reason);
    else if (call->endpoint)
        answer_read(walk, step, call->hook, &call->review);
    consult_dry_run(walk, step, call->hook);
    if (step->outcome >= STEP_FAILED)
        walk_end(walk, step->reason);
}

// `first` is its step in the first pass.
static bool is_due_again(const Walk *walk, const Hook *hook, const Step *first) {
    return !walk->ended && first->outcome >= STEP_CALLED &&
           str_is(value_text(hook->spec, "reinvocationPolicy"), "IfNeeded") &&
           !value_equal(first->after, walk->request.object);
}

void walk_mutating_webhooks(Walk *walk, bool second_pass) {
    const Admission *admission = walk->admission;
    size_t earlier = 0;
    while (earlier < walk->trace->steps.len &&
           walk->trace->steps.items[earlier]->kind != STEP_MUTATING_WEBHOOK)
        earlier++;
    for (const Hook *hook = admission->hooks; hook < admission->hooks + admission->hook_count;
         hook++) {
        if (hook->kind != HOOK_MUTATING ||
            (second_pass && (earlier >= walk->trace->steps.len ||
                             !is_due_again(walk, hook, walk->trace->steps.items[earlier++]))))
            continue;
        Step *step = walk_add_step(walk, STEP_MUTATING_WEBHOOK, hook->name, hook->configuration);
        if (!step)
            return;
        step->reinvoked = second_pass;
        LiveCall call = plan_call(walk, step, hook);
        if (call.endpoint)
            live_review(admission->live, &call, 1);
        conclude_call(walk, step, &call);
        step->after = walk->request.object;
    }
}

void walk_validating_webhooks(Walk *walk) {
    const Admission *admission = walk->admission;
    LiveCall *calls = ARENA_NEW(walk->arena, LiveCall, admission->hook_count);
    size_t first = walk->trace->steps.len, count = 0;
    for (size_t i = 0; calls && i < admission->hook_count; i++) {
        const Hook *hook = &admission->hooks[i];
        if (hook->kind != HOOK_VALIDATING)
            continue;
        Step *step = walk_add_step(walk, STEP_VALIDATING_WEBHOOK, hook->name, hook->configuration);
        if (!step)
            return;
        calls[count++] = plan_call(walk, step, hook);
    }
    if (admission->live)
        live_review(admission->live, calls, count);
    for (size_t i = 0; i < count; i++)
        conclude_call(walk, walk->trace->steps.items[first + i], &calls[i]);
}
