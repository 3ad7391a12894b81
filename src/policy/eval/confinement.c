#include "policy/eval/confinement.h"

#include "k8s/lookup.h"

static Fact refuse(Arena *arena, Str namespace_name, const char *action, Str subject) {
    return (Fact){FACT_FAILED, str_format(arena, "a policy of the namespace '%.*s' cannot %s%.*s",
                                          STR_ARG(namespace_name), action, STR_ARG(subject))};
}

Fact confinement_check_lookup(const Matcher *matcher, Arena *arena, Str namespace_name,
                              const CelLookup *lookup) {
    if (!str_eq(lookup->namespace_name, namespace_name))
        return refuse(arena, namespace_name, "read outside it", STR(""));
    KindInfo info;
    Fact fact = lookup_resolve(arena, matcher->view, lookup, &info);
    if (fact.state == FACT_KNOWN && !info.namespaced)
        return refuse(arena, namespace_name, "read the cluster-scoped ", info.resource);
    return fact;
}

// RBAC ignores the namespace of a review when it tries the ClusterRoleBindings. So a review of
// `nodes` in the policy's namespace would still tell who may use the cluster's nodes.
Fact confinement_check_review(const Matcher *matcher, Arena *arena, Str namespace_name,
                              Value spec) {
    Value asked = value_field(spec, "resourceAttributes");
    if (value_is_set(value_field(spec, "nonResourceAttributes")) ||
        !str_eq(value_text(asked, "namespace"), namespace_name))
        return refuse(arena, namespace_name, "review access outside it", STR(""));
    Str group = value_text(asked, "group"), resource = value_text(asked, "resource");
    const AdmissionRequest *request = matcher->request;
    bool is_of_request = request_is_namespaced(request) && str_eq(group, request->resource.group) &&
                         str_eq(resource, request->resource.resource);
    bool is_own_namespace = group.len == 0 && str_is(resource, "namespaces") &&
                            str_eq(value_text(asked, "name"), namespace_name);
    if (is_of_request || is_own_namespace)
        return (Fact){FACT_KNOWN};
    KindInfoVec versions = {0};
    Fact fact = matcher->view->versions(matcher->view->self, arena, group, resource, &versions);
    if (fact.state == FACT_FAILED || (versions.len > 0 && versions.items[0].namespaced))
        return fact;
    return refuse(arena, namespace_name,
                  "review access to what is not known to be namespaced: ", resource);
}
