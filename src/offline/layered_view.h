// offline/layered_view.h: files laid over a cluster, such as the params that stand beside a policy.
// An object in the files takes the place of the cluster's of the same name, and a kind that the
// cluster does not serve can come from the files alone. Nothing is assumed, and only the cluster
// reviews access.
#pragma once

#include "offline/file_view.h"

typedef struct {
    const FileCluster *files;
    ClusterView cluster;
} LayeredView;

// The result points at `layers`.
ClusterView layered_view(LayeredView *layers);
