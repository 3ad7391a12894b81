// data/value_compact.h: a copy of a JSON tree in one block of just the right size, for trees that
// are kept by the thousand and freed one by one, where an arena for each would waste half of
// itself.
#pragma once

#include "data/value.h"

size_t value_compact_size(Value value);

// `memory` has value_compact_size bytes, aligned for a Value. The copy points nowhere else.
Value value_compact_copy(void *memory, size_t size, Value value);
