// controller/permissions/check.h: asks the API server which of the rights that policies need usher
// lacks. It belongs to the controlling thread.
//
// A right is an RBAC rule of one resource, with a `namespace` that is empty for all of them.
#pragma once

#include "data/build.h"
#include "facts/resolver.h"
#include "source/catalog.h"

// A list, or absent if the arena is full.
Value rights_needed(Arena *arena, const FactResolver *live, const PolicyNeeds *needs);

// The warning for one that is missing, with the rule to add.
Str rights_describe(Arena *arena, Value right);

// Appends that warning for the ConfigMap of each binding that needs one of the list `missing`.
void rights_blame(Arena *arena, const FactResolver *live, const Catalog *catalog, Value missing,
                  SourceProblemVec *out);

// Set the first four members and the arena of `missing`, and zero the rest.
typedef struct {
    KubeClient *client;
    Value rights;
    void (*done)(void *data);
    void *data;
    ListBuilder missing;
    bool has_failed; // so `missing` may be short
    KubeCall *call;  // to cancel; NULL once it is done

    // Private.
    size_t right, verb;
} RightsCheck;

// With nothing to ask, it is done before this returns.
void rights_check(RightsCheck *check);
