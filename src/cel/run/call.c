// Calls, and the operators that do not evaluate all their arguments.
#include "cel/lib/costs.h"
#include "cel/run/step.h"

Value run_constant(const CelStep *step, CelEval *eval) {
    (void)eval;
    return step->constant;
}

// As in the API server, only the first entry of a list or map is checked.
static bool has_type(Value value, const CelType *type) {
    if (type->kind == CEL_KIND_DYN || type->kind == CEL_KIND_PARAM)
        return true;
    const CelType *actual = cel_type_of(value);
    if (actual->kind != type->kind)
        return false;
    if (value.kind == VALUE_LIST)
        return value.len == 0 || has_type(value.items[0], type->params[0]);
    if (value.kind == VALUE_MAP)
        return value.len == 0 || (has_type(value.members[0].key, type->params[0]) &&
                                  has_type(value.members[0].value, type->params[1]));
    return value.kind != VALUE_OPAQUE || actual == type || strcmp(actual->name, type->name) == 0;
}

static const CelOverload *dispatch(const CelStep *step, const Value *args, size_t count) {
    for (size_t i = 0; i < step->rows.len; i++) {
        const CelOverload *row = step->rows.items[i];
        size_t fitting = row->flags & CEL_UNGUARDED ? count : 0;
        while (fitting < count && has_type(args[fitting], row->params[fitting]))
            fitting++;
        if (fitting == count)
            return row;
    }
    return NULL;
}

// Charges the cost of a call. Returns false if the evaluation has stopped.
static bool charge_call(const CelStep *step, CelEval *eval, const CelOverload *row,
                        const Value *args, size_t count) {
    if (row->flags & CEL_COST_OF_LAST)
        row = step->rows.items[step->rows.len - 1];
    // Short strings and empty lists cost nothing, so this cost does not bound the work of computing
    // it. Count that work as steps.
    if (row->cost == cel_cost_traverse && !cel_count_tree_steps(eval, args[0]))
        return false;
    if (row->cost && (!(row->flags & CEL_COST_IF_UNAMBIGUOUS) || step->expr->unambiguous))
        return cel_charge(eval, row->cost(args, count));
    for (size_t i = 0; i < count; i++)
        if (!cel_count_text_steps(eval, args[i]))
            return false;
    return cel_charge(eval, 1);
}

Value step_call(const CelStep *step, CelEval *eval, const Value *args, size_t count) {
    const CelOverload *first = step->expr->overload;
    size_t ok = 0;
    while (ok < count && !cel_is_error(args[ok]))
        ok++;
    const CelOverload *row = ok == count ? dispatch(step, args, count) : NULL;
    if (!charge_call(step, eval, row ? row : first, args, count))
        return cel_stop(eval, eval->stop);
    if (ok < count)
        return args[ok];
    if (!row)
        return cel_no_overload_for(eval, first->name, args, count);
    eval->prepared = row->prepare == first->prepare ? step->prepared : NULL;
    Value result = row->run(eval, args);
    return value_exists(result) ? step_charge(eval, 0, result) : cel_no_memory(eval);
}

Value run_call(const CelStep *step, CelEval *eval) {
    // A plain binary call evaluates its second operand even if the first is an error.
    bool stops_early = step->arg_count > 2 || step->rows.len > 1 || step->prepared;
    Value args[CEL_MAX_ARGS] = {0};
    for (size_t i = 0; i < step->arg_count; i++) {
        args[i] = step_run(step->args[i], eval);
        if (cel_is_error(args[i]) && (eval->stop || (stops_early && i + 1 < step->arg_count)))
            return args[i];
    }
    return step_call(step, eval, args, step->arg_count);
}

// A term that equals `decisive` decides the result, even if other terms are errors.
static Value run_logical(const CelStep *step, CelEval *eval, bool decisive) {
    Value result = value_bool(!decisive);
    for (size_t i = 0; i < step->arg_count; i++) {
        Value term = step_run(step->args[i], eval);
        if (term.kind == VALUE_BOOL ? term.boolean == decisive : eval->stop != CEL_RUNNING)
            return term;
        if (term.kind != VALUE_BOOL && !cel_is_error(result))
            result = step_not_bool(term);
    }
    return result;
}

Value run_and(const CelStep *step, CelEval *eval) {
    return run_logical(step, eval, false);
}

Value run_or(const CelStep *step, CelEval *eval) {
    return run_logical(step, eval, true);
}

Value run_optional_or(const CelStep *step, CelEval *eval) {
    Value left = step_run(step->args[0], eval);
    return left.kind == VALUE_OPTIONAL && !left.items ? step_run(step->args[1], eval) : left;
}

Value run_optional_or_value(const CelStep *step, CelEval *eval) {
    Value left = step_run(step->args[0], eval);
    if (left.kind != VALUE_OPTIONAL)
        return left;
    return left.items ? *left.items : step_run(step->args[1], eval);
}

Value run_in_constants(const CelStep *step, CelEval *eval) {
    Value item = step_run(step->args[0], eval);
    if (cel_is_error(item))
        return item;
    if (item.kind == VALUE_BYTES)
        return cel_unhashable();
    cel_count_text_steps(eval, item);
    return value_bool(step_is_key_kind(item) && value_exists(value_find(step->constant, item)));
}
