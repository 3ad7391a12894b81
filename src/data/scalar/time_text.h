// data/scalar/time_text.h: times and durations to and from text, as Go reads and writes them, and
// the calendar arithmetic behind that. Nothing here allocates or reads a clock.
#pragma once

#include "base/buf.h"

#define NANOS_PER_MILLI INT64_C(1000000)
#define NANOS_PER_SECOND INT64_C(1000000000)
#define SECONDS_PER_DAY INT64_C(86400)

// A time broken down into date and time of day. The calendar is Gregorian for all years.
typedef struct {
    int64_t year;
    int month, day; // both from 1
    int hour, minute, second;
    int weekday;     // Sunday is 0
    int day_of_year; // from 0
} CivilTime;

CivilTime time_text_civil(int64_t unix_seconds);

// Days from 1970-01-01 to a date.
int64_t time_text_days_from_date(int64_t year, int month, int day);
int time_text_days_in_month(int64_t year, int month);

// Go's RFC3339Nano: the fraction has no trailing zeros, and an offset of 0 is "Z".
void time_text_add_rfc3339(Buf *out, int64_t seconds, uint32_t nanoseconds, int offset_minutes);

// Like Go, also accepts a one-digit hour, and a comma before the fraction.
MUST_USE bool time_text_parse_rfc3339(Str text, int64_t *seconds, uint32_t *nanoseconds,
                                      int *offset_minutes);

// Whether `text` is a real day, written YYYY-MM-DD.
bool time_text_is_date(Str text);

// Go's ParseDuration: "1h30m", "-1.5s", "0".
MUST_USE bool time_text_parse_duration(Str text, int64_t *nanoseconds);

// Go's Duration.String: "1h30m0s", "1.5ms".
void time_text_add_duration(Buf *out, int64_t nanoseconds);
