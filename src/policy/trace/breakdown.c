#include "policy/trace/breakdown.h"

#include "data/build.h"
#include "policy/trace/format.h"

// These keep a trace readable, and bound the work and the stack.
#define MAX_NODES 80
#define MAX_VARIABLE_DEPTH 16
#define MAX_ELEMENTS 3 // how many elements of one loop are shown

typedef struct {
    Arena *arena;
    Activation activation;
    SecretTaint taint;
    MapBuilder explained; // the names of the variables that have been broken down
    size_t node_count, variable_depth;
    bool is_cut;
} Breakdown;

// One expression of the policy: the one being broken down, or a variable that it reads.
typedef struct {
    Breakdown *breakdown;
    const Expression *expression;
    Value *locals;
    Secrecy *secrecies;  // of the locals
    MapBuilder programs; // from the address of a subexpression to its program
} BreakdownFrame;

typedef struct {
    ListBuilder parts;
    Str note;
    Value source;
    bool inherits_error; // the expression's error was raised by one of its parts
} BreakdownNode;

static void add_node(BreakdownFrame *frame, const CelExpr *expr, Value value, BreakdownNode *out);
static void break_down(BreakdownFrame *frame, const CelExpr *expr, Value value, BreakdownNode *out);

// ---- Running subexpressions ----

static bool open_frame(Breakdown *breakdown, const Expression *expression, BreakdownFrame *out) {
    size_t count = cel_program_local_count(expression->program);
    *out = (BreakdownFrame){.breakdown = breakdown,
                            .expression = expression,
                            .locals = ARENA_NEW(breakdown->arena, Value, count),
                            .secrecies = ARENA_NEW(breakdown->arena, Secrecy, count),
                            .programs = {.arena = breakdown->arena}};
    return out->locals && out->secrecies;
}

static const CelProgram *program_of(BreakdownFrame *frame, const CelExpr *expr) {
    Value key = value_address(expr);
    const CelProgram *program = map_find(&frame->programs, key).ptr;
    if (!program) {
        program = cel_program_subexpression(frame->breakdown->arena, frame->expression->program,
                                            expr, frame->locals);
        map_put(&frame->programs, key, cel_opaque(program));
    }
    return program;
}

// Gives the subexpression's value, or an absent Value once the breakdown has reached a limit.
static Value run(BreakdownFrame *frame, const CelExpr *expr) {
    Breakdown *breakdown = frame->breakdown;
    breakdown->is_cut |= breakdown->node_count >= MAX_NODES;
    const CelProgram *program = breakdown->is_cut ? NULL : program_of(frame, expr);
    Value value =
        program ? activation_run_bare(&breakdown->activation, &(Expression){program}) : NO_VALUE;
    breakdown->is_cut = !program || breakdown->activation.over_budget ||
                        context_is_halted(breakdown->activation.context);
    return breakdown->is_cut ? NO_VALUE : value;
}

static Secrecy secrecy(const BreakdownFrame *frame, const CelExpr *expr) {
    return taint_of(&frame->breakdown->taint, expr, frame->secrecies);
}

// Whether the expression reads nothing, so that showing its value would add nothing to its text.
static bool is_constant(const CelExpr *expr) {
    if (expr->kind == CEL_EXPR_VARIABLE || expr->kind == CEL_EXPR_LOCAL || expr->not_in_kubernetes)
        return false;
    for (size_t i = 0; i < expr->arg_count; i++)
        if (expr->args[i] && !is_constant(expr->args[i]))
            return false;
    return true;
}

// ---- Nodes of the tree ----

static BreakdownNode empty_node(const BreakdownFrame *frame) {
    return (BreakdownNode){{.arena = frame->breakdown->arena}};
}

static Value text_of(const BreakdownFrame *frame, const CelExpr *expr) {
    Arena *arena = frame->breakdown->arena;
    return value_string(trace_format_text(arena, cel_expr_text(arena, expr)));
}

static Value location_of(const BreakdownFrame *frame, const CelExpr *expr) {
    return trace_format_location(frame->breakdown->arena,
                                 expression_locate(frame->expression, expr->text));
}

static Value node_value(const BreakdownFrame *frame, Value text, const char *key, Str result,
                        const BreakdownNode *found) {
    return MAP_OF(frame->breakdown->arena, FIELD("expression", text),
                  FIELD(key, value_string_or_absent(result)),
                  FIELD("note", value_string_or_absent(found->note)),
                  FIELD("source", found->source),
                  FIELD("parts", value_unless_empty(list_finish(&found->parts))));
}

// An error's text may quote the operands of the operation that raised it, so it is hidden if one of
// them is secret.
static Str error_text(const BreakdownFrame *frame, const CelExpr *expr, Value error) {
    bool is_field = value_exists(cel_selected_name(expr));
    for (size_t i = 0; i < expr->arg_count && !is_field; i++)
        if (expr->args[i] && (expr->kind != CEL_EXPR_LOOP || i == 0) &&
            secrecy(frame, expr->args[i]) != SECRECY_NONE)
            return STR(REDACTED_IN_TRACE);
    return trace_format_text(frame->breakdown->arena, cel_error_text(error));
}

// Makes the node for `expr`. An error's text is shown only in the node that raised the error.
static Value finish_node(const BreakdownFrame *frame, const CelExpr *expr, Value value,
                         BreakdownNode *found) {
    if (!cel_is_error(value))
        return node_value(frame, text_of(frame, expr), "value",
                          trace_format_value(frame->breakdown->arena, value, secrecy(frame, expr)),
                          found);
    // If the breakdown was cut short, it may not have reached the part that raised the error.
    bool is_stop = cel_error_code(value) == CEL_ERROR_STOPPED;
    if (found->inherits_error || (frame->breakdown->is_cut && !is_stop))
        return node_value(frame, text_of(frame, expr), "error", STR(""), found);
    found->source = location_of(frame, expr);
    return node_value(frame, text_of(frame, expr), "error", error_text(frame, expr, value), found);
}

// Adds a node, unless an equal one is there already.
static void add_unique(BreakdownNode *out, Value node) {
    for (size_t i = 0; i < out->parts.len; i++)
        if (value_equal(value_field(out->parts.items[i], "expression"),
                        value_field(node, "expression")) &&
            value_equal(value_field(out->parts.items[i], "value"), value_field(node, "value")))
            return;
    list_add(&out->parts, node);
}

static void add_node(BreakdownFrame *frame, const CelExpr *expr, Value value, BreakdownNode *out) {
    bool is_error = cel_is_error(value);
    // A loop's variable is shown where the loop is entered.
    if (!value_exists(value) || (!is_error && (is_constant(expr) || expr->kind == CEL_EXPR_LOCAL)))
        return;
    out->inherits_error |= is_error;
    frame->breakdown->node_count += !is_error;
    BreakdownNode found = empty_node(frame);
    break_down(frame, expr, value, &found);
    if (!found.inherits_error || !is_error || value_exists(expression_variable_name(expr))) {
        add_unique(out, finish_node(frame, expr, value, &found));
        return;
    }
    // An expression that only passes an error on gets no node, and its parts take its place.
    for (size_t i = 0; i < found.parts.len; i++)
        add_unique(out, found.parts.items[i]);
}

// Runs a subexpression, adds its node, and gives its value.
static Value add_part(BreakdownFrame *frame, const CelExpr *expr, BreakdownNode *out) {
    Value value = run(frame, expr);
    add_node(frame, expr, value, out);
    return value;
}

// ---- Operators and calls ----

// If one term decides `&&` or `||`, only that term is shown. Otherwise the first term with an error
// is shown, or else every term.
static void break_down_logic(BreakdownFrame *frame, const CelExpr *expr, Value value,
                             BreakdownNode *out) {
    bool is_settled = value.kind == VALUE_BOOL && value.boolean == cel_is_call(expr, "_||_");
    for (size_t i = 0; i < expr->arg_count; i++) {
        Value term = run(frame, expr->args[i]);
        bool decides = is_settled ? term.kind == VALUE_BOOL && term.boolean == value.boolean
                                  : term.kind != VALUE_BOOL;
        if (decides || (!is_settled && !cel_is_error(value)))
            add_node(frame, expr->args[i], term, out);
        if (decides)
            return;
    }
}

static void break_down_conditional(BreakdownFrame *frame, const CelExpr *expr, BreakdownNode *out) {
    Value condition = add_part(frame, expr->args[0], out);
    if (condition.kind != VALUE_BOOL)
        return;
    const CelExpr *branch = expr->args[condition.boolean ? 1 : 2];
    // A chain of conditionals is easiest to read as one list of conditions.
    if (cel_is_call(branch, "_?_:_"))
        break_down_conditional(frame, branch, out);
    else
        add_part(frame, branch, out);
}

static void break_down_default(BreakdownFrame *frame, const CelExpr *expr, BreakdownNode *out) {
    Value optional = run(frame, expr->args[0]);
    if (optional.kind == VALUE_OPTIONAL && optional.items) {
        break_down(frame, expr->args[0], optional, out);
        return;
    }
    add_node(frame, expr->args[0], optional, out);
    if (optional.kind == VALUE_OPTIONAL)
        add_part(frame, expr->args[1], out);
}

static void break_down_arguments(BreakdownFrame *frame, const CelExpr *expr, Value value,
                                 BreakdownNode *out) {
    for (size_t i = 0; i < expr->arg_count && cel_is_error(value); i++) {
        Value argument = run(frame, expr->args[i]);
        if (cel_is_error(argument)) {
            add_node(frame, expr->args[i], argument, out);
            return;
        }
    }
    // The items of a list, map or struct can be seen in its value, so they get no nodes.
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

// Of a path such as `a.b[c]`, only the computed keys and a computed start get nodes.
static void add_path_inputs(BreakdownFrame *frame, const CelExpr *expr, BreakdownNode *out) {
    if (!is_selection(expr)) {
        Value variable = expression_variable_name(expr);
        bool is_shown = value_exists(variable) &&
                        value_exists(map_find(&frame->breakdown->explained, variable));
        if (expr->kind != CEL_EXPR_VARIABLE && !is_shown)
            add_part(frame, expr, out);
        return;
    }
    add_path_inputs(frame, expr->args[0], out);
    if (cel_is_index(expr))
        add_part(frame, expr->args[1], out);
}

static Str describe_holder(const BreakdownFrame *frame, const CelExpr *expr, Value holder) {
    Arena *arena = frame->breakdown->arena;
    Str text = value_str(text_of(frame, expr));
    Secrecy hidden = secrecy(frame, expr);
    if (value_member_count(holder) > 0 && hidden != SECRECY_ALL)
        return str_format(arena, "%.*s has: %s", STR_ARG(text),
                          str_copy(arena, trace_format_keys(arena, holder)).ptr);
    return str_format(arena, "%.*s is %s", STR_ARG(text),
                      str_copy(arena, trace_format_value(arena, holder, hidden)).ptr);
}

static void break_down_path(BreakdownFrame *frame, const CelExpr *expr, Value value,
                            BreakdownNode *out) {
    Value holder = cel_is_error(value) ? run(frame, expr->args[0]) : NO_VALUE;
    if (cel_is_error(holder)) {
        add_node(frame, expr->args[0], holder, out);
        return;
    }
    add_path_inputs(frame, expr, out);
    if (value_exists(holder) && !out->inherits_error)
        out->note = describe_holder(frame, expr->args[0], holder);
}

static void break_down_variable(Breakdown *breakdown, Value name, Value value, BreakdownNode *out) {
    const Policy *policy = breakdown->activation.policy;
    Value slot = value_find(policy->variable_slots, name);
    if (!value_exists(slot))
        return;
    const Expression *definition = &policy->variables.items[slot.integer].expression;
    const CelExpr *tree = cel_program_tree(definition->program);
    BreakdownFrame frame;
    if (!open_frame(breakdown, definition, &frame))
        return;
    out->source = location_of(&frame, tree);
    out->inherits_error = cel_is_error(value);
    if (value_exists(map_find(&breakdown->explained, name)))
        return;
    if (breakdown->variable_depth == MAX_VARIABLE_DEPTH) {
        out->note = STR("the variables that it reads are not shown");
        return;
    }
    map_put(&breakdown->explained, name, value_null());
    breakdown->variable_depth++;
    add_part(&frame, tree, out);
    breakdown->variable_depth--;
}

// ---- Loops ----

static void bind(BreakdownFrame *frame, const CelExpr *loop, Value range, size_t at) {
    Value *variables = &frame->locals[loop->slot];
    bool is_map = range.kind == VALUE_MAP;
    variables[1] = is_map ? range.members[at].value : range.items[at];
    variables[0] = is_map                    ? range.members[at].key
                   : loop->loop_names[1].len ? value_int((int64_t)at)
                                             : variables[1];
}

// Runs the loop on the element that is bound, and gives the part that decides about it: the loop's
// filter, if it has one and the body has no error, and else the body. *result is that part's value.
static const CelExpr *deciding_part(BreakdownFrame *frame, const CelExpr *loop, Value *result) {
    *result = loop->args[1] ? run(frame, loop->args[1]) : value_bool(true);
    if (!value_is_true(*result))
        return loop->args[1];
    Value body = run(frame, loop->args[2]);
    if (loop->args[1] && !cel_is_error(body))
        return loop->args[1];
    *result = body;
    return loop->args[2];
}

// Whether an element, whose deciding `part` gave `result`, is a reason for the loop's `value`.
static bool is_reason(const CelExpr *loop, Value value, const CelExpr *part, Value result) {
    bool is_test =
        part == loop->args[1] || loop->loop == CEL_LOOP_FILTER || loop->type->kind == CEL_KIND_BOOL;
    if (cel_is_error(value))
        return cel_is_error(result) || (is_test && result.kind != VALUE_BOOL);
    if (loop->loop == CEL_LOOP_ALL || loop->loop == CEL_LOOP_EXISTS)
        return result.kind == VALUE_BOOL && result.boolean == value.boolean;
    // The reasons are the elements that were kept or counted. If none was kept, all are reasons.
    return is_test && (value_is_true(result) || (value_is_collection(value) && value.len == 0));
}

static void add_entry(BreakdownFrame *frame, const CelExpr *loop, Value range, size_t at,
                      BreakdownNode *out) {
    Arena *arena = frame->breakdown->arena;
    frame->breakdown->node_count++;
    Buf text = buf_in(arena), shown = buf_in(arena);
    for (size_t i = 0; i < 2 && loop->loop_names[i].len; i++) {
        buf_printf(&text, "%s%.*s", i ? ", " : "", STR_ARG(loop->loop_names[i]));
        buf_add_cstr(&shown, i ? ", " : "");
        buf_add(&shown, trace_format_value(arena, frame->locals[loop->slot + i],
                                           frame->secrecies[loop->slot + i]));
    }
    BreakdownNode found = empty_node(frame);
    bool is_item = range.kind == VALUE_LIST && !loop->loop_names[1].len;
    if (is_item && loop->args[0]->kind == CEL_EXPR_SELECT)
        buf_printf(&text, " = %.*s[%zu]", STR_ARG(value_str(text_of(frame, loop->args[0]))), at);
    Value result;
    const CelExpr *part = deciding_part(frame, loop, &result);
    add_node(frame, part, result, &found);
    out->inherits_error |= found.inherits_error;
    list_add(&out->parts,
             node_value(frame, value_string(buf_str(&text)), "value", buf_str(&shown), &found));
}

static void add_entries(BreakdownFrame *frame, const CelExpr *loop, Value range, Value value,
                        BreakdownNode *out) {
    size_t reasons = 0;
    for (size_t i = 0; i < range.len && !frame->breakdown->is_cut; i++) {
        bind(frame, loop, range, i);
        Value result;
        const CelExpr *part = deciding_part(frame, loop, &result);
        if (value_exists(result) && is_reason(loop, value, part, result) &&
            ++reasons <= MAX_ELEMENTS)
            add_entry(frame, loop, range, i, out);
    }
    if (reasons > MAX_ELEMENTS && !frame->breakdown->is_cut)
        out->note =
            str_format(frame->breakdown->arena, "the first %d of %zu such elements are shown",
                       MAX_ELEMENTS, reasons);
}

static void break_down_loop(BreakdownFrame *frame, const CelExpr *loop, Value value,
                            BreakdownNode *out) {
    const CelExpr *source = loop->args[0];
    Value range = run(frame, source);
    // If the loop is over a plain path, each element names that path, so the path needs no node.
    bool is_plain = is_selection(source) && range.kind == VALUE_LIST && range.len > 0 &&
                    loop->loop != CEL_LOOP_EXISTS_ONE && loop->loop != CEL_LOOP_BIND;
    if (is_plain)
        add_path_inputs(frame, source, out);
    else
        add_node(frame, source, range, out);
    taint_enter_loop(&frame->breakdown->taint, loop, frame->secrecies);
    if (!cel_loop_binds_once(loop) && value_is_collection(range))
        add_entries(frame, loop, range, value, out);
    if (cel_loop_unwraps(loop))
        range = range.kind == VALUE_OPTIONAL ? cel_optional_value(range) : NO_VALUE;
    if (cel_loop_binds_once(loop) && value_exists(range)) {
        frame->locals[loop->slot] = range;
        add_part(frame, loop->args[2], out);
    }
}

// ---- Any expression ----

static void break_down(BreakdownFrame *frame, const CelExpr *expr, Value value,
                       BreakdownNode *out) {
    Value variable = expression_variable_name(expr);
    if (value_exists(variable))
        break_down_variable(frame->breakdown, variable, value, out);
    else if (is_selection(expr))
        break_down_path(frame, expr, value, out);
    else if (expr->kind == CEL_EXPR_LOOP)
        break_down_loop(frame, expr, value, out);
    else if (cel_is_call(expr, "_&&_") || cel_is_call(expr, "_||_"))
        break_down_logic(frame, expr, value, out);
    else if (cel_is_call(expr, "_?_:_"))
        break_down_conditional(frame, expr, out);
    else if (cel_is_call(expr, "or") || cel_is_call(expr, "orValue"))
        break_down_default(frame, expr, out);
    else if (cel_is_call(expr, "!_") && value.kind == VALUE_BOOL &&
             !value_exists(expression_variable_name(expr->args[0])))
        break_down(frame, expr->args[0], value_bool(!value.boolean), out);
    else
        break_down_arguments(frame, expr, value, out);
}

Value breakdown_expression(Arena *arena, const PolicyEvent *event, ExpressionRole role,
                           const Expression *expression, bool *is_secret) {
    EvalContext context;
    context_init(&context, arena, event->matcher->request, event->matcher->view);
    Breakdown breakdown = {arena, .explained = {.arena = arena}};
    // The breakdown must not evaluate a variable on the policy's behalf, so it gets its own values.
    EvalInputs inputs = *event->inputs;
    size_t count = event->policy->variables.len;
    if (inputs.variables && (inputs.variables = ARENA_RAW(arena, Value, count)))
        memcpy(inputs.variables, event->inputs->variables, count * sizeof(Value));
    activation_init(&breakdown.activation, &context, event->policy, &inputs, role);
    BreakdownFrame frame;
    if (!taint_init(arena, event->policy, event->inputs->kind, &breakdown.taint) ||
        !open_frame(&breakdown, expression, &frame))
        return NO_VALUE;
    const CelExpr *tree = cel_program_tree(expression->program);
    *is_secret = secrecy(&frame, tree) != SECRECY_NONE;
    Value value = run(&frame, tree);
    if (!value_exists(value))
        return NO_VALUE;
    BreakdownNode found = empty_node(&frame);
    break_down(&frame, tree, value, &found);
    if (breakdown.is_cut)
        found.note = STR("there is too much to show it all");
    return finish_node(&frame, tree, value, &found);
}
