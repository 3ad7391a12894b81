// scan/object.h: runs policies on one stored object, through the engine that admission uses.
// It may read the cluster, and never writes to it.
#pragma once

#include "scan/plan.h"
#include "scan/result.h"

// The work on one object. All that is made lives in `arena`, which the caller checks.
typedef struct {
    Arena *arena;
    AuditCluster *cluster;
    const ScanTarget *target;
    Value time; // usher.now()
    ScanResult result;
    DiagVec troubles; // why it could not be checked or fixed, where that is no fault of its own
} ScanObject;

// Runs the mutations as for updates that change nothing, until they rest, and keeps of their
// changes what the server would store. It starts the result afresh.
void scan_mutate(ScanObject *work, Value object);

// Runs the validations as for the creation of the object as it is, and adds to the result.
void scan_validate(ScanObject *work, Value object);

// Turns each SCAN_WOULD_CHANGE into `effect`.
void scan_resolve_changes(ScanResult *result, ScanEffect effect, Str message);

// `verb` is "check" or "fix".
void scan_add_error(ScanObject *work, const char *verb, Diag cause);

// The object that the case is about.
KubeTarget audit_case_target(const ScanObject *work, const KindInfo *version);
