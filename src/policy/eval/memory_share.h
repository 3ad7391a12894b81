// policy/eval/memory_share.h: a part of a request's memory that has an arena of its own. What runs
// in it can fill it, and the request still reaches a verdict. It is freed with the request's arena.
#pragma once

#include "base/arena.h"

typedef struct {
    Arena arena;
    size_t size;    // of the whole share; `arena` has less if the request had less left
    size_t charged; // how much of `arena` has been counted against the request's limit
} MemoryShare;

// NULL if the request's arena is full.
MemoryShare *memory_share_open(Arena *request, size_t size);

// Counts what the share has taken since the last call against the request's limit. False if either
// of the two arenas is full.
MUST_USE bool memory_share_charge(MemoryShare *share, Arena *request);
