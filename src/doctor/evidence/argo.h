// doctor/evidence/argo.h: whether Argo's controller may delete the Workflows whose TTL has run out.
// collect/cluster/argo.c fills this in, using only reads and access reviews.
#pragma once

#include "doctor/evidence/evidence.h"

typedef struct {
    Str namespace_name, deployment, account;
    Str managed_namespace; // empty if the controller manages all namespaces
    KubeFetchStatus fetch;
    bool may_delete;
    // The role that lets the controller update Workflows. `role_kind` is empty if it is not known.
    Str role_kind, role_name, binding;
    KubeFetched role;
} DoctorArgoAccess;

// A namespace that has Workflows with a TTL. An empty name means all namespaces.
typedef struct {
    Str name;
    size_t with_ttl, overdue;
    Str overdue_example;
    VEC(DoctorArgoAccess) controllers; // the controllers that manage this namespace
} DoctorArgoNamespace;

struct DoctorArgo {
    bool ttl_expected;     // check the permission even if no Workflow has a TTL yet
    KubeFetched workflows; // the namespace, name and expiry of each Workflow with a TTL
    KubeFetched deployments;
    VEC(DoctorArgoNamespace) namespaces;
};
