// kube/fetch.h: gets an object or a whole list through a group, with one result type for both.
// The result tells apart "the cluster says that it does not exist" and "the request failed".
#pragma once

#include "kube/list_pager.h"

typedef enum {
    KUBE_FETCH_FAILED,    // unknown: it was not requested, or the request failed
    KUBE_FETCH_NOT_FOUND, // the API server has answered a get with NotFound
    KUBE_FETCH_OK,
} KubeFetchState;

typedef struct {
    KubeFetchState state;
    Str reason; // unless it is OK, one line for a report: "needs get on pods/proxy in shop"
} KubeFetchStatus;

// Whether the API server answered, either with the data or with NotFound.
static inline bool kube_fetch_answered(KubeFetchStatus status) {
    return status.state != KUBE_FETCH_FAILED;
}

static inline KubeFetchStatus kube_fetch_failed(Str reason) {
    return (KubeFetchStatus){KUBE_FETCH_FAILED, reason};
}

// Classifies any reply. Only a get can be NOT_FOUND. After an RBAC denial, the reason names `verb`
// on `target`.
KubeFetchStatus kube_fetch_status(Arena *arena, const KubeReply *reply, const char *verb,
                                  KubeTarget target);

typedef struct {
    KubeFetchStatus fetch;
    Value value;          // the object or the list of objects; absent unless the state is OK
    bool partial;         // the list has stopped at its `limit`
    Str resource_version; // of a list
    bool has_audit_id;    // of a get that succeeded: see KubeReply

    // Set if a request has ended in any other state than OK.
    int http_status;   // 0 if no reply came
    const Diag *error; // after an RBAC denial, its fix is the group's advice
    bool not_served;   // see kube_is_not_served. Only for a caller whose kind is optional
} KubeFetched;

// These fill in *out from `arena`, and then call `then`, which may be NULL. *out and the target's
// strings must stay valid until then. If the arena is full already, that happens inside the call.
void kube_fetch(KubeGroup *group, Arena *arena, KubeTarget target, KubeFetched *out,
                KubeCallback *then, void *data);
void kube_fetch_list(KubeGroup *group, Arena *arena, const KubeListOptions *options,
                     KubeFetched *out, KubeCallback *then, void *data);
