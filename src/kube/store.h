// kube/store.h: an informer's objects, sorted by namespace and name.
//
// The store is a skip list with one writer and any number of readers (kube/rcu.h). A lookup and a
// change take O(log n), and a change copies only the object that changed. An object that a reader
// is given stays valid until the reader unlocks; on the writer's thread, until the next change.
#pragma once

#include "data/value.h"
#include "kube/rcu.h"

// A store starts with a KubeRcuHead, so it can be passed to kube_rcu_retire with kube_store_free.
typedef struct KubeStore KubeStore;

// `rcu` is NULL if only one thread uses the store. Returns NULL if memory has run out.
MUST_USE KubeStore *kube_store_new(KubeRcu *rcu);
void kube_store_free(void *store);

// Adds or replaces a copy of the object. False if memory has run out.
MUST_USE bool kube_store_put(KubeStore *store, Value object);
void kube_store_remove(KubeStore *store, Str namespace_name, Str name);

// Absent if the store has no such object.
Value kube_store_get(const KubeStore *store, Str namespace_name, Str name);

// The objects of one namespace, or of all namespaces if the name is empty. Only the list is
// allocated in `arena`; the objects are not copied.
Value kube_store_list(const KubeStore *store, Arena *arena, Str namespace_name);

size_t kube_store_count(const KubeStore *store);
size_t kube_store_bytes(const KubeStore *store);
