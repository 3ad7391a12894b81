// data/scalar/decimal.h: exact decimal numbers of any size, for quantities that do not fit 64 bits.
//
// A number is its significant digits and a power of ten, so 1e1000000000 takes no more room than 1,
// and comparing never expands it. Results live in the arena, and are zero when that is full.
#pragma once

#include "base/str.h"

typedef struct {
    Str digits; // neither the first nor the last is a zero; none for the number zero
    int64_t exponent;
    bool negative;
} Decimal;

// Room for the digits of any 64-bit number.
typedef struct {
    char digits[20];
} DecimalBuffer;

// `digits` x 10^exponent. Borrows the digits, which may have zeros at either end.
Decimal decimal_make(bool negative, Str digits, int64_t exponent);

// The result points into `room`.
Decimal decimal_from_int(DecimalBuffer *room, int64_t number, int64_t exponent);

// False unless the number is whole and fits.
MUST_USE bool decimal_to_int(Decimal number, int64_t *out);

// The nearest double.
double decimal_to_double(Decimal number);

int decimal_sign(Decimal number);
int decimal_compare(Decimal a, Decimal b); // -1, 0 or 1

// How many digits the sum of the two spans, which is the work and the memory that it takes.
uint64_t decimal_sum_width(Decimal a, Decimal b);
Decimal decimal_add(Arena *arena, Decimal a, Decimal b);

// `bits` is at most 60.
Decimal decimal_times_power_of_two(Arena *arena, Decimal number, unsigned bits);

// Rounds away from zero to a multiple of 10^exponent.
Decimal decimal_round_up(Arena *arena, Decimal number, int64_t exponent);
