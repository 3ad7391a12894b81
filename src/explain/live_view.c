#include "explain/cluster.h"

#include "host/time_zones.h"

#define KNOWN ((Fact){FACT_KNOWN})
#define MISSING ((Fact){FACT_MISSING})

// The engine takes a failed fact for the API server's own failure, so the walk must be told.
static Fact unanswered(ExplainCluster *live, Str why) {
    if (live->unanswered.len == 0)
        live->unanswered = why;
    return (Fact){FACT_FAILED, why};
}

static Fact fact_of(ExplainCluster *live, KubeFetched fetched, Value *out) {
    *out = fetched.value;
    if (!kube_fetch_answered(fetched.fetch))
        return unanswered(live, fetched.fetch.reason);
    return fetched.fetch.state == KUBE_FETCH_OK ? KNOWN : MISSING;
}

static Fact view_kind(void *self, Arena *arena, Gvk gvk, KindInfo *out) {
    (void)arena;
    const KubeResource *served =
        kube_discovery_kind(&((ExplainCluster *)self)->evidence.discovery, gvk);
    if (served)
        *out = served->info;
    return served ? KNOWN : MISSING;
}

// Absent if it is not a custom resource, or the user may not read its definition.
static Value definition_of(ExplainCluster *live, Arena *arena, Str group, Str resource) {
    Str name = str_format(arena, "%.*s.%.*s", STR_ARG(resource), STR_ARG(group));
    return explain_fetch(live, kube_target("apiextensions.k8s.io/v1", "customresourcedefinitions",
                                           STR(""), name))
        .value;
}

static Fact view_versions(void *self, Arena *arena, Str group, Str resource, KindInfoVec *out) {
    ExplainCluster *live = self;
    const KubeDiscovery *discovery = &live->evidence.discovery;
    KindInfoVec builtin = {0};
    bool has_room = kinds_builtin_versions(arena, group, resource, &builtin);
    for (size_t i = 0; has_room && i < builtin.len; i++)
        if (kube_discovery_kind(discovery, builtin.items[i].gvk))
            has_room = VEC_PUSH(arena, out, builtin.items[i]);
    if (builtin.len == 0) {
        Value crd = definition_of(live, arena, group, resource);
        size_t count = 0;
        const KubeResource *served = kube_discovery_versions(discovery, group, resource, &count);
        if (value_exists(crd))
            has_room = kinds_of_crd(arena, crd, out);
        for (size_t i = 0; has_room && !value_exists(crd) && i < count; i++)
            has_room = VEC_PUSH(arena, out, served[i].info);
    }
    return has_room ? KNOWN : unanswered(live, STR("the memory limit was reached"));
}

static Fact view_schema(void *self, Arena *arena, Gvk gvk, const Schema **out) {
    ExplainCluster *live = self;
    KindInfo kind;
    *out = schema_builtin(gvk);
    if (*out)
        return KNOWN;
    if (view_kind(live, arena, gvk, &kind).state != FACT_KNOWN)
        return MISSING;
    Value crd = definition_of(live, arena, gvk.group, kind.resource);
    Diag diag = {0};
    // Everybody may read OpenAPI, but that lags behind a new definition.
    if (value_exists(crd) ? !schema_from_crd(arena, crd, gvk.version, out, &diag)
                          : !kube_session_schema(live->access.session, arena, gvk, out, &diag))
        return unanswered(live, str_copy(arena, str_from(diag.message)));
    return *out ? KNOWN : unanswered(live, STR("the cluster publishes no schema for the kind"));
}

static Fact view_get(void *self, Arena *arena, Gvk gvk, Str namespace_name, Str name, Value *out) {
    ExplainCluster *live = self;
    KindInfo kind;
    if (gvk.group.len == 0 && str_is(gvk.kind, "Secret"))
        return unanswered(live, STR("it takes a Secret, which is not read"));
    if (view_kind(live, arena, gvk, &kind).state != FACT_KNOWN)
        return MISSING;
    return fact_of(live, explain_fetch(live, kube_target_of_kind(&kind, namespace_name, name)),
                   out);
}

static Fact view_list(void *self, Arena *arena, Gvk gvk, Str namespace_name, Value *out) {
    return view_get(self, arena, gvk, namespace_name, STR(""), out);
}

static Fact view_review_access(void *self, Arena *arena, Value spec, Value *out) {
    (void)arena;
    return fact_of(self,
                   explain_create_review(self, "authorization.k8s.io/v1", "SubjectAccessReview",
                                         "subjectaccessreviews", spec),
                   out);
}

ClusterView live_view(ExplainCluster *live) {
    return (ClusterView){live,     view_kind, view_versions,      view_schema,
                         view_get, view_list, view_review_access, time_zones_find};
}
