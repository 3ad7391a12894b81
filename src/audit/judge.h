// audit/judge.h: runs policies on one stored object, through the engine that admission uses.
// It may read the cluster, and never writes to it.
#pragma once

#include "audit/result.h"
#include "audit/scope.h"

// The work on one object. All that is made lives in `arena`, which the caller checks.
typedef struct {
    Arena *arena;
    AuditCluster *cluster;
    const AuditTarget *target;
    Value time; // usher.now()
    AuditResult result;
    DiagVec troubles; // why it could not be checked or fixed, where that is no fault of its own
} AuditCase;

// Runs the mutations as for updates that change nothing, until they rest, and keeps of their
// changes what the server would store. It starts the result afresh.
void audit_mutate(AuditCase *work, Value object);

// Runs the validations as for the creation of the object as it is, and adds to the result.
void audit_validate(AuditCase *work, Value object);

// Turns each AUDIT_WOULD_CHANGE into `effect`.
void audit_settle_changes(AuditResult *result, AuditEffect effect, Str message);

// `verb` is "check" or "fix".
void audit_add_trouble(AuditCase *work, const char *verb, Diag cause);

// The object that the case is about.
KubeTarget audit_case_target(const AuditCase *work, const KindInfo *version);
