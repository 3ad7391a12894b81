// data/diff.h: the JSON Patch that turns one tree into another.
#pragma once

#include "data/value.h"

// Returns a list of {op, path, value} that uses only `add`, `replace` and `remove`, and is valid
// under strict RFC 6902. The patch never replaces a whole map or list to change something inside
// it. Subtrees that `before` and `after` share in memory are skipped without being compared.
Value diff_patch(Arena *arena, Value before, Value after);
