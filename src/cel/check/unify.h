// cel/check/unify.h: type variables, and when one type fits another. Private to the checker.
//
// The rules are the API server's, loose ends included, because they decide which policies load:
// dyn fits everything, null fits named types, and a variable that meets a vaguer type widens to it.
#pragma once

#include "cel/type.h"

typedef struct CelTypeVariable CelTypeVariable;

typedef struct {
    CelTypeVariable *variable;
    const CelType *before;
} CelTypeChange;

// Start from {.arena = arena}.
typedef struct {
    Arena *arena;
    VEC(CelTypeChange) trail; // to take back the bindings of an attempt that failed
    size_t steps;
} CelUnifier;

// A type can double in size at each level of an expression, so the work is limited.
bool unify_gave_up(const CelUnifier *unifier);

const CelType *unify_fresh(CelUnifier *unifier);

// A type from a table, with fresh variables for CEL_A and CEL_B. `variables` starts as two NULLs,
// and is shared by the types of one signature.
const CelType *unify_instantiate(CelUnifier *unifier, const CelType *type,
                                 const CelType *variables[2]);

// Whether each of `have` fits its partner in `want`. Variables are bound only if all do.
bool unify_all(CelUnifier *unifier, const CelType *const *have, const CelType *const *want,
               size_t count);

static inline bool unify(CelUnifier *unifier, const CelType *have, const CelType *want) {
    return unify_all(unifier, &have, &want, 1);
}

// The type that covers two entries of a literal. `so_far` may be NULL.
const CelType *unify_join(CelUnifier *unifier, const CelType *so_far, const CelType *next);

// The type with bound variables filled in. With `finish`, the others become dyn.
const CelType *unify_resolve(CelUnifier *unifier, const CelType *type, bool finish);
