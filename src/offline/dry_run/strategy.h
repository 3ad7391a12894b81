// offline/dry_run/strategy.h: the rules of storage.h that differ by kind. The API server calls such
// a set of rules a strategy.
#pragma once

#include "offline/dry_run/storage.h"

typedef struct {
    bool owns_status; // a client can write the status only through its subresource
    bool counts_generations;
    // Either function may be NULL. `create` is called after the object has been given its name and
    // uid.
    Value (*create)(Arena *arena, Value object);
    Value (*update)(Arena *arena, Value object, Value stored);
} StorageStrategy;

StorageStrategy storage_strategy(const StorageContext *storage);
