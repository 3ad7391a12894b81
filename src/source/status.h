// source/status.h: the ConfigMap NAME-status, in which the controller says what each policy has
// done in the background and what is failing. docs/controller.md describes the JSON. Pure; results
// live in the arena, which the caller checks.
#pragma once

#include "base/diag.h"
#include "data/value.h"

#define STATUS_DATA_KEY "status.json"
// Entries are left out beyond this, which is well below the limit of a ConfigMap.
#define STATUS_MAX_BYTES (256 * KIB)

// The fields of an entry that count the objects that were created, updated and deleted, and those
// that would have been in warn mode.
#define STATUS_ACTION_COUNT 3
extern const char *const status_done_fields[STATUS_ACTION_COUNT];
extern const char *const status_previewed_fields[STATUS_ACTION_COUNT];

// The ConfigMap's `data`. `entries` is a list with a map for each policy, whose `key` is its
// Policy.key, or empty for work that has no policy. Those with `problems` are the last to be left
// out. `load_errors` is a list of strings.
Value status_data_make(Arena *arena, Value entries, Value load_errors);

// *out maps each key to its entry. It is empty if `config_map` is absent.
MUST_USE bool status_read(Arena *arena, Value config_map, Value *out, Diag *diag);

// What an entry has done, as in "created 3, would delete 2". Empty if it has done nothing.
Str status_word_counts(Arena *arena, Value entry);

// A list with a line for each of the entry's problems, and one for those that it only counts.
Value status_word_problems(Arena *arena, Value entry);
