// install/uninstall.h: takes an installation out of a cluster. It needs nothing of the pods.
#pragma once

#include "install/target.h"

typedef struct {
    Value objects;          // a list, in the order of deletion
    Value namespace_object; // absent unless it is to go too
    Str why_kept;           // why a namespace that the installer made is to stay, or empty
} UninstallPlan;

// Deletes nothing. Fails if the name is that of a Helm release, or of an installation in another
// namespace while this one has nothing.
MUST_USE bool uninstall_plan(const InstallTarget *site, UninstallPlan *out, Diag *diag);

MUST_USE bool uninstall_run(const InstallTarget *site, const UninstallPlan *plan, Diag *diag);

// Whether deleting the installation's namespace with this object in it loses nothing of a user's.
// `own` is the list of what is deleted anyway.
bool uninstall_is_expendable(InstallId id, Value own, Value object);
