// Tracks types from the inputs through an expression. An optional has the type of its value.
#include "cel/lib/mutation.h"
#include "k8s/lookup.h"
#include "offline/lint/expressions.h"
#include "offline/lint/rules.h"

static TypeUnion types_of(const LintExpression *walk, const CelExpr *expr);

// The types of the objects that a lookup finds.
static TypeUnion of_found(const LintPolicy *lint, const CelLookup *lookup) {
    KindInfo info = {lookup_kind(lookup)};
    if (info.gvk.kind.len == 0 &&
        lookup_resolve(lint->arena, lint->view, lookup, &info).state != FACT_KNOWN)
        return type_union_unknown();
    return lint_kind_types(lint->arena, lint->view, info.gvk);
}

static TypeUnion of_selection(const LintExpression *walk, const CelExpr *expr) {
    const LintPolicy *lint = walk->lint;
    Value slot = value_find(lint->policy->variable_slots, expression_variable_name(expr));
    if (value_exists(slot))
        return lint->variables[slot.integer];
    TypeUnion holder = types_of(walk, expr->args[0]);
    Value name = cel_selected_name(expr);
    const CelLookup *lookup = cel_definition_of(expr->args[0])->lookup;
    if (lookup && lookup->acts_as_request && !lookup->by_name && str_is(value_str(name), "items"))
        return type_union_list_of(lint->arena, of_found(lint, lookup));
    if (value_exists(name))
        return lint_field(walk, holder, value_str(name),
                          cel_is_index(expr) ? expr->args[1]->text : expr->name);
    types_of(walk, expr->args[1]);
    return type_union_entries(lint->arena, holder);
}

static TypeUnion of_loop(const LintExpression *walk, const CelExpr *loop) {
    Arena *arena = walk->lint->arena;
    TypeUnion range = types_of(walk, loop->args[0]);
    // A key or an index has no fields, so its type does not matter.
    TypeUnion item = cel_loop_binds_once(loop) ? range
                     : loop->loop_names[1].len ? (TypeUnion){0}
                                               : type_union_items(arena, range);
    walk->locals[loop->slot] = item;
    walk->locals[loop->slot + 1] = type_union_entries(arena, range);
    if (loop->args[1])
        types_of(walk, loop->args[1]);
    TypeUnion body = types_of(walk, loop->args[2]);
    switch (loop->loop) {
    case CEL_LOOP_FILTER:
    case CEL_LOOP_SORT_BY:
        return type_union_list_of(arena, item);
    case CEL_LOOP_MAP:
        return type_union_list_of(arena, body);
    default:
        return cel_loop_binds_once(loop) ? body : type_union_unknown();
    }
}

// `'name' in holder` asks for a field as has() does, unless the holder is a list.
static void check_membership(const LintExpression *walk, const CelExpr *call, TypeUnion holder) {
    const CelExpr *key = call->args[0];
    if (key->kind == CEL_EXPR_LITERAL && key->value.kind == VALUE_STRING &&
        type_union_items(walk->lint->arena, holder).count == 0)
        lint_field(walk, holder, value_str(key->value), key->text);
}

static TypeUnion of_lookup(const LintPolicy *lint, const CelLookup *lookup) {
    if (lookup->by_name)
        return of_found(lint, lookup);
    // No schema describes a List object, so of_selection knows the type of its `items`.
    return lookup->acts_as_request ? type_union_unknown()
                                   : type_union_list_of(lint->arena, of_found(lint, lookup));
}

static TypeUnion of_call(const LintExpression *walk, const CelExpr *call) {
    Arena *arena = walk->lint->arena;
    TypeUnion first = {0}, rest = {0};
    for (size_t i = 0; i < call->arg_count; i++) {
        TypeUnion argument = types_of(walk, call->args[i]);
        if (i == 0)
            first = argument;
        else
            rest = type_union_join(arena, rest, argument);
    }
    if (cel_is_call(call, "@in"))
        check_membership(walk, call, rest);
    if (cel_is_call(call, "_?_:_"))
        return rest;
    if (str_is_one_of(call->name, "_+_ or orValue optional.none"))
        return type_union_join(arena, first, rest);
    if (str_is_one_of(call->name,
                      "dyn value optional.of optional.ofNonZeroValue optional.unwrap unwrapOpt "
                      "distinct reverse slice"))
        return first;
    if (str_is_one_of(call->name, "first last"))
        return type_union_items(arena, first);
    if (cel_is_call(call, "flatten") && call->arg_count == 1) {
        TypeUnion items = type_union_items(arena, first);
        return type_union_list_of(arena,
                                  type_union_join(arena, items, type_union_items(arena, items)));
    }
    return call->lookup ? of_lookup(walk->lint, call->lookup) : type_union_unknown();
}

static TypeUnion of_literal(const LintExpression *walk, const CelExpr *expr) {
    TypeUnion entries = {0};
    for (size_t i = 0; i < expr->arg_count; i++)
        entries = type_union_join(walk->lint->arena, entries, types_of(walk, expr->args[i]));
    if (expr->kind == CEL_EXPR_STRUCT && expr->type == &cel_type_json_patch)
        lint_patch_writes(walk, expr);
    if (expr->kind == CEL_EXPR_LIST)
        return type_union_list_of(walk->lint->arena, entries);
    return expr->arg_count > 0 ? type_union_unknown() : (TypeUnion){0};
}

static TypeUnion types_of(const LintExpression *walk, const CelExpr *expr) {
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

TypeUnion lint_reads(LintPolicy *lint, const Expression *expression) {
    const CelProgram *program = expression->program;
    LintExpression walk = {
        lint, expression,
        program ? ARENA_NEW(lint->arena, TypeUnion, cel_program_local_count(program)) : NULL};
    return walk.locals ? types_of(&walk, cel_program_tree(program)) : type_union_unknown();
}
