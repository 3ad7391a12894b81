// scan/left_alone.h: the objects that no background work touches by default. They neither trigger a
// policy, nor are they created, changed or deleted.
#pragma once

#include "policy/dialect/engine_exclusions.h"
#include "policy/policy.h"

typedef struct {
    // Those of PolicyOptions, which in an installation include usher's own namespace.
    const StrVec *excluded_namespaces;
    // What the policy's own engine shields. NULL if the installation ignores such exclusions.
    const EngineExclusions *engine;
} LeftAlone;

LeftAlone left_alone_for(const PolicySet *set, const Policy *policy,
                         bool applies_engine_exclusions);

// Says why the object is left alone, in a few words with no full stop, or gives NULL. A Namespace
// counts as being in itself.
const char *left_alone_reason(LeftAlone rules, const KindInfo *kind, Str namespace_name, Str name);
