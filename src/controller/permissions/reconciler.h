// controller/permissions/reconciler.h: whenever the policies are loaded, checks that usher has the
// RBAC permissions that they need, and creates an Event on the source of each binding that needs a
// missing one. The policy validator gives the same warning, but only to the client that writes the
// ConfigMap, which may be a GitOps tool whose output nobody reads.
#pragma once

#include "controller/permissions/check.h"
#include "controller/policies/loader.h"

typedef struct {
    Controller controller;
    const PolicyLoader *policies;
    KubeEventRecorder events;
    PermissionVec needed; // of the pass that is under way
} PermissionReconciler;

// Returns false if memory has run out.
MUST_USE bool permission_reconciler_open(PermissionReconciler *self,
                                         const ControllerContext *context,
                                         const PolicyLoader *policies);
void permission_reconciler_close(PermissionReconciler *self);
