// data/diff.h: the JSON Patch that turns one tree into another.
#pragma once

#include "data/value.h"

// A list of {op, path, value} with only `add`, `replace` and `remove`, valid under strict RFC 6902.
// It never replaces a map or a list to change something inside it. Shared subtrees cost nothing.
Value diff_patch(Arena *arena, Value before, Value after);
