#include "install/uninstall.h"

#include "data/build.h"
#include "install/controller_objects.h"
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
    // A server that is still running may create its Secret after the plan was made.
    Str name = object_name(object);
    bool is_servers = install_is_kind(object, "Secret") && str_take_prefix(&name, id.name) &&
                      str_is(name, USHER_SECRET_SUFFIX);
    // Likewise for the controller's Lease, status and state.
    bool is_state =
        install_is_kind(object, "Lease") || usher_is_controller_config_map(id.name, object);
    // Objects that a pod owns, such as a network plugin's records, go with the pod. If that pod is
    // a user's, the pod itself keeps the namespace.
    Value owner = value_at(value_path(object, "metadata.ownerReferences"), 0);
    return install_list_has(own, object) || is_namespace_default(object) || is_token ||
           install_is_terminating(object) || install_is_kind(owner, "Pod") ||
           ((is_derived || is_servers) && install_is_part(id, object)) ||
           ((is_derived || is_state) && install_is_controller_part(id, object));
}

static bool may_hold_data(const KubeResource *resource) {
    return resource->preferred && resource->info.namespaced &&
           !str_is(resource->info.gvk.kind, "Event") && kube_resource_has_verb(resource, "list") &&
           kube_resource_has_verb(resource, "delete");
}

// Lists every kind at once, so that an object has little time to appear after its kind was listed.
// *out has an entry for each discovered resource, whose value is absent if it cannot hold data.
static bool list_contents(const InstallTarget *target, const KubeDiscovery *discovery,
                          KubeFetched **out, Diag *diag) {
    *out = ARENA_NEW(target->arena, KubeFetched, discovery->resources.len);
    KubeGroup *group = *out ? kube_group_open(kube_session_client(target->session),
                                              &(KubeGroupOptions){.advice = KUBE_ADVICE_USER})
                            : NULL;
    if (!group)
        return diag_no_memory(diag);
    for (size_t i = 0; i < discovery->resources.len; i++) {
        const KubeResource *resource = &discovery->resources.items[i];
        KubeListOptions options = {
            kube_target_of_kind(&resource->info, target->id.namespace_name, STR(""))};
        if (may_hold_data(resource))
            kube_fetch_list(group, target->arena, &options, &(*out)[i], NULL, NULL);
    }
    kube_session_wait_group(target->session, group);
    kube_group_close(group);
    for (size_t i = 0; i < discovery->resources.len; i++)
        if ((*out)[i].error) {
            *diag = *(*out)[i].error;
            return false;
        }
    return true;
}

// Says why the namespace must stay: it holds a user's object, or some kind could not be listed.
// Discovery is read again, since the first object of a new kind may be among them. The caller
// checks the arena.
static Str reason_to_keep_namespace(const InstallTarget *target, Value own) {
    Arena *arena = target->arena;
    KubeDiscovery discovery;
    KubeFetched *contents;
    Diag problem = {0};
    if (!kube_session_discover(target->session, arena, &discovery, &problem) ||
        !list_contents(target, &discovery, &contents, &problem))
        return str_format(arena, "its contents are unknown: %s", problem.message);
    Buf named = buf_in(arena);
    size_t count = 0;
    for (size_t i = 0; i < discovery.resources.len; i++) {
        Value found = contents[i].value;
        for (size_t j = 0; j < value_item_count(found); j++)
            if (!uninstall_is_expendable(target->id, own, found.items[j]) && ++count <= MAX_NAMED)
                buf_printf(&named, "%s%.*s", count > 1 ? ", " : "",
                           STR_ARG(install_describe(arena, target->id, found.items[j])));
    }
    if (count > MAX_NAMED)
        buf_printf(&named, " and %zu more", count - MAX_NAMED);
    if (count > 0)
        return str_concat(arena, STR("it holds "), buf_str(&named));
    if (discovery.unavailable.len)
        return str_format(arena, "its contents are unknown: %.*s does not answer",
                          STR_ARG(discovery.unavailable.items[0]));
    return STR("");
}

static bool plan_namespace(const InstallTarget *target, UninstallPlan *out, Diag *diag) {
    Value found;
    KubeTarget where = kube_target("v1", "namespaces", STR(""), target->id.namespace_name);
    if (!kube_session_get(target->session, target->arena, where, &found, diag))
        return false;
    if (!install_owns(target->id, found) || install_is_terminating(found))
        return true;
    out->keep_reason = reason_to_keep_namespace(target, out->objects);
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

// The controller goes right after the webhook configurations. If it outlived the policies'
// ConfigMaps, it would take those policies for deleted, and delete the objects that they generated.
static bool add_in_order(const InstallTarget *target, Value installed, ListBuilder *out,
                         Diag *diag) {
    ListBuilder rest = {.arena = target->arena};
    for (size_t i = 0; i < value_item_count(installed); i++) {
        Value object = installed.items[i];
        bool is_early =
            str_is(value_text(object, "apiVersion"), REGISTRATION_API) && !install_is_param(object);
        list_add(is_early || controller_objects_has(target->id, object) ? out : &rest, object);
    }
    if (!controller_objects_add_written(target, out, diag))
        return false;
    list_add_all(out, list_finish(&rest));
    return true;
}

bool uninstall_plan(const InstallTarget *target, UninstallPlan *out, Diag *diag) {
    *out = (UninstallPlan){0};
    Value installed;
    if (!install_target_inventory(target, target->arena, &installed, diag) ||
        (value_item_count(installed) == 0 && !check_not_elsewhere(target, diag)))
        return false;
    ListBuilder objects = {.arena = target->arena};
    if (!add_in_order(target, installed, &objects, diag) ||
        !add_servers_objects(target, &objects, diag))
        return false;
    out->objects = list_finish(&objects);
    return plan_namespace(target, out, diag) && (!target->arena->exhausted || diag_no_memory(diag));
}

bool uninstall_run(const InstallTarget *target, UninstallPlan *plan, Diag *diag) {
    for (size_t i = 0; i < value_item_count(plan->objects); i++)
        if (!controller_objects_delete(target, plan->objects.items[i], diag))
            return false;
    if (!value_exists(plan->namespace_object))
        return true;
    // No precondition covers the contents of a namespace, so they are listed again at the last
    // moment. An object of the plan that is still there has been taken over, and counts as a
    // user's.
    plan->keep_reason = reason_to_keep_namespace(target, NO_VALUE);
    if (target->arena->exhausted)
        return diag_no_memory(diag);
    return plan->keep_reason.len > 0 || install_target_delete(target, plan->namespace_object, diag);
}
