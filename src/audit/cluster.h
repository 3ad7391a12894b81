// audit/cluster.h: the cluster as an audit sees it: the facts that policies read (facts/client.h),
// and how the API server stores each kind. It needs no permission to watch. One thread only.
#pragma once

#include "facts/client.h"
#include "scan/object.h"

typedef struct AuditStorage AuditStorage;

typedef struct {
    KubeSession *session;
    KubeDiscovery discovery;
    FactClient *facts;
    ClusterView view;      // of `facts`, with the files laid over it
    ScanCluster for_scan;  // all of the above, as src/scan takes it
    AuditStorage *storage; // private
} AuditCluster;

// *out lives until `arena` is freed, and must not move. `files` may be NULL.
MUST_USE bool audit_cluster_open(Arena *arena, KubeSession *session, const FileCluster *files,
                                 AuditCluster *out, Diag *diag);
