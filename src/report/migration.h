// report/migration.h: the migration report, which `usher check` prints when it is given policies
// and no objects. For each document it says whether usher runs it, and if not, why and what to do.
#pragma once

#include "policy/policy.h"

// A list with a map for each of `documents`, from which `set` was loaded, in the same order. It is
// `policies` in the JSON output, which docs/check.md describes. The caller checks the arena.
Value migration_entries(Arena *arena, const PolicySet *set, const NodeVec *documents, Value now);

// Appends the entries as text for people, grouped by their status, with a summary line.
// `other_errors` counts the errors that belong to no entry, such as a file that does not parse.
void migration_write(Buf *out, Arena *arena, Value entries, size_t other_errors);
