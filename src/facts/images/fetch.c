#include "facts/images/fetch.h"

#include "facts/images/transfer.h"
#include "host/clock.h"
#include "host/log.h"
#include "host/loop.h"

#include <stdlib.h>

// The fetches that run at once. Beyond SHARED, only a host that has none may start one, so that a
// few slow registries do not hold up the others.
#define MAX_RUNNING_FOR_HOST 8
#define MAX_RUNNING_SHARED 32
#define MAX_RUNNING 64
// At MAX_RUNNING, a fetch that has run this long has to make way for a host that has none.
#define PROTECTED_MS 2000
#define MAX_QUEUED_FOR_HOST 1024
// Each fetch counts as at least this part of the memory for waiting.
#define MAX_FETCHES 4096

// For all the requests of one fetch.
#define FETCH_TIMEOUT_MS 60000
// If a fetch fails after this long, and its host has answered no other meanwhile, then the host's
// queued fetches fail too. Each would otherwise wait for a timeout of its own.
#define SILENT_HOST_MS 5000
// A command keeps a failure for this many times as long as it took, so that it spends little of its
// time on a registry that does not answer.
#define FAILURE_TIME_FACTOR 10

// A fetch keeps this many waiters, even if they are no longer needed, to finish their work for a
// retry.
#define KEPT_WAITERS 16
#define TICK_MS 1000
#define LOG_INTERVAL_MS 1000
#define MAX_QUERY_MEMORY (16 * MIB)

typedef struct {
    ListLink link;
    ListLink running, queued;
    size_t running_count, queued_count;
    size_t waiting_size; // of its fetches' queries and waiters
    uint64_t answered_at;
    size_t name_len;
    char name[]; // empty for the API server
} FetchHost;

typedef struct {
    ListLink link; // in one of the host's two lists
    ImageFetcher *fetcher;
    FetchHost *host;
    Sha256 key;
    Arena arena;
    ImageQuery query;
    ImageTransfer transfer;
    ListLink waiters;
    uint64_t started_at; // 0 while it is queued
    bool is_done;
} SharedFetch;

struct ImageFetcher {
    uv_timer_t tick;
    uv_prepare_t before_poll;
    ImageFetcherOptions options;
    ImageTransferPool pool;
    ListLink hosts; // the one that has gone longest without starting a fetch comes first
    ImageFetchCounts counts;
    size_t waiting_size; // of all the hosts
    bool has_news;       // a fetch has been queued, or is done
    uint64_t next_log_at;
};

#define HOST_AT(place) LINKED_LIST_ITEM(place, FetchHost, link)
#define FETCH_AT(place) LINKED_LIST_ITEM(place, SharedFetch, link)

static Str name_of(const FetchHost *host) {
    return (Str){host->name, host->name_len};
}

PRINTF_LIKE(1, 2)
static ImageResult *failure(const char *format, ...) {
    Buf text = {0};
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    ImageResult *result = image_result_of_error(IMAGE_KEEP_FAILURE, clock_monotonic_millis(),
                                                (Fact){FACT_FAILED, buf_str(&text)});
    buf_free(&text);
    return result;
}

static ImageResult *overload(const FetchHost *host) {
    ImageResult *refusal = failure("too many fetches are waiting for %.*s",
                                   STR_ARG(host->name_len ? name_of(host) : STR("the API server")));
    if (image_result_is_unshared(refusal))
        refusal->is_overload = true;
    return refusal;
}

static size_t query_size(const SharedFetch *fetch) {
    return size_max(sizeof *fetch + fetch->arena.reserved,
                    fetch->fetcher->options.memory / MAX_FETCHES);
}

static void add_waiting(const SharedFetch *fetch, size_t size) {
    fetch->host->waiting_size += size;
    fetch->fetcher->waiting_size += size;
}

static void remove_waiting(const SharedFetch *fetch, size_t size) {
    fetch->host->waiting_size -= size;
    fetch->fetcher->waiting_size -= size;
}

// ---- Ending ----

static void end_wait(const SharedFetch *fetch, ListLink *link, ImageResult *result) {
    ImageWaiter *waiter = LINKED_LIST_ITEM(link, ImageWaiter, link);
    linked_list_remove(link);
    remove_waiting(fetch, waiter->size);
    waiter->done(waiter, result);
}

static void free_fetch(SharedFetch *fetch) {
    shared_image_settings_release(fetch->query.settings);
    arena_free(&fetch->arena);
    free(fetch);
}

static Str error_of(const ImageResult *result) {
    return result->fact.state == FACT_FAILED ? result->fact.error : result->unfetched;
}

static void record(ImageFetcher *fetcher, const SharedFetch *fetch, ImageResult *result) {
    bool is_secret = fetch->query.secret.name.len > 0;
    Str error = error_of(result);
    size_t subject = is_secret ? IMAGE_FETCH_SECRET : fetch->query.request.type;
    fetcher->counts.ended[subject][error.len ? FACT_FAILED : result->fact.state]++;
    fetcher->counts.requests = image_transfer_pool_request_count(&fetcher->pool);
    fetcher->options.on_counts(fetcher->options.data, &fetcher->counts);
    fetcher->options.on_fetched(fetcher->options.data, &fetch->key, result);
    uint64_t now = clock_monotonic_millis();
    if (error.len == 0 || fetcher->options.is_command || now < fetcher->next_log_at)
        return;
    fetcher->next_log_at = now + LOG_INTERVAL_MS;
    LOG(LOG_WARN, is_secret ? "cannot read a pull Secret" : "cannot read from a registry",
        log_str("registry", name_of(fetch->host)), log_str("error", error));
}

// `result` is borrowed, and is NULL if the fetch is given up. A waiter may queue further fetches.
static void end_fetch(SharedFetch *fetch, ImageResult *result) {
    ImageFetcher *fetcher = fetch->fetcher;
    linked_list_remove(&fetch->link);
    (*(fetch->started_at ? &fetch->host->running_count : &fetch->host->queued_count))--;
    (*(fetch->started_at ? &fetcher->counts.running : &fetcher->counts.queued))--;
    fetcher->has_news = true;
    image_transfer_cancel(&fetch->transfer);
    if (result)
        record(fetcher, fetch, result);
    while (!linked_list_is_empty(&fetch->waiters))
        end_wait(fetch, fetch->waiters.next, result);
    remove_waiting(fetch, query_size(fetch));
    free_fetch(fetch);
}

static void end_all(ListLink *fetches, ImageResult *result) {
    while (!linked_list_is_empty(fetches))
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a fetch leaves its list before it is freed
        end_fetch(FETCH_AT(fetches->next), result);
}

// Takes over `result`, which nobody else has seen yet.
static void end_running(SharedFetch *fetch, ImageResult *result) {
    FetchHost *host = fetch->host;
    uint64_t now = clock_monotonic_millis(), duration = now - fetch->started_at;
    bool has_failed = result->keep == IMAGE_KEEP_FAILURE;
    bool is_silent =
        has_failed && duration >= SILENT_HOST_MS && host->answered_at < fetch->started_at;
    bool keeps_failure = has_failed && fetch->fetcher->options.is_command;
    host->answered_at = has_failed ? host->answered_at : now;
    if (keeps_failure && image_result_is_unshared(result))
        result->extra_ms = FAILURE_TIME_FACTOR * duration;
    if (is_silent && host->name_len > 0 && host->queued_count > 0) {
        // The error of this fetch may name another tenant's repository and credentials.
        ImageResult *shared = failure("the registry %.*s does not answer", STR_ARG(name_of(host)));
        if (keeps_failure && image_result_is_unshared(shared))
            shared->extra_ms = result->extra_ms;
        end_all(&host->queued, shared);
        image_result_release(shared);
    }
    end_fetch(fetch, result);
    image_result_release(result);
}

// ---- Each turn of the loop ----

static void on_transferred(void *data) {
    SharedFetch *fetch = data;
    fetch->is_done = fetch->fetcher->has_news = true;
}

static bool may_start(const ImageFetcher *fetcher, const FetchHost *host) {
    return host->queued_count > 0 && host->running_count < MAX_RUNNING_FOR_HOST &&
           fetcher->counts.running < (host->running_count ? MAX_RUNNING_SHARED : MAX_RUNNING);
}

static void start_next(ImageFetcher *fetcher, FetchHost *host) {
    SharedFetch *fetch = FETCH_AT(host->queued.next);
    linked_list_append(&host->running, &fetch->link);
    host->queued_count--;
    host->running_count++;
    fetcher->counts.queued--;
    fetcher->counts.running++;
    fetcher->has_news = true;
    fetch->started_at = clock_monotonic_millis();
    fetch->transfer = (ImageTransfer){&fetch->query, on_transferred, fetch};
    image_transfer_start(&fetch->transfer, &fetcher->pool, fetcher->options.memory);
}

static void end_done_fetches(FetchHost *host) {
    for (ListLink *link = host->running.next, *next; link != &host->running; link = next) {
        next = link->next;
        if (FETCH_AT(link)->is_done)
            end_running(FETCH_AT(link), image_transfer_finish(&FETCH_AT(link)->transfer));
    }
}

// Each host starts at most one fetch in a round, so that they take turns.
static void run_round(ImageFetcher *fetcher) {
    ListLink *hosts = &fetcher->hosts, served;
    linked_list_init(&served);
    for (ListLink *link = hosts->next; link != hosts; link = link->next)
        end_done_fetches(HOST_AT(link));
    for (ListLink *link = hosts->next, *next; link != hosts; link = next) {
        next = link->next;
        FetchHost *host = HOST_AT(link);
        if (may_start(fetcher, host)) {
            start_next(fetcher, host);
            linked_list_append(&served, link);
        } else if (host->running_count + host->queued_count == 0) {
            linked_list_remove(link);
            free(host);
        }
    }
    linked_list_append_all(hosts, &served);
}

// The largest fetch is the one to fail, so that a hostile registry cannot make the others fail.
static void limit_memory(ImageFetcher *fetcher) {
    SharedFetch *largest = NULL;
    size_t total = 0;
    for (ListLink *host = fetcher->hosts.next; host != &fetcher->hosts; host = host->next) {
        ListLink *running = &HOST_AT(host)->running;
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a host leaves the list before it is freed
        for (ListLink *link = running->next; link != running; link = link->next) {
            size_t size = image_transfer_size(&FETCH_AT(link)->transfer);
            total += size;
            if (!largest || size > image_transfer_size(&largest->transfer))
                largest = FETCH_AT(link);
        }
    }
    if (largest && total > fetcher->options.memory)
        end_running(largest, failure("the fetches from registries need more than %zu bytes, and "
                                     "this one, from %.*s, is the largest",
                                     fetcher->options.memory, STR_ARG(name_of(largest->host))));
}

// Ends the newest wait for the host's newest fetch, and that fetch too if nobody else waits for it.
static void refuse_newest(FetchHost *host) {
    SharedFetch *fetch = FETCH_AT((host->queued_count ? &host->queued : &host->running)->previous);
    if (!linked_list_is_empty(&fetch->waiters)) {
        ImageResult *refusal = overload(host);
        end_wait(fetch, fetch->waiters.previous, refusal);
        image_result_release(refusal);
    }
    if (linked_list_is_empty(&fetch->waiters))
        end_fetch(fetch, NULL);
}

// The host that takes the most loses first, so that slow registries cannot crowd out the others. A
// command needs no limit, since it asks about one page of objects at most.
static void limit_waiting(ImageFetcher *fetcher) {
    while (!fetcher->options.is_command && fetcher->waiting_size > fetcher->options.memory) {
        FetchHost *largest = HOST_AT(fetcher->hosts.next);
        for (ListLink *link = fetcher->hosts.next; link != &fetcher->hosts; link = link->next)
            if (HOST_AT(link)->waiting_size >= largest->waiting_size)
                largest = HOST_AT(link);
        refuse_newest(largest);
    }
}

// Fetches never start or end inside a client's callback, but only here and at the tick.
static void on_before_poll(uv_prepare_t *handle) {
    ImageFetcher *fetcher = handle->data;
    bool had_news = false;
    do {
        had_news |= fetcher->has_news;
        while (fetcher->has_news) {
            fetcher->has_news = false;
            run_round(fetcher);
        }
        limit_memory(fetcher);
        limit_waiting(fetcher);
    } while (fetcher->has_news);
    if (had_news)
        fetcher->options.on_counts(fetcher->options.data, &fetcher->counts);
}

// ---- Each second ----

// Reviews come and go while a slow fetch lasts, so its waiters would pile up.
static void drop_unneeded_waiters(SharedFetch *fetch) {
    size_t count = 0;
    for (ListLink *link = fetch->waiters.next, *next; link != &fetch->waiters; link = next) {
        next = link->next;
        ImageWaiter *waiter = LINKED_LIST_ITEM(link, ImageWaiter, link);
        if (++count > KEPT_WAITERS && !waiter->is_needed(waiter))
            end_wait(fetch, link, NULL);
    }
}

static void check_fetches(ListLink *fetches, uint64_t now) {
    for (ListLink *link = fetches->next, *next; link != fetches; link = next) {
        next = link->next;
        SharedFetch *fetch = FETCH_AT(link);
        drop_unneeded_waiters(fetch);
        // The client of the API server has a limit of its own, which allows for a user's login.
        if (fetch->started_at && !fetch->is_done && fetch->host->name_len > 0 &&
            now - fetch->started_at >= FETCH_TIMEOUT_MS)
            end_running(fetch, failure("the registry %.*s took more than %d s",
                                       STR_ARG(name_of(fetch->host)), FETCH_TIMEOUT_MS / 1000));
    }
}

// NULL if no fetch from a registry is under way.
static SharedFetch *find_oldest(const ImageFetcher *fetcher) {
    SharedFetch *oldest = NULL;
    for (ListLink *link = fetcher->hosts.next; link != &fetcher->hosts; link = link->next) {
        const FetchHost *host = HOST_AT(link);
        SharedFetch *first = host->running_count ? FETCH_AT(host->running.next) : NULL;
        if (first && !first->is_done && host->name_len > 0 &&
            (!oldest || first->started_at < oldest->started_at))
            oldest = first;
    }
    return oldest;
}

// One pod can name more hosts than MAX_RUNNING. If none of them answers, every other registry would
// have to wait for their timeouts.
static void make_way_for_idle_hosts(ImageFetcher *fetcher, uint64_t now) {
    size_t idle_count = 0;
    for (ListLink *link = fetcher->hosts.next; link != &fetcher->hosts; link = link->next)
        idle_count += HOST_AT(link)->running_count == 0 && HOST_AT(link)->queued_count > 0;
    while (fetcher->counts.running + idle_count > MAX_RUNNING) {
        SharedFetch *oldest = find_oldest(fetcher);
        if (!oldest || now < oldest->started_at + PROTECTED_MS)
            return;
        end_running(oldest, failure("the registry %.*s is slow, and other registries are waiting",
                                    STR_ARG(name_of(oldest->host))));
    }
}

static void on_tick(uv_timer_t *timer) {
    ImageFetcher *fetcher = timer->data;
    uint64_t now = clock_monotonic_millis();
    for (ListLink *link = fetcher->hosts.next; link != &fetcher->hosts; link = link->next) {
        check_fetches(&HOST_AT(link)->running, now);
        check_fetches(&HOST_AT(link)->queued, now);
    }
    if (!fetcher->options.is_command)
        make_way_for_idle_hosts(fetcher, now);
    image_transfer_pool_trim(&fetcher->pool);
}

// ---- Waiting ----

// NULL if memory has run out.
static FetchHost *find_host(ImageFetcher *fetcher, Str name) {
    for (ListLink *link = fetcher->hosts.next; link != &fetcher->hosts; link = link->next)
        if (str_eq_nocase(name_of(HOST_AT(link)), name))
            return HOST_AT(link);
    FetchHost *host = calloc(1, sizeof *host + name.len);
    if (!host)
        return NULL;
    host->name_len = name.len;
    memcpy(host->name, str_chars(name), name.len);
    linked_list_init(&host->link);
    linked_list_init(&host->running);
    linked_list_init(&host->queued);
    linked_list_append(fetcher->hosts.next, &host->link); // which makes it the first
    fetcher->has_news = true;
    return host;
}

static SharedFetch *find_fetch(ListLink *fetches, const Sha256 *key) {
    for (ListLink *link = fetches->next; link != fetches; link = link->next)
        if (str_eq(sha256_str(&FETCH_AT(link)->key), sha256_str(key)))
            return FETCH_AT(link);
    return NULL;
}

// NULL if memory has run out.
static SharedFetch *queue_fetch(ImageFetcher *fetcher, FetchHost *host, const ImageQuery *query,
                                const Sha256 *key) {
    SharedFetch *fetch = malloc(sizeof *fetch);
    if (!fetch)
        return NULL;
    *fetch = (SharedFetch){
        .fetcher = fetcher, .host = host, .key = *key, .arena = arena_make(MAX_QUERY_MEMORY)};
    shared_image_settings_retain(query->settings);
    if (!image_query_copy(&fetch->arena, query, &fetch->query)) {
        free_fetch(fetch);
        return NULL;
    }
    linked_list_init(&fetch->link);
    linked_list_init(&fetch->waiters);
    linked_list_append(&host->queued, &fetch->link);
    host->queued_count++;
    fetcher->counts.queued++;
    add_waiting(fetch, query_size(fetch));
    fetcher->has_news = true;
    return fetch;
}

ImageResult *image_fetcher_wait(ImageFetcher *fetcher, const ImageQuery *query,
                                ImageWaiter *waiter) {
    Sha256 key = image_query_key(query);
    FetchHost *host = find_host(fetcher, image_query_host(query));
    if (!host)
        return failure("the memory limit was reached");
    SharedFetch *fetch = find_fetch(&host->running, &key);
    fetch = fetch ? fetch : find_fetch(&host->queued, &key);
    if (!fetch && !fetcher->options.is_command && host->queued_count >= MAX_QUEUED_FOR_HOST)
        return overload(host);
    if (!fetch && !(fetch = queue_fetch(fetcher, host, query, &key)))
        return failure("the memory limit was reached");
    linked_list_append(&fetch->waiters, &waiter->link);
    add_waiting(fetch, waiter->size);
    return NULL;
}

// ---- Opening and closing ----

ImageFetcher *image_fetcher_open(uv_loop_t *loop, const ImageFetcherOptions *options) {
    ImageFetcher *fetcher = calloc(1, sizeof *fetcher);
    if (!fetcher)
        return NULL;
    fetcher->options = *options;
    fetcher->pool = (ImageTransferPool){
        loop, options->cluster, options->is_command ? KUBE_ADVICE_USER : KUBE_ADVICE_USHER_BY_NAME};
    linked_list_init(&fetcher->hosts);
    loop_timer_init(loop, &fetcher->tick, fetcher);
    uv_timer_start(&fetcher->tick, on_tick, TICK_MS, TICK_MS);
    uv_prepare_init(loop, &fetcher->before_poll);
    fetcher->before_poll.data = fetcher;
    uv_prepare_start(&fetcher->before_poll, on_before_poll);
    return fetcher;
}

static void on_closed(uv_handle_t *timer) {
    ImageFetcher *fetcher = timer->data;
    image_transfer_pool_free(&fetcher->pool);
    free(fetcher);
}

static void close_timer(uv_handle_t *before_poll) {
    uv_close((uv_handle_t *)&((ImageFetcher *)before_poll->data)->tick, on_closed);
}

void image_fetcher_close(ImageFetcher *fetcher) {
    if (!fetcher)
        return;
    for (ListLink *link = fetcher->hosts.next, *next; link != &fetcher->hosts; link = next) {
        next = link->next;
        end_all(&HOST_AT(link)->running, NULL);
        end_all(&HOST_AT(link)->queued, NULL);
        free(HOST_AT(link));
    }
    image_transfer_pool_close(&fetcher->pool);
    uv_timer_stop(&fetcher->tick);
    uv_close((uv_handle_t *)&fetcher->before_poll, close_timer);
}
