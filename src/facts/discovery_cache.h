// facts/discovery_cache.h: the kinds that the cluster serves, kept fresh by polling.
// It belongs to the control thread.
#pragma once

#include "facts/cache.h"
#include "kube/discovery.h"

typedef struct DiscoveryCache DiscoveryCache;

// `changed` is called after each attempt to read discovery. NULL if memory has run out.
MUST_USE DiscoveryCache *discovery_cache_open(const FactCacheOptions *options);

// NULL is allowed. The loop must run once more afterwards.
void discovery_cache_close(DiscoveryCache *cache);

// How many attempts have ended, and why the last one failed. The error is empty if it succeeded.
uint64_t discovery_cache_attempts(const DiscoveryCache *cache);
Str discovery_cache_error(const DiscoveryCache *cache);

// Asks for an attempt that begins after now. Gives the count of attempts once that one has ended.
uint64_t discovery_cache_refresh(DiscoveryCache *cache);

// Readers (kube/rcu.h) may call this too. NULL until an attempt has succeeded.
const KubeDiscovery *discovery_cache_current(const DiscoveryCache *cache);
