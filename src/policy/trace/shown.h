// policy/trace/shown.h: values and texts as a trace shows them: short, and on one printable line.
#pragma once

#include "policy/trace/secrecy.h"

// In CEL's own notation, less what `secrecy` forbids.
Str shown_value(Arena *arena, Value value, Secrecy secrecy);

// The keys of a map, as a list.
Str shown_keys(Arena *arena, Value map);

// A long one loses its middle.
Str shown_text(Arena *arena, Str text);

// "file:line", or absent if the span has no source.
Value shown_place(Arena *arena, Span span);

#define SHOWN_HIDDEN "<hidden>"
