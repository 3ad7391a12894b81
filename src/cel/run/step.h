// cel/run/step.h: a compiled expression is a tree of steps, each with the function that runs it.
// Private to cel/.
//
// Steps charge what the API server charges, which follows from how it builds its own programs:
// a chain of selections is one step, and constant lists, maps and conversions are no step at all.
#pragma once

#include "cel/function.h"

typedef struct CelStep CelStep;
typedef Value (*CelStepRun)(const CelStep *step, CelEval *eval);

// One selection or index in a path.
typedef struct {
    Value key;              // if it is constant
    const CelStep *compute; // if it is not
    bool optional;          // .?f or [?i]
    bool test;              // the last of a has()
} CelQualifier;

typedef enum {
    ROOT_VARIABLE,       // `slot`
    ROOT_LOCAL,          // `slot`
    ROOT_UNWRAPPED,      // `slot`, of optMap: the slot after it holds what its first use costs
    ROOT_VALUE,          // args[0]
    ROOT_CONDITIONAL,    // args[0] ? args[1] : args[2]
    ROOT_OPTIONAL_MACRO, // args[0], which is an optMap or an optFlatMap
} CelPathRoot;

struct CelStep {
    CelStepRun run;
    const CelStep **args;
    size_t arg_count;
    Value constant;
    const CelExpr *expr;

    // Of a path.
    CelPathRoot root;
    size_t slot;
    VEC(CelQualifier) qualifiers;

    // Of a loop: the nearest optMap that it stands in the body of.
    const CelStep *unwrapping;

    // Of a call: its one row, or all that run-time dispatch may choose from.
    VEC(const CelOverload *) rows;
    const void *prepared;
};

static inline Value step_run(const CelStep *step, CelEval *eval) {
    return step->run(step, eval);
}

// Adds a small cost, and gives `result` unless the evaluation must stop.
static inline Value step_charge(CelEval *eval, unsigned cost, Value result) {
    eval->cost += cost;
    if (eval->cost <= eval->cost_limit && !eval->arena->exhausted)
        return result;
    return cel_stop(eval, eval->arena->exhausted ? CEL_OUT_OF_MEMORY : CEL_OVER_BUDGET);
}

// What `value` becomes where a bool is needed, when it is not one.
static inline Value step_not_bool(Value value) {
    return cel_is_error(value) ? value : cel_no_overload();
}

#define COST_OF_LIST 10
#define COST_OF_MAP 30
#define COST_OF_STRUCT 40

// path.c
Value run_path(const CelStep *step, CelEval *eval);
Value run_has(const CelStep *step, CelEval *eval);
bool step_is_key_kind(Value key);
// Where a path or a branch starts from an optional, the API server takes the Go value out of it and
// makes a CEL value of that again. Optionals inside it are lost, and most libraries' values break.
Value step_repacked(CelEval *eval, Value optional);

// call.c
Value run_constant(const CelStep *step, CelEval *eval);
Value run_call(const CelStep *step, CelEval *eval);
Value run_and(const CelStep *step, CelEval *eval);
Value run_or(const CelStep *step, CelEval *eval);
Value run_optional_or(const CelStep *step, CelEval *eval);
Value run_optional_or_value(const CelStep *step, CelEval *eval);
Value run_in_constants(const CelStep *step, CelEval *eval); // `constant` has them as its keys
// Calls one of the step's rows on arguments that have been evaluated.
Value step_call(const CelStep *step, CelEval *eval, const Value *args, size_t count);

// construct.c
Value run_list(const CelStep *step, CelEval *eval);
Value run_map(const CelStep *step, CelEval *eval);
Value run_struct(const CelStep *step, CelEval *eval);

// loop.c
Value run_loop(const CelStep *step, CelEval *eval);
