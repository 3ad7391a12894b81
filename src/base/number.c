#include "base/number.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

bool number_parse_uint(Str text, unsigned base, uint64_t *out) {
    uint64_t number = 0;
    for (size_t i = 0; i < text.len; i++) {
        int digit = char_hex_value(text.ptr[i]);
        if (digit < 0 || (unsigned)digit >= base || __builtin_mul_overflow(number, base, &number) ||
            __builtin_add_overflow(number, (unsigned)digit, &number))
            return false;
    }
    *out = number;
    return text.len > 0;
}

// Removes a sign, and says whether it was a minus.
static bool take_sign(Str *text) {
    return !str_take_prefix(text, STR("+")) && str_take_prefix(text, STR("-"));
}

bool number_parse_int(Str text, unsigned base, int64_t *out) {
    bool negative = take_sign(&text);
    uint64_t magnitude;
    if (!number_parse_uint(text, base, &magnitude) || magnitude > (uint64_t)INT64_MAX + negative)
        return false;
    *out = (int64_t)(negative ? 0 - magnitude : magnitude);
    return true;
}

static bool is_digit_of(char c, bool hex) {
    return hex ? char_hex_value(c) >= 0 : char_is_digit(c);
}

// Copies a float's text for strtod, without the underscores that Go allows between digits. Returns
// false for the forms that strtod accepts and Go does not.
static bool copy_float_text(Buf *out, Str text) {
    bool hex = text.len > 2 && text.ptr[0] == '0' && char_lower(text.ptr[1]) == 'x';
    if (text.len == 0 || !(char_is_digit(text.ptr[0]) || text.ptr[0] == '.'))
        return false;
    bool has_binary_exponent = false;
    for (size_t i = 0; i < text.len; i++) {
        has_binary_exponent |= char_lower(text.ptr[i]) == 'p';
        if (text.ptr[i] != '_')
            buf_add_char(out, text.ptr[i]);
        else if (!(is_digit_of(text.ptr[i - 1], hex) || (hex && i == 2)) || i + 1 == text.len ||
                 !is_digit_of(text.ptr[i + 1], hex))
            return false;
    }
    return hex == has_binary_exponent;
}

static bool parse_magnitude(Str text, double *out) {
    // Only an absurdly long number needs the heap.
    char small[64];
    Buf copy = text.len < sizeof small ? (Buf){.ptr = small, .cap = sizeof small} : (Buf){0};
    bool ok = copy_float_text(&copy, text);
    const char *start = buf_cstr(&copy);
    char *end;
    *out = strtod(start, &end);
    ok = ok && !copy.failed && end == start + copy.len && isfinite(*out);
    if (copy.ptr != small)
        buf_free(&copy);
    return ok;
}

bool number_parse_double(Str text, double *out) {
    if (str_eq_nocase(text, STR("nan"))) {
        *out = NAN;
        return true;
    }
    bool negative = take_sign(&text);
    double magnitude = INFINITY;
    if (!str_eq_nocase(text, STR("inf")) && !str_eq_nocase(text, STR("infinity")) &&
        !parse_magnitude(text, &magnitude))
        return false;
    *out = negative ? -magnitude : magnitude;
    return true;
}

// A positive number as d.ddd times ten to the `exponent`.
typedef struct {
    char digits[18];
    size_t count;
    int exponent;
} FloatDigits;

static FloatDigits round_to_digits(double magnitude, size_t count) {
    char text[32];
    snprintf(text, sizeof text, "%#.*e", (int)count - 1, magnitude);
    FloatDigits decimal = {.digits = {text[0]}, .count = count};
    memcpy(decimal.digits + 1, text + 2, count - 1);
    decimal.exponent = (int)strtol(text + count + 2, NULL, 10);
    return decimal;
}

static bool reads_back_as(const FloatDigits *decimal, double magnitude) {
    char text[40];
    snprintf(text, sizeof text, "0.%.*se%d", (int)decimal->count, decimal->digits,
             decimal->exponent + 1);
    return strtod(text, NULL) == magnitude;
}

static FloatDigits shortest_digits(double magnitude) {
    for (size_t count = 1; count < 17; count++) {
        FloatDigits decimal = round_to_digits(magnitude, count);
        if (reads_back_as(&decimal, magnitude))
            return decimal;
        // Above a power of two the doubles are twice as far apart as below it, so the next decimal
        // up may read back although the nearest does not.
        if (count == 16 && decimal.digits[count - 1]++ != '9' && reads_back_as(&decimal, magnitude))
            return decimal;
    }
    return round_to_digits(magnitude, 17);
}

static void add_positional(Buf *buf, Str digits, int exponent) {
    if (exponent < 0) {
        buf_add(buf, STR("0."));
        buf_add_repeat(buf, '0', (size_t)-exponent - 1);
        buf_add(buf, digits);
        return;
    }
    size_t whole = (size_t)exponent + 1;
    buf_add(buf, str_slice(digits, 0, whole));
    if (whole < digits.len)
        buf_printf(buf, ".%.*s", STR_ARG(str_skip(digits, whole)));
    else
        buf_add_repeat(buf, '0', whole - digits.len);
}

// Uses positional notation if the exponent is in [low, high), and otherwise scientific notation
// with an exponent of at least `width` digits.
static void add_shortest(Buf *buf, double number, int low, int high, int width) {
    if (!isfinite(number)) {
        buf_add_cstr(buf, isnan(number) ? "NaN" : number > 0 ? "+Inf" : "-Inf");
        return;
    }
    if (signbit(number))
        buf_add_char(buf, '-');
    FloatDigits decimal = shortest_digits(fabs(number));
    Str digits = {decimal.digits, decimal.count};
    bool positional = decimal.exponent >= low && decimal.exponent < high;
    add_positional(buf, digits, positional ? decimal.exponent : 0);
    if (!positional)
        buf_printf(buf, "e%+0*d", width + 1, decimal.exponent);
}

void number_add_double(Buf *buf, double number) {
    add_shortest(buf, number, -4, 21, 2);
}

void number_add_double_g(Buf *buf, double number) {
    add_shortest(buf, number, -4, 6, 2);
}

void number_add_double_json(Buf *buf, double number) {
    add_shortest(buf, number, -6, 21, 1);
}

void number_add_double_plain(Buf *buf, double number) {
    add_shortest(buf, number, -400, 400, 0);
}
