#include "source/adopted_list.h"

#include "data/build.h"
#include "data/json.h"
#include "data/scalar/names.h"
#include "data/value_digest.h"
#include "k8s/object.h"
#include "kube/discovery.h"

#include <stdlib.h>

#define DIGEST_DIGITS 32
// A stored policy may have a status that is several times its size.
#define PAGE_SIZE 100
// One kind that hangs must not keep the others waiting for a minute.
#define TIMEOUT_MS 10000

typedef struct Listing Listing;

// The list of one kind. If `kind.resource` is empty, it stands for the discovery of the kinds that
// come and go.
typedef struct {
    Listing *listing;
    const PolicyEngine *engine;
    const EngineKind *row;
    KindInfo kind;
    Str later_versions;
    KubeListPager pager;
    ListBuilder objects;
    bool is_served;
    bool awaits_discovery; // to tell whether `failure` only means that the kind is not served
    const Diag *failure;

    // The namespace of the last object. A list has the objects of one namespace side by side.
    Str tenant;
    size_t tenant_start, tenant_bytes;
    bool is_tenant_refused;
    UnreadKindVec refused_tenants;
} KindList;

struct Listing {
    KubeGroup *group;
    Arena *arena;
    AdoptedListOptions options;
    AdoptedObjects *out;
    VEC(KindList *) lists;
    MapBuilder started; // "RESOURCE.GROUP" of each of `lists`
    size_t pending;
    KubeDiscoveryCall *discovery_call;
    bool has_discovery;
    const KubeDiscovery *discovery; // NULL if it has failed
};

static void start_list(Listing *listing, const PolicyEngine *engine, const EngineKind *row,
                       Str kind, Str resource);
static void try_next_version(KindList *list);

// ---- The result ----

static int compare_lists(const void *left, const void *right) {
    const KindInfo *a = &(*(KindList *const *)left)->kind, *b = &(*(KindList *const *)right)->kind;
    int order = str_compare(a->gvk.group, b->gvk.group);
    return order ? order : str_compare(a->resource, b->resource);
}

static UnreadKind unread_kind(const KindList *list) {
    UnreadKind unread = {.group = list->kind.gvk.group,
                         .kind = list->kind.gvk.kind,
                         .is_needed = !list->row->is_never_run,
                         .error = *list->failure};
    diag_set(&unread.error, NO_SPAN, "cannot list %.*s%s%.*s: %s", STR_ARG(list->kind.resource),
             list->kind.resource.len ? "." : "the kinds of ", STR_ARG(unread.group),
             list->failure->message);
    return unread;
}

// An error's text may differ each time, so only the subject of an unread kind counts.
static Str digest_of(Arena *arena, const AdoptedObjects *listed) {
    ListBuilder parts = {.arena = arena};
    for (size_t i = 0; i < listed->sources.len; i++) {
        const PolicySource *source = &listed->sources.items[i];
        Arena scratch = arena_make(arena_available(arena));
        Str content = value_digest(&scratch, source->content, DIGEST_DIGITS);
        list_add(&parts, value_string(str_concat(arena, source->ref.uid, content)));
        arena->exhausted |= scratch.exhausted;
        arena_free(&scratch);
    }
    for (size_t i = 0; i < listed->unread.len; i++) {
        const UnreadKind *unread = &listed->unread.items[i];
        list_add(&parts, LIST_OF(arena, value_string(unread->group), value_string(unread->kind),
                                 value_string(unread->namespace_name)));
    }
    return value_digest(arena, list_finish(&parts), DIGEST_DIGITS);
}

static void collect(Listing *listing) {
    Arena *arena = listing->arena;
    AdoptedObjects *out = listing->out;
    ListBuilder objects = {.arena = arena};
    if (listing->lists.len > 0)
        qsort(listing->lists.items, listing->lists.len, sizeof(KindList *), compare_lists);
    for (size_t i = 0; i < listing->lists.len; i++) {
        const KindList *list = listing->lists.items[i];
        if (list->failure)
            (void)VEC_PUSH(arena, &out->unread, unread_kind(list));
        if (list->failure || !list->is_served)
            continue;
        (void)VEC_PUSH(arena, &out->served, list->kind);
        list_add_all(&objects, list_finish(&list->objects));
        for (size_t j = 0; j < list->refused_tenants.len; j++)
            (void)VEC_PUSH(arena, &out->unread, list->refused_tenants.items[j]);
    }
    out->objects = list_finish(&objects);
    for (size_t i = 0; i < value_item_count(out->objects); i++)
        (void)VEC_PUSH(arena, &out->sources, adopted_source(arena, out->objects.items[i]));
    out->digest = digest_of(arena, out);
}

static void end_one(Listing *listing) {
    if (--listing->pending == 0)
        collect(listing);
}

// ---- Failures that may only mean that a kind is not served ----

static void settle_by_discovery(KindList *list) {
    Listing *listing = list->listing;
    list->awaits_discovery = false;
    if (listing->discovery &&
        kube_discovery_lacks(listing->arena, listing->discovery,
                             kube_target_of_kind(&list->kind, STR(""), STR(""))))
        try_next_version(list);
    else
        end_one(listing);
}

static void on_discovery(void *data, const KubeDiscovery *discovery, const Diag *error) {
    (void)error;
    Listing *listing = data;
    listing->has_discovery = true;
    listing->discovery = discovery;
    listing->pending++; // the result must not be sorted while this goes through the lists
    for (size_t i = 0; i < listing->lists.len; i++)
        if (listing->lists.items[i]->awaits_discovery)
            settle_by_discovery(listing->lists.items[i]);
    end_one(listing);
    kube_group_release(listing->group);
}

static void cancel_discovery(void *data) {
    Listing *listing = data;
    if (listing->discovery_call)
        kube_discover_cancel(listing->discovery_call);
}

// RBAC refuses a request before the API server looks at its path, and a gateway's own 404 proves
// nothing. Discovery decides those two.
static void fail_list(KindList *list, const KubeReply *reply) {
    Listing *listing = list->listing;
    if (kube_is_not_served(reply)) {
        try_next_version(list);
        return;
    }
    Diag *failure = ARENA_RAW(listing->arena, Diag, 1);
    if (failure)
        *failure = reply->error;
    list->failure = failure;
    bool is_doubtful = failure && (reply->status == 403 || reply->status == 404);
    if (is_doubtful && !listing->discovery_call) {
        listing->discovery_call = kube_discover(kube_group_client(listing->group), listing->arena,
                                                STR(""), on_discovery, listing);
        if (listing->discovery_call)
            kube_group_hold(listing->group);
    }
    if (!is_doubtful || !listing->discovery_call)
        end_one(listing);
    else if (listing->has_discovery)
        settle_by_discovery(list);
    else
        list->awaits_discovery = true;
}

// ---- One kind ----

static void refuse_tenant(KindList *list, Value object) {
    Arena *arena = list->listing->arena;
    UnreadKind unread = {.group = list->kind.gvk.group,
                         .kind = list->kind.gvk.kind,
                         .namespace_name = list->tenant,
                         .object = kube_object_ref(
                             value_copy(arena, value_with(arena, object, STR("spec"), NO_VALUE))),
                         .error.fix = "delete some, or make them smaller"};
    diag_set(&unread.error, NO_SPAN,
             "the namespace %.*s has more than %d objects of the kind %.*s, or more than %zu KiB "
             "of them, so usher takes no change to any of those",
             STR_ARG(list->tenant), ADOPTED_TENANT_MAX_OBJECTS, STR_ARG(unread.kind),
             ADOPTED_TENANT_MAX_BYTES / KIB);
    (void)VEC_PUSH(arena, &list->refused_tenants, unread);
    list->objects.len = list->tenant_start;
    list->is_tenant_refused = true;
}

static bool fits_tenant(KindList *list, Arena *scratch, Value trimmed) {
    const AdoptedListOptions *options = &list->listing->options;
    Str namespace_name = object_namespace(trimmed);
    if (namespace_name.len == 0 ||
        adopted_trusts_namespace(options->own_namespace, options->adoption, namespace_name))
        return true;
    if (!str_eq(namespace_name, list->tenant)) {
        list->tenant = str_copy(list->listing->arena, namespace_name);
        list->tenant_start = list->objects.len;
        list->tenant_bytes = 0;
        list->is_tenant_refused = false;
    }
    if (list->is_tenant_refused)
        return false;
    list->tenant_bytes += json_text(scratch, trimmed).len;
    if (list->tenant_bytes > ADOPTED_TENANT_MAX_BYTES ||
        list->objects.len - list->tenant_start >= ADOPTED_TENANT_MAX_OBJECTS)
        refuse_tenant(list, trimmed);
    return !list->is_tenant_refused;
}

static void take_object(KindList *list, Value object) {
    Arena *arena = list->listing->arena, scratch = arena_make(arena_available(arena));
    Value trimmed = adopted_trim(&scratch, object);
    if (fits_tenant(list, &scratch, trimmed))
        list_add(&list->objects,
                 value_copy(arena, list->listing->options.keeps_status
                                       ? kube_without_managed_fields(&scratch, object)
                                       : trimmed));
    arena->exhausted |= scratch.exhausted;
    arena_free(&scratch);
}

static void list_templated_kinds(const KindList *templates) {
    Listing *listing = templates->listing;
    const PolicyEngine *engine = templates->engine;
    for (size_t i = 0; i < templates->objects.len; i++) {
        Str kind = value_text(templates->objects.items[i], engine->template_path);
        Str resource = str_lower(listing->arena, kind);
        if (!names_problem(NAME_DNS_1035_LABEL, resource))
            start_list(listing, engine, &engine->templated, kind, resource);
    }
}

static bool on_page(void *data, Value objects, const KubeReply *failure) {
    KindList *list = data;
    if (failure) {
        fail_list(list, failure);
        return false;
    }
    for (size_t i = 0; i < value_item_count(objects); i++)
        take_object(list, objects.items[i]);
    if (!list->pager.finished && !list->listing->arena->exhausted)
        return true;
    kube_list_pager_reset(&list->pager);
    list->is_served = true;
    if (list->engine->template_kind && str_is(list->kind.gvk.kind, list->engine->template_kind))
        list_templated_kinds(list);
    end_one(list->listing);
    return false;
}

// Finds the kinds whose template is missing, or is in a ConfigMap.
static void on_group_version(void *data, const KubeReply *reply) {
    KindList *list = data;
    Listing *listing = list->listing;
    if (!reply->ok) {
        fail_list(list, reply);
        return;
    }
    KubeDiscovery found = {0};
    bool fits = kube_discovery_add_list(listing->arena, reply->json, &found);
    for (size_t i = 0; fits && i < found.resources.len; i++) {
        const KindInfo *kind = &found.resources.items[i].info;
        start_list(listing, list->engine, list->row, kind->gvk.kind, kind->resource);
    }
    end_one(listing);
}

static void try_next_version(KindList *list) {
    Listing *listing = list->listing;
    *list = (KindList){.listing = listing,
                       .engine = list->engine,
                       .row = list->row,
                       .kind = list->kind,
                       .later_versions = list->later_versions,
                       .pager = list->pager,
                       .objects.arena = listing->arena};
    if (!str_next_part(&list->later_versions, ' ', &list->kind.gvk.version)) {
        end_one(listing);
        return;
    }
    KubeTarget target = kube_target_of_kind(&list->kind, STR(""), STR(""));
    if (list->kind.resource.len == 0) {
        KubeRequest request = kube_list(listing->arena, target);
        request.timeout_ms = TIMEOUT_MS;
        kube_group_send(listing->group, listing->arena, &request, on_group_version, list);
        return;
    }
    kube_list_pager_reset(&list->pager);
    list->pager.options = (KubeListOptions){.target = target,
                                            .page_size = PAGE_SIZE,
                                            .one_snapshot = true,
                                            .resource_version = listing->options.resource_version,
                                            .timeout_ms = TIMEOUT_MS,
                                            .once = listing->options.resource_version.len > 0,
                                            .verbs = "list,watch"};
    kube_list_pages(listing->group, &list->pager, on_page, list);
}

static void start_list(Listing *listing, const PolicyEngine *engine, const EngineKind *row,
                       Str kind, Str resource) {
    Arena *arena = listing->arena;
    Value name = value_string(str_format(arena, "%.*s.%s", STR_ARG(resource), row->group));
    if (value_exists(map_find(&listing->started, name)))
        return;
    map_put(&listing->started, name, value_bool(true));
    KindList *list = ARENA_NEW(arena, KindList, 1);
    if (!list || !kube_list_pager_defer_reset(arena, &list->pager) ||
        !VEC_PUSH(arena, &listing->lists, list))
        return;
    *list = (KindList){.listing = listing,
                       .engine = engine,
                       .row = row,
                       .kind = {.gvk = {.group = str_from(row->group), .kind = kind},
                                .resource = resource,
                                .namespaced = row->is_namespaced},
                       .later_versions = str_from(row->versions)};
    listing->pending++;
    try_next_version(list);
}

void adopted_list(KubeGroup *group, Arena *arena, const AdoptedListOptions *options,
                  AdoptedObjects *out) {
    *out = (AdoptedObjects){0};
    Listing *listing = options->engines.len > 0 ? ARENA_NEW(arena, Listing, 1) : NULL;
    if (!listing || !arena_defer(arena, cancel_discovery, listing))
        return;
    *listing = (Listing){.group = group,
                         .arena = arena,
                         .options = *options,
                         .out = out,
                         .started.arena = arena,
                         .pending = 1};
    for (size_t i = 0; i < options->engines.len; i++) {
        const PolicyEngine *engine = options->engines.items[i];
        for (const EngineKind *row = engine->kinds; row->group; row++)
            start_list(listing, engine, row, str_from(row->kind), str_from(row->resource));
        if (engine->templated.group)
            start_list(listing, engine, &engine->templated, STR(""), STR(""));
    }
    end_one(listing);
}

static bool is_run(const PolicyEngine *engine, Gvk gvk) {
    const EngineKind *row = policy_engine_kind(engine, gvk);
    return row && !row->is_never_run;
}

bool adopted_lacks_crds(const AdoptedObjects *listed, const PolicyEngine *engine, Diag *out) {
    for (size_t i = 0; i < listed->served.len; i++)
        if (is_run(engine, listed->served.items[i].gvk))
            return false;
    for (size_t i = 0; i < listed->unread.len; i++)
        if (is_run(engine,
                   (Gvk){listed->unread.items[i].group, .kind = listed->unread.items[i].kind}))
            return false;
    diag_set(out, NO_SPAN, "the cluster serves no kind of %s's policies, such as %s.%s",
             engine->title, engine->kinds[0].resource, engine->kinds[0].group);
    if (engine != &native_engine)
        diag_set_fix(out,
                     "apply %s's CRDs, or run `usher install --adopt %s`, which adds minimal ones",
                     engine->title, engine->name);
    return true;
}

const UnreadKind *adopted_first_needed(const UnreadKindVec *unread) {
    for (size_t i = 0; i < unread->len; i++)
        if (unread->items[i].is_needed)
            return &unread->items[i];
    return NULL;
}
