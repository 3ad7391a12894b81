// host/clock.h: the wall clock and the monotonic clock. Safe on any thread.
#pragma once

#include "data/scalar/time_text.h"

// The wall clock, as Unix time. It can jump, so use it for dates and not for deadlines.
int64_t clock_unix_nanos(void);
int64_t clock_unix_seconds(void);

// The monotonic clock, for deadlines and durations. It never goes back.
uint64_t clock_monotonic_nanos(void);
uint64_t clock_monotonic_millis(void);

// Likewise, but it also counts the time in which the machine was suspended.
uint64_t clock_boot_millis(void);

// Appends "2025-01-31T23:59:59Z", or with milliseconds "2025-01-31T23:59:59.250Z".
void clock_add_date(Buf *out, int64_t unix_seconds);
void clock_add_date_millis(Buf *out, int64_t unix_nanos);
