#include "install/uninstall.h"

#include "data/build.h"
#include "k8s/object.h"

#define MAX_NAMED 3

// Adds the objects that the server created: its Secret, and its Events about the ConfigMaps.
static bool add_servers_objects(const InstallTarget *target, ListBuilder *out, Diag *diag) {
    Arena *arena = target->arena;
    Str namespace_name = target->id.namespace_name;
    Value secret, events;
    KubeTarget where = kube_target("v1", "secrets", namespace_name,
                                   install_name(arena, target->id, USHER_SECRET_SUFFIX));
    if (!kube_session_get(target->session, arena, where, &secret, diag) ||
        !kube_session_list(target->session, arena,
                           kube_target("v1", "events", namespace_name, STR("")), STR(""), &events,
                           diag))
        return false;
    if (install_is_part(target->id, secret))
        list_add(out, secret);
    for (size_t i = 0; i < value_item_count(events) && out->len > 0; i++)
        if (str_is(value_text(events.items[i], "source.component"), "usher"))
            list_add(out, events.items[i]);
    return true;
}

// Whether the object is one that a cluster puts into every namespace.
static bool is_namespace_default(Value object) {
    Str name = object_name(object);
    return (install_is_kind(object, "ConfigMap") &&
            str_is_one_of(name, "kube-root-ca.crt openshift-service-ca.crt istio-ca-root-cert")) ||
           (install_is_kind(object, "ServiceAccount") && str_is(name, "default"));
}

bool uninstall_is_expendable(InstallId id, Value own, Value object) {
    bool is_derived =
        str_is_one_of(value_text(object, "kind"), "Pod ReplicaSet Endpoints EndpointSlice");
    // Before 1.24, each ServiceAccount was given a Secret.
    Str account = value_str(object_annotation(object, "kubernetes.io/service-account.name"));
    bool is_token = install_is_kind(object, "Secret") &&
                    (str_is(account, "default") || str_eq(account, id.name));
    // Objects that a pod owns, such as a network plugin's records, go with the pod. If that pod is
    // a user's, the pod itself keeps the namespace.
    Value owner = value_at(value_path(object, "metadata.ownerReferences"), 0);
    return install_list_has(own, object) || is_namespace_default(object) || is_token ||
           install_is_terminating(object) || install_is_kind(owner, "Pod") ||
           (is_derived && install_is_part(id, object));
}

static bool may_hold_data(const KubeResource *resource) {
    return resource->preferred && resource->info.namespaced &&
           !str_is(resource->info.gvk.kind, "Event") && kube_resource_has_verb(resource, "list") &&
           kube_resource_has_verb(resource, "delete");
}

// Sets `keep_reason` if the namespace holds a user's object, or if some kind could not be listed.
static void find_users_objects(const InstallTarget *target, UninstallPlan *plan) {
    Arena *arena = target->arena;
    Buf named = buf_in(arena);
    size_t count = 0;
    for (size_t i = 0; i < target->discovery.resources.len; i++) {
        const KubeResource *resource = &target->discovery.resources.items[i];
        if (!may_hold_data(resource))
            continue;
        Value found;
        Diag problem = {0};
        KubeTarget where = kube_target_of_kind(&resource->info, target->id.namespace_name, STR(""));
        if (!kube_session_list(target->session, arena, where, STR(""), &found, &problem)) {
            plan->keep_reason = str_format(arena, "its contents are unknown: %s", problem.message);
            return;
        }
        for (size_t j = 0; j < value_item_count(found); j++)
            if (!uninstall_is_expendable(target->id, plan->objects, found.items[j]) &&
                ++count <= MAX_NAMED)
                buf_printf(&named, "%s%.*s", count > 1 ? ", " : "",
                           STR_ARG(install_describe(arena, target->id, found.items[j])));
    }
    if (count > MAX_NAMED)
        buf_printf(&named, " and %zu more", count - MAX_NAMED);
    if (count > 0)
        plan->keep_reason = str_concat(arena, STR("it holds "), buf_str(&named));
    else if (target->discovery.unavailable.len)
        plan->keep_reason = str_format(arena, "its contents are unknown: %.*s does not answer",
                                       STR_ARG(target->discovery.unavailable.items[0]));
}

static bool plan_namespace(const InstallTarget *target, UninstallPlan *out, Diag *diag) {
    Value found;
    KubeTarget where = kube_target("v1", "namespaces", STR(""), target->id.namespace_name);
    if (!kube_session_get(target->session, target->arena, where, &found, diag))
        return false;
    if (!install_owns(target->id, found) || install_is_terminating(found))
        return true;
    find_users_objects(target, out);
    out->namespace_object = out->keep_reason.len ? NO_VALUE : found;
    return true;
}

// If the webhooks of this name belong to Helm or to another namespace, saying "not installed" would
// mislead the user.
static bool check_not_elsewhere(const InstallTarget *target, Diag *diag) {
    Value found;
    KubeTarget where =
        kube_target(REGISTRATION_API, "validatingwebhookconfigurations", STR(""), target->id.name);
    return kube_session_get(target->session, target->arena, where, &found, diag) &&
           (!install_is_part(target->id, found) || install_target_check_owner(target, found, diag));
}

bool uninstall_plan(const InstallTarget *target, UninstallPlan *out, Diag *diag) {
    *out = (UninstallPlan){0};
    Value installed;
    if (!install_target_inventory(target, target->arena, &installed, diag) ||
        (value_item_count(installed) == 0 && !check_not_elsewhere(target, diag)))
        return false;
    ListBuilder objects = {.arena = target->arena};
    list_add_all(&objects, installed);
    if (!add_servers_objects(target, &objects, diag))
        return false;
    out->objects = list_finish(&objects);
    return plan_namespace(target, out, diag) && (!target->arena->exhausted || diag_no_memory(diag));
}

bool uninstall_run(const InstallTarget *target, const UninstallPlan *plan, Diag *diag) {
    for (size_t i = 0; i < value_item_count(plan->objects); i++)
        if (!install_target_delete(target, plan->objects.items[i], diag))
            return false;
    return !value_exists(plan->namespace_object) ||
           install_target_delete(target, plan->namespace_object, diag);
}
