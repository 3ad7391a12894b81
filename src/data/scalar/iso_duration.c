#include "data/scalar/iso_duration.h"

#include "data/scalar/time_text.h"

#define HOUR (3600 * NANOS_PER_SECOND)

typedef struct {
    char letter;
    int64_t nanoseconds;
} DurationUnit;

static const DurationUnit date_units[] = {{'Y', HOUR / 100 * 876581},
                                          {'M', HOUR / 10000000 * 7304841667},
                                          {'W', 168 * HOUR},
                                          {'D', 24 * HOUR}};
static const DurationUnit time_units[] = {
    {'H', HOUR}, {'M', 60 * NANOS_PER_SECOND}, {'S', NANOS_PER_SECOND}};

// Returns a * b + c, or INT64_MAX on overflow. The arguments are not negative.
static int64_t scale_and_add(int64_t a, int64_t b, int64_t c) {
    int64_t result;
    bool overflows =
        __builtin_mul_overflow(a, b, &result) || __builtin_add_overflow(result, c, &result);
    return overflows ? INT64_MAX : result;
}

// Computed in integers, so that PT0.1S is exact. Fractions of a nanosecond are dropped.
static int64_t amount_of(Str whole, Str fraction, int64_t unit) {
    int64_t count = 0, part = 0;
    for (size_t i = 0; i < whole.len; i++)
        count = scale_and_add(count, 10, whole.ptr[i] - '0');
    for (size_t i = fraction.len; i-- > 0;)
        part = (part + (fraction.ptr[i] - '0') * unit) / 10;
    return scale_and_add(count, unit, part);
}

// Each unit may appear at most once, and only in the order of `units`.
static bool add_parts(Str text, const DurationUnit *units, size_t count, int64_t *total) {
    for (size_t at = 0; text.len > 0; at++) {
        Str whole = str_take_digits(&text, SIZE_MAX), fraction = STR("");
        if (str_take_prefix(&text, STR(".")) || str_take_prefix(&text, STR(",")))
            fraction = str_take_digits(&text, SIZE_MAX);
        if (whole.len + fraction.len == 0 || text.len == 0)
            return false;
        while (at < count && units[at].letter != text.ptr[0])
            at++;
        if (at == count)
            return false;
        *total = scale_and_add(amount_of(whole, fraction, units[at].nanoseconds), 1, *total);
        text = str_skip(text, 1);
    }
    return true;
}

bool iso_duration_parse(Str text, int64_t *nanoseconds) {
    bool negative = str_take_prefix(&text, STR("-"));
    if (!str_take_prefix(&text, STR("P")) || text.len == 0 || str_has_suffix(text, STR("T")))
        return false;
    Str date, time;
    str_cut(text, 'T', &date, &time);
    int64_t total = 0;
    if (!add_parts(date, date_units, COUNT_OF(date_units), &total) ||
        !add_parts(time, time_units, COUNT_OF(time_units), &total))
        return false;
    *nanoseconds = negative ? -total : total;
    return true;
}
