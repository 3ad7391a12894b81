// policy/dialect/kyverno/background/origins.h: finds out at load where the value of an expression
// can come from, and so which kinds of object a policy can write.
//
// The search follows variables, local names, fields, branches and the macros that build lists. It
// does not tell a list or an optional from what it holds. What it finds only has to be right for
// the policies that people write: policy_may_write stops any object that it did not foresee.
#pragma once

#include "policy/background.h"

// The loops around an expression, innermost first.
typedef struct OriginScope {
    const struct OriginScope *outer;
    const CelExpr *loop;
} OriginScope;

typedef enum {
    ORIGIN_TEXT,      // `text`
    ORIGIN_MAP,       // the map literal `expr`, in `scope`
    ORIGIN_LOOKUP,    // what the call `expr` finds
    ORIGIN_TRIGGER,   // the request's object
    ORIGIN_NAMESPACE, // the request's Namespace
} OriginType;

typedef struct {
    OriginType type;
    // For the last three types: if this is not empty, the value is that field of the object.
    Str text;
    const CelExpr *expr;
    const OriginScope *scope;
} Origin;

typedef VEC(Origin) OriginVec;

// Set the first four members. The functions below return false if they cannot tell, or if the arena
// is full.
typedef struct {
    Arena *arena;
    const Policy *policy;
    PolicyAccess access; // the role and the verbs of what is added
    PolicyAccessVec *out;

    size_t steps, depth;
} OriginSearch;

// Appends the origins of the expression's value.
MUST_USE bool origins_find(OriginSearch *search, const CelExpr *expr, const OriginScope *scope,
                           OriginVec *out);

// Adds an access to each kind that these two fields can name. `namespaces` are the origins of the
// objects' namespace, and NULL stands for any.
MUST_USE bool origins_add_kinds(OriginSearch *search, const OriginVec *api_versions,
                                const OriginVec *kinds, const OriginVec *namespaces);

// The same, for an expression that gives objects or Lists of them.
MUST_USE bool origins_add_objects(OriginSearch *search, const CelExpr *expr,
                                  const OriginScope *scope, const OriginVec *namespaces);

// The same, for each call of generator.Apply in the expression.
MUST_USE bool origins_add_applied(OriginSearch *search, const CelExpr *expr,
                                  const OriginScope *scope);
