// data/value_digest.h: a digest of a JSON value that is the same in every process and release.
#pragma once

#include "data/value.h"

// The first `digits` hex digits, at most 64, of the SHA-256 of the value as Go would write it in
// JSON. The order of a map's keys makes no difference.
Str value_digest(Arena *arena, Value value, size_t digits);
