// data/pointer.h: JSON Pointers (RFC 6901).
#pragma once

#include "base/buf.h"
#include "data/value.h"

// Appends `key` with '~' and '/' escaped, and no leading '/'.
void pointer_add_escaped(Buf *out, Str key);
Str pointer_unescape(Arena *arena, Str step);

// The value that `pointer` refers to in `root`, or an absent value if there is none.
Value pointer_get(Arena *arena, Value root, Str pointer);
