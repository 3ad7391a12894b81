// base/base64.h: standard, padded base64.
#pragma once

#include "base/buf.h"

void base64_encode(Buf *out, Str bytes);
Str base64_text(Arena *arena, Str bytes); // empty if the arena is full

// Skips line breaks, as Go does. Returns false on any other stray character or on wrong padding.
MUST_USE bool base64_decode(Buf *out, Str text);
