// kube/request.h: requests to the API server, as plain data. Build one with these functions or by
// hand, adjust it, and send it with kube/group.h or kube/session.h.
//
//     KubeRequest request = kube_apply(arena, target, object, "usher", true);
//     kube_dry_run(arena, &request);
//
// A builder never fails. If its arguments are invalid or the arena is full, it sets `invalid`, and
// the request fails when it is sent.
#pragma once

#include "base/diag.h"
#include "k8s/kinds.h"

#define KUBE_DEFAULT_TIMEOUT_MS 30000
#define KUBE_DEFAULT_REPLY_LIMIT (256 * MIB)

// A collection, or one object if `name` is set. Members that do not apply are empty.
typedef struct {
    Str group, version, resource;
    Str namespace_name, name, subresource;
} KubeTarget;

// kube_target("apps/v1", "deployments", namespace_name, name)
KubeTarget kube_target(const char *api_version, const char *resource, Str namespace_name, Str name);

// Leaves the namespace out if the kind is cluster-scoped.
KubeTarget kube_target_of_kind(const KindInfo *kind, Str namespace_name, Str name);

// "/apis/apps/v1/namespaces/NS/deployments/NAME", escaped.
Str kube_path(Arena *arena, KubeTarget target);

typedef struct {
    const char *method;       // NULL: GET
    Str path;                 // escaped, with any query, without the server's prefix
    const char *accept;       // NULL: JSON
    const char *content_type; // NULL: JSON
    Str headers;              // extra header lines, each ending in CRLF
    Str body;

    uint64_t timeout_ms; // 0: the default. Includes retries, but not an exec plugin's run
    uint64_t delay_ms;   // the pause before the first attempt, which the timeout does not include
    size_t reply_limit;  // 0: the default
    bool repeatable;     // idempotent like a GET, so it may be sent again after a reset
    bool once;           // never retry: through pods/proxy, a 401 or Retry-After is the pod's
    bool long_lived;     // bypasses the HTTP client's limit on concurrent calls, as a watch must
    bool raw;            // the reply need not be JSON

    // A healthy server begins its reply within a second. If a reused connection stays silent for
    // longer, a repeatable request is also sent on a new one, unless it is `once`: see
    // net/client.h.
    bool expects_quick_reply;

    // If set, this receives the body of a successful reply piece by piece, and the KubeReply has no
    // body. The first piece is empty, and signals that the reply has begun. Returning false fails
    // the request with the message in `diag`.
    bool (*stream)(void *data, Str piece, Diag *diag);
    void *stream_data;

    const char *invalid; // why it must not be sent, or NULL
} KubeRequest;

// Every builder except kube_list and kube_create requires the target's name, so that an empty name
// can never turn into a request for the whole collection.
KubeRequest kube_get(Arena *arena, KubeTarget target);
KubeRequest kube_list(Arena *arena, KubeTarget target); // unpaged: see kube/list_pager.h
KubeRequest kube_create(Arena *arena, KubeTarget target, Value object);
KubeRequest kube_update(Arena *arena, KubeTarget target, Value object);
KubeRequest kube_merge_patch(Arena *arena, KubeTarget target, Value patch);
KubeRequest kube_json_patch(Arena *arena, KubeTarget target, Value operations);

// A JSON Patch that the server refuses with a conflict unless the object has this resourceVersion.
KubeRequest kube_patch_version(Arena *arena, KubeTarget target, Value operations, Str version,
                               const char *manager);

// Server-side apply. Without `force`, changing a field that another manager owns is a 409.
KubeRequest kube_apply(Arena *arena, KubeTarget target, Value object, const char *manager,
                       bool force);

// `options` is absent, or the fields of a DeleteOptions, such as `preconditions`.
KubeRequest kube_delete(Arena *arena, KubeTarget target, Value options);

// The field selector for the objects with this name. Empty if the name is.
Str kube_name_selector(Arena *arena, Str name);

// Adds `name=value` to the query, unless the value is empty.
void kube_query(Arena *arena, KubeRequest *request, const char *name, Str value);

// Makes the request a server-side dry run. The API server ignores dryRun in the query of a DELETE
// that has a body, and really deletes, so this sets it in the body too.
void kube_dry_run(Arena *arena, KubeRequest *request);
