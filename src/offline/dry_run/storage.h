// offline/dry_run/storage.h: what an API server does to an object between mutation and validation,
// on its way to storage. It fills in the fields that it owns, and takes no client's word for them.
#pragma once

#include "k8s/schema/schema.h"

typedef struct {
    Arena *arena;
    Gvk kind;
    const Schema *schema;
    Value now; // a timestamp
} StorageContext;

// These two come before admission: a new object loses its uid and the like, and an updated one has
// those of the stored one.
Value storage_drop_identity(Arena *arena, Value object);
Value storage_keep_identity(Arena *arena, Value object, Value stored);

// Each takes an object with its defaults.
Value storage_create(const StorageContext *storage, Value object);
Value storage_update(const StorageContext *storage, Value object, Value stored);

// As if it had been created some time ago: what it says of its status and its age is believed.
Value storage_existing(const StorageContext *storage, Value object);
