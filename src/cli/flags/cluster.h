// cli/flags/cluster.h: the flags that choose a cluster, which several commands share.
#pragma once

#include "cli/command.h"
#include "kube/session.h"

// --kubeconfig and --context.
extern const Flag cluster_flags[];

// *out lives in the command's arena.
MUST_USE bool cluster_flags_read(const Args *args, KubeConfig *out, Diag *diag);

// Reads the flags and opens a session, which lasts as long as the command.
MUST_USE bool cluster_flags_open(const Args *args, KubeSession **out, Diag *diag);

// For `serve`, which uses a cluster only when given --kubeconfig or inside a pod, and never looks
// at KUBECONFIG. *out is NULL if there is no cluster.
MUST_USE bool cluster_flags_read_explicit(const Args *args, const KubeConfig **out, Diag *diag);

// The cluster flags that were given, quoted for a shell, so that a printed kubectl command reaches
// the same cluster.
Str cluster_flags_for_kubectl(const Args *args);
