// kube/reply.h: the outcome of a request to the API server, whether or not a reply came.
//
// A status code alone proves nothing, because a proxy can answer with any. Use `ok`,
// kube_is_not_found and kube_is_not_served, and treat every other outcome as unknown.
#pragma once

#include "data/value.h"
#include "net/client_dial.h"

typedef struct {
    bool ok;    // a 2xx came, and unless it is raw, its body fits the request (kube/reply_check.h)
    int status; // 0 if no complete reply came
    bool timed_out;
    bool broken;         // the connection ended before the reply did
    bool too_large;      // the body was over the request's `reply_limit`
    uint64_t elapsed_ms; // of the last attempt

    Str body;
    Value json; // the body; absent if it is not JSON, or is a 2xx that does not fit the request
    Str content_type, etag;
    StrVec warnings;   // the texts of the Warning headers
    bool has_audit_id; // the API server gives each of its replies the header Audit-Id
    bool not_found;    // see kube_is_not_found

    // The reason and message of a failure's Status. If the body is not a Status, `message` is the
    // body.
    Str reason, message;

    // Set unless `ok`. It is safe to print: it holds no credential and no control character.
    Diag error;
} KubeReply;

// Whether the API server says that the requested object does not exist: the reply is a Status with
// the reason NotFound, and is not about another object. Never true for a list.
static inline bool kube_is_not_found(const KubeReply *reply) {
    return reply->not_found;
}

// Whether the API server itself says that it has nothing at the request's path, as for a group,
// version or resource that it does not serve.
bool kube_is_not_served(const KubeReply *reply);

// Whether another writer changed the object first. AlreadyExists is also a 409, but no conflict.
static inline bool kube_is_conflict(const KubeReply *reply) {
    return reply->status == 409 && str_is(reply->reason, "Conflict");
}

// A patch whose paths no longer exist is a 422, and a webhook may answer with any status. So only
// reading the object tells whether it has changed or gone.
static inline bool kube_patch_may_be_stale(const KubeReply *reply) {
    return reply->status == 409 || reply->status == 422 || reply->status == 404;
}

// Whether a Status says that a resourceVersion or a continue token can no longer be used.
bool kube_status_is_expired(Value status);

// The rest is for kube/client.c.

// Reads Content-Type, ETag, Audit-Id and Warning from the header lines.
void kube_reply_read_fields(Arena *arena, Str fields, KubeReply *reply);

// Given `status` and `body`, fills in the rest. `what` is the method and the path, for messages.
void kube_reply_interpret(Arena *arena, Str what, bool needs_json, KubeReply *reply);
