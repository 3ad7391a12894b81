// cel/lib/lookups.h: lookups, which are the calls that ask the host for other objects. usher.get
// and usher.list are here, and other libraries build theirs from the same parts.
//
// What a lookup reads must be a constant, so everything that an expression can ask for is known
// when the policy is loaded. That tells `serve` what to watch, and which RBAC permissions it needs.
#pragma once

#include "base/diag.h"
#include "cel/ast.h"
#include "cel/eval.h"

// The checker makes one for each call, which is CelExpr.lookup. In that one `name` is empty, and
// `namespace_name` is set only if it is a constant. The host is given a copy that has both.
struct CelLookup {
    Str group, version;
    Str kind, resource; // a call gives one of the two; `resource` is the plural
    Value selector;     // as data/selector.h holds it; absent if there is none
    Str selector_text;  // the selector in canonical form; empty if there is none
    Str namespace_name; // empty for all namespaces, and for a cluster-scoped kind
    bool by_name;
    Str name;

    // The call has no argument for the namespace, and means that of its policy.
    bool is_in_own_namespace;
    // It behaves as a request to the API server does: a name in the wrong scope is not found, the
    // request's own Namespace always is, and a list is the `items` of an object.
    bool acts_as_request;
    const CelExpr *namespace_argument, *name_argument; // NULL where the call has none
};

typedef VEC(CelLookup) CelLookupVec;

// Appends the lookups that a checked tree makes. They point into the tree. Fails only if the arena
// is full.
MUST_USE bool cel_find_lookups(Arena *arena, const CelExpr *tree, CelLookupVec *out, Diag *diag);

// ---- For libraries ----

// These check an argument and store it in *out. A failure has no span.
MUST_USE bool cel_lookup_read_api_version(Str text, CelLookup *out, Diag *diag);
MUST_USE bool cel_lookup_read_kind(Arena *arena, Str text, CelLookup *out, Diag *diag);
MUST_USE bool cel_lookup_read_namespace(Str text, CelLookup *out, Diag *diag);

void cel_lookup_set_selector(Arena *arena, Value selector, CelLookup *out);

// The `cost` of a lookup's overload.
uint64_t cel_lookup_cost(const Value *args, size_t count);

// Gives the list of objects that the host finds, and charges for each. The text of an error that
// the host gives starts with `lead`.
Value cel_lookup_run(CelEval *eval, const CelLookup *lookup, const char *lead);
