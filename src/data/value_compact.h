// data/value_compact.h: copies a JSON tree into a single block of exactly the right size. This
// suits trees that are cached by the thousand and freed one at a time, where an arena for each tree
// would waste about half of its memory.
#pragma once

#include "data/value.h"

size_t value_compact_size(Value value);

// `memory` must have value_compact_size bytes, aligned for a Value. The copy points only into
// `memory`.
Value value_compact_copy(void *memory, size_t size, Value value);
