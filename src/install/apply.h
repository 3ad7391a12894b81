// install/apply.h: applies the manifests to a cluster, and prunes what an earlier run left there.
//
// During an upgrade the old pods are still running, and need their permissions, their port and
// their mounted files. So there are two steps. apply_begin adds and changes objects, and deletes
// only policies, and before those a controller that is no longer wanted. apply_finish removes the
// rest, once the new pods have replaced the old ones.
#pragma once

#include "install/target.h"

// The field manager for server-side apply.
#define APPLY_MANAGER "usher-install"

typedef struct {
    Value wanted;   // the manifests, less existing CRDs and a Namespace that is the user's
    Value current;  // for each wanted object, the object that is in the cluster, or null
    Value obsolete; // the objects that an earlier run wrote, and that are no longer wanted
    bool has_namespace;
    bool has_controller; // among the wanted objects
} ApplyPlan;

// Writes nothing. Fails if an existing object belongs to somebody else, or if the API server
// refuses a dry run. If the namespace is terminating, waits until `deadline` for it to go.
MUST_USE bool apply_plan(const InstallTarget *target, Value manifests, uint64_t deadline,
                         ApplyPlan *out, Diag *diag);

// Changes the plan so that it takes no permission away in the namespaces that are the keys of a
// map, or anywhere if "" is one. A controller that is no longer wanted still loses all. Returns
// whether that keeps some permission. The caller checks the arena.
bool apply_keep_rules(Arena *arena, InstallId id, Value namespaces, ApplyPlan *plan);

// Writes a line for each object that the plan would create, change or remove. It sends only dry
// runs.
MUST_USE bool apply_describe(const InstallTarget *target, const ApplyPlan *plan, Buf *out,
                             Diag *diag);

MUST_USE bool apply_begin(const InstallTarget *target, const ApplyPlan *plan, Diag *diag);
MUST_USE bool apply_finish(const InstallTarget *target, const ApplyPlan *plan, Diag *diag);
