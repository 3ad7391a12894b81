// offline/layered_view.h: a ClusterView that overlays files, such as the params beside a policy, on
// a cluster. An object in the files replaces the cluster's object of the same name, and a kind that
// the cluster does not serve can come from the files alone. Nothing is assumed, and only the
// cluster answers access reviews.
#pragma once

#include "offline/file_view.h"

typedef struct {
    const FileCluster *files;
    ClusterView cluster;
} LayeredView;

// The result points at `layers`.
ClusterView layered_view(LayeredView *layers);
