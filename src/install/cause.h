// install/cause.h: why an installation does not work, in the findings of `usher doctor`.
#pragma once

#include "doctor/trouble.h"
#include "install/site.h"

// What the proof last saw.
typedef struct {
    Workload workload;
    TroubleVec troubles; // of the workload
    bool is_rolled_out;
    bool has_webhooks; // the server has registered some
} Signs;

typedef struct {
    Report *report; // it has no finding if no cause was found
    bool lasting;   // waiting is unlikely to help
} Cause;

// Looks from the pods outwards, since the deepest cause is the one to name. Once the pods are
// rolled out this registers doctor's twins for a moment. *out lives in `arena`.
MUST_USE bool cause_find(const Site *site, Arena *arena, const Installation *installation,
                         const Signs *signs, Cause *out, Diag *diag);
