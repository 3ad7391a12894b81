// facts/view.c: the resolver as an evaluation sees it. It all runs on the request's thread.
//
// A question that has no answer yet fails for now, and makes the run pending. The code here treats
// that like any other failure, since the outcome of a pending run is discarded.
#include "facts/internal.h"

#include "data/json.h"
#include "host/time_zones.h"
#include "k8s/lookup.h"

#define KNOWN ((Fact){FACT_KNOWN})
#define MISSING ((Fact){FACT_MISSING})
#define NO_MEMORY ((Fact){FACT_FAILED, STR("the memory limit was reached")})
#define UNANSWERED ((Fact){FACT_FAILED, STR("the API server did not answer in time")})

// Records a failure that is given to the engine. `cause` may be NULL.
static Fact recorded(FactView *view, Fact fact, const Diag *cause) {
    Diag *failure = view->failure;
    if (fact.state != FACT_FAILED || !failure || failure->message[0])
        return fact;
    if (cause)
        *failure = *cause;
    else
        diag_set(failure, NO_SPAN, "%.*s", STR_ARG(fact.error));
    return fact;
}

// Each distinct question is asked once for a request. *answered is NULL until it has an answer.
static Fact ask(FactView *view, Arena *arena, const FactKey *key, const FactQuestion **answered) {
    ControlCaller *caller = view->caller;
    *answered = NULL;
    const char *refusal = view->refuse ? view->refuse(key) : NULL;
    if (refusal)
        return (Fact){FACT_FAILED, str_from(refusal)};
    bool may_post = !caller->is_overdue && caller->open_jobs < FACT_MAX_OPEN_QUESTIONS;
    const FactQuestion *question = fact_question_find(view->resolver, caller, arena, key, may_post);
    if (!question && may_post)
        return NO_MEMORY;
    if (!question) {
        caller->pending = !caller->is_overdue; // the next run will post it
        view->lacks_fact |= caller->is_overdue;
        return UNANSWERED;
    }
    if (view->wait)
        view->wait(view);
    if (!control_caller_await(caller, &question->job)) {
        view->lacks_fact |= caller->is_overdue && key->type != FACT_INFORMER_SYNC;
        return UNANSWERED;
    }
    view->lacks_fact |= question->is_cut_off;
    *answered = question;
    return question->fact;
}

// For a question that waits for a shared cache.
static Fact await_cache(FactView *view, Arena *arena, const FactKey *key) {
    const FactQuestion *answered;
    return ask(view, arena, key, &answered);
}

static void note_secrets(FactView *view, Gvk gvk, Value found) {
    if (view->secrets && value_exists(found) && gvk_is_secret(gvk))
        list_add_all(view->secrets, found.kind == VALUE_LIST ? found : value_list(&found, 1));
}

Fact view_ask_for_value(FactView *view, Arena *arena, const FactKey *key, Value *out) {
    const FactQuestion *answered;
    Fact fact = ask(view, arena, key, &answered);
    *out = fact.state == FACT_KNOWN ? answered->value : NO_VALUE;
    note_secrets(view, key->gvk, *out);
    return recorded(view, fact, answered ? answered->failure : NULL);
}

static void note_read(const FactView *view, Gvk gvk, Str namespace_name, Str name) {
    if (view->reads.on_read)
        view->reads.on_read(view->reads.data, gvk, namespace_name, name);
}

// ---- Kinds, versions and schemas ----

// For a kind that discovery lacks, since its CRD may be new. On demand, discovery is final.
static Fact refresh_discovery(FactView *view, Arena *arena) {
    return resolver_is_watching(view->resolver)
               ? await_cache(view, arena, &(FactKey){FACT_DISCOVERY})
               : KNOWN;
}

// A controller keeps kinds in its plans, which outlast the discovery that they came from.
static KindInfo lasting_kind(const FactView *view, Arena *arena, KindInfo info) {
    return view->is_background ? kind_info_copy(arena, info) : info;
}

static bool is_discovered(const FactView *view, Arena *arena, Gvk name, bool is_plural,
                          KindInfo *out) {
    const KubeDiscovery *discovery = fact_resolver_discovery(view->resolver);
    const KubeResource *found = discovery ? kube_discovery_find(discovery, name, is_plural) : NULL;
    if (found)
        *out = lasting_kind(view, arena, found->info);
    return found != NULL;
}

static Fact find_kind(FactView *view, Arena *arena, Gvk name, bool is_plural, KindInfo *out) {
    const FactResolver *resolver = view->resolver;
    if (resolver_is_watching(resolver)) {
        // An informer keeps looking for its kind, so no request need wait for another discovery.
        if (informer_set_knows_unserved(resolver->informers, name, is_plural))
            return MISSING;
        // Reviews can arrive before discovery has been read.
        if (kinds_builtin(name, out))
            return KNOWN;
    }
    if (is_discovered(view, arena, name, is_plural, out))
        return KNOWN;
    Fact fact = refresh_discovery(view, arena);
    if (fact.state != FACT_KNOWN || is_discovered(view, arena, name, is_plural, out))
        return fact;
    const KubeDiscovery *discovery = fact_resolver_discovery(resolver);
    Str api_version = gvk_api_version(arena, name);
    if (!discovery || !str_vec_has(&discovery->unavailable, api_version))
        return MISSING;
    Str error = str_format(arena, "the API %.*s does not answer", STR_ARG(api_version));
    return recorded(view, (Fact){FACT_FAILED, error}, NULL);
}

// A policy reads no object of a kind that is missing, and yet its result changes when the CRD
// comes.
static Fact read_kind(FactView *view, Arena *arena, Gvk name, bool is_plural, KindInfo *out) {
    Fact fact = find_kind(view, arena, name, is_plural, out);
    if (fact.state == FACT_MISSING)
        note_read(view, name, STR(""), STR(""));
    return fact;
}

static Fact view_kind(void *self, Arena *arena, Gvk gvk, KindInfo *out) {
    return read_kind(self, arena, gvk, false, out);
}

static Fact view_custom_resource(void *self, Arena *arena, Gvk name, KindInfo *out) {
    return read_kind(self, arena, name, true, out);
}

// *out is NULL if the schema cache has no entry.
static Fact find_schema_entry(FactView *view, Arena *arena, const FactKey *key,
                              const SchemaEntry **out) {
    const SchemaCache *schemas = view->resolver->schemas;
    *out = schema_cache_find(schemas, schema_key_of(key));
    if (*out)
        return (*out)->fact;
    Fact fact = await_cache(view, arena, key);
    *out = schema_cache_find(schemas, schema_key_of(key));
    return *out ? (*out)->fact : fact.state == FACT_KNOWN ? MISSING : fact;
}

static bool add_served_versions(const FactView *view, Arena *arena, Str group, Str resource,
                                KindInfoVec *out) {
    const KubeDiscovery *discovery = fact_resolver_discovery(view->resolver);
    size_t count = 0;
    const KubeResource *served =
        discovery ? kube_discovery_versions(discovery, group, resource, &count) : NULL;
    for (size_t i = 0; i < count; i++)
        if (!VEC_PUSH(arena, out, lasting_kind(view, arena, served[i].info)))
            return false;
    return true;
}

// Discovery says which versions are served, but only the built-in table knows which groups share a
// resource, as core events and those of events.k8s.io do.
static Fact add_builtin_versions(const FactView *view, Arena *arena, const KindInfoVec *builtin,
                                 KindInfoVec *out) {
    bool has_discovery = fact_resolver_discovery(view->resolver) != NULL;
    StrVec groups = {0};
    for (size_t i = 0; i < builtin->len; i++) {
        KindInfo info = builtin->items[i];
        if (!has_discovery && !VEC_PUSH(arena, out, info))
            return NO_MEMORY;
        if (has_discovery && !str_vec_has(&groups, info.gvk.group) &&
            !(VEC_PUSH(arena, &groups, info.gvk.group) &&
              add_served_versions(view, arena, info.gvk.group, info.resource, out)))
            return NO_MEMORY;
    }
    return KNOWN;
}

// Only the CRD tells how its versions convert, and in which order the API server tries them. The
// cached CRD may be older than discovery, so discovery decides which versions there are.
static void apply_crd(const KindInfoVec *crd, KindInfo *served, size_t count) {
    size_t placed = 0;
    for (size_t i = 0; i < crd->len; i++) {
        for (size_t j = placed; j < count; j++) {
            served[j].conversion = crd->items[i].conversion;
            if (!str_eq(served[j].gvk.version, crd->items[i].gvk.version))
                continue;
            KindInfo displaced = served[placed];
            served[placed++] = served[j];
            served[j] = displaced;
        }
    }
}

static Fact add_custom_versions(FactView *view, Arena *arena, Str group, Str resource,
                                KindInfoVec *out) {
    size_t first = out->len;
    if (!add_served_versions(view, arena, group, resource, out))
        return NO_MEMORY;
    if (out->len == first) {
        Fact fact = refresh_discovery(view, arena);
        if (fact.state != FACT_KNOWN)
            return fact;
        if (!add_served_versions(view, arena, group, resource, out))
            return NO_MEMORY;
    }
    size_t count = out->len - first;
    const SchemaEntry *crd = NULL;
    if (count > 1)
        find_schema_entry(view, arena, &(FactKey){FACT_CRD, out->items[first].gvk, resource}, &crd);
    if (crd)
        apply_crd(&crd->versions, out->items + first, count);
    return count > 0 ? KNOWN : MISSING;
}

static Fact view_versions(void *self, Arena *arena, Str group, Str resource, KindInfoVec *out) {
    KindInfoVec builtin = {0};
    if (!kinds_builtin_versions(arena, group, resource, &builtin))
        return NO_MEMORY;
    return builtin.len > 0 ? add_builtin_versions(self, arena, &builtin, out)
                           : add_custom_versions(self, arena, group, resource, out);
}

// OpenAPI comes first, because everybody may read it and the API server's own policies use it.
// Failing that, a built-in kind has usher's table, and a custom resource has its CRD.
static Fact view_schema(void *self, Arena *arena, Gvk gvk, const Schema **out) {
    FactView *view = self;
    const SchemaEntry *openapi, *crd = NULL;
    Fact fact = find_schema_entry(view, arena, &(FactKey){FACT_OPENAPI, gvk}, &openapi);
    *out = fact.state == FACT_KNOWN ? openapi->schema : schema_builtin(gvk);
    if (*out)
        return KNOWN;
    view->lacks_fact |= openapi && fact.state == FACT_FAILED;
    if (!openapi || fact.state == FACT_FAILED)
        return recorded(view, fact, NULL);

    KindInfo kind;
    Fact fallback = view_kind(view, arena, gvk, &kind);
    if (fallback.state == FACT_KNOWN)
        fallback = find_schema_entry(view, arena, &(FactKey){FACT_CRD, gvk, kind.resource}, &crd);
    if (!crd || fallback.state != FACT_KNOWN)
        return openapi->server_lacks_openapi ? recorded(view, fallback, NULL) : fact;
    *out = crd->schema;
    return KNOWN;
}

// ---- Objects ----

// The objects that a policy asks for: those of a PolicyWatch, or the one of them with a name.
typedef struct {
    PolicyWatch watch;
    const Str *name; // NULL for a list
} ObjectQuery;

static const KubeStore *use_store(FactView *view, const KubeInformer *informer) {
    KubeInformerState state = kube_informer_state(informer);
    view->read_stale_cache |= state == KUBE_INFORMER_FAILING;
    if (view->is_background && state != KUBE_INFORMER_CURRENT)
        return NULL;
    return kube_informer_store(informer);
}

static Fact find_store(FactView *view, Arena *arena, PolicyWatch watch, const KubeStore **out) {
    Gvk gvk = watch.gvk;
    const KubeInformer *informer = informer_set_find(view->resolver->informers, watch);
    if (!informer)
        return (Fact){FACT_FAILED, str_format(arena, "%.*s is not watched", STR_ARG(gvk.kind))};
    // The informer can settle at any moment, even between posting the question and looking at its
    // answer. So its store and its error are read last: it sets both before it leaves STARTING.
    Fact synced = KNOWN;
    if (kube_informer_state(informer) == KUBE_INFORMER_STARTING) {
        const KubeInformerOptions *options = kube_informer_options(informer);
        FactKey key = {.type = FACT_INFORMER_SYNC,
                       .gvk = options->gvk,
                       .resource = options->is_plural ? options->gvk.kind : STR(""),
                       .namespace_name = options->namespace_name,
                       .detail = options->label_selector};
        synced = await_cache(view, arena, &key);
    }
    *out = use_store(view, informer);
    if (*out)
        return KNOWN;
    Str error = synced.state == FACT_FAILED ? synced.error : kube_informer_error(informer);
    return (Fact){FACT_FAILED,
                  str_format(arena, "cannot watch %.*s: %.*s", STR_ARG(gvk.kind), STR_ARG(error))};
}

static Fact read_informer(FactView *view, Arena *arena, ObjectQuery query, Value *out) {
    const KubeStore *store = NULL;
    Fact fact = find_store(view, arena, query.watch, &store);
    if (!store)
        return recorded(view, fact, NULL);
    Str namespace_name = query.watch.namespace_name;
    *out = query.name ? kube_store_get(store, namespace_name, *query.name)
                      : kube_store_list(store, arena, namespace_name);
    note_secrets(view, query.watch.gvk, *out);
    return value_exists(*out) ? KNOWN : query.name ? MISSING : NO_MEMORY;
}

static Fact fetch_objects(FactView *view, Arena *arena, ObjectQuery query, Value *out) {
    KindInfo kind;
    Fact fact = view_kind(view, arena, query.watch.gvk, &kind);
    if (fact.state != FACT_KNOWN)
        return fact;
    FactKey key = {.type = query.name ? FACT_OBJECT : FACT_LIST,
                   .gvk = kind.gvk,
                   .resource = kind.resource,
                   .namespace_name = query.watch.namespace_name,
                   .name = query.name ? *query.name : STR(""),
                   .detail = query.watch.label_selector};
    bool has_namespace = key.namespace_name.len > 0;
    if (!query.name && has_namespace && !kind.namespaced) {
        *out = value_list(NULL, 0);
        return KNOWN;
    }
    // A policy may have taken the name from an object, and no object has a name like "a/b".
    if (query.name &&
        (kind.namespaced != has_namespace ||
         kube_get(arena, kube_target_of_kind(&kind, key.namespace_name, key.name)).invalid))
        return MISSING;
    return view_ask_for_value(view, arena, &key, out);
}

static Fact read_objects(FactView *view, Arena *arena, ObjectQuery query, Value *out) {
    *out = NO_VALUE;
    if (informer_set_is_impossible_namespace(query.watch.namespace_name)) {
        *out = query.name ? NO_VALUE : value_list(NULL, 0);
        return query.name ? MISSING : KNOWN;
    }
    return resolver_is_watching(view->resolver) ? read_informer(view, arena, query, out)
                                                : fetch_objects(view, arena, query, out);
}

// A watch runs a little behind, and a Namespace is often used the moment it is made. So a Namespace
// that the informer lacks is fetched. If an earlier run of this request has fetched the Namespace,
// that newer version replaces the cached one.
static Fact get_watched_namespace(FactView *view, Arena *arena, Str name, Value *out) {
    const KubeInformer *informer =
        informer_set_find(view->resolver->informers, (PolicyWatch){NAMESPACE_KIND});
    const KubeStore *store = informer ? use_store(view, informer) : NULL;
    *out = store ? kube_store_get(store, STR(""), name) : NO_VALUE;
    FactKey key = namespace_key(name);
    bool was_asked = view->caller->newest_job &&
                     fact_question_find(view->resolver, view->caller, arena, &key, false);
    if (value_exists(*out) && !was_asked)
        return KNOWN;
    Value fetched;
    Fact fact = view_ask_for_value(view, arena, &key, &fetched);
    if (fact.state == FACT_KNOWN)
        *out = fetched;
    return value_exists(*out) ? KNOWN : fact;
}

static Fact view_get(void *self, Arena *arena, Gvk gvk, Str namespace_name, Str name, Value *out) {
    FactView *view = self;
    note_read(view, gvk, namespace_name, name);
    return resolver_is_watching(view->resolver) && gvk_eq(gvk, NAMESPACE_KIND)
               ? get_watched_namespace(view, arena, name, out)
               : read_objects(view, arena, (ObjectQuery){{gvk, namespace_name}, &name}, out);
}

static Fact view_list(void *self, Arena *arena, Gvk gvk, Str namespace_name, Value *out) {
    note_read(self, gvk, namespace_name, STR(""));
    return read_objects(self, arena, (ObjectQuery){{gvk, namespace_name}}, out);
}

static Fact view_look_up(void *self, Arena *arena, const CelLookup *lookup, Value *out) {
    FactView *view = self;
    ObjectQuery query = {{lookup_kind(lookup), lookup->namespace_name, lookup->selector_text},
                         lookup->by_name ? &lookup->name : NULL};
    note_read(view, query.watch.gvk, lookup->namespace_name,
              lookup->by_name ? lookup->name : STR(""));
    // The informer was started before the kind of such a resource was known.
    query.watch.is_plural = resolver_is_watching(view->resolver) && lookup->resource.len > 0;
    if (query.watch.is_plural)
        query.watch.gvk.kind = lookup->resource;
    KindInfo kind;
    // While watching, the informer reports this.
    if (!resolver_is_watching(view->resolver) &&
        view_kind(view, arena, query.watch.gvk, &kind).state == FACT_MISSING)
        return (Fact){FACT_FAILED,
                      str_format(arena, "the cluster does not serve %.*s", STR_ARG(lookup->kind))};
    Fact fact = read_objects(view, arena, query, out);
    if (fact.state == FACT_FAILED || !lookup->by_name)
        return fact;
    *out = LIST_OF(arena, *out);
    return value_exists(*out) ? KNOWN : NO_MEMORY;
}

// ---- Access ----

static Fact view_review_access(void *self, Arena *arena, Value spec, Value *out) {
    FactView *view = self;
    FactKey key = {.type = FACT_ACCESS_REVIEW,
                   .gvk = {STR("authorization.k8s.io"), STR("v1"), STR("SubjectAccessReview")},
                   .resource = STR("subjectaccessreviews"),
                   .detail = json_text(arena, spec)};
    return key.detail.len ? view_ask_for_value(view, arena, &key, out) : NO_MEMORY;
}

// ---- Images ----

static Fact view_image(void *self, Arena *arena, const ImageQuestion *question, ImageAnswer *out) {
    FactView *view = self;
    Fact fact = view->images.ask(view->images.self, arena, question, out);
    view->caller->pending |= *view->images.pending;
    return recorded(view, fact, NULL);
}

ClusterView fact_view(FactView *view) {
    ClusterView cluster = {.self = view,
                           .kind = view_kind,
                           .versions = view_versions,
                           .schema = view_schema,
                           .get = view_get,
                           .list = view_list,
                           .review_access = view_review_access,
                           .time_zone = time_zones_find,
                           .look_up = view_look_up,
                           .custom_resource = view_custom_resource,
                           .image = view->images.ask ? view_image : NULL,
                           .pending = &view->caller->pending};
    if (resolver_is_watching(view->resolver) && !view->is_background) {
        cluster.recheck_namespace = view_recheck_namespace;
        cluster.recheck_params = view_recheck_params;
    }
    if (!view->files)
        return cluster;
    view->layers = (LayeredView){view->files, cluster};
    return layered_view(&view->layers);
}
