// Variables, selections, indexes and conditionals.
#include "cel/run/step.h"

#include <math.h>

bool step_is_key_kind(Value key) {
    return key.kind == VALUE_STRING || key.kind == VALUE_BOOL || value_is_number(key);
}

// The item, absent if the index is out of range, or an error.
static Value find_item(CelEval *eval, Value list, Value index) {
    if (!value_is_number(index))
        return cel_error(eval, "unsupported index type '%s' in list", cel_type_of(index)->name);
    if (index.kind == VALUE_DOUBLE) {
        double number = value_as_double(index);
        if (number == trunc(number) && fabs(number) < 0x1p63)
            index = value_int((int64_t)number);
    }
    if (index.kind == VALUE_DOUBLE || (index.kind == VALUE_UINT && index.uinteger > INT64_MAX))
        return cel_error(eval, "unsupported index value %.*s in list",
                         STR_ARG(cel_go_text(eval->arena, index)));
    return value_at(list, index.uinteger);
}

static inline Value find(CelEval *eval, Value operand, Value key) {
    if (operand.kind == VALUE_MAP)
        return value_find(operand, key);
    if (operand.kind == VALUE_LIST)
        return find_item(eval, operand, key);
    if (operand.kind == VALUE_OPAQUE && key.kind == VALUE_STRING && cel_type_of(operand)->field)
        return cel_type_of(operand)->field(eval, operand, value_str(key));
    return NO_VALUE;
}

static Value not_found(CelEval *eval, Value operand, Value key) {
    return cel_error(eval, "%s: %.*s",
                     operand.kind == VALUE_LIST ? "index out of bounds" : "no such key",
                     STR_ARG(cel_go_text(eval->arena, key)));
}

static Value follow(const Step *path, CelEval *eval);

// A path inside another one is not charged for its own start.
static Value run_nested(const Step *step, CelEval *eval) {
    return step->run == run_path || step->run == run_has ? follow(step, eval)
                                                         : step_run(step, eval);
}

static Value computed_key(const Qualifier *qualifier, CelEval *eval) {
    Value key = run_nested(qualifier->compute, eval);
    if (cel_is_error(key) || step_is_key_kind(key))
        return key;
    return cel_error(eval, "invalid qualifier type: %s", cel_go_type_name(key));
}

// After the first optional step, or from an optional start, all later steps are optional too.
static Value qualify(const Step *path, CelEval *eval, Value value) {
    bool optional = value.kind == VALUE_OPTIONAL;
    if (optional && !value.items)
        return value;
    if (optional)
        value = *value.items;
    for (size_t i = 0; i < path->qualifiers.len; i++) {
        const Qualifier *qualifier = &path->qualifiers.items[i];
        Value key = qualifier->compute ? computed_key(qualifier, eval) : qualifier->key;
        Value found = cel_is_error(key) ? key : find(eval, value, key);
        optional = optional || qualifier->optional;
        if (optional && (!value_exists(found) || cel_is_error(found)))
            return value_exists(found) ? found : cel_none();
        eval->cost++;
        if (cel_is_error(found))
            return found;
        if (qualifier->test)
            found = optional ? value_null() : value_bool(value_exists(found));
        if (!value_exists(found))
            return not_found(eval, value, key);
        value = found;
    }
    return optional ? cel_some(eval, value) : value;
}

static Value read_variable(const Step *path, CelEval *eval) {
    Value value = eval->variables ? eval->variables[path->slot] : NO_VALUE;
    if (!value_exists(value) && eval->resolve)
        value = eval->resolve(eval, path->slot);
    if (value_exists(value))
        return value;
    return cel_error(eval, "no such attribute(s): %.*s", STR_ARG(path->expr->name));
}

static Value choose_branch(const Step *path, CelEval *eval) {
    Value condition = step_run(path->args[0], eval);
    if (condition.kind != VALUE_BOOL)
        return step_not_bool(condition);
    return run_nested(path->args[condition.boolean ? 1 : 2], eval);
}

static Value read_root(const Step *path, CelEval *eval) {
    switch (path->root) {
    case ROOT_VARIABLE:
        return read_variable(path, eval);
    case ROOT_UNWRAPPED:
        eval->cost += eval->locals[path->slot + 1].uinteger;
        eval->locals[path->slot + 1].uinteger = 0;
        return eval->locals[path->slot];
    case ROOT_LOCAL:
        return eval->locals[path->slot];
    case ROOT_VALUE:
        return step_run(path->args[0], eval);
    default:
        return choose_branch(path, eval);
    }
}

static Value follow(const Step *path, CelEval *eval) {
    Value root = read_root(path, eval);
    return path->qualifiers.len == 0 || cel_is_error(root) ? root : qualify(path, eval, root);
}

Value run_path(const Step *step, CelEval *eval) {
    return step_charge(eval, step->root != ROOT_CONDITIONAL, follow(step, eval));
}

Value run_has(const Step *step, CelEval *eval) {
    Value result = follow(step, eval);
    // The test itself is free. Elsewhere that cancels the cost of the path's start.
    eval->cost -= step->root == ROOT_CONDITIONAL && eval->cost > 0;
    return step_charge(eval, 0, result.kind == VALUE_OPTIONAL ? value_bool(result.items) : result);
}
