#include "install/uninstall.h"

#include "data/build.h"
#include "install/manifests.h"

#define MAX_NAMED 3

// What the server made: its Secret, and its Events about the ConfigMaps.
static bool add_servers_objects(const InstallTarget *site, ListBuilder *out, Diag *diag) {
    Arena *arena = site->arena;
    Str home = site->id.namespace_name;
    Value secret, events;
    KubeTarget target =
        kube_target("v1", "secrets", home, install_name(arena, site->id, USHER_SECRET_SUFFIX));
    if (!kube_session_get(site->session, arena, target, &secret, diag) ||
        !kube_session_list(site->session, arena, kube_target("v1", "events", home, STR("")),
                           STR(""), &events, diag))
        return false;
    if (install_is_part(site->id, secret))
        list_add(out, secret);
    for (size_t i = 0; i < value_item_count(events) && out->len > 0; i++)
        if (str_is(value_text(events.items[i], "source.component"), "usher"))
            list_add(out, events.items[i]);
    return true;
}

static bool is_one_of(Str text, const char *const *choices) {
    while (*choices && !str_is(text, *choices))
        choices++;
    return *choices != NULL;
}

// What a cluster puts into every namespace.
static bool is_furniture(Value object) {
    static const char *const bundles[] = {"kube-root-ca.crt", "openshift-service-ca.crt",
                                          "istio-ca-root-cert", NULL};
    Str name = value_text(object, "metadata.name");
    return (is_of_kind(object, "ConfigMap") && is_one_of(name, bundles)) ||
           (is_of_kind(object, "ServiceAccount") && str_is(name, "default"));
}

bool uninstall_is_expendable(InstallId id, Value own, Value object) {
    static const char *const derived[] = {"Pod", "ReplicaSet", "Endpoints", "EndpointSlice", NULL};
    for (size_t i = 0; i < value_item_count(own); i++)
        if (str_eq(value_text(own.items[i], "metadata.uid"), value_text(object, "metadata.uid")))
            return true;
    // Before 1.24, each ServiceAccount was given a Secret.
    Str account = annotation_of(object, "kubernetes.io/service-account.name");
    bool is_token =
        is_of_kind(object, "Secret") && (str_is(account, "default") || str_eq(account, id.name));
    // What belongs to a pod, as a network plugin's records do, is judged by that pod.
    Value owner = value_at(value_path(object, "metadata.ownerReferences"), 0);
    return is_furniture(object) || is_token || is_being_deleted(object) ||
           is_of_kind(owner, "Pod") ||
           (is_one_of(value_text(object, "kind"), derived) && install_is_part(id, object));
}

static bool may_hold_data(const KubeResource *resource) {
    return resource->preferred && resource->info.namespaced &&
           !str_is(resource->info.gvk.kind, "Event") && kube_resource_has_verb(resource, "list") &&
           kube_resource_has_verb(resource, "delete");
}

// Sets `why_kept` unless every kind could be listed, and none had anything of a user's.
static void look_for_others(const InstallTarget *site, UninstallPlan *plan) {
    Arena *arena = site->arena;
    Buf named = buf_in(arena);
    size_t count = 0;
    for (size_t i = 0; i < site->discovery.resources.len; i++) {
        const KubeResource *resource = &site->discovery.resources.items[i];
        if (!may_hold_data(resource))
            continue;
        Value found;
        Diag problem = {0};
        KubeTarget where = kube_target_of_kind(&resource->info, site->id.namespace_name, STR(""));
        if (!kube_session_list(site->session, arena, where, STR(""), &found, &problem)) {
            plan->why_kept = str_format(arena, "its contents are unknown: %s", problem.message);
            return;
        }
        for (size_t j = 0; j < value_item_count(found); j++)
            if (!uninstall_is_expendable(site->id, plan->objects, found.items[j]) &&
                ++count <= MAX_NAMED)
                buf_printf(&named, "%s%.*s", count > 1 ? ", " : "",
                           STR_ARG(install_describe(arena, site->id, found.items[j])));
    }
    if (count > MAX_NAMED)
        buf_printf(&named, " and %zu more", count - MAX_NAMED);
    if (count > 0)
        plan->why_kept = str_concat(arena, STR("it holds "), buf_str(&named));
    else if (site->discovery.unavailable.len)
        plan->why_kept = str_format(arena, "its contents are unknown: %.*s does not answer",
                                    STR_ARG(site->discovery.unavailable.items[0]));
}

static bool plan_namespace(const InstallTarget *site, UninstallPlan *out, Diag *diag) {
    Value found;
    KubeTarget target = kube_target("v1", "namespaces", STR(""), site->id.namespace_name);
    if (!kube_session_get(site->session, site->arena, target, &found, diag))
        return false;
    if (!install_owns(site->id, found) || is_being_deleted(found))
        return true;
    look_for_others(site, out);
    out->namespace_object = out->why_kept.len ? NO_VALUE : found;
    return true;
}

// "Nothing to remove" would mislead one whose webhooks are still there.
static bool check_not_elsewhere(const InstallTarget *site, Diag *diag) {
    Value found;
    KubeTarget target =
        kube_target(REGISTRATION_API, "validatingwebhookconfigurations", STR(""), site->id.name);
    return kube_session_get(site->session, site->arena, target, &found, diag) &&
           (!install_is_part(site->id, found) || install_target_check_owner(site, found, diag));
}

bool uninstall_plan(const InstallTarget *site, UninstallPlan *out, Diag *diag) {
    *out = (UninstallPlan){0};
    Value installed;
    if (!install_target_inventory(site, site->arena, &installed, diag) ||
        (value_item_count(installed) == 0 && !check_not_elsewhere(site, diag)))
        return false;
    ListBuilder objects = {.arena = site->arena};
    for (size_t i = 0; i < value_item_count(installed); i++)
        list_add(&objects, installed.items[i]);
    if (!add_servers_objects(site, &objects, diag))
        return false;
    out->objects = list_finish(&objects);
    return plan_namespace(site, out, diag) && (!site->arena->exhausted || diag_no_memory(diag));
}

bool uninstall_run(const InstallTarget *site, const UninstallPlan *plan, Diag *diag) {
    for (size_t i = 0; i < value_item_count(plan->objects); i++)
        if (!install_target_delete(site, plan->objects.items[i], diag))
            return false;
    return !value_exists(plan->namespace_object) ||
           install_target_delete(site, plan->namespace_object, diag);
}
