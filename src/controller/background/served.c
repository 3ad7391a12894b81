#include "controller/background/served.h"

#include "data/build.h"
#include "source/exclusions.h"

static bool counts(const PolicyAccess *access, PolicyAccessRole role) {
    return access->role == role &&
           (role != ACCESS_TARGET || access->verbs & ~(unsigned)VERBS_TO_READ);
}

static void add_matches(const KubeDiscovery *discovery, const UsherConfig *config,
                        const PolicyAccess *access, MapBuilder *seen, ServedKindVec *out) {
    Arena *arena = seen->arena;
    for (size_t i = 0; i < discovery->resources.len; i++) {
        const KubeResource *resource = &discovery->resources.items[i];
        const KindInfo *kind = &resource->info;
        if (!policy_access_has_kind(access, kind) || !kube_resource_has_verb(resource, "list") ||
            (access->verbs & VERB_DELETE && !kube_resource_has_verb(resource, "delete")) ||
            (access->verbs & VERB_PATCH && !kube_resource_has_verb(resource, "patch")) ||
            (access->role != ACCESS_GENERATED && exclusions_has_group(config, kind->gvk.group)))
            continue;
        Str namespace_name = kind->namespaced ? access->namespace_name : STR("");
        Value key = value_string(str_format(arena, "%.*s/%.*s/%.*s/%.*s", STR_ARG(kind->gvk.group),
                                            STR_ARG(kind->resource), STR_ARG(access->subresource),
                                            STR_ARG(namespace_name)));
        if (value_exists(map_find(seen, key)))
            continue;
        map_put(seen, key, value_null());
        (void)VEC_PUSH(arena, out,
                       (ServedKind){kind_info_copy(arena, *kind), str_copy(arena, namespace_name),
                                    str_copy(arena, access->subresource)});
    }
}

ServedKindVec served_kinds(Arena *arena, const KubeDiscovery *discovery, const UsherConfig *config,
                           const Policy *policy, PolicyAccessRole role) {
    const PolicyAccessVec *accesses = &policy->background->accesses;
    MapBuilder seen = {.arena = arena};
    ServedKindVec served = {0};
    for (size_t i = 0; i < accesses->len; i++)
        if (counts(&accesses->items[i], role))
            add_matches(discovery, config, &accesses->items[i], &seen, &served);
    return served;
}

bool served_check(const KubeDiscovery *discovery, const Policy *policy, PolicyAccessRole role,
                  const ServedKindVec *served, Diag *diag) {
    const PolicyAccessVec *accesses = &policy->background->accesses;
    for (size_t i = 0; i < discovery->unavailable.len; i++) {
        Str api = discovery->unavailable.items[i], group = gvk_make(api, STR("")).group;
        for (size_t j = 0; j < accesses->len; j++) {
            Str named = accesses->items[j].gvk.group;
            if (!counts(&accesses->items[j], role) || !(str_is(named, "*") || str_eq(named, group)))
                continue;
            diag_set_fix(diag, "'kubectl get apiservices' shows why");
            return diag_fail(diag, NO_SPAN, "the API %.*s does not answer", STR_ARG(api));
        }
    }
    if (served->len > 0)
        return true;
    diag_set_fix(diag, "install the CRD, or correct the policy's rules");
    return diag_fail(diag, NO_SPAN,
                     "its %s are of no kind that the cluster serves and usher acts on",
                     role == ACCESS_TRIGGER ? "triggers" : "targets");
}

Str served_selector(Arena *arena, const MatchCriteria *criteria) {
    Buf text = buf_in(arena);
    selector_write(&text, criteria->object_selector);
    return buf_str(&text);
}

const KubeResource *served_resource(const KubeDiscovery *discovery, Str name) {
    Str resource, group = STR("");
    size_t count;
    (void)str_cut(name, '.', &resource, &group);
    const KubeResource *versions = kube_discovery_versions(discovery, group, resource, &count);
    return count > 0 ? versions : NULL;
}
