#include "controller/permissions/check.h"

#include "data/build.h"
#include "kube/rbac.h"
#include "source/image_settings.h"

// Well inside the timeout of the policy validator's webhook, which waits for these reviews.
#define REVIEW_TIMEOUT_MS 2000

PermissionVec permissions_of_accesses(Arena *arena, const FactResolver *facts,
                                      const PolicyAccessVec *accesses) {
    const KubeDiscovery *discovery = fact_resolver_discovery(facts);
    KindInfoVec known = {0}, guessed = {0};
    for (size_t i = 0; discovery && i < accesses->len; i++) {
        const PolicyAccess *access = &accesses->items[i];
        const KubeResource *served = kube_discovery_find(discovery, access->gvk, access->is_plural);
        if (served)
            (void)VEC_PUSH(arena, &known, served->info);
    }
    PermissionVec permissions = {0};
    Value by_namespace;
    if (!kube_rules_of_accesses(arena, accesses, &known, &by_namespace, &guessed))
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

PermissionVec permissions_needed(Arena *arena, const FactResolver *facts, const PolicyNeeds *needs,
                                 const UsherConfig *config) {
    PolicyAccessVec accesses = {0};
    return kube_accesses_add_needs(arena, needs, &accesses) &&
                   pull_secret_accesses_add(arena, needs, config, &accesses)
               ? permissions_of_accesses(arena, facts, &accesses)
               : (PermissionVec){0};
}

static KubeTarget target_of(const Permission *permission) {
    return (KubeTarget){.group = value_str(value_at(value_field(permission->rule, "apiGroups"), 0)),
                        .resource =
                            value_str(value_at(value_field(permission->rule, "resources"), 0)),
                        .namespace_name = permission->namespace_name,
                        .name = value_str(permission_object_name(permission))};
}

static void on_reviewed(void *data, const KubeReply *reply) {
    Permission *permission = data;
    permission->is_unknown |= !reply->ok;
    permission->is_denied |= reply->ok && !value_is_true(value_path(reply->json, "status.allowed"));
}

// Every user may review their own access. A review of another user's needs a permission.
static void review_verb(KubeGroup *group, Arena *arena, Value user, Permission *permission,
                        Value verb) {
    KubeTarget target = target_of(permission);
    str_cut(target.resource, '/', &target.resource, &target.subresource);
    Value attributes =
        MAP_OF(arena, FIELD("group", value_string(target.group)),
               FIELD("resource", value_string(target.resource)),
               FIELD("subresource", value_string_or_absent(target.subresource)),
               FIELD("name", permission_object_name(permission)),
               FIELD("namespace", value_string(target.namespace_name)), FIELD("verb", verb));
    Value spec = MAP_OF(
        arena, FIELD("resourceAttributes", attributes),
        FIELD("user", value_field(user, "username")), FIELD("uid", value_field(user, "uid")),
        FIELD("groups", value_field(user, "groups")), FIELD("extra", value_field(user, "extra")));
    const char *reviews = value_exists(user) ? "subjectaccessreviews" : "selfsubjectaccessreviews";
    KubeRequest request =
        kube_create(arena, kube_target("authorization.k8s.io/v1", reviews, STR(""), STR("")),
                    MAP_OF(arena, FIELD("spec", spec)));
    request.timeout_ms = REVIEW_TIMEOUT_MS;
    request.repeatable = true;
    kube_group_send(group, NULL, &request, on_reviewed, permission);
}

void permissions_review(KubeGroup *group, Arena *arena, Value user, PermissionVec *permissions) {
    for (size_t i = 0; i < permissions->len; i++) {
        Value verbs = value_field(permissions->items[i].rule, "verbs");
        for (size_t j = 0; j < value_item_count(verbs); j++)
            review_verb(group, arena, user, &permissions->items[i], verbs.items[j]);
    }
}

static const char *join_verbs(Arena *arena, const Permission *permission, const char *separator) {
    Value verbs = value_field(permission->rule, "verbs");
    Buf joined = buf_in(arena);
    for (size_t i = 0; i < value_item_count(verbs); i++)
        buf_printf(&joined, "%s%.*s", i ? separator : "", STR_ARG(value_str(verbs.items[i])));
    return buf_cstr(&joined);
}

Str permission_text(Arena *arena, const Permission *permission) {
    KubeTarget target = target_of(permission);
    return str_format(arena, "%s on %.*s%s%.*s in the namespace %.*s",
                      join_verbs(arena, permission, ", "), STR_ARG(target.resource),
                      target.group.len ? "." : "", STR_ARG(target.group),
                      STR_ARG(target.namespace_name));
}

Str permission_warning(Arena *arena, const Permission *permission) {
    return str_concat(arena, STR(PERMISSION_WARNING_LEAD),
                      kube_permission_advice(arena, KUBE_ADVICE_USHER_BY_NAME,
                                             join_verbs(arena, permission, ","),
                                             target_of(permission)));
}
