// cel/lib/lookups.h: usher.get and usher.list, which ask the host for other objects.
//
// Their kind and selector are literals, so what an expression can ask for is known at load: that
// is what a server watches, and what it needs the right to read.
#pragma once

#include "base/diag.h"
#include "cel/ast.h"
#include "cel/eval.h"

struct CelLookup {
    Str group, version, kind;
    Value selector;     // as data/selector.h holds it; absent if there is none
    Str selector_text;  // the same, respelt in one way; empty if there is none
    Str namespace_name; // empty for all, and for a cluster-scoped kind
    bool by_name;
    Str name;
};

typedef VEC(CelLookup) CelLookupVec;

// Appends the lookups of a checked tree, with no name, and with a namespace only where that is a
// literal. They live in `arena` and point into the tree. Fails only if the arena is full.
MUST_USE bool cel_find_lookups(Arena *arena, const CelExpr *tree, CelLookupVec *out, Diag *diag);
