#include "install/exposure.h"

#include "data/build.h"
#include "k8s/lookup.h"
#include "policy/policy.h"

// In ascending order of gravity.
typedef enum {
    EXPOSES_NOTHING,
    EXPOSES_OTHER_NAMESPACES,
    EXPOSES_SECRETS,
} ExposureLevel;

// The search of one policy for the lookup that exposes most.
typedef struct {
    MapBuilder variables; // for each variable so far, whether it holds the request's namespace
    ExposureLevel level;
    Str kind;
    Span span;
} ExposureSearch;

// Whether the expression selects exactly `path`, such as "metadata.name", from the input.
static bool is_path(const CelExpr *expr, ExpressionInput input, Str path) {
    if (expr->kind == CEL_EXPR_VARIABLE)
        return expr->slot == input && path.len == 0;
    Value name = expr->kind == CEL_EXPR_HAS ? NO_VALUE : cel_selected_name(expr);
    if (!value_exists(name) || path.len == 0 || str_contains(value_str(name), STR(".")) ||
        !str_take_suffix(&path, value_str(name)))
        return false;
    return (path.len == 0 || str_take_suffix(&path, STR("."))) &&
           is_path(expr->args[0], input, path);
}

// Whether the expression, if it has a value, gives the namespace of the request.
static bool is_own_namespace(const ExposureSearch *search, const CelExpr *expr) {
    Value variable = expression_variable_name(expr);
    if (value_exists(variable))
        return value_is_true(map_find(&search->variables, variable));
    if (cel_is_call(expr, "_?_:_"))
        return is_own_namespace(search, expr->args[1]) && is_own_namespace(search, expr->args[2]);
    if (cel_is_call(expr, "string") || cel_is_call(expr, "dyn") || cel_is_call(expr, "value"))
        return expr->arg_count == 1 && is_own_namespace(search, expr->args[0]);
    if (cel_is_call(expr, "or") || cel_is_call(expr, "orValue")) {
        // An object that names no namespace belongs in `default`.
        const CelExpr *fallback = expr->args[1];
        return is_own_namespace(search, expr->args[0]) &&
               (fallback->kind == CEL_EXPR_LITERAL ? str_is(value_str(fallback->value), "default")
                                                   : is_own_namespace(search, fallback));
    }
    return is_path(expr, INPUT_REQUEST, STR("namespace")) ||
           is_path(expr, INPUT_OBJECT, STR("metadata.namespace")) ||
           is_path(expr, INPUT_OLD_OBJECT, STR("metadata.namespace")) ||
           is_path(expr, INPUT_NAMESPACE_OBJECT, STR("metadata.name"));
}

static ExposureLevel level_of_lookup(const ExposureSearch *search, const CelLookup *lookup) {
    Gvk gvk = lookup_kind(lookup);
    if (gvk_is_secret(gvk))
        return EXPOSES_SECRETS;
    // A namespaced policy runs only for requests in the namespace that it reads.
    if (lookup->is_in_own_namespace)
        return EXPOSES_NOTHING;
    bool gets_namespace = lookup->by_name && gvk_eq(gvk, NAMESPACE_KIND);
    return is_own_namespace(search,
                            gets_namespace ? lookup->name_argument : lookup->namespace_argument)
               ? EXPOSES_NOTHING
               : EXPOSES_OTHER_NAMESPACES;
}

static void search_tree(ExposureSearch *search, const Expression *whole, const CelExpr *expr) {
    if (expr->lookup) {
        ExposureLevel level = level_of_lookup(search, expr->lookup);
        if (level > search->level) {
            Str kind = lookup_kind(expr->lookup).kind;
            search->level = level;
            search->kind = kind.len ? kind : expr->lookup->resource;
            search->span = expression_locate(whole, expr->text);
        }
    }
    for (size_t i = 0; i < expr->arg_count; i++)
        if (expr->args[i])
            search_tree(search, whole, expr->args[i]);
}

static void search_expression(ExposureSearch *search, const Expression *expression) {
    if (expression->program)
        search_tree(search, expression, cel_program_tree(expression->program));
}

static void search_policy(ExposureSearch *search, const Policy *policy) {
    // A name that is defined twice proves nothing, since an expression may get either value.
    for (size_t i = 0; i < policy->variables.len; i++) {
        Value name = value_string(policy->variables.items[i].name);
        if (!value_equal(value_find(policy->variable_slots, name), value_int((int64_t)i)))
            map_put(&search->variables, name, value_bool(false));
    }
    for (size_t i = 0; i < policy->conditions.len; i++)
        search_expression(search, &policy->conditions.items[i].expression);
    for (size_t i = 0; i < policy->variables.len; i++) {
        const Expression *expression = &policy->variables.items[i].expression;
        Value name = value_string(policy->variables.items[i].name);
        search_expression(search, expression);
        if (!value_exists(map_find(&search->variables, name)))
            map_put(&search->variables, name,
                    value_bool(is_own_namespace(search, cel_program_tree(expression->program))));
    }
    for (size_t i = 0; i < policy->validations.len; i++) {
        search_expression(search, &policy->validations.items[i].expression);
        search_expression(search, &policy->validations.items[i].message_expression);
    }
    for (size_t i = 0; i < policy->audit_annotations.len; i++)
        search_expression(search, &policy->audit_annotations.items[i].expression);
    for (size_t i = 0; i < policy->mutations.len; i++)
        search_expression(search, &policy->mutations.items[i].expression);
}

static bool has_secret_params(const Policy *policy) {
    for (size_t i = 0; gvk_is_secret(policy->param_kind) && i < policy->binding_count; i++)
        if (policy->bindings[i].param_ref.given)
            return true;
    return false;
}

// Says what the policy reads, and sets *span to the place. Empty if it exposes nothing.
static Str describe_exposure(Arena *arena, const Policy *policy, Span *span) {
    if (has_secret_params(policy)) {
        *span = node_path(policy->document, "spec.paramKind.kind").span;
        return STR("takes Secrets as params");
    }
    ExposureSearch search = {.variables.arena = arena};
    if (policy->binding_count > 0 && policy->lookups.len > 0)
        search_policy(&search, policy);
    *span = search.span;
    if (search.level == EXPOSES_OTHER_NAMESPACES)
        return str_format(arena,
                          "looks up %.*s objects that may be outside the request's namespace",
                          STR_ARG(search.kind));
    return search.level == EXPOSES_SECRETS ? STR("looks up Secrets") : STR("");
}

static bool limits_callers(const Installation *installation) {
    const StrVec *sources = &installation->allowed_sources;
    bool is_narrowed = sources->len > 0;
    for (size_t i = 0; i < sources->len; i++)
        is_narrowed = is_narrowed && !str_has_suffix(sources->items[i], STR("/0"));
    return is_narrowed || installation->client_ca.len > 0;
}

bool exposure_warn(Arena *arena, const Installation *installation, const PolicySet *set,
                   DiagVec *out, Diag *diag) {
    if (limits_callers(installation))
        return true;
    for (size_t i = 0; i < policy_set_count(set); i++) {
        const Policy *policy = policy_set_at(set, i);
        // These parts would only repeat the warning of the first.
        if (policy->is_copy || policy->is_preparatory || !policy_acts_at_admission(policy))
            continue;
        Span span;
        Str exposure = describe_exposure(arena, policy, &span);
        if (exposure.len == 0)
            continue;
        Diag warning = {0};
        diag_set(&warning, span,
                 "the policy '%.*s' %.*s, and any pod can send usher a review and learn about them "
                 "from the reply",
                 STR_ARG(policy->name), STR_ARG(exposure));
        diag_set_fix(&warning, "limit who can send reviews with %s",
                     installation->host_network
                         ? "--client-ca"
                         : "--client-ca or --allow-from (Helm: clientCA or allowFrom)");
        (void)VEC_PUSH(arena, out, warning);
    }
    return !arena->exhausted || diag_no_memory(diag);
}
