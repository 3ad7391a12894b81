// scan/existing.h: decides what a mutating policy changes in stored objects. The controller carries
// the decision out, and `audit` shows it.
//
// The objects that the policy changes are its *targets*. If it has *triggers*, those are other
// objects, whose changes make it run. Otherwise each object that it matches is its own trigger.
#pragma once

#include "scan/background.h"

// Two views of one policy, which has a PolicyBackground.existing.
typedef struct {
    ScanPolicy on_triggers, on_targets;
} ScanExisting;

// As scan_policy_init.
MUST_USE bool existing_init(Arena *arena, const ScanCluster *cluster, const PolicySet *set,
                            const Policy *policy, bool applies_engine_exclusions, Value time,
                            ScanExisting *out);

// Decides whether the policy runs for this trigger, which has had `operation`. If it does and an
// expression gives its targets, *targets is the list of those; otherwise it is absent.
ScanDecision existing_decide_trigger(Arena *arena, const ScanExisting *scan, const KindInfo *kind,
                                     Value trigger, AdmissionOperation operation, Value *targets,
                                     Diag *error);

typedef struct {
    const KindInfo *kind;
    Str subresource; // through which it is patched; may be empty
    Value object;
    Value trigger; // may be absent
    AdmissionOperation trigger_operation;
    // The run repeats an earlier one, so a change that every run would make again is left out.
    bool is_repeat;
} ExistingTarget;

// If the decision is to act, *patch is the JSON Patch. It holds the object's values unredacted.
ScanDecision existing_decide_target(Arena *arena, const ScanExisting *scan,
                                    const ExistingTarget *target, Value *patch, Diag *error);
