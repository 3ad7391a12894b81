// base/printable.h: makes what strangers wrote safe for a terminal and for a shell.
#pragma once

#include "base/buf.h"

// Appends `word` so that a POSIX shell reads it as one word. Control characters are spelt out.
void shell_add_word(Buf *out, Str word);

// With control characters and bad bytes spelt out, and cut if it is very long.
Str str_printable(Arena *arena, Str text);

// Unless it is empty, or there already. If the arena is full it is lost, and the arena says so.
void str_vec_add_unique(Arena *arena, StrVec *texts, Str text);
