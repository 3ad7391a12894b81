#include "policy/eval/activation.h"

#include "cel/lib/authorizer.h"
#include "data/build.h"
#include "k8s/error_list.h"
#include "k8s/lookup.h"

// The API server's budgets.
#define RUN_BUDGET 10000000
#define CONDITION_BUDGET 2500000

// Those are for one run of one policy, of which a request may have any number. The API server ends
// it at its deadline. Here its cost and its steps are added up, and this many take some seconds.
#define MAX_REQUEST_WORK (3 * (uint64_t)CEL_STEP_LIMIT)
#define TOO_MUCH_WORK "the policies would take too long over this request"

// A variable is evaluated on the stack of the expression that reads it. This bounds the levels of
// all such expressions together, each of which counts for a few more than its height.
#define MAX_VARIABLE_DEPTH 8192
#define DEPTH_PER_VARIABLE 4
// Each variable can wrap the value of the last, and what walks a value recurses.
#define MAX_VARIABLE_NESTING 20000

// ---- The context ----

static Value review_access(void *self, Arena *arena, Value spec) {
    const ClusterView *view = ((EvalContext *)self)->matcher.view;
    if (!view->review_access) {
        context_halt(self, HALT_FAILED, STR("it asks the authorizer"));
        return cel_error_from(STR("there is no authorizer to ask"));
    }
    Value status = NO_VALUE;
    Fact fact = view->review_access(view->self, arena, spec, &status);
    if (fact.state == FACT_KNOWN)
        return status;
    // A made-up decision would lead the expression on to questions that the real one may not need.
    if (view_is_pending(view))
        return cel_error_from(fact.error);
    Str error = fact.error.len ? fact.error : STR("there is no authorizer to ask");
    return MAP_OF(arena, FIELD("allowed", value_bool(false)),
                  FIELD("evaluationError", value_string(error)));
}

static Str time_zone(void *self, Str name) {
    const ClusterView *view = ((EvalContext *)self)->matcher.view;
    return view->time_zone ? view->time_zone(name) : STR("");
}

static Value look_up(void *self, Arena *arena, const CelLookup *lookup) {
    return lookup_answer(arena, ((EvalContext *)self)->matcher.view, lookup);
}

void context_init(EvalContext *context, Arena *arena, const AdmissionRequest *request,
                  const ClusterView *view) {
    *context = (EvalContext){
        .arena = arena,
        .matcher = {arena, view, request, request->object},
        .host = {context, review_access, time_zone, look_up, request->time},
    };
}

void context_halt(EvalContext *context, EvalHalt halt, Str error) {
    if (context->halt != HALT_NONE)
        return;
    context->halt = halt;
    context->halt_error = error;
}

void context_notify(const EvalContext *context, PolicyEvent event) {
    event.matcher = &context->matcher;
    if (!context_is_halted(context))
        context->observer->observe(context->observer->self, &event);
}

bool context_result(const EvalContext *context, Diag *diag) {
    if (context->arena->exhausted)
        return diag_no_memory(diag);
    if (view_is_pending(context->matcher.view))
        return diag_fail(diag, NO_SPAN, "the cluster has yet to answer");
    if (context->halt == HALT_FAILED)
        return diag_fail(diag, NO_SPAN, "%.*s", STR_ARG(context->halt_error));
    return true;
}

// ---- Inputs ----

static bool gvr_eq(Gvr a, Gvr b) {
    return str_eq(a.group, b.group) && str_eq(a.version, b.version) &&
           str_eq(a.resource, b.resource);
}

static Value request_input(const Activation *scope) {
    EvalContext *context = scope->context;
    const AdmissionRequest *request = context->matcher.request;
    // Conditions are told the client's resource, even beside a converted kind.
    Gvr resource =
        scope->role == ROLE_CONDITION ? request->request_resource : scope->subject->resource;
    if (!gvr_eq(scope->subject->resource, request->request_resource))
        return request_to_value(context->arena, request, resource, scope->subject->kind);
    if (!value_exists(context->request_value))
        context->request_value =
            request_to_value(context->arena, request, resource, scope->subject->kind);
    return context->request_value;
}

static Value map_or_empty(Value value) {
    return value.kind == VALUE_MAP ? value : value_empty_map();
}

static Value visible_namespace(Arena *arena, Value object, bool with_owners) {
    static const char *const shown[] = {"name",
                                        "generateName",
                                        "uid",
                                        "resourceVersion",
                                        "generation",
                                        "labels",
                                        "annotations",
                                        "finalizers",
                                        "creationTimestamp",
                                        "deletionTimestamp",
                                        "deletionGracePeriodSeconds"};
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

static Value namespace_input(const Activation *scope, CelEval *eval) {
    EvalContext *context = scope->context;
    if (scope->role == ROLE_CONDITION || !request_is_namespaced(context->matcher.request))
        return value_null();
    Value object;
    Fact fact = match_namespace(&context->matcher, &object);
    if (fact.state == FACT_KNOWN) {
        bool is_trimmed = scope->role == ROLE_VALIDATION || scope->role == ROLE_MESSAGE ||
                          scope->role == ROLE_STANDALONE;
        return visible_namespace(context->arena, object, !is_trimmed);
    }
    context_halt(context, fact.state == FACT_MISSING ? HALT_NO_NAMESPACE : HALT_FAILED, fact.error);
    return cel_stop(eval, CEL_CANCELLED);
}

static Value authorizer_input(const Activation *scope, CelEval *eval, ExpressionInput input) {
    const AdmissionRequest *request = scope->context->matcher.request;
    if (scope->role == ROLE_MESSAGE || scope->role == ROLE_AUDIT_VALUE)
        return cel_error(eval, "no such attribute(s): %.*s", STR_ARG(expression_input_name(input)));
    if (input == INPUT_AUTHORIZER)
        return cel_authorizer(eval->arena, request->user_info);
    return cel_resource_check(eval->arena, request->user_info, request->request_resource.group,
                              request->request_resource.resource, request->request_subresource,
                              request->namespace_name, request->name);
}

static Value resolve_input(CelEval *eval, size_t input) {
    Activation *scope = eval->context;
    Value value = input == INPUT_REQUEST ? request_input(scope)
                  : input == INPUT_NAMESPACE_OBJECT
                      ? namespace_input(scope, eval)
                      : authorizer_input(scope, eval, (ExpressionInput)input);
    if (!value_exists(value))
        return cel_no_memory(eval);
    if (!cel_is_error(value))
        scope->inputs[input] = value;
    return value;
}

// ---- Running ----

// The charge that passed a limit was for work that was then not done.
static void count_work(EvalContext *context, const CelEval *eval) {
    context->work += (eval->cost < eval->cost_limit ? eval->cost : eval->cost_limit) +
                     (eval->steps < CEL_STEP_LIMIT ? eval->steps : CEL_STEP_LIMIT);
    if (context->work > MAX_REQUEST_WORK)
        context_halt(context, HALT_FAILED, STR(TOO_MUCH_WORK));
}

static Value run_program(Activation *scope, const CelProgram *program) {
    EvalContext *context = scope->context;
    CelEval eval = {context->arena, &context->host, CEL_COST_LIMIT,
                    scope->inputs,  resolve_input,  scope};
    Value result = cel_run(program, &eval);
    count_work(context, &eval);
    if (eval.stop == CEL_OUT_OF_MEMORY)
        context_halt(context, HALT_FAILED, STR("the memory limit was reached"));
    scope->cost = eval.cost > UINT64_MAX - scope->cost ? UINT64_MAX : scope->cost + eval.cost;
    scope->spent = scope->cost > scope->budget;
    return result;
}

static Value run_variable(Activation *scope, CelEval *reader, size_t slot) {
    const NamedExpression *variable = &scope->policy->variables.items[slot];
    const CelProgram *program = variable->expression.program;
    size_t depth = cel_program_tree(program)->height + DEPTH_PER_VARIABLE;
    Value value = cel_error_from(STR("variables are nested too deeply"));
    scope->nesting += cel_program_nesting(program);
    if (scope->depth + depth <= MAX_VARIABLE_DEPTH && scope->nesting <= MAX_VARIABLE_NESTING) {
        // What a read finds while the variable is being evaluated.
        scope->variables[slot] = cel_error_from(STR("it depends on itself"));
        scope->depth += depth;
        value = run_program(scope, program);
        scope->depth -= depth;
    }
    if (cel_is_error(value))
        value = cel_error(reader, "composited variable \"%.*s\" fails to evaluate: %.*s",
                          STR_ARG(variable->name), STR_ARG(cel_error_text(value)));
    scope->variables[slot] = value;
    return value;
}

static Value read_variable(CelEval *eval, Value self, Str name) {
    (void)self;
    Activation *scope = eval->context;
    Value place = value_get(scope->policy->variable_slots, name);
    if (!value_exists(place))
        return NO_VALUE;
    if (!scope->variables)
        scope->variables = ARENA_NEW(eval->arena, Value, scope->policy->variables.len);
    if (!scope->variables)
        return cel_no_memory(eval);
    size_t slot = (size_t)place.integer;
    if (value_exists(scope->variables[slot]))
        return scope->variables[slot];
    Value value = run_variable(scope, eval, slot);
    // The reader's result will not be used, so it need not go on.
    if (scope->context->halt != HALT_NONE)
        return cel_stop(eval, CEL_CANCELLED);
    return scope->spent ? cel_stop(eval, CEL_OVER_BUDGET) : value;
}

static const CelType variables_type = {CEL_KIND_STRUCT, "kubernetes.variables",
                                       .field = read_variable, .go_name = "*lazy.MapValue"};

void activation_init(Activation *scope, EvalContext *context, const Policy *policy,
                     const EvalInputs *subject, ExpressionRole role) {
    *scope = (Activation){
        .type = &variables_type,
        .context = context,
        .policy = policy,
        .subject = subject,
        .role = role,
        .inputs = {[INPUT_OBJECT] = subject->object,
                   [INPUT_OLD_OBJECT] = subject->old_object,
                   [INPUT_PARAMS] = subject->params,
                   [INPUT_VARIABLES] = cel_opaque(scope)},
        .budget = role == ROLE_CONDITION ? CONDITION_BUDGET : RUN_BUDGET,
    };
}

Value activation_run_bare(Activation *scope, const Expression *expression) {
    if (scope->spent || context_is_halted(scope->context))
        return cel_error_from(STR("it was not run"));
    return run_program(scope, expression->program);
}

Value activation_run(Activation *scope, const Expression *expression) {
    Value result = activation_run_bare(scope, expression);
    if (scope->spent)
        return cel_error_from(STR(ACTIVATION_OVER_BUDGET_TEXT));
    if (!cel_is_error(result))
        return result;
    return cel_error_from(str_format(scope->context->arena,
                                     "expression '%.*s' resulted in error: %.*s",
                                     STR_ARG(expression->text), STR_ARG(cel_error_text(result))));
}

// All are run, even after one that is false: a spent budget outranks that.
ConditionsResult conditions_evaluate(EvalContext *context, const NamedExpressionVec *conditions,
                                     const EvalInputs *subject) {
    if (conditions->len == 0)
        return (ConditionsResult){.hold = true};
    Activation scope;
    activation_init(&scope, context, NULL, subject, ROLE_CONDITION);
    ConditionsResult out = {0};
    ErrorList errors = error_list_make(context->arena);
    for (size_t i = 0; i < conditions->len; i++) {
        Value result = activation_run(&scope, &conditions->items[i].expression);
        if (scope.spent)
            return (ConditionsResult){.error = cel_error_text(result), .deciding = i};
        bool is_false = result.kind == VALUE_BOOL && !result.boolean;
        if (!out.unmet && (is_false || errors.seen.len == 0))
            out.deciding = i;
        if (cel_is_error(result))
            error_list_add(&errors, cel_error_text(result));
        else if (is_false && !out.unmet)
            out.unmet = &conditions->items[i];
    }
    if (!out.unmet)
        out.error = error_list_text(&errors);
    out.hold = !out.unmet && errors.seen.len == 0;
    return out;
}
