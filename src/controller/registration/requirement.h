// controller/registration/requirement.h: what each bound policy asks of the API server.
//
// A claim is JSON, so that it can be recorded beside the entries (controller/registration/state.h)
// and outlive a policy that no longer loads. It leaves out what NAME-config adds to every entry.
//
//   member                     "POLICY/BINDING"
//   from                       the ConfigMaps of the two
//   fails, reinvoked, exact    true, or left out
//   versions                   see webhook_rules_versions
//   rules, matchConditions     as in a webhook; the conditions only if they are safe there
//   namespaces, objects        the matchExpressions of the two selectors
//
// Pure; results live in the arena, which the caller checks.
#pragma once

#include "source/catalog.h"

// A list, ordered by member. `recorded` is the groups of the record. While a ConfigMap is broken,
// its recorded claims come before those of a last good version, which not every replica has.
Value claims_of(Arena *arena, const Catalog *catalog, bool mutating, Value recorded);

// The broken ConfigMap that is to blame if the claim's member is not loaded, or empty.
Str claim_broken_source(const Catalog *catalog, Value claim);

// Adds the terms of a selector to a list of matchExpressions, which is then sorted.
Value claim_add_terms(Arena *arena, Value terms, Value selector);

static inline Str claim_member(Value claim) {
    return value_text(claim, "member");
}

static inline bool claim_is(Value claim, const char *flag) {
    return value_is_true(value_field(claim, flag));
}
