// cel/eval.h: the state of one evaluation, and what library functions may do with it.
//
// Evaluation is pure. Whatever it needs from outside comes through the host.
#pragma once

#include "cel/value.h"

// The API server's limit for one expression.
#define CEL_COST_LIMIT 1000000

// Its cost model leaves some work unpaid: `==` on trees, `in` on a dyn list, size() of a string.
// There the request's deadline ends such work. Here there is no clock, so it is counted in steps,
// each about one comparison or 16 bytes read. This many take a few seconds at most.
#define CEL_STEP_LIMIT 100000000
#define CEL_BYTES_PER_STEP 16

// Why an evaluation was cut short. Unlike an error, nothing absorbs these.
typedef enum {
    CEL_RUNNING,
    CEL_OVER_BUDGET,
    CEL_OVER_STEP_LIMIT,
    CEL_OUT_OF_MEMORY,
    CEL_CANCELLED, // by the caller, who will not use the result
} CelStop;

typedef struct CelLookup CelLookup; // see cel/lib/lookups.h

// Any function may be NULL.
typedef struct {
    void *self;
    // Answers the `spec` of a SubjectAccessReview with its `status`: {allowed, reason,
    // evaluationError}, or with an error.
    Value (*review_access)(void *self, Arena *arena, Value spec);
    // The TZif file of an IANA zone, or empty if there is no such zone.
    Str (*time_zone)(void *self, Str name);
    // The list of objects that a lookup finds, or an error.
    Value (*look_up)(void *self, Arena *arena, const CelLookup *lookup);
    Value now; // a timestamp; may be absent
} CelHost;

// Set the first group of members and leave the rest zero.
struct CelEval {
    Arena *arena;
    const CelHost *host; // may be NULL
    uint64_t cost_limit;
    // One for each variable of the environment. For an absent one, `resolve` is asked, if set.
    const Value *variables;
    Value (*resolve)(CelEval *eval, size_t variable);
    void *context; // for `resolve` and for the hooks of the caller's own types

    uint64_t cost, steps;
    CelStop stop;
    const void *prepared; // during a call: what the overload's `prepare` made, or NULL
    Value *locals;
};

// Stops the evaluation, and returns the error that says why.
Value cel_stop(CelEval *eval, CelStop reason);

static inline Value cel_no_memory(CelEval *eval) {
    return cel_stop(eval, CEL_OUT_OF_MEMORY);
}

// Adds to the cost. Once that gives false, return cel_stop(eval, CEL_OVER_BUDGET).
MUST_USE bool cel_charge(CelEval *eval, uint64_t cost);

// Counts unpaid work. Once that gives false the evaluation has stopped, and any result will do.
static inline bool cel_count_steps(CelEval *eval, uint64_t steps) {
    eval->steps += steps;
    if (eval->steps > CEL_STEP_LIMIT)
        cel_stop(eval, CEL_OVER_STEP_LIMIT);
    return eval->steps <= CEL_STEP_LIMIT;
}

// The same, for reading `value` if it is a string or bytes.
static inline bool cel_count_text_steps(CelEval *eval, Value value) {
    return cel_count_steps(eval, value_str(value).len / CEL_BYTES_PER_STEP);
}

// The same, for visiting every entry of its lists and maps.
bool cel_count_tree_steps(CelEval *eval, Value value);

// The size that costs are reckoned from: code points, bytes, items or members; else mostly 1.
uint64_t cel_cost_size(Value value);

// The product, rounded up, computed in doubles as the API server computes it.
uint64_t cel_cost_scale(uint64_t size, double factor);

// The product, or UINT64_MAX if that overflows.
uint64_t cel_cost_product(uint64_t a, uint64_t b);

// The usual cost of reading a string once: a tenth of the size of args[0].
uint64_t cel_cost_scan(const Value *args, size_t count);
