// offline/dry_run/storage.h: imitates what the API server does between mutation and validation: it
// overwrites the fields that it owns, such as uid, generation and status.
#pragma once

#include "k8s/schema/schema.h"

typedef struct {
    Arena *arena;
    Gvk kind;
    const Schema *schema;
    Value now; // a timestamp
} StorageContext;

// These two run before admission. A new object loses any uid, creationTimestamp and similar
// metadata, and an updated object takes them from the stored one.
Value storage_drop_identity(Arena *arena, Value object);
Value storage_keep_identity(Arena *arena, Value object, Value stored);

// `object` must already have its defaults.
Value storage_create(const StorageContext *storage, Value object);
Value storage_update(const StorageContext *storage, Value object, Value stored);

// Treats `object` as created some time ago, and keeps the status and timestamps that it states.
Value storage_existing(const StorageContext *storage, Value object);
