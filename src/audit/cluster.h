// audit/cluster.h: the cluster as an audit's policies see it. Each fact is fetched when it is first
// asked for, so the view is never pending, and needs no right to watch. One thread only.
#pragma once

#include "kube/session.h"
#include "offline/layered_view.h"

// Private.
typedef struct AuditMemory AuditMemory;

typedef struct {
    KubeSession *session;
    KubeDiscovery discovery;
    ClusterView view; // with the files laid over it

    // The engine takes a fact that could not be had for a fault of the policy. This tells the two
    // apart: it is set on such a failure, and the caller clears it.
    bool has_trouble;
    Diag trouble;

    AuditMemory *memory;
} AuditCluster;

// *out lives in `arena`, and must not move. `files` may be NULL.
MUST_USE bool audit_cluster_open(Arena *arena, KubeSession *session, const FileCluster *files,
                                 AuditCluster *out, Diag *diag);

// Call it before each object. What the view has given so far may go, so that memory stays bounded.
void audit_cluster_next(AuditCluster *cluster, Str namespace_name);

// The Secrets that the view has given since then, as a list.
Value audit_cluster_secrets(const AuditCluster *cluster);

// Whether a kind's status is a subresource, which an update of the object cannot change.
MUST_USE bool audit_cluster_has_status(AuditCluster *cluster, const KindInfo *kind, bool *out,
                                       Diag *diag);

// Why a request failed, with the permission that it takes if that is what was missing.
Diag audit_explain(const KubeReply *reply, const char *verb, KubeTarget target);

// Whether RBAC refused, as opposed to admission, which can also answer 403.
bool audit_lacks_permission(const KubeReply *reply);

// "deployments.apps", as kubectl takes it.
Str audit_resource_name(Arena *arena, Str group, Str resource);
