// audit/cluster.h: the cluster as an audit sees it: the facts that policies read (facts/client.h),
// and how the API server stores each kind. It needs no permission to watch. One thread only.
#pragma once

#include "facts/client.h"

typedef struct AuditStorage AuditStorage;

typedef struct {
    KubeSession *session;
    KubeDiscovery discovery;
    FactClient *facts;
    ClusterView view;      // of `facts`, with the files laid over it
    AuditStorage *storage; // private
} AuditCluster;

// *out lives until `arena` is freed, and must not move. `files` may be NULL.
MUST_USE bool audit_cluster_open(Arena *arena, KubeSession *session, const FileCluster *files,
                                 AuditCluster *out, Diag *diag);

// The schema by which the API server prunes what it stores. *out is NULL if the kind has none, and
// is valid until one of these two functions is called for another kind.
MUST_USE bool audit_cluster_stored_schema(AuditCluster *cluster, Arena *arena, const KindInfo *kind,
                                          const Schema **out, Diag *diag);

// Whether a kind's status is a subresource, which an update of the object cannot change.
MUST_USE bool audit_cluster_has_status(AuditCluster *cluster, const KindInfo *kind, bool *out,
                                       Diag *diag);
