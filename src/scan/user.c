#include "scan/user.h"

static bool is_input(const CelExpr *expr, ExpressionInput input) {
    return expr->kind == CEL_EXPR_VARIABLE && expr->slot == input;
}

// `tainted` names the policy's variables that depend on the user.
static bool reads_user(const CelExpr *expr, const StrVec *tainted) {
    if (!expr)
        return false;
    bool selects = expr->kind == CEL_EXPR_SELECT || expr->kind == CEL_EXPR_HAS;
    if (selects && is_input(expr->args[0], INPUT_REQUEST))
        return str_is(expr->name, "userInfo");
    if (selects && is_input(expr->args[0], INPUT_VARIABLES))
        return str_vec_has(tainted, expr->name);
    // An expression that passes on the whole of `request` or `variables` may read any part of it.
    if (is_input(expr, INPUT_REQUEST) || (is_input(expr, INPUT_VARIABLES) && tainted->len > 0))
        return true;
    for (size_t i = 0; i < expr->arg_count; i++)
        if (reads_user(expr->args[i], tainted))
            return true;
    return false;
}

static bool expression_reads_user(const Expression *expression, const StrVec *tainted) {
    return expression->program && reads_user(cel_program_tree(expression->program), tainted);
}

static bool verdict_reads_user(Arena *arena, const Policy *policy) {
    StrVec tainted = {0};
    for (size_t i = 0; i < policy->variables.len; i++) {
        const NamedExpression *variable = &policy->variables.items[i];
        if (expression_reads_user(&variable->expression, &tainted) &&
            !VEC_PUSH(arena, &tainted, variable->name))
            return true;
    }
    bool reads = false;
    for (size_t i = 0; i < policy->conditions.len; i++)
        reads |= expression_reads_user(&policy->conditions.items[i].expression, &tainted);
    for (size_t i = 0; i < policy->validations.len; i++)
        reads |= expression_reads_user(&policy->validations.items[i].expression, &tainted);
    for (size_t i = 0; i < policy->mutations.len; i++)
        reads |= expression_reads_user(&policy->mutations.items[i].expression, &tainted);
    return reads;
}

const char *scan_user_dependency(Arena *arena, const Policy *policy) {
    if (policy->reads & (1u << INPUT_AUTHORIZER | 1u << INPUT_REQUEST_RESOURCE))
        return "authorizer";
    if (policy->matches_user)
        return "its match or exclude";
    return verdict_reads_user(arena, policy) ? "request.userInfo" : NULL;
}
