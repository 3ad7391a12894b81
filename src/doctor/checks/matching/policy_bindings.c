// doctor/checks/matching/policy_bindings.c: policy-not-bound and policy-params-missing. An in-tree
// policy, its binding and its params are three objects, and the API server stores each whether or
// not the others exist.
#include "doctor/checks.h"

#include "base/suggest.h"
#include "data/build.h"
#include "data/json.h"
#include "doctor/checks/fixes.h"

// ---- policy-not-bound ----

// A policy or binding is known to be missing only if both lists could be read.
static bool has_both_lists(const DoctorEvidence *evidence, PolicyKind kind) {
    return kube_fetch_answered(evidence->policy_lists[kind].fetch) &&
           kube_fetch_answered(evidence->binding_lists[kind].fetch);
}

// The policy that an orphaned binding probably meant, or NULL.
static const DoctorPolicy *meant_by(const DoctorEvidence *evidence, const PolicyBinding *binding) {
    Suggestion nearest = {.wrong = binding->policy_name};
    const DoctorPolicy *best = NULL;
    for (size_t i = 0; i < evidence->policies.len; i++) {
        const DoctorPolicy *policy = &evidence->policies.items[i];
        if (policy->spec.kind != binding->kind || policy->bindings.len)
            continue;
        suggest_offer(&nearest, policy->spec.name);
        if (nearest.distance <= 2 && str_eq(nearest.best, policy->spec.name))
            best = policy;
    }
    return best;
}

static void report_orphan(DoctorReport *report, const PolicyBinding *binding,
                          const DoctorPolicy *meant) {
    DoctorFinding *finding = doctor_finding_about(
        report, SEVERITY_ERROR, binding->name,
        "this binding names the policy %.*s, which does not exist", STR_ARG(binding->policy_name));
    finding_effect(finding, "it does nothing: requests pass unchecked, with no warning");
    if (!meant) {
        finding_evidence(finding, "no unbound policy has a name like that");
        finding_fix(finding,
                    "Create the policy or correct policyName. If the binding is a leftover:");
        fix_kubectl(finding, "delete", binding->document.value);
        return;
    }
    finding_evidence(finding, "the policy %.*s has no binding", STR_ARG(meant->spec.name));
    finding_fix(finding, "If that was meant, this puts it in force:");
    fix_patch_object(finding, binding->document.value,
                     LIST_OF(report->arena,
                             fix_patch_operation(report->arena, "replace", STR("/spec/policyName"),
                                                 value_string(meant->spec.name))));
    if (meant->spec.param_kind.kind.len && !binding->param_ref.given)
        finding_withhold(finding,
                         "That policy takes params, so give the binding a paramRef first.");
}

static void report_unbound(DoctorReport *report, const DoctorPolicy *policy) {
    Arena *arena = report->arena;
    Str kind = str_concat(arena, value_text(policy->spec.document.value, "kind"), STR("Binding"));
    DoctorFinding *finding = doctor_finding_about(report, SEVERITY_ERROR, policy->spec.name,
                                                  "this policy has no binding");
    finding_evidence(finding, "no %.*s has it as its policyName", STR_ARG(kind));
    finding_effect(finding, "it does nothing: requests pass unchecked, with no warning");
    if (policy->spec.param_kind.kind.len) {
        finding_fix(finding, "Create a %.*s with policyName: %.*s, whose paramRef names a %.*s.",
                    STR_ARG(kind), STR_ARG(policy->spec.name),
                    STR_ARG(policy->spec.param_kind.kind));
        return;
    }
    Value name = value_string(policy->spec.name);
    Value actions = policy->spec.kind == POLICY_MUTATING
                        ? NO_VALUE
                        : LIST_OF(arena, value_cstr("Warn"), value_cstr("Audit"));
    Value binding = MAP_OF(
        arena, FIELD("apiVersion", value_field(policy->spec.document.value, "apiVersion")),
        FIELD("kind", value_string(kind)), FIELD("metadata", MAP_OF(arena, FIELD("name", name))),
        FIELD("spec",
              MAP_OF(arena, FIELD("policyName", name), FIELD("validationActions", actions))));
    finding_fix(finding, "%s",
                policy->spec.kind == POLICY_MUTATING
                    ? "This puts it in force everywhere:"
                    : "This binds it to warn. Change Warn to Deny to enforce it:");
    finding_command(finding, "echo % | kubectl create -f -", WORDS(json_text(arena, binding)));
    if (policy->spec.kind == POLICY_MUTATING)
        finding_only_suggest(finding);
    if (value_exists(value_item_where(report->evidence->binding_lists[policy->spec.kind].value,
                                      "metadata.name", policy->spec.name)))
        finding_withhold(finding,
                         "A binding of another policy has that name, so choose a new one.");
}

static void find_unbound(DoctorReport *report) {
    const DoctorEvidence *evidence = report->evidence;
    for (PolicyKind kind = 0; kind < POLICY_ADMISSION_KIND_COUNT; kind++) {
        doctor_require(report, NULL, evidence->policy_lists[kind].fetch);
        doctor_require(report, NULL, evidence->binding_lists[kind].fetch);
    }
    bool *is_explained = ARENA_NEW(report->arena, bool, evidence->policies.len);
    for (size_t i = 0; is_explained && i < evidence->orphan_bindings.len; i++) {
        const PolicyBinding *binding = &evidence->orphan_bindings.items[i];
        const DoctorPolicy *meant = meant_by(evidence, binding);
        if (meant)
            is_explained[meant - evidence->policies.items] = true;
        if (has_both_lists(evidence, binding->kind) &&
            (evidence_asks_about(evidence, binding->name) || (meant && meant->examined)))
            report_orphan(report, binding, meant);
    }
    for (size_t i = 0; is_explained && i < evidence->policies.len; i++) {
        const DoctorPolicy *policy = &evidence->policies.items[i];
        if (policy->examined && policy->bindings.len == 0 && !is_explained[i] &&
            has_both_lists(evidence, policy->spec.kind))
            report_unbound(report, policy);
    }
}

const DoctorCheck check_policy_not_bound = {"policy-not-bound", .of_cluster = find_unbound};

// ---- policy-params-missing ----

static DoctorFinding *report_params(DoctorReport *report, const DoctorPolicy *policy, bool denies,
                                    Str summary) {
    DoctorFinding *finding =
        doctor_finding_about(report, SEVERITY_ERROR, policy->spec.name, "%.*s", STR_ARG(summary));
    finding_effect(finding, "requests that it matches %s",
                   denies && policy->spec.fails_closed ? "are refused"
                                                       : "pass unchecked, with no warning");
    return finding;
}

static void report_unserved_kind(DoctorReport *report, const DoctorPolicy *policy) {
    const DoctorEvidence *evidence = report->evidence;
    Gvk kind = policy->spec.param_kind;
    Str version = gvk_api_version(report->arena, kind);
    if (!doctor_require_for(report, &(DoctorAdmitter){.policy = policy},
                            evidence_undiscovered(report->arena, evidence, kind)))
        return;
    DoctorFinding *finding =
        report_params(report, policy, true,
                      str_format(report->arena, "its paramKind, %.*s of %.*s, is not served",
                                 STR_ARG(kind.kind), STR_ARG(version)));
    finding_evidence(finding, "the API server's discovery has no such kind");
    for (size_t i = 0; i < evidence->discovery.resources.len; i++) {
        Gvk served = evidence->discovery.resources.items[i].info.gvk;
        if (!str_eq_nocase(served.kind, kind.kind))
            continue;
        Value corrected =
            MAP_OF(report->arena,
                   FIELD("apiVersion", value_string(gvk_api_version(report->arena, served))),
                   FIELD("kind", value_string(served.kind)));
        finding_fix(finding, "A kind of that name is served, however. If that was meant:");
        fix_patch_object(
            finding, policy->spec.document.value,
            LIST_OF(report->arena, fix_patch_operation(report->arena, "replace",
                                                       STR("/spec/paramKind"), corrected)));
        // A kind of the same name in another group may belong to another product.
        if (!str_eq(served.group, kind.group))
            finding_only_suggest(finding);
        return;
    }
    finding_fix(finding, "Install the CRD of %.*s, or correct paramKind.", STR_ARG(kind.kind));
}

// With no namespace in paramRef, each namespace has params of its own.
static StrVec namespaces_without(DoctorReport *report, const DoctorBinding *binding,
                                 bool terminating) {
    const DoctorEvidence *evidence = report->evidence;
    MapBuilder having = {.arena = report->arena};
    for (size_t i = 0; i < value_item_count(binding->params.value); i++)
        map_put(&having, value_path(binding->params.value.items[i], "metadata.namespace"),
                value_bool(true));
    StrVec out = {0};
    for (size_t i = 0; i < value_item_count(evidence->namespaces.value); i++) {
        Value metadata = value_field(evidence->namespaces.value.items[i], "metadata");
        Str name = value_text(metadata, "name"), asked = evidence->options.namespace_name;
        if ((!asked.len || str_eq(asked, name)) &&
            object_is_terminating(evidence->namespaces.value.items[i]) == terminating &&
            !value_exists(map_find(&having, value_string(name))) &&
            selector_matches(binding->criteria.namespace_selector, value_field(metadata, "labels")))
            (void)VEC_PUSH(report->arena, &out, name);
    }
    return out;
}

static DoctorFinding *report_absent(DoctorReport *report, const DoctorAdmitter *admitter,
                                    const StrVec *places) {
    Arena *arena = report->arena;
    const PolicyParamRef *ref = &admitter->binding->spec.param_ref;
    Str kind = admitter->policy->spec.param_kind.kind, name = ref->name;
    Buf what = buf_in(arena);
    buf_printf(&what, "%.*s %s%.*s", STR_ARG(kind), name.len ? "" : "with the labels ",
               STR_ARG(name));
    selector_write(&what, ref->selector);
    buf_add_cstr(&what, places->len ? " in " : "");
    buf_add(&what, doctor_join_names(arena, places));
    DoctorFinding *finding = report_params(report, admitter->policy, ref->deny_if_missing,
                                           str_format(arena, "its binding %.*s finds no params",
                                                      STR_ARG(admitter->binding->spec.name)));
    finding_evidence(finding, "there is no %.*s", STR_ARG(buf_str(&what)));
    finding_evidence(finding, "parameterNotFoundAction is %s",
                     ref->deny_if_missing ? "Deny" : "Allow");
    return finding;
}

// Nothing can be created in a Terminating namespace, so only deletions and the updates that remove
// finalizers can still be refused there.
static bool refuses_removal(const DoctorAdmitter *admitter) {
    MatchRules rules = admitter->binding->criteria.rules;
    unsigned operations = 0;
    for (size_t i = 0; i < rules.len; i++)
        operations |= rules.items[i].operations;
    return admitter->binding->spec.param_ref.deny_if_missing &&
           admitter->policy->spec.fails_closed &&
           operations & (1u << OPERATION_DELETE | 1u << OPERATION_UPDATE);
}

static void advise_exclusion(DoctorFinding *finding, const DoctorBinding *binding,
                             const StrVec *namespaces) {
    static const char path[] = "namespaceSelector.matchExpressions";
    Arena *arena = finding->report->arena;
    Value document = binding->spec.document.value;
    Value match = value_path(document, "spec.matchResources");
    match = value_with_path(
        arena, match, path,
        list_appended(arena, value_path(match, path), fix_namespace_exclusion(arena, namespaces)));
    finding_fix(finding, "To let the deletion finish, leave %.*s out of the binding until then:",
                STR_ARG(doctor_join_names(arena, namespaces)));
    fix_patch_object(
        finding, document,
        LIST_OF(arena, fix_patch_operation(arena, "add", STR("/spec/matchResources"), match)));
}

static void report_terminating(DoctorReport *report, const DoctorAdmitter *admitter,
                               const StrVec *places) {
    DoctorFinding *finding = report_absent(report, admitter, places);
    finding_evidence(finding, "the params go with a namespace that is Terminating, and the API "
                              "server forbids new ones there");
    finding_effect(finding, "the requests that would empty the namespace are refused, so it stays "
                            "Terminating");
    advise_exclusion(finding, admitter->binding, places);
}

// `home` is the namespace that paramRef names, or empty.
static void advise_on_absent(DoctorFinding *finding, const DoctorAdmitter *admitter, Str home) {
    DoctorReport *report = finding->report;
    const DoctorBinding *binding = admitter->binding;
    Str kind = admitter->policy->spec.param_kind.kind;
    Value namespace_object = evidence_namespace(report->evidence, home);
    bool is_terminating = object_is_terminating(namespace_object);
    if (is_terminating) {
        finding_evidence(finding,
                         "%.*s is Terminating, so the API server forbids new objects there",
                         STR_ARG(home));
        finding_fix(finding,
                    "Put the %.*s in another namespace, and point paramRef at it. If the policy is "
                    "being uninstalled too, delete it and its binding instead:",
                    STR_ARG(kind));
    } else if (home.len && !value_exists(namespace_object) &&
               report->evidence->namespaces.fetch.state == KUBE_FETCH_OK) {
        finding_evidence(finding, "there is no namespace %.*s either", STR_ARG(home));
        finding_fix(finding, "Create that namespace and the %.*s in it, or correct paramRef:",
                    STR_ARG(kind));
    } else {
        finding_fix(finding, "Create that %.*s, or correct paramRef:", STR_ARG(kind));
    }
    fix_kubectl(finding, "edit", binding->spec.document.value);
    if (!is_terminating || !refuses_removal(admitter) ||
        !selector_matches(binding->criteria.namespace_selector, object_labels(namespace_object)))
        return;
    advise_exclusion(finding, binding, &(StrVec){&home, 1});
    // The exclusion does nothing for the binding's other namespaces.
    if (namespaces_without(report, binding, false).len)
        finding_only_suggest(finding);
}

static void check_params_visible(DoctorReport *report, const DoctorAdmitter *admitter) {
    static const char *const marks[] = {"no params found",
                                        "failed to find resource referenced by paramKind"};
    const DoctorBinding *binding = admitter->binding;
    const DoctorDryRun *run = &binding->evaluation.dry_run;
    Str name = str_format(report->arena, "'%.*s'", STR_ARG(admitter->policy->spec.name));
    Value first = value_at(binding->params.value, 0);
    int64_t since = timestamp_seconds(value_path(first, "metadata.creationTimestamp")) + 1;
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        bool is_refused =
            str_contains(run->message, name) && str_contains(run->message, str_from(marks[i])) &&
            (i > 0 || str_contains(run->message, str_format(report->arena, "binding '%.*s'",
                                                            STR_ARG(binding->spec.name))));
        Value event = kube_fetch_answered(run->fetch) || admitter->policy->bindings.len > 1
                          ? NO_VALUE
                          : event_about(report->evidence, since, name, str_from(marks[i]));
        if (!is_refused && !value_exists(event))
            continue;
        DoctorFinding *finding =
            report_params(report, admitter->policy, true,
                          STR("its params exist, but the API server does not see them"));
        finding_evidence(finding, "%.*s %.*s exists",
                         STR_ARG(admitter->policy->spec.param_kind.kind),
                         STR_ARG(object_name(first)));
        if (is_refused)
            finding_evidence(finding, "a dry run (%.*s) was refused: %.*s",
                             STR_ARG(run->description), STR_ARG(run->message));
        finding_event(finding, event);
        finding_fix(
            finding,
            "Unless they were created a moment ago, this is a known bug of the API server's, "
            "seen after a policy is deleted and made again with its binding and params. "
            "Restart the API servers.");
        return;
    }
}

static void check_binding(DoctorReport *report, const DoctorAdmitter *admitter,
                          const KindInfo *kind) {
    const DoctorBinding *binding = admitter->binding;
    const PolicyParamRef *ref = &binding->spec.param_ref;
    if (!ref->given || !doctor_require_for(report, admitter, binding->params.fetch))
        return;

    bool is_missing = value_item_count(binding->params.value) == 0;
    StrVec places = {0};
    if (kind->namespaced && ref->namespace_name.len) {
        (void)VEC_PUSH(report->arena, &places, ref->namespace_name);
    } else if (kind->namespaced && !binding->params.partial &&
               doctor_require_for(report, admitter, report->evidence->namespaces.fetch)) {
        StrVec terminating = namespaces_without(report, binding, true);
        if (terminating.len && refuses_removal(admitter))
            report_terminating(report, admitter, &terminating);
        places = namespaces_without(report, binding, false);
        // Under Allow, a namespace opts in by having params.
        is_missing = places.len && (is_missing || ref->deny_if_missing ||
                                    report->evidence->options.namespace_name.len);
    }
    if (is_missing)
        advise_on_absent(report_absent(report, admitter, &places), admitter,
                         kind->namespaced ? ref->namespace_name : STR(""));
    else if (value_item_count(binding->params.value))
        check_params_visible(report, admitter);
}

static void find_missing_params(DoctorReport *report, const DoctorPolicy *policy) {
    if (!policy->spec.param_kind.kind.len)
        return;
    const KubeResource *served =
        kube_discovery_kind(&report->evidence->discovery, policy->spec.param_kind);
    if (!served)
        report_unserved_kind(report, policy);
    for (size_t i = 0; served && i < policy->bindings.len; i++)
        check_binding(report, &(DoctorAdmitter){.policy = policy, &policy->bindings.items[i]},
                      &served->info);
}

const DoctorCheck check_policy_params_missing = {"policy-params-missing",
                                                 .of_policy = find_missing_params};
