#include "facts/schema_cache.h"

#include "data/build.h"
#include "host/log.h"
#include "kube/openapi.h"
#include "kube/rbac.h"

#include <stdatomic.h>
#include <stdlib.h>

// As often as the API server's own mutating policies look.
#define POLL_MS 5000
#define POLLS_PER_CRD_READ 12
#define PATIENT_TRIES 25
#define PATIENT_PAUSE_MS 100
// So that a silent API server is known as such before the request that asked gives up.
#define LOOKUP_TIMEOUT_MS 3000
#define MAX_MOVES 3
#define MAX_DEFINITIONS 4096
#define MAX_FETCHES 64
#define MAX_DEFINITION_MEMORY (128 * MIB)

// Sorted, and replaced whole: there is one entry for each kind in use, and they seldom change.
typedef struct {
    KubeRcuHead retired;
    size_t count;
    SchemaEntry *items[];
} SchemaTable;

// One with no definition is free. One with no call is between two tries.
typedef struct {
    SchemaCache *schemas;
    SchemaEntry *definition;
    KubeCall *call;
    unsigned tries_left, moves;
} SchemaFetch;

struct SchemaCache {
    KubeClient *client;
    KubeRcu *readers;
    void (*changed)(void *data);
    void *data;
    _Atomic(SchemaTable *) table;
    SchemaFetch fetches[MAX_FETCHES];
    KubeCall *poll_call;
    unsigned polls;
    uv_timer_t poll_timer, retry_timer;
    int open_timers;
};

// ---- The table ----

static int compare_keys(SchemaKey a, SchemaKey b) {
    int order = (int)a.source - (int)b.source;
    order = order ? order : str_compare(a.gvk.kind, b.gvk.kind);
    order = order ? order : str_compare(a.gvk.group, b.gvk.group);
    return order ? order : str_compare(a.gvk.version, b.gvk.version);
}

// Gives the definition, if there is one, and in any case where it belongs.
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

const SchemaEntry *schema_cache_find(const SchemaCache *schemas, SchemaKey key) {
    size_t at;
    return locate(schemas->table, key, &at);
}

static void free_definition(void *data) {
    SchemaEntry *definition = data;
    if (definition)
        arena_free(&definition->arena);
    free(definition);
}

// Takes over `definition`. With none, removes the key.
static void publish(SchemaCache *schemas, SchemaKey key, SchemaEntry *definition) {
    SchemaTable *old = schemas->table;
    SchemaTable *table = malloc(sizeof *table + (old->count + 1) * sizeof(SchemaEntry *));
    if (!table) {
        free_definition(definition);
        return;
    }
    size_t at;
    SchemaEntry *replaced = locate(old, key, &at);
    table->count = 0;
    for (size_t i = 0; i <= old->count; i++) {
        if (i == at && definition)
            table->items[table->count++] = definition;
        if (i < old->count && old->items[i] != replaced)
            table->items[table->count++] = old->items[i];
    }
    atomic_store(&schemas->table, table);
    kube_rcu_retire(schemas->readers, old, free);
    kube_rcu_retire(schemas->readers, replaced, free_definition);
}

// ---- Fetching one ----

static void on_retry_due(uv_timer_t *timer);
static KubeDone on_index, on_document;

static void finish(SchemaFetch *fetch, FactState state, Str error) {
    SchemaCache *schemas = fetch->schemas;
    SchemaEntry *definition = fetch->definition;
    const SchemaEntry *old = schema_cache_find(schemas, definition->key);
    fetch->definition = NULL;
    definition->fact = (Fact){state, str_copy(&definition->arena, error)};
    // What was known stays while the API server is away.
    if (state == FACT_FAILED && old && old->fact.state == FACT_KNOWN)
        free_definition(definition);
    else
        publish(schemas, definition->key, definition);
    schemas->changed(schemas->data);
}

static void fail(SchemaFetch *fetch, const Diag *cause) {
    Buf text = {0};
    diag_render_brief(&text, cause);
    finish(fetch, FACT_FAILED, buf_str(&text));
    buf_free(&text);
}

static void send_request(SchemaFetch *fetch, KubeRequest request, KubeDone *done) {
    request.timeout_ms = done == on_document ? 0 : LOOKUP_TIMEOUT_MS;
    fetch->call = kube_send(fetch->schemas->client, &request, NULL, done, fetch);
    if (!fetch->call)
        finish(fetch, FACT_FAILED, STR("out of memory"));
}

static void note_unpublished(SchemaFetch *fetch) {
    if (fetch->tries_left == 0) {
        finish(fetch, FACT_MISSING, STR("the API server publishes no schema for it"));
        return;
    }
    fetch->tries_left--;
    if (!uv_is_active((uv_handle_t *)&fetch->schemas->retry_timer))
        uv_timer_start(&fetch->schemas->retry_timer, on_retry_due, PATIENT_PAUSE_MS, 0);
}

static void on_document(void *data, const KubeReply *reply) {
    SchemaFetch *fetch = data;
    SchemaEntry *definition = fetch->definition;
    Diag cause = reply->error;
    fetch->call = NULL;
    bool is_read =
        reply->ok && schema_from_openapi(&definition->arena, reply->json, definition->key.gvk,
                                         &definition->schema, &cause);
    // The document moves, with a redirect, if it has changed since the index was read.
    if (reply->status == 301 && ++fetch->moves <= MAX_MOVES)
        send_request(fetch, (KubeRequest){.path = STR(KUBE_OPENAPI_INDEX)}, on_index);
    else if (!is_read && !kube_is_not_found(reply))
        fail(fetch, &cause);
    else if (!definition->schema)
        note_unpublished(fetch);
    else
        finish(fetch, FACT_KNOWN, STR(""));
}

static void on_index(void *data, const KubeReply *reply) {
    SchemaFetch *fetch = data;
    SchemaEntry *definition = fetch->definition;
    Str path = kube_openapi_path(&definition->arena, reply->json, definition->key.gvk);
    fetch->call = NULL;
    definition->server_lacks_openapi = kube_is_not_found(reply);
    if (definition->server_lacks_openapi) {
        finish(fetch, FACT_MISSING, STR("the API server does not publish OpenAPI v3"));
    } else if (!reply->ok) {
        fail(fetch, &reply->error);
    } else if (path.len == 0 || str_eq(path, definition->version)) {
        note_unpublished(fetch);
    } else {
        definition->version = str_copy(&definition->arena, path);
        send_request(fetch, (KubeRequest){.path = path}, on_document);
    }
}

static bool read_crd(SchemaEntry *definition, Value crd, Diag *diag) {
    Str strategy = value_text(crd, "spec.conversion.strategy");
    definition->conversion =
        str_is(strategy, "Webhook") ? CONVERSION_OPAQUE : CONVERSION_API_VERSION_ONLY;
    crd = value_copy(&definition->arena, crd);
    if (!value_exists(crd))
        return diag_no_memory(diag);
    return schema_from_crd(&definition->arena, crd, definition->key.gvk.version,
                           &definition->schema, diag);
}

static void on_crd(void *data, const KubeReply *reply) {
    SchemaFetch *fetch = data;
    SchemaEntry *definition = fetch->definition;
    Diag cause = reply->error;
    fetch->call = NULL;
    definition->is_forbidden = reply->status == 403;
    if (definition->is_forbidden) {
        Str advice = kube_rule_advice(&definition->arena, STR("apiextensions.k8s.io"),
                                      STR("customresourcedefinitions"), "get");
        diag_set_fix(&cause, "%.*s", STR_ARG(advice));
        if (!schema_cache_find(fetch->schemas, definition->key))
            LOG(LOG_INFO, "cannot read a CRD, so only the API server can convert its versions",
                log_str("kind", definition->key.gvk.kind), log_str("fix", advice));
    }
    if (kube_is_not_found(reply))
        finish(fetch, FACT_MISSING, reply->message);
    else if (reply->ok && read_crd(definition, reply->json, &cause))
        finish(fetch, FACT_KNOWN, STR(""));
    else
        fail(fetch, &cause);
}

static void try_fetch(SchemaFetch *fetch) {
    Arena *arena = &fetch->definition->arena;
    SchemaKey key = fetch->definition->key;
    if (key.source == SCHEMA_FROM_OPENAPI) {
        send_request(fetch, (KubeRequest){.path = STR(KUBE_OPENAPI_INDEX)}, on_index);
        return;
    }
    Str name = str_format(arena, "%.*s.%.*s", STR_ARG(key.resource), STR_ARG(key.gvk.group));
    KubeTarget crd =
        kube_target("apiextensions.k8s.io/v1", "customresourcedefinitions", STR(""), name);
    send_request(fetch, kube_get(arena, crd), on_crd);
}

static void on_retry_due(uv_timer_t *timer) {
    SchemaCache *schemas = timer->data;
    for (SchemaFetch *fetch = schemas->fetches; fetch < schemas->fetches + MAX_FETCHES; fetch++) {
        if (fetch->definition && !fetch->call)
            try_fetch(fetch);
    }
}

static SchemaEntry *new_definition(SchemaKey key) {
    SchemaEntry *definition = malloc(sizeof *definition);
    if (!definition)
        return NULL;
    *definition = (SchemaEntry){.arena = arena_make(MAX_DEFINITION_MEMORY)};
    Arena *arena = &definition->arena;
    Gvk gvk = {str_copy(arena, key.gvk.group), str_copy(arena, key.gvk.version),
               str_copy(arena, key.gvk.kind)};
    definition->key = (SchemaKey){key.source, gvk, str_copy(arena, key.resource)};
    return definition;
}

bool schema_cache_fetch(SchemaCache *schemas, SchemaKey key, bool patient) {
    SchemaFetch *unused = NULL;
    for (SchemaFetch *fetch = schemas->fetches; fetch < schemas->fetches + MAX_FETCHES; fetch++) {
        if (!fetch->definition)
            unused = fetch;
        else if (compare_keys(fetch->definition->key, key) == 0)
            return true;
    }
    const SchemaTable *table = schemas->table;
    if (!unused || (table->count >= MAX_DEFINITIONS && !schema_cache_find(schemas, key)))
        return false;
    *unused =
        (SchemaFetch){schemas, new_definition(key), .tries_left = patient ? PATIENT_TRIES : 0};
    // From the loop, so that no caller's callback runs, and the table stays, during this call.
    uv_timer_start(&schemas->retry_timer, on_retry_due, 0, 0);
    return unused->definition != NULL;
}

// ---- Keeping them fresh ----

static void on_polled(void *data, const KubeReply *reply) {
    SchemaCache *schemas = data;
    const SchemaTable *table = schemas->table;
    Arena scratch = arena_make(16 * MIB);
    schemas->poll_call = NULL;
    for (size_t i = 0; reply->ok && i < table->count; i++) {
        const SchemaEntry *definition = table->items[i];
        Str path = kube_openapi_path(&scratch, reply->json, definition->key.gvk);
        bool is_stale = definition->fact.state == FACT_FAILED || !str_eq(path, definition->version);
        if (definition->key.source == SCHEMA_FROM_OPENAPI && is_stale &&
            !schema_cache_fetch(schemas, definition->key, false))
            break;
    }
    arena_free(&scratch);
}

// The next request for it will look again. One for a built-in kind has the table to fall back on,
// and one that failed is tried again in the background, so no request waits for those twice.
static bool is_forgettable(const SchemaEntry *definition) {
    return definition->key.source == SCHEMA_FROM_OPENAPI &&
           definition->fact.state == FACT_MISSING && !schema_builtin(definition->key.gvk);
}

static void on_poll_due(uv_timer_t *timer) {
    SchemaCache *schemas = timer->data;
    bool reads_crds = ++schemas->polls % POLLS_PER_CRD_READ == 0, uses_openapi = false,
         has_room = true;
    for (size_t i = ((SchemaTable *)schemas->table)->count; i-- > 0;) {
        const SchemaEntry *definition = ((SchemaTable *)schemas->table)->items[i];
        if (is_forgettable(definition))
            publish(schemas, definition->key, NULL);
        else if (definition->key.source == SCHEMA_FROM_OPENAPI)
            uses_openapi = true;
        else if (has_room && (reads_crds ||
                              (definition->fact.state == FACT_FAILED && !definition->is_forbidden)))
            has_room = schema_cache_fetch(schemas, definition->key, false);
    }
    KubeRequest request = {.path = STR(KUBE_OPENAPI_INDEX)};
    if (uses_openapi && !schemas->poll_call)
        schemas->poll_call = kube_send(schemas->client, &request, NULL, on_polled, schemas);
}

SchemaCache *schema_cache_open(KubeClient *client, KubeRcu *readers, void (*changed)(void *data),
                               void *data) {
    SchemaCache *schemas = malloc(sizeof *schemas);
    SchemaTable *table = calloc(1, sizeof *table);
    if (!schemas || !table) {
        free(schemas);
        free(table);
        return NULL;
    }
    *schemas = (SchemaCache){client, readers, changed, data, table, .open_timers = 2};
    uv_timer_init(kube_client_loop(client), &schemas->poll_timer);
    uv_timer_init(kube_client_loop(client), &schemas->retry_timer);
    schemas->poll_timer.data = schemas->retry_timer.data = schemas;
    uv_timer_start(&schemas->poll_timer, on_poll_due, POLL_MS, POLL_MS);
    return schemas;
}

static void on_timer_closed(uv_handle_t *timer) {
    SchemaCache *schemas = timer->data;
    if (--schemas->open_timers == 0)
        free(schemas);
}

void schema_cache_close(SchemaCache *schemas) {
    SchemaTable *table = schemas->table;
    for (size_t i = 0; i < table->count; i++)
        free_definition(table->items[i]);
    free(table);
    for (size_t i = 0; i < MAX_FETCHES; i++) {
        kube_cancel(schemas->fetches[i].call);
        free_definition(schemas->fetches[i].definition);
    }
    kube_cancel(schemas->poll_call);
    uv_close((uv_handle_t *)&schemas->poll_timer, on_timer_closed);
    uv_close((uv_handle_t *)&schemas->retry_timer, on_timer_closed);
}
