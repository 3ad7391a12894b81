#include "policy/eval/memory_share.h"

static void free_share(void *self) {
    arena_free(&((MemoryShare *)self)->arena);
}

MemoryShare *memory_share_open(Arena *request, size_t size) {
    MemoryShare *share = ARENA_NEW(request, MemoryShare, 1);
    if (!share || !arena_defer(request, free_share, share))
        return NULL;
    // The limit is a byte more than the request has left, so that the request then runs out too.
    share->arena = arena_make(size_min(size, arena_available(request) + 1));
    share->size = size;
    return share;
}

// A server gives a request little memory at first, and runs it again with more if that runs out.
// A share that was left less than its full size must lead to that second run.
bool memory_share_charge(MemoryShare *share, Arena *request) {
    const Arena *own = &share->arena;
    size_t used = own->exhausted && own->limit < share->size ? own->limit : own->reserved;
    size_t added = used - share->charged;
    share->charged = used;
    return arena_charge(request, added) && !own->exhausted;
}
