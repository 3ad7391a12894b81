// kube/group.h: a group of requests to the API server that are sent side by side, waited for
// together and cancelled together. kube/fetch.h gets and lists objects through a group.
//
//     kube_fetch(group, arena, secret_target, &state->secret, NULL, NULL);
//     kube_group_send(group, arena, &request, kube_store_reply, &state->reply);
//     kube_group_then(group, on_all_answered, state);
//
// A group limits how many of its requests are in flight. The others wait in order, and a request's
// timeout starts only when it is sent. The threading rules of kube/client.h apply.
#pragma once

#include "kube/client.h"
#include "kube/permissions.h"

// No group has more requests in flight than this, even if all of them are slow.
#define KUBE_GROUP_MAX_IN_FLIGHT 128

typedef struct KubeGroup KubeGroup;

typedef void KubeCallback(void *data);

// Every member may be zero.
typedef struct {
    // 0: HTTP_CLIENT_MAX_CALLS. A group with its own limit bypasses the client's shared queue.
    size_t max_in_flight;
    // If set, requests stop counting against `max_in_flight` once others have waited this long
    // behind them, so that a few requests that hang do not hold up the rest.
    uint64_t slow_ms;
    uint64_t max_timeout_ms; // shortens the timeout of every request
    KubeAdvice advice;       // how kube/fetch.h words a missing permission

    // Returns why a request must not be sent, or NULL. The request then fails with that message.
    const char *(*filter)(void *data, const KubeRequest *request);
    // Called after each reply. The counts restart whenever the callback of kube_group_then runs.
    void (*progress)(void *data, size_t ended, size_t started);
    void *data;
} KubeGroupOptions;

// Copies the options. NULL if memory has run out.
MUST_USE KubeGroup *kube_group_open(KubeClient *client, const KubeGroupOptions *options);

// Cancels and frees the group, which may be NULL. The loop must run once more afterwards.
void kube_group_close(KubeGroup *group);

const KubeGroupOptions *kube_group_options(const KubeGroup *group);
KubeClient *kube_group_client(const KubeGroup *group);

// Like kube_send, except that the strings of `request` must stay valid until `done` is called, and
// that `done` is called even if memory has run out. Only in that case may it run inside this call.
void kube_group_send(KubeGroup *group, Arena *arena, const KubeRequest *request, KubeDone *done,
                     void *data);

// A KubeDone that copies the reply into the KubeReply that `out` points at.
void kube_store_reply(void *out, const KubeReply *reply);

// Calls `then` once, always from the loop, when the group has no request and no hold left. That
// includes the requests which callbacks add in the meantime. It replaces an earlier `then`.
void kube_group_then(KubeGroup *group, KubeCallback *then, void *data);

// Makes the group wait for work that is not one of its requests, until the hold is released.
void kube_group_hold(KubeGroup *group);
void kube_group_release(KubeGroup *group);

// Drops all requests and the `then` without calling any callback. The group can be used again.
void kube_group_cancel(KubeGroup *group);
