// kube/client.h: the asynchronous client of an API server. kube/session.h is its blocking form.
//
// It adds the credentials, fetches new ones after a 401, obeys Retry-After, and repeats a request
// that changes nothing if its connection breaks, all within the request's deadline.
//
// A client and its calls belong to the loop's thread. Callbacks run only from the loop, never from
// inside one of these functions, and may themselves call any of them.
#pragma once

#include "kube/config/config.h"
#include "kube/reply.h"
#include "kube/request.h"

typedef struct KubeClient KubeClient;
typedef struct KubeCall KubeCall;

// The call is gone by now. *reply itself lasts only for the callback, but may be copied.
typedef void KubeDone(void *data, const KubeReply *reply);

// What `config` points at must outlive the client. Connects to nothing yet.
MUST_USE bool kube_client_open(uv_loop_t *loop, const KubeConfig *config, KubeClient **out,
                               Diag *diag);

// Cancels all calls, so first stop whatever holds one. The loop must run once more afterwards.
void kube_client_close(KubeClient *client);

uv_loop_t *kube_client_loop(const KubeClient *client);
const KubeConfig *kube_client_config(const KubeClient *client);

// Copies the request. What the reply points at lives in `arena`; if that is NULL, it lasts only
// for the callback. Every failure goes to `done`, but for one: NULL means that memory has run out.
MUST_USE KubeCall *kube_send(KubeClient *client, const KubeRequest *request, Arena *arena,
                             KubeDone *done, void *data);

// No callback runs afterwards, and the arena is not touched again. NULL is allowed.
void kube_cancel(KubeCall *call);
