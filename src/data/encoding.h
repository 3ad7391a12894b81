// data/encoding.h: turns a file's bytes into the text that kubectl would see.
#pragma once

#include "base/str.h"

// Decodes UTF-8, or UTF-16 if the bytes start with its byte order mark. The result is valid UTF-8
// with no byte order mark and only LF line ends. It is a copy, and is empty if the arena is full.
Str encoding_decode(Arena *arena, Str bytes);
