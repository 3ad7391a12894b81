#include "cel/lib/go_numbers.h"

#include "base/number.h"
#include "base/utf8.h"

static Value failure(CelEval *eval, const char *function, Str text, Str digits) {
    size_t count = 0;
    while (count < digits.len && char_is_digit(digits.ptr[count]))
        count++;
    // Go reports a 64-bit overflow as soon as it occurs, even if an invalid character follows.
    uint64_t leading;
    bool too_large = count > 0 && (count == digits.len ||
                                   !number_parse_uint(str_slice(digits, 0, count), 10, &leading));
    Str quoted = utf8_quoted(eval->arena, text);
    return cel_error(eval, "strconv.%s: parsing %.*s: %s", function, STR_ARG(quoted),
                     too_large ? "value out of range" : "invalid syntax");
}

Value cel_go_atoi(CelEval *eval, Str text) {
    int64_t number;
    if (number_parse_int(text, 10, &number))
        return value_int(number);
    bool has_sign = str_has_prefix(text, STR("+")) || str_has_prefix(text, STR("-"));
    return failure(eval, "Atoi", text, str_skip(text, has_sign));
}

Value cel_go_parse_uint(CelEval *eval, Str text) {
    uint64_t number;
    if (number_parse_uint(text, 10, &number))
        return cel_uint(number);
    return failure(eval, "ParseUint", text, text);
}
