#include "controller/permissions/check.h"

#include "data/build.h"
#include "kube/rbac.h"

// Well inside the timeout of the policy validator's webhook, which waits for these reviews.
#define REVIEW_TIMEOUT_MS 2000

PermissionVec permissions_needed(Arena *arena, const FactResolver *facts,
                                 const PolicyNeeds *needs) {
    const KubeDiscovery *discovery = fact_resolver_discovery(facts);
    KindInfoVec known = {0}, guessed = {0};
    for (size_t i = 0; discovery && i < needs->watches.len; i++) {
        PolicyWatch watch = needs->watches.items[i];
        const KubeResource *served = kube_discovery_find(discovery, watch.gvk, watch.is_plural);
        if (served)
            (void)VEC_PUSH(arena, &known, served->info);
    }
    PermissionVec permissions = {0};
    Value by_namespace;
    if (!kube_rules_by_namespace(arena, needs, &known, &by_namespace, &guessed))
        return permissions;
    by_namespace = value_copy(arena, by_namespace);
    for (size_t i = 0; i < value_member_count(by_namespace); i++) {
        Member rules = by_namespace.members[i];
        for (size_t j = 0; j < value_item_count(rules.value); j++)
            (void)VEC_PUSH(arena, &permissions,
                           (Permission){rules.value.items[j], value_str(rules.key)});
    }
    return permissions;
}

static KubeTarget target_of(const Permission *permission) {
    return (KubeTarget){.group = value_str(value_at(value_field(permission->rule, "apiGroups"), 0)),
                        .resource =
                            value_str(value_at(value_field(permission->rule, "resources"), 0)),
                        .namespace_name = permission->namespace_name};
}

static void on_reviewed(void *data, const KubeReply *reply) {
    Permission *permission = data;
    permission->is_unknown |= !reply->ok;
    permission->is_denied |= reply->ok && !value_is_true(value_path(reply->json, "status.allowed"));
}

// This needs no permission itself: every user may review their own access.
static void review_verb(KubeGroup *group, Arena *arena, Permission *permission, Value verb) {
    KubeTarget target = target_of(permission);
    Value attributes =
        MAP_OF(arena, FIELD("group", value_string(target.group)),
               FIELD("resource", value_string(target.resource)),
               FIELD("namespace", value_string(target.namespace_name)), FIELD("verb", verb));
    KubeRequest request = kube_create(
        arena, kube_target("authorization.k8s.io/v1", "selfsubjectaccessreviews", STR(""), STR("")),
        value_with_path(arena, NO_VALUE, "spec.resourceAttributes", attributes));
    request.timeout_ms = REVIEW_TIMEOUT_MS;
    request.repeatable = true;
    kube_group_send(group, NULL, &request, on_reviewed, permission);
}

void permissions_review(KubeGroup *group, Arena *arena, PermissionVec *permissions) {
    for (size_t i = 0; i < permissions->len; i++) {
        Value verbs = value_field(permissions->items[i].rule, "verbs");
        for (size_t j = 0; j < value_item_count(verbs); j++)
            review_verb(group, arena, &permissions->items[i], verbs.items[j]);
    }
}

Str permission_warning(Arena *arena, const Permission *permission) {
    Value verbs = value_field(permission->rule, "verbs");
    Buf joined = buf_in(arena);
    for (size_t i = 0; i < value_item_count(verbs); i++)
        buf_printf(&joined, "%s%.*s", i ? "," : "", STR_ARG(value_str(verbs.items[i])));
    return str_concat(
        arena, STR(PERMISSION_WARNING_LEAD),
        kube_permission_advice(arena, KUBE_ADVICE_USHER, buf_cstr(&joined), target_of(permission)));
}
