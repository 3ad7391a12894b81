// facts/cluster.h: a running cluster as scan/ sees it: the facts that policies read
// (facts/client.h), and how the API server stores each kind. One thread only.
#pragma once

#include "facts/client.h"
#include "scan/object.h"

typedef struct KindStorage KindStorage;

// It lives until the arena that it was opened in is freed, and must not move.
typedef struct {
    KubeSession *session;
    KubeDiscovery discovery; // only on demand
    FactClient *facts;
    ClusterView view;     // of `facts`, with the files laid over it
    ScanCluster for_scan; // all of the above, as src/scan takes it

    // Private.
    KindStorage **storage; // the head of a list
    bool keeps_all_kinds;
} FactCluster;

// For a command that goes through one kind after another. It needs no permission to watch.
// `files` and `images` may be NULL.
MUST_USE bool fact_cluster_open(Arena *arena, KubeSession *session, const FileCluster *files,
                                ImageResolver *images, FactCluster *out, Diag *diag);

// For a controller, whose client watches: see FactClientOptions.
MUST_USE bool fact_cluster_open_watching(Arena *arena, const FactClientOptions *options,
                                         FactCluster *out, Diag *diag);

// Lays other files over the cluster, or none.
void fact_cluster_set_files(FactCluster *cluster, const FileCluster *files);

// Frees the schemas that were read more than `max_age_ms` ago, and soon forgets a failed read.
void fact_cluster_expire_schemas(FactCluster *cluster, uint64_t max_age_ms);
