// install/reach.h: why the API server cannot call a webhook whose pods run.
// Like install/trouble.h, it knows nothing of usher.
#pragma once

#include "install/trouble.h"
#include "kube/session.h"

// A connection inside a cluster takes milliseconds, or is being dropped.
#define REACH_TIMEOUT_MS 5000

// A GET that the API server makes to a pod, over the network that webhook calls take.
// It does not check the pod's certificate.
KubeRequest reach_pod_request(Arena *arena, Value pod, int64_t port, const char *path);

// What the reply to that says of the way to the pod. False if it shows no fault there.
bool reach_trouble_of_reply(Arena *arena, Value pod, int64_t port, const KubeReply *reply,
                            Trouble *out);

// What the API server's "failed calling webhook" message says is wrong.
Trouble reach_trouble_of_call(Str message);

// Asks each running pod of a list for `path`, its readiness check. Adds the faults of the network,
// and gives a "not-ready" trouble that is in *out already the pod's own account.
void reach_pods(KubeSession *session, Arena *arena, Value pods, int64_t port, const char *path,
                TroubleVec *out);
