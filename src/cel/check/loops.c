// Macros: the types of their variables and of their results.
#include "cel/check/checker.h"
#include "cel/parser.h"

// Every loop has two slots, whether or not it has two variables.
#define SLOTS_PER_LOOP 2

// Checks that `expr` is an optional, and sets *out to the type that it holds.
static bool check_optional(CelChecker *checker, const CelExpr *expr, const CelType **out) {
    const CelType *inner = unify_fresh(&checker->unifier);
    if (!check_fits(checker, expr, check_wrap(checker, &cel_type_optional, inner)))
        return false;
    *out = unify_resolve(&checker->unifier, inner, false);
    return true;
}

static bool variable_types(CelChecker *checker, const CelExpr *loop, const CelType *types[2]) {
    const CelExpr *range = loop->args[0];
    if (cel_loop_unwraps(loop))
        return check_optional(checker, range, &types[0]);
    const CelType *type = unify_resolve(&checker->unifier, range->type, false);
    if (loop->loop == CEL_LOOP_BIND) {
        types[0] = type;
        return true;
    }
    switch (type->kind) {
    case CEL_KIND_LIST:
        types[0] = loop->loop_names[1].len ? CEL_INT : type->params[0];
        types[1] = type->params[0];
        return true;
    case CEL_KIND_MAP:
        types[0] = type->params[0];
        types[1] = type->params[1];
        return true;
    case CEL_KIND_DYN:
    case CEL_KIND_PARAM:
        unify(&checker->unifier, CEL_DYN, type);
        return true;
    default:
        if (type->kind == CEL_KIND_OPTIONAL)
            diag_set_fix(checker->diag, "take the value out of the optional with .orValue([])");
        return diag_fail(checker->diag, range->span,
                         "expression of type '%.*s' cannot be range of a comprehension (must be "
                         "list, map, or dynamic)",
                         STR_ARG(check_type_text(checker, type)));
    }
}

static bool check_entries_result(CelChecker *checker, CelExpr *loop) {
    const CelType *key = unify_fresh(&checker->unifier), *value = unify_fresh(&checker->unifier);
    loop->type = cel_type_with(check_scratch(checker), &cel_type_map, key, value);
    return check_fits(checker, loop->args[2], loop->type);
}

static bool check_result(CelChecker *checker, CelExpr *loop, const CelType *variable) {
    const CelExpr *body = loop->args[2];
    const CelType *list_of_body = check_wrap(checker, &cel_type_list, body->type), *inner;
    switch (loop->loop) {
    case CEL_LOOP_MAP:
        loop->type = list_of_body;
        return true;
    case CEL_LOOP_FILTER:
        loop->type = check_wrap(checker, &cel_type_list, variable);
        return check_fits(checker, body, CEL_BOOL);
    case CEL_LOOP_TRANSFORM_MAP:
        loop->type = cel_type_with(check_scratch(checker), &cel_type_map, variable, body->type);
        return true;
    case CEL_LOOP_TRANSFORM_ENTRIES:
        return check_entries_result(checker, loop);
    case CEL_LOOP_SORT_BY:
        return check_overloads(checker, loop, STR("@sortByAssociatedKeys"),
                               (const CelType *[]){loop->args[0]->type, list_of_body}, 2);
    case CEL_LOOP_OPT_MAP:
        loop->type = check_wrap(checker, &cel_type_optional, body->type);
        return true;
    case CEL_LOOP_OPT_FLAT_MAP:
        loop->type = body->type;
        return check_optional(checker, body, &inner);
    case CEL_LOOP_BIND:
        loop->type = body->type;
        return true;
    default:
        loop->type = CEL_BOOL;
        return check_fits(checker, body, CEL_BOOL);
    }
}

static bool check_body(CelChecker *checker, CelExpr *loop, const CelType *const types[2]) {
    CelExpr *condition = loop->args[1];
    CelLocal first = {
        .outer = checker->scope, .name = loop->loop_names[0], .type = types[0], .slot = loop->slot};
    CelLocal second = {
        .outer = &first, .name = loop->loop_names[1], .type = types[1], .slot = loop->slot + 1};
    checker->scope = &second;
    checker->slots_in_use += SLOTS_PER_LOOP;
    checker->slot_count = size_max(checker->slot_count, checker->slots_in_use);
    bool ok = (!condition ||
               (check_expr(checker, condition) && check_fits(checker, condition, CEL_BOOL))) &&
              check_expr(checker, loop->args[2]);
    checker->slots_in_use -= SLOTS_PER_LOOP;
    checker->scope = first.outer;
    return ok;
}

bool check_loop(CelChecker *checker, CelExpr *loop) {
    const CelType *types[2] = {CEL_DYN, CEL_DYN};
    loop->slot = checker->slots_in_use;
    const CelMacro *macro = cel_macro_of(loop);
    if (!check_release(checker, macro->since, loop->span, loop->name) ||
        !check_expr(checker, loop->args[0]) || !variable_types(checker, loop, types) ||
        !check_body(checker, loop, types) || !check_result(checker, loop, types[0]))
        return false;
    loop->type = unify_resolve(&checker->unifier, loop->type, false);
    return true;
}
