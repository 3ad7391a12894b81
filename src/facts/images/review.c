// facts/images/review.c: a review's queries, and how each gets its answer.
#include "facts/images/internal.h"

#include <stdlib.h>

#define MAX_REVIEW_MEMORY (64 * MIB)
// A review keeps its answers even if the cache forgets them, and a registry chooses their size. So
// all reviews together may keep only this many times the cache's memory. Large answers reach their
// limit first, and so leave room for the ordinary ones.
#define LARGE_ANSWER_SIZE (256 * KIB)
#define LARGE_ANSWER_FACTOR 2
#define ANSWER_FACTOR 3

// ---- The memory of answers ----

// False if the result is one too many. It is counted all the same.
static bool count_answer(ImageResolver *resolver, ImageResult *result) {
    if (!result || atomic_fetch_add(&result->answered_asks, 1) > 0)
        return true;
    size_t size = image_result_size(result);
    size_t total = atomic_fetch_add(&resolver->answer_size, size) + size;
    size_t factor = size > LARGE_ANSWER_SIZE ? LARGE_ANSWER_FACTOR : ANSWER_FACTOR;
    return resolver->options.use == IMAGES_FOR_COMMAND || result->fact.state != FACT_KNOWN ||
           total <= factor * resolver->options.memory;
}

static void release_answer(ImageResolver *resolver, ImageResult *result) {
    if (result && atomic_fetch_sub(&result->answered_asks, 1) == 1)
        atomic_fetch_sub(&resolver->answer_size, image_result_size(result));
    image_result_release(result);
}

void image_ask_finish(ImageAsk *ask) {
    ImageResolver *resolver = ask->review->resolver;
    ImageResult **result = &ask->outcome.last.result;
    while (!count_answer(resolver, *result)) {
        release_answer(resolver, *result);
        *result = image_result_of_error(
            IMAGE_KEEP_FAILURE, image_time_now().millis,
            (Fact){FACT_FAILED, STR("the images of the reviews in progress need too much memory")});
        ask->outcome.is_old = false;
    }
    atomic_store(&ask->is_answered, true);
}

// ---- The review ----

static ImageReview *new_review(const ImageView *view) {
    ImageReview *review = malloc(sizeof *review);
    if (review)
        *review = (ImageReview){.resolver = view->resolver,
                                .arena = arena_make(MAX_REVIEW_MEMORY),
                                .asks.arena = &review->arena,
                                .digests.arena = &review->arena,
                                .waker = view->caller->waker};
    return review;
}

// Each run takes the settings that are current at its first question.
ImageReview *image_view_review(ImageView *view) {
    ImageReview *review = *view->review ? *view->review : (*view->review = new_review(view));
    if (!review || view->images.len > 0)
        return review;
    SharedImageSettings *earlier = review->settings;
    uv_mutex_lock(&view->resolver->lock);
    review->settings = shared_image_settings_retain(view->resolver->settings);
    uv_mutex_unlock(&view->resolver->lock);
    shared_image_settings_release(earlier);
    return review;
}

bool image_review_is_answered(ImageReview *review) {
    if (!review)
        return true;
    uv_mutex_lock(&review->resolver->lock);
    bool is_answered = review->open_tasks == 0;
    uv_mutex_unlock(&review->resolver->lock);
    return is_answered;
}

// The slow answers of a review that has run out of time are held too. Otherwise each retry could
// get the answer that the last one lacked, and lack another. The time for which a tag may go unused
// begins now, because a review that has waited is about to be followed by its next phase.
static void leave_answers(ImageReview *review) {
    ImageResolver *resolver = review->resolver;
    ImageTime now = image_time_now();
    uv_mutex_lock(&resolver->lock);
    bool is_late = review->has_missed || review->open_tasks > 0;
    for (ImageAsk *ask = review->newest_ask; ask; ask = ask->older) {
        const ImageStep *tag = ask->outcome.tag.result ? &ask->outcome.tag : &ask->outcome.last;
        if (ask->task)
            image_task_abandon(ask->task);
        else if (ask->was_missed || (ask->was_slow && is_late))
            image_outcome_hold(resolver, &ask->outcome);
        else if (tag->result && tag->result->keep == IMAGE_KEEP_TAG)
            image_cache_touch(&resolver->cache, &tag->key, tag->result, now);
    }
    uv_mutex_unlock(&resolver->lock);
}

void image_review_end(ImageReview **place) {
    ImageReview *review = *place;
    if (!review)
        return;
    *place = NULL;
    leave_answers(review);
    for (ImageAsk *ask = review->newest_ask; ask; ask = ask->older) {
        image_result_release(ask->outcome.tag.result);
        release_answer(review->resolver, ask->outcome.last.result);
    }
    shared_image_settings_release(review->settings);
    arena_free(&review->arena);
    free(review);
}

static bool has_image_result(const PolicyResultVec *results, PolicyOutcome outcome) {
    for (size_t i = 0; i < results->len; i++) {
        const Policy *policy = results->items[i].source.policy;
        if (results->items[i].outcome == outcome && policy &&
            (policy->reads & EXPRESSION_READS_IMAGES))
            return true;
    }
    return false;
}

bool image_view_needs_rerun(const ImageView *view, const PolicyResultVec *results) {
    if (!view->has_old_answer || (*view->review)->needs_recent)
        return false;
    (*view->review)->needs_recent = has_image_result(results, POLICY_OUTCOME_FAIL) ||
                                    has_image_result(results, POLICY_OUTCOME_ERROR);
    return (*view->review)->needs_recent;
}

bool image_view_is_inconclusive(const ImageView *view, const PolicyResultVec *results) {
    return view->unfetched.len > 0 && has_image_result(results, POLICY_OUTCOME_ERROR);
}

// ---- Asking ----

// If there is no memory for the refresh, a later use tries again.
static void refresh(ImageResolver *resolver, const ImageQuery *query) {
    ImageTask *task = image_task_new(resolver, query, (ImageStep){0}, true);
    if (!task)
        return;
    uv_mutex_lock(&resolver->lock);
    bool is_posted = image_task_post(task, NULL);
    uv_mutex_unlock(&resolver->lock);
    (void)is_posted;
}

static ImageStep read_cache(ImageAsk *ask, const ImageQuery *query, bool needs_recent,
                            ImageTime now) {
    ImageResolver *resolver = ask->review->resolver;
    Sha256 key = image_query_key(query);
    uv_mutex_lock(&resolver->lock);
    ImageHit hit = image_cache_find(&resolver->cache, &key, (ImageLookup){needs_recent, true}, now);
    (*(hit.result ? &resolver->counts.hits : &resolver->counts.misses))++;
    uv_mutex_unlock(&resolver->lock);
    ask->was_slow |= hit.was_held;
    ask->outcome.is_old = hit.is_old;
    if (hit.needs_refresh)
        refresh(resolver, query);
    return (ImageStep){key, hit.result};
}

static bool post(ImageView *view, ImageAsk *ask, const ImageQuery *query, bool needs_recent) {
    ImageReview *review = ask->review;
    ImageTask *task = image_task_new(review->resolver, query, ask->outcome.tag, needs_recent);
    image_result_release(ask->outcome.tag.result);
    ask->outcome = (ImageOutcome){0};
    if (!task)
        return false;
    uv_mutex_lock(&review->resolver->lock);
    bool is_posted = image_task_post(task, ask);
    if (is_posted && review->open_tasks++ == 0)
        view->caller->open_jobs++;
    uv_mutex_unlock(&review->resolver->lock);
    return is_posted;
}

// Answers from the cache, or else posts a task for the steps that the cache lacks.
static void start_ask(ImageView *view, ImageAsk *ask, const ImageQuery *query, bool needs_recent) {
    ImageOutcome *outcome = &ask->outcome;
    ImageTime now = image_time_now();
    ImageQuery rest = *query;
    if (query->needs_digest) {
        ImageQuery for_tag = image_query_for_tag(query);
        outcome->tag = read_cache(ask, &for_tag, false, now);
        if (outcome->tag.result && outcome->tag.result->fact.state == FACT_KNOWN)
            rest = image_query_for_digest(query, outcome->tag.result->digest);
    }
    if (!rest.needs_digest)
        outcome->last = read_cache(ask, &rest, needs_recent, now);
    bool is_cached = rest.needs_digest ? outcome->tag.result : outcome->last.result;
    if (!is_cached && post(view, ask, &rest, needs_recent))
        return;
    if (!is_cached)
        outcome->last.result = image_result_of_error(
            IMAGE_KEEP_FAILURE, now.millis,
            (Fact){FACT_FAILED, STR("there is no memory or no thread for asking a registry")});
    image_ask_finish(ask);
}

// The review's asks are found by the query's key and `needs_recent`.
typedef struct {
    Sha256 query;
    bool needs_recent;
} AskKey;

static ImageAsk *find_ask(const ImageReview *review, const AskKey *key) {
    Value found = map_find(&review->asks, value_string((Str){(const char *)key, sizeof *key}));
    return (ImageAsk *)(intptr_t)value_int_or(found, 0); // NOLINT(performance-no-int-to-ptr)
}

// NULL if memory has run out.
static ImageAsk *find_or_start_ask(ImageView *view, const ImageQuery *query, bool needs_recent) {
    ImageReview *review = *view->review;
    AskKey key = {image_query_key(query), needs_recent};
    ImageAsk *ask = find_ask(review, &key);
    if (ask || !(ask = ARENA_NEW(&review->arena, ImageAsk, 1)))
        return ask;
    Str kept_key = str_copy(&review->arena, (Str){(const char *)&key, sizeof key});
    map_put(&review->asks, value_string(kept_key), value_address(ask));
    if (review->arena.exhausted)
        return NULL;
    ask->review = review;
    ask->older = review->newest_ask;
    review->newest_ask = ask;
    start_ask(view, ask, query, needs_recent);
    return ask;
}

bool image_view_has_asked(const ImageView *view, const ImageQuery *query) {
    return find_ask(*view->review, &(AskKey){image_query_key(query)}) != NULL;
}

static Str describe_delay(Arena *arena, const ImageQuery *query) {
    if (query->secret.name.len > 0)
        return str_format(arena, "the API server did not give the Secret %.*s/%.*s in time",
                          STR_ARG(query->secret.namespace_name), STR_ARG(query->secret.name));
    Str own = query->request.repository.registry;
    Str other = query->signer ? query->request.signature_repository.registry : own;
    bool is_one = str_eq(own, other);
    return str_format(arena,
                      "the registry %.*s%s%.*s did not answer in time; usher keeps the answer when "
                      "it comes, so try again",
                      STR_ARG(own), is_one ? "" : " or ", STR_ARG(is_one ? STR("") : other));
}

static ImageFinding read_ask(ImageView *view, Arena *arena, const ImageQuery *query,
                             ImageAsk *ask) {
    if (!ask)
        return (ImageFinding){{FACT_FAILED, STR("the memory limit was reached")}};
    if (!atomic_load(&ask->is_answered)) {
        view->lacks_answer = true;
        ask->was_missed |= view->caller->is_overdue;
        ask->review->has_missed |= view->caller->is_overdue;
        view->caller->pending = !view->caller->is_overdue;
        return (ImageFinding){{FACT_FAILED, describe_delay(arena, query)}, .is_open = true};
    }
    const ImageResult *tag = ask->outcome.tag.result, *last = ask->outcome.last.result;
    Fact fact = (last ? last : tag)->fact;
    view->lacks_answer |= (last ? last : tag)->is_overload;
    return (ImageFinding){fact, fact.state == FACT_KNOWN ? last : NULL,
                          tag ? tag->digest : STR("")};
}

ImageFinding image_view_find(ImageView *view, Arena *arena, const ImageQuery *query) {
    if (++view->query_count > IMAGE_MAX_QUERIES_PER_RUN)
        return (ImageFinding){
            {FACT_MISSING, str_format(arena, "the policies ask more than %d questions about images",
                                      IMAGE_MAX_QUERIES_PER_RUN)}};
    ImageAsk *ask = find_or_start_ask(view, query, false);
    ImageFinding first = read_ask(view, arena, query, ask);
    if (!ask || first.is_open || !ask->outcome.is_old)
        return first;
    view->has_old_answer = true;
    if (!(*view->review)->needs_recent)
        return first;
    ImageQuery again = query->needs_digest ? image_query_for_digest(query, first.digest) : *query;
    ImageFinding second = read_ask(view, arena, &again, find_or_start_ask(view, &again, true));
    second.digest = first.digest;
    second.old = first.result;
    return second;
}
