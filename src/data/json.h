// data/json.h: JSON to and from Value.
//
// The reader takes all that an API server forwards: integers past 64 bits (as doubles that keep
// their text), "\u0000", and nesting to VALUE_MAX_DEPTH. As in Go, bad UTF-8 and lone surrogates
// become U+FFFD, and the last of two equal keys wins.
#pragma once

#include "base/diag.h"
#include "data/value.h"

// Reads the one value that `source` holds. *out may point into the source's text.
MUST_USE bool json_parse(Arena *arena, const Source *source, Value *out, Diag *diag);

// The same for a text with no name. A failure has no span; its message gives the byte offset.
MUST_USE bool json_parse_text(Arena *arena, Str text, Value *out, Diag *diag);

// Reads one value of a stream, from *at, and moves *at past it and any white space after it.
MUST_USE bool json_parse_next(Arena *arena, const Source *source, size_t *at, Value *out,
                              Diag *diag);

typedef enum {
    JSON_COMPACT = 0,
    JSON_PRETTY = 1, // indented by two spaces, with no final newline
    JSON_GO = 2,     // the bytes that Go writes: keys sorted, and <, >, & escaped
} JsonStyle;

// `style` is any of the above, or-ed. What JSON cannot hold (CEL's kinds, NaN) is written as null.
void json_write(Buf *out, Value value, unsigned style);
void json_write_string(Buf *out, Str text);

// Compact.
Str json_text(Arena *arena, Value value);

// What a number is after Go has written it as JSON: 2.0 comes out as 2, and so is an integer.
Value json_normalize_number(Value number);
