// Variables, selections, indexes and conditionals.
#include "cel/origin.h"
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

Value step_repacked(CelEval *eval, Value optional) {
    if (optional.kind != VALUE_OPTIONAL || !optional.items || optional.items->kind < VALUE_OPTIONAL)
        return optional;
    Value inner = *optional.items;
    while (inner.kind == VALUE_OPTIONAL)
        inner = inner.items ? *inner.items : value_null();
    const char *wrapped =
        cel_is_error(inner) ? "*errors.errorString" : cel_type_of(inner)->go_wrapped;
    if (wrapped)
        inner = cel_error(eval, "unsupported conversion to ref.Val: (%s)%.*s", wrapped,
                          STR_ARG(cel_go_text(eval->arena, inner)));
    return cel_some(eval, inner);
}

static Value follow(const CelStep *path, CelEval *eval);

static bool is_path(const CelStep *step) {
    return step->run == run_path || step->run == run_has;
}

// Runs a step that is part of a path. A nested path is not charged for its root.
static Value run_nested(const CelStep *step, CelEval *eval) {
    return is_path(step) ? follow(step, eval) : step_repacked(eval, step_run(step, eval));
}

// The Go type that the API server's error names. A value read from an object is still a plain Go
// value, not a CEL value, when it is used as a key.
static const char *key_type_name(const CelStep *step, Value key) {
    if (!is_path(step) || step->root != ROOT_VARIABLE || key.kind > VALUE_MAP || cel_is_built(key))
        return cel_go_type_name(key);
    return key.kind == VALUE_NULL   ? "<nil>"
           : key.kind == VALUE_LIST ? "[]interface {}"
                                    : "map[string]interface {}";
}

static Value computed_key(const CelQualifier *qualifier, CelEval *eval) {
    Value key = run_nested(qualifier->compute, eval);
    cel_count_text_steps(eval, key);
    if (cel_is_error(key) || step_is_key_kind(key))
        return key;
    return cel_error(eval, "invalid qualifier type: %s", key_type_name(qualifier->compute, key));
}

// Applies the path's selections and indexes to `value`. If `value` is an optional, or once a
// selection is optional, all later selections are optional too.
static Value qualify(const CelStep *path, CelEval *eval, Value value) {
    bool optional = value.kind == VALUE_OPTIONAL;
    if (optional && !value.items)
        return value;
    if (optional)
        value = *value.items;
    for (size_t i = 0; !cel_is_error(value) && i < path->qualifiers.len; i++) {
        const CelQualifier *qualifier = &path->qualifiers.items[i];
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
    return optional && !cel_is_error(value) ? cel_some(eval, value) : value;
}

static Value read_variable(const CelStep *path, CelEval *eval) {
    Value value = eval->variables ? eval->variables[path->slot] : NO_VALUE;
    if (!value_exists(value) && eval->resolve)
        value = eval->resolve(eval, path->slot);
    if (value_exists(value))
        return value;
    return cel_error(eval, "no such attribute(s): %.*s", STR_ARG(path->expr->name));
}

static Value choose_branch(const CelStep *path, CelEval *eval) {
    Value condition = step_run(path->args[0], eval);
    if (condition.kind != VALUE_BOOL)
        return step_not_bool(condition);
    return run_nested(path->args[condition.boolean ? 1 : 2], eval);
}

static Value read_root(const CelStep *path, CelEval *eval) {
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
    case ROOT_OPTIONAL_MACRO:
        return step_run(path->args[0], eval);
    default:
        return choose_branch(path, eval);
    }
}

static Value follow(const CelStep *path, CelEval *eval) {
    Value root = read_root(path, eval);
    if (root.kind == VALUE_OPTIONAL && path->root != ROOT_CONDITIONAL)
        root = step_repacked(eval, root);
    return path->qualifiers.len == 0 || cel_is_error(root) ? root : qualify(path, eval, root);
}

// Whether the path's root costs nothing, as a conditional does. The API server expands optMap and
// optFlatMap into conditionals.
static bool starts_free(const CelStep *path) {
    return path->root == ROOT_CONDITIONAL || path->root == ROOT_OPTIONAL_MACRO;
}

Value run_path(const CelStep *step, CelEval *eval) {
    return step_charge(eval, !starts_free(step), follow(step, eval));
}

Value run_has(const CelStep *step, CelEval *eval) {
    Value result = follow(step, eval);
    // In the API server, has() costs one less than the path. The path's root is not charged here,
    // which covers that unless the root was already free.
    eval->cost -= starts_free(step) && eval->cost > 0;
    return step_charge(eval, 0, result.kind == VALUE_OPTIONAL ? value_bool(result.items) : result);
}
