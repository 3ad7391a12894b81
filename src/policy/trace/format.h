// policy/trace/format.h: values and texts as a trace shows them: short, and on one printable line.
#pragma once

#include "policy/redact.h"

// In CEL's own notation, less what `secrecy` forbids.
Str trace_format_value(Arena *arena, Value value, Secrecy secrecy);

// The keys of a map, as a list.
Str trace_format_keys(Arena *arena, Value map);

// A long one loses its middle.
Str trace_format_text(Arena *arena, Str text);

// "file:line", or absent if the span has no source.
Value trace_format_location(Arena *arena, Span span);
