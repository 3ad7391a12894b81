// doctor/gate.h: decides which requests a diagnosis may send. See doctor/gather.h.
#pragma once

#include "kube/request.h"

// Why the request must not be sent, or NULL.
const char *gate_refusal(const KubeRequest *request, bool read_only);
