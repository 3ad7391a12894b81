#include "data/yaml_scalar.h"

#include "base/number.h"

#include <math.h>

// A longer scalar is taken for a string without a look: no double needs this many digits.
#define LONGEST_NUMBER 400

static bool is_one_of(Str text, const char *words) {
    Str rest = str_from(words);
    for (Str word; str_next_part(&rest, ' ', &word);)
        if (str_eq(word, text))
            return true;
    return false;
}

static Value resolve_word(Str text) {
    if (text.len > 5 || str_find_char(STR("~nNyYtTfFoO.+-"), text.ptr[0]) == STR_NPOS)
        return NO_VALUE;
    if (is_one_of(text, "~ null Null NULL"))
        return value_null();
    if (is_one_of(text, "true True TRUE y Y yes Yes YES on On ON"))
        return value_bool(true);
    if (is_one_of(text, "false False FALSE n N no No NO off Off OFF"))
        return value_bool(false);
    if (is_one_of(text, ".inf .Inf .INF +.inf +.Inf +.INF -.inf -.Inf -.INF"))
        return value_double(text.ptr[0] == '-' ? -INFINITY : INFINITY);
    return is_one_of(text, ".nan .NaN .NAN") ? value_double(NAN) : NO_VALUE;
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
