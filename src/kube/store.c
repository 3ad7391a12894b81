#include "kube/store.h"

#include "base/hash.h"
#include "data/build.h"
#include "data/value_compact.h"
#include "k8s/object.h"

#include <stdatomic.h>
#include <stdlib.h>

// A quarter of each level's entries are also on the next level, so 12 levels suit 16 million
// objects.
#define LEVELS 12

typedef struct StoreEntry StoreEntry;
typedef _Atomic(StoreEntry *) StoreLink;

// An entry, its links and its object are one allocation. Only the links ever change.
struct StoreEntry {
    KubeRcuHead retired;
    size_t size;
    unsigned height;
    Value object;
    Str namespace_name, name;
    StoreLink next[];
};

struct KubeStore {
    KubeRcuHead retired;
    KubeRcu *rcu;
    atomic_size_t count, bytes;
    StoreLink first[LEVELS];
};

KubeStore *kube_store_new(KubeRcu *rcu) {
    KubeStore *store = calloc(1, sizeof *store);
    if (store)
        store->rcu = rcu;
    return store;
}

void kube_store_free(void *store) {
    if (!store)
        return;
    for (StoreEntry *entry = ((KubeStore *)store)->first[0], *next; entry; entry = next) {
        next = entry->next[0];
        free(entry);
    }
    free(store);
}

static int compare(const StoreEntry *entry, Str namespace_name, Str name) {
    int order = str_compare(entry->namespace_name, namespace_name);
    return order ? order : str_compare(entry->name, name);
}

// Returns the first entry that does not sort before the key. If `links` is not NULL, it receives
// the link that leads to that position on each level.
static StoreEntry *seek(const KubeStore *store, Str namespace_name, Str name, StoreLink **links) {
    StoreLink *row = (StoreLink *)store->first;
    StoreEntry *next = NULL;
    for (unsigned level = LEVELS; level-- > 0;) {
        while ((next = atomic_load(&row[level])) && compare(next, namespace_name, name) < 0)
            row = next->next;
        if (links)
            links[level] = &row[level];
    }
    return next;
}

static StoreEntry *find(const KubeStore *store, Str namespace_name, Str name, StoreLink **links) {
    StoreEntry *entry = seek(store, namespace_name, name, links);
    return entry && compare(entry, namespace_name, name) == 0 ? entry : NULL;
}

// The height depends only on the key, so a new entry can replace an old one link by link. The hash
// is seeded, so an attacker cannot choose names that degrade the skip list to a linked list.
static unsigned height_of(Str namespace_name, Str name) {
    uint64_t bits = hash_combine(hash_str(namespace_name), hash_str(name));
    unsigned height = 1;
    for (; height < LEVELS && (bits & 3) == 0; bits >>= 2)
        height++;
    return height;
}

static StoreEntry *make_entry(Value object) {
    unsigned height = height_of(object_namespace(object), object_name(object));
    size_t head = sizeof(StoreEntry) + height * sizeof(StoreLink),
           packed = value_compact_size(object);
    StoreEntry *entry = malloc(head + packed);
    if (!entry)
        return NULL;
    entry->size = head + packed;
    entry->height = height;
    entry->object = value_compact_copy((char *)entry + head, packed, object);
    entry->namespace_name = object_namespace(entry->object);
    entry->name = object_name(entry->object);
    return entry;
}

static void retire(KubeStore *store, StoreEntry *entry) {
    store->count--;
    store->bytes -= entry->size;
    kube_rcu_retire(store->rcu, entry, free);
}

bool kube_store_put(KubeStore *store, Value object) {
    StoreEntry *entry = make_entry(object);
    if (!entry)
        return false;
    StoreLink *links[LEVELS];
    StoreEntry *old = find(store, entry->namespace_name, entry->name, links);
    for (unsigned level = 0; level < entry->height; level++)
        atomic_init(&entry->next[level], atomic_load(old ? &old->next[level] : links[level]));
    store->count++;
    store->bytes += entry->size;
    for (unsigned level = 0; level < entry->height; level++)
        atomic_store(links[level], entry);
    if (old)
        retire(store, old);
    return true;
}

void kube_store_remove(KubeStore *store, Str namespace_name, Str name) {
    StoreLink *links[LEVELS];
    StoreEntry *old = find(store, namespace_name, name, links);
    if (!old)
        return;
    for (unsigned level = old->height; level-- > 0;)
        atomic_store(links[level], atomic_load(&old->next[level]));
    retire(store, old);
}

Value kube_store_get(const KubeStore *store, Str namespace_name, Str name) {
    const StoreEntry *entry = find(store, namespace_name, name, NULL);
    return entry ? entry->object : NO_VALUE;
}

Value kube_store_list(const KubeStore *store, Arena *arena, Str namespace_name) {
    ListBuilder list = {.arena = arena};
    for (const StoreEntry *entry = seek(store, namespace_name, STR(""), NULL);
         entry && (namespace_name.len == 0 || str_eq(entry->namespace_name, namespace_name));
         entry = atomic_load(&entry->next[0]))
        list_add(&list, entry->object);
    return list_finish(&list);
}

size_t kube_store_count(const KubeStore *store) {
    return store->count;
}

size_t kube_store_bytes(const KubeStore *store) {
    return store->bytes;
}
