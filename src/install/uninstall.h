// install/uninstall.h: removes an installation from a cluster. usher's pods need not be running.
#pragma once

#include "install/target.h"

typedef struct {
    Value objects;          // a list, in the order of deletion
    Value namespace_object; // absent unless the Namespace is to be deleted too
    Str keep_reason;        // why a Namespace that the installer created is kept, or empty
} UninstallPlan;

// Deletes nothing. Fails if nothing is installed in this namespace, but the name belongs to a Helm
// release or to an installation in another namespace.
MUST_USE bool uninstall_plan(const InstallTarget *target, UninstallPlan *out, Diag *diag);

// Deletes the Namespace only if it still holds nothing of a user's after the other deletions.
// Otherwise sets plan->keep_reason.
MUST_USE bool uninstall_run(const InstallTarget *target, UninstallPlan *plan, Diag *diag);

// Whether an object may be deleted along with usher's namespace, because it is not a user's data.
// `own` lists the installation's objects, which are deleted in any case.
bool uninstall_is_expendable(InstallId id, Value own, Value object);
