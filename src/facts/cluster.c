#include "facts/cluster.h"

#include "host/clock.h"

#include <stdlib.h>

#define MAX_STORAGE_MEMORY (1024 * MIB)
#define FAILURE_KEPT_MS 1000

// What has been learnt about storing one kind.
struct KindStorage {
    KindStorage *next;
    uint64_t made_at;
    Gvk gvk;
    Arena arena;
    bool has_read_crd, has_crd_failed, has_read_resources;
    const Schema *crd_schema; // NULL if there is no CRD, or the user may not read it
    Diag crd_failure;         // kept, so that the CRD is not requested again for each object
    bool has_status;
};

static const char *refuse_access_reviews(const FactKey *key) {
    return key->type == FACT_ACCESS_REVIEW ? "an audit has no user whose access could be reviewed"
                                           : NULL;
}

static void drop_storage(KindStorage **place) {
    KindStorage *storage = *place;
    *place = storage->next;
    arena_free(&storage->arena);
    free(storage);
}

static void drop_all_storage(void *data) {
    KindStorage **first = data;
    while (*first)
        drop_storage(first);
}

void fact_cluster_expire_schemas(FactCluster *cluster, uint64_t max_age_ms) {
    uint64_t now = clock_monotonic_millis();
    for (KindStorage **place = cluster->storage; *place;) {
        const KindStorage *storage = *place;
        if (now - storage->made_at >= (storage->has_crd_failed ? FAILURE_KEPT_MS : max_age_ms))
            drop_storage(place);
        else
            place = &(*place)->next;
    }
}

// NULL if memory has run out.
static KindStorage *storage_of(FactCluster *cluster, const KindInfo *kind) {
    for (KindStorage *known = *cluster->storage; known; known = known->next)
        if (gvk_eq(known->gvk, kind->gvk))
            return known;
    if (!cluster->keeps_all_kinds)
        drop_all_storage(cluster->storage);
    KindStorage *storage = malloc(sizeof *storage);
    if (!storage)
        return NULL;
    *storage = (KindStorage){.next = *cluster->storage,
                             .arena = arena_make(MAX_STORAGE_MEMORY),
                             .made_at = clock_monotonic_millis()};
    storage->gvk = gvk_copy(&storage->arena, kind->gvk);
    *cluster->storage = storage;
    return storage;
}

// OpenAPI stands in for a CRD that the user may not read, and an aggregated API has none.
static bool read_crd(KubeSession *session, const KindInfo *kind, KindStorage *storage, Diag *diag) {
    Arena *arena = &storage->arena;
    Str name = str_format(arena, "%.*s.%.*s", STR_ARG(kind->resource), STR_ARG(kind->gvk.group));
    KubeTarget target =
        kube_target("apiextensions.k8s.io/v1", "customresourcedefinitions", STR(""), name);
    KubeFetched fetched = kube_session_fetch(session, arena, target);
    if (!kube_fetch_answered(fetched.fetch) && fetched.http_status != 403) {
        *diag = *fetched.error;
        return false;
    }
    Value crd = fetched.value;
    if (value_is_true(value_path(crd, "spec.preserveUnknownFields")))
        storage->crd_schema = schema_schemaless();
    else if (value_exists(crd) &&
             !schema_from_crd(arena, crd, kind->gvk.version, &storage->crd_schema, diag))
        return false;
    return true;
}

// Policies see the schema in OpenAPI, as they do in `serve`. Storage follows the CRD itself:
// OpenAPI lags behind a change to it, and leaves out its `preserveUnknownFields`.
// *out is valid until an audit moves on to another kind, or until the schema expires.
static bool cluster_schema(void *self, Arena *arena, const KindInfo *kind, const Schema **out,
                           Diag *diag) {
    FactCluster *cluster = self;
    KindStorage *storage = storage_of(cluster, kind);
    if (!storage)
        return diag_no_memory(diag);
    if (!storage->has_read_crd && !schema_builtin(kind->gvk))
        storage->has_crd_failed = !read_crd(cluster->session, kind, storage, &storage->crd_failure);
    storage->has_read_crd = true;
    if (storage->has_crd_failed) {
        *diag = storage->crd_failure;
        return false;
    }
    *out = storage->crd_schema;
    if (*out)
        return true;
    fact_client_take_failure(cluster->facts, &(Diag){0});
    cluster->view.schema(cluster->view.self, arena, kind->gvk, out);
    return !fact_client_take_failure(cluster->facts, diag);
}

static bool cluster_has_status(void *self, const KindInfo *kind, bool *out, Diag *diag) {
    FactCluster *cluster = self;
    KindStorage *storage = storage_of(cluster, kind);
    if (!storage)
        return diag_no_memory(diag);
    if (!storage->has_read_resources) {
        Arena *arena = &storage->arena;
        KubeRequest request = {.path = str_format(arena, "/%s/%.*s",
                                                  kind->gvk.group.len ? "apis" : "api",
                                                  STR_ARG(gvk_api_version(arena, kind->gvk)))};
        KubeReply reply;
        kube_session_send(cluster->session, arena, &request, &reply);
        if (!reply.ok) {
            *diag = reply.error;
            return false;
        }
        Str wanted = str_concat(arena, kind->resource, STR("/status"));
        Value resources = value_field(reply.json, "resources");
        for (size_t i = 0; i < value_item_count(resources); i++)
            storage->has_status |= str_eq(value_text(resources.items[i], "name"), wanted);
        storage->has_read_resources = true;
    }
    *out = storage->has_status;
    return true;
}

static bool cluster_admit(void *self, Arena *arena, const PolicySet *set,
                          const AdmissionRequest *request, const AdmitOptions *options,
                          Verdict *out, Diag *diag) {
    return fact_client_admit(((FactCluster *)self)->facts, arena, set, request, options, out, diag);
}

// This bypasses the view, whose cached copy could be older than a patch of --fix.
static bool cluster_get(void *self, Arena *arena, const KindInfo *version, Str namespace_name,
                        Str name, Value *out, Diag *diag) {
    return kube_session_get(((FactCluster *)self)->session, arena,
                            kube_target_of_kind(version, namespace_name, name), out, diag);
}

void fact_cluster_set_files(FactCluster *cluster, const FileCluster *files) {
    fact_client_set_files(cluster->facts, files);
    cluster->view = fact_client_view(cluster->facts);
}

static bool open_facts(Arena *arena, const FactClientOptions *options, FactCluster *out,
                       Diag *diag) {
    // A command keeps *out on its stack, which is gone by the time that its arena is freed.
    out->storage = ARENA_NEW(arena, KindStorage *, 1);
    if (!out->storage || !arena_defer(arena, drop_all_storage, out->storage))
        return diag_no_memory(diag);
    if (!fact_client_open(arena, options, &out->facts, diag))
        return false;
    out->view = fact_client_view(out->facts);
    out->for_scan = (ScanCluster){.self = out,
                                  .view = &out->view,
                                  .admit = cluster_admit,
                                  .schema = cluster_schema,
                                  .has_status = cluster_has_status,
                                  .get = cluster_get};
    return true;
}

bool fact_cluster_open(Arena *arena, KubeSession *session, const FileCluster *files,
                       ImageResolver *images, FactCluster *out, Diag *diag) {
    *out = (FactCluster){.session = session};
    FactClientOptions options = {.session = session,
                                 .discovery = &out->discovery,
                                 .files = files,
                                 .refuse = refuse_access_reviews,
                                 .advice = KUBE_ADVICE_USER,
                                 .images = images};
    return kube_session_discover(session, arena, &out->discovery, diag) &&
           open_facts(arena, &options, out, diag);
}

bool fact_cluster_open_watching(Arena *arena, const FactClientOptions *options, FactCluster *out,
                                Diag *diag) {
    *out = (FactCluster){.session = options->session, .keeps_all_kinds = true};
    return open_facts(arena, options, out, diag);
}
