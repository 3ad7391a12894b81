// base/arena.h: memory that belongs to a lifetime, such as a request or a loaded policy set.
//
// An arena has a size limit. Once an allocation fails, `exhausted` stays set until the arena is
// reset. A builder that returns a Str or a Value can therefore return an empty one instead of an
// error: the owner of the arena checks `exhausted` once, before it trusts what was computed. A
// function that returns a pointer returns NULL, which the caller must check at once.
//
// An arena is used by one thread at a time, and must not be copied once it has been used.
#pragma once

#include "base/util.h"

typedef struct ArenaBlock ArenaBlock;
typedef struct ArenaCleanup ArenaCleanup;

typedef struct {
    size_t limit;    // the most bytes that the arena may allocate from the system
    size_t reserved; // the bytes that it has allocated so far
    bool exhausted;
    char *next, *end;
    ArenaBlock *blocks;
    ArenaCleanup *cleanups;
} Arena;

// Allocates nothing until the arena is first used.
Arena arena_make(size_t limit);

// Frees everything in the arena, but keeps one small block for reuse.
void arena_reset(Arena *arena);
void arena_free(Arena *arena);

// Allocates `count` items, uninitialised. A count of zero returns a valid pointer.
MUST_USE void *arena_alloc(Arena *arena, size_t count, size_t size, size_t align);
MUST_USE void *arena_zeroed(Arena *arena, size_t count, size_t size, size_t align);

// Enlarges an allocation, in place if it was the most recent one. `old` may be NULL. As with
// realloc, pointers into `old` are invalid afterwards, unless the call fails.
MUST_USE void *arena_grow(Arena *arena, void *old, size_t old_size, size_t new_size);

// How many more bytes the arena may allocate from the system.
size_t arena_available(const Arena *arena);

// Counts `bytes` against the limit, for memory that a library allocated but that lives as long as
// the arena. Exhausts the arena if the bytes do not fit.
MUST_USE bool arena_charge(Arena *arena, size_t bytes);

// Registers `cleanup(data)` to run when the arena is reset or freed, newest first. If the arena is
// too full to register it, runs it immediately and returns false.
MUST_USE bool arena_defer(Arena *arena, void (*cleanup)(void *), void *data);

#define ARENA_NEW(arena, T, count) ((T *)arena_zeroed((arena), (count), sizeof(T), _Alignof(T)))
#define ARENA_RAW(arena, T, count) ((T *)arena_alloc((arena), (count), sizeof(T), _Alignof(T)))
