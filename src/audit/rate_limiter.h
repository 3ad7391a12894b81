// audit/rate_limiter.h: when an audit may next write to the server. Time that was not used is not
// saved up, so there is never a burst. Pure: the times are the caller's, in nanoseconds of a steady
// clock.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Set `per_second` to 1 or more, and zero the rest.
typedef struct {
    uint64_t per_second;
    uint64_t next_at;
} AuditRateLimiter;

// Takes a turn and gives 0, or else gives the time until there is one.
uint64_t audit_rate_limiter_take(AuditRateLimiter *pace, uint64_t now);

// Puts off the next turn after a 429, for twice as long with each `earlier` one in a row. False
// if it is time to give up.
bool audit_rate_limiter_back_off(AuditRateLimiter *pace, uint64_t now, unsigned earlier);
