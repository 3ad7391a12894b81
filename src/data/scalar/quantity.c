#include "data/scalar/quantity.h"

#include "base/number.h"
#include "base/utf8.h"

#include <math.h>

#define NANO (-9)
#define MILLI (-3)
#define SMALL_DIGITS 18

#define BAD_FORM                                                                                   \
    "quantities must match the regular expression "                                                \
    "'^([+-]?[0-9.]+)([eEinumkKMGTP]*[-+]?[0-9]*)$'"

// Decimal suffixes go from 10^-9 in steps of 1000; binary ones from 1 in steps of 1024.
static const char *const decimal_suffixes[] = {"n", "u", "m", "", "k", "M", "G", "T", "P", "E"};
static const char *const binary_suffixes[] = {"", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"};

typedef struct {
    bool negative, has_digits;
    Str whole, fraction; // `whole` has no leading zeros, but at least one digit
    QuantityStyle style;
    int64_t power; // of two for the binary style, else of ten
} Parts;

static Str take_any_of(Str *rest, Str set, size_t most) {
    size_t len = 0;
    while (len < most && len < rest->len && str_find_char(set, rest->ptr[len]) != STR_NPOS)
        len++;
    Str taken = str_slice(*rest, 0, len);
    *rest = str_skip(*rest, len);
    return taken;
}

static bool read_suffix(Str suffix, Parts *parts) {
    for (size_t i = 0; i < COUNT_OF(decimal_suffixes); i++) {
        if (str_is(suffix, decimal_suffixes[i])) {
            parts->style = QUANTITY_DECIMAL;
            parts->power = NANO + 3 * (int64_t)i;
            return true;
        }
    }
    for (size_t i = 1; i < COUNT_OF(binary_suffixes); i++) {
        if (str_is(suffix, binary_suffixes[i])) {
            parts->style = QUANTITY_BINARY;
            parts->power = 10 * (int64_t)i;
            return true;
        }
    }
    if (!take_any_of(&suffix, STR("eE"), 1).len || !number_parse_int(suffix, 10, &parts->power))
        return false;
    parts->style = QUANTITY_EXPONENT;
    parts->power = (int32_t)parts->power; // the API server truncates the exponent to 32 bits
    return true;
}

static const char *split(Str text, Parts *parts) {
    if (text.len == 0)
        return BAD_FORM;
    parts->negative = str_is(take_any_of(&text, STR("+-"), 1), "-");
    size_t zeros = take_any_of(&text, STR("0"), SIZE_MAX).len;
    parts->whole = str_take_digits(&text, SIZE_MAX);
    if (str_take_prefix(&text, STR(".")))
        parts->fraction = str_take_digits(&text, SIZE_MAX);
    parts->has_digits = zeros + parts->whole.len + parts->fraction.len > 0;
    if (parts->whole.len == 0)
        parts->whole = STR("0");

    Str suffix = text;
    take_any_of(&text, STR("eEinumkKMGTP"), SIZE_MAX);
    take_any_of(&text, STR("+-"), 1);
    str_take_digits(&text, SIZE_MAX);
    if (text.len > 0)
        return BAD_FORM;
    return read_suffix(suffix, parts) ? NULL : "unable to parse quantity's suffix";
}

static int64_t append_digits(int64_t number, Str digits) {
    for (size_t i = 0; i < digits.len; i++)
        number = number * 10 + (digits.ptr[i] - '0');
    return number;
}

static bool read_small(Str text, const Parts *parts, Quantity *out) {
    bool binary = parts->style == QUANTITY_BINARY;
    int64_t digit_count = (int64_t)(parts->whole.len + parts->fraction.len);
    int64_t scale = binary ? 0 : parts->power - (int64_t)parts->fraction.len;
    bool fits = binary ? parts->fraction.len == 0 && digit_count + parts->power * 3 / 10 <= 14
                       : digit_count <= SMALL_DIGITS && scale >= NANO;
    if (!fits)
        return false;
    int64_t digits = append_digits(append_digits(0, parts->whole), parts->fraction);
    int64_t size = binary ? digits << parts->power : digits;
    *out = (Quantity){.style = parts->style,
                      .is_big = false,
                      .scale = scale,
                      .small = parts->negative ? -size : size};
    // The API server's quick test for text that is already canonical. "+1" and "1.500" also pass
    // it.
    if (binary ? digits % 8 != 0 : scale % 3 == 0 && digits % 1000 && parts->whole.ptr[0] != '0')
        out->spelling = text;
    return true;
}

static Quantity read_big(Arena *arena, const Parts *parts) {
    bool binary = parts->style == QUANTITY_BINARY;
    int64_t exponent = (binary ? 0 : parts->power) - (int64_t)parts->fraction.len;
    Decimal size = decimal_make(false, str_concat(arena, parts->whole, parts->fraction), exponent);
    if (binary)
        size = decimal_times_power_of_two(arena, size, (unsigned)parts->power);
    size = decimal_round_up(arena, size, NANO);

    Quantity quantity = {parts->style, true, decimal_sign(size) ? NANO : exponent};
    const Decimal largest = {STR("9223372036854775807")}, one = {STR("1")};
    if (binary && decimal_compare(size, largest) > 0) {
        size = largest;
        quantity.scale = 0;
    }
    if (binary && decimal_sign(size) && decimal_compare(size, one) < 0)
        quantity.style = QUANTITY_DECIMAL;
    quantity.big = decimal_make(parts->negative, size.digits, size.exponent);
    return quantity;
}

const char *quantity_parse(Arena *arena, Str text, Quantity *out) {
    Parts parts = {0};
    const char *problem = split(text, &parts);
    if (problem || read_small(text, &parts, out))
        return problem;
    if (!parts.has_digits)
        return "unable to parse numeric part of quantity";
    *out = read_big(arena, &parts);
    return NULL;
}

Quantity quantity_from_int(int64_t number) {
    return (Quantity){.style = QUANTITY_EXPONENT, .small = number};
}

static Decimal exact(const Quantity *quantity, DecimalBuffer *buffer) {
    if (quantity->is_big)
        return quantity->big;
    return decimal_from_int(buffer, quantity->small, quantity->scale);
}

int quantity_sign(const Quantity *quantity) {
    DecimalBuffer buffer;
    return decimal_sign(exact(quantity, &buffer));
}

int quantity_compare(const Quantity *a, const Quantity *b) {
    DecimalBuffer buffer_a, buffer_b;
    return decimal_compare(exact(a, &buffer_a), exact(b, &buffer_b));
}

static bool scale_up(int64_t number, int64_t powers_of_ten, int64_t *out) {
    for (*out = number; *out != 0 && powers_of_ten > 0; powers_of_ten--)
        if (__builtin_mul_overflow(*out, 10, out))
            return false;
    return true;
}

// On entry, sum->scale is the smaller of the operands' scales.
static bool add_small(const Quantity *a, const Quantity *b, bool subtract, Quantity *sum) {
    int64_t scale = b->small == 0 ? a->scale : a->small == 0 ? b->scale : sum->scale;
    // As in the API server, negating the most negative number leaves it unchanged.
    int64_t left, right = subtract && b->small != INT64_MIN ? -b->small : b->small;
    if (!scale_up(a->small, a->scale - scale, &left) ||
        !scale_up(right, b->scale - scale, &right) ||
        __builtin_add_overflow(left, right, &sum->small))
        return false;
    sum->scale = scale;
    return true;
}

static bool combine(Arena *arena, const Quantity *a, const Quantity *b, bool subtract,
                    Quantity *out) {
    Quantity sum = {.style = quantity_sign(a) ? a->style : b->style,
                    .scale = a->scale < b->scale ? a->scale : b->scale};
    if (a->is_big || b->is_big || !add_small(a, b, subtract, &sum)) {
        DecimalBuffer buffer_a, buffer_b;
        Decimal left = exact(a, &buffer_a), right = exact(b, &buffer_b);
        right.negative ^= subtract;
        if (decimal_sum_width(left, right) > QUANTITY_MAX_DIGITS)
            return false;
        sum.is_big = true;
        sum.big = decimal_add(arena, left, right);
    }
    *out = sum;
    return true;
}

bool quantity_add(Arena *arena, const Quantity *a, const Quantity *b, Quantity *out) {
    return combine(arena, a, b, false, out);
}

bool quantity_subtract(Arena *arena, const Quantity *a, const Quantity *b, Quantity *out) {
    return combine(arena, a, b, true, out);
}

bool quantity_to_int(const Quantity *quantity, int64_t *out) {
    return !quantity->is_big && quantity->scale >= 0 &&
           scale_up(quantity->small, quantity->scale, out);
}

static double nearest_power_of_ten(int64_t power) {
    return decimal_to_double((Decimal){STR("1"), power});
}

// Go's Pow10 combines two rounded factors, and so may be off in the last bit.
static double go_power_of_ten(int64_t power) {
    if (power > 308 || power < -323)
        return power > 0 ? INFINITY : 0;
    int64_t fine = power % 32;
    double coarse = nearest_power_of_ten(power - fine);
    return power >= 0 ? coarse * nearest_power_of_ten(fine) : coarse / nearest_power_of_ten(-fine);
}

double quantity_to_double(const Quantity *quantity) {
    Decimal units = quantity->big;
    units.exponent -= quantity->scale;
    double count = quantity->is_big ? decimal_to_double(units) : (double)quantity->small;
    return quantity->scale == 0 ? count : count * go_power_of_ten(quantity->scale);
}

static void write_decimal(Buf *out, Decimal number, QuantityStyle style) {
    int64_t zeros = (number.exponent % 3 + 3) % 3, power = number.exponent - zeros;
    if (number.negative)
        buf_add_char(out, '-');
    buf_add(out, number.digits);
    size_t suffix = (size_t)((power - NANO) / 3);
    buf_add_repeat(out, '0', (size_t)zeros);
    if (style == QUANTITY_EXPONENT && power != 0) {
        buf_add_char(out, 'e');
        buf_add_int(out, power);
    } else if (suffix < COUNT_OF(decimal_suffixes)) {
        // Beyond the largest suffix the API server writes no suffix, so it stores 1000E as 1.
        buf_add_cstr(out, decimal_suffixes[suffix]);
    }
}

void quantity_write(Buf *out, const Quantity *quantity) {
    DecimalBuffer buffer;
    Decimal number = exact(quantity, &buffer);
    int64_t whole;
    if (quantity->spelling.len > 0) {
        buf_add(out, quantity->spelling);
    } else if (decimal_sign(number) == 0) {
        buf_add_char(out, '0');
    } else if (quantity->style == QUANTITY_BINARY && decimal_to_int(number, &whole) &&
               (whole >= 1024 || whole <= -1024)) {
        size_t suffix = 0;
        for (; whole % 1024 == 0; whole /= 1024)
            suffix++;
        buf_add_int(out, whole);
        buf_add_cstr(out, binary_suffixes[suffix]);
    } else {
        write_decimal(out, number, quantity->style);
    }
}

bool quantity_canonical_milli(Arena *arena, Str text, Str *out, Diag *diag) {
    Quantity quantity;
    const char *problem = quantity_parse(arena, utf8_trim(text), &quantity);
    if (problem) {
        Str quoted = utf8_quoted(arena, text);
        diag_set_fix(diag, "write a number with an optional suffix, such as 500m, 2 or 1.5Gi");
        return diag_fail(diag, NO_SPAN, "%.*s is not a quantity: %s", STR_ARG(quoted), problem);
    }
    DecimalBuffer buffer;
    if (quantity.scale < MILLI) {
        Decimal rounded = decimal_round_up(arena, exact(&quantity, &buffer), MILLI);
        quantity = (Quantity){quantity.style, true, MILLI, .big = rounded};
    }
    Buf buf = buf_in(arena);
    quantity_write(&buf, &quantity);
    *out = buf_str(&buf);
    return !arena->exhausted || diag_no_memory(diag);
}
