#include "policy/workloads.h"

#include "k8s/name_list.h"
#include "policy/dialect/dialect.h"

// ---- Matching ----

static bool names_resource(Value patterns, const char *wanted) {
    for (size_t i = 0; i < value_item_count(patterns); i++) {
        Str resource, subresource;
        str_cut(value_str(patterns.items[i]), '/', &resource, &subresource);
        if ((str_is(resource, wanted) || str_is(resource, "*")) &&
            (subresource.len == 0 || str_is(subresource, "*")))
            return true;
    }
    return false;
}

// A rule with resourceNames may match some object, but does not exclude all.
static bool has_rule(MatchRules rules, bool excludes, const char *group, const char *resource) {
    for (size_t i = 0; i < rules.len; i++) {
        const MatchRule *rule = &rules.items[i];
        if ((rule->operations & (1u << OPERATION_CREATE)) && rule->scope != MATCH_SCOPE_CLUSTER &&
            name_list_matches(rule->groups, str_from(group)) &&
            name_list_matches(rule->versions, STR("v1")) &&
            names_resource(rule->resources, resource) &&
            !(excludes && value_item_count(rule->names) > 0))
            return true;
    }
    return false;
}

static bool criteria_match(const MatchCriteria *criteria, const char *group, const char *resource) {
    KindInfo info;
    if (value_item_count(criteria->kinds) > 0 &&
        !(kinds_builtin_resource(str_from(group), STR("v1"), str_from(resource), &info) &&
          name_list_has(criteria->kinds, info.gvk.kind)))
        return false;
    return (criteria->any_resource || has_rule(criteria->rules, false, group, resource)) &&
           !has_rule(criteria->excluded, true, group, resource);
}

bool bound_matches_creation(BoundPolicy bound, const char *group, const char *resource) {
    return criteria_match(&bound.policy->match, group, resource) &&
           criteria_match(&bound.binding->match, group, resource);
}

// ---- The annotation ----

static Node annotation_of(const PolicyReader *reader, Node document) {
    return reader->options->ignores_annotations
               ? (Node){0}
               : node_field(node_path(document, "metadata.annotations"),
                            POLICY_WORKLOADS_ANNOTATION);
}

bool policy_workloads_check(PolicyReader *reader, Node document) {
    Node given = annotation_of(reader, document);
    Diag *diag = reader->diag;
    if (!value_exists(given.value))
        return true;
    if (given.value.kind == VALUE_BOOL) {
        diag_set_fix(diag, "write \"off\" in quotes, since YAML reads it as false");
        return diag_fail(diag, given.span,
                         POLICY_WORKLOADS_ANNOTATION " must be off, warn or deny, not a boolean");
    }
    return workload_mode_parse(value_str(given.value), &(WorkloadMode){0}, diag) ||
           diag_fail(diag, given.span, POLICY_WORKLOADS_ANNOTATION " %s", diag->message);
}

// The parts of a document are adjacent, and its copies follow their originals.
static bool has_copies(const PolicyReader *reader, const Policy *policy) {
    const Policy *end = reader->policies.items + reader->policies.len;
    for (const Policy *part = policy; part < end && str_eq(part->key, policy->key); part++)
        if (part->is_copy)
            return true;
    return false;
}

static bool is_for_new_pods(BoundPolicy bound) {
    return bound.policy->kind == POLICY_VALIDATING && policy_acts_at_admission(bound.policy) &&
           bound.binding->actions && bound_matches_creation(bound, "", "pods");
}

bool policy_workloads_bind(PolicyReader *reader, PolicyBinding *binding, const Policy *policy) {
    Node own = annotation_of(reader, binding->document);
    Node given = value_exists(own.value) ? own : annotation_of(reader, policy->document);
    WorkloadMode mode =
        policy->type->dialect->is_in_tree ? reader->options->workloads : WORKLOADS_OFF;
    if (value_exists(given.value) &&
        !workload_mode_parse(value_str(given.value), &mode, &(Diag){0}))
        mode = WORKLOADS_OFF;
    if (mode == WORKLOADS_OFF || policy->is_copy)
        return true;
    bool is_copied = has_copies(reader, policy);
    if (!is_copied && is_for_new_pods((BoundPolicy){policy, binding})) {
        binding->workloads = mode;
        return true;
    }
    // The annotation of a document with several bindings or parts may be meant for the others.
    bool is_only_use = value_exists(own.value) && binding->type->is_binding;
    bool is_useless = is_copied || policy->kind != POLICY_VALIDATING || is_only_use ||
                      !criteria_match(&policy->match, "", "pods");
    if (!value_exists(given.value) || !is_useless || policy->part > 0 ||
        (!is_only_use && policy->binding_count > 0))
        return true;
    return policy_warn_at(reader, given.key_span, "remove the annotation",
                          POLICY_WORKLOADS_ANNOTATION " has no effect on '%.*s', which %s",
                          STR_ARG(is_only_use ? binding->name : policy->name),
                          is_copied ? "has copies for workloads already"
                                    : "does not validate new pods");
}
