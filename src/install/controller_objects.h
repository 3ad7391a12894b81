// install/controller_objects.h: finds and removes the controller, and what it has written for
// itself: its Lease, status, state and reports. The objects that policies generated are not among
// those, and stay.
#pragma once

#include "install/target.h"

// Whether an object of the installation belongs to the controller.
bool controller_objects_has(InstallId id, Value object);

// Whether the list has the controller's Deployment.
bool controller_objects_any(InstallId id, Value objects);

// Appends the Lease, the status and the state. Delete them after the controller's role bindings,
// so that a pod which is still running cannot write them again.
MUST_USE bool controller_objects_add_written(const InstallTarget *target, ListBuilder *out,
                                             Diag *diag);

// As install_target_delete. Before the ClusterRole NAME-reports it deletes the reports, which that
// role owns, so that they are gone when the command ends.
MUST_USE bool controller_objects_delete(const InstallTarget *target, Value object, Diag *diag);
