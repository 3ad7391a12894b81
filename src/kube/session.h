// kube/session.h: the blocking client, for commands. It owns a loop, which runs only inside these
// calls. Each puts what it gives in `arena`. A session belongs to one thread.
//
//     KubeRequest request = kube_create(arena, target, object);
//     if (!kube_session_call(session, arena, &request, &created, diag)) ...
#pragma once

#include "k8s/schema/schema.h"
#include "kube/discovery.h"
#include "kube/pager.h"
#include "kube/update.h"

typedef struct KubeSession KubeSession;

// It is closed when `arena` is reset or freed. What `config` points at must last as long.
MUST_USE bool kube_session_open(Arena *arena, const KubeConfig *config, KubeSession **out,
                                Diag *diag);

// For asynchronous work: start it on this client, then wait for its callbacks to set a flag.
KubeClient *kube_session_client(KubeSession *session);
void kube_session_wait(KubeSession *session, const bool *until);

// For callers that look at the status: *out says how it went.
void kube_session_send(KubeSession *session, Arena *arena, const KubeRequest *request,
                       KubeReply *out);

// Sends them side by side. `progress` may be NULL; it is called as each reply comes.
void kube_session_send_all(KubeSession *session, Arena *arena, const KubeRequest *requests,
                           size_t count, KubeReply *out, void (*progress)(void *data, size_t index),
                           void *data);

// Fails unless the status is 2xx. `out`, for the reply's JSON, may be NULL.
MUST_USE bool kube_session_call(KubeSession *session, Arena *arena, const KubeRequest *request,
                                Value *out, Diag *diag);

// *out is absent if there is no such object.
MUST_USE bool kube_session_get(KubeSession *session, Arena *arena, KubeTarget target, Value *out,
                               Diag *diag);

// The next page, as a list. Call it while !pager->finished.
MUST_USE bool kube_session_page(KubeSession *session, Arena *arena, KubePager *pager, Value *out,
                                Diag *diag);

// All the pages, as one list.
MUST_USE bool kube_session_list(KubeSession *session, Arena *arena, KubeTarget target,
                                Str label_selector, Value *out, Diag *diag);

// See kube/update.h.
void kube_session_update(KubeSession *session, Arena *arena, KubeTarget target, KubeChange *change,
                         void *data, KubeReply *out);

MUST_USE bool kube_session_discover(KubeSession *session, Arena *arena, KubeDiscovery *out,
                                    Diag *diag);

// From OpenAPI v3. *out is NULL if the server publishes none for this kind.
MUST_USE bool kube_session_schema(KubeSession *session, Arena *arena, Gvk gvk, const Schema **out,
                                  Diag *diag);
