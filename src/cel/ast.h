// cel/ast.h: a parsed expression. The parser builds the tree, and the checker fills in types and
// resolves names. A macro is kept as one loop node and is not expanded. An operator is a call: `a +
// b` is `_+_`(a, b).
#pragma once

#include "base/diag.h"
#include "cel/type.h"

typedef struct CelExpr CelExpr;
struct CelOverload;
struct CelLookup;

typedef enum {
    CEL_EXPR_LITERAL,  // `value`
    CEL_EXPR_NAME,     // `name`; the checker resolves it to a variable, a local or a type
    CEL_EXPR_VARIABLE, // a variable of the environment: `slot`
    CEL_EXPR_LOCAL,    // a loop variable: `slot`
    CEL_EXPR_SELECT,   // args[0].name; `optional` for .?name
    CEL_EXPR_HAS,      // has(args[0].name)
    CEL_EXPR_CALL,     // name(args), or args[0].name(the rest) if `method`
    CEL_EXPR_LIST,     // args
    CEL_EXPR_MAP,      // args are key, value, key, value
    CEL_EXPR_STRUCT,   // name{...}: args are a literal field name, its value, and so on
    CEL_EXPR_LOOP,     // a macro: args are the range, the condition or NULL, and the body
} CelExprKind;

typedef enum {
    CEL_LOOP_ALL,
    CEL_LOOP_EXISTS,
    CEL_LOOP_EXISTS_ONE,
    CEL_LOOP_MAP, // and transformList
    CEL_LOOP_FILTER,
    CEL_LOOP_TRANSFORM_MAP,
    CEL_LOOP_TRANSFORM_ENTRIES,
    CEL_LOOP_SORT_BY,
    CEL_LOOP_OPT_MAP,
    CEL_LOOP_OPT_FLAT_MAP,
    CEL_LOOP_BIND, // cel.bind, whose range is the value that it names
} CelLoopKind;

struct CelExpr {
    CelExprKind kind;
    Span span; // the part to underline: a name, an operator, a literal
    const CelType *type;
    CelExpr **args;
    size_t arg_count;
    Str name;
    Value value;
    size_t slot;
    bool method;
    bool optional;
    bool optional_entry; // follows a `?` in a list, map or struct literal
    unsigned height;     // the height of this subtree, which the parser limits

    CelLoopKind loop;
    Str loop_names[2]; // the second is empty unless the macro has two variables

    const struct CelOverload *overload; // for a call: the first overload that fits
    const struct CelLookup *lookup;     // for a call that reads other objects; else NULL
    bool unambiguous;                   // no other overload fits
    bool not_in_kubernetes;             // Kubernetes lacks the macro, or an overload that fits

    Str text; // the whole expression as written, without enclosing parentheses
};

static inline bool cel_is_call(const CelExpr *expr, const char *name) {
    return expr->kind == CEL_EXPR_CALL && str_is(expr->name, name);
}

// Whether the expression is a[b] or a[?b].
static inline bool cel_is_index(const CelExpr *expr) {
    return expr->kind == CEL_EXPR_CALL && str_has_prefix(expr->name, STR("_["));
}

// The name in a.name, has(a.name) or a['name']; absent for anything else.
static inline Value cel_selected_name(const CelExpr *expr) {
    if (expr->kind == CEL_EXPR_SELECT || expr->kind == CEL_EXPR_HAS)
        return value_string(expr->name);
    bool is_literal = cel_is_index(expr) && expr->args[1]->kind == CEL_EXPR_LITERAL;
    return is_literal && expr->args[1]->value.kind == VALUE_STRING ? expr->args[1]->value
                                                                   : NO_VALUE;
}

// The expression that a field stands for, if `expr` selects one that has a definition. Otherwise
// `expr` itself. The tree must have been checked.
static inline const CelExpr *cel_definition_of(const CelExpr *expr) {
    if (expr->kind != CEL_EXPR_SELECT || expr->args[0]->kind != CEL_EXPR_VARIABLE)
        return expr;
    const CelField *field = cel_type_field(expr->args[0]->type, expr->name);
    return field && field->definition && !expr->optional ? field->definition : expr;
}

// Whether a loop is over an optional, and not over a list or a map.
static inline bool cel_loop_unwraps(const CelExpr *loop) {
    return loop->loop == CEL_LOOP_OPT_MAP || loop->loop == CEL_LOOP_OPT_FLAT_MAP;
}

// Whether a loop's variable stands for one value, and the body gives the loop's result.
static inline bool cel_loop_binds_once(const CelExpr *loop) {
    return cel_loop_unwraps(loop) || loop->loop == CEL_LOOP_BIND;
}
