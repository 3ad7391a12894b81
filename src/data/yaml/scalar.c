#include "data/yaml/scalar.h"

#include "base/number.h"

#include <math.h>

// A longer scalar is always treated as a string, because no double needs this many digits.
#define LONGEST_NUMBER 400

// Whether `text` is `word` in lower case, in upper case, or capitalised.
static bool is_spelling_of(Str text, Str word) {
    if (!str_eq_nocase(text, word))
        return false;
    size_t capitals = 0;
    for (size_t i = 0; i < text.len; i++)
        capitals += text.ptr[i] != word.ptr[i];
    return capitals == 0 || capitals == text.len || (capitals == 1 && text.ptr[0] != word.ptr[0]);
}

static Value resolve_infinity_or_nan(Str text) {
    if (str_is(text, ".nan") || str_is(text, ".NaN") || str_is(text, ".NAN"))
        return value_double(NAN);
    bool minus = !str_take_prefix(&text, STR("+")) && str_take_prefix(&text, STR("-"));
    if (str_take_prefix(&text, STR(".")) && is_spelling_of(text, STR("inf")))
        return value_double(minus ? -INFINITY : INFINITY);
    return NO_VALUE;
}

static Value resolve_word(Str text) {
    static const struct {
        Str word;
        Value value;
    } words[] = {
        {STR_INIT("null"), {VALUE_NULL}},
        {STR_INIT("true"), {VALUE_BOOL, .boolean = true}},
        {STR_INIT("y"), {VALUE_BOOL, .boolean = true}},
        {STR_INIT("yes"), {VALUE_BOOL, .boolean = true}},
        {STR_INIT("on"), {VALUE_BOOL, .boolean = true}},
        {STR_INIT("false"), {VALUE_BOOL}},
        {STR_INIT("n"), {VALUE_BOOL}},
        {STR_INIT("no"), {VALUE_BOOL}},
        {STR_INIT("off"), {VALUE_BOOL}},
    };
    if (text.len > 5)
        return NO_VALUE;
    if (!char_is_alpha(text.ptr[0]))
        return str_is(text, "~") ? value_null() : resolve_infinity_or_nan(text);
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (text.len == words[i].word.len && is_spelling_of(text, words[i].word))
            return words[i].value;
    return NO_VALUE;
}

static unsigned take_base(Str *digits) {
    if (digits->len < 2 || digits->ptr[0] != '0')
        return 10;
    char letter = char_lower(digits->ptr[1]);
    if (letter == 'x' || letter == 'o' || letter == 'b')
        *digits = str_skip(*digits, 2);
    return letter == 'x' ? 16 : letter == 'b' ? 2 : 8;
}

static Value resolve_integer(Str text) {
    bool plus = str_take_prefix(&text, STR("+"));
    bool minus = !plus && str_take_prefix(&text, STR("-"));
    unsigned base = take_base(&text);
    uint64_t magnitude;
    if (!number_parse_uint(text, base, &magnitude))
        return NO_VALUE;
    if (magnitude <= (uint64_t)INT64_MAX + minus)
        return value_int((int64_t)(minus ? 0 - magnitude : magnitude));
    return plus || minus ? NO_VALUE : value_double((double)magnitude);
}

static Value resolve_float(Str text) {
    for (size_t i = 0; i < text.len; i++)
        if (char_is_alpha(text.ptr[i]) && char_lower(text.ptr[i]) != 'e')
            return NO_VALUE;
    double number;
    return number_parse_double(text, &number) ? value_double(number) : NO_VALUE;
}

static Value resolve_number(Str text) {
    char first = text.ptr[0], chars[LONGEST_NUMBER];
    if (first == '.')
        return resolve_float(text);
    if (text.len > sizeof chars || !(char_is_digit(first) || first == '+' || first == '-'))
        return NO_VALUE;
    Str plain = {chars, 0};
    for (size_t i = 0; i < text.len; i++)
        if (text.ptr[i] != '_')
            chars[plain.len++] = text.ptr[i];
    Value integer = resolve_integer(plain);
    return value_exists(integer) ? integer : resolve_float(plain);
}

Value yaml_resolve(Str text) {
    if (text.len == 0)
        return value_null();
    Value value = resolve_word(text);
    if (!value_exists(value))
        value = resolve_number(text);
    return value_exists(value) ? value : value_string(text);
}
