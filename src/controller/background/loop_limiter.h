// controller/background/loop_limiter.h: slows the writes to an object that has to be written again
// and again, as when policies trigger each other or another controller undoes each write.
//
// Unlike controller/repair_limiter.h it covers any number of objects, and allows the bursts that
// users' own changes cause. An object is forgotten soon after its writes stop. Keys are the
// caller's, and times are monotonic milliseconds. If memory runs out, a write goes uncounted.
#pragma once

#include "kube/store.h"

// Start from {0}.
typedef struct {
    KubeStore *objects;
    uint64_t swept_at;
} LoopLimiter;

// How long the next write must wait; 0 if it may be made now.
uint64_t loop_limiter_delay(const LoopLimiter *limiter, Str key, uint64_t now);

// How long the object still counts as being in a loop if it is not written again; 0 if it is not in
// one. The caller reports that, and asks again after this time.
uint64_t loop_limiter_remaining(const LoopLimiter *limiter, Str key, uint64_t now);

// Counts a write. `undone` is empty, or else tells apart what the write undid.
void loop_limiter_count(LoopLimiter *limiter, Str key, Str undone, uint64_t now);

// Whether `undone` has come back so often, with no other write between, that it must be the work
// of a program: three times at once, or nine times within minutes of each other.
bool loop_limiter_keeps_returning(const LoopLimiter *limiter, Str key, Str undone, uint64_t now);

void loop_limiter_free(LoopLimiter *limiter);
