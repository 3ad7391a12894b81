// Macros. The API server expands each macro into a fold over an accumulator. This file matches that
// expansion in its costs, and in which error is reported if there are several.
#include "cel/origin.h"
#include "cel/run/step.h"
#include "data/build.h"

typedef struct {
    const CelStep *step;
    CelEval *eval;
    Value range;
    size_t done;
} Loop;

// Binds the variables to the next entry. False at the end, or if the evaluation has stopped.
static inline bool next_entry(Loop *loop) {
    if (loop->done == loop->range.len || loop->eval->stop || !cel_count_steps(loop->eval, 1))
        return false;
    Value *variables = &loop->eval->locals[loop->step->slot];
    size_t at = loop->done++;
    if (loop->range.kind == VALUE_MAP) {
        variables[0] = loop->range.members[at].key;
        variables[1] = loop->range.members[at].value;
    } else {
        variables[1] = loop->range.items[at];
        variables[0] = loop->step->expr->loop_names[1].len ? value_int((int64_t)at) : variables[1];
    }
    return true;
}

static Value run_body(const Loop *loop, unsigned cost) {
    return step_charge(loop->eval, cost, step_run(loop->step->args[2], loop->eval));
}

// Whether `test` is true, or is NULL. An error from `test` replaces any earlier error in *error.
static bool holds(const Loop *loop, const CelStep *test, Value *error) {
    Value result = test ? step_run(test, loop->eval) : value_bool(true);
    if (result.kind != VALUE_BOOL)
        *error = step_not_bool(result);
    return value_is_true(result);
}

// `all` ends at the first false, and `exists` at the first true.
static Value search(Loop *loop, bool decisive) {
    unsigned cost_of_test = decisive ? 3 : 2;
    Value result = value_bool(!decisive);
    while (next_entry(loop)) {
        Value term = run_body(loop, cost_of_test + 1);
        if (term.kind == VALUE_BOOL && term.boolean == decisive)
            return step_charge(loop->eval, loop->done < loop->range.len ? cost_of_test : 0, term);
        if (term.kind != VALUE_BOOL && !cel_is_error(result))
            result = step_not_bool(term);
    }
    return result;
}

static Value exists_one(Loop *loop) {
    Value error = NO_VALUE;
    size_t count = 0;
    while (next_entry(loop)) {
        if (holds(loop, loop->step->args[2], &error)) {
            step_charge(loop->eval, 2, NO_VALUE);
            count++;
        }
    }
    return step_charge(loop->eval, 1, value_exists(error) ? error : value_bool(count == 1));
}

static Value filter(Loop *loop) {
    ListBuilder kept = {.arena = loop->eval->arena};
    Value error = NO_VALUE;
    while (next_entry(loop))
        if (holds(loop, loop->step->args[2], &error))
            list_add(&kept,
                     step_charge(loop->eval, COST_OF_LIST + 3,
                                 step_repacked(loop->eval, loop->eval->locals[loop->step->slot])));
    return value_exists(error) ? error : list_finish(&kept);
}

static Value map_to_list(Loop *loop) {
    bool constant = loop->step->args[2]->run == run_constant;
    ListBuilder items = {.arena = loop->eval->arena};
    Value error = NO_VALUE;
    while (next_entry(loop)) {
        if (!holds(loop, loop->step->args[1], &error))
            continue;
        Value item = run_body(loop, constant ? 2 : COST_OF_LIST + 2);
        if (cel_is_error(item) && !value_exists(error))
            error = item;
        list_add(&items, item);
    }
    return value_exists(error) ? error : list_finish(&items);
}

// Returns an error if `value` is one or the key already exists, else an absent value.
static Value insert_new(CelEval *eval, MapBuilder *map, Value key, Value value) {
    if (cel_is_error(value))
        return value;
    cel_count_text_steps(eval, key);
    if (value_exists(map_find(map, key)))
        return cel_error(eval, "insert failed: key %.*s already exists",
                         STR_ARG(cel_go_text(eval->arena, key)));
    map_put(map, key, value);
    return NO_VALUE;
}

static Value insert_all(CelEval *eval, MapBuilder *map, Value entries) {
    if (cel_is_error(entries))
        return entries;
    if (entries.kind != VALUE_MAP)
        return cel_no_overload_for(eval, "cel.@mapInsert", (Value[]){value_empty_map(), entries},
                                   2);
    Value error = NO_VALUE;
    for (size_t i = 0; i < entries.len && !value_exists(error); i++)
        error = insert_new(eval, map, entries.members[i].key, entries.members[i].value);
    return error;
}

static Value map_to_map(Loop *loop, bool by_entries) {
    CelEval *eval = loop->eval;
    MapBuilder map = {.arena = eval->arena};
    Value error = NO_VALUE;
    while (next_entry(loop)) {
        if (!holds(loop, loop->step->args[1], &error))
            continue;
        if (value_exists(error) && by_entries)
            run_body(loop, 2);
        else if (value_exists(error))
            step_charge(eval, 1, NO_VALUE);
        else if (by_entries)
            error = insert_all(eval, &map, run_body(loop, 2));
        else
            error = insert_new(eval, &map, eval->locals[loop->step->slot], run_body(loop, 3));
    }
    return value_exists(error) ? error : map_finish(&map);
}

static Value sort_by(Loop *loop) {
    Value keys = step_charge(loop->eval, 2, map_to_list(loop));
    if (loop->eval->stop)
        return keys;
    return step_call(loop->step, loop->eval, (Value[CEL_MAX_ARGS]){loop->range, keys}, 2);
}

// The cost so far, plus what the enclosing optMap variables will add when they are first used.
static uint64_t committed_cost(const CelStep *loop, const CelEval *eval) {
    uint64_t cost = eval->cost;
    for (const CelStep *outer = loop->unwrapping; outer; outer = outer->unwrapping)
        cost += eval->locals[outer->slot + 1].uinteger;
    return cost;
}

// The API server's expansion evaluates the optional a second time when its value is first used, so
// that cost is saved here and charged then.
static Value map_optional(const CelStep *step, CelEval *eval) {
    uint64_t before = committed_cost(step, eval);
    Value optional = step_charge(eval, 1, step_run(step->args[0], eval));
    if (cel_is_error(optional))
        return optional;
    if (optional.kind != VALUE_OPTIONAL)
        return cel_no_overload_for(eval, "hasValue", &optional, 1);
    if (!optional.items)
        return step_charge(eval, 1, optional);
    eval->locals[step->slot] = *optional.items;
    eval->locals[step->slot + 1] = cel_uint(committed_cost(step, eval) - before);
    Value result = step_run(step->args[2], eval);
    if (step->expr->loop == CEL_LOOP_OPT_FLAT_MAP)
        return result;
    return step_charge(eval, 1, cel_is_error(result) ? result : cel_some(eval, result));
}

static Value fold(Loop *loop) {
    CelLoopKind kind = loop->step->expr->loop;
    switch (kind) {
    case CEL_LOOP_ALL:
    case CEL_LOOP_EXISTS:
        return search(loop, kind == CEL_LOOP_EXISTS);
    case CEL_LOOP_EXISTS_ONE:
        return exists_one(loop);
    case CEL_LOOP_FILTER:
        return filter(loop);
    case CEL_LOOP_MAP:
        return map_to_list(loop);
    case CEL_LOOP_SORT_BY:
        return sort_by(loop);
    default:
        return map_to_map(loop, kind == CEL_LOOP_TRANSFORM_ENTRIES);
    }
}

Value run_loop(const CelStep *step, CelEval *eval) {
    if (cel_loop_unwraps(step->expr))
        return map_optional(step, eval);
    Loop loop = {step, eval, step_run(step->args[0], eval)};
    if (cel_is_error(loop.range))
        return loop.range;
    if (value_is_collection(loop.range)) {
        Value result = step_charge(eval, 1, cel_with_origin(fold(&loop), CEL_BUILT));
        return eval->stop ? cel_stop(eval, eval->stop) : result;
    }
    if (step->expr->loop_names[1].len)
        return cel_error(eval, "unsupported comprehension range type: %s",
                         cel_go_type_name(loop.range));
    return cel_error(eval, "got '%s', expected iterable type", cel_go_type_name(loop.range));
}

// An error is bound like any other value, so it matters only if the body reads the variable.
Value run_bind(const CelStep *step, CelEval *eval) {
    Value value = step_run(step->args[0], eval);
    if (eval->stop)
        return cel_stop(eval, eval->stop);
    eval->locals[step->slot] = value;
    return step_charge(eval, 1, step_run(step->args[2], eval));
}
