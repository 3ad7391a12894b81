// kube/reply.h: what became of a request to the API server.
#pragma once

#include "data/value.h"
#include "net/client_dial.h"

typedef struct {
    bool ok;    // a whole reply came, with a status of 2xx
    int status; // 0 if no whole reply came
    bool timed_out;
    bool too_large;      // for the request's `reply_limit`
    uint64_t elapsed_ms; // of the last attempt

    Str body;
    Value json; // the body; absent if it is not JSON
    Str content_type, etag;
    StrVec warnings; // the texts of the Warning headers

    // Of a failure, as the server wrote them. If the body is no Status, it is the message.
    Str reason, message;

    // Unless `ok`: fit to print. It holds no credential and no control character.
    Diag error;
} KubeReply;

static inline bool kube_is_not_found(const KubeReply *reply) {
    return reply->status == 404;
}

// Somebody else changed the object first. AlreadyExists, which is a 409 too, is not this.
static inline bool kube_is_conflict(const KubeReply *reply) {
    return reply->status == 409 && str_is(reply->reason, "Conflict");
}

// Whether a Status says that a resourceVersion or a continue token is of no more use.
bool kube_status_is_expired(Value status);

// The rest is for kube/client.c.

// Keeps what the reply needs of the header fields.
void kube_reply_read_fields(Arena *arena, Str fields, KubeReply *reply);

// Given `status` and `body`, fills in the rest. `what` is the method and the path.
void kube_reply_interpret(Arena *arena, Str what, bool needs_json, KubeReply *reply);
