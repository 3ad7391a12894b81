// kube/session.h: the blocking client, for commands. A session owns an event loop, which runs only
// inside these calls, and belongs to one thread. Each call puts its results in `arena`.
//
//     Value secret;
//     if (!kube_session_get(session, arena, target, &secret, diag)) ...
//
// When RBAC refuses a get or a list, the error's fix tells the user which rule they need.
#pragma once

#include "kube/discovery.h"
#include "kube/fetch.h"

typedef struct KubeSession KubeSession;

// The session is closed when `arena` is reset or freed. The strings of `config` must last as long.
MUST_USE bool kube_session_open(Arena *arena, const KubeConfig *config, KubeSession **out,
                                Diag *diag);

const KubeConfig *kube_session_config(const KubeSession *session);

// For asynchronous work: start it on this client, and then run the loop with one of the two waits.
// This and kube_session_config are the only functions here that a callback may call.
KubeClient *kube_session_client(KubeSession *session);

// Runs the loop until a callback has set *until.
void kube_session_wait(KubeSession *session, const bool *until);

// Runs the loop until the group has no request and no hold left.
void kube_session_wait_group(KubeSession *session, KubeGroup *group);

// Sends any request. *out says whether it succeeded.
void kube_session_send(KubeSession *session, Arena *arena, const KubeRequest *request,
                       KubeReply *out);

// The blocking forms of kube_fetch and kube_fetch_list.
KubeFetched kube_session_fetch(KubeSession *session, Arena *arena, KubeTarget target);
KubeFetched kube_session_fetch_list(KubeSession *session, Arena *arena,
                                    const KubeListOptions *options);

// The same two, for callers that stop at a failure. A get of an object that does not exist,
// or whose kind the API server does not serve, succeeds and leaves *out absent.
MUST_USE bool kube_session_get(KubeSession *session, Arena *arena, KubeTarget target, Value *out,
                               Diag *diag);
MUST_USE bool kube_session_list(KubeSession *session, Arena *arena, KubeTarget target,
                                Str label_selector, Value *out, Diag *diag);

// For a list that is too large to hold: call this while !pager->finished, and then reset the pager.
// *out is a list of objects that lasts until the next page. Other calls may come between pages.
MUST_USE bool kube_session_next_page(KubeSession *session, KubeListPager *pager, Value *out,
                                     Diag *diag);

MUST_USE bool kube_session_discover(KubeSession *session, Arena *arena, KubeDiscovery *out,
                                    Diag *diag);
