// scan/object.h: runs policies on one stored object, through the engine that admission uses.
// It reads the cluster only through a ScanCluster, and never writes to it.
#pragma once

#include "policy/admit.h"
#include "scan/plan.h"

// What a scan needs from the cluster. The functions fail if a fact cannot be read. The scan then
// reports the object as not checked, whatever the policy's failurePolicy.
typedef struct {
    void *self;
    const ClusterView *view;
    // Runs the engine with the cluster's facts: see policy/admit.h.
    bool (*admit)(void *self, Arena *arena, const PolicySet *set, const AdmissionRequest *request,
                  const AdmitOptions *options, Verdict *out, Diag *diag);
    // The schema by which the API server prunes what it stores. *out is NULL if there is none.
    bool (*schema)(void *self, Arena *arena, const KindInfo *kind, const Schema **out, Diag *diag);
    // Whether the kind's status is a subresource, which an update of the object cannot change.
    bool (*has_status)(void *self, const KindInfo *kind, bool *out, Diag *diag);
    // The object as the API server converts it to `version`. *out is absent if it has been deleted.
    bool (*get)(void *self, Arena *arena, const KindInfo *version, Str namespace_name, Str name,
                Value *out, Diag *diag);
} ScanCluster;

// The scan of one object. Set the first four members. The results live in `arena`, and the caller
// checks whether it ran out.
typedef struct {
    Arena *arena;
    const ScanCluster *cluster;
    const ScanTarget *target;
    Value time; // usher.now()

    ScanResult result;
    DiagVec errors; // why the object could not be checked or fixed, such as a missing permission
    StrVec unread;  // as in TemplateVerdict; empty unless the object's template fails
} ScanObject;

// Runs the mutations as for an update that changes nothing, and repeats that until the object stops
// changing. Keeps only the changes that the API server would store. If any of those runs fails,
// that adds to scan->errors, and no outcome is SCAN_WOULD_CHANGE. Replaces scan->result.
void scan_mutate(ScanObject *scan, Value object);

// Runs the validations as for the creation of the object as it is, and the target's pod policies on
// its template. Adds to scan->result, so call scan_mutate first.
void scan_validate(ScanObject *scan, Value object);

// Undoes, in *mutated, the changes that the API server would not store in a write of the object or
// of its subresource. Fails if it cannot learn how the kind is stored.
MUST_USE bool scan_keep_storable(Arena *arena, const ScanCluster *cluster, const KindInfo *kind,
                                 Str subresource, Value stored, Value *mutated, Diag *diag);

// Adds "cannot VERB some RESOURCE: CAUSE" to scan->errors. `verb` is "check" or "fix".
void scan_add_error(ScanObject *scan, const char *verb, Diag cause);
