// Follows values from the inputs through an expression. An optional has the outline of its value.
#include "cel/lib/mutation.h"
#include "offline/lint/rules.h"
#include "offline/lint/walk.h"

static Outline outline_of(const Walk *walk, const CelExpr *expr);

static Outline of_selection(const Walk *walk, const CelExpr *expr) {
    const Lint *lint = walk->lint;
    Value slot = value_find(lint->policy->variable_slots, expression_variable_name(expr));
    if (value_exists(slot))
        return lint->variables[slot.integer];
    Outline holder = outline_of(walk, expr->args[0]);
    Value name = cel_selected_name(expr);
    if (value_exists(name))
        return walk_field(walk, holder, value_str(name),
                          cel_is_index(expr) ? expr->args[1]->text : expr->name);
    outline_of(walk, expr->args[1]);
    return outline_entries(lint->arena, holder);
}

static Outline of_loop(const Walk *walk, const CelExpr *loop) {
    Arena *arena = walk->lint->arena;
    Outline range = outline_of(walk, loop->args[0]);
    // A key or an index has no fields, and so no outline.
    Outline item = cel_loop_unwraps(loop)    ? range
                   : loop->loop_names[1].len ? (Outline){0}
                                             : outline_items(arena, range);
    walk->locals[loop->slot] = item;
    walk->locals[loop->slot + 1] = outline_entries(arena, range);
    if (loop->args[1])
        outline_of(walk, loop->args[1]);
    Outline body = outline_of(walk, loop->args[2]);
    switch (loop->loop) {
    case CEL_LOOP_FILTER:
    case CEL_LOOP_SORT_BY:
        return outline_list_of(arena, item);
    case CEL_LOOP_MAP:
        return outline_list_of(arena, body);
    default:
        return cel_loop_unwraps(loop) ? body : outline_unknown();
    }
}

static bool is_one_of(const CelExpr *call, const char *names) {
    for (Str rest = str_from(names), name; str_next_part(&rest, ' ', &name);)
        if (str_eq(name, call->name))
            return true;
    return false;
}

// `'name' in holder` asks for a field as has() does, unless the holder is a list.
static void check_membership(const Walk *walk, const CelExpr *call, Outline holder) {
    const CelExpr *key = call->args[0];
    if (key->kind == CEL_EXPR_LITERAL && key->value.kind == VALUE_STRING &&
        outline_items(walk->lint->arena, holder).count == 0)
        walk_field(walk, holder, value_str(key->value), key->text);
}

static Outline of_lookup(const Lint *lint, const CelExpr *call) {
    Gvk kind = gvk_make(value_str(call->args[0]->value), value_str(call->args[1]->value));
    Outline object = rules_outline_of_kind(lint->arena, lint->view, kind);
    return cel_is_call(call, "usher.list") ? outline_list_of(lint->arena, object) : object;
}

static Outline of_call(const Walk *walk, const CelExpr *call) {
    Arena *arena = walk->lint->arena;
    Outline first = {0}, rest = {0};
    for (size_t i = 0; i < call->arg_count; i++) {
        Outline argument = outline_of(walk, call->args[i]);
        if (i == 0)
            first = argument;
        else
            rest = outline_either(arena, rest, argument);
    }
    if (cel_is_call(call, "@in"))
        check_membership(walk, call, rest);
    if (cel_is_call(call, "_?_:_"))
        return rest;
    if (is_one_of(call, "_+_ or orValue optional.none"))
        return outline_either(arena, first, rest);
    if (is_one_of(call, "dyn value optional.of optional.ofNonZeroValue optional.unwrap unwrapOpt "
                        "distinct reverse slice"))
        return first;
    if (is_one_of(call, "first last"))
        return outline_items(arena, first);
    if (cel_is_call(call, "flatten") && call->arg_count == 1) {
        Outline items = outline_items(arena, first);
        return outline_list_of(arena, outline_either(arena, items, outline_items(arena, items)));
    }
    return is_one_of(call, "usher.get usher.list") ? of_lookup(walk->lint, call)
                                                   : outline_unknown();
}

static Outline of_literal(const Walk *walk, const CelExpr *expr) {
    Outline entries = {0};
    for (size_t i = 0; i < expr->arg_count; i++)
        entries = outline_either(walk->lint->arena, entries, outline_of(walk, expr->args[i]));
    if (expr->kind == CEL_EXPR_STRUCT && expr->type == &cel_type_json_patch)
        writes_check_patch(walk, expr);
    if (expr->kind == CEL_EXPR_LIST)
        return outline_list_of(walk->lint->arena, entries);
    return expr->arg_count > 0 ? outline_unknown() : (Outline){0};
}

static Outline outline_of(const Walk *walk, const CelExpr *expr) {
    switch (expr->kind) {
    case CEL_EXPR_VARIABLE:
        return walk->lint->inputs[expr->slot];
    case CEL_EXPR_LOCAL:
        return walk->locals[expr->slot];
    case CEL_EXPR_SELECT:
    case CEL_EXPR_HAS:
        return of_selection(walk, expr);
    case CEL_EXPR_LOOP:
        return of_loop(walk, expr);
    case CEL_EXPR_CALL:
        return cel_is_index(expr) ? of_selection(walk, expr) : of_call(walk, expr);
    default:
        return of_literal(walk, expr);
    }
}

Outline reads_check(Lint *lint, const Expression *expression) {
    const CelProgram *program = expression->program;
    Walk walk = {lint, expression,
                 program ? ARENA_NEW(lint->arena, Outline, cel_program_local_count(program))
                         : NULL};
    return walk.locals ? outline_of(&walk, cel_program_tree(program)) : outline_unknown();
}
