// kube/discovery.h: finds out which kinds an API server serves. That takes two requests with
// aggregated discovery (Kubernetes 1.27 and later), and on older servers one more for each group
// version. The threading rules of kube/client.h apply. A finished KubeDiscovery is immutable.
#pragma once

#include "kube/client.h"

typedef struct {
    KindInfo info;  // its conversion is CONVERSION_OPAQUE, since discovery does not report it
    Value verbs;    // a list of strings
    bool preferred; // the highest-priority version that serves this resource
    Str singular;   // may be empty
    Value short_names;
} KubeResource;

typedef struct {
    VEC(KubeResource) resources; // sorted by group, resource and priority; no subresources
    StrVec unavailable; // group versions that did not answer, such as "metrics.k8s.io/v1beta1"
    Str etag;           // empty if the server gives none
} KubeDiscovery;

// NULL if the kind is not served.
const KubeResource *kube_discovery_kind(const KubeDiscovery *discovery, Gvk gvk);

// The same, where the `kind` of `name` is a resource if `is_plural`.
const KubeResource *kube_discovery_find(const KubeDiscovery *discovery, Gvk name, bool is_plural);

// The served versions of a resource, as an array of *count entries with the preferred one first.
const KubeResource *kube_discovery_versions(const KubeDiscovery *discovery, Str group, Str resource,
                                            size_t *count);

// Finds a resource by a name that kubectl takes: its plural, singular, kind or short name, in any
// case, and perhaps with ".GROUP" or ".VERSION.GROUP". A whole name wins over a short one, the core
// group over the other built-in ones, and those over custom resources. If that leaves a second
// resource, *rival is that one, and otherwise NULL. Returns NULL if there is none.
const KubeResource *kube_discovery_resolve(const KubeDiscovery *discovery, Str name,
                                           const KubeResource **rival);

// Whether it is certain that the target's resource is not served in its version. With no resource,
// whether nothing is. An API that did not answer may serve anything.
bool kube_discovery_lacks(Arena *arena, const KubeDiscovery *discovery, KubeTarget target);

bool kube_resource_has_verb(const KubeResource *resource, const char *verb);

// A copy that shares nothing with the original. The caller checks the arena.
KubeDiscovery kube_discovery_copy(Arena *arena, const KubeDiscovery *discovery);

// Whether the two have the same resources and the same unavailable APIs.
bool kube_discovery_equal(const KubeDiscovery *a, const KubeDiscovery *b);

// Appends the resources of an APIResourceList, the reply to /api/v1 or /apis/GROUP/VERSION.
MUST_USE bool kube_discovery_add_list(Arena *arena, Value list, KubeDiscovery *out);

typedef struct KubeDiscoveryCall KubeDiscoveryCall;

// `discovery` and `error` are both NULL if nothing has changed since `etag`.
typedef void KubeDiscoveryDone(void *data, const KubeDiscovery *discovery, const Diag *error);

// `etag` is that of an earlier result, or empty. The call and its result live in `arena`. Returns
// NULL if memory has run out.
MUST_USE KubeDiscoveryCall *kube_discover(KubeClient *client, Arena *arena, Str etag,
                                          KubeDiscoveryDone *done, void *data);

void kube_discover_cancel(KubeDiscoveryCall *call);
