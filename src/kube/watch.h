// kube/watch.h: builds a watch request, and splits its stream into events. kube/informer.h uses it
// to keep a watch open.
#pragma once

#include "kube/list_pager.h"

// By default the API server stores no object over 1.5 MiB, but JSON escapes and conversion can make
// an event much larger.
#define KUBE_MAX_WATCH_EVENT (32 * MIB)

// Watches the objects that `list` selects, from `resource_version` on, with bookmarks. The caller
// sets the request's `stream`. The server ends the watch after `seconds`.
KubeRequest kube_watch_request(Arena *arena, const KubeListOptions *list, Str resource_version,
                               unsigned seconds);

// `object` and `arena` last only for the call. `type` is ADDED, MODIFIED, DELETED, BOOKMARK or
// ERROR.
typedef bool KubeWatchHandler(void *data, Arena *arena, Str type, Value object, Diag *diag);

// Handles each event that `piece` completes, and keeps the unfinished event in `partial`.
MUST_USE bool kube_watch_feed(Buf *partial, Str piece, KubeWatchHandler *handler, void *data,
                              Diag *diag);
