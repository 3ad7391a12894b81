// cel/lib/lookups.h: usher.get and usher.list, which ask the host for other objects.
//
// The kind and the selector of a lookup must be literals, so everything that an expression can ask
// for is known when the policy is loaded. That tells `serve` what to watch, and which RBAC
// permissions it needs.
#pragma once

#include "base/diag.h"
#include "cel/ast.h"
#include "cel/eval.h"

struct CelLookup {
    Str group, version, kind;
    Value selector;     // as data/selector.h holds it; absent if there is none
    Str selector_text;  // the selector in canonical form; empty if there is none
    Str namespace_name; // empty for all namespaces, and for a cluster-scoped kind
    bool by_name;
    Str name;
};

typedef VEC(CelLookup) CelLookupVec;

// Appends the lookups that a checked tree makes. `name` is left empty, and `namespace_name` is set
// only if it is a literal. The lookups live in `arena` and point into the tree. Fails only if the
// arena is full.
MUST_USE bool cel_find_lookups(Arena *arena, const CelExpr *tree, CelLookupVec *out, Diag *diag);
