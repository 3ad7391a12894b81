#include "policy/trace/breakdown.h"

#include "data/build.h"
#include "policy/trace/format.h"

// These keep a trace readable, and bound the work and the stack.
#define MAX_CLUES 80
#define MAX_VARIABLE_DEPTH 16
#define MAX_ELEMENTS 3 // of one loop

typedef struct {
    Arena *arena;
    Activation activation;
    SecretTaint taint;
    MapBuilder explained; // the names of the variables that have been taken apart
    size_t clue_count, variable_depth;
    bool is_cut;
} Search;

// One expression of the policy: the one that was asked about, or a variable that it reads.
typedef struct {
    Search *search;
    const Expression *expression;
    Value *locals;
    Secrecy *secrecies;  // of the locals
    MapBuilder programs; // from the address of a part to its program
} Frame;

typedef struct {
    ListBuilder parts;
    Str note;
    Value source;
    bool inherits_error; // one of the parts raised it
} Findings;

static void add_clue(Frame *frame, const CelExpr *expr, Value value, Findings *out);
static void take_apart(Frame *frame, const CelExpr *expr, Value value, Findings *out);

// ---- Running parts ----

static bool open_frame(Search *search, const Expression *expression, Frame *out) {
    size_t count = cel_program_local_count(expression->program);
    *out = (Frame){search,
                   expression,
                   ARENA_NEW(search->arena, Value, count),
                   ARENA_NEW(search->arena, Secrecy, count),
                   {.arena = search->arena}};
    return out->locals && out->secrecies;
}

static const CelProgram *program_of(Frame *frame, const CelExpr *expr) {
    Value key = value_int((int64_t)(intptr_t)expr);
    const CelProgram *program = map_find(&frame->programs, key).ptr;
    if (!program) {
        program = cel_program_subexpression(frame->search->arena, frame->expression->program, expr,
                                            frame->locals);
        map_put(&frame->programs, key, cel_opaque(program));
    }
    return program;
}

// Absent once the search has to end.
static Value run(Frame *frame, const CelExpr *expr) {
    Search *search = frame->search;
    search->is_cut |= search->clue_count >= MAX_CLUES;
    const CelProgram *program = search->is_cut ? NULL : program_of(frame, expr);
    Value value =
        program ? activation_run_bare(&search->activation, &(Expression){program}) : NO_VALUE;
    search->is_cut =
        !program || search->activation.over_budget || context_is_halted(search->activation.context);
    return search->is_cut ? NO_VALUE : value;
}

static Secrecy secrecy(const Frame *frame, const CelExpr *expr) {
    return taint_of(&frame->search->taint, expr, frame->secrecies);
}

// Whether its text says all there is to say.
static bool is_constant(const CelExpr *expr) {
    if (expr->kind == CEL_EXPR_VARIABLE || expr->kind == CEL_EXPR_LOCAL || expr->not_in_kubernetes)
        return false;
    for (size_t i = 0; i < expr->arg_count; i++)
        if (expr->args[i] && !is_constant(expr->args[i]))
            return false;
    return true;
}

// ---- Clues ----

static Findings no_findings(const Frame *frame) {
    return (Findings){{.arena = frame->search->arena}};
}

static Value text_of(const Frame *frame, const CelExpr *expr) {
    Arena *arena = frame->search->arena;
    return value_string(trace_format_text(arena, cel_expr_text(arena, expr)));
}

static Value place_of(const Frame *frame, const CelExpr *expr) {
    return trace_format_location(frame->search->arena,
                                 expression_locate(frame->expression, expr->text));
}

static Value make_clue(const Frame *frame, Value text, const char *key, Str result,
                       const Findings *found) {
    return MAP_OF(frame->search->arena, FIELD("expression", text),
                  FIELD(key, result.len ? value_string(result) : NO_VALUE),
                  FIELD("note", found->note.len ? value_string(found->note) : NO_VALUE),
                  FIELD("source", found->source),
                  FIELD("parts", found->parts.len ? list_finish(&found->parts) : NO_VALUE));
}

// An error may quote the operands of what raised it.
static Str error_text(const Frame *frame, const CelExpr *expr, Value error) {
    bool is_field = value_exists(cel_selected_name(expr));
    for (size_t i = 0; i < expr->arg_count && !is_field; i++)
        if (expr->args[i] && (expr->kind != CEL_EXPR_LOOP || i == 0) &&
            secrecy(frame, expr->args[i]) != SECRECY_NONE)
            return STR(REDACTED_IN_TRACE);
    return trace_format_text(frame->search->arena, cel_error_text(error));
}

// An error's text stands only at the part that raised it.
static Value conclude(const Frame *frame, const CelExpr *expr, Value value, Findings *found) {
    if (!cel_is_error(value))
        return make_clue(frame, text_of(frame, expr), "value",
                         trace_format_value(frame->search->arena, value, secrecy(frame, expr)),
                         found);
    // In a search that was cut short, the part that raised it may not have been reached.
    bool is_stop = cel_error_code(value) == CEL_ERROR_CANCELLED;
    if (found->inherits_error || (frame->search->is_cut && !is_stop))
        return make_clue(frame, text_of(frame, expr), "error", STR(""), found);
    found->source = place_of(frame, expr);
    return make_clue(frame, text_of(frame, expr), "error", error_text(frame, expr, value), found);
}

// A part that is written twice is shown once.
static void keep(Findings *out, Value clue) {
    for (size_t i = 0; i < out->parts.len; i++)
        if (value_equal(value_field(out->parts.items[i], "expression"),
                        value_field(clue, "expression")) &&
            value_equal(value_field(out->parts.items[i], "value"), value_field(clue, "value")))
            return;
    list_add(&out->parts, clue);
}

static void add_clue(Frame *frame, const CelExpr *expr, Value value, Findings *out) {
    bool is_error = cel_is_error(value);
    // A loop's variable is shown where the loop is entered.
    if (!value_exists(value) || (!is_error && (is_constant(expr) || expr->kind == CEL_EXPR_LOCAL)))
        return;
    out->inherits_error |= is_error;
    frame->search->clue_count += !is_error;
    Findings found = no_findings(frame);
    take_apart(frame, expr, value, &found);
    if (!found.inherits_error || !is_error || value_exists(expression_variable_name(expr))) {
        keep(out, conclude(frame, expr, value, &found));
        return;
    }
    // What merely hands an error on gets no line.
    for (size_t i = 0; i < found.parts.len; i++)
        keep(out, found.parts.items[i]);
}

// Gives the part's value.
static Value add_part(Frame *frame, const CelExpr *expr, Findings *out) {
    Value value = run(frame, expr);
    add_clue(frame, expr, value, out);
    return value;
}

// ---- Operators and calls ----

// A term that settles `&&` or `||` is the whole reason. Without one it is the first error, or else
// every term.
static void take_logic_apart(Frame *frame, const CelExpr *expr, Value value, Findings *out) {
    bool is_settled = value.kind == VALUE_BOOL && value.boolean == cel_is_call(expr, "_||_");
    for (size_t i = 0; i < expr->arg_count; i++) {
        Value term = run(frame, expr->args[i]);
        bool decides = is_settled ? term.kind == VALUE_BOOL && term.boolean == value.boolean
                                  : term.kind != VALUE_BOOL;
        if (decides || (!is_settled && !cel_is_error(value)))
            add_clue(frame, expr->args[i], term, out);
        if (decides)
            return;
    }
}

static void take_conditional_apart(Frame *frame, const CelExpr *expr, Findings *out) {
    Value condition = add_part(frame, expr->args[0], out);
    if (condition.kind != VALUE_BOOL)
        return;
    const CelExpr *branch = expr->args[condition.boolean ? 1 : 2];
    // A chain of them reads best as one list of conditions.
    if (cel_is_call(branch, "_?_:_"))
        take_conditional_apart(frame, branch, out);
    else
        add_part(frame, branch, out);
}

static void take_default_apart(Frame *frame, const CelExpr *expr, Findings *out) {
    Value optional = run(frame, expr->args[0]);
    if (optional.kind == VALUE_OPTIONAL && optional.items) {
        take_apart(frame, expr->args[0], optional, out);
        return;
    }
    add_clue(frame, expr->args[0], optional, out);
    if (optional.kind == VALUE_OPTIONAL)
        add_part(frame, expr->args[1], out);
}

static void take_arguments_apart(Frame *frame, const CelExpr *expr, Value value, Findings *out) {
    for (size_t i = 0; i < expr->arg_count && cel_is_error(value); i++) {
        Value argument = run(frame, expr->args[i]);
        if (cel_is_error(argument)) {
            add_clue(frame, expr->args[i], argument, out);
            return;
        }
    }
    // What went into a list or a map can be seen in it.
    bool is_built = expr->kind != CEL_EXPR_CALL || cel_is_call(expr, "_+_");
    bool is_plain = !cel_is_error(value) && is_built &&
                    (value_is_collection(value) || expr->kind == CEL_EXPR_STRUCT);
    for (size_t i = 0; i < expr->arg_count && !is_plain; i++)
        add_part(frame, expr->args[i], out);
}

// ---- Paths ----

static bool is_selection(const CelExpr *expr) {
    return (expr->kind == CEL_EXPR_SELECT || expr->kind == CEL_EXPR_HAS || cel_is_index(expr)) &&
           !value_exists(expression_variable_name(expr));
}

// A path needs no explaining, but for its computed keys and a computed start.
static void add_path_inputs(Frame *frame, const CelExpr *expr, Findings *out) {
    if (!is_selection(expr)) {
        Value variable = expression_variable_name(expr);
        bool is_shown =
            value_exists(variable) && value_exists(map_find(&frame->search->explained, variable));
        if (expr->kind != CEL_EXPR_VARIABLE && !is_shown)
            add_part(frame, expr, out);
        return;
    }
    add_path_inputs(frame, expr->args[0], out);
    if (cel_is_index(expr))
        add_part(frame, expr->args[1], out);
}

static Str describe_holder(const Frame *frame, const CelExpr *expr, Value holder) {
    Arena *arena = frame->search->arena;
    Str text = value_str(text_of(frame, expr));
    Secrecy hidden = secrecy(frame, expr);
    if (value_member_count(holder) > 0 && hidden != SECRECY_ALL)
        return str_format(arena, "%.*s has: %s", STR_ARG(text),
                          str_copy(arena, trace_format_keys(arena, holder)).ptr);
    return str_format(arena, "%.*s is %s", STR_ARG(text),
                      str_copy(arena, trace_format_value(arena, holder, hidden)).ptr);
}

static void take_path_apart(Frame *frame, const CelExpr *expr, Value value, Findings *out) {
    Value holder = cel_is_error(value) ? run(frame, expr->args[0]) : NO_VALUE;
    if (cel_is_error(holder)) {
        add_clue(frame, expr->args[0], holder, out);
        return;
    }
    add_path_inputs(frame, expr, out);
    if (value_exists(holder) && !out->inherits_error)
        out->note = describe_holder(frame, expr->args[0], holder);
}

static void take_variable_apart(Search *search, Value name, Value value, Findings *out) {
    const Policy *policy = search->activation.policy;
    Value slot = value_find(policy->variable_slots, name);
    if (!value_exists(slot))
        return;
    const Expression *definition = &policy->variables.items[slot.integer].expression;
    const CelExpr *tree = cel_program_tree(definition->program);
    Frame frame;
    if (!open_frame(search, definition, &frame))
        return;
    out->source = place_of(&frame, tree);
    out->inherits_error = cel_is_error(value);
    if (value_exists(map_find(&search->explained, name)))
        return;
    if (search->variable_depth == MAX_VARIABLE_DEPTH) {
        out->note = STR("the variables that it reads are not shown");
        return;
    }
    map_put(&search->explained, name, value_null());
    search->variable_depth++;
    add_part(&frame, tree, out);
    search->variable_depth--;
}

// ---- Loops ----

static void bind(Frame *frame, const CelExpr *loop, Value range, size_t at) {
    Value *variables = &frame->locals[loop->slot];
    bool is_map = range.kind == VALUE_MAP;
    variables[1] = is_map ? range.members[at].value : range.items[at];
    variables[0] = is_map                    ? range.members[at].key
                   : loop->loop_names[1].len ? value_int((int64_t)at)
                                             : variables[1];
}

// The test that the bound entry must pass, if the loop has one and its body gives no error; else
// the body.
static const CelExpr *deciding_part(Frame *frame, const CelExpr *loop, Value *result) {
    *result = loop->args[1] ? run(frame, loop->args[1]) : value_bool(true);
    if (!value_is_true(*result))
        return loop->args[1];
    Value body = run(frame, loop->args[2]);
    if (loop->args[1] && !cel_is_error(body))
        return loop->args[1];
    *result = body;
    return loop->args[2];
}

// Whether an entry, whose deciding `part` gave `result`, is a reason for the loop's `value`.
static bool is_reason(const CelExpr *loop, Value value, const CelExpr *part, Value result) {
    bool is_test =
        part == loop->args[1] || loop->loop == CEL_LOOP_FILTER || loop->type->kind == CEL_KIND_BOOL;
    if (cel_is_error(value))
        return cel_is_error(result) || (is_test && result.kind != VALUE_BOOL);
    if (loop->loop == CEL_LOOP_ALL || loop->loop == CEL_LOOP_EXISTS)
        return result.kind == VALUE_BOOL && result.boolean == value.boolean;
    // Those that were kept or counted; or if nothing is left, all.
    return is_test && (value_is_true(result) || (value_is_collection(value) && value.len == 0));
}

static void add_entry(Frame *frame, const CelExpr *loop, Value range, size_t at, Findings *out) {
    Arena *arena = frame->search->arena;
    frame->search->clue_count++;
    Buf text = buf_in(arena), shown = buf_in(arena);
    for (size_t i = 0; i < 2 && loop->loop_names[i].len; i++) {
        buf_printf(&text, "%s%.*s", i ? ", " : "", STR_ARG(loop->loop_names[i]));
        buf_add_cstr(&shown, i ? ", " : "");
        buf_add(&shown, trace_format_value(arena, frame->locals[loop->slot + i],
                                           frame->secrecies[loop->slot + i]));
    }
    Findings found = no_findings(frame);
    bool is_item = range.kind == VALUE_LIST && !loop->loop_names[1].len;
    if (is_item && loop->args[0]->kind == CEL_EXPR_SELECT)
        buf_printf(&text, " = %.*s[%zu]", STR_ARG(value_str(text_of(frame, loop->args[0]))), at);
    Value result;
    const CelExpr *part = deciding_part(frame, loop, &result);
    add_clue(frame, part, result, &found);
    out->inherits_error |= found.inherits_error;
    list_add(&out->parts,
             make_clue(frame, value_string(buf_str(&text)), "value", buf_str(&shown), &found));
}

static void add_entries(Frame *frame, const CelExpr *loop, Value range, Value value,
                        Findings *out) {
    size_t reasons = 0;
    for (size_t i = 0; i < range.len && !frame->search->is_cut; i++) {
        bind(frame, loop, range, i);
        Value result;
        const CelExpr *part = deciding_part(frame, loop, &result);
        if (value_exists(result) && is_reason(loop, value, part, result) &&
            ++reasons <= MAX_ELEMENTS)
            add_entry(frame, loop, range, i, out);
    }
    if (reasons > MAX_ELEMENTS && !frame->search->is_cut)
        out->note = str_format(frame->search->arena, "the first %d of %zu such elements are shown",
                               MAX_ELEMENTS, reasons);
}

static void take_loop_apart(Frame *frame, const CelExpr *loop, Value value, Findings *out) {
    const CelExpr *source = loop->args[0];
    Value range = run(frame, source);
    // The entries of a plain path are shown under that path.
    bool is_plain = is_selection(source) && range.kind == VALUE_LIST && range.len > 0 &&
                    loop->loop != CEL_LOOP_EXISTS_ONE;
    if (is_plain)
        add_path_inputs(frame, source, out);
    else
        add_clue(frame, source, range, out);
    taint_enter_loop(&frame->search->taint, loop, frame->secrecies);
    if (!cel_loop_unwraps(loop) && value_is_collection(range))
        add_entries(frame, loop, range, value, out);
    if (cel_loop_unwraps(loop) && range.kind == VALUE_OPTIONAL && range.items) {
        frame->locals[loop->slot] = *range.items;
        add_part(frame, loop->args[2], out);
    }
}

// ---- Any expression ----

static void take_apart(Frame *frame, const CelExpr *expr, Value value, Findings *out) {
    Value variable = expression_variable_name(expr);
    if (value_exists(variable))
        take_variable_apart(frame->search, variable, value, out);
    else if (is_selection(expr))
        take_path_apart(frame, expr, value, out);
    else if (expr->kind == CEL_EXPR_LOOP)
        take_loop_apart(frame, expr, value, out);
    else if (cel_is_call(expr, "_&&_") || cel_is_call(expr, "_||_"))
        take_logic_apart(frame, expr, value, out);
    else if (cel_is_call(expr, "_?_:_"))
        take_conditional_apart(frame, expr, out);
    else if (cel_is_call(expr, "or") || cel_is_call(expr, "orValue"))
        take_default_apart(frame, expr, out);
    else if (cel_is_call(expr, "!_") && value.kind == VALUE_BOOL &&
             !value_exists(expression_variable_name(expr->args[0])))
        take_apart(frame, expr->args[0], value_bool(!value.boolean), out);
    else
        take_arguments_apart(frame, expr, value, out);
}

Value breakdown_expression(Arena *arena, const PolicyEvent *event, ExpressionRole role,
                           const Expression *expression, bool *is_secret) {
    EvalContext context;
    context_init(&context, arena, event->matcher->request, event->matcher->view);
    Search search = {arena, .explained = {.arena = arena}};
    activation_init(&search.activation, &context, event->policy, event->inputs, role);
    Frame frame;
    if (!taint_init(arena, event->policy, event->inputs->kind, &search.taint) ||
        !open_frame(&search, expression, &frame))
        return NO_VALUE;
    const CelExpr *tree = cel_program_tree(expression->program);
    *is_secret = secrecy(&frame, tree) != SECRECY_NONE;
    Value value = run(&frame, tree);
    if (!value_exists(value))
        return NO_VALUE;
    Findings found = no_findings(&frame);
    take_apart(&frame, tree, value, &found);
    if (search.is_cut)
        found.note = STR("there is too much to show it all");
    return conclude(&frame, tree, value, &found);
}
