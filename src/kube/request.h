// kube/request.h: requests to the API server, as plain data. Make one here or by hand, adjust it,
// and give it to kube/client.h or kube/session.h.
//
//     KubeRequest request = kube_apply(arena, target, object, "usher", true);
//     kube_dry_run(arena, &request);
//
// A builder never fails: what is wrong with its arguments, or a full arena, fails the request.
#pragma once

#include "base/diag.h"
#include "k8s/kinds.h"

#define KUBE_DEFAULT_TIMEOUT_MS 30000
#define KUBE_DEFAULT_REPLY_LIMIT (256 * MIB)

// A collection, or with a name one object. What does not apply is empty.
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
    Str headers;              // further whole lines
    Str body;

    uint64_t timeout_ms; // 0: the default. It covers retries, but not waiting for an exec plugin
    size_t reply_limit;  // 0: the default
    bool repeatable;     // changes nothing, as a GET does, so may be sent again after a reset
    bool once;           // no retry for Retry-After or 401, which through a proxy are not ours
    bool long_lived;     // a watch
    bool raw;            // the reply need not be JSON

    // If set, is given the body of a successful reply piece by piece, and the reply has none. The
    // first piece is empty, and says that the reply has begun.
    // Returning false ends the request as a failure, which `diag` describes.
    bool (*stream)(void *data, Str piece, Diag *diag);
    void *stream_data;

    const char *invalid; // why it must not be sent, or NULL
} KubeRequest;

// All but kube_list and kube_create need the target's name, so that an empty one can never turn
// into a request for the whole collection.
KubeRequest kube_get(Arena *arena, KubeTarget target);
KubeRequest kube_list(Arena *arena, KubeTarget target); // unpaged: see kube/list_pager.h
KubeRequest kube_create(Arena *arena, KubeTarget target, Value object);
KubeRequest kube_merge_patch(Arena *arena, KubeTarget target, Value patch);
KubeRequest kube_json_patch(Arena *arena, KubeTarget target, Value operations);

// Server-side apply. Without `force`, changing a field of another manager's is a 409.
KubeRequest kube_apply(Arena *arena, KubeTarget target, Value object, const char *manager,
                       bool force);

// `options` is absent, or the fields of a DeleteOptions, such as `preconditions`.
KubeRequest kube_delete(Arena *arena, KubeTarget target, Value options);

// Adds `name=value` to the query, unless the value is empty.
void kube_query(Arena *arena, KubeRequest *request, const char *name, Str value);

// A DELETE with a body ignores dryRun in its query, and really deletes, so this puts it in both.
void kube_dry_run(Arena *arena, KubeRequest *request);
