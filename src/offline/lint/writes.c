// Checks the fields that the literals of a mutation write, against the type of their destination.
#include "cel/lib/mutation.h"
#include "data/pointer.h"
#include "offline/lint/expressions.h"

// How many times the check of one policy follows a write into a variable. Without a limit,
// variables that each use the previous one twice would take exponential time.
#define MAX_WRITES_FOLLOWED 64

// ---- Values ----

static void check_members(const LintExpression *walk, const CelExpr *literal, TypeUnion target) {
    for (size_t i = 0; i + 1 < literal->arg_count; i += 2) {
        const CelExpr *key = literal->args[i];
        Str written = literal->kind == CEL_EXPR_STRUCT ? value_str(key->value) : key->text;
        bool is_named = key->kind == CEL_EXPR_LITERAL && key->value.kind == VALUE_STRING;
        lint_writes(walk, literal->args[i + 1],
                    is_named ? lint_field(walk, target, value_str(key->value), written)
                             : type_union_entries(walk->lint->arena, target));
    }
}

// NULL if `expr` is not a variable, or is not to be followed.
static const Expression *follow_variable(LintPolicy *lint, const CelExpr *expr) {
    Value slot = value_find(lint->policy->variable_slots, expression_variable_name(expr));
    if (!value_exists(slot) || ++lint->writes_followed > MAX_WRITES_FOLLOWED)
        return NULL;
    return &lint->policy->variables.items[slot.integer].expression;
}

// Whether the result of this call is one of its arguments, or is made of them.
static bool gives_an_argument(const CelExpr *expr) {
    return expr->kind == CEL_EXPR_CALL &&
           str_is_one_of(expr->name, "_?_:_ _+_ dyn optional.of or orValue");
}

void lint_writes(const LintExpression *walk, const CelExpr *expr, TypeUnion target) {
    Arena *arena = walk->lint->arena;
    const Expression *definition = follow_variable(walk->lint, expr);
    if (expr->kind == CEL_EXPR_STRUCT || expr->kind == CEL_EXPR_MAP)
        check_members(walk, expr, target);
    else if (definition)
        lint_writes(&(LintExpression){walk->lint, definition},
                    cel_program_tree(definition->program), target);
    else if (expr->kind == CEL_EXPR_LOOP && cel_loop_binds_once(expr))
        lint_writes(walk, expr->args[2], target);
    else if (expr->kind == CEL_EXPR_LOOP && expr->loop == CEL_LOOP_MAP)
        lint_writes(walk, expr->args[2], type_union_items(arena, target));
    else if (expr->kind == CEL_EXPR_LIST || gives_an_argument(expr))
        for (size_t i = cel_is_call(expr, "_?_:_"); i < expr->arg_count; i++)
            lint_writes(walk, expr->args[i],
                        expr->kind == CEL_EXPR_LIST ? type_union_items(arena, target) : target);
}

// ---- JSON Pointers ----

// A pointer is read piece by piece, as in '/spec/containers/' + string(i) + '/image'.
typedef struct {
    LintExpression walk; // of the expression that holds `written`
    TypeUnion place;
    Buf step;     // the text since the last '/'
    Str written;  // where that stands in the expression
    bool is_open; // a step has begun
    bool is_computed;
} PatchPath;

static bool is_list_step(Str step) {
    for (size_t i = 0; i < step.len; i++)
        if (!char_is_digit(step.ptr[i]))
            return str_is(step, "-");
    return step.len > 0;
}

// An empty step is nearly always a '/' too many, and not a field that the schema lacks.
static TypeUnion follow_step(const PatchPath *pointer, Str name) {
    const LintExpression *walk = &pointer->walk;
    if (name.len > 0 || pointer->place.count == 0 ||
        type_union_field(walk->lint->arena, pointer->place, name).count > 0)
        return lint_field(walk, pointer->place, name, pointer->written);
    Diag warning = {.message = "a '/' with no name after it stands for a field called ''",
                    .fix = "remove that '/'; the path of the whole object is ''"};
    lint_warn(walk, &warning, pointer->written);
    return type_union_unknown();
}

static void end_step(PatchPath *pointer) {
    Arena *arena = pointer->walk.lint->arena;
    Str name = pointer_unescape(arena, buf_str(&pointer->step));
    bool is_item = is_list_step(name) && type_union_items(arena, pointer->place).count > 0;
    if (pointer->is_computed || is_item)
        pointer->place = type_union_entries(arena, pointer->place);
    else if (pointer->is_open)
        pointer->place = follow_step(pointer, name);
    *pointer = (PatchPath){pointer->walk, pointer->place, buf_in(arena), .is_open = true};
}

static void read_literal(PatchPath *pointer, const LintExpression *walk, const CelExpr *literal) {
    Str rest = value_str(literal->value), unread = literal->text;
    for (bool more = true; more;) {
        Str part;
        more = str_cut(rest, '/', &part, &rest);
        size_t at = str_find(unread, part);
        if (part.len > 0 || pointer->step.len == 0) {
            pointer->walk = *walk;
            pointer->written =
                at == STR_NPOS ? literal->text : str_slice(unread, at, at + part.len);
        }
        unread = at == STR_NPOS ? unread : str_skip(unread, at + part.len);
        buf_add(&pointer->step, part);
        if (more)
            end_step(pointer);
    }
}

static void read_pieces(PatchPath *pointer, const LintExpression *walk, const CelExpr *expr) {
    const Expression *definition = follow_variable(walk->lint, expr);
    if (definition) {
        read_pieces(pointer, &(LintExpression){walk->lint, definition},
                    cel_program_tree(definition->program));
        return;
    }
    if (cel_is_call(expr, "_+_")) {
        read_pieces(pointer, walk, expr->args[0]);
        read_pieces(pointer, walk, expr->args[1]);
        return;
    }
    if (expr->kind == CEL_EXPR_LITERAL) {
        read_literal(pointer, walk, expr);
        return;
    }
    // Only a number is sure to be one step: any other computed text may hold a '/'.
    bool is_index = cel_is_call(expr, "string") && expr->args[0]->type->kind != CEL_KIND_STRING &&
                    type_union_items(walk->lint->arena, pointer->place).count > 0;
    if (!pointer->is_open || !(is_index || cel_is_call(expr, "jsonpatch.escapeKey")))
        pointer->place = type_union_unknown();
    pointer->is_computed = true;
}

static TypeUnion follow_pointer(const LintExpression *walk, const CelExpr *expr) {
    Arena *arena = walk->lint->arena;
    if (cel_is_call(expr, "_?_:_")) {
        TypeUnion first = follow_pointer(walk, expr->args[1]);
        return type_union_join(arena, first, follow_pointer(walk, expr->args[2]));
    }
    PatchPath pointer = {*walk, walk->lint->inputs[INPUT_OBJECT], buf_in(arena)};
    read_pieces(&pointer, walk, expr);
    end_step(&pointer);
    return pointer.place;
}

void lint_patch_writes(const LintExpression *walk, const CelExpr *patch) {
    TypeUnion target = {0};
    const CelExpr *value = NULL;
    for (size_t i = 0; i + 1 < patch->arg_count; i += 2) {
        Str field = value_str(patch->args[i]->value);
        if (str_is(field, "path"))
            target = follow_pointer(walk, patch->args[i + 1]);
        else if (str_is(field, "from"))
            follow_pointer(walk, patch->args[i + 1]);
        else if (str_is(field, "value"))
            value = patch->args[i + 1];
    }
    if (value)
        lint_writes(walk, value, target);
}
