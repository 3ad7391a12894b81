// doctor/checks/responses/immutable_fields.c: mutates-immutable-fields. A mutating rule covers Pod
// UPDATE, and the webhook changes fields that are immutable in an existing Pod.
#include "doctor/checks.h"

#include "data/build.h"
#include "data/diff.h"
#include "doctor/checks/attribution.h"
#include "doctor/checks/fixes.h"
#include "k8s/name_list.h"

#define REFUSAL "pod updates may not "
#define SUMMARY "it changes the spec of Pods on UPDATE, which Kubernetes forbids"

static bool may_change(Value pod, Str path) {
    if (value_item_count(value_path(pod, "spec.schedulingGates")) &&
        (str_has_prefix(path, STR("/spec/nodeSelector")) ||
         str_has_prefix(path, STR("/spec/affinity"))))
        return true;
    return !str_has_prefix(path, STR("/spec/")) || str_has_suffix(path, STR("/image")) ||
           str_has_prefix(path, STR("/spec/tolerations")) ||
           str_has_prefix(path, STR("/spec/schedulingGates")) ||
           str_is(path, "/spec/activeDeadlineSeconds") ||
           str_is(path, "/spec/terminationGracePeriodSeconds");
}

// The first immutable path that the webhook changes, after defaults are applied again; or empty.
static Str forbidden_change(Arena *arena, Value before, Value after) {
    Diag unused = {0};
    if (!schema_decode(arena, schema_builtin(POD_KIND.gvk), before, after, false, &after, &unused))
        return STR("");
    Value patch = diff_patch(arena, before, after);
    for (size_t i = 0; i < value_item_count(patch); i++)
        if (!may_change(before, value_text(patch.items[i], "path")))
            return value_text(patch.items[i], "path");
    return STR("");
}

static bool is_only_for_pods(const MatchRule *rule) {
    return value_item_count(rule->resources) == 1 && name_list_has(rule->resources, STR("pods"));
}

static void advise(DoctorFinding *finding, const DoctorWebhook *webhook) {
    Arena *arena = finding->report->arena;
    finding_effect(finding,
                   "updates to such Pods are refused, even of a label, and those that have "
                   "finished keep their finalizers");
    finding_fix(finding, "Have it called for Pods only when they are created%s",
                finding->webhook ? ":" : ".");
    for (size_t i = 0; finding->webhook && i < webhook->criteria.rules.len; i++) {
        const MatchRule *rule = &webhook->criteria.rules.items[i];
        if (!rule_covers(rule, &POD_KIND, STR(""), 1u << OPERATION_UPDATE))
            continue;
        unsigned others = rule->operations & ~(1u << OPERATION_UPDATE);
        if (is_only_for_pods(rule) && others) {
            fix_patch_webhook(finding, webhook,
                              str_chars(str_format(arena, "rules/%zu/operations", i)),
                              operation_name_list(arena, others));
            continue;
        }
        // A match condition excludes Pod updates, so that the rule still covers updates of its
        // other resources, and of subresources such as ephemeralcontainers.
        Value expression =
            value_cstr("request.operation != \"UPDATE\" || request.resource.group != "
                       "\"\" || request.resource.resource != \"pods\" || has(request.subResource)");
        fix_append_to_webhook(finding, webhook, "matchConditions",
                              MAP_OF(arena, FIELD("name", value_cstr("not-pod-updates")),
                                     FIELD("expression", expression)));
        return;
    }
}

// Returns true if this Pod update shows the fault, which has then been reported.
static bool check_update(DoctorReport *report, const DoctorWebhook *webhook,
                         const DoctorVariant *variant) {
    Arena *arena = report->arena;
    const DoctorDryRun *run = &variant->dry_run;
    Value output = response_of_review(arena, webhook, &variant->review).object;
    bool is_refused = run->status == 422 && str_contains(run->message, STR(REFUSAL));
    if (run->ok)
        return false;
    Str path =
        value_is_set(output) ? forbidden_change(arena, variant->request.object, output) : STR("");
    DoctorFinding *finding = NULL;
    if (path.len)
        finding = doctor_error(report, webhook, SUMMARY);
    else if (is_refused && !value_is_set(output))
        finding = doctor_attribute_dry_run(report, webhook, &variant->request, SEVERITY_ERROR,
                                           STR(SUMMARY));
    else if (!value_is_set(output) && !doctor_call_fault(report, webhook))
        doctor_unchecked(report, webhook, response_of_dry_run(arena, webhook, run).text);
    if (!finding)
        return false;
    if (is_refused)
        finding_evidence(
            finding, "a dry run that adds a label to Pod %.*s/%.*s was refused: " REFUSAL "%.*s",
            STR_ARG(variant->request.namespace_name), STR_ARG(variant->request.name),
            STR_ARG(text_between(str_concat(arena, run->message, STR("\n")), REFUSAL, "\n")));
    if (path.len)
        finding_evidence(finding, "asked about a new label on Pod %.*s/%.*s, it patches %.*s",
                         STR_ARG(variant->request.namespace_name), STR_ARG(variant->request.name),
                         STR_ARG(path));
    advise(finding, webhook);
    return true;
}

static void run(DoctorReport *report, const DoctorWebhook *webhook) {
    const DoctorPodUpdates *updates = webhook->pod_updates;
    if (!updates || !doctor_require(report, webhook, updates->fetch))
        return;
    for (size_t i = 0; i < COUNT_OF(updates->of) && updates->of[i].applies; i++)
        if (check_update(report, webhook, &updates->of[i]))
            return;
}

const DoctorCheck check_mutates_immutable_fields = {"mutates-immutable-fields", run};
