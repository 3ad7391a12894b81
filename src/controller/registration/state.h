// controller/registration/state.h: a webhook configuration as usher keeps it: its entries, and
// beside them the annotation that tells a replica what it did not see happen. docs/registration.md
// has the format. Pure; results live in the arena, which the caller checks.
#pragma once

#include "controller/registration/plan.h"

// The API server may call a group for as long as a write lasts that began before it was replaced.
#define RECORD_RETIRED_SECONDS 60

// All annotations of an object together may have 256 KiB.
#define RECORD_MAX_SIZE (200 * KIB)

typedef struct {
    Value groups;      // as in a Plan
    Value retired;     // a map from a group to {"at": seconds, "version": ..., "members": [...]}
    Value config;      // the data of the last good NAME-config
    Value authorities; // see controller/certs/ca_bundle.h
    Value version;     // a resourceVersion of the ConfigMaps from which those groups follow
    bool is_cut;       // the groups were too large to record
} Record;

// An annotation that is missing or garbled gives an empty record.
Record record_read(Arena *arena, Value configuration);

// The annotation that follows `old`, for `next` with its retired groups still to be worked out.
// If no group has come or gone, those and the version stay as they were.
Str record_write(Arena *arena, const Record *old, Record next, int64_t now);

typedef struct {
    Str name;
    Value claims; // of a retired group, with only their `member`
    Value version;
    int64_t retired_at; // or 0
} RecordedGroup;

typedef VEC(RecordedGroup) RecordedGroupVec;

// The present groups, and then the retired ones, newest first.
RecordedGroupVec record_groups(Arena *arena, const Record *record);

// The entries of a configuration that are usher's.
Value record_own_entries(Arena *arena, Value configuration);

// What `webhooks` is to be. It keeps whatever other writers have added to it: entries, fields that
// usher does not know, and selector terms. An entry with such terms is named in *narrowed.
Value record_merge_entries(Arena *arena, Value configuration, Value wanted, Str ca_bundle,
                           Str *narrowed);
