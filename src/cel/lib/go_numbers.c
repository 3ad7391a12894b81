#include "cel/lib/go_numbers.h"

#include "base/number.h"
#include "base/utf8.h"

static Value failure(CelEval *eval, const char *function, Str text, Str rest) {
    Str leading = str_take_digits(&rest, SIZE_MAX);
    // Go reports a 64-bit overflow as soon as it occurs, even if an invalid character follows.
    uint64_t number;
    bool too_large = leading.len > 0 && (rest.len == 0 || !number_parse_uint(leading, 10, &number));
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
