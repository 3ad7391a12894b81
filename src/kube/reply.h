// kube/reply.h: the outcome of a request to the API server, whether or not a reply came.
#pragma once

#include "data/value.h"
#include "net/client_dial.h"

typedef struct {
    bool ok;    // a complete reply came, with a status of 2xx
    int status; // 0 if no complete reply came
    bool timed_out;
    bool too_large;      // the body was over the request's `reply_limit`
    uint64_t elapsed_ms; // of the last attempt

    Str body;
    Value json; // the body; absent if it is not JSON
    Str content_type, etag;
    StrVec warnings; // the texts of the Warning headers

    // The reason and message of a failure's Status. If the body is not a Status, `message` is the
    // body.
    Str reason, message;

    // Set unless `ok`. It is safe to print: it holds no credential and no control character.
    Diag error;
} KubeReply;

static inline bool kube_is_not_found(const KubeReply *reply) {
    return reply->status == 404;
}

// Whether another writer changed the object first. AlreadyExists is also a 409, but no conflict.
static inline bool kube_is_conflict(const KubeReply *reply) {
    return reply->status == 409 && str_is(reply->reason, "Conflict");
}

// Whether a Status says that a resourceVersion or a continue token can no longer be used.
bool kube_status_is_expired(Value status);

// The rest is for kube/client.c.

// Reads Content-Type, ETag and Warning from the header lines.
void kube_reply_read_fields(Arena *arena, Str fields, KubeReply *reply);

// Given `status` and `body`, fills in the rest. `what` is the method and the path, for messages.
void kube_reply_interpret(Arena *arena, Str what, bool needs_json, KubeReply *reply);
