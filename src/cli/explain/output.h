// cli/explain/output.h: writes the results of `usher explain` as text or as JSON.
#pragma once

#include "explain/explanation.h"

// `source` is file:line, or the TYPE/NAME of a live object. Unless the text is `verbose`, it
// explains only the nearest misses among the skipped steps, and counts the rest.
void explain_write_text(Buf *out, Arena *arena, Str source, const Explanation *explanation,
                        bool verbose);
Value explain_to_value(Arena *arena, Str source, const Explanation *explanation);

// Writes indented JSON, and escapes every character that a terminal might act on.
void explain_write_json(Buf *out, Value value);
