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

uint64_t clock_boot_millis(void) {
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)(now.tv_nsec / NANOS_PER_MILLI);
}

void clock_add_date(Buf *out, int64_t unix_seconds) {
    time_text_add_rfc3339(out, unix_seconds, 0, 0);
}

void clock_add_date_millis(Buf *out, int64_t unix_nanos) {
    CivilTime at = time_text_civil(unix_nanos / NANOS_PER_SECOND);
    buf_printf(out, "%04d-%02d-%02dT%02d:%02d:%02d.%03dZ", (int)at.year, at.month, at.day, at.hour,
               at.minute, at.second, (int)(unix_nanos % NANOS_PER_SECOND / NANOS_PER_MILLI));
}
