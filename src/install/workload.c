#include "install/workload.h"

#include "data/build.h"
#include "k8s/request.h"

#define PORT_NAME "https"
#define CLIENT_CA "client-ca"
#define CLIENT_CA_FOLDER "/var/run/usher/" CLIENT_CA
#define NONROOT_ID 65532
// The server goes on serving for 5 s, and a request may then take 30 s more.
#define GRACE_SECONDS 40

static Value own_object(Arena *arena, InstallId id, const char *api_version, const char *kind,
                        Value spec) {
    Value object = install_object(arena, id, api_version, kind, id.namespace_name, id.name);
    return value_with(arena, object, STR("spec"), spec);
}

static Value pod_selector(Arena *arena, InstallId id) {
    return MAP_OF(arena, FIELD("matchLabels", install_pod_labels(arena, id)));
}

static Value only_if(bool condition, Value value) {
    return condition ? value : NO_VALUE;
}

static Value arguments(Arena *arena, const Installation *installation) {
    ListBuilder list = {.arena = arena};
    list_add(&list, value_cstr("serve"));
    list_add(&list, value_cstr("--register"));
    list_add(&list, value_string(installation->id.name));
    list_add(&list, value_cstr("--port"));
    list_add(&list, value_string(str_format(arena, "%d", (int)installation->port)));
    if (installation->cert_secret.len) {
        list_add(&list, value_cstr("--cert-secret"));
        list_add(&list, value_string(installation->cert_secret));
    }
    if (installation->client_ca.len) {
        list_add(&list, value_cstr("--client-ca"));
        list_add(&list, value_cstr(CLIENT_CA_FOLDER "/ca.crt"));
    }
    return list_finish(&list);
}

static Value probe(Arena *arena, const char *path, int64_t port, int64_t period) {
    Value get = MAP_OF(arena, FIELD("scheme", value_cstr("HTTPS")), FIELD("path", value_cstr(path)),
                       FIELD("port", value_int(port)));
    return MAP_OF(arena, FIELD("httpGet", get), FIELD("periodSeconds", value_int(period)),
                  FIELD("timeoutSeconds", value_int(5)));
}

// Within this limit the server need lower none of its flags' defaults: see webhook/limits.h.
// There is none for CPU, since throttling would hold up every write to the cluster.
static Value resources(Arena *arena) {
    Value requests =
        MAP_OF(arena, FIELD("cpu", value_cstr("50m")), FIELD("memory", value_cstr("32Mi")));
    return MAP_OF(arena, FIELD("requests", requests),
                  FIELD("limits", MAP_OF(arena, FIELD("memory", value_cstr("1280Mi")))));
}

static Value container_security(Arena *arena) {
    Value capabilities = MAP_OF(arena, FIELD("drop", LIST_OF(arena, value_cstr("ALL"))));
    return MAP_OF(arena, FIELD("allowPrivilegeEscalation", value_bool(false)),
                  FIELD("readOnlyRootFilesystem", value_bool(true)),
                  FIELD("capabilities", capabilities));
}

static Value container(Arena *arena, const Installation *installation) {
    int64_t number = installation->port;
    Value port =
        MAP_OF(arena, FIELD("name", value_cstr(PORT_NAME)),
               FIELD("containerPort", value_int(number)), FIELD("protocol", value_cstr("TCP")));
    Value mount = MAP_OF(arena, FIELD("name", value_cstr(CLIENT_CA)),
                         FIELD("mountPath", value_cstr(CLIENT_CA_FOLDER)),
                         FIELD("readOnly", value_bool(true)));
    return MAP_OF(
        arena, FIELD("name", value_cstr("usher")),
        FIELD("image", value_string(installation->image)),
        FIELD("command", LIST_OF(arena, value_cstr("/usher"))),
        FIELD("args", arguments(arena, installation)), FIELD("ports", LIST_OF(arena, port)),
        FIELD("readinessProbe", probe(arena, "/readyz", number, 2)),
        FIELD("livenessProbe", probe(arena, "/livez", number, 20)),
        FIELD("resources", resources(arena)), FIELD("securityContext", container_security(arena)),
        // This puts the reason for a crash in the pod's status, where doctor/pod_problem.h reads
        // it.
        FIELD("terminationMessagePolicy", value_cstr("FallbackToLogsOnError")),
        FIELD("volumeMounts", only_if(installation->client_ca.len, LIST_OF(arena, mount))));
}

static Value pod_security(Arena *arena, int64_t port) {
    Value low_ports =
        MAP_OF(arena, FIELD("name", value_cstr("net.ipv4.ip_unprivileged_port_start")),
               FIELD("value", value_cstr("0")));
    return MAP_OF(
        arena, FIELD("runAsNonRoot", value_bool(true)), FIELD("runAsUser", value_int(NONROOT_ID)),
        FIELD("runAsGroup", value_int(NONROOT_ID)),
        FIELD("seccompProfile", MAP_OF(arena, FIELD("type", value_cstr("RuntimeDefault")))),
        FIELD("sysctls", only_if(port < FIRST_UNPRIVILEGED_PORT, LIST_OF(arena, low_ports))));
}

static Value apart_by(Arena *arena, InstallId id, const char *topology, int64_t weight) {
    Value term = MAP_OF(arena, FIELD("topologyKey", value_cstr(topology)),
                        FIELD("labelSelector", pod_selector(arena, id)));
    return MAP_OF(arena, FIELD("weight", value_int(weight)), FIELD("podAffinityTerm", term));
}

// A wish and not a rule, so that one node will do. Spread constraints would not serve: with one
// for zones, the scheduler ignores them all on nodes that have no zone.
static Value affinity(Arena *arena, InstallId id) {
    Value terms = LIST_OF(arena, apart_by(arena, id, "kubernetes.io/hostname", 100),
                          apart_by(arena, id, "topology.kubernetes.io/zone", 50));
    return value_with_path(
        arena, NO_VALUE, "podAntiAffinity.preferredDuringSchedulingIgnoredDuringExecution", terms);
}

static Value pull_secrets(Arena *arena, const StrVec *names) {
    ListBuilder list = {.arena = arena};
    for (size_t i = 0; i < names->len; i++)
        list_add(&list, MAP_OF(arena, FIELD("name", value_string(names->items[i]))));
    return only_if(names->len, list_finish(&list));
}

static Value pod_spec(Arena *arena, const Installation *installation) {
    InstallId id = installation->id;
    bool on_host = installation->host_network;
    Value source =
        MAP_OF(arena, FIELD("name", value_string(install_name(arena, id, "-" CLIENT_CA))));
    Value volume = MAP_OF(arena, FIELD("name", value_cstr(CLIENT_CA)), FIELD("configMap", source));
    return MAP_OF(
        arena, FIELD("serviceAccountName", value_string(id.name)),
        FIELD("terminationGracePeriodSeconds", value_int(GRACE_SECONDS)),
        FIELD("hostNetwork", only_if(on_host, value_bool(true))),
        FIELD("dnsPolicy", only_if(on_host, value_cstr("ClusterFirstWithHostNet"))),
        FIELD("imagePullSecrets", pull_secrets(arena, &installation->pull_secrets)),
        FIELD("securityContext", pod_security(arena, installation->port)),
        FIELD("nodeSelector", MAP_OF(arena, FIELD("kubernetes.io/os", value_cstr("linux")))),
        FIELD("affinity", affinity(arena, id)),
        FIELD("containers", LIST_OF(arena, container(arena, installation))),
        FIELD("volumes", only_if(installation->client_ca.len, LIST_OF(arena, volume))));
}

// On the host's network a new pod cannot start beside the old one, whose port it needs. Waiting
// for that would stall the update for good wherever there is no spare node.
static Value strategy(Arena *arena, bool on_host) {
    Value pace = MAP_OF(arena, FIELD("maxSurge", value_int(on_host ? 0 : 1)),
                        FIELD("maxUnavailable", value_int(on_host ? 1 : 0)));
    return MAP_OF(arena, FIELD("type", value_cstr("RollingUpdate")), FIELD("rollingUpdate", pace));
}

Value workload_deployment(Arena *arena, const Installation *installation) {
    InstallId id = installation->id;
    Value metadata = MAP_OF(arena, FIELD("labels", install_pod_labels(arena, id)));
    Value pod =
        MAP_OF(arena, FIELD("metadata", metadata), FIELD("spec", pod_spec(arena, installation)));
    return own_object(arena, id, "apps/v1", "Deployment",
                      MAP_OF(arena, FIELD("replicas", value_int(installation->replicas)),
                             FIELD("selector", pod_selector(arena, id)),
                             FIELD("strategy", strategy(arena, installation->host_network)),
                             FIELD("template", pod)));
}

// The target is the port's name, so that while the number changes each pod is called on its own.
Value workload_service(Arena *arena, const Installation *installation) {
    Value port =
        MAP_OF(arena, FIELD("name", value_cstr(PORT_NAME)), FIELD("port", value_int(443)),
               FIELD("targetPort", value_cstr(PORT_NAME)), FIELD("protocol", value_cstr("TCP")));
    return own_object(arena, installation->id, "v1", "Service",
                      MAP_OF(arena, FIELD("selector", install_pod_labels(arena, installation->id)),
                             FIELD("ports", LIST_OF(arena, port))));
}

Value workload_disruption_budget(Arena *arena, const Installation *installation) {
    return own_object(arena, installation->id, "policy/v1", "PodDisruptionBudget",
                      MAP_OF(arena, FIELD("maxUnavailable", value_int(1)),
                             FIELD("selector", pod_selector(arena, installation->id))));
}

static Value peer(Arena *arena, Str source) {
    if (str_contains(source, STR("/")))
        return value_with_path(arena, NO_VALUE, "ipBlock.cidr", value_string(source));
    return value_with_path(arena, NO_VALUE, "namespaceSelector.matchLabels",
                           MAP_OF(arena, FIELD(NAMESPACE_NAME_LABEL, value_string(source))));
}

// By default from anywhere, since no selector can name the API server.
Value workload_network_policy(Arena *arena, const Installation *installation) {
    Value port = MAP_OF(arena, FIELD("port", value_int(installation->port)),
                        FIELD("protocol", value_cstr("TCP")));
    ListBuilder peers = {.arena = arena};
    for (size_t i = 0; i < installation->allowed_sources.len; i++)
        list_add(&peers, peer(arena, installation->allowed_sources.items[i]));
    Value rule = MAP_OF(arena, FIELD("from", only_if(peers.len, list_finish(&peers))),
                        FIELD("ports", LIST_OF(arena, port)));
    Value spec = MAP_OF(arena, FIELD("podSelector", pod_selector(arena, installation->id)),
                        FIELD("policyTypes", LIST_OF(arena, value_cstr("Ingress"))),
                        FIELD("ingress", LIST_OF(arena, rule)));
    return only_if(
        !installation->host_network,
        own_object(arena, installation->id, "networking.k8s.io/v1", "NetworkPolicy", spec));
}

Value workload_client_ca(Arena *arena, const Installation *installation) {
    InstallId id = installation->id;
    Value object = install_object(arena, id, "v1", "ConfigMap", id.namespace_name,
                                  install_name(arena, id, "-" CLIENT_CA));
    Value data = MAP_OF(arena, FIELD("ca.crt", value_string(installation->client_ca)));
    return only_if(installation->client_ca.len, value_with(arena, object, STR("data"), data));
}
