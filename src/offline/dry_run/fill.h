// offline/dry_run/fill.h: small edits, for the files of this folder that imitate a cluster.
#pragma once

#include "k8s/schema/defaults/defaults.h"
#include "k8s/schema/edit.h"

// What stands for the parts that a cluster picks at random. They are fixed, so that a check gives
// the same output every time.
#define PLACEHOLDER_SUFFIX "xxxxx"
#define PLACEHOLDER_HASH "xxxxxxxxxx"
#define PLACEHOLDER_UID "00000000-0000-4000-8000-000000000000"

#define JOB_UID_LABEL "batch.kubernetes.io/controller-uid"

#define TEXT(key, text) FIELD(key, value_cstr(text))

// Whether one of a list's maps has `text` at `path`.
bool fill_has_item(Value list, const char *path, Str text);

// Adds an item to the list at a path, which is made if it is missing.
Value fill_append(Arena *arena, Value object, const char *path, Value item);

// The same for a string, unless the list has it.
Value fill_include(Arena *arena, Value object, const char *path, const char *text);

// Those by which a Job of this name knows its pods.
Value fill_job_labels(Arena *arena, Value name);
