#include "policy/convert/translate.h"

#include "base/utf8.h"
#include "cel/function.h"
#include "policy/convert/terms.h"
#include "policy/dialect/native/native.h"

// Writing variables into a condition repeats text, and so does testing a value of unknown type.
// These limits stop exponential growth. The API server takes 100,000 code points.
#define MAX_TEXT_BYTES (400 * KIB)
#define MAX_STEPS 200000
#define MAX_INLINED_DEPTH 32

// The names of one enclosing loop.
typedef struct LoopScope {
    const CelExpr *loop;
    bool holds_optional;
    const struct LoopScope *outer;
} LoopScope;

typedef struct {
    Translator *translator;
    const Expression *expression;
    unsigned inlined_depth; // 0 if variables are left as they are
    const LoopScope *scope;
} Walk;

static bool walk_node(Walk walk, const CelExpr *expr, Translation *out);

void translate_add_note(Arena *arena, DiagVec *notes, const Diag *note) {
    for (size_t i = 0; i < notes->len; i++)
        if (strcmp(notes->items[i].message, note->message) == 0)
            return;
    (void)VEC_PUSH(arena, notes, *note);
}

static Span locate(Walk walk, const CelExpr *expr) {
    return expression_locate(walk.expression, span_text(expr->span));
}

static void add_note(Walk walk, const CelExpr *expr, const char *text) {
    Diag note = {0};
    diag_set(&note, locate(walk, expr), "%s", text);
    translate_add_note(walk.translator->arena, walk.translator->notes, &note);
}

static void merge(Translation *into, const Translation *part) {
    into->reads |= part->reads;
    into->variable_reads_object |= part->variable_reads_object;
    into->may_fail |= part->may_fail;
    into->holds_optional |= part->holds_optional;
    into->has_line_break |= part->has_line_break;
}

static bool type_has(const CelType *type, CelKind kind) {
    return type && (type->kind == kind || type_has(type->params[0], kind) ||
                    type_has(type->params[1], kind));
}

static bool is_input(const CelExpr *expr, ExpressionInput input) {
    return expr->kind == CEL_EXPR_VARIABLE && expr->slot == input;
}

// ---- Names ----

// Text that is moved into a loop must not be caught by the loop's variables.
static bool check_not_hidden(Walk walk, const CelExpr *expr) {
    for (const LoopScope *scope = walk.scope; scope; scope = scope->outer)
        for (size_t i = 0; i < COUNT_OF(scope->loop->loop_names); i++)
            if (str_is_one_of(scope->loop->loop_names[i],
                              "object oldObject request namespaceObject params authorizer"))
                return policy_unsupported(walk.translator->diag, locate(walk, expr),
                                          "rename the loop's variable",
                                          "this is inside a loop whose variable hides `%.*s`",
                                          STR_ARG(scope->loop->loop_names[i]));
    return true;
}

static bool walk_expression(Translator *translator, const Expression *expression,
                            unsigned inlined_depth, Translation *out);

static bool walk_variable_read(Walk walk, const CelExpr *select, Translation *out) {
    Translator *translator = walk.translator;
    const Policy *policy = translator->policy;
    size_t slot = (size_t)value_int_or(value_get(policy->variable_slots, select->name), INT64_MAX);
    if (slot >= translator->variables.len)
        return policy_unsupported(translator->diag, locate(walk, select),
                                  "give each variable a name of its own, without '__'",
                                  "the API server cannot read the variable '%.*s' here",
                                  STR_ARG(select->name));
    *out = translator->variables.items[slot];
    out->variable_reads_object = out->reads & 1u << INPUT_OBJECT;
    if (walk.inlined_depth == 0) {
        out->text = select->text;
        return true;
    }
    if (walk.inlined_depth > MAX_INLINED_DEPTH)
        return policy_unsupported(
            translator->diag, locate(walk, select), "write the condition without variables",
            "a matchCondition reads a chain of more than %d variables", MAX_INLINED_DEPTH);
    if (!check_not_hidden(walk, select) ||
        (!value_exists(value_get(translator->fixed_variables, select->name)) &&
         !walk_expression(translator, &policy->variables.items[slot].expression,
                          walk.inlined_depth + 1, out)))
        return false;
    out->text = term_group(translator->arena, out->text);
    out->variable_reads_object = out->reads & 1u << INPUT_OBJECT;
    return true;
}

// Whether this reads one of `variables`, or a field that a native policy does not have.
static bool is_special_field(const CelExpr *expr) {
    if (expr->kind != CEL_EXPR_SELECT)
        return false;
    return is_input(expr->args[0], INPUT_VARIABLES) || is_input(expr->args[0], INPUT_EXCEPTIONS) ||
           (is_input(expr->args[0], INPUT_REQUEST) &&
            str_is_one_of(expr->name, "object oldObject"));
}

static bool walk_special_field(Walk walk, const CelExpr *select, Translation *out) {
    Translator *translator = walk.translator;
    if (is_input(select->args[0], INPUT_VARIABLES)) {
        if (!walk_variable_read(walk, select, out))
            return false;
    } else if (!check_not_hidden(walk, select)) {
        return false;
    } else if (is_input(select->args[0], INPUT_EXCEPTIONS)) {
        *out = str_is(select->name, "allowedImages") ? translator->allowed_images
                                                     : translator->allowed_values;
        out->text = out->text.len ? term_group(translator->arena, out->text) : STR("[]");
    } else {
        bool is_new = str_is(select->name, "object");
        *out = (Translation){select->name, 1u << (is_new ? INPUT_OBJECT : INPUT_OLD_OBJECT)};
        if (is_new && translator->policy->mutations.len > 1)
            add_note(walk, select,
                     "request.object becomes `object`, which each mutation sees as the earlier "
                     "ones left it");
    }
    if (select->optional && out->text.ptr != select->text.ptr)
        out->text = str_format(translator->arena, "optional.of(%.*s)", STR_ARG(out->text));
    return true;
}

// A condition may become a variable, where namespaceObject is set. So if the original sees null
// there, that is written in.
static void walk_input(Walk walk, const CelExpr *input, Translation *out) {
    Translator *translator = walk.translator;
    if (input->slot == INPUT_PARAMS && translator->fixed_params.len > 0)
        out->text = translator->fixed_params;
    else if (input->slot == INPUT_NAMESPACE_OBJECT && walk.inlined_depth > 0 &&
             !translator->policy->environment->shows_whole_request)
        out->text = STR("dyn(null)");
    else
        out->reads = 1u << input->slot;
}

static bool local_holds_optional(const LoopScope *scope, Str name) {
    for (; scope; scope = scope->outer)
        if (str_eq(scope->loop->loop_names[0], name) || str_eq(scope->loop->loop_names[1], name))
            return scope->holds_optional;
    return true;
}

// ---- Calls that Kubernetes has in another form ----

static bool is_lenient_or_value(const CelExpr *expr) {
    return cel_is_call(expr, "orValue") && expr->not_in_kubernetes;
}

// This orValue takes any receiver, gives dyn, and always evaluates its argument.
static void write_or_value(Walk walk, const CelExpr *call, const Translation *args,
                           Translation *out) {
    Arena *arena = walk.translator->arena;
    const CelType *type = call->args[0]->type;
    Str receiver = args[0].text, fallback = args[1].text;
    if (type->kind == CEL_KIND_OPTIONAL) {
        if (type->params[0]->kind != CEL_KIND_DYN)
            out->text = str_format(arena, "%.*s.orValue(dyn(%.*s))",
                                   STR_ARG(term_group(arena, receiver)), STR_ARG(fallback));
        out->holds_optional =
            args[1].holds_optional || type_has(type->params[0], CEL_KIND_OPTIONAL);
    } else if (type->kind == CEL_KIND_DYN && args[0].holds_optional) {
        out->text =
            str_format(arena,
                       "(type(%.*s) == optional_type ? (%.*s).orValue(dyn(%.*s)) : "
                       "%.*s)",
                       STR_ARG(receiver), STR_ARG(receiver), STR_ARG(fallback), STR_ARG(receiver));
    } else {
        bool is_plain = type->kind == CEL_KIND_DYN && call->args[0]->kind == CEL_EXPR_SELECT &&
                        !is_special_field(call->args[0]);
        out->text = is_plain ? receiver : str_format(arena, "dyn(%.*s)", STR_ARG(receiver));
    }
    if (args[1].may_fail)
        add_note(walk, call,
                 "the argument of orValue is now evaluated only when it is needed, so an error in "
                 "it no longer counts otherwise");
}

static bool refuse_call(Walk walk, const CelExpr *call) {
    Str name = call->overload ? str_from(call->overload->name) : call->name;
    return policy_unsupported(walk.translator->diag, locate(walk, call),
                              call->lookup
                                  ? "read the other object as `params`, with a paramKind and "
                                    "a paramRef, or let usher run this policy"
                                  : "write it with Kubernetes' own functions, or let usher "
                                    "run this policy",
                              "it calls %.*s, which Kubernetes lacks", STR_ARG(name));
}

// ---- The tree ----

// Errors come from selecting what is missing, and from calls. The rest passes its parts' errors on.
static bool can_fail_itself(const CelExpr *expr) {
    if (expr->kind == CEL_EXPR_SELECT || cel_is_index(expr))
        return !expr->optional && expr->args[0]->type->kind != CEL_KIND_OPTIONAL;
    return expr->kind == CEL_EXPR_LOOP ||
           (expr->kind == CEL_EXPR_CALL &&
            !str_is_one_of(expr->name, "dyn orValue or _==_ _!=_ optional.none optional.of"));
}

// `whole` with the text of each changed argument in place of the original.
static Str splice(Arena *arena, const CelExpr *whole, const Translation *args) {
    Buf text = buf_in(arena);
    const char *copied = whole->text.ptr;
    for (size_t i = 0; i < whole->arg_count; i++) {
        Str written = whole->args[i] ? whole->args[i]->text : STR("");
        if (written.len == 0 || str_eq(written, args[i].text) || written.ptr < copied)
            continue;
        buf_add(&text, (Str){copied, (size_t)(written.ptr - copied)});
        buf_add(&text, args[i].text);
        copied = written.ptr + written.len;
    }
    if (copied == whole->text.ptr)
        return whole->text;
    buf_add(&text, str_skip(whole->text, (size_t)(copied - whole->text.ptr)));
    return buf_str(&text);
}

static bool walk_arguments(Walk walk, const CelExpr *expr, Translation *args) {
    LoopScope scope = {expr, .outer = walk.scope};
    for (size_t i = 0; i < expr->arg_count; i++) {
        const CelExpr *arg = expr->args[i];
        if (arg && !walk_node(walk, arg, &args[i]))
            return false;
        bool names_field = expr->kind == CEL_EXPR_SELECT || expr->kind == CEL_EXPR_HAS;
        if (arg && !names_field && is_input(arg, INPUT_REQUEST) &&
            walk.translator->policy->environment->shows_whole_request)
            add_note(walk, arg, "`request` no longer has its uid, object and oldObject");
        if (expr->kind == CEL_EXPR_LOOP && i == 0) {
            scope.holds_optional = args[0].holds_optional;
            walk.scope = &scope;
        }
    }
    return true;
}

static bool walk_operation(Walk walk, const CelExpr *expr, Translation *out) {
    Arena *arena = walk.translator->arena;
    bool is_binding = expr->kind == CEL_EXPR_LOOP && expr->loop == CEL_LOOP_BIND;
    Translation *args = ARENA_NEW(arena, Translation, expr->arg_count);
    if (!args)
        return diag_no_memory(walk.translator->diag);
    if (!walk_arguments(walk, expr, args))
        return false;
    if (expr->not_in_kubernetes && !is_lenient_or_value(expr) && !is_binding)
        return refuse_call(walk, expr);
    for (size_t i = 0; i < expr->arg_count; i++)
        merge(out, &args[i]);
    out->may_fail |= can_fail_itself(expr);
    out->text = splice(arena, expr, args);
    if (is_lenient_or_value(expr))
        write_or_value(walk, expr, args, out);
    if (is_binding)
        out->text = str_format(arena, "[%.*s].map(%.*s, %.*s)[0]", STR_ARG(args[0].text),
                               STR_ARG(expr->loop_names[0]), STR_ARG(args[2].text));
    if (is_binding && args[0].may_fail)
        add_note(walk, expr, "the value of cel.bind is now evaluated even if it is not needed");
    return true;
}

// The parser limits the depth of each tree.
static bool walk_node(Walk walk, const CelExpr *expr, Translation *out) {
    Translator *translator = walk.translator;
    *out = (Translation){expr->text};
    if (expr->kind == CEL_EXPR_LITERAL)
        out->has_line_break = str_contains(value_str(expr->value), STR("\n"));
    else if (expr->kind == CEL_EXPR_VARIABLE)
        walk_input(walk, expr, out);
    else if (expr->kind == CEL_EXPR_LOCAL)
        out->holds_optional = local_holds_optional(walk.scope, expr->name);
    else if (!(is_special_field(expr) ? walk_special_field : walk_operation)(walk, expr, out))
        return false;
    out->holds_optional = type_has(expr->type, CEL_KIND_OPTIONAL) ||
                          (out->holds_optional && type_has(expr->type, CEL_KIND_DYN));
    return (++translator->steps <= MAX_STEPS && out->text.len <= MAX_TEXT_BYTES) ||
           policy_unsupported(translator->diag, walk.expression->span, "simplify the expression",
                              "its native form would be too long");
}

static bool walk_expression(Translator *translator, const Expression *expression,
                            unsigned inlined_depth, Translation *out) {
    CelExpr *tree = (CelExpr *)cel_program_tree(expression->program);
    Walk walk = {
        .translator = translator, .expression = expression, .inlined_depth = inlined_depth};
    if (!walk_node(walk, tree, out))
        return false;
    CelExpr whole = {.text = expression->text, .args = &tree, .arg_count = 1};
    out->text = utf8_trim(splice(translator->arena, &whole, out));
    return true;
}

// ---- Whole expressions ----

static bool compile_native(Translator *translator, ExpressionRole role, const Expression *original,
                           Str text, Expression *out) {
    Diag *diag = translator->diag;
    Source *source = ARENA_NEW(translator->arena, Source, 1);
    if (!source)
        return diag_no_memory(diag);
    *source = (Source){STR("<input>"), text};
    if (expression_compile_source(&translator->native, role, source, out, diag))
        return true;
    bool is_unchanged = text.ptr == utf8_trim(original->text).ptr && diag->span.source == source;
    return diag_fail(
        diag, is_unchanged ? expression_locate(original, span_text(diag->span)) : original->span,
        "the API server would refuse this: %s", diag->message);
}

bool translate_variables(Translator *translator) {
    const Policy *policy = translator->policy;
    translator->native = (ExpressionCompiler){.arena = translator->arena,
                                              .environment = &native_environment,
                                              .release = translator->release,
                                              .has_params = policy->param_kind.kind.len > 0};
    for (size_t i = 0; i < policy->variables.len; i++) {
        const NamedExpression *variable = &policy->variables.items[i];
        Translation result = {value_str(value_get(translator->fixed_variables, variable->name))};
        Expression compiled;
        translator->steps = 0;
        if ((result.text.len == 0 &&
             !walk_expression(translator, &variable->expression, 0, &result)) ||
            !compile_native(translator, ROLE_VARIABLE, &variable->expression, result.text,
                            &compiled))
            return false;
        if (!expression_declare_variable(&translator->native, i, variable->name, &compiled) ||
            !VEC_PUSH(translator->arena, &translator->variables, result))
            return diag_no_memory(translator->diag);
    }
    return true;
}

bool translate(Translator *translator, ExpressionRole role, const Expression *expression,
               Translation *out) {
    Expression compiled;
    translator->steps = 0;
    if (!walk_expression(translator, expression, role == ROLE_CONDITION, out))
        return false;
    translator->any_variable_reads_object |= out->variable_reads_object;
    if (!compile_native(translator, role, expression, out->text, &compiled))
        return false;
    out->tree = cel_program_tree(compiled.program);
    return true;
}
