// source/catalog.h: the policies that an installation's ConfigMaps hold.
//
// A ConfigMap with any error in it is broken as a whole, and its last good version stands in for
// it. Of two that define one name, the older keeps it and the other loses just that document.
// Pure. A catalog is immutable, lives in its arena and shares nothing with an earlier one.
#pragma once

#include "policy/policy.h"
#include "source/usher_config.h"

// Something to tell the owner of a ConfigMap.
typedef struct {
    Str config_map;
    bool is_error;
    Diag diag;
} SourceProblem;

typedef VEC(SourceProblem) SourceProblemVec;

typedef struct {
    UsherConfig config;
    const PolicySet *set;
    BoundPolicyVec bound; // in the order of the set
    SourceProblemVec problems;

    // Private. All are maps.
    Value good;      // from a ConfigMap's name to its last good data
    Value broken;    // from the name of each that is broken
    Value homes;     // from each document's kind and name to the name of its ConfigMap
    Value places[2]; // for validating and mutating: from catalog_member to a place in `bound`
} Catalog;

typedef struct {
    UsherConfig config;
    Value config_maps;       // a list; those that hold no policies are passed over
    const Catalog *previous; // may be NULL
    Str newcomer;            // a ConfigMap that counts as the youngest, or empty
} CatalogInput;

// Copies what it needs of the input. Fails only for want of memory.
MUST_USE bool catalog_load(Arena *arena, const CatalogInput *input, Catalog *out, Diag *diag);

bool catalog_is_invalid(const Catalog *catalog, Str config_map);

// The ConfigMap that a loaded policy or binding came from, or empty.
Str catalog_home(Arena *arena, const Catalog *catalog, bool mutating, bool is_binding, Str name);

// "POLICY/BINDING", which names a member of a group.
Str catalog_member(Arena *arena, Str policy, Str binding);

// NULL if it is not loaded.
const BoundPolicy *catalog_find(const Catalog *catalog, bool mutating, Str member);
