#include "policy/eval/activation.h"

#include "cel/lib/authorizer.h"
#include "data/build.h"
#include "k8s/error_list.h"

// The API server's cost budgets.
#define RUN_BUDGET 10000000
#define CONDITION_BUDGET 2500000

// A variable is evaluated on the C stack of the expression that reads it. This limits the total
// height of the expressions on the stack, each of which counts DEPTH_PER_VARIABLE levels extra.
#define MAX_VARIABLE_DEPTH 8192
#define DEPTH_PER_VARIABLE 4
// Each variable can wrap the previous one's value in more lists or maps, and the code that walks a
// value is recursive. This limits how deeply the variables together can nest a value.
#define MAX_VARIABLE_NESTING 20000

// ---- Inputs ----

static bool gvr_eq(Gvr a, Gvr b) {
    return str_eq(a.group, b.group) && str_eq(a.version, b.version) &&
           str_eq(a.resource, b.resource);
}

static Value in_tree_request(const Activation *activation) {
    EvalContext *context = activation->context;
    const AdmissionRequest *request = context->matcher.request;
    // The API server shows matchConditions the client's own resource, even with a converted kind.
    bool shows_own =
        activation->role == ROLE_CONDITION && !activation->environment->shows_whole_request;
    Gvr resource = shows_own ? request->request_resource : activation->inputs->resource;
    if (!gvr_eq(activation->inputs->resource, request->request_resource))
        return request_to_value(context->arena, request, resource, activation->inputs->kind);
    if (!value_exists(context->request_value))
        context->request_value =
            request_to_value(context->arena, request, resource, activation->inputs->kind);
    return context->request_value;
}

static Value request_input(const Activation *activation) {
    Value value = in_tree_request(activation);
    if (!activation->environment->shows_whole_request)
        return value;
    const AdmissionRequest *trigger = activation->context->trigger;
    const AdmissionRequest *request = trigger ? trigger : activation->context->matcher.request;
    if (trigger)
        value =
            request_to_value(activation->context->arena, trigger, trigger->resource, trigger->kind);
    // A mutating policy sees the request as it came. Any other policy is called after mutation.
    bool is_mutating = activation->policy->kind == POLICY_MUTATING;
    MapBuilder whole = map_builder_from(activation->context->arena, value);
    map_set(&whole, "uid", value_string(request->uid));
    map_set(&whole, "object", is_mutating ? request->object : activation->inputs->object);
    map_set(&whole, "oldObject", trigger ? trigger->old_object : activation->inputs->old_object);
    return map_finish(&whole);
}

static Value map_or_empty(Value value) {
    return value.kind == VALUE_MAP ? value : value_empty_map();
}

// The API server shows expressions only these fields of a Namespace.
static Value visible_namespace(Arena *arena, Value object, bool with_owners) {
    // clang-format off
    static const char *const shown[] = {
        "name", "generateName", "uid", "resourceVersion", "generation", "labels", "annotations",
        "finalizers", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds"};
    // clang-format on
    Value metadata = value_field(object, "metadata");
    MapBuilder kept = {.arena = arena};
    for (size_t i = 0; i < COUNT_OF(shown); i++)
        map_set(&kept, shown[i], value_field(metadata, shown[i]));
    if (with_owners)
        map_set(&kept, "ownerReferences", value_field(metadata, "ownerReferences"));
    return MAP_OF(arena, FIELD("metadata", map_finish(&kept)),
                  FIELD("spec", map_or_empty(value_field(object, "spec"))),
                  FIELD("status", map_or_empty(value_field(object, "status"))));
}

static Value namespace_input(const Activation *activation, CelEval *eval) {
    EvalContext *context = activation->context;
    bool is_whole = activation->environment->shows_whole_request;
    if ((activation->role == ROLE_CONDITION && !is_whole) ||
        !request_is_namespaced(context->matcher.request))
        return value_null();
    Value object;
    Fact fact = match_namespace(&context->matcher, &object);
    if (is_whole && fact.state != FACT_FAILED)
        return fact.state == FACT_KNOWN ? object : value_null();
    if (fact.state == FACT_MISSING && context->matcher.request->purpose == REQUEST_FOR_TEST)
        return value_null();
    if (fact.state == FACT_KNOWN) {
        bool is_trimmed = activation->role == ROLE_VALIDATION || activation->role == ROLE_MESSAGE ||
                          activation->role == ROLE_STANDALONE;
        return visible_namespace(context->arena, object, !is_trimmed);
    }
    // The run goes on, so that later expressions can ask their own questions.
    if (view_is_pending(context->matcher.view))
        return cel_error_from(fact.error);
    context_halt(context, fact.state == FACT_MISSING ? HALT_NO_NAMESPACE : HALT_FAILED, fact.error);
    return cel_stop(eval, CEL_CANCELLED);
}

static Value authorizer_input(const Activation *activation, CelEval *eval, ExpressionInput input) {
    const AdmissionRequest *request = activation->context->matcher.request;
    if (activation->role == ROLE_MESSAGE || activation->role == ROLE_AUDIT_VALUE)
        return cel_error(eval, "no such attribute(s): %s",
                         activation->environment->inputs[input].field.name);
    if (input == INPUT_AUTHORIZER)
        return cel_authorizer(eval->arena, request->user_info);
    return cel_resource_check(eval->arena, request->user_info, request->request_resource.group,
                              request->request_resource.resource, request->request_subresource,
                              request->namespace_name, request->name);
}

static Value no_exceptions(Arena *arena) {
    return MAP_OF(arena, FIELD("allowedImages", value_list(NULL, 0)),
                  FIELD("allowedValues", value_list(NULL, 0)));
}

static Value resolve_input(CelEval *eval, size_t input) {
    Activation *activation = eval->context;
    if (activation->inputs->has_no_request && (EXPRESSION_REQUEST_INPUTS >> input & 1))
        return cel_error(eval, "`%s` is not set, since a stored object is judged with no request",
                         activation->environment->inputs[input].field.name);
    if (input > INPUT_EXCEPTIONS)
        return cel_error(eval, "no such attribute(s): %s",
                         activation->environment->inputs[input].field.name);
    Value value = input == INPUT_REQUEST      ? request_input(activation)
                  : input == INPUT_EXCEPTIONS ? no_exceptions(eval->arena)
                  : input == INPUT_NAMESPACE_OBJECT
                      ? namespace_input(activation, eval)
                      : authorizer_input(activation, eval, (ExpressionInput)input);
    if (!value_exists(value))
        return cel_no_memory(eval);
    if (!cel_is_error(value))
        activation->values[input] = value;
    return value;
}

// ---- Running ----

static Value run_program(Activation *activation, const CelProgram *program) {
    EvalContext *context = activation->context;
    CelEval eval = {.arena = context->arena,
                    .host = &context->host,
                    .cost_limit = CEL_COST_LIMIT,
                    .variables = activation->values,
                    .resolve = resolve_input,
                    .context = activation};
    context->policy = activation->policy;
    Value result = cel_run(program, &eval);
    context_count_work(context, &eval);
    if (eval.stop == CEL_OUT_OF_MEMORY)
        context_halt(context, HALT_FAILED, STR("the memory limit was reached"));
    activation->cost =
        eval.cost > UINT64_MAX - activation->cost ? UINT64_MAX : activation->cost + eval.cost;
    activation->over_budget = activation->cost > activation->budget;
    return result;
}

// An expression's work is counted when it ends. While a variable runs, the work that its reader has
// done so far counts too. Otherwise every variable in a long chain could use a whole limit unseen.
static Value run_for_reader(Activation *activation, const CelEval *reader,
                            const CelProgram *program) {
    EvalContext *context = activation->context;
    uint64_t before = context->work;
    context_count_work(context, reader);
    uint64_t of_reader = context->work - before;
    Value value = context->halt == HALT_NONE ? run_program(activation, program)
                                             : cel_error_from(context->halt_error);
    if (context->halt == HALT_NONE)
        context->work -= of_reader;
    return value;
}

static Value run_variable(Activation *activation, CelEval *reader, size_t slot) {
    const NamedExpression *variable = &activation->policy->variables.items[slot];
    const CelProgram *program = variable->expression.program;
    size_t depth = cel_program_tree(program)->height + DEPTH_PER_VARIABLE;
    Value value = cel_error_from(STR("variables are nested too deeply"));
    activation->nesting += cel_program_nesting(program);
    if (activation->depth + depth <= MAX_VARIABLE_DEPTH &&
        activation->nesting <= MAX_VARIABLE_NESTING) {
        // A variable that reads itself finds this error.
        activation->variables[slot] = cel_error_from(STR("it depends on itself"));
        activation->depth += depth;
        value = run_for_reader(activation, reader, program);
        activation->depth -= depth;
    }
    bool is_unavailable = cel_is_error(value) && cel_error_code(value) == CEL_ERROR_UNAVAILABLE;
    if (cel_is_error(value) && activation->environment->has_bare_errors)
        value = is_unavailable ? value : cel_error_from(cel_error_text(value));
    else if (cel_is_error(value))
        value = cel_error(reader, "composited variable \"%.*s\" fails to evaluate: %.*s",
                          STR_ARG(variable->name), STR_ARG(cel_error_text(value)));
    activation->variables[slot] = value;
    return value;
}

static Value read_variable(CelEval *eval, Value self, Str name) {
    (void)self;
    Activation *reader = eval->context;
    Activation *activation = reader->of_variables ? reader->of_variables : reader;
    Value index = value_get(activation->policy->variable_slots, name);
    if (!value_exists(index))
        return NO_VALUE;
    if (!activation->variables)
        activation->variables = ARENA_NEW(eval->arena, Value, activation->policy->variables.len);
    if (!activation->variables)
        return cel_no_memory(eval);
    size_t slot = (size_t)index.integer;
    if (value_exists(activation->variables[slot]))
        return activation->variables[slot];
    Value value = run_variable(activation, eval, slot);
    activation->context->policy = reader->policy;
    // Stop the expression that reads the variable, since its result will not be used.
    if (activation->context->halt != HALT_NONE)
        return cel_stop(eval, CEL_CANCELLED);
    return activation->over_budget ? cel_stop(eval, CEL_OVER_BUDGET) : value;
}

static const CelType variables_type = {CEL_KIND_STRUCT, "kubernetes.variables",
                                       .field = read_variable, .go_name = "*lazy.MapValue"};

void activation_init(Activation *activation, EvalContext *context, const Policy *policy,
                     const EvalInputs *inputs, ExpressionRole role) {
    const ExpressionEnvironment *environment = policy->environment;
    uint64_t usual_budget = role == ROLE_CONDITION ? CONDITION_BUDGET : RUN_BUDGET;
    *activation = (Activation){
        .type = &variables_type,
        .context = context,
        .policy = policy,
        .environment = environment,
        .inputs = inputs,
        .role = role,
        .values = {[INPUT_OBJECT] = inputs->object,
                   [INPUT_OLD_OBJECT] = inputs->has_no_request ? NO_VALUE : inputs->old_object,
                   [INPUT_PARAMS] = inputs->params,
                   [INPUT_VARIABLES] = cel_opaque(activation),
                   [INPUT_EXCEPTIONS] = inputs->exceptions,
                   [INPUT_IMAGES] = inputs->images,
                   [INPUT_ATTESTORS] = inputs->attestors,
                   [INPUT_ATTESTATIONS] = inputs->attestations,
                   [INPUT_IMAGE_REFERENCE] = inputs->image_reference},
        .variables = inputs->variables,
        .budget = environment->budget ? environment->budget : usual_budget,
    };
}

Value activation_run_bare(Activation *activation, const Expression *expression) {
    if (activation->over_budget || context_is_halted(activation->context))
        return cel_error_from(STR("it was not run"));
    return run_program(activation, expression->program);
}

Value activation_run(Activation *activation, const Expression *expression) {
    Value result = activation_run_bare(activation, expression);
    if (activation->over_budget)
        return cel_error_from(STR(ACTIVATION_OVER_BUDGET_TEXT));
    if (!cel_is_error(result) || activation->environment->has_bare_errors)
        return result;
    return cel_error_from(str_format(activation->context->arena,
                                     "expression '%.*s' resulted in error: %.*s",
                                     STR_ARG(expression->text), STR_ARG(cel_error_text(result))));
}

// For an environment with `stops_at_false_condition`.
static ConditionsResult run_until_false(Activation *activation) {
    const NamedExpressionVec *conditions = &activation->policy->conditions;
    Buf errors = buf_in(activation->context->arena);
    ConditionsResult out = {.hold = true};
    for (size_t i = 0; i < conditions->len && !activation->over_budget; i++) {
        Value result = activation_run(activation, &conditions->items[i].expression);
        if (value_is_false(result))
            return (ConditionsResult){.unmet = &conditions->items[i], .deciding = i};
        if (!cel_is_error(result))
            continue;
        buf_add_cstr(&errors, out.hold ? "" : "; ");
        buf_add(&errors, cel_error_text(result));
        out = (ConditionsResult){.cause = activation_error_cause(activation),
                                 .error = buf_str(&errors),
                                 .deciding = out.hold ? i : out.deciding};
    }
    return out;
}

// The API server runs every condition, even after a false one, because running out of budget
// outranks false.
ConditionsResult conditions_evaluate(EvalContext *context, const Policy *policy,
                                     const EvalInputs *inputs) {
    const NamedExpressionVec *conditions = &policy->conditions;
    if (conditions->len == 0)
        return (ConditionsResult){.hold = true};
    Activation activation, of_variables;
    activation_init(&activation, context, policy, inputs, ROLE_CONDITION);
    if (inputs->excepted) {
        activation_init(&of_variables, context, inputs->excepted, inputs, ROLE_CONDITION);
        activation.of_variables = &of_variables;
    }
    if (activation.environment->stops_at_false_condition)
        return run_until_false(&activation);
    ConditionsResult out = {0};
    ErrorList errors = error_list_make(context->arena);
    for (size_t i = 0; i < conditions->len; i++) {
        Value result = activation_run(&activation, &conditions->items[i].expression);
        if (activation.over_budget)
            return (ConditionsResult){
                .cause = POLICY_ERROR_BUDGET, .error = cel_error_text(result), .deciding = i};
        bool is_false = value_is_false(result);
        if (!out.unmet && (is_false || errors.seen.len == 0))
            out.deciding = i;
        if (cel_is_error(result))
            error_list_add(&errors, cel_error_text(result));
        else if (is_false && !out.unmet)
            out.unmet = &conditions->items[i];
    }
    if (!out.unmet && errors.seen.len > 0) {
        out.cause = POLICY_ERROR_EXPRESSION;
        out.error = error_list_text(&errors);
    }
    out.hold = !out.unmet && errors.seen.len == 0;
    return out;
}
