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

// ---- Macros that are written like a function with a dotted name ----
//
// The first argument of such a call is the name before the dot.

const CelLibrary cel_bindings_library = {.title = "Local names", .not_in_kubernetes = true};
const CelLibrary cel_protos_library = {.title = "Protobuf extensions", .not_in_kubernetes = true};

static bool expand_bind(Arena *arena, CelExpr *call, Diag *diag) {
    (void)arena;
    if (call->arg_count != 4) {
        diag_set_fix(diag, "write it like cel.bind(n, 2, n * n)");
        return diag_fail(diag, call->span, "cel.bind() takes a name, a value and an expression");
    }
    call->args[0] = call->args[2];
    call->not_in_kubernetes = true;
    return expand_loop(call, &(CelMacro){.variables = 1, .loop = CEL_LOOP_BIND}, diag);
}

// There are overloads for one number, for two and for a list, so more than two become a list.
static bool expand_extreme(Arena *arena, CelExpr *call, Diag *diag) {
    size_t count = call->arg_count - 1;
    if (count <= 2)
        return true;
    CelExpr *list = ARENA_NEW(arena, CelExpr, 1);
    CelExpr **args = ARENA_NEW(arena, CelExpr *, 2);
    if (!list || !args)
        return diag_no_memory(diag);
    Str first = call->args[1]->text, last = call->args[count]->text;
    *list = (CelExpr){.kind = CEL_EXPR_LIST,
                      .span = call->span,
                      .type = CEL_DYN,
                      .args = call->args + 1,
                      .arg_count = count,
                      .height = call->height,
                      .text = {first.ptr, (size_t)(last.ptr - first.ptr) + last.len}};
    args[0] = call->args[0];
    args[1] = list;
    call->args = args;
    call->arg_count = 2;
    return true;
}

static bool is_dotted_name(const CelExpr *expr) {
    for (size_t i = 0; i < expr->text.len; i++) {
        char c = expr->text.ptr[i];
        if (!char_is_alpha(c) && !char_is_digit(c) && c != '_' && c != '.')
            return false;
    }
    return expr->kind == CEL_EXPR_SELECT;
}

// No value here is a protobuf message, so these select the key that has the extension's name.
static bool expand_extension_field(Arena *arena, CelExpr *call, Diag *diag) {
    (void)arena;
    if (call->arg_count != 3 || !is_dotted_name(call->args[2])) {
        diag_set_fix(diag, "write it like proto.%.*s(x, example.com.name)", STR_ARG(call->name));
        return diag_fail(diag, call->span, "invalid extension field");
    }
    *call = (CelExpr){.kind = str_is(call->name, "hasExt") ? CEL_EXPR_HAS : CEL_EXPR_SELECT,
                      .span = call->args[2]->span,
                      .type = CEL_DYN,
                      .args = call->args + 1,
                      .arg_count = 1,
                      .name = call->args[2]->text,
                      .height = call->height,
                      .not_in_kubernetes = true};
    return true;
}

static const struct {
    const char *prefix, *name;
    const CelLibrary *library;
    bool (*expand)(Arena *arena, CelExpr *call, Diag *diag);
} dotted_macros[] = {
    {"cel", "bind", &cel_bindings_library, expand_bind},
    {"math", "least", &cel_math_library, expand_extreme},
    {"math", "greatest", &cel_math_library, expand_extreme},
    {"proto", "getExt", &cel_protos_library, expand_extension_field},
    {"proto", "hasExt", &cel_protos_library, expand_extension_field},
};

const char *cel_extension_macro_name(const CelExpr *expr) {
    return expr->kind == CEL_EXPR_LOOP  ? "cel.bind"
           : expr->kind == CEL_EXPR_HAS ? "proto.hasExt"
                                        : "proto.getExt";
}

bool cel_expand_macro(Arena *arena, const CelLibrary *const *libraries, CelExpr *call, Diag *diag) {
    if (!call->method)
        return !str_is(call->name, "has") || call->arg_count != 1 || expand_has(call, diag);
    for (const CelMacro *macro = cel_macros; macro->name; macro++)
        if (call->arg_count == 2 + macro->variables + macro->filters &&
            str_is(call->name, macro->name) && cel_library_is_listed(libraries, macro->library))
            return expand_loop(call, macro, diag);
    const CelExpr *receiver = call->args[0];
    for (size_t i = 0; receiver->kind == CEL_EXPR_NAME && i < COUNT_OF(dotted_macros); i++)
        if (str_is(receiver->name, dotted_macros[i].prefix) &&
            str_is(call->name, dotted_macros[i].name) &&
            cel_library_is_listed(libraries, dotted_macros[i].library))
            return dotted_macros[i].expand(arena, call, diag);
    return true;
}
