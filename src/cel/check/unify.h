// cel/check/unify.h: type unification: type variables, and when one type is assignable to another.
// Private to the checker.
//
// The rules are the API server's, quirks included, because they decide which policies load: dyn
// fits everything, null fits named types, and a variable that is unified with a more general type
// widens to that type.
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
    VEC(CelTypeChange) trail; // records bindings, so that a failed attempt can be undone
    size_t steps;
} CelUnifier;

// Whether the step limit or the memory limit was reached. The work is limited because a type can
// double in size at each level of an expression.
bool unify_gave_up(const CelUnifier *unifier);

const CelType *unify_fresh(CelUnifier *unifier);

// Copies a type from an overload's signature, with fresh type variables for CEL_A and CEL_B.
// `variables` starts as two NULLs, and is shared by all the types of one signature.
const CelType *unify_instantiate(CelUnifier *unifier, const CelType *type,
                                 const CelType *variables[2]);

// Whether each type in `have` fits the type at the same index in `want`. Type variables are bound
// only if all of them fit.
bool unify_all(CelUnifier *unifier, const CelType *const *have, const CelType *const *want,
               size_t count);

static inline bool unify(CelUnifier *unifier, const CelType *have, const CelType *want) {
    return unify_all(unifier, &have, &want, 1);
}

// The common type of a literal's earlier entries and its next entry. `so_far` may be NULL.
const CelType *unify_join(CelUnifier *unifier, const CelType *so_far, const CelType *next);

// The type with its bound variables substituted. With `finish`, unbound variables become dyn.
const CelType *unify_resolve(CelUnifier *unifier, const CelType *type, bool finish);
