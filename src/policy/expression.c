#include "policy/expression.h"

#include "base/utf8.h"

#include "cel/function.h"
#include "cel/infallible.h"
#include "cel/lib/mutation.h"

#define MAX_CONDITION_MEMORY (16 * MIB)
// A variable can double the size of the type of the one before it. A larger type becomes dyn.
#define MAX_VARIABLE_TYPE_PARTS 256

static const CelType patch_list = {CEL_KIND_LIST, "list", {&cel_type_json_patch}};

// An expression whose role has no `result` may have any type.
static const struct {
    const char *noun;
    const CelType *result;
    const char *advice_for_dyn;
} roles[] = {
    [ROLE_CONDITION] = {"a matchCondition", CEL_BOOL, "compare it, as in `(...) == true`"},
    [ROLE_VARIABLE] = {"a variable"},
    [ROLE_VALIDATION] = {"a validation", CEL_BOOL, "compare it, as in `(...) == true`"},
    [ROLE_MESSAGE] = {"a messageExpression", CEL_STRING, "convert it, as in `string(...)`"},
    [ROLE_AUDIT_VALUE] = {"a valueExpression", CEL_STRING, "convert it, as in `string(...)`"},
    [ROLE_APPLY_CONFIGURATION] = {"an applyConfiguration", &cel_type_object,
                                  "make every branch an `Object{...}`"},
    [ROLE_JSON_PATCH] = {"a jsonPatch", &patch_list, "make every branch a `[JSONPatch{...}]`"},
    [ROLE_GENERATION] = {"an expression of `generate`", CEL_BOOL,
                         "compare it, as in `(...) == true`"},
    [ROLE_STANDALONE] = {"an expression"},
};

// Why an expression of this role cannot read `input`, or NULL if it can.
static const char *why_hidden(const ExpressionCompiler *compiler, ExpressionRole role,
                              ExpressionInput input) {
    bool is_authorizer = input == INPUT_AUTHORIZER || input == INPUT_REQUEST_RESOURCE;
    if (compiler->release && compiler->release < compiler->environment->inputs[input].since)
        return "it came with a later release of Kubernetes";
    if (input == INPUT_PARAMS && !compiler->has_params)
        return role == ROLE_STANDALONE ? "give the parameter object"
                                       : "give the policy a paramKind";
    if (input == INPUT_VARIABLES && role == ROLE_CONDITION &&
        !compiler->environment->conditions_read_variables)
        return "matchConditions run before variables exist: write the variable's expression here";
    if (input == INPUT_VARIABLES && role == ROLE_STANDALONE)
        return "only a policy has variables";
    if (is_authorizer && role == ROLE_MESSAGE)
        return "a messageExpression cannot use the authorizer";
    return NULL;
}

// Each expression keeps its declarations, so those past the environment's last one are left out.
static size_t count_inputs(const ExpressionEnvironment *environment) {
    size_t count = INPUT_COUNT;
    while (count > 0 && !environment->inputs[count - 1].field.name)
        count--;
    return count;
}

static const CelField *declare_inputs(const ExpressionCompiler *compiler, ExpressionRole role) {
    size_t count = count_inputs(compiler->environment);
    CelField *fields = ARENA_NEW(compiler->arena, CelField, count);
    CelType *variables = ARENA_NEW(compiler->arena, CelType, 1);
    if (!fields || !variables)
        return NULL;
    *variables = (CelType){
        CEL_KIND_STRUCT, "kubernetes.variables", .fields = compiler->variables.items,
        .field_count = compiler->variables.len, .field_indexes = compiler->variable_indexes};
    for (ExpressionInput input = INPUT_OBJECT; input < count; input++) {
        fields[input] = compiler->environment->inputs[input].field;
        if (!fields[input].name)
            fields[input] = (CelField){""};
        else if (why_hidden(compiler, role, input))
            fields[input].type = NULL;
        else if (input == INPUT_VARIABLES && !fields[input].type)
            fields[input].type = variables;
    }
    return fields;
}

// The type checker knows that a name is undeclared, but not why, so this adds the reason as a fix.
static void advise_on_hidden_input(const ExpressionCompiler *compiler, ExpressionRole role,
                                   Diag *diag) {
    if (diag->code != DIAG_UNDECLARED_VARIABLE)
        return;
    for (ExpressionInput input = INPUT_OBJECT; input < INPUT_COUNT; input++) {
        const char *why = why_hidden(compiler, role, input);
        if (why && str_is(span_text(diag->span), compiler->environment->inputs[input].field.name))
            diag_set_fix(diag, "%s", why);
    }
}

static bool check_result(Arena *arena, ExpressionRole role, const CelType *got, Span span,
                         Diag *diag) {
    const CelType *wanted = roles[role].result;
    if (!wanted || cel_type_equal(got, wanted) ||
        (role == ROLE_AUDIT_VALUE && got->kind == CEL_KIND_NULL))
        return true;
    if (got->kind == CEL_KIND_DYN)
        diag_set_fix(diag, "the types of an object's fields are not known in advance: %s",
                     roles[role].advice_for_dyn);
    else if (role == ROLE_JSON_PATCH && cel_type_equal(got, &cel_type_json_patch))
        diag_set_fix(diag, "put it in a list: `[JSONPatch{...}]`");
    else if (role == ROLE_JSON_PATCH && got->kind == CEL_KIND_LIST)
        diag_set_fix(diag, "every item must be a JSONPatch{...}, and `[]` needs a branch with one");
    Str wanted_text = cel_type_text(arena, wanted);
    Str got_text = cel_type_text(arena, got);
    return diag_fail(diag, span, "%s must evaluate to %.*s but got %.*s", roles[role].noun,
                     STR_ARG(wanted_text), STR_ARG(got_text));
}

// Notes what the expression's calls ask of the cluster.
static bool note_calls(ExpressionCompiler *compiler, const CelProgram *program, Diag *diag) {
    if (!cel_program_extension(program))
        return true;
    if (cel_program_has_call(program, CEL_REVIEWS_ACCESS))
        compiler->reads |= 1u << INPUT_AUTHORIZER;
    if (cel_program_has_call(program, CEL_READS_IMAGES))
        compiler->reads |= EXPRESSION_READS_IMAGES;
    return cel_find_lookups(compiler->arena, cel_program_tree(program), &compiler->lookups, diag);
}

static bool note_uses(ExpressionCompiler *compiler, ExpressionRole role, const CelProgram *program,
                      Diag *diag) {
    for (ExpressionInput input = INPUT_OBJECT; input < INPUT_COUNT; input++) {
        // For the API server, a condition's `namespaceObject` is always null.
        bool is_null = role == ROLE_CONDITION && input == INPUT_NAMESPACE_OBJECT &&
                       !compiler->environment->shows_whole_request;
        if (!is_null && cel_program_reads(program, input))
            compiler->reads |= 1u << input;
    }
    if (!compiler->extension)
        compiler->extension = cel_program_extension(program);
    return note_calls(compiler, program, diag);
}

bool expression_compile_source(ExpressionCompiler *compiler, ExpressionRole role,
                               const Source *source, Expression *out, Diag *diag) {
    CelEnv env = {
        .variables = declare_inputs(compiler, role),
        .variable_count = count_inputs(compiler->environment),
        .libraries = compiler->environment->libraries,
        .release = compiler->release,
        .allows_mixed_literals = compiler->environment->allows_mixed_literals,
        .mutation =
            role == ROLE_APPLY_CONFIGURATION || role == ROLE_JSON_PATCH || role == ROLE_STANDALONE,
    };
    if (!env.variables)
        return diag_no_memory(diag);
    *out = (Expression){.text = source->text, .span = {source, 0, utf8_trim(source->text).len}};
    if (!cel_compile(compiler->arena, &env, source, &out->program, diag)) {
        advise_on_hidden_input(compiler, role, diag);
        return false;
    }
    const CelType *result = cel_program_type(out->program);
    // Another document's variable may well be a bool.
    bool may_be_dyn = compiler->environment->inputs[INPUT_VARIABLES].field.type &&
                      cel_program_reads(out->program, INPUT_VARIABLES);
    return note_uses(compiler, role, out->program, diag) &&
           ((may_be_dyn && result->kind == CEL_KIND_DYN) ||
            check_result(compiler->arena, role, result, out->span, diag));
}

static ExpressionRewrite find_rewrite(const ExpressionCompiler *compiler, ExpressionRole role,
                                      Str text) {
    ExpressionRewrite rewrite = {text};
    if (compiler->rewriter.find)
        compiler->rewriter.find(compiler->rewriter.self, compiler->arena, role, text,
                                &rewrite.insertions);
    return rewrite;
}

static Str apply_rewrite(Arena *arena, const ExpressionRewrite *rewrite) {
    if (rewrite->insertions.len == 0)
        return rewrite->written;
    Buf text = buf_in(arena);
    size_t copied = 0;
    for (size_t i = 0; i < rewrite->insertions.len; i++) {
        TextInsertion insertion = rewrite->insertions.items[i];
        buf_add(&text, str_slice(rewrite->written, copied, insertion.at));
        buf_add(&text, insertion.text);
        copied = insertion.at;
    }
    buf_add(&text, str_skip(rewrite->written, copied));
    return buf_str(&text);
}

Str expression_rewrite(const ExpressionCompiler *compiler, ExpressionRole role, Str text) {
    ExpressionRewrite rewrite = find_rewrite(compiler, role, text);
    return apply_rewrite(compiler->arena, &rewrite);
}

// An offset inside an insertion becomes the place where that insertion was made.
static size_t written_offset(const ExpressionRewrite *rewrite, size_t offset) {
    for (size_t i = 0; i < rewrite->insertions.len; i++) {
        TextInsertion insertion = rewrite->insertions.items[i];
        if (offset <= insertion.at)
            break;
        offset -= size_min(insertion.text.len, offset - insertion.at);
    }
    return offset;
}

// `text` is the string in the user's file, and the range is in the result of rewriting it.
static Span written_span(Node text, const ExpressionRewrite *rewrite, size_t start, size_t len) {
    size_t from = written_offset(rewrite, start), to = written_offset(rewrite, start + len);
    return node_span_within(text, from, to - from);
}

static bool compile_rewritten(ExpressionCompiler *compiler, ExpressionRole role, Node text,
                              ExpressionRewrite rewrite, Expression *out, Diag *diag) {
    Arena *arena = compiler->arena;
    bool is_rewritten = rewrite.insertions.len > 0;
    Str compiled = apply_rewrite(arena, &rewrite);
    ExpressionRewrite *kept = is_rewritten ? ARENA_RAW(arena, ExpressionRewrite, 1) : NULL;
    Source *source = ARENA_NEW(arena, Source, 1);
    if (!source || arena->exhausted)
        return diag_no_memory(diag);
    *source = (Source){STR("<input>"), compiled};
    if (!expression_compile_source(compiler, role, source, out, diag)) {
        Span span = diag->span.source == source
                        ? written_span(text, &rewrite, diag->span.start, diag->span.len)
                        : text.span;
        diag_set_code(diag, diag->code, span, "%s%s",
                      is_rewritten ? "once this is rewritten for workloads (autogen): " : "",
                      diag->message);
        return false;
    }
    if (kept)
        *kept = rewrite;
    out->span = text.span;
    out->rewrite = kept;
    return true;
}

// The original's program for the expression that is to be compiled next, or NULL.
static const CelProgram *original_program(const ExpressionCompiler *compiler, Str text) {
    const ExpressionCompiler *original = compiler->original;
    if (!original || compiler->programs.len >= original->programs.len)
        return NULL;
    const CelProgram *program = original->programs.items[compiler->programs.len];
    return str_eq(cel_program_tree(program)->span.source->text, text) ? program : NULL;
}

bool expression_compile(ExpressionCompiler *compiler, ExpressionRole role, Node text,
                        Expression *out, Diag *diag) {
    ExpressionRewrite rewrite = find_rewrite(compiler, role, value_str(text.value));
    const CelProgram *original = original_program(compiler, rewrite.written);
    // A lookup may take its arguments from variables, and those may have been rewritten.
    bool is_shared = original && rewrite.insertions.len == 0 &&
                     (compiler->original->lookups.len == 0 || !cel_program_extension(original));
    *out = (Expression){original, rewrite.written, text.span};
    if (is_shared ? !note_uses(compiler, role, original, diag)
                  : !compile_rewritten(compiler, role, text, rewrite, out, diag))
        return false;
    // The original's later programs were checked against the type that this variable has there.
    if (!original || (role == ROLE_VARIABLE &&
                      !cel_type_equal(cel_program_type(original), cel_program_type(out->program))))
        compiler->original = NULL;
    return VEC_PUSH(compiler->arena, &compiler->programs, out->program) || diag_no_memory(diag);
}

Span expression_locate(const Expression *expression, Str part) {
    ExpressionRewrite rewrite =
        expression->rewrite ? *expression->rewrite : (ExpressionRewrite){expression->text};
    Node text = node_make(value_string(rewrite.written), &(SpanTree){expression->span});
    return written_span(text, &rewrite, (size_t)(part.ptr - expression->text.ptr), part.len);
}

Value expression_variable_name(const CelExpr *expr) {
    bool is_read = expr->kind == CEL_EXPR_SELECT && expr->args[0]->kind == CEL_EXPR_VARIABLE &&
                   expr->args[0]->slot == INPUT_VARIABLES;
    return is_read ? value_string(expr->name) : NO_VALUE;
}

// The API server keeps only the plain data types in a variable's type, and makes the rest dyn.
static const CelType *variable_type(Arena *arena, const CelType *type) {
    switch (type->kind) {
    case CEL_KIND_LIST:
        return cel_type_with(arena, type, variable_type(arena, type->params[0]), NULL);
    case CEL_KIND_MAP:
        return cel_type_with(arena, type, variable_type(arena, type->params[0]),
                             variable_type(arena, type->params[1]));
    case CEL_KIND_OPTIONAL:
    case CEL_KIND_TYPE:
    case CEL_KIND_OPAQUE:
    case CEL_KIND_STRUCT:
    case CEL_KIND_PARAM:
        return CEL_DYN;
    default:
        return type;
    }
}

static bool is_small_type(const CelType *type, size_t *parts) {
    return !type || (++*parts <= MAX_VARIABLE_TYPE_PARTS && is_small_type(type->params[0], parts) &&
                     is_small_type(type->params[1], parts));
}

static void index_variable(ExpressionCompiler *compiler, size_t slot, Str name) {
    if (!compiler->variable_indexes &&
        !(compiler->variable_indexes = ARENA_NEW(compiler->arena, MapBuilder, 1)))
        return;
    compiler->variable_indexes->arena = compiler->arena;
    map_put(compiler->variable_indexes, value_string(name), value_int((int64_t)slot));
}

// The trees of earlier expressions point at the list, so a full one is copied, and stays valid.
static bool make_room_for_variable(ExpressionCompiler *compiler) {
    size_t count = compiler->variables.len;
    if (count < compiler->variables.cap)
        return true;
    size_t cap = 2 * count + 4;
    CelField *larger = ARENA_NEW(compiler->arena, CelField, cap);
    if (!larger)
        return false;
    for (size_t i = 0; i < count; i++)
        larger[i] = compiler->variables.items[i];
    compiler->variables.items = larger;
    compiler->variables.cap = cap;
    return true;
}

bool expression_declare_variable(ExpressionCompiler *compiler, size_t slot, Str name,
                                 const Expression *expression) {
    Arena *arena = compiler->arena;
    const CelType *type = cel_program_type(expression->program);
    if (!is_small_type(type, &(size_t){0}))
        type = CEL_DYN;
    name = str_copy(arena, name);
    index_variable(compiler, slot, name);
    CelField field = {
        name.ptr, compiler->environment->keeps_variable_types ? type : variable_type(arena, type)};
    field.definition = cel_definition_of(cel_program_tree(expression->program));
    if (slot < compiler->variables.len)
        compiler->variables.items[slot] = field;
    else if (!make_room_for_variable(compiler) || !VEC_PUSH(arena, &compiler->variables, field))
        return false;
    return !arena->exhausted;
}

// Only these fields of a request are always there. The API server omits the others when they are
// empty, and reading an omitted field is an error.
bool expression_is_infallible(Str condition) {
    static const char *const strings[] = {
        "request.operation",        "request.userInfo.username", "request.kind.group",
        "request.kind.version",     "request.kind.kind",         "request.resource.group",
        "request.resource.version", "request.resource.resource", NULL};
    static const char *const lists[] = {"request.userInfo.groups", NULL};
    Arena scratch = arena_make(MAX_CONDITION_MEMORY);
    bool result = cel_is_infallible(&scratch, condition, &(CelRequiredFields){strings, lists});
    arena_free(&scratch);
    return result;
}
