// kube/pager.h: a list, one page at a time. It does no I/O, so blocking and asynchronous code share
// it, and it keeps nothing of a page, so that the arena can be reset between pages.
#pragma once

#include "kube/reply.h"
#include "kube/request.h"

#define KUBE_PAGE_SIZE 500

// Set the first members, zero the rest, and call kube_pager_free at the end.
typedef struct {
    KubeTarget target;
    Str label_selector, field_selector;
    size_t page_size; // 0: KUBE_PAGE_SIZE
    // The API server forgets a list's snapshot after about five minutes. With this, the list goes
    // on from the same place in a newer one; without, it fails and sets `expired`.
    bool may_span_snapshots;

    bool finished, expired;
    int64_t remaining;    // the server's estimate of the items still to come; 0 if it gave none
    Buf resource_version; // to watch from
    Buf token;
} KubePager;

KubeRequest kube_pager_request(Arena *arena, const KubePager *pager);

// Gives the page's objects, perhaps none, each with its apiVersion and kind.
MUST_USE bool kube_pager_take(Arena *arena, KubePager *pager, const KubeReply *reply, Value *out,
                              Diag *diag);

// Afterwards it can be used again, from the first page.
void kube_pager_free(KubePager *pager);
