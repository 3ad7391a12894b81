#include "cel/infallible.h"

#include "cel/parser.h"

// The type that an expression is guaranteed to evaluate to, or UNKNOWN if it might fail.
typedef enum {
    UNKNOWN,
    BOOLEAN,
    STRING,
    STRINGS
} StaticType;

static bool is_field(const CelExpr *expr, Str path) {
    for (; expr->kind == CEL_EXPR_SELECT && !expr->optional; expr = expr->args[0])
        if (!str_take_suffix(&path, expr->name) || !str_take_suffix(&path, STR(".")))
            return false;
    return expr->kind == CEL_EXPR_NAME && str_eq(expr->name, path);
}

static bool is_one_of(const CelExpr *expr, const char *const *paths) {
    while (*paths && !is_field(expr, str_from(*paths)))
        paths++;
    return *paths != NULL;
}

static StaticType result_of(Str function, StaticType first, StaticType last) {
    static const struct {
        const char *name;
        StaticType first, last;
    } calls[] = {
        {"!_", BOOLEAN, BOOLEAN},       {"_&&_", BOOLEAN, BOOLEAN},   {"_||_", BOOLEAN, BOOLEAN},
        {"_==_", STRING, STRING},       {"_!=_", STRING, STRING},     {"@in", STRING, STRINGS},
        {"startsWith", STRING, STRING}, {"endsWith", STRING, STRING}, {"contains", STRING, STRING},
    };
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        if (str_is(function, calls[i].name) && first == calls[i].first && last == calls[i].last)
            return BOOLEAN;
    return UNKNOWN;
}

// The recursion is bounded, because the parser limits the tree's depth.
static StaticType infer_type(const CelExpr *expr, const CelRequiredFields *fields) {
    switch (expr->kind) {
    case CEL_EXPR_LITERAL:
        return expr->value.kind == VALUE_STRING ? STRING
               : expr->value.kind == VALUE_BOOL ? BOOLEAN
                                                : UNKNOWN;
    case CEL_EXPR_SELECT:
        return is_one_of(expr, fields->strings)        ? STRING
               : is_one_of(expr, fields->string_lists) ? STRINGS
                                                       : UNKNOWN;
    case CEL_EXPR_LIST:
        for (size_t i = 0; i < expr->arg_count; i++)
            if (expr->args[i]->optional_entry || infer_type(expr->args[i], fields) != STRING)
                return UNKNOWN;
        return STRINGS;
    case CEL_EXPR_CALL: {
        if (expr->arg_count < 1 || expr->arg_count > 2)
            return UNKNOWN;
        StaticType first = infer_type(expr->args[0], fields);
        return result_of(expr->name, first,
                         expr->arg_count == 2 ? infer_type(expr->args[1], fields) : first);
    }
    default:
        return UNKNOWN;
    }
}

bool cel_is_infallible(Arena *scratch, Str condition, const CelRequiredFields *fields) {
    static const CelLibrary *const no_libraries[] = {NULL};
    Source source = {.text = condition};
    CelExpr *tree;
    return cel_parse(scratch, no_libraries, &source, &tree, &(Diag){0}) &&
           infer_type(tree, fields) == BOOLEAN;
}
