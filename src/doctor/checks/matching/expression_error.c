// doctor/checks/matching/expression_error.c: expression-error. A match condition or a policy's
// expression fails on an ordinary object, such as one with no labels.
#include "doctor/checks.h"

#include "doctor/checks/fixes.h"
#include "doctor/samples/offline_evaluation.h"
#include "doctor/samples/subresources.h"

#define MARK "resulted in error"

static void advise(DoctorFinding *finding, Value document, Str error) {
    Arena *arena = finding->report->arena;
    Str key = text_between(str_concat(arena, error, STR("\n")), "no such key: ", "\n");
    if (str_is(key, "metadata"))
        finding_fix(finding,
                    "On DELETE 'object' is null, and on CREATE 'oldObject' is. Test for that "
                    "first, as in object == null || ...:");
    else if (str_is(key, "labels") || str_is(key, "annotations"))
        finding_fix(finding,
                    "Guard the field with has(object.metadata.%.*s), or read it as "
                    "object.metadata.?%.*s[?'KEY'].orValue(''):",
                    STR_ARG(key), STR_ARG(key));
    else if (str_contains(error, STR("may not mutate atomic")))
        finding_fix(finding, "An ApplyConfiguration cannot change an atomic list, map or struct. "
                             "Use a JSONPatch for that field:");
    else if (key.len)
        finding_fix(finding, "Guard '%.*s' with has(), or read it with .? or [?] and orValue():",
                    STR_ARG(key));
    else
        finding_fix(finding, "Mend the expression:");
    fix_kubectl(finding, "edit", document);
}

static DoctorFinding *report_failure(DoctorReport *report, const DoctorAdmitter *admitter,
                                     const DoctorEvaluation *evaluation, Value event,
                                     bool refuses) {
    DoctorFinding *finding =
        doctor_finding_for(report, admitter, SEVERITY_ERROR,
                           admitter->webhook ? "a match condition fails on an ordinary object"
                                             : "an expression fails on an ordinary object");
    Str what = sample_describe(report->arena, &evaluation->request);
    what = evaluation->description.len
               ? str_format(report->arena, "a request (%.*s)", STR_ARG(evaluation->description))
               : str_concat(report->arena, STR("a plain "), what);
    if (evaluation->error.len)
        finding_evidence(finding, "for %.*s, %.*s", STR_ARG(what), STR_ARG(evaluation->error));
    finding_event(finding, event);
    finding_effect(finding, "such requests %s",
                   refuses ? "are refused (failurePolicy: Fail)" : "pass unchecked");
    if (subresource_has_own_kind(evaluation->request.subresource))
        finding_fix(
            finding, "A request to /%.*s carries an object of the kind %.*s, and not its parent.",
            STR_ARG(evaluation->request.subresource), STR_ARG(evaluation->request.kind.kind));
    advise(finding,
           admitter->webhook ? admitter->webhook->parent : admitter->policy->spec.document.value,
           evaluation->error.len ? evaluation->error : value_text(event, "message"));
    return finding;
}

// Finds an Event that quotes one of the current expressions, so an error in an expression that has
// since been corrected is not reported.
static Value event_quoting(DoctorReport *report, Value list, const char *path, Str name) {
    for (size_t i = 0; i < value_item_count(list); i++) {
        Str quote = str_format(report->arena, "expression '%.*s' " MARK,
                               STR_ARG(value_text(list.items[i], path)));
        Value event = event_about(report->evidence, 0, quote, name);
        if (value_exists(event))
            return event;
    }
    return NO_VALUE;
}

static void of_webhook(DoctorReport *report, const DoctorWebhook *webhook) {
    const DoctorEvidence *evidence = report->evidence;
    Value conditions = value_field(webhook->spec, "matchConditions");
    if (value_item_count(conditions) == 0)
        return;
    DoctorEvaluation evaluation = doctor_evaluate_conditions(report->arena, evidence, webhook);
    Value event =
        webhook->fails_closed ? event_quoting(report, conditions, "expression", STR("")) : NO_VALUE;
    if (!evaluation.error.len && !value_exists(event)) {
        doctor_require(report, webhook, evaluation.fetch);
        return;
    }
    DoctorFinding *finding = report_failure(report, &(DoctorAdmitter){webhook}, &evaluation, event,
                                            webhook->fails_closed);
    if (evaluation.error.len) {
        Value condition =
            evidence_match(report->arena, evidence, webhook, &evaluation.request).condition;
        finding_evidence(finding, "its expression is: %.*s",
                         STR_ARG(value_text(condition, "expression")));
    }
}

static Value event_of_policy(DoctorReport *report, const DoctorPolicy *policy) {
    static const char *const places[][2] = {{"spec.matchConditions", "expression"},
                                            {"spec.validations", "expression"},
                                            {"spec.mutations", "jsonPatch.expression"},
                                            {"spec.mutations", "applyConfiguration.expression"}};
    Str name = str_format(report->arena, "'%.*s'", STR_ARG(policy->spec.name));
    Value event = NO_VALUE;
    for (size_t i = 0; !value_exists(event) && i < COUNT_OF(places); i++)
        event = event_quoting(report, value_path(policy->spec.document.value, places[i][0]),
                              places[i][1], name);
    return event;
}

static void of_policy(DoctorReport *report, const DoctorPolicy *policy) {
    DoctorAdmitter admitter = {.policy = policy, policy->bindings.items};
    for (size_t i = policy->bindings.len; i-- > 0;)
        if (policy->bindings.items[i].evaluation.error.len)
            admitter.binding = &policy->bindings.items[i];
    const DoctorEvaluation *evaluation = &admitter.binding->evaluation;
    Value event = event_of_policy(report, policy);
    if (!evaluation->error.len && !value_exists(event)) {
        for (size_t i = 0; i < policy->bindings.len; i++)
            doctor_require_for(report, &admitter, policy->bindings.items[i].evaluation.fetch);
        return;
    }
    bool denies =
        policy->spec.kind == POLICY_MUTATING || (admitter.binding->spec.actions & ACTION_DENY);
    DoctorFinding *finding =
        report_failure(report, &admitter, evaluation, event, policy->spec.fails_closed && denies);
    if (str_contains(evaluation->dry_run.message, evaluation->error) && evaluation->error.len)
        finding_evidence(finding, "a dry run of it was refused with that error");
}

const DoctorCheck check_expression_error = {"expression-error", of_webhook, .of_policy = of_policy};
