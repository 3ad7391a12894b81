// cel/eval.h: the state of one evaluation, and what library functions may do with it.
//
// Evaluation is pure. Whatever it needs from outside comes through the CelHost. If the host does
// not have an answer yet, the evaluation stops, and the caller runs it again later.
#pragma once

#include "cel/value.h"

// The API server's cost limit for one expression.
#define CEL_COST_LIMIT 1000000

// The API server's cost model does not charge for some work: `==` on trees, `in` on a dyn list, and
// size() of a string. The API server relies on the request's deadline to end such work. The
// evaluator has no clock, so it counts that work in steps instead. A step is about one comparison
// or 16 bytes read, and this many steps take a few seconds at most.
#define CEL_STEP_LIMIT 100000000
#define CEL_BYTES_PER_STEP 16

// Why an evaluation stopped early. Unlike an ordinary error, `||` and `&&` never absorb these.
typedef enum {
    CEL_RUNNING,
    CEL_OVER_BUDGET,
    CEL_OVER_STEP_LIMIT,
    CEL_OUT_OF_MEMORY,
    CEL_CANCELLED, // the caller stopped the evaluation, and will not use its result
} CelStop;

typedef struct CelLookup CelLookup; // see cel/lib/lookups.h

// What an evaluation can ask of the outside world. Any of the functions may be NULL.
typedef struct {
    void *self;
    // Answers the `spec` of a SubjectAccessReview with its `status`: {allowed, reason,
    // evaluationError}, or with an error. If `allowed` is null, reading it gives the
    // evaluationError as an error.
    Value (*review_access)(void *self, Arena *arena, Value spec);
    // The TZif file of an IANA zone, or empty if there is no such zone.
    Str (*time_zone)(void *self, Str name);
    // The list of objects that a lookup finds, or an error.
    Value (*look_up)(void *self, Arena *arena, const CelLookup *lookup);
    // A text for seeding random values. It differs at each call and for each request, but an
    // evaluation that is run again gets the same series. It need not be secret.
    Str (*nonce)(void *self, Arena *arena);
    // Like `review_access`, but a review that could not be made is always an error.
    Value (*post_access_review)(void *self, Arena *arena, Value spec);
    // What a registry says about the image that `reference` names, as a map; or an error.
    Value (*image_metadata)(void *self, Arena *arena, Str reference);
    const struct CelGenerator *generator; // set only while a policy that generates objects runs
    Value now;                            // a timestamp; may be absent
} CelHost;

// The caller sets the members from `arena` to `context`, and leaves the others zero.
struct CelEval {
    Arena *arena;
    const CelHost *host; // may be NULL
    uint64_t cost_limit;
    // One value for each variable of the environment. If a value is absent and `resolve` is set,
    // `resolve` is called to compute it.
    const Value *variables;
    Value (*resolve)(CelEval *eval, size_t variable);
    void *context; // for `resolve` and for the hooks of the caller's own types

    uint64_t cost, steps;
    CelStop stop;
    const void *prepared; // during a call: the output of the overload's `prepare`, or NULL
    Value *locals;
};

// Stops the evaluation, and returns an error with the code CEL_ERROR_STOPPED that says why.
Value cel_stop(CelEval *eval, CelStop reason);

static inline Value cel_no_memory(CelEval *eval) {
    return cel_stop(eval, CEL_OUT_OF_MEMORY);
}

// Adds to the cost. If this returns false, the caller returns cel_stop(eval, CEL_OVER_BUDGET).
MUST_USE bool cel_charge(CelEval *eval, uint64_t cost);

// Counts work that has no cost against CEL_STEP_LIMIT. If this returns false, the evaluation has
// stopped, and the caller may return any result.
static inline bool cel_count_steps(CelEval *eval, uint64_t steps) {
    eval->steps += steps;
    if (eval->steps > CEL_STEP_LIMIT)
        cel_stop(eval, CEL_OVER_STEP_LIMIT);
    return eval->steps <= CEL_STEP_LIMIT;
}

// Counts the steps of reading `value`, if it is a string or bytes.
static inline bool cel_count_text_steps(CelEval *eval, Value value) {
    return cel_count_steps(eval, value_str(value).len / CEL_BYTES_PER_STEP);
}

// Counts the steps of visiting every entry of the lists and maps in `value`.
bool cel_count_tree_steps(CelEval *eval, Value value);

// The size that costs are computed from: the number of code points, bytes, items or members. It is
// 1 for any other value, unless the value's type has a `cost_size`.
uint64_t cel_cost_size(Value value);

// size * factor, rounded up. It is computed in doubles, as in the API server.
uint64_t cel_cost_scale(uint64_t size, double factor);

// a * b, or UINT64_MAX if that overflows.
uint64_t cel_cost_product(uint64_t a, uint64_t b);

// The cost of reading one character of a string.
#define CEL_SCAN_FACTOR 0.1

// The usual cost of reading a string once: a tenth of the size of args[0].
uint64_t cel_cost_scan(const Value *args, size_t count);
