// doctor/argo.h: whether Argo's controller may delete the Workflows whose TTL has run out.
// steps/argo.c gathers this, with reads and access reviews alone.
#pragma once

#include "doctor/evidence.h"

typedef struct {
    Str namespace_name, deployment, account;
    Str managed_namespace; // empty if it manages all
    Had had;
    bool may_delete;
    // The role through which it may update Workflows. Its kind is empty if that is not known.
    Str role_kind, role_name, binding;
    Fetched role;
} ArgoAccess;

// A namespace whose Workflows have a TTL. With no name it stands for all.
typedef struct {
    Str name;
    size_t with_ttl, overdue;
    Str overdue_example;
    VEC(ArgoAccess) controllers; // those that manage it
} ArgoNamespace;

struct Argo {
    bool ttl_expected; // ask even if no Workflow has a TTL yet
    Fetched workflows; // of each one with a TTL: its namespace, its name and when it is due
    Fetched deployments;
    VEC(ArgoNamespace) namespaces;
};
