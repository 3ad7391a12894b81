// kube/rate_limiter.h: spaces out writes to the API server. Unused time is not saved up, so
// there is never a burst. The caller supplies the time, in nanoseconds of a monotonic clock.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Set `per_second` to 1 or more, and zero the rest.
typedef struct {
    uint64_t per_second;
    uint64_t next_at;
} KubeRateLimiter;

// Returns 0 if a request may be sent now, and counts it. Otherwise returns how long to wait.
uint64_t kube_rate_limiter_take(KubeRateLimiter *limiter, uint64_t now);

// Delays the next request after a 429. The delay doubles with `retries`, the number of 429s that
// came directly before this one. Returns false when it is time to give up.
bool kube_rate_limiter_back_off(KubeRateLimiter *limiter, uint64_t now, unsigned retries);
