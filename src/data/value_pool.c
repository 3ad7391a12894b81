#include "data/value_pool.h"

#include "data/value_compact.h"

#include <stdlib.h>

#define FIRST_BUCKET_COUNT 64

struct ValuePoolEntry {
    ValuePoolEntry *next;
    uint64_t hash;
    uint32_t references;
    bool shares_items; // each item of `value` is itself an entry of the pool
    Value value;
    Value storage[];
};

// The link to the entry for `value`, or else the empty link at the end of its bucket.
static ValuePoolEntry **find(const ValuePool *pool, Value value, uint64_t hash) {
    ValuePoolEntry **link = &pool->buckets[hash % pool->bucket_count];
    while (*link && ((*link)->hash != hash || !value_equal((*link)->value, value)))
        link = &(*link)->next;
    return link;
}

static bool make_room(ValuePool *pool) {
    if (pool->count < pool->bucket_count)
        return true;
    size_t count = size_max(pool->bucket_count * 2, FIRST_BUCKET_COUNT);
    ValuePoolEntry **buckets = calloc(count, sizeof(ValuePoolEntry *));
    if (!buckets)
        return false;
    for (size_t i = 0; i < pool->bucket_count; i++) {
        for (ValuePoolEntry *entry = pool->buckets[i], *next; entry; entry = next) {
            next = entry->next;
            entry->next = buckets[entry->hash % count];
            buckets[entry->hash % count] = entry;
        }
    }
    free(pool->buckets);
    pool->buckets = buckets;
    pool->bucket_count = count;
    return true;
}

static void free_entry(ValuePool *pool, ValuePoolEntry *entry) {
    for (size_t i = 0; entry->shares_items && i < entry->value.len; i++)
        value_pool_release(pool, entry->value.items[i]);
    free(entry);
}

static ValuePoolEntry *make_copy(Value value) {
    size_t size = value_compact_size(value);
    ValuePoolEntry *entry = malloc(sizeof *entry + size);
    if (entry)
        *entry = (ValuePoolEntry){.value = value_compact_copy(entry->storage, size, value)};
    return entry;
}

static ValuePoolEntry *make_shared_list(ValuePool *pool, Value list) {
    ValuePoolEntry *entry = calloc(1, sizeof *entry + list.len * sizeof(Value));
    if (!entry)
        return NULL;
    *entry = (ValuePoolEntry){.shares_items = true, .value = value_list(entry->storage, 0)};
    for (; entry->value.len < list.len; entry->value.len++) {
        size_t i = entry->value.len;
        entry->storage[i] = value_pool_add(pool, list.items[i]);
        if (!value_exists(entry->storage[i])) {
            free_entry(pool, entry);
            return NULL;
        }
    }
    return entry;
}

static Value add(ValuePool *pool, Value value, bool shares_items) {
    if (!value_exists(value) || !make_room(pool))
        return NO_VALUE;
    uint64_t hash = value_hash(value);
    ValuePoolEntry *entry = *find(pool, value, hash);
    if (!entry) {
        entry = shares_items ? make_shared_list(pool, value) : make_copy(value);
        if (!entry)
            return NO_VALUE;
        entry->hash = hash;
        entry->next = pool->buckets[hash % pool->bucket_count];
        pool->buckets[hash % pool->bucket_count] = entry;
        pool->count++;
    }
    entry->references++;
    return entry->value;
}

Value value_pool_add(ValuePool *pool, Value value) {
    return add(pool, value, false);
}

Value value_pool_add_list(ValuePool *pool, Value list) {
    return add(pool, list, list.kind == VALUE_LIST);
}

void value_pool_release(ValuePool *pool, Value value) {
    if (!value_exists(value))
        return;
    ValuePoolEntry **link = find(pool, value, value_hash(value)), *entry = *link;
    if (!entry || --entry->references > 0)
        return;
    *link = entry->next;
    pool->count--;
    free_entry(pool, entry);
}

void value_pool_free(ValuePool *pool) {
    for (size_t i = 0; i < pool->bucket_count; i++) {
        for (ValuePoolEntry *entry = pool->buckets[i], *next; entry; entry = next) {
            next = entry->next;
            free(entry);
        }
    }
    free(pool->buckets);
    *pool = (ValuePool){0};
}
