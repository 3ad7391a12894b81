// base/number.h: parses and formats numbers as Go does, independently of the locale.
#pragma once

#include "base/buf.h"

// Parses digits in `base` (2 to 16), with no sign or prefix. Returns false if the text is empty,
// has any other character, or overflows.
MUST_USE bool number_parse_uint(Str text, unsigned base, uint64_t *out);

// Like number_parse_uint, but accepts a leading sign.
MUST_USE bool number_parse_int(Str text, unsigned base, int64_t *out);

// Go's ParseFloat: decimal or hex, "inf", "infinity" and "nan". False if out of range.
MUST_USE bool number_parse_double(Str text, double *out);

// Formats as Go's %v: the shortest digits, with an exponent from 1e21 up and below 1e-4.
void number_add_double(Buf *buf, double number);

// Formats as Go's %g: the shortest digits, with an exponent from 1e6 up and below 1e-4.
void number_add_double_g(Buf *buf, double number);

// Formats as Go's JSON: an exponent from 1e21 up and below 1e-6. The number must be finite.
void number_add_double_json(Buf *buf, double number);

// Formats with the shortest digits, and never with an exponent.
void number_add_double_plain(Buf *buf, double number);
