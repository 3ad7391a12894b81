// data/json.h: JSON to and from Value.
//
// The parser accepts everything that an API server forwards: integers past 64 bits (as doubles that
// keep their text), "\u0000", and nesting to VALUE_MAX_DEPTH. As in Go, invalid UTF-8 and lone
// surrogates become U+FFFD, and the last of two equal keys wins.
#pragma once

#include "base/diag.h"
#include "data/value.h"

// Reads the one value that `source` holds. *out may point into the source's text.
MUST_USE bool json_parse(Arena *arena, const Source *source, Value *out, Diag *diag);

// Like json_parse, for a text that is not a named source. A failure has no span, and its message
// gives the byte offset instead.
MUST_USE bool json_parse_text(Arena *arena, Str text, Value *out, Diag *diag);

// The deepest tree that json_parse_strict accepts. Walking one needs no large stack.
#define JSON_STRICT_MAX_DEPTH 256

// Like json_parse_text, for a text that is signed. A repeated key is an error, since the signer's
// parser may have kept the other value.
MUST_USE bool json_parse_strict(Arena *arena, Str text, Value *out, Diag *diag);

// Reads one value of a stream, from *at, and moves *at past it and any white space after it.
MUST_USE bool json_parse_next(Arena *arena, const Source *source, size_t *at, Value *out,
                              Diag *diag);

typedef enum {
    JSON_COMPACT = 0,
    JSON_PRETTY = 1, // indented by two spaces, with no final newline
    JSON_GO = 2,     // the bytes that Go writes: keys sorted, and <, >, & escaped
} JsonStyle;

// `style` is a bitwise OR of JsonStyle flags. A value that JSON cannot represent (NaN, or one of
// CEL's own kinds) is written as null. Except with JSON_GO, each character for which
// utf8_is_printable is false is escaped, so the text is safe for a terminal and a line splitter.
void json_write(Buf *out, Value value, unsigned style);
void json_write_string(Buf *out, Str text);

// The value as compact JSON, for a program to read. From DEL upwards only U+2028 and U+2029 are
// escaped, so use json_write for what is printed. These bytes must not change: replicas of
// different versions compare them in the registration's state, and YAML cannot read a pair of
// surrogates.
Str json_text(Arena *arena, Value value);

// Returns the number as it is after a round trip through Go's JSON: 2.0 is written as 2, and so
// becomes an integer. Any other value is returned unchanged.
Value json_normalize_number(Value number);
