// kube/store.h: objects in the order of their namespaces and names.
//
// It is a skip list with one writer and any number of readers (kube/rcu.h). A lookup and a
// change take O(log n), and a change copies only the object that changed. What a reader is given
// stays valid until it leaves; on the writer's thread, until the next change.
#pragma once

#include "data/value.h"
#include "kube/rcu.h"

// It starts with a KubeRcuHead, so it can be retired with kube_store_free.
typedef struct KubeStore KubeStore;

// `readers` may be NULL. The result is NULL if memory has run out.
MUST_USE KubeStore *kube_store_new(KubeRcu *readers);
void kube_store_free(void *store);

// Adds or replaces a copy of the object. False if memory has run out.
MUST_USE bool kube_store_put(KubeStore *store, Value object);
void kube_store_remove(KubeStore *store, Str namespace_name, Str name);

// Absent if there is none.
Value kube_store_get(const KubeStore *store, Str namespace_name, Str name);

// The objects of one namespace, or with "" of all. Only the list itself is made in `arena`.
Value kube_store_list(const KubeStore *store, Arena *arena, Str namespace_name);

size_t kube_store_count(const KubeStore *store);
size_t kube_store_bytes(const KubeStore *store);
