#include "install/manifests.h"

#include "data/build.h"
#include "data/yaml.h"
#include "install/policy_objects.h"
#include "install/workload.h"
#include "kube/rbac.h"

// --print cannot tell a namespace that exists from a new one. So it leaves out those of Kubernetes,
// and sets a Pod Security level only on the one that is surely not shared with other pods.
static Value namespace_object(Arena *arena, const Installation *installation) {
    Str name = installation->id.namespace_name;
    if (str_is(name, "default") || str_is(name, "kube-system") || str_is(name, "kube-public") ||
        str_is(name, "kube-node-lease"))
        return NO_VALUE;
    Value object = install_object(arena, installation->id, "v1", "Namespace", STR(""), name);
    if (!str_is(name, INSTALL_DEFAULT_NAMESPACE))
        return object;
    Value level = value_cstr(installation->host_network ? "privileged" : "restricted");
    return value_with_path(arena, object, "metadata.labels",
                           value_with(arena, install_labels(arena, installation->id),
                                      STR("pod-security.kubernetes.io/enforce"), level));
}

static void add_all(ListBuilder *list, Value items) {
    for (size_t i = 0; i < value_item_count(items); i++)
        list_add(list, items.items[i]);
}

// `namespace_name` is empty for a ClusterRole.
static void add_role(ListBuilder *out, InstallId id, Str namespace_name, Str name, Value rules) {
    Arena *arena = out->arena;
    const char *kind = namespace_name.len ? "Role" : "ClusterRole";
    Value role = install_object(arena, id, RBAC_API, kind, namespace_name, name);
    list_add(out, value_with(arena, role, STR("rules"), rules));

    const char *binding_kind = namespace_name.len ? "RoleBinding" : "ClusterRoleBinding";
    MapBuilder binding = map_builder_from(
        arena, install_object(arena, id, RBAC_API, binding_kind, namespace_name, name));
    map_set(&binding, "roleRef",
            MAP_OF(arena, FIELD("apiGroup", value_cstr("rbac.authorization.k8s.io")),
                   FIELD("kind", value_cstr(kind)), FIELD("name", value_string(name))));
    map_set(&binding, "subjects",
            LIST_OF(arena, MAP_OF(arena, FIELD("kind", value_cstr("ServiceAccount")),
                                  FIELD("name", value_string(id.name)),
                                  FIELD("namespace", value_string(id.namespace_name)))));
    list_add(out, map_finish(&binding));
}

static bool policy_rules(Arena *arena, const PolicySet *set, const KindInfoVec *known, Value *out,
                         DiagVec *warnings) {
    KindInfoVec guessed = {0};
    if (!kube_rules_by_namespace(arena, policy_set_needs(set), known, out, &guessed))
        return false;
    for (size_t i = 0; i < guessed.len; i++) {
        Diag warning = {0};
        diag_set(&warning, NO_SPAN, "usher's role assumes that the resource of %.*s is '%.*s'",
                 STR_ARG(guessed.items[i].gvk.kind), STR_ARG(guessed.items[i].resource));
        if (known)
            diag_set_fix(&warning, "apply its CustomResourceDefinition, and install again");
        if (!VEC_PUSH(arena, warnings, warning))
            return false;
    }
    return true;
}

// `for_policies` is as kube_rules_by_namespace gives it.
static void add_rights(ListBuilder *out, const Installation *installation, Value for_policies) {
    Arena *arena = out->arena;
    InstallId id = installation->id;
    list_add(out, install_object(arena, id, "v1", "ServiceAccount", id.namespace_name, id.name));
    add_role(out, id, id.namespace_name, id.name,
             usher_role_rules(arena, id.name, installation->cert_secret));
    ListBuilder rules = {.arena = arena};
    add_all(&rules, usher_cluster_role_rules(arena, id.name));
    add_all(&rules, value_field(for_policies, ""));
    add_role(out, id, STR(""), id.name, list_finish(&rules));
    for (size_t i = 1; i < value_member_count(for_policies); i++)
        add_role(out, id, value_str(for_policies.members[i].key),
                 install_name(arena, id, "-reader"), for_policies.members[i].value);
}

static Value text_or_nothing(Str text) {
    return text.len ? value_string(text) : NO_VALUE;
}

static Value config(Arena *arena, const Installation *installation) {
    const PolicyOptions *options = &installation->policies.options;
    Buf excluded = buf_in(arena);
    for (size_t i = 0; i < options->excluded_namespaces.len; i++)
        buf_printf(&excluded, "%s%.*s", i ? "," : "",
                   STR_ARG(options->excluded_namespaces.items[i]));
    Str release = options->release ? str_format(arena, "1.%d", options->release) : STR("");
    Value data = MAP_OF(
        arena, FIELD("mode", value_cstr(installation->warn_only ? "warn" : "enforce")),
        FIELD("warnMutations", value_cstr(installation->warn_mutations ? "true" : "false")),
        FIELD("excludeNamespaces", value_string(buf_str(&excluded))),
        FIELD("includeLeases", installation->includes_leases ? value_cstr("true") : NO_VALUE),
        FIELD("namespaceSelector", text_or_nothing(options->namespace_selector)),
        FIELD("objectSelector", text_or_nothing(options->object_selector)),
        FIELD("kubernetesVersion", text_or_nothing(release)));
    InstallId id = installation->id;
    Value object = install_object(arena, id, "v1", "ConfigMap", id.namespace_name,
                                  install_name(arena, id, USHER_CONFIG_SUFFIX));
    return value_with(arena, object, STR("data"), data);
}

// With no `webhooks`, which are the server's to write: applying this again leaves them alone.
static Value configuration(Arena *arena, InstallId id, const char *kind) {
    // Without it, AKS adds a selector that hides namespaces such as Kubeflow's.
    Value annotations = MAP_OF(arena, FIELD("admissions.enforcer/disabled", value_cstr("true")));
    return value_with_path(arena,
                           install_object(arena, id, REGISTRATION_API, kind, STR(""), id.name),
                           "metadata.annotations", annotations);
}

bool manifests_make(Arena *arena, const Installation *installation, const LoadedPolicies *loaded,
                    const KindInfoVec *known, Value *out, DiagVec *warnings, Diag *diag) {
    Value policies, params, rules;
    if (!policy_objects_config_maps(arena, installation, loaded, &policies, diag) ||
        !policy_objects_params(arena, installation->id, loaded, known, &params, warnings, diag))
        return false;
    if (!policy_rules(arena, loaded->set, known, &rules, warnings))
        return diag_no_memory(diag);

    // Nothing comes before what it needs, so that an upgrade is sound at every step.
    ListBuilder list = {.arena = arena};
    list_add(&list, namespace_object(arena, installation));
    add_rights(&list, installation, rules);
    add_all(&list, params);
    list_add(&list, config(arena, installation));
    add_all(&list, policies);
    list_add(&list, workload_client_ca(arena, installation));
    list_add(&list, workload_network_policy(arena, installation));
    list_add(&list, workload_service(arena, installation));
    list_add(&list, workload_deployment(arena, installation));
    list_add(&list, workload_disruption_budget(arena, installation));
    list_add(&list, configuration(arena, installation->id, "MutatingWebhookConfiguration"));
    list_add(&list, configuration(arena, installation->id, "ValidatingWebhookConfiguration"));
    *out = list_finish(&list);
    return !arena->exhausted || diag_no_memory(diag);
}

Value manifests_rbac(Arena *arena, Value manifests) {
    ListBuilder rights = {.arena = arena};
    for (size_t i = 0; i < value_item_count(manifests); i++) {
        Value object = manifests.items[i];
        bool is_param =
            value_exists(value_field(value_path(object, "metadata.labels"), LABEL_PARAM));
        if (!is_param && (str_is(value_text(object, "apiVersion"), RBAC_API) ||
                          str_is(value_text(object, "kind"), "ServiceAccount")))
            list_add(&rights, object);
    }
    return list_finish(&rights);
}

void manifests_write(Buf *out, Value manifests) {
    for (size_t i = 0; i < value_item_count(manifests); i++) {
        buf_add_cstr(out, "---\n");
        yaml_write(out, manifests.items[i]);
    }
}
