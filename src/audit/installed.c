#include "audit/installed.h"

#include "data/build.h"
#include "install/installation.h"
#include "k8s/object.h"
#include "source/config_map.h"
#include "source/well_known.h"

// Called when NAME-config is missing. The default configuration would silently drop the mode,
// selectors and exclusions of an installation, so it is used only if no installer wrote the
// policies.
static bool check_no_installer(Value config_maps, Str name, Diag *diag) {
    for (size_t i = 0; i < value_item_count(config_maps); i++) {
        Value labels = object_labels(config_maps.items[i]);
        Str owner = value_str(value_field(labels, LABEL_INSTANCE));
        if (!value_exists(value_field(labels, USHER_NAMESPACE_LABEL)))
            continue;
        if (owner.len == 0 || str_eq(owner, name))
            diag_set_fix(diag, "install again, or choose policies with --policy or --pack");
        else
            diag_set_fix(diag, "add --name %.*s", STR_ARG(owner));
        return diag_fail(diag, NO_SPAN, "there is none, and it says where the policies apply");
    }
    return true;
}

static bool read_config(Arena *arena, KubeSession *session, Str name, Str namespace_name,
                        Value policies, UsherConfig *out, Diag *diag) {
    KubeTarget target = kube_target("v1", "configmaps", namespace_name,
                                    str_concat(arena, name, STR(USHER_CONFIG_SUFFIX)));
    Value config_map;
    if (kube_session_get(session, arena, target, &config_map, diag) &&
        (value_exists(config_map) || check_no_installer(policies, name, diag)) &&
        usher_config_read(arena, name, namespace_name, value_field(config_map, "data"), out, diag))
        return true;
    return diag_fail(diag, NO_SPAN, "cannot read the ConfigMap %.*s/%.*s: %s",
                     STR_ARG(namespace_name), STR_ARG(target.name), diag->message);
}

// Selectors and lists of namespaces are both joined by commas.
static Value append_to_key(Arena *arena, Value data, const char *key, Str more) {
    Str old = str_trim(value_text(data, key));
    if (more.len == 0)
        return data;
    Str joined = str_format(arena, "%.*s%s%.*s", STR_ARG(old), old.len ? "," : "", STR_ARG(more));
    return value_with(arena, data, str_from(key), value_string(joined));
}

static Value config_with_extra(Arena *arena, const UsherConfig *config,
                               const PolicyOptions *extra) {
    Value data =
        value_with(arena, config->data, STR("excludeNamespaces"),
                   value_string(str_join(arena, &config->options.excluded_namespaces, ",")));
    data = append_to_key(arena, data, "excludeNamespaces",
                         str_join(arena, &extra->excluded_namespaces, ","));
    if (extra->release)
        data = value_with(arena, data, STR("kubernetesVersion"),
                          value_string(str_format(arena, "1.%d", extra->release)));
    if (extra->skipping == POLICY_SKIP_UNSUPPORTED)
        data = value_with(arena, data, STR("skipUnsupported"), value_cstr("true"));
    data = append_to_key(arena, data, "namespaceSelector", extra->namespace_selector);
    return append_to_key(arena, data, "objectSelector", extra->object_selector);
}

bool audit_installed_load(Arena *arena, KubeSession *session, Str name, Str namespace_name,
                          const PolicyOptions *extra, Catalog *out, Diag *diag) {
    KubeListOptions options = {.target = kube_target("v1", "configmaps", namespace_name, STR("")),
                               .label_selector = STR(USHER_POLICY_LABEL),
                               .verbs = "get, list"};
    KubeFetched policies = kube_session_fetch_list(session, arena, &options);
    if (policies.fetch.state != KUBE_FETCH_OK) {
        *diag = *policies.error;
        return diag_fail(diag, NO_SPAN, "cannot read the installed policies: %s", diag->message);
    }
    if (value_item_count(policies.value) == 0) {
        diag_set_fix(diag, "name some with --policy PATH or --pack NAME, or say where usher is "
                           "installed with --usher-namespace");
        return diag_fail(diag, NO_SPAN, "no policies were chosen, and none are installed in %.*s",
                         STR_ARG(namespace_name));
    }
    CatalogInput input = {.sources = config_map_sources(arena, name, policies.value)};
    if (!read_config(arena, session, name, namespace_name, policies.value, &input.config, diag))
        return false;
    input.config.data = config_with_extra(arena, &input.config, extra);
    return catalog_load(arena, &input, out, diag);
}

KubeFetched audit_installed_fetch_pack(Arena *arena, KubeSession *session, Str name,
                                       Str namespace_name, Str pack) {
    Str config_map =
        str_format(arena, "%.*s" USHER_PACK_INFIX "%.*s", STR_ARG(name), STR_ARG(pack));
    KubeTarget target = kube_target("v1", "configmaps", namespace_name, config_map);
    return kube_session_fetch(session, arena, target);
}
