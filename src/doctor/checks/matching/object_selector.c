// doctor/checks/matching/object_selector.c: object-not-selected. Excluding objects is normal, so
// this check looks only at the namespace given with -n. It reports a workload that has the required
// label on itself rather than on its Pod template. If the user also named a webhook or policy, it
// reports when that matches none of the namespace's objects.
#include "doctor/checks.h"

#include "data/build.h"
#include "data/json.h"
#include "doctor/checks/fixes.h"
#include "doctor/evidence/existing_objects.h"

#define EFFECT "such requests pass unchecked, with no warning"

static void add_labels(DoctorFinding *finding, Value selector, Value labels, const char *whose) {
    Arena *arena = finding->report->arena;
    Str wanted = selector_text(arena, selector),
        got = selector_text(arena, selector_of_labels(arena, labels));
    finding_evidence(finding, "its objectSelector demands '%.*s'",
                     STR_ARG(wanted.len ? wanted : STR("(none)")));
    finding_evidence(finding, "%s has the labels %.*s", whose,
                     STR_ARG(got.len ? got : STR("(none)")));
}

typedef struct {
    DoctorReport *report;
    const DoctorAdmitter *own;
    Value namespace_labels;
} SelectorCheck;

// The first sibling, or the admitter itself, that matches an object with these labels; or NULL.
static const DoctorAdmitter *matching_sibling(const SelectorCheck *check, Value labels,
                                              const AdmissionRequest *request) {
    const DoctorReport *report = check->report;
    for (size_t i = 0; i < report->admitters.len; i++) {
        const DoctorAdmitter *other = &report->admitters.items[i];
        if (!admitters_are_siblings(check->own, other) ||
            !selector_matches(other->criteria->namespace_selector, check->namespace_labels) ||
            !selector_matches(other->criteria->object_selector, labels))
            continue;
        DoctorMatchOutcome outcome =
            request && other->webhook
                ? evidence_match(report->arena, report->evidence, other->webhook, request).outcome
                : WEBHOOK_CALLED;
        if (outcome != WEBHOOK_NOT_MATCHED && outcome != WEBHOOK_CONDITION_FALSE)
            return other;
    }
    return NULL;
}

// ---- A label on the workload, and not on its template ----

static void report_misplaced(const SelectorCheck *check, const KindInfo *kind, Value workload) {
    Arena *arena = check->report->arena;
    Value selector = check->own->criteria->object_selector, needed = NO_VALUE;
    Str name = object_name(workload);
    for (size_t i = 0; i < selector_term_count(selector); i++) {
        Str key = selector_term(selector, i).key;
        needed = value_with(arena, needed, key, value_get(object_labels(workload), key));
    }
    DoctorFinding *finding = doctor_finding_for(
        check->report, check->own, SEVERITY_ERROR,
        "it skips the Pods of %.*s %.*s, which has the label but does not pass it on",
        STR_ARG(kind->gvk.kind), STR_ARG(name));
    add_labels(finding, selector, object_labels(value_path(workload, "spec.template")),
               "the Pod template");
    finding_effect(finding, EFFECT);
    finding_fix(finding, "The label belongs on the template. This also replaces the Pods:");
    finding->widens = true;
    Value patch = value_with_path(arena, NO_VALUE, "spec.template.metadata.labels", needed);
    finding_command(
        finding, "kubectl patch % % -n % --type=merge -p %",
        WORDS(kind->resource, name, object_namespace(workload), json_text(arena, patch)));
}

static bool find_misplaced(const SelectorCheck *check) {
    const DoctorEvidence *evidence = check->report->evidence;
    const MatchCriteria *criteria = check->own->criteria;
    bool found = false;
    if (!rules_cover(criteria->rules, &POD_KIND, STR(""), 1u << OPERATION_CREATE) ||
        selector_matches(criteria->object_selector, NO_VALUE))
        return false;
    for (size_t i = 0; i < evidence->existing.len; i++) {
        const DoctorExistingKind *workloads = evidence->existing.items[i];
        if (!str_is(workloads->kind.gvk.group, "apps") ||
            rules_cover(criteria->rules, &workloads->kind, STR(""), ANY_OPERATION) ||
            !doctor_require_for(check->report, check->own, workloads->objects.fetch))
            continue;
        for (size_t j = 0; j < value_item_count(workloads->objects.value); j++) {
            Value workload = workloads->objects.value.items[j];
            Value template_labels = object_labels(value_path(workload, "spec.template"));
            SelectorTerm term = {0};
            // A template that gives the key another value has opted out.
            if (!selector_first_failure(criteria->object_selector, template_labels, &term) ||
                value_exists(value_get(template_labels, term.key)) ||
                matching_sibling(check, object_labels(workload), NULL) != check->own ||
                matching_sibling(check, template_labels, NULL))
                continue;
            report_misplaced(check, &workloads->kind, workload);
            found = true;
        }
    }
    return found;
}

// ---- No object in the namespace matches ----

static void advise_label(DoctorFinding *finding, const AdmissionRequest *request, Value selector,
                         Value object) {
    Arena *arena = finding->report->arena;
    SelectorTerm term = {0};
    selector_first_failure(selector, object_labels(object), &term);
    Value value = value_get(sample_labels(arena, selector), term.key);
    Str change = fix_label_argument(arena, term.key, value);
    Gvr resource = request->resource;
    if (resource.group.len == 0 && str_is(resource.resource, "pods")) {
        finding_fix(finding,
                    "Give the Pod template, not the Deployment, the change of label %.*s, "
                    "and have the Pods recreated.",
                    STR_ARG(change));
        return;
    }
    finding_fix(finding, "Label the objects that it is meant for:");
    finding->widens = true;
    finding_command(finding, "kubectl label % % -n % % --overwrite",
                    WORDS(str_format(arena, "%.*s%s%.*s", STR_ARG(resource.resource),
                                     resource.group.len ? "." : "", STR_ARG(resource.group)),
                          request->name, request->namespace_name, change));
}

static void report_none(const SelectorCheck *check, const AdmissionRequest *request, Value object,
                        size_t count) {
    Arena *arena = check->report->arena;
    const DoctorAdmitter *own = check->own;
    Value selector = own->criteria->object_selector;
    DoctorFinding *finding =
        doctor_finding_for(check->report, own, SEVERITY_ERROR, "it takes none of the %.*s in %.*s",
                           STR_ARG(request->resource.resource), STR_ARG(request->namespace_name));
    finding_evidence(finding, "%zu tried, such as %.*s", count, STR_ARG(request->name));
    finding_effect(finding, EFFECT);
    if (!own->webhook || !selector_matches(selector, object_labels(object))) {
        add_labels(finding, selector, object_labels(object), "that one");
        advise_label(finding, request, selector, object);
        if (count > 1) // the object is only an example
            finding_only_suggest(finding);
        return;
    }
    DoctorMatch match = evidence_match(arena, check->report->evidence, own->webhook, request);
    Str expression = value_text(match.condition, "expression");
    finding_evidence(finding, "%.*s%s%.*s", STR_ARG(match.why), expression.len ? ": " : "",
                     STR_ARG(expression));
    finding_fix(finding,
                "If it is meant for them, change the %s:", expression.len ? "condition" : "rule");
    fix_kubectl(finding, "edit", own->webhook->parent);
}

static bool is_first_sibling_in_namespace(const SelectorCheck *check) {
    for (const DoctorAdmitter *other = check->report->admitters.items; other < check->own; other++)
        if (other->examined && admitters_are_siblings(check->own, other) &&
            selector_matches(other->criteria->namespace_selector, check->namespace_labels))
            return false;
    return true;
}

static void find_none(const SelectorCheck *check) {
    DoctorReport *report = check->report;
    const DoctorEvidence *evidence = report->evidence;
    SampleTarget target;
    if (!evidence->options.name.len || !is_first_sibling_in_namespace(check) ||
        !existing_objects_target(report->arena, evidence, check->own->criteria, &target) ||
        target.subresource.len)
        return;
    const KubeFetched *objects = existing_objects_find(evidence, target.kind.gvk);
    if (!objects || !doctor_require_for(report, check->own, objects->fetch))
        return;
    size_t count = value_item_count(objects->value);
    AdmissionRequest request = {0};
    for (size_t i = count; i-- > 0;) {
        request = sample_request(report->arena, evidence, &target, objects->value.items[i]);
        if (matching_sibling(check, object_labels(objects->value.items[i]), &request))
            return;
    }
    if (objects->partial)
        doctor_require_for(report, check->own,
                           kube_fetch_failed(str_format(
                               report->arena, "it takes none of the first %zu objects", count)));
    else if (count)
        report_none(check, &request, objects->value.items[0], count);
}

static void run(DoctorReport *report, const DoctorAdmitter *admitter) {
    Value asked = evidence_namespace(report->evidence, report->evidence->options.namespace_name);
    SelectorCheck check = {report, admitter, object_labels(asked)};
    if (value_exists(asked) &&
        selector_matches(admitter->criteria->namespace_selector, check.namespace_labels) &&
        !find_misplaced(&check))
        find_none(&check);
}

const DoctorCheck check_object_not_selected = {"object-not-selected", .of_admitter = run};
