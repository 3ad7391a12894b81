#include "policy/standalone.h"

#include "cel/to_json.h"
#include "policy/dialect/native/native.h"
#include "policy/eval/activation.h"

bool standalone_evaluate(Arena *arena, const StandaloneExpression *input, const ClusterView *view,
                         StandaloneResult *out, Diag *diag) {
    const AdmissionRequest *request = input->request;
    bool has_params = value_exists(input->params);
    const PolicyDialect *dialect = input->dialect ? input->dialect : &native_dialect;
    const ExpressionEnvironment *environment =
        dialect->environment(policy_document_type(dialect, POLICY_VALIDATING, false));
    if (has_params && !environment->inputs[INPUT_PARAMS].field.name)
        return diag_fail(diag, NO_SPAN, "%s's policies have no `params`", dialect->engine);
    ExpressionCompiler compiler = {.arena = arena,
                                   .environment = environment,
                                   .release = dialect->is_in_tree ? input->release : 0,
                                   .has_params = has_params};
    Expression expression;
    if (!expression_compile_source(&compiler, ROLE_STANDALONE, input->source, &expression, diag))
        return false;

    EvalContext context;
    context_init(&context, arena, request, view);
    EvalInputs inputs = {.resource = request->resource,
                         .kind = request->kind,
                         .object = request->object,
                         .old_object = request->old_object,
                         .params = has_params ? input->params : value_null()};
    Activation activation;
    Policy empty = {.kind = POLICY_VALIDATING, .environment = environment};
    activation_init(&activation, &context, &empty, &inputs, ROLE_STANDALONE);
    Value result = activation_run_bare(&activation, &expression);
    if (!cel_is_error(result))
        result =
            cel_to_json(&(CelEval){arena, .cost_limit = CEL_COST_LIMIT}, result, CEL_JSON_DISPLAY);
    *out = cel_is_error(result) ? (StandaloneResult){.error = cel_error_text(result)}
                                : (StandaloneResult){.value = result};
    out->cost = activation.cost;
    if (context.halt == HALT_NO_NAMESPACE)
        context.halt = HALT_FAILED;
    return context_result(&context, diag);
}
