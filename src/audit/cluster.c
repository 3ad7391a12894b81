#include "audit/cluster.h"

#include "data/build.h"
#include "data/selector.h"
#include "host/time_zones.h"
#include "k8s/lookup.h"

#include <stdlib.h>

#define SHELF_LIMIT (1024 * MIB)
// A shelf that has grown past this is emptied at the next chance.
#define SHELF_ROOM (4 * MIB)

#define KNOWN ((Fact){FACT_KNOWN})
#define MISSING ((Fact){FACT_MISSING})

typedef struct {
    FactState state;
    Value value;
    const Schema *schema;
    const Diag *failure;
} Answer;

// Answers that are forgotten together.
typedef struct {
    Arena arena;
    MapBuilder places; // from a question to its place in `answers`
    VEC(Answer) answers;
} Shelf;

struct AuditMemory {
    Shelf lasting; // what does not grow with the objects: definitions, and lists of all namespaces
    Shelf lists;   // of one namespace; objects come namespace by namespace
    Shelf objects;
    Buf namespace_name;
    Arena passing; // until the next object
    ListBuilder secrets;
    LayeredView layers;
};

// ---- Failures ----

Str audit_resource_name(Arena *arena, Str group, Str resource) {
    return str_format(arena, "%.*s%s%.*s", STR_ARG(resource), group.len ? "." : "", STR_ARG(group));
}

bool audit_lacks_permission(const KubeReply *reply) {
    return reply->status == 403 && str_contains(reply->message, STR("\" cannot ")) &&
           str_contains(reply->message, STR(" in API group "));
}

Diag audit_explain(const KubeReply *reply, const char *verb, KubeTarget target) {
    Diag diag = reply->error;
    if (audit_lacks_permission(reply))
        diag_set_fix(&diag,
                     "you need the RBAC rule {apiGroups: ['%.*s'], resources: [%.*s], verbs: [%s]} "
                     "in %s%.*s",
                     STR_ARG(target.group), STR_ARG(target.resource), verb,
                     target.namespace_name.len ? "the namespace " : "the whole cluster",
                     STR_ARG(target.namespace_name));
    return diag;
}

static Fact fail(AuditCluster *cluster, const Diag *cause) {
    if (!cluster->has_trouble)
        cluster->trouble = *cause;
    cluster->has_trouble = true;
    return (Fact){FACT_FAILED, str_from(cluster->trouble.message)};
}

static Fact fact_of(AuditCluster *cluster, Answer answer) {
    return answer.state == FACT_FAILED ? fail(cluster, answer.failure) : (Fact){answer.state};
}

// ---- Shelves ----

static const Diag no_memory = {.message = "what the policies read of the cluster needs too much "
                                          "memory"};

static void shelf_empty(Shelf *shelf) {
    arena_free(&shelf->arena);
    *shelf = (Shelf){arena_make(SHELF_LIMIT), {.arena = &shelf->arena}};
}

static const Answer *shelf_find(const Shelf *shelf, Str question) {
    Value place = map_find(&shelf->places, value_string(question));
    return value_exists(place) ? &shelf->answers.items[place.integer] : NULL;
}

static Answer shelf_keep(Shelf *shelf, Str question, Answer answer) {
    Value key = value_string(str_copy(&shelf->arena, question));
    if (shelf->arena.exhausted || !VEC_PUSH(&shelf->arena, &shelf->answers, answer))
        return (Answer){FACT_FAILED, .failure = &no_memory};
    map_put(&shelf->places, key, value_int((int64_t)shelf->answers.len - 1));
    return answer;
}

static Answer failed(Arena *arena, Diag cause) {
    Diag *kept = ARENA_NEW(arena, Diag, 1);
    if (kept)
        *kept = cause;
    return (Answer){FACT_FAILED, .failure = kept ? kept : &no_memory};
}

// ---- Fetching ----

static Answer fetch(AuditCluster *cluster, Shelf *shelf, KubeRequest request, KubeTarget target) {
    const Answer *known = shelf_find(shelf, request.path);
    if (known)
        return *known;
    KubeReply reply;
    kube_session_send(cluster->session, &shelf->arena, &request, &reply);
    return shelf_keep(shelf, request.path,
                      reply.ok ? (Answer){FACT_KNOWN, reply.json}
                      : kube_is_not_found(&reply)
                          ? (Answer){FACT_MISSING}
                          : failed(&shelf->arena, audit_explain(&reply, "get", target)));
}

static int compare_names(const void *left, const void *right) {
    const Value *a = left, *b = right;
    int order =
        str_compare(value_text(*a, "metadata.namespace"), value_text(*b, "metadata.namespace"));
    return order ? order
                 : str_compare(value_text(*a, "metadata.name"), value_text(*b, "metadata.name"));
}

static Answer read_list(KubeSession *session, Arena *arena, KubeTarget target, Str selector) {
    KubePager pager = {target, selector, .may_span_snapshots = true};
    ListBuilder all = {.arena = arena};
    KubeReply reply = {0};
    while (!pager.finished) {
        KubeRequest request = kube_pager_request(arena, &pager);
        kube_session_send(session, arena, &request, &reply);
        Value page;
        Diag diag = {0};
        if (!kube_pager_take(arena, &pager, &reply, &page, &diag)) {
            kube_pager_free(&pager);
            return failed(arena, reply.ok ? diag : audit_explain(&reply, "list", target));
        }
        for (size_t i = 0; i < value_item_count(page); i++)
            list_add(&all, page.items[i]);
    }
    kube_pager_free(&pager);
    // The server's order is that of its keys, in which "a-b/x" comes before "a/x".
    if (all.len > 0)
        qsort(all.items, all.len, sizeof *all.items, compare_names);
    return (Answer){FACT_KNOWN, list_finish(&all)};
}

static Answer fetch_list(AuditCluster *cluster, KubeTarget target, Str selector) {
    AuditMemory *memory = cluster->memory;
    Shelf *shelf = target.namespace_name.len ? &memory->lists : &memory->lasting;
    Str question = str_format(&memory->passing, "%.*s?%.*s",
                              STR_ARG(kube_path(&memory->passing, target)), STR_ARG(selector));
    const Answer *known = shelf_find(shelf, question);
    return known ? *known
                 : shelf_keep(shelf, question,
                              read_list(cluster->session, &shelf->arena, target, selector));
}

// Absent if it is no custom resource, or the user may not read its definition.
static Value definition_of(AuditCluster *cluster, Str group, Str resource) {
    AuditMemory *memory = cluster->memory;
    KubeTarget target = kube_target("apiextensions.k8s.io/v1", "customresourcedefinitions", STR(""),
                                    audit_resource_name(&memory->passing, group, resource));
    return fetch(cluster, &memory->lasting, kube_get(&memory->passing, target), target).value;
}

// Everybody may read OpenAPI, but that lags behind a changed definition.
static Answer read_schema(AuditCluster *cluster, const KindInfo *kind) {
    Arena *arena = &cluster->memory->lasting.arena;
    const Schema *schema = NULL, *builtin = schema_builtin(kind->gvk);
    Value crd = builtin ? NO_VALUE : definition_of(cluster, kind->gvk.group, kind->resource);
    if (value_is_true(value_path(crd, "spec.preserveUnknownFields")))
        return (Answer){FACT_KNOWN, .schema = schema_schemaless()};
    Diag diag = {0};
    bool is_read = value_exists(crd)
                       ? schema_from_crd(arena, crd, kind->gvk.version, &schema, &diag)
                       : kube_session_schema(cluster->session, arena, kind->gvk, &schema, &diag);
    if (!is_read && !builtin)
        return failed(arena, diag);
    schema = is_read && schema ? schema : builtin;
    return (Answer){schema ? FACT_KNOWN : FACT_MISSING, .schema = schema};
}

// ---- The view ----

static Fact view_kind(void *self, Arena *arena, Gvk gvk, KindInfo *out) {
    AuditCluster *cluster = self;
    const KubeResource *served = kube_discovery_kind(&cluster->discovery, gvk);
    if (served) {
        *out = served->info;
        return KNOWN;
    }
    Str api_version = gvk_api_version(arena, gvk);
    if (!str_vec_has(&cluster->discovery.unavailable, api_version))
        return MISSING;
    Diag diag = {0};
    diag_set(&diag, NO_SPAN, "the API %.*s does not answer", STR_ARG(api_version));
    return fail(cluster, &diag);
}

static Fact view_versions(void *self, Arena *arena, Str group, Str resource, KindInfoVec *out) {
    AuditCluster *cluster = self;
    KindInfoVec builtin = {0};
    bool has_room = kinds_builtin_versions(arena, group, resource, &builtin);
    for (size_t i = 0; has_room && i < builtin.len; i++)
        if (kube_discovery_kind(&cluster->discovery, builtin.items[i].gvk))
            has_room = VEC_PUSH(arena, out, builtin.items[i]);
    if (builtin.len > 0)
        return has_room ? KNOWN : fail(cluster, &no_memory);
    Value crd = definition_of(cluster, group, resource);
    if (value_exists(crd))
        return kinds_of_crd(arena, crd, out) ? KNOWN : fail(cluster, &no_memory);
    size_t count = 0;
    const KubeResource *served =
        kube_discovery_versions(&cluster->discovery, group, resource, &count);
    for (size_t i = 0; has_room && i < count; i++)
        has_room = VEC_PUSH(arena, out, served[i].info);
    return has_room ? KNOWN : fail(cluster, &no_memory);
}

static Fact view_schema(void *self, Arena *arena, Gvk gvk, const Schema **out) {
    AuditCluster *cluster = self;
    KindInfo kind;
    Fact fact = view_kind(self, arena, gvk, &kind);
    if (fact.state != FACT_KNOWN)
        return fact;
    Shelf *shelf = &cluster->memory->lasting;
    Str question = str_format(arena, "schema %.*s/%.*s/%.*s", STR_ARG(gvk.group),
                              STR_ARG(gvk.version), STR_ARG(gvk.kind));
    const Answer *known = shelf_find(shelf, question);
    Answer answer = known ? *known : shelf_keep(shelf, question, read_schema(cluster, &kind));
    *out = answer.schema;
    return fact_of(cluster, answer);
}

static Fact give(AuditCluster *cluster, Gvk gvk, Answer answer, Value *out) {
    *out = answer.value;
    if (answer.state == FACT_KNOWN && gvk.group.len == 0 && str_is(gvk.kind, "Secret")) {
        Value secrets = out->kind == VALUE_LIST ? *out : value_list(out, 1);
        for (size_t i = 0; i < secrets.len; i++)
            list_add(&cluster->memory->secrets, secrets.items[i]);
    }
    return fact_of(cluster, answer);
}

static Fact view_get(void *self, Arena *arena, Gvk gvk, Str namespace_name, Str name, Value *out) {
    AuditCluster *cluster = self;
    KindInfo kind;
    Fact fact = view_kind(self, arena, gvk, &kind);
    if (fact.state != FACT_KNOWN)
        return fact;
    KubeTarget target = kube_target_of_kind(&kind, namespace_name, name);
    KubeRequest request = kube_get(arena, target);
    // A policy may have taken the name from an object, and nothing has a name like "a/b".
    if (request.invalid || kind.namespaced != (namespace_name.len > 0))
        return MISSING;
    return give(cluster, gvk, fetch(cluster, &cluster->memory->objects, request, target), out);
}

static Fact list_selected(AuditCluster *cluster, Arena *arena, Gvk gvk, Str namespace_name,
                          Str selector, Value *out) {
    KindInfo kind;
    Fact fact = view_kind(cluster, arena, gvk, &kind);
    if (fact.state != FACT_KNOWN)
        return fact;
    *out = value_list(NULL, 0);
    if (!kind.namespaced && namespace_name.len > 0)
        return KNOWN;
    KubeTarget target = kube_target_of_kind(&kind, namespace_name, STR(""));
    return give(cluster, gvk, fetch_list(cluster, target, selector), out);
}

static Fact view_list(void *self, Arena *arena, Gvk gvk, Str namespace_name, Value *out) {
    return list_selected(self, arena, gvk, namespace_name, STR(""), out);
}

static Fact view_look_up(void *self, Arena *arena, const CelLookup *lookup, Value *out) {
    Gvk gvk = lookup_kind(lookup);
    KindInfo kind;
    Fact fact = view_kind(self, arena, gvk, &kind);
    if (fact.state == FACT_MISSING)
        return (Fact){FACT_FAILED,
                      str_format(arena, "the cluster does not serve %.*s", STR_ARG(gvk.kind))};
    Value found = NO_VALUE;
    if (lookup->by_name) {
        fact = view_get(self, arena, gvk, lookup->namespace_name, lookup->name, &found);
        found = LIST_OF(arena, found);
    } else {
        Buf selector = buf_in(arena);
        selector_write(&selector, lookup->selector);
        fact = list_selected(self, arena, gvk, lookup->namespace_name, buf_str(&selector), &found);
    }
    *out = lookup_filter(arena, lookup, found);
    return fact.state == FACT_MISSING ? KNOWN : fact;
}

static Fact view_review_access(void *self, Arena *arena, Value spec, Value *out) {
    (void)arena, (void)spec, (void)out;
    return fail(self, &(Diag){.message = "an audit has no user whose access could be reviewed"});
}

// ---- The whole ----

static void free_memory(void *data) {
    AuditMemory *memory = data;
    arena_free(&memory->lasting.arena);
    arena_free(&memory->lists.arena);
    arena_free(&memory->objects.arena);
    arena_free(&memory->passing);
    buf_free(&memory->namespace_name);
}

bool audit_cluster_open(Arena *arena, KubeSession *session, const FileCluster *files,
                        AuditCluster *out, Diag *diag) {
    AuditMemory *memory = ARENA_NEW(arena, AuditMemory, 1);
    if (!memory || !arena_defer(arena, free_memory, memory))
        return diag_no_memory(diag);
    shelf_empty(&memory->lasting);
    shelf_empty(&memory->lists);
    shelf_empty(&memory->objects);
    memory->passing = arena_make(SHELF_LIMIT);
    memory->secrets.arena = &memory->passing;
    ClusterView own = {out,       view_kind,          view_versions,   view_schema, view_get,
                       view_list, view_review_access, time_zones_find, view_look_up};
    memory->layers = (LayeredView){files, own};
    *out = (AuditCluster){session, .view = files ? layered_view(&memory->layers) : own,
                          .memory = memory};
    return kube_session_discover(session, arena, &out->discovery, diag);
}

void audit_cluster_next(AuditCluster *cluster, Str namespace_name) {
    AuditMemory *memory = cluster->memory;
    arena_reset(&memory->passing);
    memory->secrets = (ListBuilder){.arena = &memory->passing};
    if (memory->objects.arena.reserved > SHELF_ROOM || memory->objects.arena.exhausted)
        shelf_empty(&memory->objects);
    if (str_eq(namespace_name, buf_str(&memory->namespace_name)))
        return;
    buf_clear(&memory->namespace_name);
    buf_add(&memory->namespace_name, namespace_name);
    if (memory->lists.arena.reserved > SHELF_ROOM || memory->lists.arena.exhausted)
        shelf_empty(&memory->lists);
}

Value audit_cluster_secrets(const AuditCluster *cluster) {
    return list_finish(&cluster->memory->secrets);
}

bool audit_cluster_has_status(AuditCluster *cluster, const KindInfo *kind, bool *out, Diag *diag) {
    Arena *arena = &cluster->memory->passing;
    KubeRequest request = {.path =
                               str_format(arena, "/%s/%.*s", kind->gvk.group.len ? "apis" : "api",
                                          STR_ARG(gvk_api_version(arena, kind->gvk)))};
    Answer answer = fetch(cluster, &cluster->memory->lasting, request, (KubeTarget){0});
    if (answer.state == FACT_FAILED) {
        *diag = *answer.failure;
        return false;
    }
    Str wanted = str_concat(arena, kind->resource, STR("/status"));
    Value resources = value_field(answer.value, "resources");
    *out = false;
    for (size_t i = 0; i < value_item_count(resources); i++)
        *out |= str_eq(value_text(resources.items[i], "name"), wanted);
    return true;
}
