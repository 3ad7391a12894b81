// facts/informer_set.h: the informers that the loaded policies need, for params, lookups and
// Namespaces. It belongs to the control thread; readers (kube/rcu.h) may call what takes a const
// set.
#pragma once

#include "facts/cache.h"
#include "kube/informer.h"
#include "policy/set.h"

typedef struct InformerSet InformerSet;

// `changed` is called when an informer has changed its state or listed afresh, and
// `object_changed` as KubeInformerOptions.on_change is. NULL if memory has run out.
MUST_USE InformerSet *informer_set_open(const FactCacheOptions *options);

// NULL is allowed. The loop must run once more afterwards.
void informer_set_close(InformerSet *set);

// See fact_resolver_set_needs. False, with nothing changed, if memory has run out.
MUST_USE bool informer_set_update(InformerSet *set, const PolicyNeeds *needs);

// The informers that the current policies need. NULL past the last.
const KubeInformer *informer_set_at(const InformerSet *set, size_t index);

// The most useful of the informers that cover `wanted`, or NULL if none does. Any of them may be
// the next call's choice, so this asks for checks of all their watches (kube/watch_monitor.h).
const KubeInformer *informer_set_find(const InformerSet *set, PolicyWatch wanted);

// A policy may name a namespace that cannot exist, such as "a/b". No request can ask for its
// objects, so it gets no informer, and is known to be empty.
bool informer_set_is_impossible_namespace(Str name);

// Whether an informer has found that the kind is not served. The arguments are as in PolicyWatch.
bool informer_set_knows_unserved(const InformerSet *set, Gvk name, bool is_plural);
