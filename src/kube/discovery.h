// kube/discovery.h: which kinds an API server serves. It takes two requests where discovery is
// aggregated (1.27 and later), and one more for each group version elsewhere.
// The rules of kube/client.h apply. A finished KubeDiscovery is immutable.
#pragma once

#include "kube/client.h"

typedef struct {
    KindInfo info;  // discovery does not tell the conversion, so that is CONVERSION_OPAQUE
    Value verbs;    // a list of strings
    bool preferred; // the best of the versions that serve this resource
} KubeResource;

typedef struct {
    VEC(KubeResource) resources; // by group and resource, best version first; no subresources
    StrVec unavailable; // group versions that did not answer, such as "metrics.k8s.io/v1beta1"
    Str etag;           // empty if the server gives none
} KubeDiscovery;

// NULL if it is not served.
const KubeResource *kube_discovery_kind(const KubeDiscovery *discovery, Gvk gvk);

// The first of the *count served versions of a resource.
const KubeResource *kube_discovery_versions(const KubeDiscovery *discovery, Str group, Str resource,
                                            size_t *count);

bool kube_resource_has_verb(const KubeResource *resource, const char *verb);

// Appends the resources of an APIResourceList, the reply to /api/v1 or /apis/GROUP/VERSION.
MUST_USE bool kube_discovery_add_list(Arena *arena, Value list, KubeDiscovery *out);

typedef struct KubeDiscoveryCall KubeDiscoveryCall;

// Both are NULL if nothing has changed since `etag`.
typedef void KubeDiscoveryDone(void *data, const KubeDiscovery *discovery, const Diag *error);

// `etag` is that of an earlier result, or empty. The result and the work live in `arena`.
// NULL if that is full.
MUST_USE KubeDiscoveryCall *kube_discover(KubeClient *client, Arena *arena, Str etag,
                                          KubeDiscoveryDone *done, void *data);

void kube_discover_cancel(KubeDiscoveryCall *work);
