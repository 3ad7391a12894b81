// kube/list_progress.h: notices a list that will never end, in constant memory.
//
// Only the server says when a list is over. A faulty proxy or aggregated API may repeat its
// continue tokens or its objects, send pages with nothing in them, or invent objects for ever.
#pragma once

#include "base/diag.h"
#include "data/value.h"

// A selector may leave a page empty. At 500 objects a page, this many pass over a million objects.
#define KUBE_LIST_MAX_EMPTY_PAGES 2000
// A short page has under a tenth of the objects that were requested, and is not the last.
#define KUBE_LIST_MAX_SHORT_PAGES 10000
// The API server says in remainingItemCount how long a list is, unless the list has a selector. Any
// list may have twice the objects that were announced, up to the third of these limits. Without a
// selector, it may always have twice the 150,000 pods that Kubernetes supports.
#define KUBE_LIST_MAX_OBJECTS 300000
#define KUBE_LIST_MAX_SELECTED_OBJECTS 2000000
#define KUBE_LIST_MAX_ANNOUNCED_OBJECTS 20000000

// The hashes of the latest values of a sequence, and of one older value for longer cycles.
typedef struct {
    uint64_t latest[32], older;
    size_t count;
} KubeListHistory;

// Set `has_selector` and zero the rest.
typedef struct {
    bool has_selector;

    // Private.
    KubeListHistory tokens, contents;
    size_t objects, announced, empty_pages, short_pages, rewinds;
} KubeListProgress;

// The server's estimate of the objects that follow this page, or 0 if it gives none.
size_t kube_list_remaining(Value page);

// Notes a page that has a continue token. Fails with the cause if the list is not going to end.
MUST_USE bool kube_list_progress_note(KubeListProgress *progress, Value page, size_t requested,
                                      Diag *diag);

// Notes that the list starts again from its first page, so tokens and objects will come again.
void kube_list_progress_rewind(KubeListProgress *progress);
