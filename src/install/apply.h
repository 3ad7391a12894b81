// install/apply.h: brings a cluster from whatever it has of an installation to the manifests.
//
// During an upgrade the old pods still run, and need their rights, their port and their files. So
// apply_begin only adds, but for policies, and apply_finish takes away once they have gone.
#pragma once

#include "install/target.h"

// The field manager.
#define APPLY_MANAGER "usher-install"

typedef struct {
    Value wanted;  // the manifests, less a Namespace that is somebody else's
    Value current; // for each of them the object that exists, or null
    Value surplus; // what an earlier run wrote, and this one does not want
    bool has_namespace;
} ApplyPlan;

// Writes nothing. Fails if an object is somebody else's, or if a dry run of one is refused.
// Waits until `deadline` for a namespace that is being deleted.
MUST_USE bool apply_plan(const InstallTarget *site, Value manifests, uint64_t deadline,
                         ApplyPlan *out, Diag *diag);

MUST_USE bool apply_begin(const InstallTarget *site, const ApplyPlan *plan, Diag *diag);
MUST_USE bool apply_finish(const InstallTarget *site, const ApplyPlan *plan, Diag *diag);

// `wanted`, with those rules of a role or of a NetworkPolicy that only `current` has. A
// NetworkPolicy's get the sources of `wanted`.
Value apply_widen(Arena *arena, Value wanted, Value current);
