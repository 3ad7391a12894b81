// controller/repair_limiter.h: slows usher down when another writer keeps undoing its changes to
// one object, so that the two do not flood the API server. Times are monotonic milliseconds.
#pragma once

#include <stdatomic.h>
#include <stdint.h>

// Start from {0}.
typedef struct {
    _Atomic uint64_t total; // for the metrics, which another thread reads
    unsigned recent;
    uint64_t last_at;
} RepairLimiter;

// How long the next repair must wait; 0 if it may be made now.
uint64_t repair_limiter_delay(const RepairLimiter *limiter, uint64_t now);

// Counts a repair, and logs a warning when the delays begin.
void repair_limiter_count(RepairLimiter *limiter, uint64_t now);
