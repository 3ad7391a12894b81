#include "install/manifests.h"

#include "base/embedded.h"
#include "base/printable.h"
#include "data/build.h"
#include "data/yaml.h"
#include "install/policy_objects.h"
#include "install/template.h"
#include "k8s/well_known.h"

#define INSTALLATION_TEMPLATE "deploy/chart/objects/installation.yaml"

static bool expand(const char *path, const MapBuilder *variables, Value *out, Diag *diag) {
    return template_expand(variables->arena, embedded_text(str_from(path)), map_finish(variables),
                           out, diag);
}

// ---- The variables of the templates ----

static StrVec sorted_set(Arena *arena, const StrVec *names) {
    StrVec set = {0};
    for (size_t i = 0; i < names->len; i++)
        str_vec_add_unique(arena, &set, names->items[i]);
    str_sort(set.items, set.len);
    return set;
}

static void set_adoption_variables(MapBuilder *variables, const Installation *installation) {
    Arena *arena = variables->arena;
    const Adoption *adoption = &installation->adoption;
    StrVec namespaces = sorted_set(arena, &adoption->exception_namespaces);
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

static void set_registry_variables(MapBuilder *variables, const RegistryConfig *registries) {
    Arena *arena = variables->arena;
    StrVec hosts = sorted_set(arena, &registries->plain_http);
    StrVec secrets = sorted_set(arena, &registries->secrets);
    map_set(variables, "registryPlainHttp", value_string(str_join(arena, &hosts, ",")));
    map_set(variables, "registrySecrets", value_string(str_join(arena, &secrets, ",")));
    map_set(variables, "registrySecretNames", value_string_list(arena, &secrets));
    map_set(variables, "podPullSecrets", value_bool(registries->uses_pod_pull_secrets));
    map_set(variables, "registryCa", value_string(registries->ca));
    map_set(variables, "trustedRoot", value_string(registries->trusted_root));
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

static Value controller_args(Arena *arena, const Installation *installation) {
    ListBuilder args = {.arena = arena};
    list_add_all(&args, LIST_OF(arena, value_cstr("controller"), value_cstr("--name"),
                                value_string(installation->id.name), value_cstr("--port"),
                                value_string(str_format(arena, "%d", (int)installation->port))));
    if (installation->writes_reports)
        list_add(&args, value_cstr("--reports"));
    for (size_t i = 0; i < installation->ttl_resources.len; i++) {
        list_add(&args, value_cstr("--ttl-resource"));
        list_add(&args, value_string(installation->ttl_resources.items[i]));
    }
    if (installation->max_deletions > 0) {
        list_add(&args, value_cstr("--max-deletions"));
        list_add(&args, value_string(str_format(arena, "%d", (int)installation->max_deletions)));
    }
    return list_finish(&args);
}

static void set_controller_variables(MapBuilder *variables, const Installation *installation) {
    Arena *arena = variables->arena;
    InstallId id = installation->id;
    Value defaults = map_find(variables, value_cstr("controller"));
    ListBuilder names = {.arena = arena};
    list_add(&names, value_string(install_name(arena, id, USHER_STATUS_SUFFIX)));
    for (int i = 0; i < USHER_STATE_SHARDS; i++)
        list_add(&names, value_string(str_format(arena, "%.*s" USHER_STATE_INFIX "%d",
                                                 STR_ARG(id.name), i)));
    map_set(variables, "stateNames", list_finish(&names));
    map_set(variables, "reports", value_bool(installation->writes_reports));
    map_set(variables, "controllerArgs", controller_args(arena, installation));
    map_set(variables, "controllerSelectorLabels", install_controller_labels(arena, id));
    map_set(variables, "controllerPodLabels", install_controller_labels(arena, id));
    map_set(variables, "controllerServiceLabels",
            value_with(arena, install_labels(arena, id), STR("app.kubernetes.io/component"),
                       value_cstr("controller")));
    map_set(variables, "controllerReplicaCount", value_field(defaults, "replicaCount"));
    map_set(variables, "controllerResources", value_field(defaults, "resources"));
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
    set_registry_variables(out, &installation->registries);
    set_pod_variables(out, installation);
    return true;
}

// ---- RBAC ----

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

// Adds a ServiceAccount and its roles. `parts` is the expanded template, and `derived` is as in
// InstallRights. The Roles that `derived` has for single namespaces end in `role_suffix`.
static bool add_rbac(ListBuilder *out, MapBuilder *variables, Value parts, Value derived,
                     const char *role_suffix, Diag *diag) {
    Value account = value_field(parts, "serviceAccount");
    Str name = object_name(account);
    map_set(variables, "account", value_string(name));
    list_add(out, account);
    ListBuilder cluster_rules = {.arena = out->arena};
    list_add_all(&cluster_rules, value_field(parts, "clusterRoleRules"));
    list_add_all(&cluster_rules, value_field(derived, ""));
    bool ok = add_role(out, variables, object_namespace(account), name,
                       value_field(parts, "roleRules"), diag) &&
              add_role(out, variables, STR(""), name, list_finish(&cluster_rules), diag);
    for (size_t i = 1; ok && i < value_member_count(derived); i++)
        ok = add_role(out, variables, value_str(derived.members[i].key),
                      str_concat(out->arena, name, str_from(role_suffix)), derived.members[i].value,
                      diag);
    return ok;
}

// Adds the controller's RBAC objects, and sets *workload to the list of its other objects.
static bool add_controller_rbac(ListBuilder *out, const Installation *installation,
                                MapBuilder *variables, Value derived, Value *workload, Diag *diag) {
    Value parts;
    set_controller_variables(variables, installation);
    if (!expand("deploy/chart/objects/controller.yaml", variables, &parts, diag) ||
        !add_rbac(out, variables, parts, derived, INSTALL_CONTROLLER_POLICIES_SUFFIX, diag))
        return false;
    *workload = value_field(parts, "workload");
    return !installation->writes_reports ||
           add_role(out, variables, STR(""),
                    install_name(out->arena, installation->id, USHER_REPORTS_SUFFIX),
                    value_field(parts, "reportRules"), diag);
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

bool manifests_config_maps(Arena *arena, const Installation *installation,
                           const LoadedPolicies *loaded, Value *out, Diag *diag) {
    MapBuilder variables;
    Value policies, server;
    if (!policy_objects_config_maps(arena, installation, loaded, &policies, diag) ||
        !make_variables(arena, installation, &variables, diag) ||
        !expand(INSTALLATION_TEMPLATE, &variables, &server, diag))
        return false;
    ListBuilder list = {.arena = arena};
    list_add(&list, value_field(server, "config"));
    list_add_all(&list, policies);
    *out = list_finish(&list);
    return !arena->exhausted || diag_no_memory(diag);
}

bool manifests_make(Arena *arena, const Installation *installation, const ManifestParts *parts,
                    Value *out, Diag *diag) {
    MapBuilder variables;
    Value server, controller = NO_VALUE;
    if (!make_variables(arena, installation, &variables, diag) ||
        !expand(INSTALLATION_TEMPLATE, &variables, &server, diag))
        return false;

    // Each object comes after the objects that it needs, so an upgrade works at every step.
    ListBuilder list = {.arena = arena};
    list_add(&list, namespace_object(arena, installation));
    list_add_all(&list, parts->crds);
    if (!add_rbac(&list, &variables, server, parts->rights.server, INSTALL_READER_SUFFIX, diag) ||
        (value_exists(parts->rights.controller) &&
         !add_controller_rbac(&list, installation, &variables, parts->rights.controller,
                              &controller, diag)))
        return false;
    list_add_all(&list, parts->params);
    list_add_all(&list, parts->config_maps);
    list_add_all(&list, value_field(server, "server"));
    list_add_all(&list, controller);
    *out = list_finish(&list);
    return !arena->exhausted || diag_no_memory(diag);
}

void manifests_write(Buf *out, Value manifests) {
    for (size_t i = 0; i < value_item_count(manifests); i++) {
        buf_add_cstr(out, "---\n");
        yaml_write(out, manifests.items[i]);
    }
}
