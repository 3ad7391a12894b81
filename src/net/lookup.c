#include "net/lookup.h"

#include "base/linked_list.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

#define THREAD_STACK_SIZE MIB

// A call of getaddrinfo that is running. Its thread frees it.
typedef struct {
    ListLink link, lookups;
    char host[];
} Query;

struct Lookup {
    ListLink link; // in its query's list, until the query has ended
    uv_async_t wakeup;
    LookupResult *out;
    void (*done)(void *data);
    void *data;
};

// Guards the list of queries, and each query's list of lookups.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static ListLink queries = {&queries, &queries};

static const char *error_text(int status) {
    if (status == EAI_AGAIN)
        return uv_strerror(UV_EAI_AGAIN);
    if (status == EAI_NODATA)
        return uv_strerror(UV_EAI_NODATA);
    return status == EAI_NONAME ? uv_strerror(UV_EAI_NONAME) : gai_strerror(status);
}

static void resolve(const char *host, int flags, LookupResult *out) {
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = flags}, *first = NULL;
    int status = getaddrinfo(host, NULL, &hints, &first);
    *out = (LookupResult){.error = status == 0 ? NULL : error_text(status)};
    if (status != 0)
        return;
    for (struct addrinfo *at = first; at && out->count < LOOKUP_MAX_ADDRESSES; at = at->ai_next)
        memcpy(&out->addresses[out->count++], at->ai_addr, address_size(at->ai_addr));
    freeaddrinfo(first);
}

bool lookup_numeric(const char *host, LookupResult *out) {
    resolve(host, AI_NUMERICHOST, out);
    return !out->error;
}

static void *run_query(void *data) {
    Query *query = data;
    LookupResult result;
    resolve(query->host, 0, &result);
    pthread_mutex_lock(&lock);
    while (!linked_list_is_empty(&query->lookups)) {
        Lookup *lookup = LINKED_LIST_ITEM(query->lookups.next, Lookup, link);
        linked_list_remove(&lookup->link);
        *lookup->out = result;
        uv_async_send(&lookup->wakeup);
    }
    linked_list_remove(&query->link);
    free(query);
    pthread_mutex_unlock(&lock);
    return NULL;
}

// The thread blocks all signals, so that they reach the threads that expect them.
static bool start_thread(Query *query) {
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0)
        return false;
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    pthread_t thread;
    bool started = pthread_create(&thread, &attributes, run_query, query) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return started;
}

// The caller holds the lock.
static Query *find_or_start_query(const char *host) {
    size_t count = 0;
    for (ListLink *link = queries.next; link != &queries; link = link->next, count++) {
        Query *query = LINKED_LIST_ITEM(link, Query, link);
        if (strcmp(query->host, host) == 0)
            return query;
    }
    size_t size = strlen(host) + 1;
    Query *query = count < LOOKUP_MAX_NAMES ? malloc(sizeof *query + size) : NULL;
    if (!query)
        return NULL;
    memcpy(query->host, host, size);
    linked_list_init(&query->link);
    linked_list_init(&query->lookups);
    if (!start_thread(query)) {
        free(query);
        return NULL;
    }
    linked_list_append(&queries, &query->link);
    return query;
}

static void on_closed(uv_handle_t *wakeup) {
    free(wakeup->data);
}

void lookup_cancel(Lookup *lookup) {
    if (!lookup)
        return;
    pthread_mutex_lock(&lock);
    linked_list_remove(&lookup->link);
    pthread_mutex_unlock(&lock);
    uv_close((uv_handle_t *)&lookup->wakeup, on_closed);
}

static void on_wakeup(uv_async_t *wakeup) {
    Lookup *lookup = wakeup->data;
    lookup_cancel(lookup);
    lookup->done(lookup->data);
}

Lookup *lookup_start(uv_loop_t *loop, const char *host, LookupResult *out, void (*done)(void *data),
                     void *data) {
    *out = (LookupResult){.error = "too many names are being looked up"};
    Lookup *lookup = calloc(1, sizeof *lookup);
    int status = lookup ? uv_async_init(loop, &lookup->wakeup, on_wakeup) : UV_ENOMEM;
    if (status < 0) {
        out->error = uv_strerror(status);
        free(lookup);
        return NULL;
    }
    lookup->wakeup.data = lookup;
    lookup->out = out;
    lookup->done = done;
    lookup->data = data;
    linked_list_init(&lookup->link);
    pthread_mutex_lock(&lock);
    Query *query = find_or_start_query(host);
    if (query)
        linked_list_append(&query->lookups, &lookup->link);
    pthread_mutex_unlock(&lock);
    if (query)
        return lookup;
    lookup_cancel(lookup);
    return NULL;
}
