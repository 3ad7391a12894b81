// doctor/checks/risks/stuck_finalizers.c: blocks-deletion, for an object that is being deleted. A
// controller must update the object to remove its finalizer, and a webhook or policy refuses that.
#include "doctor/checks.h"

#include "doctor/checks/fixes.h"
#include "doctor/evidence/existing_objects.h"
#include "doctor/evidence/namesakes.h"
#include "doctor/samples/blame.h"

// Only an update that takes a finalizer off is exempt, so the others are still checked.
#define NOT_A_REMOVAL                                                                              \
    "request.operation != \"UPDATE\" || !has(oldObject.metadata.deletionTimestamp) || "            \
    "!has(oldObject.metadata.finalizers) || has(object.metadata.finalizers) && "                   \
    "size(object.metadata.finalizers) >= size(oldObject.metadata.finalizers)"
#define NOT_FINALIZE "!has(request.subResource) || request.subResource != \"finalize\""

#define PUTS_BACK "its patch puts the finalizer back"

static bool has_finalizers(Value object) {
    return value_item_count(value_path(object, "metadata.finalizers")) > 0;
}

// The update then succeeds, and yet the object stays.
static bool puts_finalizer_back(const DoctorTrial *trial, const DoctorStep *step) {
    if (step->response.kind != RESPONSE_NONE || !admitter_mutates(step->admitter))
        return !has_finalizers(step->before) && has_finalizers(step_result(step));
    for (size_t i = 0; i < trial->mutations.len; i++) {
        const DoctorStep *other = trial->mutations.items[i];
        if (other != step &&
            (other->response.kind == RESPONSE_NONE || has_finalizers(step_result(other))))
            return false;
    }
    return has_finalizers(trial->dry_run.object);
}

// The words with which the webhook or policy makes the trial fail. Empty if it does not.
static Str refusal_by(DoctorReport *report, const DoctorTrial *trial,
                      const DoctorAdmitter *admitter) {
    const DoctorStep *step = trial_step_of(trial, admitter);
    if (step && puts_finalizer_back(trial, step))
        return STR(PUTS_BACK);
    if (!step || dry_run_passed_admission(&trial->dry_run))
        return STR("");
    if (trial_refuser(trial) == step->admitter)
        return trial->refusal.message;
    if (step->response.kind == RESPONSE_DENIED && !step->follows_unknown)
        return step->response.text.len ? step->response.text : STR("it gives no reason");
    DoctorBlame blame = blame_trial(report->arena, report->evidence, trial);
    for (size_t i = 0; i < blame.culprits.len; i++)
        if (blame.culprits.items[i]->admitter == step->admitter)
            return trial->refusal.message;
    return STR("");
}

// A rule may reserve a finalizer for its controller, whose own update then passes.
static bool is_about_the_user(Arena *arena, const DoctorTrial *trial, Str text) {
    Str user = value_text(trial->sample.request.user_info, "username");
    text = refusal_read(text).text;
    return trial->refusal.kind != REFUSAL_CALL_FAILED && !trial->sample.request.subresource.len &&
           (str_contains(text, str_format(arena, "\"%.*s\"", STR_ARG(user))) ||
            str_contains(text, str_format(arena, "ser %.*s", STR_ARG(user))) ||
            text_reserves_for_another(arena, text));
}

static DoctorFinding *earlier_finding(const DoctorReport *report, const DoctorAdmitter *admitter) {
    for (size_t i = 0; i < report->findings.len; i++)
        if (strcmp(report->findings.items[i]->id, report->id) == 0 &&
            finding_is_about(report->findings.items[i], admitter))
            return report->findings.items[i];
    return NULL;
}

static void advise(DoctorFinding *finding, const DoctorAdmitter *admitter, const DoctorTrial *trial,
                   const StrVec *namespaces) {
    Str names = doctor_join_names(finding->report->arena, namespaces);
    finding_effect(finding,
                   "no controller can remove its finalizer, so the deletion never ends%s%.*s",
                   names.len ? ", and neither does that of the namespace " : "", STR_ARG(names));
    if (admitter->webhook && admitter->webhook->failures.len) {
        finding_fix(finding, "Restore the webhook's backend, or if it is gone for good:");
        fix_kubectl(finding, "delete", admitter->webhook->parent);
        return;
    }
    finding_fix(finding,
                "It should not judge an object that is being deleted. Unless it is meant "
                "to hold this deletion back, leave out the updates that remove a finalizer:");
    if (trial->sample.request.subresource.len)
        fix_add_condition(finding, admitter, "not-finalize", NOT_FINALIZE);
    else
        fix_add_condition(finding, admitter, "not-finalizer-removal", NOT_A_REMOVAL);
}

// A controller's Event shows what no trial can: a Secret's finalizer, or a denial of that
// controller alone. It counts while the namespace is still Terminating.
static bool find_in_events(DoctorReport *report, const DoctorAdmitter *admitter) {
    Arena *arena = report->arena;
    const DoctorEvidence *evidence = report->evidence;
    const DoctorWebhook *webhook = admitter->webhook;
    for (size_t i = 0; webhook && i < value_item_count(evidence->events.value); i++) {
        Value event = evidence->events.value.items[i];
        Str message = value_text(event, "message"), home = object_namespace(event);
        if (!str_eq(symptom_denying_webhook(message), webhook->name) ||
            !object_is_terminating(evidence_namespace(evidence, home)) ||
            !event_is_current(evidence, event, doctor_last_change(webhook)) ||
            doctor_shares_name(evidence, webhook, true))
            continue;
        Str lead = str_slice(message, 0, str_find(message, STR("admission webhook")));
        lead = str_lower(arena, str_concat(arena, value_text(event, "reason"), lead));
        if (!str_contains(lead, STR("finalizer")) || str_contains(lead, STR("add")))
            continue;
        DoctorFinding *finding = doctor_error(report, webhook, "it keeps %.*s stuck in Terminating",
                                              STR_ARG(event_subject(arena, event)));
        finding_event(finding, event);
        advise(finding, admitter, &(DoctorTrial){0}, &(StrVec){&home, 1});
        return true;
    }
    return false;
}

static void find_stuck_objects(DoctorReport *report, const DoctorAdmitter *admitter) {
    Arena *arena = report->arena;
    const DoctorEvidence *evidence = report->evidence;
    const DoctorTrial *shown = NULL;
    Str quote = STR("");
    StrVec objects = {0}, namespaces = {0};
    bool is_certain = false;
    for (size_t i = 0; i < evidence->trials.len; i++) {
        const DoctorTrial *trial = evidence->trials.items[i];
        Str text = trial->kind == TRIAL_FINALIZER ? refusal_by(report, trial, admitter) : STR("");
        if (!text.len)
            continue;
        Value object = trial->sample.request.old_object;
        if (!is_certain) {
            shown = trial;
            quote = text;
            is_certain = !is_about_the_user(arena, trial, text);
        }
        str_vec_add_unique(arena, &objects, object_title(arena, object));
        if (object_is_terminating(evidence_namespace(evidence, object_namespace(object))))
            str_vec_add_unique(arena, &namespaces, object_namespace(object));
    }
    DoctorFinding *earlier = earlier_finding(report, admitter);
    if ((!earlier && !is_certain && find_in_events(report, admitter)) || !shown)
        return;
    Str names = doctor_join_names(arena, &objects), what = trial_describe(arena, shown);
    DoctorFinding *finding =
        earlier
            ? earlier
            : doctor_finding_for(report, admitter, is_certain ? SEVERITY_ERROR : SEVERITY_NOTE,
                                 is_certain ? "it keeps %.*s stuck in Terminating"
                                            : "it does not let you remove the finalizers of %.*s",
                                 STR_ARG(names));
    finding_evidence(finding, "%s (%.*s) %s: %.*s",
                     str_eq(quote, shown->refusal.message) ? "a dry run" : "a request",
                     STR_ARG(what), str_is(quote, PUTS_BACK) ? "has no effect" : "was refused",
                     STR_ARG(quote));
    if (!earlier && is_certain)
        advise(finding, admitter, shown, &namespaces);
    else if (!earlier)
        finding_effect(finding,
                       "the deletion ends only if it lets the finalizer's controller do so");
}

// The namespace controller quotes the denial of its DELETE in a condition of the Namespace.
static void find_policy_in_conditions(DoctorReport *report, const DoctorPolicy *policy) {
    Arena *arena = report->arena;
    DoctorAdmitter admitter = {.policy = policy, .binding = policy->bindings.items};
    Value namespaces = evidence_terminating_namespaces(arena, report->evidence);
    Str mark = str_format(arena, "olicy '%.*s' with binding '", STR_ARG(policy->spec.name));
    for (size_t i = 0; i < value_item_count(namespaces) && !earlier_finding(report, &admitter);
         i++) {
        Value condition = value_item_where(value_path(namespaces.items[i], "status.conditions"),
                                           "type", STR("NamespaceDeletionContentFailure"));
        Str message = value_text(condition, "message"), name = object_name(namespaces.items[i]);
        if (!str_is(value_text(condition, "status"), "True") || !str_contains(message, mark))
            continue;
        DoctorFinding *finding =
            doctor_finding_for(report, &admitter, SEVERITY_ERROR,
                               "it keeps the namespace %.*s stuck in Terminating", STR_ARG(name));
        finding_evidence(finding, "a condition of %.*s says: %.*s", STR_ARG(name),
                         STR_ARG(message));
        finding_effect(finding,
                       "the namespace controller's requests to delete what is left are refused");
        finding_fix(finding,
                    "Do what the policy asks, or leave that namespace out of its binding. "
                    "Do not force the finalizers off, which leaves objects behind in etcd.");
    }
}

// Lists only the first failure of each sort, since one missing role fails every list.
static void require_evidence(DoctorReport *report) {
    const DoctorEvidence *evidence = report->evidence;
    for (size_t i = 0; i < evidence->terminating.len; i++)
        if (!doctor_require(report, NULL, evidence->terminating.items[i]->objects.fetch))
            break;
    for (size_t i = 0; i < evidence->trials.len; i++) {
        const DoctorTrial *trial = evidence->trials.items[i];
        if (trial->kind == TRIAL_FINALIZER && trial->sample.can_dry_run.state == KUBE_FETCH_OK &&
            !doctor_require(report, NULL, trial->dry_run.fetch))
            break;
    }
}

const DoctorCheck check_stuck_finalizers = {.id = "blocks-deletion",
                                            .of_admitter = find_stuck_objects,
                                            .of_policy = find_policy_in_conditions,
                                            .of_cluster = require_evidence};
