// base/number.h: numbers to and from text, as Go reads and writes them. No locale applies.
#pragma once

#include "base/buf.h"

// Digits alone, in `base` (2 to 16). False if empty or too large.
MUST_USE bool number_parse_uint(Str text, unsigned base, uint64_t *out);

// The same, after an optional sign.
MUST_USE bool number_parse_int(Str text, unsigned base, int64_t *out);

// Go's ParseFloat: decimal or hex, "inf", "infinity" and "nan". False if out of range.
MUST_USE bool number_parse_double(Str text, double *out);

// Go's %v: the shortest digits, with an exponent from 1e21 up and below 1e-4.
void number_add_double(Buf *buf, double number);

// Go's %g: the same, with an exponent from 1e6 up.
void number_add_double_g(Buf *buf, double number);

// As Go's JSON: an exponent from 1e21 up and below 1e-6. The number must be finite.
void number_add_double_json(Buf *buf, double number);

// The shortest digits and never an exponent.
void number_add_double_plain(Buf *buf, double number);
