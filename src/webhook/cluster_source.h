// webhook/cluster_source.h: a running cluster as the server's source of views (facts/resolver.h).
// It belongs to the controlling thread, whose loop keeps the caches.
#pragma once

#include "facts/resolver.h"
#include "webhook/view_source.h"

typedef struct ClusterSource ClusterSource;

// `threads` is how many will use its ViewSource. *out lives in `arena`.
MUST_USE bool cluster_source_open(Arena *arena, uv_loop_t *loop, const KubeConfig *config,
                                  size_t threads, ClusterSource **out, Diag *diag);

// After those threads have ended. The loop must run once more. NULL is allowed.
void cluster_source_close(ClusterSource *source);

ViewSource cluster_source_views(ClusterSource *source);

// Call it before the server is given these policies.
MUST_USE bool cluster_source_prepare(ClusterSource *source, const PolicySet *set, Diag *diag);

// For other work on the same loop, which must be stopped before the source is closed.
KubeClient *cluster_source_client(const ClusterSource *source);
FactResolver *cluster_source_live(const ClusterSource *source);
