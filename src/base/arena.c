#include "base/arena.h"

#include <stdlib.h>
#include <string.h>

// Without this, AddressSanitizer would see one big allocation and miss overruns inside it.
#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define ARENA_POISONS 1
#endif
#endif
#if defined(__SANITIZE_ADDRESS__) || defined(ARENA_POISONS)
#include <sanitizer/asan_interface.h>
#define POISON(start, size) __asan_poison_memory_region((start), (size))
#define UNPOISON(start, size) __asan_unpoison_memory_region((start), (size))
#define GAP 8
#else
#define POISON(start, size) ((void)0)
#define UNPOISON(start, size) ((void)0)
#define GAP 0
#endif

// Block sizes double from FIRST_BLOCK up to LARGEST_BLOCK. An allocation above LARGEST_SHARED gets
// a block of its own.
#define FIRST_BLOCK (1 * KIB)
#define LARGEST_BLOCK (128 * KIB)
#define LARGEST_SHARED (32 * KIB)

struct ArenaBlock {
    ArenaBlock *older;
    size_t size;
    bool shared;
    _Alignas(max_align_t) char data[];
};

struct ArenaCleanup {
    ArenaCleanup *older;
    void (*run)(void *);
    void *data;
};

Arena arena_make(size_t limit) {
    return (Arena){.limit = limit};
}

static void *exhaust(Arena *arena) {
    arena->exhausted = true;
    return NULL;
}

size_t arena_available(const Arena *arena) {
    return arena->limit > arena->reserved ? arena->limit - arena->reserved : 0;
}

bool arena_charge(Arena *arena, size_t bytes) {
    if (bytes > arena_available(arena)) {
        exhaust(arena);
        return false;
    }
    arena->reserved += bytes;
    return true;
}

static ArenaBlock *add_block(Arena *arena, size_t size, bool shared) {
    if (size > arena_available(arena) || size > SIZE_MAX / 2)
        return exhaust(arena);
    ArenaBlock *block = malloc(sizeof *block + size);
    if (!block)
        return exhaust(arena);
    block->older = arena->blocks;
    block->size = size;
    block->shared = shared;
    arena->blocks = block;
    arena->reserved += size;
    return block;
}

static void start_using(Arena *arena, ArenaBlock *block) {
    arena->next = block->data;
    arena->end = block->data + block->size;
    POISON(block->data, block->size);
}

static void *alloc_in_new_block(Arena *arena, size_t bytes) {
    if (bytes > LARGEST_SHARED) {
        ArenaBlock *own = add_block(arena, bytes, false);
        return own ? own->data : NULL;
    }
    size_t wanted = size_min(size_max(arena->reserved * 2, FIRST_BLOCK), LARGEST_BLOCK);
    ArenaBlock *block =
        add_block(arena, size_max(size_min(wanted, arena_available(arena)), bytes), true);
    if (!block)
        return NULL;
    start_using(arena, block);
    arena->next += bytes;
    UNPOISON(block->data, bytes);
    return block->data;
}

void *arena_alloc(Arena *arena, size_t count, size_t size, size_t align) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes))
        return exhaust(arena);
    if (!arena->next || bytes > LARGEST_SHARED)
        return alloc_in_new_block(arena, bytes);
    size_t padding = GAP + (-((uintptr_t)arena->next + GAP) & (align - 1));
    if (padding + bytes > (size_t)(arena->end - arena->next))
        return alloc_in_new_block(arena, bytes);
    char *start = arena->next + padding;
    arena->next = start + bytes;
    UNPOISON(start, bytes);
    return start;
}

void *arena_zeroed(Arena *arena, size_t count, size_t size, size_t align) {
    void *memory = arena_alloc(arena, count, size, align);
    return memory ? memset(memory, 0, count * size) : NULL;
}

// If `memory` has a block of its own, returns the list link that points to that block.
static ArenaBlock **find_own_block(Arena *arena, const void *memory) {
    for (ArenaBlock **link = &arena->blocks; *link; link = &(*link)->older)
        if ((*link)->data == memory && !(*link)->shared)
            return link;
    return NULL;
}

static void *grow_own_block(Arena *arena, ArenaBlock **link, size_t size) {
    if (size <= (*link)->size)
        return (*link)->data;
    if (size - (*link)->size > arena_available(arena) || size > SIZE_MAX / 2)
        return exhaust(arena);
    ArenaBlock *block = realloc(*link, sizeof *block + size);
    if (!block)
        return exhaust(arena);
    arena->reserved += size - block->size;
    block->size = size;
    *link = block;
    return block->data;
}

void *arena_grow(Arena *arena, void *old, size_t old_size, size_t new_size) {
    if (old && new_size <= old_size)
        return old;
    bool is_last = old && (char *)old + old_size == arena->next;
    if (is_last && new_size - old_size <= (size_t)(arena->end - arena->next)) {
        arena->next += new_size - old_size;
        UNPOISON(old, new_size);
        return old;
    }
    ArenaBlock **own = old_size > LARGEST_SHARED ? find_own_block(arena, old) : NULL;
    if (own)
        return grow_own_block(arena, own, new_size);
    void *moved = arena_alloc(arena, new_size, 1, _Alignof(max_align_t));
    if (moved && old) {
        memcpy(moved, old, old_size);
        // A large allocation would have been freed here, so make AddressSanitizer report a stale
        // pointer at any size.
        POISON(old, old_size);
    }
    return moved;
}

bool arena_defer(Arena *arena, void (*cleanup)(void *), void *data) {
    ArenaCleanup *entry = ARENA_RAW(arena, ArenaCleanup, 1);
    if (!entry) {
        cleanup(data);
        return false;
    }
    *entry = (ArenaCleanup){arena->cleanups, cleanup, data};
    arena->cleanups = entry;
    return true;
}

static void release(Arena *arena, bool keep_one) {
    for (ArenaCleanup *entry = arena->cleanups; entry; entry = entry->older)
        entry->run(entry->data);
    ArenaBlock *kept = NULL;
    for (ArenaBlock *block = arena->blocks, *older; block; block = older) {
        older = block->older;
        if (keep_one && !kept && block->shared)
            kept = block;
        else
            free(block);
    }
    *arena = arena_make(arena->limit);
    if (kept) {
        kept->older = NULL;
        arena->blocks = kept;
        arena->reserved = kept->size;
        start_using(arena, kept);
    }
}

void arena_reset(Arena *arena) {
    release(arena, true);
}

void arena_free(Arena *arena) {
    release(arena, false);
}
