// facts/images/task.c: answers one query on the resolver's thread, step by step: the tag, then the
// content, then the verification. A task does not need its review, so all three steps are cached
// even if the review has run out of time during the first.
#include "facts/images/internal.h"

#include "data/build.h"
#include "host/clock.h"

#include <stdlib.h>

#define MAX_TASK_MEMORY (16 * MIB)
// An answer that takes this long is a real part of a review's time.
#define SLOW_ANSWER_MS 250

struct ImageTask {
    ImageWaiter waiter;
    ImageResolver *resolver;
    Arena arena;
    ImageQuery query; // for the step that it is at
    ImageOutcome outcome;
    bool needs_recent;
    uint64_t posted_at;

    // These two need the lock.
    ImageAsk *ask; // NULL for a refresh, and once it is abandoned
    bool is_abandoned;
};

static void free_task(ImageTask *task) {
    image_result_release(task->outcome.tag.result);
    image_result_release(task->outcome.last.result);
    shared_image_settings_release(task->query.settings);
    arena_free(&task->arena);
    free(task);
}

static void hold_step(ImageCache *cache, const ImageStep *step) {
    if (step->result && !step->result->is_overload)
        image_cache_hold(cache, &step->key, step->result, image_time_now());
}

void image_outcome_hold(ImageResolver *resolver, const ImageOutcome *outcome) {
    ImageCache *cache = &resolver->cache;
    const ImageResult *last = outcome->last.result;
    // After a failure the retry is slow anyway, and should not pin an old image as well.
    if (!last || last->keep != IMAGE_KEEP_FAILURE || cache->lifetimes->holds_failures)
        hold_step(cache, &outcome->tag);
    if (!outcome->is_old)
        hold_step(cache, &outcome->last);
}

static void finish(ImageTask *task) {
    ImageResolver *resolver = task->resolver;
    uv_mutex_lock(&resolver->lock);
    ImageAsk *ask = task->ask;
    if (ask) {
        ImageReview *review = ask->review;
        ask->task = NULL;
        ask->outcome = task->outcome;
        ask->was_slow |= clock_monotonic_millis() - task->posted_at >= SLOW_ANSWER_MS;
        task->outcome = (ImageOutcome){0};
        image_ask_finish(ask);
        if (--review->open_tasks == 0)
            review->waker.wake(review->waker.target, review->waker.id);
    } else if (task->is_abandoned) {
        image_outcome_hold(resolver, &task->outcome);
    }
    uv_mutex_unlock(&resolver->lock);
    free_task(task);
}

// ---- Verifying ----

// The checks are copied, so that *out keeps neither the signer nor the signatures alive.
static bool add_checks(Arena *scratch, const ImageQuery *query, const FetchedImage *image,
                       ImageResult *out, Diag *diag) {
    SignerSpec spec = *query->signer;
    if (spec.trusted_root.len == 0)
        spec.trusted_root = query->settings->settings.trusted_root;
    const Signer *signer;
    SignatureCheckVec checks = {0};
    Str unfetched = out->unfetched;
    if (!signer_load(scratch, &spec, &signer, diag))
        return false;
    if (image &&
        !fetched_image_verify(scratch, image, signer, clock_unix_seconds(), &checks, &unfetched))
        return diag_no_memory(diag);
    out->unfetched = str_copy(&out->arena, unfetched);
    out->has_unusable_content |= image && checks.len < image->signatures.len;
    for (size_t i = 0; i < checks.len; i++) {
        int64_t until = checks.items[i].valid_until;
        if (until && (!out->valid_until || until < out->valid_until))
            out->valid_until = until;
        (void)VEC_PUSH(&out->arena, &out->checks,
                       signature_check_copy(&out->arena, checks.items[i]));
    }
    return !(out->arena.exhausted || scratch->exhausted) || diag_no_memory(diag);
}

// The result is as old as the signatures, and is kept as long.
static ImageResult *verify(const ImageTask *task, ImageResult *signatures) {
    if (signatures->fact.state != FACT_KNOWN)
        return image_result_retain(signatures);
    size_t memory = task->resolver->options.memory;
    Arena scratch = arena_make(memory);
    Diag diag = {0};
    ImageResult *result = image_result_new(signatures->keep, signatures->fetched_at, memory);
    if (result) {
        result->extra_ms = signatures->extra_ms;
        result->unfetched = str_copy(&result->arena, signatures->unfetched);
        result->has_unusable_content = signatures->has_unusable_content;
    }
    bool is_verified = result ? add_checks(&scratch, &task->query, signatures->image, result, &diag)
                              : diag_no_memory(&diag);
    arena_free(&scratch);
    if (is_verified)
        return result;
    image_result_release(result);
    return image_result_of_error(IMAGE_KEEP_FAILURE, clock_monotonic_millis(),
                                 (Fact){FACT_FAILED, str_from(diag.message)});
}

// ---- Steps ----

static ImageHit find(const ImageTask *task, const ImageQuery *query) {
    ImageResolver *resolver = task->resolver;
    Sha256 key = image_query_key(query);
    ImageTime now = image_time_now();
    uv_mutex_lock(&resolver->lock);
    ImageHit hit = image_cache_find(&resolver->cache, &key, (ImageLookup){task->needs_recent}, now);
    uv_mutex_unlock(&resolver->lock);
    return hit;
}

// `fetched` is what the task has waited for, if anything. The hit has no result if the task now
// waits.
static ImageHit find_or_fetch(ImageTask *task, const ImageQuery *query, ImageResult *fetched) {
    ImageHit hit = fetched ? (ImageHit){image_result_retain(fetched)} : find(task, query);
    // A tag is never old, but only a refresh asks for a recent one.
    if (hit.result && !fetched && task->needs_recent && hit.result->keep == IMAGE_KEEP_TAG) {
        image_result_release(hit.result);
        hit = (ImageHit){0};
    }
    if (!hit.result)
        hit.result = image_fetcher_wait(task->resolver->fetcher, query, &task->waiter);
    return hit;
}

// Of all the tasks that have waited for the same signatures, only the first for each signer
// verifies them. The others find its result.
static ImageHit find_or_verify(ImageTask *task, ImageResult *fetched) {
    ImageResolver *resolver = task->resolver;
    ImageHit hit = find(task, &task->query);
    if (hit.result && (!fetched || hit.result->fetched_at >= fetched->fetched_at))
        return hit;
    image_result_release(hit.result);
    ImageQuery for_signatures = image_query_for_fetch(&task->query);
    ImageHit signatures = find_or_fetch(task, &for_signatures, fetched);
    if (!signatures.result)
        return signatures;
    hit = (ImageHit){verify(task, signatures.result), signatures.is_old};
    Sha256 key = image_query_key(&task->query);
    ImageTime now = image_time_now();
    uv_mutex_lock(&resolver->lock);
    if (!hit.result->is_overload)
        image_cache_store(&resolver->cache, &key, hit.result, now);
    resolver->counts.verifications += hit.result->checks.len > 0;
    uv_mutex_unlock(&resolver->lock);
    image_result_release(signatures.result);
    return hit;
}

// Goes as far as it can without waiting.
static void advance(ImageTask *task, ImageResult *fetched) {
    ImageOutcome *outcome = &task->outcome;
    if (task->query.needs_digest) {
        ImageQuery for_tag = image_query_for_tag(&task->query);
        outcome->tag =
            (ImageStep){image_query_key(&for_tag), find_or_fetch(task, &for_tag, fetched).result};
        if (!outcome->tag.result)
            return;
        if (outcome->tag.result->fact.state != FACT_KNOWN) {
            finish(task);
            return;
        }
        task->query = image_query_for_digest(&task->query, outcome->tag.result->digest);
        fetched = NULL;
    }
    ImageHit hit = task->query.signer ? find_or_verify(task, fetched)
                                      : find_or_fetch(task, &task->query, fetched);
    if (!hit.result)
        return;
    outcome->last = (ImageStep){image_query_key(&task->query), hit.result};
    outcome->is_old = hit.is_old;
    finish(task);
}

static void on_fetched(ImageWaiter *waiter, ImageResult *result) {
    if (result)
        advance((ImageTask *)waiter, result);
    else
        free_task((ImageTask *)waiter);
}

static bool is_needed(ImageWaiter *waiter) {
    ImageTask *task = (ImageTask *)waiter;
    uv_mutex_lock(&task->resolver->lock);
    bool has_review = task->ask != NULL;
    uv_mutex_unlock(&task->resolver->lock);
    return has_review;
}

void image_task_start(ListLink *link) {
    linked_list_remove(link);
    advance(LINKED_LIST_ITEM(link, ImageTask, waiter.link), NULL);
}

// ---- On the review's thread ----

ImageTask *image_task_new(ImageResolver *resolver, const ImageQuery *query, ImageStep tag,
                          bool needs_recent) {
    ImageTask *task = malloc(sizeof *task);
    if (!task)
        return NULL;
    *task = (ImageTask){.waiter = {.done = on_fetched, .is_needed = is_needed},
                        .resolver = resolver,
                        .arena = arena_make(MAX_TASK_MEMORY),
                        .outcome.tag = {tag.key, image_result_retain(tag.result)},
                        .needs_recent = needs_recent,
                        .posted_at = clock_monotonic_millis()};
    linked_list_init(&task->waiter.link);
    shared_image_settings_retain(query->settings);
    if (!image_query_copy(&task->arena, query, &task->query)) {
        free_task(task);
        return NULL;
    }
    task->waiter.size = sizeof *task + task->arena.reserved;
    return task;
}

bool image_task_post(ImageTask *task, ImageAsk *ask) {
    if (!image_resolver_post(task->resolver, &task->waiter)) {
        free_task(task);
        return false;
    }
    task->ask = ask;
    if (ask)
        ask->task = task;
    return true;
}

void image_task_abandon(ImageTask *task) {
    task->ask = NULL;
    task->is_abandoned = true;
}
