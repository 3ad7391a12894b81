#include "controller/repair_limiter.h"

#include "host/log.h"

#define UNDELAYED_REPAIRS 3
#define MAX_DELAY_MS 30000
#define FORGET_AFTER_MS 120000

uint64_t repair_limiter_delay(const RepairLimiter *limiter, uint64_t now) {
    if (limiter->recent < UNDELAYED_REPAIRS)
        return 0;
    uint64_t elapsed = now - limiter->last_at;
    uint64_t delay =
        size_min((uint64_t)1000 << size_min(limiter->recent - UNDELAYED_REPAIRS, 8), MAX_DELAY_MS);
    return elapsed < delay ? delay - elapsed : 0;
}

void repair_limiter_count(RepairLimiter *limiter, uint64_t now) {
    if (now - limiter->last_at >= FORGET_AFTER_MS)
        limiter->recent = 0;
    if (limiter->recent++ == UNDELAYED_REPAIRS)
        LOG(LOG_WARN, "another writer keeps undoing what usher writes, so usher is slowing down",
            log_cstr("fix", "the object's managedFields name that writer: have it leave "
                            "`webhooks` and usher's Secret alone"));
    limiter->last_at = now;
    limiter->total++;
}
