// policy/trace/format.h: formats values and texts for a trace: short, and on one printable line.
#pragma once

#include "policy/redact.h"

// Formats a value in CEL's notation, with its secret parts hidden.
Str trace_format_value(Arena *arena, Value value, Secrecy secrecy);

// The keys of a map, separated by commas.
Str trace_format_keys(Arena *arena, Value map);

// Makes a text printable, and cuts out the middle of a long one.
Str trace_format_text(Arena *arena, Str text);

// "file:line", or absent if the span has no source.
Value trace_format_location(Arena *arena, Span span);
