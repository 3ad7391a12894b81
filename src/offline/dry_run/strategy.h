// offline/dry_run/strategy.h: the part of storage.h that differs from kind to kind.
#pragma once

#include "offline/dry_run/storage.h"

typedef struct {
    bool owns_status; // a client can write it only through the subresource
    bool counts_generations;
    // Either may be NULL. A new object has its name and uid by now.
    Value (*create)(Arena *arena, Value object);
    Value (*update)(Arena *arena, Value object, Value stored);
} StorageStrategy;

StorageStrategy storage_strategy(const StorageContext *storage);
