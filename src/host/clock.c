#include "host/clock.h"

#include <time.h>

static int64_t read_nanos(clockid_t clock) {
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * NANOS_PER_SECOND + now.tv_nsec;
}

int64_t clock_unix_nanos(void) {
    return read_nanos(CLOCK_REALTIME);
}

int64_t clock_unix_seconds(void) {
    return clock_unix_nanos() / NANOS_PER_SECOND;
}

uint64_t clock_monotonic_nanos(void) {
    return (uint64_t)read_nanos(CLOCK_MONOTONIC);
}

uint64_t clock_monotonic_millis(void) {
    return clock_monotonic_nanos() / NANOS_PER_MILLI;
}

static void add_date_without_zone(Buf *out, int64_t unix_seconds) {
    time_t seconds = (time_t)unix_seconds;
    struct tm date = {0};
    gmtime_r(&seconds, &date);
    buf_printf(out, "%04d-%02d-%02dT%02d:%02d:%02d", date.tm_year + 1900, date.tm_mon + 1,
               date.tm_mday, date.tm_hour, date.tm_min, date.tm_sec);
}

void clock_add_date(Buf *out, int64_t unix_seconds) {
    add_date_without_zone(out, unix_seconds);
    buf_add_char(out, 'Z');
}

void clock_add_date_millis(Buf *out, int64_t unix_nanos) {
    add_date_without_zone(out, unix_nanos / NANOS_PER_SECOND);
    buf_printf(out, ".%03dZ", (int)(unix_nanos % NANOS_PER_SECOND / NANOS_PER_MILLI));
}
