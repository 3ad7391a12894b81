#include "cel/parser.h"

#include "cel/libraries.h"

// clang-format off
const CelMacro cel_macros[] = {
    {"all",               1, false, CEL_LOOP_ALL},
    {"exists",            1, false, CEL_LOOP_EXISTS},
    {"exists_one",        1, false, CEL_LOOP_EXISTS_ONE},
    {"map",               1, false, CEL_LOOP_MAP},
    {"map",               1, true,  CEL_LOOP_MAP},
    {"filter",            1, false, CEL_LOOP_FILTER},
    {"optMap",            1, false, CEL_LOOP_OPT_MAP,           28, &cel_optionals_library},
    {"optFlatMap",        1, false, CEL_LOOP_OPT_FLAT_MAP,      29, &cel_optionals_library},
    {"all",               2, false, CEL_LOOP_ALL,               32},
    {"exists",            2, false, CEL_LOOP_EXISTS,            32},
    {"exists_one",        2, false, CEL_LOOP_EXISTS_ONE,        32},
    {"existsOne",         2, false, CEL_LOOP_EXISTS_ONE,        32},
    {"transformList",     2, false, CEL_LOOP_MAP,               32},
    {"transformList",     2, true,  CEL_LOOP_MAP,               32},
    {"transformMap",      2, false, CEL_LOOP_TRANSFORM_MAP,     32},
    {"transformMap",      2, true,  CEL_LOOP_TRANSFORM_MAP,     32},
    {"transformMapEntry", 2, false, CEL_LOOP_TRANSFORM_ENTRIES, 32},
    {"transformMapEntry", 2, true,  CEL_LOOP_TRANSFORM_ENTRIES, 32},
    {"sortBy",            1, false, CEL_LOOP_SORT_BY,           34, &cel_lists_library},
    {NULL},
};
// clang-format on

const CelMacro *cel_macro_of(const CelExpr *loop) {
    size_t variables = loop->loop_names[1].len ? 2 : 1;
    const CelMacro *macro = cel_macros;
    while (macro->name && (macro->loop != loop->loop || macro->variables != variables))
        macro++;
    return macro;
}

static bool expand_has(CelExpr *call, Diag *diag) {
    const CelExpr *select = call->args[0];
    if ((select->kind != CEL_EXPR_SELECT && select->kind != CEL_EXPR_HAS) || select->optional) {
        diag_set_fix(diag, "has() takes a field, as in has(x.name); for a key, write 'key' in x");
        return diag_fail(diag, select->span, "invalid argument to has() macro");
    }
    *call = *select;
    call->kind = CEL_EXPR_HAS;
    return true;
}

static bool take_loop_names(CelExpr *call, size_t count, Diag *diag) {
    for (size_t i = 0; i < count; i++) {
        const CelExpr *variable = call->args[1 + i];
        if (variable->kind != CEL_EXPR_NAME)
            return diag_fail(diag, variable->span, "argument must be a simple name");
        if (str_is(variable->name, "__result__"))
            return diag_fail(diag, variable->span,
                             "iteration variable overwrites accumulator variable");
        if (i > 0 && str_eq(variable->name, call->loop_names[0]))
            return diag_fail(diag, variable->span, "duplicate variable name: %.*s",
                             STR_ARG(variable->name));
        call->loop_names[i] = variable->name;
    }
    return true;
}

static bool expand_loop(CelExpr *call, const CelMacro *macro, Diag *diag) {
    if (!take_loop_names(call, macro->variables, diag))
        return false;
    CelExpr *condition = macro->filters ? call->args[call->arg_count - 2] : NULL;
    call->args[2] = call->args[call->arg_count - 1];
    call->args[1] = condition;
    call->arg_count = 3;
    call->kind = CEL_EXPR_LOOP;
    call->loop = macro->loop;
    return true;
}

bool cel_expand_macro(CelExpr *call, Diag *diag) {
    if (!call->method)
        return !str_is(call->name, "has") || call->arg_count != 1 || expand_has(call, diag);
    for (const CelMacro *macro = cel_macros; macro->name; macro++)
        if (call->arg_count == 2 + macro->variables + macro->filters &&
            str_is(call->name, macro->name))
            return expand_loop(call, macro, diag);
    return true;
}
