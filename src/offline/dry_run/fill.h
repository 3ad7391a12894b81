// offline/dry_run/fill.h: helpers for editing objects, shared by the files that imitate the API
// server.
#pragma once

#include "k8s/schema/defaults/defaults.h"
#include "k8s/schema/edit.h"

// Placeholders for the values that a cluster picks at random. They are fixed, so that `usher check`
// gives the same output every time.
#define PLACEHOLDER_SUFFIX "xxxxx"
#define PLACEHOLDER_HASH "xxxxxxxxxx"
#define PLACEHOLDER_UID "00000000-0000-4000-8000-000000000000"

#define JOB_UID_LABEL "batch.kubernetes.io/controller-uid"

#define TEXT(key, text) FIELD(key, value_cstr(text))

// Whether one of a list's maps has `text` at `path`.
static inline bool fill_has_item(Value list, const char *path, Str text) {
    return value_exists(value_item_where(list, path, text));
}

// Appends an item to the list at `path`, and creates the list if it is missing.
Value fill_append(Arena *arena, Value object, const char *path, Value item);

// Like fill_append for a string, but does nothing if the list already has it.
Value fill_include(Arena *arena, Value object, const char *path, const char *text);

// The labels by which the Job called `name` selects its pods.
Value fill_job_labels(Arena *arena, Value name);
