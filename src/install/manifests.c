#include "install/manifests.h"

#include "base/embedded.h"
#include "base/printable.h"
#include "data/build.h"
#include "data/yaml.h"
#include "install/policy_objects.h"
#include "install/template.h"
#include "k8s/well_known.h"
#include "kube/rbac.h"

static bool expand(const char *path, const MapBuilder *variables, Value *out, Diag *diag) {
    return template_expand(variables->arena, embedded_text(str_from(path)), map_finish(variables),
                           out, diag);
}

// ---- The variables of the templates ----

static void set_adoption_variables(MapBuilder *variables, const Installation *installation) {
    Arena *arena = variables->arena;
    const Adoption *adoption = &installation->adoption;
    StrVec namespaces = {0};
    for (size_t i = 0; i < adoption->exception_namespaces.len; i++)
        str_vec_add_unique(arena, &namespaces, adoption->exception_namespaces.items[i]);
    str_sort(namespaces.items, namespaces.len);
    map_set(variables, "adopt", value_string(adoption_format(arena, adoption)));
    map_set(variables, "exceptionNamespaces", value_string(str_join(arena, &namespaces, ",")));
    // The installer leaves unsupported documents out of its ConfigMaps, but adopted objects reach
    // the server as they are.
    map_set(variables, "skipUnsupported",
            value_bool(adoption->engines.len > 0 &&
                       installation->policies.options.skipping != POLICY_SKIP_NOTHING));
}

static void set_config_variables(MapBuilder *variables, const Installation *installation) {
    Arena *arena = variables->arena;
    const PolicyOptions *options = &installation->policies.options;
    map_set(variables, "mode", value_cstr(installation->warn_only ? "warn" : "enforce"));
    map_set(variables, "warnMutations", value_bool(installation->warn_mutations));
    map_set(variables, "excludeNamespaces",
            value_string(str_join(arena, &options->excluded_namespaces, ",")));
    map_set(variables, "includeLeases", value_bool(installation->includes_leases));
    map_set(variables, "ignoreEngineExclusions",
            value_bool(installation->ignores_engine_exclusions));
    map_set(variables, "namespaceSelector", value_string(options->namespace_selector));
    map_set(variables, "objectSelector", value_string(options->object_selector));
    map_set(variables, "workloads",
            value_cstr(options->workloads == WORKLOADS_OFF    ? ""
                       : options->workloads == WORKLOADS_WARN ? "warn"
                                                              : "deny"));
    if (options->release)
        map_set(variables, "kubernetesVersion",
                value_string(str_format(arena, "1.%d", options->release)));
}

static Value ingress_peer(Arena *arena, Str source) {
    if (str_contains(source, STR("/")))
        return value_with_path(arena, NO_VALUE, "ipBlock.cidr", value_string(source));
    return value_with_path(arena, NO_VALUE, "namespaceSelector.matchLabels",
                           MAP_OF(arena, FIELD(NAMESPACE_NAME_LABEL, value_string(source))));
}

static void set_pod_variables(MapBuilder *variables, const Installation *installation) {
    Arena *arena = variables->arena;
    ListBuilder secrets = {.arena = arena}, peers = {.arena = arena};
    for (size_t i = 0; i < installation->pull_secrets.len; i++)
        list_add(&secrets,
                 MAP_OF(arena, FIELD("name", value_string(installation->pull_secrets.items[i]))));
    for (size_t i = 0; i < installation->allowed_sources.len; i++)
        list_add(&peers, ingress_peer(arena, installation->allowed_sources.items[i]));
    map_set(variables, "image", value_string(installation->image));
    map_set(variables, "imagePullSecrets", list_finish(&secrets));
    map_set(variables, "ingressPeers", list_finish(&peers));
    map_set(variables, "port", value_int(installation->port));
    map_set(variables, "replicaCount", value_int(installation->replicas));
    map_set(variables, "hostNetwork", value_bool(installation->host_network));
    map_set(variables, "logDecisions", value_bool(installation->logs_decisions));
    map_set(variables, "decisionEvents", value_bool(installation->records_decision_events));
    map_set(variables, "certSecret", value_string(installation->cert_secret));
    map_set(variables, "clientCA", value_string(installation->client_ca));
    if (installation->port < FIRST_UNPRIVILEGED_PORT) {
        Value sysctl =
            MAP_OF(arena, FIELD("name", value_cstr("net.ipv4.ip_unprivileged_port_start")),
                   FIELD("value", value_cstr("0")));
        Value context = map_find(variables, value_cstr("podSecurityContext"));
        map_set(variables, "podSecurityContext",
                value_with(arena, context, STR("sysctls"), LIST_OF(arena, sysctl)));
    }
}

// Starts from the chart's default values, and overrides those that the flags set.
static bool make_variables(Arena *arena, const Installation *installation, MapBuilder *out,
                           Diag *diag) {
    Value defaults; // values.yaml has no variables, so expanding it only parses it
    if (!expand("deploy/chart/values.yaml", &(MapBuilder){.arena = arena}, &defaults, diag))
        return false;
    InstallId id = installation->id;
    *out = map_builder_from(arena, defaults);
    map_set(out, "name", value_string(id.name));
    map_set(out, "namespace", value_string(id.namespace_name));
    map_set(out, "labels", install_labels(arena, id));
    map_set(out, "selectorLabels", install_pod_labels(arena, id));
    map_set(out, "podLabels", install_pod_labels(arena, id));
    set_config_variables(out, installation);
    set_adoption_variables(out, installation);
    set_pod_variables(out, installation);
    return true;
}

// ---- RBAC ----

// *out is a map as kube_rules_by_namespace gives it.
static bool policy_rules(Arena *arena, const PolicySet *set, const KindInfoVec *known, Value *out,
                         DiagVec *warnings, Diag *diag) {
    KindInfoVec guessed = {0};
    if (!kube_rules_by_namespace(arena, policy_set_needs(set), known, out, &guessed))
        return diag_no_memory(diag);
    for (size_t i = 0; i < guessed.len; i++) {
        Diag warning = {0};
        diag_set(&warning, NO_SPAN, "usher's role assumes that the resource of %.*s is '%.*s'",
                 STR_ARG(guessed.items[i].gvk.kind), STR_ARG(guessed.items[i].resource));
        if (known)
            diag_set_fix(&warning, "apply its CustomResourceDefinition, and install again");
        if (!VEC_PUSH(arena, warnings, warning))
            return diag_no_memory(diag);
    }
    return true;
}

// Adds a role and its binding. `namespace_name` is empty for a ClusterRole.
static bool add_role(ListBuilder *out, MapBuilder *variables, Str namespace_name, Str name,
                     Value rules, Diag *diag) {
    map_set(variables, "roleKind", value_cstr(namespace_name.len ? "Role" : "ClusterRole"));
    map_set(variables, "roleName", value_string(name));
    map_set(variables, "roleNamespace", value_string(namespace_name));
    map_set(variables, "rules", rules);
    Value objects;
    if (!expand("deploy/chart/objects/role.yaml", variables, &objects, diag))
        return false;
    list_add_all(out, objects);
    return true;
}

// `parts` is the expanded installation.yaml, and `for_policies` the result of policy_rules.
static bool add_rbac(ListBuilder *out, InstallId id, MapBuilder *variables, Value parts,
                     Value for_policies, Diag *diag) {
    list_add(out, value_field(parts, "serviceAccount"));
    ListBuilder cluster_rules = {.arena = out->arena};
    list_add_all(&cluster_rules, value_field(parts, "clusterRoleRules"));
    list_add_all(&cluster_rules, value_field(for_policies, ""));
    bool ok = add_role(out, variables, id.namespace_name, id.name, value_field(parts, "roleRules"),
                       diag) &&
              add_role(out, variables, STR(""), id.name, list_finish(&cluster_rules), diag);
    for (size_t i = 1; ok && i < value_member_count(for_policies); i++)
        ok = add_role(out, variables, value_str(for_policies.members[i].key),
                      install_name(out->arena, id, "-reader"), for_policies.members[i].value, diag);
    return ok;
}

Value manifests_rbac(Arena *arena, Value manifests) {
    ListBuilder rbac = {.arena = arena};
    for (size_t i = 0; i < value_item_count(manifests); i++) {
        Value object = manifests.items[i];
        if (!install_is_param(object) && (str_is(value_text(object, "apiVersion"), RBAC_API) ||
                                          install_is_kind(object, "ServiceAccount")))
            list_add(&rbac, object);
    }
    return list_finish(&rbac);
}

bool manifests_rbac_values(Arena *arena, const PolicySet *set, Value *out, DiagVec *warnings,
                           Diag *diag) {
    Value by_namespace;
    if (!policy_rules(arena, set, NULL, &by_namespace, warnings, diag))
        return false;
    ListBuilder rules = {.arena = arena};
    for (size_t i = 0; i < value_member_count(by_namespace); i++) {
        Member role = by_namespace.members[i];
        for (size_t j = 0; j < value_item_count(role.value); j++)
            list_add(&rules, value_with(arena, role.value.items[j], STR("namespace"),
                                        value_string_or_absent(value_str(role.key))));
    }
    *out = value_with_path(arena, NO_VALUE, "rbac.policyRules", list_finish(&rules));
    return !arena->exhausted || diag_no_memory(diag);
}

// ---- All objects ----

// With --print there is no cluster to say whether the namespace exists and has other uses. So
// Kubernetes' own namespaces are left out, and only usher-system gets a Pod Security level.
static Value namespace_object(Arena *arena, const Installation *installation) {
    Str name = installation->id.namespace_name;
    if (str_is_one_of(name, "default kube-system kube-public kube-node-lease"))
        return NO_VALUE;
    Value object = install_object(arena, installation->id, "v1", "Namespace", STR(""), name);
    if (!str_is(name, INSTALL_DEFAULT_NAMESPACE))
        return object;
    Value level = value_cstr(installation->host_network ? "privileged" : "restricted");
    return value_with_path(arena, object, "metadata.labels",
                           value_with(arena, install_labels(arena, installation->id),
                                      STR("pod-security.kubernetes.io/enforce"), level));
}

bool manifests_make(Arena *arena, const Installation *installation, const LoadedPolicies *loaded,
                    const KindInfoVec *known, Value *out, DiagVec *warnings, Diag *diag) {
    InstallId id = installation->id;
    MapBuilder variables;
    Value policies, params, rules, parts;
    if (!policy_objects_config_maps(arena, installation, loaded, &policies, diag) ||
        !policy_objects_params(arena, id, loaded, known, &params, warnings, diag) ||
        !policy_rules(arena, loaded->set, known, &rules, warnings, diag) ||
        !make_variables(arena, installation, &variables, diag) ||
        !expand("deploy/chart/objects/installation.yaml", &variables, &parts, diag))
        return false;

    // Each object comes after the objects that it needs, so an upgrade works at every step.
    ListBuilder list = {.arena = arena};
    list_add(&list, namespace_object(arena, installation));
    if (!add_rbac(&list, id, &variables, parts, rules, diag))
        return false;
    list_add_all(&list, params);
    list_add(&list, value_field(parts, "config"));
    list_add_all(&list, policies);
    list_add_all(&list, value_field(parts, "server"));
    *out = list_finish(&list);
    return !arena->exhausted || diag_no_memory(diag);
}

void manifests_write(Buf *out, Value manifests) {
    for (size_t i = 0; i < value_item_count(manifests); i++) {
        buf_add_cstr(out, "---\n");
        yaml_write(out, manifests.items[i]);
    }
}
