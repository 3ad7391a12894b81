// doctor/collect/read_only_guard.h: keeps a diagnosis from changing the cluster. It allows only a
// GET, an access review, a dry run and a POST to a pod's proxy, and never a DELETE. With
// `read_only` it also refuses dry runs and POSTs to pods.
#pragma once

#include "kube/request.h"

// Why the request must not be sent, or NULL.
const char *read_only_guard_refusal(const KubeRequest *request, bool read_only);
