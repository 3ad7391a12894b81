#include "install/target.h"

#include "data/build.h"
#include "data/selector.h"
#include "host/clock.h"
#include "install/controller_objects.h"
#include "k8s/name_list.h"
#include "k8s/object.h"

#include <inttypes.h>

// How long the API server may go on calling a webhook whose configuration was deleted.
#define STALE_WEBHOOK_MS 5000
#define RETRY_MS 200
// How often a delete is sent for an object that keeps changing.
#define MAX_DELETE_TRIES 16

bool install_target_discover(InstallTarget *target, Diag *diag) {
    if (!kube_session_discover(target->session, target->arena, &target->discovery, diag))
        return false;
    for (size_t i = 0; i < target->discovery.resources.len; i++)
        if (!VEC_PUSH(target->arena, &target->kinds, target->discovery.resources.items[i].info))
            return diag_no_memory(diag);
    return true;
}

void install_target_progress(const InstallTarget *target, const char *action, Str subject) {
    target->progress(str_format(target->arena, "%-10s %.*s", action, STR_ARG(subject)));
}

KubeTarget install_target_locate(const InstallTarget *target, Value object) {
    KindInfo kind = kinds_resolve(target->arena, gvk_of(object), &target->kinds);
    return kube_target_of_kind(&kind, object_namespace(object), object_name(object));
}

static bool add_installed(const InstallTarget *target, KubeTarget where, bool params,
                          ListBuilder *out, Diag *diag) {
    Arena *arena = out->arena;
    Buf selector = buf_in(arena);
    selector_write(&selector,
                   MAP_OF(arena, FIELD("matchLabels", install_labels(arena, target->id))));
    buf_add_cstr(&selector, params ? "," LABEL_PARAM : ",!" LABEL_PARAM);
    Value found;
    if (!kube_session_list(target->session, arena, where, buf_str(&selector), &found, diag))
        return false;
    for (size_t i = 0; i < value_item_count(found); i++)
        if (install_may_prune(target->id, found.items[i]) &&
            !install_is_terminating(found.items[i]))
            list_add(out, found.items[i]);
    return true;
}

// A failure would keep `uninstall` from removing the webhooks, so this only warns.
static void warn_if_unavailable(const InstallTarget *target, Str group, Str resource) {
    const StrVec *unavailable = &target->discovery.unavailable;
    for (size_t i = 0; i < unavailable->len; i++)
        if (str_eq(gvk_make(unavailable->items[i], STR("")).group, group))
            install_target_progress(
                target, "warning",
                str_format(
                    target->arena,
                    "%.*s does not answer, so any %.*s that usher installed as params will stay",
                    STR_ARG(unavailable->items[i]), STR_ARG(resource)));
}

// Adds the installed params of the resource that an RBAC rule lets the server list. `seen` holds
// the resources that have been listed already.
static bool add_params_of_rule(const InstallTarget *target, Value rule, MapBuilder *seen,
                               ListBuilder *out, Diag *diag) {
    Str group = value_str(value_at(value_field(rule, "apiGroups"), 0));
    Str resource = value_str(value_at(value_field(rule, "resources"), 0));
    Value key =
        value_string(str_format(out->arena, "%.*s.%.*s", STR_ARG(resource), STR_ARG(group)));
    size_t count;
    const KubeResource *served =
        kube_discovery_versions(&target->discovery, group, resource, &count);
    if (!name_list_has(value_field(rule, "verbs"), STR("list")) ||
        value_exists(value_field(rule, "resourceNames")) || value_exists(map_find(seen, key)))
        return true;
    map_put(seen, key, key);
    if (count == 0)
        warn_if_unavailable(target, group, resource);
    if (count == 0 || !kube_resource_has_verb(served, "list"))
        return true;
    return add_installed(target, kube_target_of_kind(&served->info, STR(""), STR("")), true, out,
                         diag);
}

// Params can be of any kind. The installation's roles let the server list each of those kinds, so
// the roles say which resources to search.
static bool add_params(const InstallTarget *target, ListBuilder *out, Diag *diag) {
    ListBuilder roles = {.arena = out->arena};
    MapBuilder seen = {.arena = out->arena};
    if (!add_installed(target, kube_target(RBAC_API, "clusterroles", STR(""), STR("")), false,
                       &roles, diag) ||
        !add_installed(target, kube_target(RBAC_API, "roles", STR(""), STR("")), false, &roles,
                       diag))
        return false;
    for (size_t i = 0; i < roles.len; i++) {
        if (controller_objects_has(target->id, roles.items[i]))
            continue;
        Value rules = value_field(roles.items[i], "rules");
        for (size_t j = 0; j < value_item_count(rules); j++)
            if (!add_params_of_rule(target, rules.items[j], &seen, out, diag))
                return false;
    }
    return true;
}

bool install_target_inventory(const InstallTarget *target, Arena *arena, Value *out, Diag *diag) {
    // The webhook configurations come first, because a webhook can refuse any other deletion.
    static const struct {
        const char *api_version, *resource; // both NULL for the params
        bool in_own_namespace;
    } places[] = {
        {REGISTRATION_API, "validatingwebhookconfigurations", false},
        {REGISTRATION_API, "mutatingwebhookconfigurations", false},
        {"policy/v1", "poddisruptionbudgets", true},
        {"apps/v1", "deployments", true},
        {"v1", "services", true},
        {"networking.k8s.io/v1", "networkpolicies", true},
        {"v1", "configmaps", true},
        {NULL, NULL, false},
        {RBAC_API, "clusterrolebindings", false},
        {RBAC_API, "clusterroles", false},
        {RBAC_API, "rolebindings", false},
        {RBAC_API, "roles", false},
        {"v1", "serviceaccounts", true},
    };
    ListBuilder found = {.arena = arena};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        Str namespace_name = places[i].in_own_namespace ? target->id.namespace_name : STR("");
        KubeTarget where =
            kube_target(places[i].api_version, places[i].resource, namespace_name, STR(""));
        if (places[i].resource ? !add_installed(target, where, false, &found, diag)
                               : !add_params(target, &found, diag))
            return false;
    }
    *out = list_finish(&found);
    return !arena->exhausted || diag_no_memory(diag);
}

static void send_delete(const InstallTarget *target, Value object, KubeReply *out) {
    Arena *arena = target->arena;
    Value preconditions =
        MAP_OF(arena, FIELD("uid", value_path(object, "metadata.uid")),
               FIELD("resourceVersion", value_path(object, "metadata.resourceVersion")));
    Value options = MAP_OF(arena, FIELD("propagationPolicy", value_cstr("Background")),
                           FIELD("preconditions", preconditions));
    KubeRequest request = kube_delete(arena, install_target_locate(target, object), options);
    uint64_t deadline = clock_monotonic_millis() + STALE_WEBHOOK_MS;
    do {
        kube_session_send(target->session, arena, &request, out);
    } while (!out->ok && str_contains(out->message, STR(USHER_WEBHOOK_SUFFIX "\"")) &&
             install_sleep(RETRY_MS, deadline));
}

// Why `current` must not be deleted in place of `planned`, which has the same name. NULL if it may.
static const char *reason_to_keep(InstallId id, Value planned, Value current) {
    if (!str_eq(value_text(planned, "metadata.uid"), value_text(current, "metadata.uid")))
        return "somebody has replaced it meanwhile";
    bool is_taken = (install_is_part(id, planned) && !install_is_part(id, current)) ||
                    (install_owns(id, planned) && !install_owns(id, current)) ||
                    (install_may_prune(id, planned) && !install_may_prune(id, current));
    return is_taken ? "somebody has taken it over meanwhile" : NULL;
}

static bool delete_if_still_own(const InstallTarget *target, Value planned, Str what, Diag *diag) {
    Value current = planned;
    for (size_t tries = 1;; tries++) {
        KubeReply reply;
        send_delete(target, current, &reply);
        if (reply.ok)
            install_target_progress(target, "deleted", what);
        // The objects of a custom kind go with its definition.
        if (reply.ok || kube_is_not_found(&reply) || kube_is_not_served(&reply))
            return true;
        if (!kube_is_conflict(&reply) || tries == MAX_DELETE_TRIES) {
            *diag = reply.error;
            return false;
        }
        if (!kube_session_get(target->session, target->arena,
                              install_target_locate(target, planned), &current, diag))
            return false;
        if (!value_exists(current) || install_is_terminating(current))
            return true;
        const char *reason = reason_to_keep(target->id, planned, current);
        if (reason) {
            install_target_progress(target, "kept",
                                    str_format(target->arena, "%.*s: %s", STR_ARG(what), reason));
            return true;
        }
    }
}

bool install_target_delete(const InstallTarget *target, Value object, Diag *diag) {
    Str what = install_describe(target->arena, target->id, object);
    return delete_if_still_own(target, object, what, diag) ||
           diag_fail(diag, NO_SPAN, "cannot delete %.*s: %s", STR_ARG(what), diag->message);
}

bool install_target_check_owner(const InstallTarget *target, Value object, Diag *diag) {
    if (!value_exists(object) || install_owns(target->id, object))
        return true;
    Str what = install_describe(target->arena, target->id, object);
    Str namespace_name = install_label(object, USHER_NAMESPACE_LABEL),
        release = install_label(object, LABEL_INSTANCE);
    if (!str_is(install_label(object, LABEL_NAME), "usher") || namespace_name.len == 0) {
        diag_set_fix(diag, "delete it, or choose another name for this installation with --name");
        return diag_fail(diag, NO_SPAN, "%.*s exists, and usher did not make it", STR_ARG(what));
    }
    if (str_is(install_label(object, LABEL_MANAGED_BY), "Helm")) {
        diag_set_fix(diag, "use 'helm upgrade', or 'helm uninstall -n %.*s %.*s'",
                     STR_ARG(namespace_name), STR_ARG(release));
        return diag_fail(diag, NO_SPAN, "%.*s belongs to the Helm release %.*s in %.*s",
                         STR_ARG(what), STR_ARG(release), STR_ARG(namespace_name));
    }
    diag_set_fix(diag, "for that one, give '-n %.*s --name %.*s'; a second needs another --name",
                 STR_ARG(namespace_name), STR_ARG(release));
    return diag_fail(diag, NO_SPAN, "%.*s belongs to the installation %.*s in %.*s", STR_ARG(what),
                     STR_ARG(release), STR_ARG(namespace_name));
}

bool install_test_request_arrives(const InstallTarget *target, Arena *arena, Str *refusal) {
    Str token = str_format(arena, "%" PRIx64, (uint64_t)clock_unix_nanos());
    Value metadata = MAP_OF(
        arena, FIELD("generateName", value_string(install_name(arena, target->id, "-probe-"))),
        FIELD("labels", MAP_OF(arena, FIELD(USHER_POLICY_LABEL, value_string(token)))),
        FIELD("annotations", MAP_OF(arena, FIELD(USHER_PROBE_ANNOTATION, value_string(token)))));
    Value object = MAP_OF(arena, FIELD("apiVersion", value_cstr("v1")),
                          FIELD("kind", value_cstr("ConfigMap")), FIELD("metadata", metadata));
    KubeRequest request = kube_create(
        arena, kube_target("v1", "configmaps", target->id.namespace_name, STR("")), object);
    kube_dry_run(arena, &request);
    KubeReply reply;
    kube_session_send(target->session, arena, &request, &reply);
    bool has_no_message = !reply.ok && reply.status != 0 && reply.message.len == 0;
    *refusal = has_no_message ? str_copy(arena, str_from(reply.error.message)) : reply.message;
    return str_vec_has(&reply.warnings, usher_probe_warning(arena, token));
}

bool install_sleep(uint64_t millis, uint64_t deadline) {
    uint64_t now = clock_monotonic_millis();
    if (now >= deadline)
        return false;
    uv_sleep((unsigned)size_min(millis, deadline - now));
    return true;
}
