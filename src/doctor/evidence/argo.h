// doctor/evidence/argo.h: whether DoctorArgo's controller may delete the Workflows whose TTL has
// run out. steps/argo.c gathers this, with reads and access reviews alone.
#pragma once

#include "doctor/evidence/evidence.h"

typedef struct {
    Str namespace_name, deployment, account;
    Str managed_namespace; // empty if it manages all
    KubeFetchStatus fetch;
    bool may_delete;
    // The role through which it may update Workflows. Its kind is empty if that is not known.
    Str role_kind, role_name, binding;
    KubeFetched role;
} DoctorArgoAccess;

// A namespace whose Workflows have a TTL. With no name it stands for all.
typedef struct {
    Str name;
    size_t with_ttl, overdue;
    Str overdue_example;
    VEC(DoctorArgoAccess) controllers; // those that manage it
} DoctorArgoNamespace;

struct DoctorArgo {
    bool ttl_expected;     // ask even if no Workflow has a TTL yet
    KubeFetched workflows; // of each one with a TTL: its namespace, its name and when it is due
    KubeFetched deployments;
    VEC(DoctorArgoNamespace) namespaces;
};
