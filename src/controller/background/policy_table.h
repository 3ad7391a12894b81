// controller/background/policy_table.h: what a reconciler keeps for each of its policies. An entry
// outlasts changes to other policies, so that those do not interrupt its work. It is stopped and
// started again when anything changes that its own work depends on.
#pragma once

#include "controller/background/background.h"
#include "controller/background/served.h"

// The first member of a reconciler's own struct.
typedef struct {
    const Policy *policy; // of the current BackgroundPolicies, or in `stop` of the previous ones
    BackgroundMode mode;  // never BACKGROUND_LEAVE
    Arena arena;          // holds the rest
    Str key;
    Str version; // a digest of the policy's spec and its mode
    ServedKindVec triggers, targets;

    Str inputs; // private: a digest of all that the work depends on
} PolicyEntry;

// Set the members before the private ones.
typedef struct {
    size_t entry_size;
    bool (*wants)(const Policy *policy);
    void (*start)(void *data, PolicyEntry *entry); // the rest of the entry is zero
    void (*stop)(void *data, PolicyEntry *entry);
    void *data;

    // Private.
    Arena arena;
    Value by_key; // maps to an index in `entries`
    VEC(PolicyEntry *) entries;
} PolicyTable;

// Call it in `on_policies_change`. It reports the policies whose kinds the cluster does not serve.
void policy_table_update(PolicyTable *table, Background *background);

// NULL if there is none.
PolicyEntry *policy_table_find(const PolicyTable *table, Str key);

// NULL past the last.
PolicyEntry *policy_table_at(const PolicyTable *table, size_t index);

void policy_table_close(PolicyTable *table);

// The `version` of an entry for this policy.
Str policy_entry_version(Arena *arena, const Policy *policy, BackgroundMode mode);
