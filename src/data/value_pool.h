// data/value_pool.h: keeps one copy of each distinct JSON value, for as long as somebody uses it.
// Two values from one pool are equal only if value_same says so. A pool belongs to one thread.
#pragma once

#include "data/value.h"

typedef struct ValuePoolEntry ValuePoolEntry;

// Start from {0}.
typedef struct {
    ValuePoolEntry **buckets;
    size_t bucket_count, count;
} ValuePool;

// Gives the pool's copy of `value`, which lasts until each call has had its value_pool_release.
// Absent if memory has run out.
Value value_pool_add(ValuePool *pool, Value value);

// The same for a list, whose items are also shared with other lists.
Value value_pool_add_list(ValuePool *pool, Value list);

// `value` is from this pool, or absent.
void value_pool_release(ValuePool *pool, Value value);

void value_pool_free(ValuePool *pool);
