// The controller works from stored objects, and sees no requests. This finds what a policy would
// need from one.
#include "policy/dialect/kyverno/internal.h"

#include "k8s/name_list.h"

bool kyverno_refuse_in_cluster(PolicyDraft *draft, Span span, const char *fix, const char *reason) {
    if (draft->reader->arena->exhausted)
        return diag_no_memory(draft->reader->diag);
    if (draft->reader->options->is_for_cluster)
        return policy_unsupported(draft->reader->diag, span, fix, "%s", reason);
    if (!draft->policy.cluster_limit)
        draft->policy.cluster_limit =
            str_format(draft->reader->arena, "it is refused in a cluster, because %s", reason).ptr;
    return true;
}

// ---- Rules ----

static bool has_main_resource(Value resources) {
    for (size_t i = 0; i < value_item_count(resources); i++) {
        Str resource, subresource;
        if (!str_cut(value_str(resources.items[i]), '/', &resource, &subresource) ||
            str_is(subresource, "*"))
            return true;
    }
    return value_item_count(resources) == 0;
}

static bool check_rule(PolicyDraft *draft, Node rule) {
    Node operations = node_field(rule, "operations"), resources = node_field(rule, "resources");
    if (name_list_has(operations.value, STR("DELETE")))
        return kyverno_refuse_in_cluster(
            draft, operations.span,
            "remove DELETE; with `evaluation.synchronize`, generated objects are deleted with "
            "their trigger",
            "it has a DELETE as its trigger, and usher works from stored objects, so it would miss "
            "one that came while the controller was down");
    if (!has_main_resource(resources.value))
        return kyverno_refuse_in_cluster(
            draft, resources.span, "match the resource itself, with the operation UPDATE",
            "it has a subresource as its trigger, and usher works from stored objects, which do "
            "not show such requests");
    return true;
}

// ---- Expressions ----

// The first part of the expression that reads the request's user or its old object, or NULL.
static const CelExpr *find_request_part(const CelExpr *expr) {
    if (expr->kind == CEL_EXPR_VARIABLE)
        return expr->slot == INPUT_OLD_OBJECT || expr->slot == INPUT_REQUEST ? expr : NULL;
    Value field = cel_selected_name(expr);
    if (value_exists(field) && expr->args[0]->kind == CEL_EXPR_VARIABLE &&
        expr->args[0]->slot == INPUT_REQUEST)
        return str_is_one_of(value_str(field), "userInfo oldObject") ? expr : NULL;
    const CelExpr *found = NULL;
    for (size_t i = 0; !found && i < expr->arg_count; i++)
        found = expr->args[i] ? find_request_part(expr->args[i]) : NULL;
    return found;
}

bool kyverno_reads_request(const Expression *expression) {
    return expression->program && cel_program_reads(expression->program, INPUT_REQUEST);
}

static bool check_expression(PolicyDraft *draft, const Expression *expression) {
    const CelExpr *part =
        expression->program ? find_request_part(cel_program_tree(expression->program)) : NULL;
    if (!part)
        return true;
    bool is_old_object =
        part->slot == INPUT_OLD_OBJECT || str_is(value_str(cel_selected_name(part)), "oldObject");
    if (is_old_object)
        return kyverno_refuse_in_cluster(
            draft, expression->span, "decide by `object` alone",
            "it reads `oldObject`, and usher works from stored objects, which do not say what they "
            "were before");
    return kyverno_refuse_in_cluster(
        draft, expression->span,
        "let a mutating policy write the user's name into an annotation of the trigger, and read "
        "that",
        "it needs the request's user, and usher works from stored objects, which do not say who "
        "wrote them");
}

static bool check_named(PolicyDraft *draft, const NamedExpressionVec *list) {
    for (size_t i = 0; i < list->len; i++)
        if (!check_expression(draft, &list->items[i].expression))
            return false;
    return true;
}

bool kyverno_check_triggers(PolicyDraft *draft) {
    const Policy *policy = &draft->policy;
    Node rules = node_path(policy->document, "spec.matchConstraints.resourceRules");
    for (size_t i = 0; i < value_item_count(rules.value); i++)
        if (!check_rule(draft, node_at(rules, i)))
            return false;
    for (size_t i = 0; i < policy->generations.len; i++)
        if (!check_expression(draft, &policy->generations.items[i]))
            return false;
    for (size_t i = 0; i < policy->mutations.len; i++)
        if (!check_expression(draft, &policy->mutations.items[i].expression))
            return false;
    const PolicyExisting *existing = policy->background ? policy->background->existing : NULL;
    if (existing &&
        (!check_expression(draft, &existing->finder) || !check_named(draft, &existing->conditions)))
        return false;
    return check_named(draft, &policy->conditions) && check_named(draft, &policy->variables);
}

// ---- Accesses ----

// Each combination of a rule's lists becomes an access, so three long lists would take cubic time.
#define MAX_RULE_COMBINATIONS 2000

static bool check_combinations(Node rules, Diag *diag) {
    static const char *const keys[] = {"apiGroups", "apiVersions", "resources"};
    size_t total = 0;
    for (size_t i = 0; i < value_item_count(rules.value); i++) {
        size_t count = 1;
        for (size_t j = 0; j < COUNT_OF(keys); j++)
            count *=
                size_min(size_max(value_item_count(value_field(rules.value.items[i], keys[j])), 1),
                         MAX_RULE_COMBINATIONS + 1);
        if ((total += count) > MAX_RULE_COMBINATIONS)
            return policy_unsupported(diag, node_at(rules, i).span,
                                      "give each API group a rule of its own, or write '*'",
                                      "the rules name more than %d combinations of a group, a "
                                      "version and a resource",
                                      MAX_RULE_COMBINATIONS);
    }
    return true;
}

PolicyBackground *kyverno_start_background(PolicyDraft *draft, PolicyAccessRole role,
                                           unsigned verbs) {
    Arena *arena = draft->reader->arena;
    Diag *diag = draft->reader->diag;
    Node spec = node_field(draft->policy.document, "spec");
    if (!check_combinations(node_path(spec, "matchConstraints.resourceRules"), diag) ||
        !check_combinations(node_path(spec, "targetMatchConstraints.resourceRules"), diag))
        return NULL;
    PolicyBackground *background = ARENA_NEW(arena, PolicyBackground, 1);
    if (!background ||
        !policy_access_add_rules(arena, &draft->policy, draft->policy.match.rules,
                                 (PolicyAccess){role, verbs}, &background->accesses)) {
        (void)diag_no_memory(diag);
        return NULL;
    }
    draft->policy.background = background;
    return background;
}
