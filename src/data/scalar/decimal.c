#include "data/scalar/decimal.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

// Digits beyond this many affect the nearest double only by whether any of them is non-zero.
#define DOUBLE_DIGITS 780

Decimal decimal_make(bool negative, Str digits, int64_t exponent) {
    while (digits.len > 0 && digits.ptr[0] == '0')
        digits = str_skip(digits, 1);
    while (str_take_suffix(&digits, STR("0")))
        exponent++;
    return digits.len ? (Decimal){digits, exponent, negative} : (Decimal){0};
}

Decimal decimal_from_int(DecimalBuffer *buffer, int64_t number, int64_t exponent) {
    uint64_t size = number < 0 ? 0 - (uint64_t)number : (uint64_t)number;
    size_t start = sizeof buffer->digits;
    for (; size > 0; size /= 10)
        buffer->digits[--start] = (char)('0' + size % 10);
    Str digits = {buffer->digits + start, sizeof buffer->digits - start};
    return decimal_make(number < 0, digits, exponent);
}

// The power of ten just above the first digit.
static int64_t top(Decimal number) {
    return number.exponent + (int64_t)number.digits.len;
}

static int digit_at(Decimal number, int64_t power) {
    if (power < number.exponent || power >= top(number))
        return 0;
    return number.digits.ptr[top(number) - 1 - power] - '0';
}

bool decimal_to_int(Decimal number, int64_t *out) {
    *out = 0;
    int sign = decimal_sign(number);
    for (int64_t power = top(number) - 1; power >= 0; power--)
        if (__builtin_mul_overflow(*out, 10, out) ||
            __builtin_add_overflow(*out, sign * digit_at(number, power), out))
            return false;
    return number.exponent >= 0;
}

double decimal_to_double(Decimal number) {
    char text[DOUBLE_DIGITS + 32];
    Str kept = str_slice(number.digits, 0, DOUBLE_DIGITS);
    snprintf(text, sizeof text, "%s0%.*s%de%" PRId64, number.negative ? "-" : "", STR_ARG(kept),
             kept.len < number.digits.len, top(number) - (int64_t)kept.len - 1);
    return strtod(text, NULL);
}

int decimal_sign(Decimal number) {
    return number.digits.len == 0 ? 0 : number.negative ? -1 : 1;
}

// Compares the magnitudes of two numbers, neither of which may be zero.
static int compare_magnitudes(Decimal a, Decimal b) {
    if (top(a) != top(b))
        return top(a) < top(b) ? -1 : 1;
    return str_compare(a.digits, b.digits);
}

int decimal_compare(Decimal a, Decimal b) {
    int sign = decimal_sign(a);
    if (sign != decimal_sign(b))
        return sign < decimal_sign(b) ? -1 : 1;
    return sign * compare_magnitudes(a, b);
}

static int64_t lowest_power(Decimal a, Decimal b) {
    return a.exponent < b.exponent ? a.exponent : b.exponent;
}

uint64_t decimal_sum_width(Decimal a, Decimal b) {
    if (a.digits.len == 0 || b.digits.len == 0)
        return a.digits.len + b.digits.len;
    return (uint64_t)((top(a) > top(b) ? top(a) : top(b)) - lowest_power(a, b)) + 1;
}

Decimal decimal_add(Arena *arena, Decimal a, Decimal b) {
    if (a.digits.len == 0 || b.digits.len == 0) {
        Decimal other = a.digits.len ? a : b;
        return decimal_make(other.negative, str_copy(arena, other.digits), other.exponent);
    }
    if (compare_magnitudes(a, b) < 0)
        return decimal_add(arena, b, a);
    size_t width = decimal_sum_width(a, b);
    char *digits = ARENA_RAW(arena, char, width);
    if (!digits)
        return (Decimal){0};
    int64_t lowest = lowest_power(a, b);
    int direction = a.negative == b.negative ? 1 : -1, carry = 0;
    for (size_t i = 0; i < width; i++) {
        int64_t power = lowest + (int64_t)i;
        int sum = digit_at(a, power) + direction * digit_at(b, power) + carry;
        carry = sum < 0 ? -1 : sum / 10;
        digits[width - 1 - i] = (char)('0' + sum - carry * 10);
    }
    return decimal_make(a.negative, (Str){digits, width}, lowest);
}

Decimal decimal_times_power_of_two(Arena *arena, Decimal number, unsigned bits) {
    size_t width = number.digits.len + sizeof(DecimalBuffer);
    char *digits = ARENA_RAW(arena, char, width);
    if (!digits)
        return (Decimal){0};
    uint64_t carry = 0;
    for (size_t i = 0; i < width; i++) {
        carry += (uint64_t)digit_at(number, number.exponent + (int64_t)i) << bits;
        digits[width - 1 - i] = (char)('0' + carry % 10);
        carry /= 10;
    }
    return decimal_make(number.negative, (Str){digits, width}, number.exponent);
}

Decimal decimal_round_up(Arena *arena, Decimal number, int64_t exponent) {
    if (number.digits.len == 0 || number.exponent >= exponent)
        return number;
    size_t kept = top(number) > exponent ? (size_t)(top(number) - exponent) : 0;
    Decimal cut = decimal_make(number.negative, str_slice(number.digits, 0, kept), exponent);
    return decimal_add(arena, cut, (Decimal){STR("1"), exponent, number.negative});
}
