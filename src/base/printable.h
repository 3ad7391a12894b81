// base/printable.h: makes untrusted text safe to print on a terminal or to paste into a shell.
#pragma once

#include "base/buf.h"

// Appends `word`, quoted if necessary so that a POSIX shell reads it as one word. Characters that
// are not printable are escaped, in such a way that the result of json_text keeps its meaning.
void shell_add_word(Buf *out, Str word);

// A copy of `text` with control characters and invalid bytes escaped, truncated if it is very long.
Str str_printable(Arena *arena, Str text);

// Appends `text` unless it is empty or already in `texts`. If the arena is full, the text is
// dropped and the arena is marked as exhausted.
void str_vec_add_unique(Arena *arena, StrVec *texts, Str text);
