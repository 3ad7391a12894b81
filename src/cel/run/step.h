// cel/run/step.h: a compiled expression is a tree of steps, each with the function that runs it.
// Private to cel/.
//
// Steps charge the same costs as the API server, which follow from how cel-go plans a program: a
// chain of selections is one step, and constant lists, maps and conversions cost nothing.
#pragma once

#include "cel/function.h"

typedef struct CelStep CelStep;
typedef Value (*CelStepRun)(const CelStep *step, CelEval *eval);

// One selection or index in a path.
typedef struct {
    Value key;              // set if the key is constant
    const CelStep *compute; // computes the key if it is not constant
    bool optional;          // .?f or [?i]
    bool test;              // the last selection in a has()
} CelQualifier;

typedef enum {
    ROOT_VARIABLE, // `slot`
    ROOT_LOCAL,    // `slot`
    // `slot`, an optMap's variable; the next slot holds the cost of its first use.
    ROOT_UNWRAPPED,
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

    // For a path: a root, followed by selections and indexes.
    CelPathRoot root;
    size_t slot;
    VEC(CelQualifier) qualifiers;

    // For a loop: the innermost optMap or optFlatMap whose body contains the loop.
    const CelStep *unwrapping;

    // For a call: its one overload, or all the overloads that run-time dispatch chooses from.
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

// The error to return when a bool is needed and `value` is not a bool.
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
// Imitates a quirk of the API server. When a path or a branch starts from an optional, cel-go
// converts the optional's contents to a Go value and back. That flattens nested optionals, and
// turns the values of most libraries into errors.
Value step_repacked(CelEval *eval, Value optional);

// call.c
Value run_constant(const CelStep *step, CelEval *eval);
Value run_call(const CelStep *step, CelEval *eval);
Value run_and(const CelStep *step, CelEval *eval);
Value run_or(const CelStep *step, CelEval *eval);
Value run_optional_or(const CelStep *step, CelEval *eval);
Value run_optional_or_value(const CelStep *step, CelEval *eval);
Value run_in_constants(const CelStep *step, CelEval *eval); // the keys of `constant` are the set
// Dispatches to one of the step's overloads, with arguments that are already evaluated.
Value step_call(const CelStep *step, CelEval *eval, const Value *args, size_t count);

// construct.c
Value run_list(const CelStep *step, CelEval *eval);
Value run_map(const CelStep *step, CelEval *eval);
Value run_struct(const CelStep *step, CelEval *eval);

// loop.c
Value run_loop(const CelStep *step, CelEval *eval);
Value run_bind(const CelStep *step, CelEval *eval);
