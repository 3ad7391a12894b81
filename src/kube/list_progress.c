#include "kube/list_progress.h"

#include "base/hash.h"
#include "k8s/object.h"

// After this many, the objects of an abandoned attempt count towards the limit on objects.
#define MAX_FREE_REWINDS 3

// Returns false if the hash has been seen. `older` is replaced at each power of two, which finds a
// cycle of any length (Brent's algorithm).
static bool add_if_new(KubeListHistory *history, uint64_t hash) {
    size_t kept = size_min(history->count, COUNT_OF(history->latest));
    for (size_t i = 0; i < kept; i++)
        if (history->latest[i] == hash || history->older == hash)
            return false;
    history->latest[history->count++ % COUNT_OF(history->latest)] = hash;
    if ((history->count & (history->count - 1)) == 0)
        history->older = hash;
    return true;
}

static uint64_t hash_identities(Value items) {
    uint64_t hash = 0;
    for (size_t i = 0; i < value_item_count(items); i++) {
        hash = hash_combine(hash, hash_str(object_namespace(items.items[i])));
        hash = hash_combine(hash, hash_str(object_name(items.items[i])));
        hash = hash_combine(hash, hash_str(value_text(items.items[i], "metadata.uid")));
    }
    return hash;
}

size_t kube_list_remaining(Value page) {
    int64_t remaining = value_int_or(value_path(page, "metadata.remainingItemCount"), 0);
    return remaining > 0 ? (size_t)remaining : 0;
}

// `left` counts the objects of the latest page and those that are said to follow. The announcement
// is not believed unless that count has fallen.
static size_t allowed_objects(const KubeListProgress *progress, size_t left) {
    size_t believed = left < progress->announced ? progress->announced : 0;
    return size_max(2 * size_min(believed, KUBE_LIST_MAX_ANNOUNCED_OBJECTS / 2),
                    progress->has_selector ? KUBE_LIST_MAX_SELECTED_OBJECTS
                                           : KUBE_LIST_MAX_OBJECTS);
}

bool kube_list_progress_note(KubeListProgress *progress, Value page, size_t requested, Diag *diag) {
    Value items = value_field(page, "items");
    size_t count = value_item_count(items);
    size_t remaining = kube_list_remaining(page);
    if (progress->objects == 0 && remaining > 0)
        progress->announced = count + remaining;
    size_t max_objects = allowed_objects(progress, progress->objects ? count + remaining : 0);
    progress->objects += count;
    progress->empty_pages = count ? 0 : progress->empty_pages + 1;
    progress->short_pages += count * 10 < requested;

    if (!add_if_new(&progress->tokens, hash_str(value_text(page, "metadata.continue"))))
        return diag_fail(diag, NO_SPAN, "the server repeats a continue token");
    if (count && !add_if_new(&progress->contents, hash_identities(items)))
        return diag_fail(diag, NO_SPAN, "the server repeats a page of objects");
    if (progress->empty_pages > KUBE_LIST_MAX_EMPTY_PAGES)
        return diag_fail(diag, NO_SPAN, "the server has sent over %d empty pages in a row",
                         KUBE_LIST_MAX_EMPTY_PAGES);
    if (progress->short_pages > KUBE_LIST_MAX_SHORT_PAGES)
        return diag_fail(diag, NO_SPAN, "the server has sent over %d pages that are nearly empty",
                         KUBE_LIST_MAX_SHORT_PAGES);
    if (progress->objects > max_objects)
        return diag_fail(diag, NO_SPAN, "the server has sent over %zu objects", max_objects);
    return true;
}

void kube_list_progress_rewind(KubeListProgress *progress) {
    progress->tokens.count = progress->contents.count = 0;
    if (progress->rewinds++ < MAX_FREE_REWINDS)
        progress->objects = 0;
}
