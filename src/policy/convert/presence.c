// Rewrites a condition so that a missing field makes it false, where it was an error. It stays true
// for exactly the same inputs. Errors of other kinds, such as of types, remain.
#include "policy/convert/internal.h"

static bool is_step(const CelExpr *expr) {
    return expr->kind != CEL_EXPR_HAS && !expr->optional && value_exists(cel_selected_name(expr));
}

// Whether the expression only selects fields, starting from an input.
static bool is_path(const CelExpr *expr) {
    while (is_step(expr))
        expr = expr->args[0];
    return expr->kind == CEL_EXPR_VARIABLE;
}

// How many of the first arguments are always evaluated, and pass their errors on.
static size_t strict_count(const CelExpr *expr) {
    if (cel_is_call(expr, "_&&_") || cel_is_call(expr, "_||_"))
        return 0;
    bool is_lazy = expr->kind == CEL_EXPR_LOOP ||
                   (expr->kind == CEL_EXPR_CALL && str_is_one_of(expr->name, "_?_:_ or orValue"));
    return is_lazy ? 1 : expr->arg_count;
}

// `tests` is a set, in which a field comes after the one that holds it.
static void add_tests(const CelExpr *expr, MapBuilder *tests) {
    Arena *arena = tests->arena;
    for (size_t i = 0; i < strict_count(expr); i++)
        add_tests(expr->args[i], tests);
    if (!is_step(expr) || !is_path(expr))
        return;
    Term test = expr->kind == CEL_EXPR_SELECT
                    ? str_format(arena, "has(%.*s)", STR_ARG(expr->text))
                    : str_format(arena, "%.*s in %.*s", STR_ARG(expr->args[1]->text),
                                 STR_ARG(expr->args[0]->text));
    map_put(tests, value_string(test), value_null());
}

Term convert_false_if_missing(Arena *arena, const CelExpr *condition) {
    StrVec terms = {0};
    bool is_any = cel_is_call(condition, "_||_");
    if (is_any || cel_is_call(condition, "_&&_")) {
        for (size_t i = 0; i < condition->arg_count; i++)
            (void)VEC_PUSH(arena, &terms, convert_false_if_missing(arena, condition->args[i]));
        return is_any ? term_any(arena, &terms) : term_all(arena, &terms);
    }
    MapBuilder tests = {.arena = arena};
    add_tests(condition, &tests);
    for (size_t i = 0; i < tests.len; i++)
        (void)VEC_PUSH(arena, &terms, value_str(tests.members[i].key));
    (void)VEC_PUSH(arena, &terms, condition->text);
    return term_all(arena, &terms);
}
