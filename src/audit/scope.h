// audit/scope.h: what an audit lists, and which policies it runs on each resource. That follows
// from the policies' rules and from discovery. A scope is immutable, and lives in its arena.
#pragma once

#include "audit/cluster.h"
#include "policy/policy.h"
#include "source/config.h"

// A validating policy under one binding. Each runs alone, since a verdict words only its first
// denial.
typedef struct {
    Str policy, binding;
    const PolicySet *set;
    const KindInfo *version; // in which it sees the objects
} AuditValidator;

// A resource, under whichever of its versions and groups it is served.
typedef struct {
    const KindInfo *version; // the one to list, and to mutate
    Str name;                // "deployments.apps"
    Str label_selector;      // what every one of its policies asks for
    VEC(AuditValidator) validators;
    const PolicySet *mutators; // NULL if there are none
} AuditTarget;

// A policy that is not run, on some resource or on any.
typedef struct {
    Str policy, reason;
} AuditSkip;

typedef struct {
    VEC(AuditTarget) targets;
    StrVec checked; // the names of the policies that are run, sorted
    VEC(AuditSkip) skips;
    StrVec unavailable; // the APIs that a policy matches, and that do not answer
} AuditScope;

typedef struct {
    const PolicySet *set;
    const ClusterConfig *installation; // NULL unless the policies are its own
    Str namespace_name;                // empty for the whole cluster
} AuditChoice;

MUST_USE bool audit_scope(Arena *arena, AuditCluster *cluster, const AuditChoice *choice,
                          AuditScope *out, Diag *diag);
