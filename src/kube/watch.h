// kube/watch.h: one watch request, and its stream cut into events. kube/informer.h keeps one going.
#pragma once

#include "kube/pager.h"

// The API server stores no object over 1.5 MiB by default, but escapes and conversion add to that.
#define KUBE_MAX_WATCH_EVENT (32 * MIB)

// Watches what `list` listed, from where that or a later event left off, with bookmarks.
// The caller sets the request's `stream`. The server ends the watch after `seconds`.
KubeRequest kube_watch_request(Arena *arena, const KubePager *list, unsigned seconds);

// `object` and `arena` last only for the call. `type` is ADDED, MODIFIED, DELETED, BOOKMARK or
// ERROR.
typedef bool KubeWatchHandler(void *data, Arena *arena, Str type, Value object, Diag *diag);

// Handles each event that `piece` completes, and leaves the start of the next in `partial`.
MUST_USE bool kube_watch_feed(Buf *partial, Str piece, KubeWatchHandler *handler, void *data,
                              Diag *diag);
