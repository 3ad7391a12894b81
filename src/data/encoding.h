// data/encoding.h: turns a file's bytes into the text that kubectl would see.
#pragma once

#include "base/str.h"

// UTF-8 or, by its byte order mark, UTF-16, as valid UTF-8 with no mark and only LF line ends.
// The result is a copy, and is empty when the arena is full.
Str encoding_decode(Arena *arena, Str bytes);
