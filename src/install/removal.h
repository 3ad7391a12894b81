// install/removal.h: takes an installation out of a cluster. It needs nothing of the pods.
#pragma once

#include "install/site.h"

typedef struct {
    Value objects;          // a list, in the order of deletion
    Value namespace_object; // absent unless it is to go too
    Str why_kept;           // why a namespace that the installer made is to stay, or empty
} Removal;

// Deletes nothing. Fails if the name is that of a Helm release, or of an installation in another
// namespace while this one has nothing.
MUST_USE bool removal_plan(const Site *site, Removal *out, Diag *diag);

MUST_USE bool removal_run(const Site *site, const Removal *removal, Diag *diag);

// Whether deleting the installation's namespace with this object in it loses nothing of a user's.
// `own` is the list of what is deleted anyway.
bool removal_is_expendable(InstallId id, Value own, Value object);
