// facts/cache.h: what the resolver gives to each of its caches: the informers, discovery and the
// schemas.
#pragma once

#include "kube/informer.h"
#include "kube/permissions.h"
#include "kube/rcu.h"

typedef struct {
    KubeClient *client;
    KubeRcu *rcu; // NULL if the resolver works on demand
    KubeAdvice advice;
    void (*changed)(void *data); // each cache's header says when it calls this
    void (*object_changed)(void *data, const KubeInformerOptions *informer, Str key);
    void *data;
} FactCacheOptions;
