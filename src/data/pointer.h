// data/pointer.h: JSON Pointers (RFC 6901).
#pragma once

#include "base/buf.h"
#include "data/value.h"

// Appends `key` with '~' and '/' escaped, and no leading '/'.
void pointer_add_escaped(Buf *out, Str key);
Str pointer_unescape(Arena *arena, Str step);

// What `pointer` names in `root`, or absent.
Value pointer_get(Arena *arena, Value root, Str pointer);
