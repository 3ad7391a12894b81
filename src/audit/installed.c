#include "audit/installed.h"

#include "audit/cluster.h"
#include "data/build.h"
#include "install/installation.h"
#include "source/well_known.h"

static bool list_config_maps(Arena *arena, KubeSession *session, Str namespace_name, Value *out,
                             Diag *diag) {
    KubeTarget target = kube_target("v1", "configmaps", namespace_name, STR(""));
    KubeRequest request = kube_list(arena, target);
    kube_query(arena, &request, "labelSelector", STR(USHER_POLICY_LABEL));
    KubeReply reply;
    kube_session_send(session, arena, &request, &reply);
    *out = value_field(reply.json, "items");
    if (reply.ok)
        return true;
    *diag = audit_explain(&reply, "get, list", target);
    return diag_fail(diag, NO_SPAN, "cannot read the installed policies: %s", diag->message);
}

// To go on with the default configuration would lose an installation's mode, selectors and
// exclusions. Only policies that no installer wrote may do without one.
static bool check_no_installer(Value config_maps, Str name, Diag *diag) {
    for (size_t i = 0; i < value_item_count(config_maps); i++) {
        Value labels = value_path(config_maps.items[i], "metadata.labels");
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
                        CatalogInput *input, Diag *diag) {
    KubeTarget target = kube_target("v1", "configmaps", namespace_name,
                                    str_concat(arena, name, STR(USHER_CONFIG_SUFFIX)));
    KubeRequest request = kube_get(arena, target);
    KubeReply reply;
    kube_session_send(session, arena, &request, &reply);
    Value data = reply.ok ? value_field(reply.json, "data") : NO_VALUE;
    if (!reply.ok && !kube_is_not_found(&reply))
        *diag = audit_explain(&reply, "get", target);
    else if ((reply.ok || check_no_installer(input->config_maps, name, diag)) &&
             usher_config_read(arena, name, namespace_name, data, &input->config, diag))
        return true;
    return diag_fail(diag, NO_SPAN, "cannot read the ConfigMap %.*s/%.*s: %s",
                     STR_ARG(namespace_name), STR_ARG(target.name), diag->message);
}

// Selectors and lists of namespaces are both joined by commas.
static Value with_more(Arena *arena, Value data, const char *key, Str more) {
    Str old = str_trim(value_text(data, key));
    if (more.len == 0)
        return data;
    Str joined = str_format(arena, "%.*s%s%.*s", STR_ARG(old), old.len ? "," : "", STR_ARG(more));
    return value_with(arena, data, str_from(key), value_string(joined));
}

static Value narrowed(Arena *arena, const UsherConfig *config, const PolicyOptions *narrowing) {
    Value data = value_with(arena, config->data, STR("excludeNamespaces"), value_cstr(""));
    const StrVec *lists[] = {&config->options.excluded_namespaces, &narrowing->excluded_namespaces};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (size_t j = 0; j < lists[i]->len; j++)
            data = with_more(arena, data, "excludeNamespaces", lists[i]->items[j]);
    if (narrowing->release)
        data = value_with(arena, data, STR("kubernetesVersion"),
                          value_string(str_format(arena, "1.%d", narrowing->release)));
    data = with_more(arena, data, "namespaceSelector", narrowing->namespace_selector);
    return with_more(arena, data, "objectSelector", narrowing->object_selector);
}

bool audit_installed_load(Arena *arena, KubeSession *session, Str name, Str namespace_name,
                          const PolicyOptions *narrowing, Catalog *out, Diag *diag) {
    CatalogInput input = {0};
    if (!list_config_maps(arena, session, namespace_name, &input.config_maps, diag))
        return false;
    if (value_item_count(input.config_maps) == 0) {
        diag_set_fix(diag, "name some with --policy PATH or --pack NAME, or say where usher is "
                           "installed with --usher-namespace");
        return diag_fail(diag, NO_SPAN, "no policies were chosen, and none are installed in %.*s",
                         STR_ARG(namespace_name));
    }
    if (!read_config(arena, session, name, namespace_name, &input, diag))
        return false;
    input.config.data = narrowed(arena, &input.config, narrowing);
    return catalog_load(arena, &input, out, diag);
}

bool audit_installed_has_pack(Arena *arena, KubeSession *session, Str name, Str namespace_name,
                              Str pack) {
    Str config_map =
        str_format(arena, "%.*s" USHER_PACK_INFIX "%.*s", STR_ARG(name), STR_ARG(pack));
    KubeRequest request =
        kube_get(arena, kube_target("v1", "configmaps", namespace_name, config_map));
    KubeReply reply;
    kube_session_send(session, arena, &request, &reply);
    return reply.ok;
}
