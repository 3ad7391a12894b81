#include "cel/check/checker.h"

// Far more memory than the longest allowed expression needs if its types are of ordinary size.
#define SCRATCH_LIMIT (256 * MIB)

bool check_mismatch(CelChecker *checker, Span span, const CelType *want, const CelType *have) {
    return diag_fail(checker->diag, span, "expected type '%.*s' but found '%.*s'",
                     STR_ARG(check_type_text(checker, want)),
                     STR_ARG(check_type_text(checker, have)));
}

bool check_fits(CelChecker *checker, const CelExpr *expr, const CelType *want) {
    return unify(&checker->unifier, expr->type, want) ||
           check_mismatch(checker, expr->span, want, expr->type);
}

bool check_is_released(const CelChecker *checker, int since) {
    return since == 0 || checker->env->release == 0 || since < checker->env->release;
}

bool check_release(CelChecker *checker, int since, Span span, Str feature) {
    if (check_is_released(checker, since))
        return true;
    diag_set_fix(checker->diag, "Kubernetes 1.%d is the first release that accepts it", since + 1);
    return diag_fail(checker->diag, span, "Kubernetes 1.%d does not accept '%.*s' here",
                     checker->env->release, STR_ARG(feature));
}

static bool check_kind(CelChecker *checker, CelExpr *expr) {
    switch (expr->kind) {
    case CEL_EXPR_NAME:
        return check_name(checker, expr);
    case CEL_EXPR_SELECT:
    case CEL_EXPR_HAS:
        return check_select(checker, expr);
    case CEL_EXPR_CALL:
        return check_call(checker, expr);
    case CEL_EXPR_LIST:
    case CEL_EXPR_MAP:
        return check_collection(checker, expr);
    case CEL_EXPR_STRUCT:
        return check_struct(checker, expr);
    case CEL_EXPR_LOOP:
        return check_loop(checker, expr);
    default:
        expr->type = cel_type_of(expr->value);
        return true;
    }
}

bool check_expr(CelChecker *checker, CelExpr *expr) {
    if ((expr->optional || expr->optional_entry) &&
        !check_release(checker, CEL_SINCE_OPTIONALS, expr->span, STR("?")))
        return false;
    if (!check_kind(checker, expr))
        return false;
    if (checker->env->unchecked && expr->kind != CEL_EXPR_STRUCT)
        expr->type = CEL_DYN;
    return true;
}

// Copies a resolved type out of the scratch arena. A type with no parameters is never allocated
// there.
static const CelType *keep_type(CelChecker *checker, const CelType *type) {
    if (!type || !type->params[0] || checker->arena->exhausted)
        return type;
    const CelType *first = keep_type(checker, type->params[0]);
    const CelType *second = keep_type(checker, type->params[1]);
    const CelType *shape = type->kind == CEL_KIND_LIST       ? &cel_type_list
                           : type->kind == CEL_KIND_MAP      ? &cel_type_map
                           : type->kind == CEL_KIND_OPTIONAL ? &cel_type_optional
                                                             : &cel_type_type;
    return cel_type_with(checker->arena, shape, first, second);
}

// The second pass, which applies the rules that need final types. List literals among the arguments
// of `format` may have mixed types.
static bool finish(CelChecker *checker, CelExpr *expr, bool in_format) {
    bool is_call = expr->kind == CEL_EXPR_CALL;
    in_format = in_format || (is_call && str_is(expr->name, "format"));
    expr->type = keep_type(checker, unify_resolve(&checker->unifier, expr->type, true));
    for (size_t i = 0; i < expr->arg_count; i++)
        if (expr->args[i] && !finish(checker, expr->args[i], in_format))
            return false;
    // A lookup cannot run without this, so it is read even in an unchecked expression.
    if (is_call && expr->overload && expr->overload->read_lookup)
        return expr->overload->read_lookup(checker->arena, expr, &expr->lookup, checker->diag);
    // Likewise, an overload that has a `check` and no `run` exists only to be refused.
    if (checker->env->unchecked && (!is_call || !expr->overload || expr->overload->run))
        return true;
    if (expr->kind == CEL_EXPR_LIST || expr->kind == CEL_EXPR_MAP)
        return in_format || checker->env->allows_mixed_literals || check_uniform(checker, expr);
    return !is_call || !expr->overload || !expr->overload->check ||
           expr->overload->check(checker->arena, expr, checker->diag);
}

bool cel_check(Arena *arena, const CelEnv *env, CelExpr *root, size_t *local_count, Diag *diag) {
    Arena scratch = arena_make(size_min(SCRATCH_LIMIT, arena_available(arena)));
    CelChecker checker = {arena, env, diag, .unifier.arena = &scratch};
    bool ok = check_expr(&checker, root) && finish(&checker, root, false);
    if (scratch.exhausted && scratch.limit < SCRATCH_LIMIT) {
        arena->exhausted = true;
        ok = diag_no_memory(diag);
    } else if (unify_gave_up(&checker.unifier)) {
        diag->fix[0] = '\0';
        ok = diag_fail(diag, root->span, "the types in this expression are too large to check");
    }
    arena_free(&scratch);
    *local_count = checker.slot_count;
    return ok;
}
