#include "install/target.h"

#include "data/build.h"
#include "data/selector.h"
#include "host/clock.h"
#include "install/manifests.h"
#include "install/policy_objects.h"
#include "k8s/name_list.h"

// How long the API server may go on calling a webhook whose configuration was deleted.
#define STALE_WEBHOOK_MS 5000
#define RETRY_MS 200

bool install_target_discover(InstallTarget *site, Diag *diag) {
    if (!kube_session_discover(site->session, site->arena, &site->discovery, diag))
        return false;
    for (size_t i = 0; i < site->discovery.resources.len; i++)
        if (!VEC_PUSH(site->arena, &site->kinds, site->discovery.resources.items[i].info))
            return diag_no_memory(diag);
    return true;
}

void install_target_report(const InstallTarget *site, const char *format, ...) {
    Buf line = buf_in(site->arena);
    va_list args;
    va_start(args, format);
    buf_vprintf(&line, format, args);
    va_end(args);
    site->say(buf_str(&line));
}

KubeTarget install_target_locate(const InstallTarget *site, Value object) {
    KindInfo kind;
    if (!policy_objects_find_kind(gvk_of(object), &site->kinds, &kind))
        kind = kinds_guess(site->arena, gvk_of(object));
    return kube_target_of_kind(&kind, value_text(object, "metadata.namespace"),
                               value_text(object, "metadata.name"));
}

static bool add_found(const InstallTarget *site, KubeTarget where, bool params, ListBuilder *out,
                      Diag *diag) {
    Arena *arena = out->arena;
    Buf selector = buf_in(arena);
    selector_write(&selector, MAP_OF(arena, FIELD("matchLabels", install_labels(arena, site->id))));
    buf_add_cstr(&selector, params ? "," LABEL_PARAM : ",!" LABEL_PARAM);
    Value found;
    if (!kube_session_list(site->session, arena, where, buf_str(&selector), &found, diag))
        return false;
    for (size_t i = 0; i < value_item_count(found); i++)
        if (install_may_prune(site->id, found.items[i]) && !is_being_deleted(found.items[i]))
            list_add(out, found.items[i]);
    return true;
}

// Adds the params of a rule's resource, unless `seen` has that.
static bool add_readable(const InstallTarget *site, Value rule, MapBuilder *seen, ListBuilder *out,
                         Diag *diag) {
    Str group = value_str(value_at(value_field(rule, "apiGroups"), 0));
    Str resource = value_str(value_at(value_field(rule, "resources"), 0));
    Value key =
        value_string(str_format(out->arena, "%.*s.%.*s", STR_ARG(resource), STR_ARG(group)));
    size_t count;
    const KubeResource *served = kube_discovery_versions(&site->discovery, group, resource, &count);
    if (count == 0 || !kube_resource_has_verb(served, "list") ||
        !name_list_has(value_field(rule, "verbs"), STR("list")) ||
        value_exists(value_field(rule, "resourceNames")) || value_exists(map_find(seen, key)))
        return true;
    map_put(seen, key, key);
    return add_found(site, kube_target_of_kind(&served->info, STR(""), STR("")), true, out, diag);
}

// The roles let the server read every kind of param, so they also tell where to look.
static bool add_params(const InstallTarget *site, ListBuilder *out, Diag *diag) {
    ListBuilder roles = {.arena = out->arena};
    MapBuilder seen = {.arena = out->arena};
    if (!add_found(site, kube_target(RBAC_API, "clusterroles", STR(""), STR("")), false, &roles,
                   diag) ||
        !add_found(site, kube_target(RBAC_API, "roles", STR(""), STR("")), false, &roles, diag))
        return false;
    for (size_t i = 0; i < roles.len; i++) {
        Value rules = value_field(roles.items[i], "rules");
        for (size_t j = 0; j < value_item_count(rules); j++)
            if (!add_readable(site, rules.items[j], &seen, out, diag))
                return false;
    }
    return true;
}

bool install_target_inventory(const InstallTarget *site, Arena *arena, Value *out, Diag *diag) {
    // Until the webhooks have gone, they can refuse the deletion of anything else.
    static const struct {
        const char *api_version, *resource; // NULL: the params
        bool at_home;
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
        Str home = places[i].at_home ? site->id.namespace_name : STR("");
        KubeTarget where = kube_target(places[i].api_version, places[i].resource, home, STR(""));
        if (places[i].resource ? !add_found(site, where, false, &found, diag)
                               : !add_params(site, &found, diag))
            return false;
    }
    *out = list_finish(&found);
    return !arena->exhausted || diag_no_memory(diag);
}

bool install_target_delete(const InstallTarget *site, Value object, Diag *diag) {
    Arena *arena = site->arena;
    Value options = MAP_OF(
        arena, FIELD("propagationPolicy", value_cstr("Background")),
        FIELD("preconditions", MAP_OF(arena, FIELD("uid", value_path(object, "metadata.uid")))));
    KubeRequest request = kube_delete(arena, install_target_locate(site, object), options);
    uint64_t deadline = clock_monotonic_millis() + STALE_WEBHOOK_MS;
    KubeReply reply;
    do {
        kube_session_send(site->session, arena, &request, &reply);
    } while (!reply.ok && str_contains(reply.message, STR(".usher.internal\"")) &&
             install_sleep(RETRY_MS, deadline));
    Str what = install_describe(arena, site->id, object);
    if (reply.ok)
        install_target_report(site, "%-10s %.*s", "deleted", STR_ARG(what));
    if (reply.ok || kube_is_not_found(&reply) || kube_is_conflict(&reply))
        return true;
    *diag = reply.error;
    return diag_fail(diag, NO_SPAN, "cannot delete %.*s: %s", STR_ARG(what), diag->message);
}

bool install_target_check_owner(const InstallTarget *site, Value object, Diag *diag) {
    if (!value_exists(object) || install_owns(site->id, object))
        return true;
    Str what = install_describe(site->arena, site->id, object);
    Str home = label_of(object, USHER_NAMESPACE_LABEL), release = label_of(object, LABEL_INSTANCE);
    if (!str_is(label_of(object, LABEL_NAME), "usher") || home.len == 0) {
        diag_set_fix(diag, "delete it, or choose another name for this installation with --name");
        return diag_fail(diag, NO_SPAN, "%.*s exists, and usher did not make it", STR_ARG(what));
    }
    if (str_is(label_of(object, LABEL_MANAGED_BY), "Helm")) {
        diag_set_fix(diag, "use 'helm upgrade', or 'helm uninstall -n %.*s %.*s'", STR_ARG(home),
                     STR_ARG(release));
        return diag_fail(diag, NO_SPAN, "%.*s belongs to the Helm release %.*s in %.*s",
                         STR_ARG(what), STR_ARG(release), STR_ARG(home));
    }
    diag_set_fix(diag, "for that one, give '-n %.*s --name %.*s'; a second needs another --name",
                 STR_ARG(home), STR_ARG(release));
    return diag_fail(diag, NO_SPAN, "%.*s belongs to the installation %.*s in %.*s", STR_ARG(what),
                     STR_ARG(release), STR_ARG(home));
}

bool install_sleep(uint64_t millis, uint64_t deadline) {
    uint64_t now = clock_monotonic_millis();
    if (now >= deadline)
        return false;
    uv_sleep((unsigned)size_min(millis, deadline - now));
    return true;
}
