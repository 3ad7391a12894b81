// facts/view.c: the live view as a request's thread sees it.
#include "facts/internal.h"

#include "data/build.h"
#include "data/json.h"
#include "k8s/lookup.h"

#define KNOWN ((Fact){FACT_KNOWN})
#define MISSING ((Fact){FACT_MISSING})
#define NO_MEMORY ((Fact){FACT_FAILED, STR("the memory limit was reached")})

// Gives the answer if this request has asked before; each thing is asked at most once for it.
static Fact ask(KubeLiveRun *run, Topic topic, Gvk gvk, Str text, Value *out) {
    KubeQuestion *question = *run->questions;
    while (question && !(question->topic == topic && gvk_eq(question->gvk, gvk) &&
                         str_eq(question->text, text)))
        question = question->older;
    if (!question) {
        question = live_post_question(run->resolver, run->waker, topic, gvk, text);
        if (!question)
            return NO_MEMORY;
        question->older = *run->questions;
        *run->questions = question;
    } else if (atomic_load(&question->answered)) {
        if (out)
            *out = question->value;
        return question->fact;
    }
    *run->waiting = true;
    return (Fact){FACT_FAILED, STR("the cluster has yet to answer")};
}

// ---- Kinds ----

static Fact refresh_kinds(KubeLiveRun *run) {
    return ask(run, ASK_KINDS, (Gvk){0}, STR(""), NULL);
}

static bool is_discovered(const FactResolver *resolver, Gvk gvk, KindInfo *out) {
    const KubeDiscovery *discovery = discovery_cache_current(&resolver->kinds);
    const KubeResource *found = discovery ? kube_discovery_kind(discovery, gvk) : NULL;
    if (found)
        *out = found->info;
    return found != NULL;
}

static Fact view_kind(void *self, Arena *arena, Gvk gvk, KindInfo *out) {
    (void)arena;
    KubeLiveRun *run = self;
    // A cache is looking for its kind already, so no request need wait for another look.
    if (live_knows_unserved(run->resolver, gvk))
        return MISSING;
    if (kinds_builtin(gvk, out) || is_discovered(run->resolver, gvk, out))
        return KNOWN;
    Fact fact = refresh_kinds(run);
    return fact.state != FACT_KNOWN || is_discovered(run->resolver, gvk, out) ? fact : MISSING;
}

static Fact find_definition(KubeLiveRun *run, Topic topic, Gvk gvk, Str resource,
                            const SchemaEntry **out) {
    *out = schema_cache_find(run->resolver->schemas, live_definition_key(topic, gvk, resource));
    if (*out)
        return (*out)->fact;
    Fact fact = ask(run, topic, gvk, resource, NULL);
    *out = schema_cache_find(run->resolver->schemas, live_definition_key(topic, gvk, resource));
    return *out ? (*out)->fact : fact.state == FACT_KNOWN ? MISSING : fact;
}

static bool add_served(Arena *arena, const KubeDiscovery *discovery, Str group, Str resource,
                       KindInfoVec *out) {
    size_t count = 0;
    const KubeResource *served =
        discovery ? kube_discovery_versions(discovery, group, resource, &count) : NULL;
    for (size_t i = 0; i < count; i++) {
        if (!VEC_PUSH(arena, out, served[i].info))
            return false;
    }
    return true;
}

// Discovery says which versions are served, but only the table knows the groups that share one.
static bool add_builtin_versions(Arena *arena, const KubeDiscovery *discovery,
                                 const KindInfoVec *builtin, KindInfoVec *out) {
    StrVec groups = {0};
    for (size_t i = 0; i < builtin->len; i++) {
        KindInfo info = builtin->items[i];
        if (!discovery && !VEC_PUSH(arena, out, info))
            return false;
        if (!str_vec_has(&groups, info.gvk.group) &&
            !(VEC_PUSH(arena, &groups, info.gvk.group) &&
              add_served(arena, discovery, info.gvk.group, info.resource, out)))
            return false;
    }
    return true;
}

static Fact add_custom_versions(KubeLiveRun *run, Arena *arena, Str group, Str resource,
                                KindInfoVec *out) {
    const DiscoveryCache *kinds = &run->resolver->kinds;
    const KubeDiscovery *discovery = discovery_cache_current(kinds);
    size_t count = 0;
    const KubeResource *served =
        discovery ? kube_discovery_versions(discovery, group, resource, &count) : NULL;
    if (!served) {
        Fact fact = refresh_kinds(run);
        if (fact.state != FACT_KNOWN)
            return fact;
        discovery = discovery_cache_current(kinds);
        served = discovery ? kube_discovery_versions(discovery, group, resource, &count) : NULL;
    }
    if (!served)
        return MISSING;

    const SchemaEntry *crd = NULL;
    if (count > 1)
        find_definition(run, ASK_CRD, served->info.gvk, resource, &crd);
    for (size_t i = 0; i < count; i++) {
        KindInfo info = served[i].info;
        info.conversion = crd ? crd->conversion : CONVERSION_OPAQUE;
        if (!VEC_PUSH(arena, out, info))
            return NO_MEMORY;
    }
    return KNOWN;
}

static Fact view_versions(void *self, Arena *arena, Str group, Str resource, KindInfoVec *out) {
    KubeLiveRun *run = self;
    KindInfoVec builtin = {0};
    if (!kinds_builtin_versions(arena, group, resource, &builtin))
        return NO_MEMORY;
    if (builtin.len == 0)
        return add_custom_versions(run, arena, group, resource, out);
    const KubeDiscovery *discovery = discovery_cache_current(&run->resolver->kinds);
    return add_builtin_versions(arena, discovery, &builtin, out) ? KNOWN : NO_MEMORY;
}

static Fact view_schema(void *self, Arena *arena, Gvk gvk, const Schema **out) {
    KubeLiveRun *run = self;
    const SchemaEntry *definition;
    Fact fact = find_definition(run, ASK_OPENAPI, gvk, STR(""), &definition);
    *out = fact.state == FACT_KNOWN ? definition->schema : schema_builtin(gvk);
    if (*out)
        return KNOWN;
    if (!definition || !definition->server_lacks_openapi)
        return fact;

    KindInfo kind;
    fact = view_kind(run, arena, gvk, &kind);
    if (fact.state == FACT_KNOWN)
        fact = find_definition(run, ASK_CRD, gvk, kind.resource, &definition);
    if (fact.state == FACT_KNOWN)
        *out = definition->schema;
    return fact;
}

// ---- Objects ----

static Fact await_cache(KubeLiveRun *run, Arena *arena, const KubeInformer *cache) {
    const KubeInformerOptions *options = kube_informer_options(cache);
    Str key = str_format(arena, "%.*s\n%.*s", STR_ARG(options->namespace_name),
                         STR_ARG(options->label_selector));
    return key.len ? ask(run, ASK_CACHE, options->gvk, key, NULL) : NO_MEMORY;
}

static Fact find_contents(KubeLiveRun *run, Arena *arena, PolicyWatch need, const KubeStore **out) {
    Gvk gvk = need.gvk;
    const KubeInformer *cache = live_find_cache(run->resolver, need);
    if (!cache)
        return (Fact){FACT_FAILED, str_format(arena, "%.*s is not watched", STR_ARG(gvk.kind))};
    // In this order: the contents are there before the state leaves STARTING.
    KubeInformerState state = kube_informer_state(cache);
    *out = kube_informer_store(cache);
    if (*out)
        return KNOWN;
    Fact fact = {FACT_FAILED, kube_informer_error(cache)};
    if (state == KUBE_INFORMER_STARTING)
        fact = await_cache(run, arena, cache);
    return (Fact){FACT_FAILED, str_format(arena, "cannot watch %.*s: %.*s", STR_ARG(gvk.kind),
                                          STR_ARG(fact.error))};
}

// A watch runs a little behind, and a Namespace is often used the moment it is made.
static Fact get_namespace(KubeLiveRun *run, Str name, Value *out) {
    const KubeInformer *cache = live_find_cache(run->resolver, (PolicyWatch){NAMESPACE_KIND});
    const KubeStore *contents = cache ? kube_informer_store(cache) : NULL;
    *out = contents ? kube_store_get(contents, STR(""), name) : NO_VALUE;
    return value_exists(*out) ? KNOWN : ask(run, ASK_NAMESPACE, NAMESPACE_KIND, name, out);
}

static Fact view_get(void *self, Arena *arena, Gvk gvk, Str namespace_name, Str name, Value *out) {
    if (gvk_eq(gvk, NAMESPACE_KIND))
        return get_namespace(self, name, out);
    const KubeStore *contents = NULL;
    Fact fact = find_contents(self, arena, (PolicyWatch){gvk, namespace_name}, &contents);
    if (!contents)
        return fact;
    *out = kube_store_get(contents, namespace_name, name);
    return value_exists(*out) ? KNOWN : MISSING;
}

static Fact view_list(void *self, Arena *arena, Gvk gvk, Str namespace_name, Value *out) {
    const KubeStore *contents = NULL;
    Fact fact = find_contents(self, arena, (PolicyWatch){gvk, namespace_name}, &contents);
    if (!contents)
        return fact;
    *out = kube_store_list(contents, arena, namespace_name);
    return value_exists(*out) ? KNOWN : NO_MEMORY;
}

static Fact view_look_up(void *self, Arena *arena, const CelLookup *lookup, Value *out) {
    PolicyWatch need = {lookup_kind(lookup), lookup->namespace_name, lookup->selector_text};
    const KubeStore *contents = NULL;
    Fact fact = find_contents(self, arena, need, &contents);
    if (!contents)
        return fact;
    *out = lookup->by_name
               ? LIST_OF(arena, kube_store_get(contents, need.namespace_name, lookup->name))
               : kube_store_list(contents, arena, need.namespace_name);
    return value_exists(*out) ? KNOWN : NO_MEMORY;
}

static Fact view_review_access(void *self, Arena *arena, Value spec, Value *out) {
    Str text = json_text(arena, spec);
    return text.len ? ask(self, ASK_ACCESS, (Gvk){0}, text, out) : NO_MEMORY;
}

ClusterView kube_live_view(KubeLiveRun *run) {
    return (ClusterView){run,
                         view_kind,
                         view_versions,
                         view_schema,
                         view_get,
                         view_list,
                         view_review_access,
                         .look_up = view_look_up,
                         .pending = run->waiting};
}
