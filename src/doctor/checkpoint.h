// doctor/checkpoint.h: in-tree policies as evidence, and what they have in common with webhooks.
// A checkpoint is one webhook, or one policy under one binding. Nothing here does I/O.
#pragma once

#include "doctor/evidence.h"

// What a policy makes of ordinary objects: see doctor/rehearsal.h.
typedef struct {
    Had had;
    bool has_request;
    Request request; // one on which an expression fails, or else any that it takes in
    Str error;       // of that expression, as the API server words it; or empty
    DryRun dry_run;  // of the request
} Rehearsal;

typedef struct {
    Value document;
    Str name;
    MatchCriteria own;
    MatchCriteria criteria; // the policy's rules, and the selectors of both
    Fetched params;         // a list of what its paramRef finds, in any namespace that it may mean
    Rehearsal rehearsal;
} InTreeBinding;

typedef struct {
    Value document;
    Str name;
    bool mutating, fails_closed;
    bool examined;
    MatchCriteria criteria;
    Gvk param_kind; // empty if there is none
    VEC(InTreeBinding) bindings;
} InTreePolicy;

struct InTree {
    VEC(InTreePolicy) policies;
    VEC(Value) stray_bindings; // that name no policy
};

// From the four lists in the evidence. NULL if the arena is full.
InTree *in_tree_read(Arena *arena, const Evidence *evidence);

// For kubectl: "validatingadmissionpolicybinding".
Str in_tree_resource(Arena *arena, Value document);

typedef struct {
    const Hook *hook; // or else the other two
    const InTreePolicy *policy;
    const InTreeBinding *binding;
    const MatchCriteria *criteria;
    bool examined;
} Checkpoint;

typedef VEC(Checkpoint) CheckpointVec;

// Admission webhooks, then bound policies.
CheckpointVec checkpoints_of(Arena *arena, const Evidence *evidence);

// Whether they are two ways into the same thing, so that what one leaves out the other may take:
// bindings of one policy, or entries of one configuration that differ only in what they select.
bool checkpoints_are_kin(const Checkpoint *a, const Checkpoint *b);

// Whether a rule lists this served resource, for one of `operations` (1 << Operation, or-ed).
bool rule_covers(const MatchRule *rule, const KindInfo *kind, Str subresource, unsigned operations);
bool rules_cover(MatchRules rules, const KindInfo *kind, Str subresource, unsigned operations);

#define ANY_OPERATION (~0u)
#define POD_KIND ((KindInfo){{STR(""), STR("v1"), STR("Pod")}, STR("pods"), .namespaced = true})

// Whether the API server would call the hook, as far as can be told here.
bool hook_takes(const Evidence *evidence, const Hook *hook, const Request *request);

// Whether the user's own workloads are unlikely to live there.
bool namespace_is_system(Str name);
