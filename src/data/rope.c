#include "data/rope.h"

#include "base/hash.h"

// The rope is a treap of runs of items: a binary tree in index order, and a heap by a priority that
// the input cannot predict, which keeps the tree shallow.
struct RopeRun {
    RopeRun *left, *right;
    const Value *items;
    size_t len;
    size_t total; // the number of items in this subtree
    uint64_t priority;
};

typedef struct {
    RopeRun *before, *after;
} Halves;

static size_t total(const RopeRun *run) {
    return run ? run->total : 0;
}

static RopeRun *recount(RopeRun *run) {
    run->total = total(run->left) + run->len + total(run->right);
    return run;
}

static RopeRun *new_run(Arena *arena, const Value *items, size_t len) {
    RopeRun *run = items && len > 0 ? ARENA_RAW(arena, RopeRun, 1) : NULL;
    if (run)
        *run = (RopeRun){.items = items,
                         .len = len,
                         .total = len,
                         .priority = hash_combine((uintptr_t)run, len)};
    return run;
}

static RopeRun *join(RopeRun *before, RopeRun *after) {
    if (!before || !after)
        return before ? before : after;
    if (before->priority > after->priority) {
        before->right = join(before->right, after);
        return recount(before);
    }
    after->left = join(before, after->left);
    return recount(after);
}

// Splits the tree at `index`. A run that straddles `index` is truncated there, and its remaining
// items are returned in *rest.
static Halves split(RopeRun *run, size_t index, Value *rest) {
    if (!run)
        return (Halves){0};
    size_t start = total(run->left), end = start + run->len;
    if (index <= start) {
        Halves halves = split(run->left, index, rest);
        run->left = halves.after;
        return (Halves){halves.before, recount(run)};
    }
    if (index < end) {
        run->len = index - start;
        *rest = value_list(run->items + run->len, end - index);
    }
    Halves halves = split(run->right, index - size_min(index, end), rest);
    run->right = halves.before;
    return (Halves){recount(run), halves.after};
}

static Halves cut(Arena *arena, RopeRun *root, size_t index) {
    Value rest = value_list(NULL, 0);
    Halves halves = split(root, index, &rest);
    halves.after = join(new_run(arena, rest.items, rest.len), halves.after);
    return halves;
}

Rope rope_from(Arena *arena, Value list) {
    return (Rope){arena, list.kind == VALUE_LIST ? new_run(arena, list.items, list.len) : NULL};
}

size_t rope_len(const Rope *rope) {
    return total(rope->root);
}

Value rope_at(const Rope *rope, size_t index) {
    for (const RopeRun *run = rope->root; run;) {
        size_t start = total(run->left);
        if (index < start) {
            run = run->left;
        } else if (index - start < run->len) {
            return run->items[index - start];
        } else {
            index -= start + run->len;
            run = run->right;
        }
    }
    return NO_VALUE;
}

void rope_splice(Rope *rope, size_t index, size_t count, Value item) {
    Value *kept = value_exists(item) ? ARENA_RAW(rope->arena, Value, 1) : NULL;
    if (kept)
        *kept = item;
    Halves halves = cut(rope->arena, rope->root, index);
    RopeRun *after = cut(rope->arena, halves.after, count).after;
    rope->root = join(join(halves.before, new_run(rope->arena, kept, 1)), after);
}

static void copy_items(const RopeRun *run, Value *out) {
    if (!run)
        return;
    copy_items(run->left, out);
    out += total(run->left);
    memcpy(out, run->items, run->len * sizeof *out);
    copy_items(run->right, out + run->len);
}

Value *rope_flatten(const Rope *rope) {
    Value *items = ARENA_RAW(rope->arena, Value, rope_len(rope));
    if (items)
        copy_items(rope->root, items);
    return items;
}
