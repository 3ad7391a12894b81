// base/arena.h: memory that belongs to a lifetime, such as a request or a loaded policy set.
//
// An arena is capped. Once an allocation fails, `exhausted` stays set until the arena is reset.
// That lets builders which return a Str or a Value give an empty one instead of an error: the
// owner of the arena checks `exhausted` once, before it trusts what was computed. A function that
// returns a pointer gives NULL, which must be checked on the spot.
//
// An arena is used by one thread at a time, and must not be copied once it has been used.
#pragma once

#include "base/util.h"

typedef struct ArenaBlock ArenaBlock;
typedef struct ArenaCleanup ArenaCleanup;

typedef struct {
    size_t limit;    // the most that it may take from the system
    size_t reserved; // what it has taken
    bool exhausted;
    char *next, *end;
    ArenaBlock *blocks;
    ArenaCleanup *cleanups;
} Arena;

// Takes no memory until the first allocation.
Arena arena_make(size_t limit);

// Drops all that was allocated, but keeps one small block for the next use.
void arena_reset(Arena *arena);
void arena_free(Arena *arena);

// Room for `count` items, not cleared. A count of zero gives a valid pointer.
MUST_USE void *arena_alloc(Arena *arena, size_t count, size_t size, size_t align);
MUST_USE void *arena_zeroed(Arena *arena, size_t count, size_t size, size_t align);

// Enlarges an allocation, in place if it was the last one. `old` may be NULL. As with realloc,
// pointers into `old` must not be used afterwards, unless this fails.
MUST_USE void *arena_grow(Arena *arena, void *old, size_t old_size, size_t new_size);

// How much more it may take from the system.
size_t arena_available(const Arena *arena);

// Counts memory that lives as long as the arena, but that a library allocated. It fails as an
// allocation does.
MUST_USE bool arena_charge(Arena *arena, size_t bytes);

// Runs `cleanup(data)` at reset or free, newest first. If that cannot be recorded, runs it now.
MUST_USE bool arena_defer(Arena *arena, void (*cleanup)(void *), void *data);

#define ARENA_NEW(arena, T, count) ((T *)arena_zeroed((arena), (count), sizeof(T), _Alignof(T)))
#define ARENA_RAW(arena, T, count) ((T *)arena_alloc((arena), (count), sizeof(T), _Alignof(T)))
