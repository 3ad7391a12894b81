// kube/list_pager.h: lists a resource one page at a time. It is the only code that follows continue
// tokens: the informer, kube/fetch.h and kube/session.h all list through it.
//
// A page that does not fit is requested again with a smaller limit: see kube/page_sizer.h. A list
// that will never end fails: see kube/list_progress.h. The API server forgets a list's snapshot
// after about five minutes; the pager then continues from the same position in a newer snapshot. So
// however slowly the caller goes, it is given each object once.
#pragma once

#include "kube/group.h"
#include "kube/list_progress.h"
#include "kube/page_sizer.h"

#define KUBE_PAGE_SIZE 500

// Only `target` is required. The strings must stay valid while the list is in progress.
typedef struct {
    KubeTarget target;
    Str label_selector, field_selector;
    size_t page_size;  // 0: KUBE_PAGE_SIZE
    size_t limit;      // stop after the page that brings the count to this; 0: list everything
    size_t max_memory; // for kube/fetch.h: how large its arena may grow; 0: 256 MiB

    bool one_snapshot;    // fail, and set `expired`, rather than continue in a newer snapshot
    Str resource_version; // list exactly this version, which implies `one_snapshot`

    uint64_t timeout_ms; // for each page; 0: one minute
    bool once;           // see KubeRequest
    const char *verbs;   // the verbs to ask for after an RBAC denial; NULL: "list"

    // Returns what to keep of an object, or absent to drop it. `scratch` lasts for one page.
    Value (*transform)(Arena *scratch, Value object);
} KubeListOptions;

// A `transform` that drops metadata.managedFields.
Value kube_without_managed_fields(Arena *arena, Value object);

// Receives each page, whose list of objects may be empty and lasts until the next page is
// requested. Every object has its apiVersion and kind. If the list fails, `failure` is set instead,
// and its error includes any RBAC advice. Returning false pauses the list.
typedef bool KubePageHandler(void *data, Value objects, const KubeReply *failure);

// Set `options` and zero the rest. It must not move once it has been used.
typedef struct {
    KubeListOptions options;

    bool finished;        // the last page has arrived
    bool truncated;       // `limit` ended the list although the server has more
    bool expired;         // the list failed because its snapshot is gone
    bool forbidden;       // the list failed for lack of a permission
    size_t count;         // the objects received so far, including those that were dropped
    size_t remaining;     // the server's estimate of the objects to come; 0 if it gave none
    Buf resource_version; // of the last page; a watch starts from it

    // Private.
    KubeGroup *group;
    KubePageHandler *handler;
    void *data;
    Arena arena; // holds one page
    Buf token, last_key;
    KubePageSizer sizer;
    KubeListProgress progress;
    bool started;
    unsigned restarts; // since the last new object
    unsigned renewals; // the tokens for a newer snapshot that were followed since the last page
    unsigned refusals; // the lists in a row that were given up as endless or too large
} KubeListPager;

// Starts the list, or resumes it after a pause. Cancel it by cancelling the group.
void kube_list_pages(KubeGroup *group, KubeListPager *pager, KubePageHandler *handler, void *data);

// For a handler that keeps the objects, which take `held` bytes so far. Fails if that is over
// `limit`, with an error that names the list. The handler must then give the list up.
MUST_USE bool kube_list_check_memory(KubeListPager *pager, size_t held, size_t limit, Diag *diag);

// Frees the pager's memory, so no request of its own may be in flight. It keeps its options and the
// page size that it has learned, and can start again from the first page. It then waits first if
// the last list was endless or too large, because such a list is costly for the server.
void kube_list_pager_reset(KubeListPager *pager);

// Has the pager reset when `arena` is. False if the arena is full.
MUST_USE bool kube_list_pager_defer_reset(Arena *arena, KubeListPager *pager);
