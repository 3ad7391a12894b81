// facts/images/resolver.c: the resolver's thread, its settings and its metrics.
#include "facts/images/internal.h"

#include "facts/images/lifetimes.h"
#include "host/clock.h"
#include "host/loop.h"
#include "host/prometheus.h"

#include <signal.h>

#define MAX_ENTRIES 10000
#define EXPIRY_INTERVAL_MS 30000

ImageTime image_time_now(void) {
    return (ImageTime){clock_monotonic_millis(), clock_unix_seconds()};
}

// ---- The thread ----

static void on_fetched(void *data, const Sha256 *key, ImageResult *result) {
    ImageResolver *resolver = data;
    ImageTime now = image_time_now();
    uv_mutex_lock(&resolver->lock);
    image_cache_store(&resolver->cache, key, result, now);
    uv_mutex_unlock(&resolver->lock);
}

static void on_counts(void *data, const ImageFetchCounts *counts) {
    ImageResolver *resolver = data;
    uv_mutex_lock(&resolver->lock);
    resolver->counts.fetches = *counts;
    uv_mutex_unlock(&resolver->lock);
}

static void on_expiry(uv_timer_t *timer) {
    ImageResolver *resolver = timer->data;
    ImageTime now = image_time_now();
    uv_mutex_lock(&resolver->lock);
    image_cache_expire(&resolver->cache, now);
    uv_mutex_unlock(&resolver->lock);
}

static void close_handles(ImageResolver *resolver) {
    image_fetcher_close(resolver->fetcher);
    uv_close((uv_handle_t *)&resolver->expiry_timer, NULL);
    if (resolver->wakeup.data)
        uv_close((uv_handle_t *)&resolver->wakeup, NULL);
}

static void on_wakeup(uv_async_t *wakeup) {
    ImageResolver *resolver = wakeup->data;
    ListLink tasks;
    linked_list_init(&tasks);
    uv_mutex_lock(&resolver->lock);
    linked_list_append_all(&tasks, &resolver->inbox);
    resolver->inbox_size = 0;
    bool is_stopping = resolver->is_stopping;
    uv_mutex_unlock(&resolver->lock);
    while (!linked_list_is_empty(&tasks))
        image_task_start(tasks.next);
    if (is_stopping)
        close_handles(resolver);
}

static void run(void *data) {
    ImageResolver *resolver = data;
    // The main thread blocks the first three when it ends, which is before this thread does. And a
    // command may have left SIGPIPE to end the process, which no registry must be able to do.
    static const int blocked[] = {SIGHUP, SIGINT, SIGTERM, SIGPIPE};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(blocked); i++)
        sigaddset(&signals, blocked[i]);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    uv_run(&resolver->loop, UV_RUN_DEFAULT);
    uv_loop_close(&resolver->loop);
}

static bool start_thread(ImageResolver *resolver) {
    uv_loop_t *loop = &resolver->loop;
    if (uv_loop_init(loop) < 0)
        return false;
    loop_timer_init(loop, &resolver->expiry_timer, resolver);
    uv_timer_start(&resolver->expiry_timer, on_expiry, EXPIRY_INTERVAL_MS, EXPIRY_INTERVAL_MS);
    resolver->wakeup.data = uv_async_init(loop, &resolver->wakeup, on_wakeup) ? NULL : resolver;
    bool is_command = resolver->options.use == IMAGES_FOR_COMMAND;
    resolver->fetcher =
        image_fetcher_open(loop, &(ImageFetcherOptions){.cluster = resolver->options.cluster,
                                                        .is_command = is_command,
                                                        .memory = resolver->options.memory,
                                                        .on_fetched = on_fetched,
                                                        .on_counts = on_counts,
                                                        .data = resolver});
    uv_thread_options_t options = {UV_THREAD_HAS_STACK_SIZE, VALUE_STACK_SIZE};
    if (resolver->wakeup.data && resolver->fetcher &&
        uv_thread_create_ex(&resolver->thread, &options, run, resolver) == 0)
        return true;
    close_handles(resolver);
    uv_run(loop, UV_RUN_DEFAULT);
    uv_loop_close(loop);
    return false;
}

bool image_resolver_post(ImageResolver *resolver, ImageWaiter *task) {
    if (resolver->options.use != IMAGES_FOR_COMMAND &&
        resolver->inbox_size + task->size > resolver->options.memory)
        return false;
    if (!resolver->is_running && !(resolver->is_running = start_thread(resolver)))
        return false;
    linked_list_append(&resolver->inbox, &task->link);
    resolver->inbox_size += task->size;
    uv_async_send(&resolver->wakeup);
    return true;
}

// ---- Opening and closing ----

static void close_resolver(void *data) {
    ImageResolver *resolver = data;
    if (resolver->is_running) {
        uv_mutex_lock(&resolver->lock);
        resolver->is_stopping = true;
        uv_async_send(&resolver->wakeup);
        uv_mutex_unlock(&resolver->lock);
        uv_thread_join(&resolver->thread);
    }
    image_cache_free(&resolver->cache);
    shared_image_settings_release(resolver->settings);
    uv_mutex_destroy(&resolver->lock);
}

bool image_resolver_open(Arena *arena, const ImageResolverOptions *options, ImageResolver **out,
                         Diag *diag) {
    ImageResolver *resolver = *out = ARENA_NEW(arena, ImageResolver, 1);
    if (!resolver || uv_mutex_init(&resolver->lock) < 0)
        return diag_no_memory(diag);
    ImageResolverOptions *own = &resolver->options;
    *own = *options;
    own->memory = options->memory ? options->memory : IMAGE_DEFAULT_MEMORY;
    if (options->cluster) {
        resolver->cluster = *options->cluster;
        resolver->cluster.stdin_is_taken = true; // by the main thread, for all that this one knows
        own->cluster = &resolver->cluster;
    }
    resolver->cache = (ImageCache){image_lifetimes(options->use), own->memory, MAX_ENTRIES};
    linked_list_init(&resolver->inbox);
    return (arena_defer(arena, close_resolver, resolver) &&
            image_resolver_set_settings(resolver, &options->settings)) ||
           diag_no_memory(diag);
}

const ImageResolverOptions *image_resolver_options(const ImageResolver *resolver) {
    return &resolver->options;
}

bool image_resolver_set_settings(ImageResolver *resolver, const ImageSettings *settings) {
    SharedImageSettings *replacement = shared_image_settings_new(settings);
    if (!replacement)
        return false;
    uv_mutex_lock(&resolver->lock);
    SharedImageSettings *replaced = resolver->settings;
    resolver->settings = replacement;
    uv_mutex_unlock(&resolver->lock);
    shared_image_settings_release(replaced);
    return true;
}

// ---- Metrics ----

static void add_fetch_metrics(const ImageFetchCounts *counts, Buf *out) {
    static const char *const subjects[IMAGE_FETCH_SUBJECT_COUNT] = {
        [IMAGE_DIGEST] = "tag",
        [IMAGE_METADATA] = "metadata",
        [IMAGE_SIGNATURES] = "signatures",
        [IMAGE_ATTESTATIONS] = "attestations",
        [IMAGE_FETCH_SECRET] = "secret"};
    static const char *const results[] = {
        [FACT_KNOWN] = "found", [FACT_MISSING] = "missing", [FACT_FAILED] = "failed"};
    prometheus_add_heading(out, "usher_image_fetches_total", "counter",
                           "Fetches from registries, and of their credentials.");
    for (size_t i = 0; i < COUNT_OF(subjects); i++)
        for (size_t j = 0; j < COUNT_OF(results); j++)
            buf_printf(out, "usher_image_fetches_total{what=\"%s\",result=\"%s\"} %llu\n",
                       subjects[i], results[j], (unsigned long long)counts->ended[i][j]);
    prometheus_add_gauge(out, "usher_image_fetches_in_flight", "Fetches that are under way.",
                         (int64_t)counts->running);
    prometheus_add_gauge(out, "usher_image_fetches_queued", "Fetches that wait for their turn.",
                         (int64_t)counts->queued);
    prometheus_add_counter(out, "usher_registry_requests_total",
                           "HTTP requests to registries and their token servers.",
                           counts->requests);
}

void image_resolver_add_metrics(ImageResolver *resolver, Buf *out) {
    uv_mutex_lock(&resolver->lock);
    ImageCounts counts = resolver->counts;
    size_t entries = resolver->cache.entry_count, bytes = resolver->cache.bytes;
    uv_mutex_unlock(&resolver->lock);
    prometheus_add_gauge(out, "usher_image_cache_entries", "Cached facts about images.",
                         (int64_t)entries);
    prometheus_add_gauge(out, "usher_image_cache_bytes", "Memory that those facts take.",
                         (int64_t)bytes);
    prometheus_add_heading(out, "usher_image_cache_lookups_total", "counter",
                           "Questions about images, by whether the cache had the answer.");
    prometheus_add_sample(out, "usher_image_cache_lookups_total", "result", "hit", counts.hits);
    prometheus_add_sample(out, "usher_image_cache_lookups_total", "result", "miss", counts.misses);
    prometheus_add_counter(out, "usher_image_verifications_total",
                           "Times that an image's signatures were verified for a signer.",
                           counts.verifications);
    add_fetch_metrics(&counts.fetches, out);
}
