// controller/registration/plan.h: from claims to groups, and to the webhook entry that calls each
// group.
//
// An entry's name depends on what its members have in common. Its path depends on who they are as
// well, so a path means the same policies to every replica, whichever has the newer ConfigMaps: the
// entries that the API server holds at any moment reach each policy exactly once.
// Pure; results live in the arena, which the caller checks.
#pragma once

#include "source/usher_config.h"
#include "source/well_known.h"

typedef struct {
    const UsherConfig *config;
    bool mutating;
    Str url;      // under which the API server calls usher; if empty, it calls the Service
    Value claims; // of controller/registration/requirement.h
    // A map from each member that may fail closed; the others are held back. If absent, all may.
    Value cleared;
} PlanInput;

typedef struct {
    Value groups;  // a map from the name of each to its claims
    Value entries; // the webhooks, with every default written out, but no caBundle
    bool holds_back;
} Plan;

Plan plan_make(Arena *arena, const PlanInput *input);

// The name of the group that an entry calls.
Str plan_group_of(Value entry);

// Whether any entry of the list fails closed.
bool plan_fails_closed(Value entries);

// The members that fail closed in a configuration now, as PlanInput.cleared takes them.
Value plan_closed_members(Arena *arena, Value recorded_groups, Value entries);

// For an API server that refuses a policy's conditions: the entry without them.
Value plan_without_pushed_conditions(Arena *arena, const UsherConfig *config, Value entry);

// For one that drops all conditions: the entry with none. Where "*" would take in too much, it
// lists groups instead, out of `served`, the reply to /apis.
Value plan_without_conditions(Arena *arena, const UsherConfig *config, Value entry, Value served);
