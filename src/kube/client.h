// kube/client.h: the asynchronous client of an API server, which sends single requests. Most
// callers use a layer above it: kube/group.h for several requests, kube/fetch.h for gets and lists,
// kube/informer.h for a watch, and kube/session.h in a command that can block.
//
// The client adds the credentials, fetches new ones after a 401, obeys Retry-After, and retries a
// request that changes nothing if its connection breaks, all within the request's deadline.
//
// A client and its calls belong to the loop's thread. Callbacks run only from the loop, never from
// inside one of these functions, and may themselves call any of them.
#pragma once

#include "base/linked_list.h"
#include "kube/config/config.h"
#include "kube/reply.h"
#include "kube/request.h"

typedef struct KubeClient KubeClient;
typedef struct KubeCall KubeCall;

// The KubeCall is no longer valid when this runs. *reply itself lasts only for the callback, but
// may be copied.
typedef void KubeDone(void *data, const KubeReply *reply);

// The strings of `config` must outlive the client. No connection is made until the first request.
MUST_USE bool kube_client_open(uv_loop_t *loop, const KubeConfig *config, KubeClient **out,
                               Diag *diag);

// Cancels all calls, so first close the groups and informers that use the client. The loop must run
// once more afterwards.
void kube_client_close(KubeClient *client);

uv_loop_t *kube_client_loop(const KubeClient *client);

// The loop's time at which a request last found nobody to answer it, or 0. Neither a timeout nor a
// watch that is cut counts, since a server that is up can cause those.
uint64_t kube_client_unreachable_at(const KubeClient *client);

// Makes the next requests open new connections. Call it on finding a connection silent, because the
// idle ones may lead to the same hung API server. A request that times out does this by itself.
void kube_client_close_idle(KubeClient *client);

// Has `refuse` called just before each attempt of a request that is not a GET. If it gives a
// reason, the request fails with that.
void kube_client_guard_writes(KubeClient *client, const char *(*refuse)(void *data), void *data);

// Fails all open and later requests with `reason`, a constant. The callbacks run from the loop.
void kube_client_abort(KubeClient *client, const char *reason);

// The list in which kube/informer.c keeps the client's informers.
ListLink *kube_client_informers(KubeClient *client);

// Copies the request. The reply's strings and JSON are allocated in `arena`; if `arena` is NULL,
// they last only for the callback. Returns NULL if memory has run out, and reports every other
// failure to `done`.
MUST_USE KubeCall *kube_send(KubeClient *client, const KubeRequest *request, Arena *arena,
                             KubeDone *done, void *data);

// No callback runs afterwards, and the reply's arena is not touched again. `call` may be NULL.
void kube_cancel(KubeCall *call);
