// audit/scan.h: lists the objects of a live cluster and runs src/scan on each. Every result goes to
// a handler and is then forgotten, so memory does not grow with the number of objects. Only the
// findings of pods wait for their workloads: see scan/rollup.h.
#pragma once

#include "facts/cluster.h"
#include "scan/tally.h"
#include "source/usher_config.h"

#include <signal.h>

// The result lives in `scratch`, and the data of Secrets is redacted. Return false to stop the
// scan. `target` is NULL for a workload that is known only from the objects that it controls.
typedef bool AuditResultHandler(void *self, Arena *scratch, const ScanTarget *target,
                                const ScanResult *result);

typedef struct {
    void *self;
    AuditResultHandler *result;
    // Something failed for this resource. The scan goes on with whatever it still can do.
    void (*error)(void *self, const ScanTarget *target, const Diag *diag);
    // The first says that the user may not list a resource that was wanted only for its templates.
    // If either is NULL, `error` is called in its place.
    void (*skip_templates)(void *self, const ScanTarget *target);
    void (*warning)(void *self, const Diag *diag);
    // `total` may grow as more pages are listed.
    void (*progress)(void *self, const ScanTarget *target, size_t done, size_t total);
} AuditHandler;

typedef struct {
    FactCluster *cluster;
    Str namespace_name; // empty for the whole cluster
    ScanPlan plan;      // set by audit_scan_plan
    size_t page_size;
    bool mutations_only, evaluates_excluded;
    bool by_workload; // judge templates, and give the findings of pods as those of their workloads
    const PolicySet *pod_mutators; // as in ScanPlanInput
    const volatile sig_atomic_t *interrupted;

    // For --fix: a row for each resource and namespace whose objects the user agreed to change.
    // All other objects are left alone. NULL to change nothing.
    const ScanTally *approved;
    uint64_t patches_per_second;
} AuditScan;

// Sets scan->plan from the cluster's discovery. `config` says which API groups are excluded. Their
// objects are never fixed, and are listed only if scan->evaluates_excluded is set. NULL
// excludes none.
MUST_USE bool audit_scan_plan(Arena *arena, AuditScan *scan, const PolicySet *set,
                              const UsherConfig *config, Diag *diag);

// Returns false if the scan ended early: it was interrupted, the handler stopped it, or the API
// server no longer answers.
MUST_USE bool audit_scan(const AuditScan *scan, const AuditHandler *handler);
