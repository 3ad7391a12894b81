// doctor/checks/matching/scale.c: subresource-not-covered, for /scale and for the other
// subresources whose objects have no labels. kubectl scale and autoscalers change the number of
// replicas through /scale, so a rule on that number must see those requests too.
#include "doctor/checks.h"

#include "data/build.h"
#include "data/json.h"
#include "doctor/checks/fixes.h"
#include "doctor/evidence/refusal.h"
#include "doctor/samples/offline_evaluation.h"
#include "doctor/samples/replicas.h"
#include "doctor/samples/subresources.h"

#define SCALE_EFFECT "kubectl scale and autoscalers set any number of replicas, with no warning"
#define IS_NOT_ZERO_SCALE "request.kind.kind != \"Scale\" || has(object.spec.replicas)"
#define UNLABELLED_SUBRESOURCES "scale eviction exec attach portforward"

// ---- An objectSelector that the subresource cannot meet ----

static bool lists_resource(const MatchCriteria *criteria, Value resource) {
    for (size_t i = 0; i < criteria->rules.len; i++)
        for (size_t j = 0; j < value_item_count(criteria->rules.items[i].resources); j++)
            if (value_equal(criteria->rules.items[i].resources.items[j], resource))
                return true;
    return false;
}

// Whether another binding of the policy, or another webhook of the configuration, gets the
// requests.
static bool is_selected_nearby(const DoctorReport *report, const DoctorAdmitter *own,
                               Value resource) {
    for (size_t i = 0; i < report->admitters.len; i++) {
        const DoctorAdmitter *other = &report->admitters.items[i];
        bool is_near = own->webhook ? other->webhook && str_eq(other->webhook->configuration,
                                                               own->webhook->configuration)
                                    : other->policy == own->policy;
        if (is_near && selector_matches(other->criteria->object_selector, NO_VALUE) &&
            lists_resource(other->criteria, resource))
            return true;
    }
    return false;
}

static bool find_unmeetable_selector(DoctorReport *report, const DoctorAdmitter *admitter) {
    Arena *arena = report->arena;
    const MatchCriteria *criteria = admitter->criteria;
    StrVec missed = {0};
    bool misses_scale = false;
    if (selector_matches(criteria->object_selector, NO_VALUE))
        return false;
    for (size_t i = 0; i < criteria->rules.len; i++) {
        Value resources = criteria->rules.items[i].resources;
        for (size_t j = 0; j < value_item_count(resources); j++) {
            Str resource, subresource;
            if (!str_cut(value_str(resources.items[j]), '/', &resource, &subresource) ||
                !str_is_one_of(subresource, UNLABELLED_SUBRESOURCES) ||
                is_selected_nearby(report, admitter, resources.items[j]))
                continue;
            str_vec_add_unique(arena, &missed, value_str(resources.items[j]));
            misses_scale = misses_scale || str_is(subresource, "scale");
        }
    }
    if (missed.len == 0)
        return false;
    Str names = doctor_join_names(arena, &missed);
    Str selector = selector_text(arena, criteria->object_selector);
    DoctorFinding *finding = doctor_finding_for(
        report, admitter, SEVERITY_WARNING,
        "its rules list %.*s, but no such request can meet its objectSelector", STR_ARG(names));
    finding_evidence(finding, "its objectSelector demands '%.*s'", STR_ARG(selector));
    finding_evidence(finding, "%s has none of its parent's labels",
                     misses_scale ? "a Scale" : "the object of such a request");
    finding_effect(finding, "%s",
                   misses_scale ? SCALE_EFFECT : "such requests pass unchecked, with no warning");
    finding_fix(finding, "%s",
                admitter->webhook
                    ? "Move that rule to a webhook with no objectSelector, which looks up the "
                      "parent's labels itself:"
                    : "Select those requests by namespace or by name, in a binding with no "
                      "objectSelector:");
    fix_kubectl(finding, "edit",
                admitter->webhook ? admitter->webhook->parent
                                  : admitter->binding->spec.document.value);
    return true;
}

// ---- A rule on the number of replicas ----

static Str scale_name(Arena *arena, const KindInfo *kind) {
    return str_concat(arena, kind->resource, STR("/scale"));
}

static DoctorFinding *report_bypass(DoctorReport *report, const DoctorAdmitter *admitter,
                                    const StrVec *scales) {
    Str names = doctor_join_names(report->arena, scales);
    DoctorFinding *finding = doctor_finding_for(
        report, admitter, SEVERITY_WARNING,
        "it has a rule on the number of replicas, but does not see %.*s", STR_ARG(names));
    finding_effect(finding, SCALE_EFFECT);
    return finding;
}

static void find_webhook_bypass(DoctorReport *report, const DoctorAdmitter *admitter) {
    Arena *arena = report->arena;
    const DoctorReplicaProbe *shown = NULL;
    size_t allowed = 0, denied = 0;
    StrVec scales = {0};
    for (size_t i = 0; i < report->evidence->replica_probes.len; i++) {
        const DoctorReplicaProbe *probe = report->evidence->replica_probes.items[i];
        DoctorRefusalKind guard = refusal_read(probe->scale.message).kind;
        size_t own_allowed, own_denied;
        if (probe->admitter->webhook != admitter->webhook || !probe->of[0].applies)
            continue;
        if (!probe->of[0].review.endpoint && !doctor_call_fault(report, admitter->webhook))
            doctor_require(report, admitter->webhook, probe->of[0].dry_run.fetch);
        if (!replicas_are_policed(arena, probe, &own_allowed, &own_denied) ||
            guard == REFUSAL_BY_WEBHOOK || guard == REFUSAL_BY_POLICY)
            continue;
        (void)VEC_PUSH(arena, &scales, scale_name(arena, &probe->sample.kind));
        if (!shown) {
            shown = probe;
            allowed = own_allowed;
            denied = own_denied;
        }
    }
    if (!shown)
        return;
    DoctorFinding *finding = report_bypass(report, admitter, &scales);
    Str denial = refusal_read(replicas_response(arena, shown, denied).text).text;
    finding_evidence(finding, "it allows a %.*s with %lld replicas, and denies it with %lld: %.*s",
                     STR_ARG(shown->sample.kind.gvk.kind), (long long)shown->counts[allowed],
                     (long long)shown->counts[denied], STR_ARG(denial));
    if (shown->scale.ok)
        finding_evidence(finding, "a dry run (%.*s) that scales %.*s to %lld passed",
                         STR_ARG(shown->scale.description), STR_ARG(shown->sample.request.name),
                         (long long)shown->counts[denied]);
    finding_fix(finding,
                "Teach the webhook to decode an autoscaling/v1 Scale, which has no labels. "
                "Only then add the subresource to its rules, with UPDATE:");
    fix_kubectl(finding, "edit", admitter->webhook->parent);
}

// Whether a validation or a variable has this chain of fields in its expression.
static bool mentions_field(Arena *arena, const DoctorPolicy *policy, Str wanted) {
    static const char *const places[] = {"spec.validations", "spec.variables"};
    for (size_t i = 0; policy->spec.kind == POLICY_VALIDATING && i < COUNT_OF(places); i++) {
        Value list = value_path(policy->spec.document.value, places[i]);
        for (size_t j = 0; j < value_item_count(list); j++) {
            Str expression = value_text(list.items[j], "expression");
            Buf plain = buf_in(arena);
            for (Str part; str_next_part(&expression, '?', &part);) // as in object.?spec.?replicas
                buf_add(&plain, part);
            if (str_contains(buf_str(&plain), wanted))
                return true;
        }
    }
    return false;
}

// Whether the policy reads the field from the object, and not only from params. It may do so
// through a variable that holds a parent of the field.
static bool reads_replicas(Arena *arena, const DoctorPolicy *policy, Str path) {
    Str wanted = str_concat(arena, STR("object."), path);
    Value variables = value_path(policy->spec.document.value, "spec.variables");
    for (size_t i = 0; i < value_item_count(variables); i++) {
        Str rest = wanted, name = value_text(variables.items[i], "name");
        if (str_take_prefix(&rest, str_trim(value_text(variables.items[i], "expression"))) &&
            mentions_field(arena, policy,
                           str_format(arena, "variables.%.*s%.*s", STR_ARG(name), STR_ARG(rest))))
            return true;
    }
    return mentions_field(arena, policy, wanted);
}

// Whether some policy on the number of replicas gets the kind's Scales in the same namespaces.
static bool has_scale_policy(const DoctorReport *report, const DoctorAdmitter *own,
                             const KindInfo *kind) {
    for (size_t i = 0; i < report->admitters.len; i++) {
        const DoctorAdmitter *other = &report->admitters.items[i];
        Value namespaces = other->criteria->namespace_selector;
        if (other->policy &&
            (!selector_term_count(namespaces) ||
             value_equal(namespaces, own->criteria->namespace_selector)) &&
            selector_matches(other->criteria->object_selector, NO_VALUE) &&
            rules_cover(other->criteria->rules, kind, STR("scale"), 1u << OPERATION_UPDATE) &&
            reads_replicas(report->arena, other->policy, STR("spec.replicas")))
            return true;
    }
    return false;
}

// Whether the policy, as it stands, would judge a Scale as it judges the parent. That holds if it
// reads no other field, and no binding narrows it in a way that a Scale cannot meet.
static bool can_judge_scales(Arena *arena, const DoctorPolicy *policy) {
    Value spec = value_field(policy->spec.document.value, "spec");
    Str text = json_text(arena, value_with(arena, spec, STR("matchConstraints"), NO_VALUE));
    if (str_contains(text, STR("oldObject")) || str_contains(text, STR("request.kind")))
        return false;
    for (size_t at; (at = str_find(text, STR("object"))) != STR_NPOS;) {
        text = str_skip(text, at + strlen("object"));
        if (!str_has_prefix(text, STR(".spec.replicas")))
            return false;
    }
    for (size_t i = 0; i < policy->bindings.len; i++) {
        const DoctorBinding *binding = &policy->bindings.items[i];
        if (!selector_matches(binding->criteria.object_selector, NO_VALUE) ||
            !binding->spec.match.any_resource)
            return false;
    }
    return policy->spec.match.excluded.len == 0;
}

static bool denies_zero(const DoctorReport *report, const DoctorAdmitter *admitter,
                        const SampleTarget *target) {
    Arena *arena = report->arena;
    Str home = sample_namespace(arena, report->evidence, admitter->criteria);
    AdmissionRequest request =
        sample_default_request(arena, report->evidence, target, home, NO_VALUE);
    request.object = value_with_path(arena, request.object, "spec.replicas", value_int(0));
    DoctorPolicyResult result =
        doctor_run_policy(arena, report->evidence, admitter, NULL, &request);
    return result.fetch.state == KUBE_FETCH_OK && !result.allowed;
}

// A Scale of zero replicas has no spec.replicas, so it must be judged apart from the others.
static void advise_on_zero(DoctorFinding *finding, const DoctorAdmitter *admitter, bool is_denied) {
    Arena *arena = finding->report->arena;
    finding_fix(finding,
                "Add the subresource. A Scale of zero replicas has no spec.replicas, so %s:",
                is_denied ? "it takes one more validation to deny that too"
                          : "the condition keeps the policy from failing on it");
    if (!is_denied) {
        fix_add_condition(finding, admitter, "has-replicas", IS_NOT_ZERO_SCALE);
        return;
    }
    Value validation =
        MAP_OF(arena, FIELD("expression", value_cstr(IS_NOT_ZERO_SCALE)),
               FIELD("message", value_cstr("scaling to zero replicas is not allowed")));
    fix_patch_object(
        finding, admitter->policy->spec.document.value,
        LIST_OF(arena, fix_patch_operation(arena, "add", STR("/spec/validations/-"), validation)));
}

static void advise_on_policy(DoctorFinding *finding, const DoctorAdmitter *admitter,
                             const SampleTargetVec *targets) {
    Arena *arena = finding->report->arena;
    const DoctorPolicy *policy = admitter->policy;
    bool is_zero_denied = denies_zero(finding->report, admitter, targets->items);
    // Other params may allow zero.
    bool is_safe =
        can_judge_scales(arena, policy) && !(is_zero_denied && policy->spec.param_kind.kind.len);
    for (size_t i = 0; i < policy->spec.match.rules.len; i++)
        is_safe = is_safe && !value_item_count(policy->spec.match.rules.items[i].names);
    if (!is_safe) {
        finding_fix(finding,
                    "Add a policy for the subresource. Its object is a Scale, which has no "
                    "labels, and has spec.replicas only if that is not zero.");
        return;
    }
    advise_on_zero(finding, admitter, is_zero_denied);
    for (size_t i = 0; i < targets->len; i++) {
        const KindInfo *kind = &targets->items[i].kind;
        Value rule =
            MAP_OF(arena, FIELD("apiGroups", LIST_OF(arena, value_string(kind->gvk.group))),
                   FIELD("apiVersions", LIST_OF(arena, value_string(kind->gvk.version))),
                   FIELD("operations", LIST_OF(arena, value_cstr("UPDATE"))),
                   FIELD("resources", LIST_OF(arena, value_string(scale_name(arena, kind)))));
        fix_set_in_rules(finding, admitter, STR("/-"), rule);
    }
}

static void find_policy_bypass(DoctorReport *report, const DoctorAdmitter *admitter) {
    Arena *arena = report->arena;
    SampleTargetVec all = replicas_targets(arena, report->evidence, admitter), open = {0};
    StrVec scales = {0};
    Str path = STR("");
    for (size_t i = 0; i < all.len; i++) {
        const KindInfo *kind = &all.items[i].kind;
        Str own_path = subresource_replicas_path(report->evidence, kind);
        if (!reads_replicas(arena, admitter->policy, own_path) ||
            has_scale_policy(report, admitter, kind) ||
            (!admitter->binding->spec.match.any_resource &&
             !rules_cover(admitter->binding->spec.match.rules, kind, STR(""),
                          1u << OPERATION_UPDATE)))
            continue;
        path = own_path;
        (void)VEC_PUSH(arena, &open, all.items[i]);
        (void)VEC_PUSH(arena, &scales, scale_name(arena, kind));
    }
    if (open.len == 0)
        return;
    DoctorFinding *finding = report_bypass(report, admitter, &scales);
    finding_evidence(finding,
                     "it validates object.%.*s on UPDATE, and no policy that reads the "
                     "number gets requests to /scale",
                     STR_ARG(path));
    advise_on_policy(finding, admitter, &open);
}

static void run(DoctorReport *report, const DoctorAdmitter *admitter) {
    if (find_unmeetable_selector(report, admitter))
        return;
    if (admitter->webhook)
        find_webhook_bypass(report, admitter);
    else if (admitter->binding == admitter->policy->bindings.items)
        find_policy_bypass(report, admitter);
}

const DoctorCheck check_scale_not_covered = {"subresource-not-covered", .of_admitter = run};
