#include "facts/images/cache.h"

#include <stdlib.h>

#define BUCKET_COUNT 4096
// The pause before another refresh, if the last one has brought no answer.
#define REFRESH_PAUSE_MS 5000
#define MAX_ERROR_MEMORY (16 * KIB)

// ---- Results ----

// Its first reference is never released, so it is never freed.
static ImageResult no_memory = {.references = 1,
                                .fact = {FACT_FAILED, STR_INIT("the memory limit was reached")}};

ImageResult *image_result_new(ImageKeep keep, uint64_t fetched_at, size_t memory_limit) {
    ImageResult *result = malloc(sizeof *result);
    if (result)
        *result = (ImageResult){.references = 1,
                                .arena = arena_make(memory_limit),
                                .keep = keep,
                                .fetched_at = fetched_at};
    return result;
}

ImageResult *image_result_of_error(ImageKeep keep, uint64_t fetched_at, Fact fact) {
    ImageResult *result = image_result_new(keep, fetched_at, MAX_ERROR_MEMORY);
    if (result)
        result->fact = (Fact){fact.state, str_copy(&result->arena, fact.error)};
    if (result && !result->arena.exhausted)
        return result;
    image_result_release(result);
    return image_result_retain(&no_memory);
}

size_t image_result_size(const ImageResult *result) {
    return result ? sizeof *result + result->arena.reserved : 0;
}

ImageResult *image_result_retain(ImageResult *result) {
    if (result)
        atomic_fetch_add(&result->references, 1);
    return result;
}

void image_result_release(ImageResult *result) {
    if (!result || atomic_fetch_sub(&result->references, 1) > 1)
        return;
    arena_free(&result->arena);
    free(result);
}

// ---- Entries ----

typedef struct {
    ImageResult *result; // may be NULL
    ImageKeep keep;
    uint64_t since, used_at;
    bool is_held;
} ImageSlot;

struct ImageEntry {
    Sha256 key;
    ImageEntry *next_in_bucket;
    ListLink link;
    ImageSlot answer, failure;
    uint64_t next_refresh_at;
};

// Threads read the clock before they take the lock, so `now` may be a little earlier than `since`.
static bool has_passed(uint64_t since, uint64_t duration, ImageTime now) {
    return duration > 0 && now.millis >= since + duration;
}

static bool is_held(const ImageCache *cache, const ImageSlot *slot, ImageTime now) {
    return slot->is_held && !has_passed(slot->result->fetched_at, cache->lifetimes->held_ms, now);
}

static bool is_valid(const ImageCache *cache, const ImageSlot *slot, ImageTime now) {
    const ImageResult *result = slot->result;
    if (!result || (result->valid_until && now.unix_seconds >= result->valid_until))
        return false;
    const ImageLifetime *lifetime = &cache->lifetimes->of[slot->keep];
    return is_held(cache, slot, now) ||
           !(has_passed(slot->since + result->extra_ms, lifetime->max_ms, now) ||
             has_passed(slot->used_at, lifetime->idle_ms, now));
}

static void set_slot(ImageCache *cache, ImageSlot *slot, ImageSlot content) {
    cache->bytes += image_result_size(image_result_retain(content.result));
    cache->bytes -= image_result_size(slot->result);
    image_result_release(slot->result);
    *slot = content;
}

// Where the entry is, or would be. The key is a hash already.
static ImageEntry **place_of(const ImageCache *cache, const Sha256 *key) {
    size_t hash;
    memcpy(&hash, key->bytes, sizeof hash);
    ImageEntry **place = &cache->buckets[hash % BUCKET_COUNT];
    while (*place && !str_eq(sha256_str(&(*place)->key), sha256_str(key)))
        place = &(*place)->next_in_bucket;
    return place;
}

static ImageEntry *find_entry(const ImageCache *cache, const Sha256 *key) {
    return cache->buckets ? *place_of(cache, key) : NULL;
}

// NULL if memory has run out.
static ImageEntry *add_entry(ImageCache *cache, const Sha256 *key) {
    if (!cache->buckets) {
        linked_list_init(&cache->by_use);
        if (!(cache->buckets = calloc(BUCKET_COUNT, sizeof(ImageEntry *))))
            return NULL;
    }
    ImageEntry **place = place_of(cache, key);
    if (!*place && (*place = calloc(1, sizeof **place))) {
        (*place)->key = *key;
        linked_list_init(&(*place)->link);
        cache->bytes += sizeof **place;
        cache->entry_count++;
    }
    if (*place)
        linked_list_append(&cache->by_use, &(*place)->link);
    return *place;
}

static void remove_entry(ImageCache *cache, ImageEntry *entry) {
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): an entry leaves the list before it is freed
    *place_of(cache, &entry->key) = entry->next_in_bucket;
    linked_list_remove(&entry->link);
    set_slot(cache, &entry->answer, (ImageSlot){0});
    set_slot(cache, &entry->failure, (ImageSlot){0});
    cache->bytes -= sizeof *entry;
    cache->entry_count--;
    free(entry);
}

static void shrink_to(ImageCache *cache, size_t bytes, size_t entry_count) {
    while (cache->bytes > bytes || cache->entry_count > entry_count)
        remove_entry(cache, LINKED_LIST_ITEM(cache->by_use.next, ImageEntry, link));
}

void image_cache_free(ImageCache *cache) {
    shrink_to(cache, 0, 0);
    free(cache->buckets);
    cache->buckets = NULL;
}

// ---- Storing ----

static bool is_failure(const ImageCache *cache, const ImageEntry *entry, const ImageResult *result,
                       ImageTime now) {
    const ImageSlot *answer = &entry->answer;
    return result->keep == IMAGE_KEEP_FAILURE ||
           (result->unfetched.len > 0 && is_valid(cache, answer, now) &&
            answer->keep == IMAGE_KEEP_SIGNATURES && answer->result->unfetched.len == 0);
}

static void put(ImageCache *cache, const Sha256 *key, ImageResult *result, bool holds,
                ImageTime now) {
    bool fits = image_result_size(result) + sizeof(ImageEntry) <= cache->max_bytes;
    ImageEntry *entry = fits ? add_entry(cache, key) : find_entry(cache, key);
    if (!entry)
        return;
    if (!fits) { // what it replaces is outdated all the same
        remove_entry(cache, entry);
        return;
    }
    bool has_failed = is_failure(cache, entry, result, now);
    ImageSlot *slot = has_failed ? &entry->failure : &entry->answer;
    if (slot->result != result &&
        (!slot->result || slot->result->fetched_at <= result->fetched_at)) {
        set_slot(cache, slot,
                 (ImageSlot){.result = result,
                             .keep = has_failed ? IMAGE_KEEP_FAILURE : result->keep,
                             .since = result->fetched_at,
                             .used_at = result->fetched_at});
        if (!has_failed)
            set_slot(cache, &entry->failure, (ImageSlot){0});
    }
    slot->is_held |= holds && (!has_failed || cache->lifetimes->holds_failures);
    shrink_to(cache, cache->max_bytes, cache->max_entries);
}

void image_cache_store(ImageCache *cache, const Sha256 *key, ImageResult *result, ImageTime now) {
    put(cache, key, result, false, now);
}

void image_cache_hold(ImageCache *cache, const Sha256 *key, ImageResult *result, ImageTime now) {
    put(cache, key, result, true, now);
}

// ---- Finding ----

static bool is_old(const ImageCache *cache, const ImageSlot *slot, ImageTime now) {
    return !is_held(cache, slot, now) &&
           has_passed(slot->since, cache->lifetimes->of[slot->keep].recent_ms, now);
}

ImageHit image_cache_find(ImageCache *cache, const Sha256 *key, ImageLookup lookup, ImageTime now) {
    ImageEntry *entry = find_entry(cache, key);
    if (!entry)
        return (ImageHit){0};
    ImageSlot *slot = &entry->answer;
    if (!is_valid(cache, slot, now) || (lookup.needs_recent && is_old(cache, slot, now)))
        slot = &entry->failure;
    if (!is_valid(cache, slot, now))
        return (ImageHit){0};
    ImageHit hit = {image_result_retain(slot->result), is_old(cache, slot, now),
                    is_held(cache, slot, now)};
    linked_list_append(&cache->by_use, &entry->link);
    if (!lookup.is_use)
        return hit;
    slot->is_held = false;
    slot->since = hit.was_held ? now.millis : slot->since;
    slot->used_at = now.millis;
    hit.needs_refresh = has_passed(slot->since, cache->lifetimes->of[slot->keep].refresh_ms, now) &&
                        now.millis >= entry->next_refresh_at;
    if (hit.needs_refresh)
        entry->next_refresh_at = now.millis + REFRESH_PAUSE_MS;
    return hit;
}

void image_cache_touch(ImageCache *cache, const Sha256 *key, const ImageResult *result,
                       ImageTime now) {
    ImageEntry *entry = find_entry(cache, key);
    if (entry && entry->answer.result == result)
        entry->answer.used_at = now.millis;
}

void image_cache_expire(ImageCache *cache, ImageTime now) {
    if (!cache->buckets)
        return;
    for (ListLink *link = cache->by_use.next, *next; link != &cache->by_use; link = next) {
        next = link->next;
        ImageEntry *entry = LINKED_LIST_ITEM(link, ImageEntry, link);
        if (!is_valid(cache, &entry->answer, now) && !is_valid(cache, &entry->failure, now))
            remove_entry(cache, entry);
    }
}
