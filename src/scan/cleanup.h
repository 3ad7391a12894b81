// scan/cleanup.h: decides whether a stored object is to be deleted, by a deleting policy or by its
// TTL label. The controller carries the decision out, and `audit` shows it.
#pragma once

#include "policy/dialect/engines.h"
#include "scan/background.h"

// *error is set as by scan_policy_decide.
ScanDecision cleanup_decide(Arena *arena, const ScanPolicy *scan, const KindInfo *kind,
                            Value object, Diag *error);

// Whether the object is being deleted, or is in a namespace that is left alone. Its kind does not
// matter, since the operator has named that.
bool cleanup_ignores_label(const PolicyEngine *engine, const PolicySet *set,
                           bool applies_engine_exclusions, const KindInfo *kind, Value object);

typedef struct {
    int64_t seconds;         // since 1970
    const char *propagation; // of the deletion; NULL for the API server's default
} CleanupExpiry;

// When the object's TTL label, which is that of `engine`, has it deleted. Fails if the label, or
// the annotation for the propagation, cannot be read; the object must then stay.
MUST_USE bool cleanup_expiry(const PolicyEngine *engine, Value object, CleanupExpiry *out,
                             Diag *diag);
