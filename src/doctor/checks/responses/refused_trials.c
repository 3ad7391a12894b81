// doctor/checks/responses/refused_trials.c: the faults that the trials show, in which a webhook
// answers and the request fails all the same. They are denies-on-error, and cases of bad-patch,
// bad-response, not-idempotent and mutates-immutable-fields that a webhook's own sample misses.
#include "doctor/checks.h"

#include "data/build.h"
#include "data/diff.h"
#include "doctor/checks/attribution.h"
#include "doctor/checks/fixes.h"
#include "doctor/checks/responses/duplicates.h"
#include "doctor/checks/responses/patch_advice.h"
#include "doctor/evidence/existing_objects.h"
#include "doctor/samples/blame.h"
#include "doctor/samples/subresources.h"

#define UNDECODABLE_SUMMARY "its patch gives a field a value of the wrong type"
#define DENIAL_SUMMARY "it denies requests because of an error in its own code"

// Whether an error says already that requests fail because of this webhook or policy.
static bool is_explained(const DoctorReport *report, const DoctorAdmitter *admitter) {
    for (size_t i = 0; i < report->findings.len; i++) {
        const DoctorFinding *finding = report->findings.items[i];
        if (finding->severity == SEVERITY_ERROR && finding_is_about(finding, admitter))
            return true;
    }
    return false;
}

// NULL if there is nothing to report.
static DoctorFinding *begin(DoctorReport *report, const DoctorAdmitter *admitter, const char *id,
                            const char *summary) {
    if (!admitter->examined || is_explained(report, admitter))
        return NULL;
    DoctorFinding *finding = doctor_finding_for(report, admitter, SEVERITY_ERROR, "%s", summary);
    finding->id = id;
    return finding;
}

static void add_refusal(DoctorFinding *finding, const DoctorTrial *trial) {
    Arena *arena = finding->report->arena;
    Str what = trial_describe(arena, trial), message = trial->refusal.message;
    if (trial->dry_run.fetch.state == KUBE_FETCH_OK)
        finding_evidence(finding, "a dry run (%.*s) was refused: %.*s", STR_ARG(what),
                         STR_ARG(message));
    if (trial->kind == TRIAL_WORKLOAD)
        finding_evidence(finding, "%.*s reports that it cannot create its pods%s%.*s",
                         STR_ARG(object_title(arena, trial->workload)),
                         trial->dry_run.fetch.state == KUBE_FETCH_OK ? "" : ": ",
                         STR_ARG(trial->dry_run.fetch.state == KUBE_FETCH_OK ? STR("") : message));
}

static void add_review(DoctorFinding *finding, const DoctorTrial *trial, const DoctorStep *step) {
    Str what = trial_describe(finding->report->arena, trial);
    finding_evidence(finding, "in a review sent to pod %.*s (%.*s): %.*s",
                     STR_ARG(step->review.endpoint->pod_name), STR_ARG(what),
                     STR_ARG(step->response.text));
}

// ---- Patches ----

static void add_changes(DoctorFinding *finding, const DoctorStep *step) {
    Arena *arena = finding->report->arena;
    Value patch = diff_patch(arena, step->before, step_result(step));
    StrVec paths = {0};
    for (size_t i = 0; i < value_item_count(patch); i++)
        (void)VEC_PUSH(arena, &paths, value_text(patch.items[i], "path"));
    if (paths.len)
        finding_evidence(finding, "%s, it changes %.*s",
                         step->reinvoked ? "called again" : "asked about that object",
                         STR_ARG(doctor_join_names(arena, &paths)));
    else if (step->response.kind == RESPONSE_NONE)
        finding_evidence(finding, "nothing else that changes the object can have caused that");
}

static const char *what_to_mend(const DoctorTrial *trial, const DoctorBlame *blame) {
    switch (trial->refusal.kind) {
    case REFUSAL_UNDECODABLE:
        return "each value must have its field's type, and a label's or an annotation's is a "
               "string";
    case REFUSAL_POD_SECURITY:
        return "what it adds must meet the namespace's Pod Security level";
    case REFUSAL_QUOTA:
        return "its containers must state requests and limits that fit the namespace's "
               "ResourceQuota";
    case REFUSAL_LIMIT_RANGE:
        return "the resources that it sets must fit the namespace's LimitRange";
    case REFUSAL_REFERENCE:
        return "what it refers to must exist, and a new priorityClassName needs spec.priority "
               "removed";
    case REFUSAL_BY_WEBHOOK:
    case REFUSAL_BY_POLICY:
        return "what it adds must meet the rule that denies it, or be exempted from that rule";
    default:
        return blame->is_duplicate ? "it must look before it adds"
               : str_contains(trial->refusal.message, STR("Not found"))
                   ? "it must add the volume of each mount, and append to a list that exists "
                     "rather than replace it"
                   : "the object must still be valid after its patch";
    }
}

static void advise_on_result(DoctorFinding *finding, const DoctorTrial *trial,
                             const DoctorBlame *blame, bool is_policy) {
    Arena *arena = finding->report->arena;
    if (trial->refusal.kind == REFUSAL_PATCH) {
        advise_on_patch(finding, trial->refusal.message, false);
        return;
    }
    finding_effect(finding, "such requests are refused, even under failurePolicy: Ignore");
    finding_fix(finding, "Mend %s%.*s: %s.",
                is_policy ? "the policy" : "the webhook or its settings",
                STR_ARG(fix_describe_image(arena, finding->webhook)), what_to_mend(trial, blame));
}

static const char *summary_of(Arena *arena, const DoctorTrial *trial) {
    static const char *const refusers[] = {[REFUSAL_POD_SECURITY] = "Pod Security",
                                           [REFUSAL_QUOTA] = "a ResourceQuota",
                                           [REFUSAL_LIMIT_RANGE] = "a LimitRange",
                                           [REFUSAL_REFERENCE] = "the API server"};
    const DoctorRefusal *refusal = &trial->refusal;
    if (refusal->kind == REFUSAL_PATCH || refusal->kind == REFUSAL_UNDECODABLE)
        return refusal->kind == REFUSAL_PATCH ? BAD_PATCH_SUMMARY : UNDECODABLE_SUMMARY;
    Str rest = refusal->message;
    DoctorFieldError error;
    if (refusal->kind == REFUSAL_INVALID && refusal_next_field_error(&rest, &error))
        return str_chars(
            str_format(arena, "its patch applies, but makes %.*s invalid", STR_ARG(error.field)));
    Str refuser = refusal->name.len ? refusal->name : str_from(refusers[refusal->kind]);
    return str_chars(
        str_format(arena, "its patch applies, but %.*s refuses the result", STR_ARG(refuser)));
}

static void report_immutable(DoctorReport *report, const DoctorTrial *trial,
                             const DoctorStep *step) {
    Arena *arena = report->arena;
    DoctorFinding *finding = begin(report, step->admitter, check_mutates_immutable_fields.id,
                                   "on UPDATE it changes a field that cannot be changed");
    if (!finding)
        return;
    Gvr resource = trial->sample.request.resource;
    add_refusal(finding, trial);
    add_changes(finding, step);
    finding_effect(finding, "every update of such an object is refused, even of a label");
    finding_fix(finding,
                "Have it change that field only when the object is created. If it has "
                "nothing else to do in updates of %.*s:",
                STR_ARG(resource.resource));
    Str expression = str_format(arena,
                                "request.operation != \"UPDATE\" || request.resource.group != "
                                "\"%.*s\" || request.resource.resource != \"%.*s\"",
                                STR_ARG(resource.group), STR_ARG(resource.resource));
    fix_add_condition(
        finding, step->admitter,
        str_chars(str_format(arena, "no-updates-of-%.*s", STR_ARG(resource.resource))),
        str_chars(expression));
}

// Whether the duplicate comes from a second call: the step's own, or one that may have been made.
static bool repeats_itself(const DoctorStep *step) {
    return step->reinvoked ||
           (step->response.kind == RESPONSE_NONE && admitter_is_reinvoked(step->admitter));
}

static void report_repeat(DoctorReport *report, const DoctorTrial *trial, const DoctorStep *step) {
    DoctorFinding *finding = begin(report, step->admitter, check_not_idempotent.id,
                                   "given its own output, it adds the same item again");
    if (!finding)
        return;
    add_refusal(finding, trial);
    if (step->response.kind == RESPONSE_NONE)
        finding_evidence(finding, "it could not be asked, but no other suspect is called twice");
    else
        add_changes(finding, step);
    finding_effect(finding, "when the object changes after its first call (reinvocationPolicy: "
                            "IfNeeded), it gets the item twice and is refused");
    finding_fix(finding, "It must look before it adds. Until it does, have it called only once:");
    if (step->admitter->webhook)
        fix_patch_webhook(finding, step->admitter->webhook, "reinvocationPolicy",
                          value_cstr("Never"));
    else
        fix_patch_object(finding, step->admitter->policy->spec.document.value,
                         LIST_OF(report->arena, fix_patch_operation(report->arena, "add",
                                                                    STR("/spec/reinvocationPolicy"),
                                                                    value_cstr("Never"))));
}

static void report_culprit(DoctorReport *report, const DoctorTrial *trial, const DoctorBlame *blame,
                           const DoctorStep *step) {
    // An error in a policy's own patch is an expression-error.
    if (step->error.len)
        return;
    if (blame->is_immutable) {
        report_immutable(report, trial, step);
        return;
    }
    if (blame->is_duplicate && repeats_itself(step)) {
        report_repeat(report, trial, step);
        return;
    }
    DoctorFinding *finding =
        begin(report, step->admitter, check_bad_patch.id, summary_of(report->arena, trial));
    if (!finding)
        return;
    add_refusal(finding, trial);
    add_changes(finding, step);
    if (trial->denier && trial->rechecks.len && trial->rechecks.items[0]->response.kind)
        finding_evidence(finding, "%.*s allows the object as it is before that patch",
                         STR_ARG(admitter_name(trial->denier)));
    advise_on_result(finding, trial, blame, step->admitter->policy != NULL);
}

// Whether some suspect has an error that this refusal may well be.
static bool is_any_explained(const DoctorReport *report, const DoctorStepVec *steps) {
    for (size_t i = 0; i < steps->len; i++) {
        const DoctorAdmitter *admitter = steps->items[i]->admitter;
        if ((admitter->webhook && doctor_is_suspect(report, admitter->webhook)) ||
            (is_explained(report, admitter) &&
             !(admitter->webhook && admitter->webhook->failures.len)))
            return true;
    }
    return false;
}

static void report_suspects(DoctorReport *report, const DoctorTrial *trial,
                            const DoctorBlame *blame) {
    Arena *arena = report->arena;
    StrVec names = {0};
    bool is_asked = false;
    for (size_t i = 0; i < blame->suspects.len; i++)
        is_asked = is_asked || blame->suspects.items[i]->admitter->examined;
    if (!is_asked || is_any_explained(report, &blame->suspects))
        return;
    for (size_t i = 0; i < blame->suspects.len; i++) {
        const DoctorAdmitter *admitter = blame->suspects.items[i]->admitter;
        const DoctorWebhook *webhook = admitter->webhook;
        (void)VEC_PUSH(arena, &names,
                       str_format(arena, "%.*s (%.*s)", STR_ARG(admitter_name(admitter)),
                                  STR_ARG(webhook ? webhook->configuration : STR("a policy"))));
        if (webhook)
            doctor_add_suspect(report, webhook);
    }
    DoctorFinding *finding = doctor_error(report, NULL, "%s", summary_of(report->arena, trial));
    finding->id = check_bad_patch.id;
    finding_evidence(finding, "it is one of these webhooks: %.*s",
                     STR_ARG(str_join(arena, &names, ", ")));
    add_refusal(finding, trial);
    advise_on_result(finding, trial, blame, false);
}

// not-idempotent reports a webhook that is registered twice, on the stale registration.
static bool is_registered_twice(const DoctorReport *report, const DoctorTrial *trial) {
    for (size_t i = 0; i < trial->mutations.len; i++) {
        const DoctorWebhook *webhook = trial->mutations.items[i]->admitter->webhook;
        if (webhook && duplicate_of(report->evidence, webhook))
            return true;
    }
    return false;
}

static void find_refused_result(DoctorReport *report, const DoctorTrial *trial) {
    DoctorBlame blame = blame_trial(report->arena, report->evidence, trial);
    if (blame.is_duplicate && is_registered_twice(report, trial))
        return;
    for (size_t i = 0; i < blame.culprits.len; i++)
        report_culprit(report, trial, &blame, blame.culprits.items[i]);
    report_suspects(report, trial, &blame);
}

// The dry run stops at the first fault, or could not be made, while the replay goes on.
static void find_failed_patch(DoctorReport *report, const DoctorTrial *trial,
                              const DoctorStep *step) {
    if (step->response.kind != RESPONSE_BAD_PATCH || !step->admitter->webhook ||
        step->follows_unknown || !trial_is_valid(trial) ||
        dry_run_passed_admission(&trial->dry_run))
        return;
    bool applies = !value_exists(step->response.operation);
    DoctorFinding *finding = begin(report, step->admitter, check_bad_patch.id,
                                   applies ? UNDECODABLE_SUMMARY : BAD_PATCH_SUMMARY);
    if (!finding)
        return;
    add_review(finding, trial, step);
    advise_on_result(finding,
                     &(DoctorTrial){.refusal = {applies ? REFUSAL_UNDECODABLE : REFUSAL_PATCH,
                                                step->response.text}},
                     &(DoctorBlame){0}, false);
}

// The path of a label or an annotation that is not a string, or empty.
static Str mistyped_metadata(Arena *arena, Value object) {
    static const char *const maps[] = {"metadata.labels", "metadata.annotations"};
    for (size_t i = 0; i < COUNT_OF(maps); i++) {
        Value map = value_path(object, maps[i]);
        for (size_t j = 0; j < value_member_count(map); j++)
            if (value_is_set(map.members[j].value) && map.members[j].value.kind != VALUE_STRING)
                return str_format(arena, "%s[%.*s]", maps[i],
                                  STR_ARG(value_str(map.members[j].key)));
    }
    return STR("");
}

// For a custom resource the API server does not refuse that, but drops the whole map.
static void find_lost_metadata(DoctorReport *report, const DoctorTrial *trial,
                               const DoctorStep *step) {
    Str path = mistyped_metadata(report->arena, step->response.object);
    DoctorFinding *finding =
        path.len && !mistyped_metadata(report->arena, step->before).len
            ? begin(report, step->admitter, check_bad_patch.id, UNDECODABLE_SUMMARY)
            : NULL;
    if (!finding)
        return;
    Str what = trial_describe(report->arena, trial);
    finding_evidence(finding, "for a request (%.*s), it makes %.*s something other than a string",
                     STR_ARG(what), STR_ARG(path));
    advise_on_result(finding, &(DoctorTrial){.refusal = {REFUSAL_UNDECODABLE}}, &(DoctorBlame){0},
                     step->admitter->policy != NULL);
    finding_effect(finding, "the object is stored without that whole map, and nobody is told");
}

// ---- Errors in a webhook's code ----

// A Scale has none of these, so a denial that asks for them has taken it for its parent.
static bool asks_for_parent(Arena *arena, Str text) {
    static const char *const spec[] = {"template", "container", "spec.selector"};
    static const char *const metadata[] = {"label", "annotation", "image"};
    text = str_lower(arena, text);
    return (text_has_any(text, spec, COUNT_OF(spec)) && !str_contains(text, STR("replica"))) ||
           (text_has_any(text, metadata, COUNT_OF(metadata)) &&
            !text_is_about_scaling(arena, text));
}

static bool allows_plain(const DoctorTrial *trial, const DoctorAdmitter *admitter) {
    const DoctorStep *step = trial->plain ? trial_step_of(trial->plain, admitter) : NULL;
    return step && (step->response.kind == RESPONSE_ALLOWED || trial->plain->dry_run.ok);
}

static bool is_plainly_error(Arena *arena, const DoctorTrial *trial, Str text) {
    return text_shows_crash(text) || (subresource_has_own_kind(trial->sample.request.subresource) &&
                                      text_shows_wrong_kind(arena, text));
}

// Whether the text of a denial shows that the webhook did not mean it as a verdict.
static bool is_error_text(Arena *arena, const DoctorTrial *trial, const DoctorAdmitter *admitter,
                          Str text) {
    Str subresource = trial->sample.request.subresource;
    if (is_plainly_error(arena, trial, text))
        return true;
    if (!trial->sample.stored && text_may_show_failed_lookup(arena, text))
        return false;
    if (str_is(subresource, "scale"))
        return asks_for_parent(arena, text);
    return trial->kind == TRIAL_CONTROLLED && admitter_mutates(admitter) &&
           allows_plain(trial, admitter) && !str_contains(text, STR("namespace")) &&
           str_contains(str_lower(arena, text), STR("name"));
}

static void advise_on_error(DoctorFinding *finding, const DoctorAdmitter *admitter,
                            const DoctorTrial *trial, bool refuses) {
    Arena *arena = finding->report->arena;
    const AdmissionRequest *request = &trial->sample.request;
    Str image = fix_describe_image(arena, admitter->webhook);
    bool is_scale = str_is(request->subresource, "scale");
    if (!refuses)
        finding_effect(finding, "such requests pass unchecked (failurePolicy: Ignore)");
    else
        finding_effect(finding, "%s",
                       is_scale ? "kubectl scale and autoscalers are refused"
                       : trial->kind == TRIAL_CONTROLLED ? "controllers cannot create pods"
                                                         : "such requests are refused");
    if (!subresource_has_own_kind(request->subresource)) {
        finding_fix(finding, "Upgrade or mend the webhook%.*s%s.", STR_ARG(image),
                    trial->kind == TRIAL_CONTROLLED
                        ? ": a pod with generateName has no name until it has been mutated"
                        : "");
        return;
    }
    finding_fix(finding,
                "Upgrade or mend the webhook%.*s: a request to /%.*s carries an object of the kind "
                "%.*s. Until it can decode that, leave those requests out:",
                STR_ARG(image), STR_ARG(request->subresource), STR_ARG(request->kind.kind));
    fix_add_condition(
        finding, admitter, str_chars(str_concat(arena, STR("not-"), request->subresource)),
        str_chars(str_format(arena, "request.kind.kind != \"%.*s\"", STR_ARG(request->kind.kind))));
}

// Whether a failed call says something about real requests too.
static bool is_real_failure(Arena *arena, const DoctorTrial *trial, Str text) {
    Str subresource = trial->sample.request.subresource;
    if (is_plainly_error(arena, trial, text))
        return true;
    // A webhook for evictions or bindings looks up the pod, which does not exist.
    return !str_is_one_of(subresource, "eviction binding") &&
           (trial->sample.stored || !text_may_show_failed_lookup(arena, text));
}

static void find_error_in_code(DoctorReport *report, const DoctorTrial *trial,
                               const DoctorStep *step) {
    Arena *arena = report->arena;
    const DoctorWebhook *webhook = step->admitter->webhook;
    if (!webhook || !trial_is_valid(trial))
        return;
    bool is_named = trial_refuser(trial) == step->admitter;
    DoctorResponse response = step->response;
    if (response.kind == RESPONSE_NONE && is_named && trial->dry_run.fetch.state == KUBE_FETCH_OK)
        response = (DoctorResponse){trial_has_bad_response(trial) ? RESPONSE_HTTP_ERROR
                                    : trial->refusal.kind == REFUSAL_BY_WEBHOOK ? RESPONSE_DENIED
                                                                                : RESPONSE_NONE,
                                    trial->refusal.text};
    bool denies = response.kind == RESPONSE_DENIED, refuses = denies || webhook->fails_closed;
    bool fails = response.kind >= RESPONSE_HUNG_UP && response.kind <= RESPONSE_MALFORMED;
    if (denies ? !is_error_text(arena, trial, step->admitter, response.text)
               : !fails || !is_real_failure(arena, trial, response.text))
        return;
    // A webhook that fails every direct review may want credentials that only the API server has.
    bool takes_reviews = webhook->variants && webhook->variants->fetch.state == KUBE_FETCH_OK;
    if (!is_named &&
        ((refuses && dry_run_passed_admission(&trial->dry_run)) || step->follows_unknown ||
         (fails && !takes_reviews && !is_plainly_error(arena, trial, response.text))))
        return;
    DoctorFinding *finding =
        denies ? begin(report, step->admitter, check_refused_trials.id, DENIAL_SUMMARY)
               : begin(report, step->admitter, check_bad_response.id,
                       "the API server cannot use some of its answers");
    if (!finding)
        return;
    if (is_named)
        add_refusal(finding, trial);
    else
        add_review(finding, trial, step);
    advise_on_error(finding, step->admitter, trial, refuses);
}

// ---- Scales that are denied for no clear reason, or not tried ----

// Whether the webhook denies a request to a main resource, as one that denies every change does.
static bool denies_parent(const DoctorEvidence *evidence, const DoctorAdmitter *admitter,
                          Str text) {
    for (size_t i = 0; i < evidence->trials.len; i++) {
        const DoctorTrial *trial = evidence->trials.items[i];
        if (!trial->sample.request.subresource.len && str_eq(trial->refusal.text, text) &&
            trial_refuser(trial) == admitter)
            return true;
    }
    return false;
}

// The denial may be meant, so this is a warning, and has no command.
static void find_denied_scale(DoctorReport *report, const DoctorTrial *trial) {
    Arena *arena = report->arena;
    const DoctorAdmitter *denier = trial_refuser(trial);
    Str text = trial->refusal.text;
    if (!denier || !denier->examined || trial->refusal.kind != REFUSAL_BY_WEBHOOK ||
        text_is_about_scaling(arena, text) || text_reserves_for_another(arena, text) ||
        is_explained(report, denier) || doctor_find(report, denier->webhook, report->id) ||
        denies_parent(report->evidence, denier, text))
        return;
    DoctorFinding *finding = doctor_finding_for(
        report, denier, SEVERITY_WARNING, "it denies a request to /scale that changes nothing");
    add_refusal(finding, trial);
    finding_effect(finding, "kubectl scale and autoscalers are refused");
    finding_fix(
        finding,
        "Unless that is meant, upgrade or mend the webhook%.*s: a request to /scale carries "
        "an autoscaling/v1 Scale, and not its parent.",
        STR_ARG(fix_describe_image(arena, denier->webhook)));
}

// A made-up Scale has no dry run, so only a review can try it.
static void require_scale(DoctorReport *report, const DoctorTrial *trial) {
    const DoctorWebhook *webhook = trial->subject ? trial->subject->webhook : NULL;
    const DoctorStep *step = webhook ? trial_step_of(trial, trial->subject) : NULL;
    if (!step || trial->sample.stored || step->response.kind != RESPONSE_NONE ||
        is_explained(report, trial->subject))
        return;
    for (size_t i = 0; i < report->evidence->trials.len; i++) {
        const DoctorTrial *other = report->evidence->trials.items[i];
        if (str_is(other->sample.request.subresource, "scale") && other->sample.stored &&
            trial_step_of(other, trial->subject))
            return;
    }
    doctor_unchecked(report, webhook, STR("no object was found whose /scale could be tried"));
}

// ---- Events ----

// Whether a dry run of the workload's own pod has told more than its Event can.
static bool was_tried(const DoctorReport *report, Value event) {
    Str subject = event_subject(report->arena, event);
    for (size_t i = 0; i < report->evidence->trials.len; i++) {
        const DoctorTrial *trial = report->evidence->trials.items[i];
        if (trial->kind == TRIAL_WORKLOAD && trial->dry_run.fetch.state == KUBE_FETCH_OK &&
            str_eq(object_title(report->arena, trial->workload), subject))
            return true;
    }
    return false;
}

// A template has passed these validations, so its pod fails them only after a mutation. The mounts
// of a StatefulSet's template are not validated, since its claims add volumes, and its controller
// adds labels that may be too long. A LimitRange, too, may change a pod's resources.
static bool is_after_mutation(Value event, const DoctorRefusal *refusal, DoctorBlame *blame) {
    Str rest = refusal->kind == REFUSAL_INVALID ? refusal->message : STR("");
    if (str_is(value_text(event, "involvedObject.kind"), "StatefulSet"))
        rest = STR("");
    for (DoctorFieldError error; refusal_next_field_error(&rest, &error);) {
        blame->is_duplicate = field_error_is_duplicate(&error);
        if (blame->is_duplicate || str_is(error.type, "Not found") ||
            str_has_prefix(error.field, STR("metadata.labels")) ||
            str_has_prefix(error.field, STR("metadata.annotations")) ||
            ((str_is(error.type, "Required value") || str_is(error.type, "Unsupported value")) &&
             !str_contains(error.field, STR(".resources"))))
            return true;
    }
    return refusal->kind == REFUSAL_UNDECODABLE;
}

static void find_error_in_event(DoctorReport *report, Value event, const DoctorRefusal *refusal) {
    bool is_of_scale = str_is(value_text(event, "reason"), "FailedRescale");
    const DoctorAdmitter *named = NULL;
    if (!text_shows_crash(refusal->text) &&
        !(is_of_scale && text_shows_wrong_kind(report->arena, refusal->text)))
        return;
    for (size_t i = 0; i < report->admitters.len; i++) {
        const DoctorAdmitter *admitter = &report->admitters.items[i];
        if (!admitter->webhook || !str_eq(admitter->webhook->name, refusal->name))
            continue;
        if (is_explained(report, admitter) ||
            event_time(event) < doctor_last_change(admitter->webhook))
            return;
        named = named ? named : admitter;
    }
    DoctorFinding *finding =
        named ? begin(report, named, check_refused_trials.id, DENIAL_SUMMARY) : NULL;
    if (!finding)
        return;
    finding_event(finding, event);
    advise_on_error(finding, named, &(DoctorTrial){0}, true);
}

static void find_in_event(DoctorReport *report, Value event) {
    DoctorTrial reported = {.refusal = refusal_read(value_text(event, "message"))};
    DoctorBlame blame = {0};
    if (!event_is_current(report->evidence, event, 0))
        return;
    if (reported.refusal.kind == REFUSAL_BY_WEBHOOK && !was_tried(report, event))
        find_error_in_event(report, event, &reported.refusal);
    if (!str_is(value_text(event, "reason"), "FailedCreate") ||
        !is_after_mutation(event, &reported.refusal, &blame) || was_tried(report, event))
        return;
    DoctorFinding *finding =
        doctor_attribute_event(report, event, NULL, str_from(summary_of(report->arena, &reported)));
    if (finding)
        advise_on_result(finding, &reported, &blame, false);
}

// ---- The check ----

static void require_dry_run(DoctorReport *report, const DoctorTrial *trial) {
    const DoctorAdmitter *subject = trial->subject;
    if (subject && subject->webhook && admitter_mutates(subject) && !trial->plain &&
        trial->sample.can_dry_run.state == KUBE_FETCH_OK && !is_explained(report, subject))
        doctor_require(report, subject->webhook, trial->dry_run.fetch);
}

// Earlier checks may have given up on a webhook because of the very refusal that is now its
// finding.
static void drop_explained_unchecked(DoctorReport *report, size_t first_finding) {
    size_t kept = 0;
    for (size_t i = 0; i < report->unchecked.len; i++) {
        const DoctorUnchecked *entry = &report->unchecked.items[i];
        bool is_superseded = false;
        for (size_t j = first_finding; entry->webhook && j < report->findings.len; j++) {
            const DoctorFinding *finding = report->findings.items[j];
            Str refusal = entry->webhook->dry_run->message;
            is_superseded |= finding->webhook == entry->webhook &&
                             (finding->id == entry->check ||
                              (refusal.len && str_contains(entry->reason, refusal)));
        }
        if (!is_superseded)
            report->unchecked.items[kept++] = *entry;
    }
    report->unchecked.len = kept;
}

static void run(DoctorReport *report) {
    const DoctorEvidence *evidence = report->evidence;
    size_t first_finding = report->findings.len;
    if (evidence->options.read_only && report->admitters.len)
        doctor_unchecked(report, NULL, STR("--read-only makes no trials"));
    for (size_t i = 0; i < evidence->trials.len; i++) {
        const DoctorTrial *trial = evidence->trials.items[i];
        if (trial->kind == TRIAL_FINALIZER)
            continue;
        find_refused_result(report, trial);
        for (size_t j = 0; j < trial->mutations.len; j++) {
            find_failed_patch(report, trial, trial->mutations.items[j]);
            find_lost_metadata(report, trial, trial->mutations.items[j]);
            find_error_in_code(report, trial, trial->mutations.items[j]);
        }
        for (size_t j = 0; j < trial->validations.len; j++)
            find_error_in_code(report, trial, trial->validations.items[j]);
    }
    for (size_t i = 0; i < evidence->trials.len; i++) {
        if (!str_is(evidence->trials.items[i]->sample.request.subresource, "scale"))
            continue;
        find_denied_scale(report, evidence->trials.items[i]);
        require_scale(report, evidence->trials.items[i]);
    }
    report->id = check_bad_patch.id;
    for (size_t i = 0; i < value_item_count(evidence->events.value); i++)
        find_in_event(report, evidence->events.value.items[i]);
    drop_explained_unchecked(report, first_finding);
    for (size_t i = 0; i < evidence->trials.len; i++)
        require_dry_run(report, evidence->trials.items[i]);
    if (evidence->workloads_listed.reason.len)
        doctor_require(report, NULL, evidence->workloads_listed);
}

const DoctorCheck check_refused_trials = {"denies-on-error", .of_cluster = run};
