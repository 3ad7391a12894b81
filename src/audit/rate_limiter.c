#include "audit/rate_limiter.h"

#include "host/clock.h"

// Together they wait about half a minute.
#define FIRST_BACKOFF_NANOS (250 * NANOS_PER_MILLI)
#define MAX_BACKOFFS 7

uint64_t audit_rate_limiter_take(AuditRateLimiter *pace, uint64_t now) {
    if (now < pace->next_at)
        return pace->next_at - now;
    // Rounded down, the gaps would let one more into a second.
    pace->next_at = now + (NANOS_PER_SECOND + pace->per_second - 1) / pace->per_second;
    return 0;
}

bool audit_rate_limiter_back_off(AuditRateLimiter *pace, uint64_t now, unsigned earlier) {
    if (earlier >= MAX_BACKOFFS)
        return false;
    uint64_t until = now + ((uint64_t)FIRST_BACKOFF_NANOS << earlier);
    if (until > pace->next_at)
        pace->next_at = until;
    return true;
}
