// audit/scan.h: one pass over all the objects in a scope. Each result goes to the caller and is
// then forgotten, so memory does not grow with their number.
#pragma once

#include "audit/fix.h"
#include "scan/tally.h"

typedef struct {
    void *self;
    // The result holds no Secret's data, and lives in `scratch`. False ends the sweep.
    bool (*result)(void *self, Arena *scratch, const ScanTarget *target, const ScanResult *result);
    // Something could not be done for this resource. The sweep goes on with what can be.
    void (*error)(void *self, const ScanTarget *target, const Diag *diag);
    // `total` is as far as is known yet.
    void (*progress)(void *self, const ScanTarget *target, size_t done, size_t total);
} AuditHandler;

typedef struct {
    AuditCluster *cluster;
    const ScanPlan *scope;
    Str namespace_name; // empty for the whole cluster
    size_t page_size;
    bool mutations_only;
    const volatile sig_atomic_t *interrupted;

    // To make the changes: the counts, by ScanTarget's name, that the user agreed to. Objects of
    // any other resource or namespace are left alone. NULL to change nothing.
    const ScanTally *plan;
    uint64_t patches_per_second;
} AuditScan;

// False if it ended early: it was interrupted, the handler said so, or the server is gone.
MUST_USE bool audit_scan(const AuditScan *sweep, const AuditHandler *handler);
