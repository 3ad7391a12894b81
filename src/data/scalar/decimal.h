// data/scalar/decimal.h: exact decimal numbers of any size, for quantities that do not fit 64 bits.
//
// A number is stored as its significant digits and a power of ten, so 1e1000000000 takes no more
// memory than 1, and a comparison never expands it. Results are allocated in the arena, and are
// zero if the arena is full.
#pragma once

#include "base/str.h"

typedef struct {
    Str digits; // has no leading or trailing zeros; empty for the number zero
    int64_t exponent;
    bool negative;
} Decimal;

// Storage for the digits of any 64-bit number.
typedef struct {
    char digits[20];
} DecimalBuffer;

// `digits` x 10^exponent. Borrows the digits, which may have zeros at either end.
Decimal decimal_make(bool negative, Str digits, int64_t exponent);

// The result points into `buffer`.
Decimal decimal_from_int(DecimalBuffer *buffer, int64_t number, int64_t exponent);

// Returns false unless the number is an integer that fits in 64 bits.
MUST_USE bool decimal_to_int(Decimal number, int64_t *out);

// The nearest double.
double decimal_to_double(Decimal number);

int decimal_sign(Decimal number);
int decimal_compare(Decimal a, Decimal b); // -1, 0 or 1

// How many digits `a` + `b` spans, which bounds the time and memory that decimal_add takes.
uint64_t decimal_sum_width(Decimal a, Decimal b);
Decimal decimal_add(Arena *arena, Decimal a, Decimal b);

// `bits` is at most 60.
Decimal decimal_times_power_of_two(Arena *arena, Decimal number, unsigned bits);

// Rounds away from zero to a multiple of 10^exponent.
Decimal decimal_round_up(Arena *arena, Decimal number, int64_t exponent);
