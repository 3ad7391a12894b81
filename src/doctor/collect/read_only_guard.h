// doctor/collect/read_only_guard.h: decides which requests a diagnosis may send. See
// doctor/collect/collector.h.
#pragma once

#include "kube/request.h"

// Why the request must not be sent, or NULL.
const char *read_only_guard_refusal(const KubeRequest *request, bool read_only);
