#include "data/scalar/ttl.h"

#include "base/number.h"
#include "data/scalar/time_text.h"

#include <stdio.h>

#define MAX_COUNT_DIGITS 6

// Takes a whole number of one unit from the start of the text, and gives its seconds.
static int64_t take_unit(Str *text, const char *unit, int64_t seconds) {
    Str rest = *text, digits = str_take_digits(&rest, MAX_COUNT_DIGITS);
    int64_t count;
    if (!str_take_prefix(&rest, str_from(unit)) || !number_parse_int(digits, 10, &count))
        return 0;
    *text = rest;
    return count * seconds;
}

// Weeks and days may come before a duration as Go writes it.
static bool parse_duration(Str text, int64_t *seconds) {
    int64_t nanoseconds = 0;
    if (text.len == 0 || !char_is_digit(text.ptr[0]))
        return false;
    *seconds = take_unit(&text, "w", 7 * SECONDS_PER_DAY);
    *seconds += take_unit(&text, "d", SECONDS_PER_DAY);
    if (text.len > 0 && (!time_text_parse_duration(text, &nanoseconds) || nanoseconds < 0))
        return false;
    *seconds += nanoseconds / NANOS_PER_SECOND + (nanoseconds % NANOS_PER_SECOND > 0);
    return true;
}

// A label cannot hold a colon, so a time is written 2026-03-01T153000Z.
static bool parse_moment(Str text, int64_t *seconds) {
    char full[sizeof "2026-03-01T15:30:00Z"];
    const char *at = text.ptr;
    if (time_text_is_date(text))
        snprintf(full, sizeof full, "%.10sT00:00:00Z", at);
    else if (text.len == sizeof "2026-03-01T153000Z" - 1)
        snprintf(full, sizeof full, "%.13s:%.2s:%.3s", at, at + 13, at + 15);
    else
        return false;
    return time_text_parse_rfc3339(str_from(full), seconds, &(uint32_t){0}, &(int){0});
}

bool ttl_parse(Str text, Ttl *out) {
    out->is_duration = parse_duration(text, &out->seconds);
    return out->is_duration || parse_moment(text, &out->seconds);
}
