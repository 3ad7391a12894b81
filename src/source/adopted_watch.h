// source/adopted_watch.h: says when adopted objects should be listed again (source/adopted_list.h).
//
// It watches the kinds that the last list found, and asks discovery whether kinds have come or
// gone. It keeps only a digest of each object, and ignores a write that leaves the content alone,
// such as one to the status. A watch belongs to the thread of its client's loop.
#pragma once

#include "source/adopted_list.h"

typedef struct AdoptedWatch AdoptedWatch;

// `on_change` is called from the loop, and must not close the watch. NULL if memory has run out.
MUST_USE AdoptedWatch *adopted_watch_open(KubeClient *client, KubeCallback *on_change, void *data);

// Call it after each list, with the engines that were listed. It logs an engine that has no CRDs,
// and a kind that held policies and has gone. While `listed` has unread kinds, or if this returns
// false for lack of memory, the caller must list again by itself after a while.
MUST_USE bool adopted_watch_follow(AdoptedWatch *watch, const PolicyEngineVec *engines,
                                   const AdoptedObjects *listed);

// NULL is allowed. The loop must run once more afterwards.
void adopted_watch_close(AdoptedWatch *watch);
