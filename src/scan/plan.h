// scan/plan.h: what an audit lists, and which policies it runs on each resource. That follows
// from the policies' rules and from discovery. A scope is immutable, and lives in its arena.
#pragma once

#include "audit/cluster.h"
#include "policy/policy.h"
#include "source/usher_config.h"

// A validating policy under one binding. Each runs alone, since a verdict words only its first
// denial.
typedef struct {
    Str policy, binding;
    const PolicySet *set;
    const KindInfo *version; // in which it sees the objects
} ScanValidator;

// A resource, under whichever of its versions and groups it is served.
typedef struct {
    const KindInfo *version; // the one to list, and to mutate
    Str name;                // "deployments.apps"
    Str label_selector;      // what every one of its policies asks for
    VEC(ScanValidator) validators;
    const PolicySet *mutators; // NULL if there are none
} ScanTarget;

// A policy that is not run, on some resource or on any.
typedef struct {
    Str policy, reason;
} ScanSkip;

typedef struct {
    VEC(ScanTarget) targets;
    StrVec checked; // the names of the policies that are run, sorted
    VEC(ScanSkip) skips;
    StrVec unavailable; // the APIs that a policy matches, and that do not answer
} ScanPlan;

typedef struct {
    const PolicySet *set;
    const UsherConfig *installation; // NULL unless the policies are its own
    Str namespace_name;              // empty for the whole cluster
} ScanPlanInput;

MUST_USE bool scan_plan(Arena *arena, AuditCluster *cluster, const ScanPlanInput *choice,
                        ScanPlan *out, Diag *diag);
