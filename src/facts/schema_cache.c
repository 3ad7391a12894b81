#include "facts/schema_cache.h"

#include "data/build.h"
#include "host/log.h"
#include "host/loop.h"

#include <stdatomic.h>
#include <stdlib.h>

// Lists the OpenAPI v3 documents, one for each group version. Kubernetes has it since 1.24.
#define OPENAPI_INDEX "/openapi/v3"
// The API server's own mutating policies check for a new schema this often.
#define POLL_MS 5000
#define POLLS_PER_CRD_READ 12
#define NEW_CRD_TRIES 25
#define NEW_CRD_PAUSE_MS 100
// For the index and for CRDs while watching, so that a silent API server is noticed before the
// question that waits for the entry times out.
#define SHORT_TIMEOUT_MS 3000
#define MAX_REDIRECTS 3
#define MAX_ENTRIES 4096
#define MAX_FETCHES 64
#define MAX_ENTRY_MEMORY (128 * MIB)

// Sorted, and replaced whole: there is one entry for each kind in use, and they seldom change.
typedef struct {
    KubeRcuHead rcu_head;
    size_t count;
    SchemaEntry *items[];
} SchemaTable;

// A slot for one fetch. It is free if `entry` is NULL, and waits for its next try if `call` is
// NULL.
typedef struct {
    SchemaCache *cache;
    SchemaEntry *entry;
    KubeCall *call;
    unsigned tries_left, redirects;
} SchemaFetch;

struct SchemaCache {
    FactCacheOptions options;
    _Atomic(SchemaTable *) table;
    SchemaFetch fetches[MAX_FETCHES];
    KubeCall *poll_call;
    unsigned polls;
    uv_timer_t poll_timer, retry_timer;
    int open_timers;
};

// ---- The table ----

static int compare_keys(SchemaKey a, SchemaKey b) {
    int order = (int)a.origin - (int)b.origin;
    order = order ? order : str_compare(a.gvk.kind, b.gvk.kind);
    order = order ? order : str_compare(a.gvk.group, b.gvk.group);
    return order ? order : str_compare(a.gvk.version, b.gvk.version);
}

// Gives the entry, or NULL. Either way, *at is the index at which the key belongs.
static SchemaEntry *locate(const SchemaTable *table, SchemaKey key, size_t *at) {
    size_t low = 0, high = table->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare_keys(table->items[middle]->key, key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    *at = low;
    bool found = low < table->count && compare_keys(table->items[low]->key, key) == 0;
    return found ? table->items[low] : NULL;
}

const SchemaEntry *schema_cache_find(const SchemaCache *cache, SchemaKey key) {
    size_t at;
    return locate(cache->table, key, &at);
}

static void free_entry(void *data) {
    SchemaEntry *entry = data;
    if (entry)
        arena_free(&entry->arena);
    free(entry);
}

// Takes over `entry`. If that is NULL, removes the key.
static void publish(SchemaCache *cache, SchemaKey key, SchemaEntry *entry) {
    SchemaTable *old = cache->table;
    SchemaTable *table = malloc(sizeof *table + (old->count + 1) * sizeof(SchemaEntry *));
    if (!table) {
        free_entry(entry);
        return;
    }
    size_t at;
    SchemaEntry *replaced = locate(old, key, &at);
    table->count = 0;
    for (size_t i = 0; i <= old->count; i++) {
        if (i == at && entry)
            table->items[table->count++] = entry;
        if (i < old->count && old->items[i] != replaced)
            table->items[table->count++] = old->items[i];
    }
    atomic_store(&cache->table, table);
    kube_rcu_retire(cache->options.rcu, old, free);
    kube_rcu_retire(cache->options.rcu, replaced, free_entry);
}

// ---- Fetching an entry ----

static void on_retry_due(uv_timer_t *timer);
static KubeDone on_index, on_document;

// The path holds a hash, so it changes whenever the document does. It is empty if the index has no
// document for the kind's group version, as happens for a moment after a CRD is created.
static Str document_path_of(Arena *arena, Value index, Gvk gvk) {
    Str key = str_skip(kube_path(arena, (KubeTarget){gvk.group, gvk.version}), 1);
    return value_text(value_get(value_field(index, "paths"), key), "serverRelativeURL");
}

static bool has_good_entry(const SchemaCache *cache, SchemaKey key) {
    const SchemaEntry *old = schema_cache_find(cache, key);
    return old && old->fact.state == FACT_KNOWN;
}

static void finish(SchemaFetch *fetch, FactState state, Str error) {
    SchemaCache *cache = fetch->cache;
    SchemaEntry *entry = fetch->entry;
    fetch->entry = NULL;
    entry->fact = (Fact){state, str_copy(&entry->arena, error)};
    // Keep the last good entry while the API server is unreachable.
    if (state == FACT_FAILED && has_good_entry(cache, entry->key))
        free_entry(entry);
    else
        publish(cache, entry->key, entry);
    cache->options.changed(cache->options.data);
}

static void fail(SchemaFetch *fetch, const Diag *cause) {
    Buf text = {0};
    diag_render_brief(&text, cause);
    finish(fetch, FACT_FAILED, buf_str(&text));
    buf_free(&text);
}

static void send_request(SchemaFetch *fetch, KubeRequest request, KubeDone *done) {
    if (fetch->cache->options.rcu && done != on_document)
        request.timeout_ms = SHORT_TIMEOUT_MS;
    fetch->call = kube_send(fetch->cache->options.client, &request, NULL, done, fetch);
    if (!fetch->call)
        finish(fetch, FACT_FAILED, STR("out of memory"));
}

static void retry_or_finish_unpublished(SchemaFetch *fetch) {
    if (fetch->tries_left == 0) {
        finish(fetch, FACT_MISSING, STR("the API server publishes no schema for it"));
        return;
    }
    fetch->tries_left--;
    if (!uv_is_active((uv_handle_t *)&fetch->cache->retry_timer))
        uv_timer_start(&fetch->cache->retry_timer, on_retry_due, NEW_CRD_PAUSE_MS, 0);
}

// An old API server has no OpenAPI v3, and a gateway may hide it for good. The schema then comes
// from usher's table or from the CRD. But no such 404 replaces a schema that OpenAPI has given.
static bool is_openapi_hidden(const SchemaFetch *fetch, const KubeReply *reply) {
    return reply->status == 404 && !has_good_entry(fetch->cache, fetch->entry->key);
}

static void on_document(void *data, const KubeReply *reply) {
    SchemaFetch *fetch = data;
    SchemaEntry *entry = fetch->entry;
    Diag cause = reply->error;
    fetch->call = NULL;
    bool is_read = reply->ok && schema_from_openapi(&entry->arena, reply->json, entry->key.gvk,
                                                    &entry->schema, &cause);
    bool is_unpublished = kube_is_not_served(reply);
    entry->server_lacks_openapi = !is_unpublished && is_openapi_hidden(fetch, reply);
    // The API server answers with a redirect if the document has changed since the index was read.
    if (reply->status == 301 && ++fetch->redirects <= MAX_REDIRECTS)
        send_request(fetch, (KubeRequest){.path = STR(OPENAPI_INDEX)}, on_index);
    else if (!is_read && !is_unpublished && !entry->server_lacks_openapi)
        fail(fetch, &cause);
    else if (!entry->schema)
        retry_or_finish_unpublished(fetch);
    else
        finish(fetch, FACT_KNOWN, STR(""));
}

static void on_index(void *data, const KubeReply *reply) {
    SchemaFetch *fetch = data;
    SchemaEntry *entry = fetch->entry;
    Str path = document_path_of(&entry->arena, reply->json, entry->key.gvk);
    fetch->call = NULL;
    entry->server_lacks_openapi = is_openapi_hidden(fetch, reply);
    if (entry->server_lacks_openapi) {
        finish(fetch, FACT_MISSING,
               kube_is_not_served(reply) ? STR("the API server does not publish OpenAPI v3")
                                         : str_from(reply->error.message));
    } else if (!reply->ok) {
        fail(fetch, &reply->error);
    } else if (path.len == 0 || str_eq(path, entry->document_path)) {
        retry_or_finish_unpublished(fetch);
    } else {
        entry->document_path = str_copy(&entry->arena, path);
        send_request(fetch, (KubeRequest){.path = path}, on_document);
    }
}

static bool read_crd(SchemaEntry *entry, Value crd, Diag *diag) {
    crd = value_copy(&entry->arena, crd);
    if (!value_exists(crd) || !kinds_of_crd(&entry->arena, crd, &entry->versions))
        return diag_no_memory(diag);
    return schema_from_crd(&entry->arena, crd, entry->key.gvk.version, &entry->schema, diag);
}

static KubeTarget crd_target(Str name) {
    return kube_target("apiextensions.k8s.io/v1", "customresourcedefinitions", STR(""), name);
}

static void on_crd(void *data, const KubeReply *reply) {
    SchemaFetch *fetch = data;
    const SchemaCache *cache = fetch->cache;
    SchemaEntry *entry = fetch->entry;
    Diag cause = kube_explain_failure(reply, cache->options.advice, "get", crd_target(STR("")));
    fetch->call = NULL;
    entry->is_forbidden = reply->status == 403;
    if (entry->is_forbidden && cache->options.rcu && !schema_cache_find(cache, entry->key))
        LOG(LOG_INFO, "cannot read a CRD, so only the API server can convert its versions",
            log_str("kind", entry->key.gvk.kind), log_cstr("fix", cause.fix));
    if (kube_is_not_found(reply))
        finish(fetch, FACT_MISSING, reply->message);
    else if (reply->ok && read_crd(entry, reply->json, &cause))
        finish(fetch, FACT_KNOWN, STR(""));
    else
        fail(fetch, &cause);
}

static void try_fetch(SchemaFetch *fetch) {
    Arena *arena = &fetch->entry->arena;
    SchemaKey key = fetch->entry->key;
    if (key.origin == SCHEMA_FROM_OPENAPI) {
        send_request(fetch, (KubeRequest){.path = STR(OPENAPI_INDEX)}, on_index);
        return;
    }
    Str name = str_format(arena, "%.*s.%.*s", STR_ARG(key.resource), STR_ARG(key.gvk.group));
    send_request(fetch, kube_get(arena, crd_target(name)), on_crd);
}

static void on_retry_due(uv_timer_t *timer) {
    SchemaCache *cache = timer->data;
    for (SchemaFetch *fetch = cache->fetches; fetch < cache->fetches + MAX_FETCHES; fetch++) {
        if (fetch->entry && !fetch->call)
            try_fetch(fetch);
    }
}

static SchemaEntry *new_entry(SchemaKey key) {
    SchemaEntry *entry = malloc(sizeof *entry);
    if (!entry)
        return NULL;
    *entry = (SchemaEntry){.arena = arena_make(MAX_ENTRY_MEMORY)};
    Arena *arena = &entry->arena;
    Gvk gvk = {str_copy(arena, key.gvk.group), str_copy(arena, key.gvk.version),
               str_copy(arena, key.gvk.kind)};
    entry->key = (SchemaKey){key.origin, gvk, str_copy(arena, key.resource)};
    return entry;
}

bool schema_cache_fetch(SchemaCache *cache, SchemaKey key, bool waits_for_new_crd) {
    SchemaFetch *unused = NULL;
    for (SchemaFetch *fetch = cache->fetches; fetch < cache->fetches + MAX_FETCHES; fetch++) {
        if (!fetch->entry)
            unused = fetch;
        else if (compare_keys(fetch->entry->key, key) == 0)
            return true;
    }
    const SchemaTable *table = cache->table;
    if (!unused || (table->count >= MAX_ENTRIES && !schema_cache_find(cache, key)))
        return false;
    *unused =
        (SchemaFetch){cache, new_entry(key), .tries_left = waits_for_new_crd ? NEW_CRD_TRIES : 0};
    // Start from the loop, so that this call neither runs `changed` nor replaces the table.
    uv_timer_start(&cache->retry_timer, on_retry_due, 0, 0);
    return unused->entry != NULL;
}

// ---- Keeping entries fresh ----

static void on_polled(void *data, const KubeReply *reply) {
    SchemaCache *cache = data;
    const SchemaTable *table = cache->table;
    Arena scratch = arena_make(16 * MIB);
    cache->poll_call = NULL;
    for (size_t i = 0; reply->ok && i < table->count; i++) {
        const SchemaEntry *entry = table->items[i];
        Str path = document_path_of(&scratch, reply->json, entry->key.gvk);
        bool is_stale = entry->fact.state == FACT_FAILED || !str_eq(path, entry->document_path);
        if (entry->key.origin == SCHEMA_FROM_OPENAPI && is_stale &&
            !schema_cache_fetch(cache, entry->key, false))
            break;
    }
    arena_free(&scratch);
}

// A custom resource that OpenAPI lacked is dropped, so that the next review of it looks again.
// Other entries stay, so that no review waits for them twice: a built-in kind falls back on usher's
// table, and a failed fetch is retried in the background.
static bool should_drop(const SchemaEntry *entry) {
    return entry->key.origin == SCHEMA_FROM_OPENAPI && entry->fact.state == FACT_MISSING &&
           !schema_builtin(entry->key.gvk);
}

static void on_poll_due(uv_timer_t *timer) {
    SchemaCache *cache = timer->data;
    bool reads_crds = ++cache->polls % POLLS_PER_CRD_READ == 0;
    bool uses_openapi = false, can_fetch = true;
    for (size_t i = ((SchemaTable *)cache->table)->count; i-- > 0;) {
        const SchemaEntry *entry = ((SchemaTable *)cache->table)->items[i];
        if (should_drop(entry))
            publish(cache, entry->key, NULL);
        else if (entry->key.origin == SCHEMA_FROM_OPENAPI)
            uses_openapi = true;
        else if (can_fetch &&
                 (reads_crds || (entry->fact.state == FACT_FAILED && !entry->is_forbidden)))
            can_fetch = schema_cache_fetch(cache, entry->key, false);
    }
    KubeRequest request = {.path = STR(OPENAPI_INDEX)};
    if (uses_openapi && !cache->poll_call)
        cache->poll_call = kube_send(cache->options.client, &request, NULL, on_polled, cache);
}

SchemaCache *schema_cache_open(const FactCacheOptions *options) {
    SchemaCache *cache = malloc(sizeof *cache);
    SchemaTable *table = calloc(1, sizeof *table);
    if (!cache || !table) {
        free(cache);
        free(table);
        return NULL;
    }
    *cache = (SchemaCache){.options = *options, .table = table, .open_timers = 2};
    loop_timer_init(kube_client_loop(options->client), &cache->poll_timer, cache);
    loop_timer_init(kube_client_loop(options->client), &cache->retry_timer, cache);
    if (options->rcu)
        uv_timer_start(&cache->poll_timer, on_poll_due, POLL_MS, POLL_MS);
    return cache;
}

static void on_timer_closed(uv_handle_t *timer) {
    SchemaCache *cache = timer->data;
    if (--cache->open_timers == 0)
        free(cache);
}

void schema_cache_close(SchemaCache *cache) {
    if (!cache)
        return;
    SchemaTable *table = cache->table;
    for (size_t i = 0; i < table->count; i++)
        free_entry(table->items[i]);
    free(table);
    for (size_t i = 0; i < MAX_FETCHES; i++) {
        kube_cancel(cache->fetches[i].call);
        free_entry(cache->fetches[i].entry);
    }
    kube_cancel(cache->poll_call);
    uv_close((uv_handle_t *)&cache->poll_timer, on_timer_closed);
    uv_close((uv_handle_t *)&cache->retry_timer, on_timer_closed);
}
