#include "kube/rate_limiter.h"

#include "host/clock.h"

// All the back-offs add up to about half a minute.
#define FIRST_BACKOFF_NANOS (250 * NANOS_PER_MILLI)
#define MAX_BACKOFFS 7

uint64_t kube_rate_limiter_take(KubeRateLimiter *limiter, uint64_t now) {
    if (now < limiter->next_at)
        return limiter->next_at - now;
    // Round the gap up: rounding down would allow one request too many in a second.
    limiter->next_at = now + (NANOS_PER_SECOND + limiter->per_second - 1) / limiter->per_second;
    return 0;
}

bool kube_rate_limiter_back_off(KubeRateLimiter *limiter, uint64_t now, unsigned retries) {
    if (retries >= MAX_BACKOFFS)
        return false;
    uint64_t until = now + ((uint64_t)FIRST_BACKOFF_NANOS << retries);
    if (until > limiter->next_at)
        limiter->next_at = until;
    return true;
}
