#include "policy/evaluate.h"

#include "cel/to_json.h"
#include "policy/run/scope.h"

bool evaluate_expression(Arena *arena, const Evaluation *evaluation, const ClusterView *view,
                         Evaluated *out, Diag *diag) {
    const Request *request = evaluation->request;
    bool has_params = value_exists(evaluation->params);
    Compiler compiler = {arena, evaluation->release, has_params};
    Expression expression;
    if (!expression_compile_source(&compiler, ROLE_FREE, evaluation->source, &expression, diag))
        return false;

    Context context;
    context_init(&context, arena, request, view);
    Subject subject = {request->resource, request->kind, request->object, request->old_object,
                       has_params ? evaluation->params : value_null()};
    Scope scope;
    scope_begin(&scope, &context, NULL, &subject, ROLE_FREE);
    Value result = scope_run_bare(&scope, &expression);
    if (!cel_is_error(result))
        result =
            cel_to_json(&(CelEval){arena, .cost_limit = CEL_COST_LIMIT}, result, CEL_JSON_DISPLAY);
    *out = cel_is_error(result) ? (Evaluated){.error = cel_error_text(result)}
                                : (Evaluated){.value = result};
    out->cost = scope.cost;
    if (context.halt == HALT_NO_NAMESPACE)
        context.halt = HALT_FAILED;
    return context_result(&context, diag);
}
