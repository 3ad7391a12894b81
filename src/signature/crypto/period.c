#include "signature/crypto/period.h"

#include "data/scalar/time_text.h"

#define NANOS_PER_MICRO 1000

// OpenSSL checks the fraction of a GeneralizedTime, but does not return it.
static Micros fraction_of(const ASN1_TIME *time) {
    Str whole, rest;
    str_cut(asn1_str(time), '.', &whole, &rest);
    Str digits = str_take_digits(&rest, 6);
    Micros fraction = 0;
    for (size_t i = 0; i < 6; i++)
        fraction = fraction * 10 + (i < digits.len ? digits.ptr[i] - '0' : 0);
    return fraction;
}

bool micros_from_asn1(const ASN1_TIME *time, Micros *out) {
    struct tm civil;
    // Given NULL, OpenSSL would read the clock.
    if (!time || ASN1_TIME_to_tm(time, &civil) != 1)
        return false;
    int64_t days = time_text_days_from_date(civil.tm_year + 1900, civil.tm_mon + 1, civil.tm_mday);
    int of_day = civil.tm_hour * 3600 + civil.tm_min * 60 + civil.tm_sec;
    *out = (days * SECONDS_PER_DAY + of_day) * MICROS_PER_SECOND + fraction_of(time);
    return true;
}

bool micros_from_rfc3339(Str text, Micros *out) {
    int64_t seconds;
    uint32_t nanoseconds;
    int offset;
    if (!time_text_parse_rfc3339(text, &seconds, &nanoseconds, &offset))
        return false;
    *out = seconds * MICROS_PER_SECOND + nanoseconds / NANOS_PER_MICRO;
    return true;
}

Str micros_text(Arena *arena, Micros time) {
    int64_t seconds = time / MICROS_PER_SECOND - (time % MICROS_PER_SECOND < 0);
    uint32_t nanoseconds = (uint32_t)(time - seconds * MICROS_PER_SECOND) * NANOS_PER_MICRO;
    Buf text = buf_in(arena);
    time_text_add_rfc3339(&text, seconds, nanoseconds, 0);
    return buf_str(&text);
}

static Str period_text(Arena *arena, Period period) {
    bool has_start = period.start != ANY_TIME.start, has_end = period.end != ANY_TIME.end;
    Str start = has_start ? micros_text(arena, period.start) : STR("");
    Str end = has_end ? micros_text(arena, period.end) : STR("");
    if (has_start && has_end)
        return str_format(arena, "from %.*s to %.*s", STR_ARG(start), STR_ARG(end));
    return has_start ? str_concat(arena, STR("from "), start)
                     : str_concat(arena, STR("until "), end);
}

bool period_require(Arena *arena, Period period, const MicrosVec *times, Str what, Diag *diag) {
    for (size_t i = 0; i < times->len; i++) {
        if (period_contains(period, times->items[i]))
            continue;
        Str valid = period_text(arena, period), time = micros_text(arena, times->items[i]);
        return diag_fail(diag, NO_SPAN, "%.*s is valid %.*s, not at %.*s", STR_ARG(what),
                         STR_ARG(valid), STR_ARG(time));
    }
    return true;
}
