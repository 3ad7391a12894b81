// facts/informer_set.h: the informers that the loaded policies need, for params, lookups and
// Namespaces. It belongs to the control thread; readers (kube/rcu.h) may call what takes a const
// set.
#pragma once

#include "facts/cache.h"
#include "kube/informer.h"
#include "policy/set.h"

typedef struct InformerSet InformerSet;

// `changed` is called when an informer has changed its state or listed afresh. NULL if memory has
// run out.
MUST_USE InformerSet *informer_set_open(const FactCacheOptions *options);

// NULL is allowed. The loop must run once more afterwards.
void informer_set_close(InformerSet *set);

// See fact_resolver_set_needs. False, with nothing changed, if memory has run out.
MUST_USE bool informer_set_update(InformerSet *set, const PolicyNeeds *needs);

// The informers that the current policies need. NULL past the last.
const KubeInformer *informer_set_at(const InformerSet *set, size_t index);

// The most useful of the informers that cover `wanted`, or NULL if none does.
const KubeInformer *informer_set_find(const InformerSet *set, PolicyWatch wanted);

// Says that a verdict depends on the informer, whose watch is then checked every few seconds.
void informer_set_note_use(const InformerSet *set, const KubeInformer *informer);

// Whether an informer has found that the kind is not served.
bool informer_set_knows_unserved(const InformerSet *set, Gvk gvk);
