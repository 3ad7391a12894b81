// List, map and struct literals.
#include "cel/lib/mutation.h"
#include "cel/lib/protobuf.h"
#include "cel/origin.h"
#include "cel/run/step.h"
#include "data/build.h"

// A literal with up to this many members collects them on the stack.
#define MAX_STACK_MEMBERS 8

// Evaluates entry `index`, and returns its value or an error. For `?x` the value is the optional
// itself. `key` is absent in a list.
static Value run_entry(const CelStep *step, CelEval *eval, size_t index, Value key) {
    Value value = step_run(step->args[index], eval);
    if (!step->expr->args[index]->optional_entry || cel_is_error(value) ||
        value.kind == VALUE_OPTIONAL)
        return value;
    Str text = cel_go_text(eval->arena, value);
    if (!value_exists(key))
        return cel_error(eval,
                         "cannot initialize optional list element from non-optional value %.*s",
                         STR_ARG(text));
    Str name = cel_go_text(eval->arena, key);
    return cel_error(eval, "cannot initialize optional entry '%.*s' from non-optional value %.*s",
                     STR_ARG(name), STR_ARG(text));
}

// The value to store for an entry: absent for `?x` if x is none. An error inside an optional is
// stored like any other value.
static Value stored(const CelStep *step, size_t index, Value entry) {
    return step->expr->args[index]->optional_entry ? cel_optional_value(entry) : entry;
}

static Value build_list(const CelStep *step, CelEval *eval) {
    Value *items = ARENA_RAW(eval->arena, Value, step->arg_count);
    if (!items)
        return cel_no_memory(eval);
    size_t len = 0;
    for (size_t i = 0; i < step->arg_count; i++) {
        Value item = run_entry(step, eval, i, NO_VALUE);
        if (cel_is_error(item))
            return item;
        items[len] = stored(step, i, item);
        len += value_exists(items[len]);
    }
    return value_list(items, len);
}

// A later `?key: none` removes an earlier entry with that key, so members are applied in order.
static Value map_of_members(CelEval *eval, const Member *members, size_t count, bool with_gaps) {
    if (!with_gaps)
        return value_map(eval->arena, members, count);
    MapBuilder map = {.arena = eval->arena};
    for (size_t i = 0; i < count; i++)
        map_put(&map, members[i].key, members[i].value);
    return map_finish(&map);
}

static Value build_map(const CelStep *step, CelEval *eval) {
    size_t count = step->arg_count / 2;
    Member on_stack[MAX_STACK_MEMBERS];
    Member *members = count <= MAX_STACK_MEMBERS ? on_stack : ARENA_RAW(eval->arena, Member, count);
    if (!members)
        return cel_no_memory(eval);
    bool with_gaps = false;
    for (size_t i = 0; i < count; i++) {
        Value key = step_run(step->args[2 * i], eval);
        Value value = cel_is_error(key) ? key : run_entry(step, eval, 2 * i + 1, key);
        if (cel_is_error(value))
            return value;
        if (key.kind == VALUE_BYTES)
            return cel_unhashable();
        members[i] = (Member){key, stored(step, 2 * i + 1, value)};
        with_gaps = with_gaps || !value_exists(members[i].value);
    }
    return count ? map_of_members(eval, members, count, with_gaps) : value_empty_map();
}

Value run_list(const CelStep *step, CelEval *eval) {
    return step_charge(eval, COST_OF_LIST, cel_with_origin(build_list(step, eval), CEL_BUILT));
}

Value run_map(const CelStep *step, CelEval *eval) {
    return step_charge(eval, COST_OF_MAP, cel_with_origin(build_map(step, eval), CEL_BUILT));
}

Value run_struct(const CelStep *step, CelEval *eval) {
    const CelType *type = step->expr->value.ptr;
    Value result = build_map(step, eval);
    if (result.kind == VALUE_MAP)
        result = cel_protobuf_result(type) == type ? cel_struct_make(eval, type, result)
                                                   : cel_protobuf_make(eval, type, result);
    return step_charge(eval, COST_OF_STRUCT, result);
}
