#include "controller/background/loop_limiter.h"

#include "base/hash.h"
#include "data/build.h"
#include "k8s/object.h"

#define UNDELAYED_WRITES 10
#define FIRST_DELAY_MS 1000
#define MAX_DELAY_MS 10000
#define QUIET_MS 5000 // a pause of this much, beyond the delay, ends a run of writes

// A change that comes back after usher has undone it scores one point, or more if it is quick. At
// POINTS_OF_A_PROGRAM it is taken for the work of another controller, not of a person.
#define QUICK_RETURN_MS 2000
#define SLOW_RETURN_MS 600000
#define QUICK_RETURN_POINTS 3
#define POINTS_OF_A_PROGRAM 9

#define SWEEP_EVERY_MS 30000
#define MAX_SCRATCH_MEMORY (256 * MIB)

typedef struct {
    uint64_t count, last_at;
    uint64_t undone; // the hash of what the last write undid, or 0
    uint64_t points; // what that change has scored by coming back
} LoopRecord;

static LoopRecord record_in(Value entry) {
    LoopRecord record = {0};
    Str bytes = value_str(value_field(entry, "record"));
    if (bytes.len == sizeof record)
        memcpy(&record, bytes.ptr, sizeof record);
    return record;
}

static uint64_t delay_after(LoopRecord record) {
    if (record.count < UNDELAYED_WRITES)
        return 0;
    return size_min((uint64_t)FIRST_DELAY_MS << size_min(record.count - UNDELAYED_WRITES, 8),
                    MAX_DELAY_MS);
}

static uint64_t time_until(uint64_t end, uint64_t now) {
    return end > now ? end - now : 0;
}

static uint64_t end_of_run(LoopRecord record) {
    return record.last_at + delay_after(record) + QUIET_MS;
}

static LoopRecord find_record(const LoopLimiter *limiter, Str key, uint64_t now) {
    LoopRecord record =
        record_in(limiter->objects ? kube_store_get(limiter->objects, STR(""), key) : NO_VALUE);
    if (now >= end_of_run(record))
        record.count = 0;
    return record;
}

uint64_t loop_limiter_delay(const LoopLimiter *limiter, Str key, uint64_t now) {
    LoopRecord record = find_record(limiter, key, now);
    return time_until(record.last_at + delay_after(record), now);
}

uint64_t loop_limiter_remaining(const LoopLimiter *limiter, Str key, uint64_t now) {
    LoopRecord record = find_record(limiter, key, now);
    return record.count < UNDELAYED_WRITES ? 0 : time_until(end_of_run(record), now);
}

static uint64_t points_with(LoopRecord record, Str undone, uint64_t now) {
    if (undone.len == 0 || record.undone != hash_str(undone) ||
        now - record.last_at > SLOW_RETURN_MS)
        return 0;
    return record.points + (now - record.last_at < QUICK_RETURN_MS ? QUICK_RETURN_POINTS : 1);
}

bool loop_limiter_keeps_returning(const LoopLimiter *limiter, Str key, Str undone, uint64_t now) {
    return points_with(find_record(limiter, key, now), undone, now) >= POINTS_OF_A_PROGRAM;
}

static void sweep(LoopLimiter *limiter, Arena *scratch, uint64_t now) {
    limiter->swept_at = now;
    Value entries = kube_store_list(limiter->objects, scratch, STR(""));
    StrVec ended = {0};
    for (size_t i = 0; i < value_item_count(entries); i++) {
        LoopRecord record = record_in(entries.items[i]);
        if (now >= (record.undone ? record.last_at + SLOW_RETURN_MS : end_of_run(record)))
            (void)VEC_PUSH(scratch, &ended, str_copy(scratch, object_name(entries.items[i])));
    }
    for (size_t i = 0; i < ended.len; i++)
        kube_store_remove(limiter->objects, STR(""), ended.items[i]);
}

void loop_limiter_count(LoopLimiter *limiter, Str key, Str undone, uint64_t now) {
    if (!limiter->objects && !(limiter->objects = kube_store_new(NULL)))
        return;
    LoopRecord before = find_record(limiter, key, now);
    LoopRecord record = {.count = before.count + 1,
                         .last_at = now,
                         .undone = undone.len ? hash_str(undone) : 0,
                         .points = points_with(before, undone, now)};
    Arena scratch = arena_make(MAX_SCRATCH_MEMORY);
    Value entry =
        MAP_OF(&scratch, FIELD("metadata", MAP_OF(&scratch, FIELD("name", value_string(key)))),
               FIELD("record", value_string((Str){(const char *)&record, sizeof record})));
    if (!scratch.exhausted && kube_store_put(limiter->objects, entry) &&
        now - limiter->swept_at >= SWEEP_EVERY_MS)
        sweep(limiter, &scratch, now);
    arena_free(&scratch);
}

void loop_limiter_free(LoopLimiter *limiter) {
    if (limiter->objects)
        kube_store_free(limiter->objects);
    *limiter = (LoopLimiter){0};
}
