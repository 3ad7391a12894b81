#include "cel/run/plan.h"

#include "data/build.h"

// On failure, each plan_ function fills in `diag` and returns NULL.
typedef struct {
    Arena *arena;
    const CelEnv *env;         // if it is `unchecked`, every error is left to run time
    const CelStep *unwrapping; // the innermost optMap around the expression being planned
    Diag *diag;
} CelPlanner;

static CelStep *plan(CelPlanner *planner, const CelExpr *expr);

static CelStep *no_memory(CelPlanner *planner) {
    (void)diag_no_memory(planner->diag);
    return NULL;
}

static CelStep *make_step(CelPlanner *planner, CelStepRun run, const CelExpr *expr,
                          size_t arg_count) {
    CelStep *step = ARENA_NEW(planner->arena, CelStep, 1);
    const CelStep **args = ARENA_NEW(planner->arena, const CelStep *, arg_count);
    if (!step || !args)
        return no_memory(planner);
    *step = (CelStep){run, args, arg_count, .expr = expr, .slot = expr->slot};
    return step;
}

static CelStep *make_constant(CelPlanner *planner, const CelExpr *expr, Value value) {
    CelStep *step = make_step(planner, run_constant, expr, 0);
    if (step)
        step->constant = value;
    return step;
}

static bool is_constant(const CelStep *step) {
    return step->run == run_constant;
}

static CelStep *plan_with_args(CelPlanner *planner, CelStepRun run, const CelExpr *expr) {
    CelStep *step = make_step(planner, run, expr, expr->arg_count);
    for (size_t i = 0; step && i < expr->arg_count; i++)
        if (!(step->args[i] = plan(planner, expr->args[i])))
            return NULL;
    return step;
}

// Evaluates a step now if all its arguments are constants.
static CelStep *fold(CelPlanner *planner, CelStep *step) {
    for (size_t i = 0; step && i < step->arg_count; i++)
        if (!is_constant(step->args[i]))
            return step;
    if (!step)
        return NULL;
    CelEval eval = {planner->arena, .cost_limit = UINT64_MAX};
    Value value = step_run(step, &eval);
    // A failed call rejects the expression. A failed literal does so only for an unhashable key,
    // and otherwise becomes a run-time error.
    bool refuses = cel_is_error(value) &&
                   (step->run == run_call || cel_error_code(value) == CEL_ERROR_UNHASHABLE);
    if (refuses && !planner->env->unchecked) {
        diag_set(planner->diag, step->expr->span, "%.*s", STR_ARG(cel_error_text(value)));
        return NULL;
    }
    return make_constant(planner, step->expr, value);
}

static CelStep *plan_variable(CelPlanner *planner, const CelExpr *expr) {
    if (expr->type->kind == CEL_KIND_TYPE) {
        diag_set_fix(planner->diag, "wrap the types in dyn()");
        diag_set(planner->diag, expr->span, "reference to undefined type: %.*s",
                 STR_ARG(expr->name));
        return NULL;
    }
    CelStep *path = make_step(planner, run_path, expr, 0);
    if (!path)
        return NULL;
    path->root = expr->kind == CEL_EXPR_LOCAL ? ROOT_LOCAL : ROOT_VARIABLE;
    for (const CelStep *loop = planner->unwrapping; loop; loop = loop->unwrapping)
        if (expr->kind == CEL_EXPR_LOCAL && loop->slot == expr->slot)
            path->root = ROOT_UNWRAPPED;
    return path;
}

static CelStep *start_path(CelPlanner *planner, CelPathRoot root, const CelStep *start) {
    CelStep *path = make_step(planner, run_path, start->expr, 1);
    if (path) {
        path->root = root;
        path->args[0] = start;
    }
    return path;
}

// As in the API server, a qualifier on a conditional is applied to each of its branches.
static CelStep *add_qualifier(CelPlanner *planner, CelStep *step, CelQualifier qualifier) {
    CelStep *path = step->run == run_path ? step : start_path(planner, ROOT_VALUE, step);
    if (!path)
        return NULL;
    if (path->root != ROOT_CONDITIONAL)
        return VEC_PUSH(planner->arena, &path->qualifiers, qualifier) ? path : no_memory(planner);
    for (size_t i = 1; i < path->arg_count; i++)
        if (!(path->args[i] = add_qualifier(planner, (CelStep *)path->args[i], qualifier)))
            return NULL;
    return path;
}

// Plans the operand of `expr` as a path, and appends `qualifier` to that path.
static CelStep *extend_path(CelPlanner *planner, const CelExpr *expr, CelQualifier qualifier) {
    CelStep *operand = plan(planner, expr->args[0]);
    CelStep *path = operand ? add_qualifier(planner, operand, qualifier) : NULL;
    if (path && qualifier.test)
        path->run = run_has;
    return path;
}

static CelStep *plan_index(CelPlanner *planner, const CelExpr *expr) {
    const CelStep *index = plan(planner, expr->args[1]);
    if (!index)
        return NULL;
    if (is_constant(index) && step_is_key_kind(index->constant))
        return extend_path(planner, expr, (CelQualifier){index->constant, NULL, expr->optional});
    if (!is_constant(index) || planner->env->unchecked)
        return extend_path(planner, expr, (CelQualifier){NO_VALUE, index, expr->optional});
    diag_set(planner->diag, expr->args[1]->span, "a value of type '%s' cannot be a key or an index",
             cel_type_of(index->constant)->name);
    return NULL;
}

// Collects the overloads that a call may be dispatched to at run time.
static bool collect_overloads(CelPlanner *planner, CelStep *step, size_t arity) {
    const CelOverload *first = step->expr->overload;
    if (step->expr->unambiguous || (first->flags & CEL_UNGUARDED))
        return VEC_PUSH(planner->arena, &step->rows, first) || no_memory(planner);
    for (CelOverloadIter it = {planner->env->libraries, str_from(first->name)};
         cel_next_overload(&it);)
        if (cel_overload_arity(it.overload) == arity &&
            !VEC_PUSH(planner->arena, &step->rows, it.overload))
            return no_memory(planner);
    return true;
}

static bool prepare(CelPlanner *planner, CelStep *call) {
    Value constants[CEL_MAX_ARGS] = {0};
    for (size_t i = 0; i < call->arg_count; i++)
        if (is_constant(call->args[i]))
            constants[i] = call->args[i]->constant;
    if (call->expr->overload->prepare(planner->arena, constants, &call->prepared, planner->diag))
        return true;
    if (!planner->diag->span.source)
        planner->diag->span = call->expr->span;
    return false;
}

// `x in ['a', 'b']` becomes a lookup in a constant set, which costs nothing.
static CelStep *plan_membership(CelPlanner *planner, CelStep *call) {
    Value list = call->args[1]->constant;
    if (!call->expr->unambiguous || !is_constant(call->args[1]) || list.kind != VALUE_LIST)
        return call;
    if (list.len == 0)
        return make_constant(planner, call->expr, value_bool(false));
    MapBuilder set = {.arena = planner->arena};
    for (size_t i = 0; i < list.len; i++) {
        if (!step_is_key_kind(list.items[i]))
            return call;
        map_put(&set, list.items[i], value_bool(true));
    }
    call->run = run_in_constants;
    call->constant = map_finish(&set);
    return call;
}

static CelStep *plan_function(CelPlanner *planner, const CelExpr *expr) {
    const CelOverload *row = expr->overload;
    if (!row)
        return make_constant(planner, expr, cel_no_overload());
    CelStep *call = plan_with_args(planner, run_call, expr);
    if (!call || !collect_overloads(planner, call, call->arg_count) ||
        (row->prepare && !prepare(planner, call)))
        return NULL;
    if (expr->lookup)
        call->prepared = expr->lookup;
    if (str_is(expr->name, "@in"))
        return plan_membership(planner, call);
    return row->flags & CEL_FOLDS ? fold(planner, call) : call;
}

static CelStep *plan_call(CelPlanner *planner, const CelExpr *expr) {
    static const struct {
        const char *name;
        CelStepRun run;
    } lazy[] = {
        {"_&&_", run_and},
        {"_||_", run_or},
        {"_?_:_", run_path},
        {"or", run_optional_or},
        {"orValue", run_optional_or_value},
    };
    if (str_has_prefix(expr->name, STR("_[")))
        return plan_index(planner, expr);
    if (expr->overload && (expr->overload->flags & CEL_OVERRIDES))
        return plan_function(planner, expr);
    for (size_t i = 0; i < COUNT_OF(lazy); i++) {
        if (!str_is(expr->name, lazy[i].name) || expr->arg_count < 2)
            continue;
        CelStep *step = plan_with_args(planner, lazy[i].run, expr);
        if (step && step->run == run_path)
            step->root = ROOT_CONDITIONAL;
        return step;
    }
    return plan_function(planner, expr);
}

static CelStep *plan_loop(CelPlanner *planner, const CelExpr *expr) {
    CelStep *loop = make_step(planner, expr->loop == CEL_LOOP_BIND ? run_bind : run_loop, expr,
                              expr->arg_count);
    if (!loop || !(loop->args[0] = plan(planner, expr->args[0])) ||
        (expr->args[1] && !(loop->args[1] = plan(planner, expr->args[1]))) ||
        (expr->overload && !collect_overloads(planner, loop, 2)))
        return NULL;
    loop->unwrapping = planner->unwrapping;
    if (cel_loop_unwraps(expr))
        planner->unwrapping = loop;
    loop->args[2] = plan(planner, expr->args[2]);
    planner->unwrapping = loop->unwrapping;
    if (!loop->args[2])
        return NULL;
    return cel_loop_unwraps(expr) ? start_path(planner, ROOT_OPTIONAL_MACRO, loop) : loop;
}

static CelStep *plan(CelPlanner *planner, const CelExpr *expr) {
    switch (expr->kind) {
    case CEL_EXPR_LITERAL:
        return make_constant(planner, expr, expr->value);
    case CEL_EXPR_VARIABLE:
    case CEL_EXPR_LOCAL:
        return plan_variable(planner, expr);
    case CEL_EXPR_SELECT:
    case CEL_EXPR_HAS:
        return extend_path(planner, expr,
                           (CelQualifier){.key = value_string(expr->name),
                                          .compute = NULL,
                                          .optional = expr->optional,
                                          .test = expr->kind == CEL_EXPR_HAS});
    case CEL_EXPR_CALL:
        return plan_call(planner, expr);
    case CEL_EXPR_LIST:
        return fold(planner, plan_with_args(planner, run_list, expr));
    case CEL_EXPR_MAP:
        return fold(planner, plan_with_args(planner, run_map, expr));
    case CEL_EXPR_STRUCT:
        return plan_with_args(planner, run_struct, expr);
    case CEL_EXPR_LOOP:
        return plan_loop(planner, expr);
    default: // a name can be unresolved only in an unchecked expression
        return make_constant(planner, expr, cel_error_from(STR("no such attribute")));
    }
}

bool cel_plan(Arena *arena, const CelEnv *env, const CelExpr *root, const CelStep **out,
              Diag *diag) {
    CelPlanner planner = {.arena = arena, .env = env, .diag = diag};
    *out = plan(&planner, root);
    return *out != NULL;
}
