// doctor/collect/cluster/backends.c: follows each hook to its Service, endpoints and pods. Pods are
// listed only by a Service's selector, and in its namespace.
#include "data/build.h"
#include "doctor/collect/steps.h"

#define MAX_PODS 100
#define MAX_WORKLOADS 500

typedef struct {
    DoctorBackend *backend;
    size_t waiting;
    KubeFetched parts[3];
} Join;

static Join *join_new(DoctorCollector *gather, DoctorBackend *backend, size_t waiting) {
    Join *join = ARENA_NEW(gather->arena, Join, 1);
    if (join)
        *join = (Join){backend, waiting};
    return join;
}

// One list of all that could be read. It was had if all parts were.
static KubeFetched merge_parts(DoctorCollector *gather, const Join *join, size_t count) {
    ListBuilder all = {.arena = gather->arena};
    KubeFetched out = {{KUBE_FETCH_OK}};
    for (size_t i = 0; i < count; i++) {
        const KubeFetched *part = &join->parts[i];
        out.fetch = kube_fetch_answered(part->fetch) ? out.fetch : part->fetch;
        out.partial |= part->partial;
        for (size_t j = 0; j < value_item_count(part->value); j++)
            list_add(&all, part->value.items[j]);
    }
    out.value = list_finish(&all);
    return out;
}

// ---- What may explain a fault ----

static void on_workloads(DoctorCollector *gather, void *data) {
    Join *join = data;
    if (--join->waiting == 0)
        join->backend->workloads = merge_parts(gather, join, 3);
}

static void fetch_workloads(DoctorCollector *gather, DoctorBackend *backend) {
    static const char *const resources[] = {"deployments", "statefulsets", "daemonsets"};
    Join *join = join_new(gather, backend, COUNT_OF(resources));
    for (size_t i = 0; join && i < COUNT_OF(resources); i++) {
        DoctorListing listing = {
            kube_target("apps/v1", resources[i], backend->namespace_name, STR("")),
            .most = MAX_WORKLOADS};
        collector_list(gather, &listing, &join->parts[i], on_workloads, join);
    }
}

static void on_peer_authentications(DoctorCollector *gather, void *data) {
    Join *join = data;
    if (--join->waiting == 0)
        join->backend->peer_authentications = merge_parts(gather, join, 2);
}

static void fetch_peer_authentications(DoctorCollector *gather, DoctorBackend *backend) {
    size_t count;
    const KubeResource *served = kube_discovery_versions(
        &gather->evidence->discovery, STR("security.istio.io"), STR("peerauthentications"), &count);
    const Str namespaces[] = {backend->namespace_name, STR("istio-system")};
    Join *join = join_new(gather, backend, COUNT_OF(namespaces));
    if (!served)
        backend->peer_authentications.fetch.state = KUBE_FETCH_NOT_FOUND;
    for (size_t i = 0; served && join && i < COUNT_OF(namespaces); i++)
        collector_list(gather,
                       &(DoctorListing){kube_target_of_kind(&served->info, namespaces[i], STR(""))},
                       &join->parts[i], on_peer_authentications, join);
}

// ---- Endpoints ----

static Value pod_of(const DoctorBackend *backend, Str name, Str address) {
    for (size_t i = 0; i < value_item_count(backend->pods.value); i++) {
        Value pod = backend->pods.value.items[i];
        if (name.len ? str_eq(value_text(pod, "metadata.name"), name)
                     : str_eq(value_text(pod, "status.podIP"), address))
            return pod;
    }
    return NO_VALUE;
}

static DoctorEndpoint read_endpoint(const DoctorBackend *backend, Value entry, int64_t port) {
    Value ready = value_path(entry, "conditions.ready"), target = value_field(entry, "targetRef");
    Str target_namespace = value_text(target, "namespace");
    bool is_pod = str_is(value_text(target, "kind"), "Pod") &&
                  (!target_namespace.len || str_eq(target_namespace, backend->namespace_name));
    DoctorEndpoint endpoint = {value_str(value_at(value_field(entry, "addresses"), 0)),
                               value_text(entry, "nodeName"), port,
                               .ready = !value_is_set(ready) || value_is_true(ready),
                               .pod_name = is_pod ? value_text(target, "name") : STR("")};
    endpoint.pod = pod_of(backend, endpoint.pod_name, endpoint.address);
    if (value_exists(endpoint.pod))
        endpoint.pod_name = value_text(endpoint.pod, "metadata.name");
    if (!endpoint.node.len)
        endpoint.node = value_text(endpoint.pod, "spec.nodeName");
    return endpoint;
}

// The number that a slice gives the Service's port, or 0.
static int64_t port_in_slice(const DoctorBackend *backend, Value slice) {
    Value ports = value_field(slice, "ports");
    for (size_t i = 0; i < value_item_count(ports); i++) {
        Value number = value_field(ports.items[i], "port");
        if (number.kind == VALUE_INT &&
            str_eq(value_text(ports.items[i], "name"), value_text(backend->service_port, "name")))
            return number.integer;
    }
    return 0;
}

// A pod is in two slices if the Service has two IP families, or while it moves between slices.
static void add_endpoints(DoctorCollector *gather, DoctorBackend *backend, bool ready,
                          MapBuilder *seen) {
    for (size_t i = 0; i < value_item_count(backend->slices.value); i++) {
        Value slice = backend->slices.value.items[i], entries = value_field(slice, "endpoints");
        int64_t port = port_in_slice(backend, slice);
        for (size_t j = 0; port && j < value_item_count(entries); j++) {
            DoctorEndpoint endpoint = read_endpoint(backend, entries.items[j], port);
            Value key = value_string(endpoint.pod_name.len ? endpoint.pod_name : endpoint.address);
            if (endpoint.ready != ready || value_exists(map_find(seen, key)))
                continue;
            map_put(seen, key, value_bool(true));
            (void)VEC_PUSH(gather->arena, &backend->endpoints, endpoint);
        }
    }
}

typedef struct {
    DoctorEndpoint *endpoint;
    KubeFetched pod;
} Straggler;

static void on_straggler(DoctorCollector *gather, void *data) {
    (void)gather;
    Straggler *straggler = data;
    straggler->endpoint->pod = straggler->pod.value;
}

// Those of a Service without a selector.
static void fetch_stragglers(DoctorCollector *gather, DoctorBackend *backend) {
    for (size_t i = 0; i < size_min(backend->endpoints.len, MAX_ENDPOINTS_PROBED); i++) {
        DoctorEndpoint *endpoint = &backend->endpoints.items[i];
        if (value_exists(endpoint->pod) || !endpoint->pod_name.len)
            continue;
        Straggler *straggler = ARENA_NEW(gather->arena, Straggler, 1);
        if (!straggler)
            return;
        straggler->endpoint = endpoint;
        collector_get(gather,
                      kube_target("v1", "pods", backend->namespace_name, endpoint->pod_name),
                      &straggler->pod, on_straggler, straggler);
    }
}

static void on_slices_and_pods(DoctorCollector *gather, void *data) {
    Join *join = data;
    DoctorBackend *backend = join->backend;
    if (--join->waiting > 0)
        return;
    MapBuilder seen = {.arena = gather->arena};
    add_endpoints(gather, backend, true, &seen);
    backend->ready_count = backend->endpoints.len;
    add_endpoints(gather, backend, false, &seen);
    if (backend->ready_count == 0) {
        fetch_workloads(gather, backend);
        return;
    }
    if (kube_fetch_answered(backend->pods.fetch))
        fetch_stragglers(gather, backend);
    DoctorListing policies = {
        kube_target("networking.k8s.io/v1", "networkpolicies", backend->namespace_name, STR(""))};
    collector_list(gather, &policies, &backend->network_policies, NULL, NULL);
    fetch_peer_authentications(gather, backend);
}

static void fetch_slices_and_pods(DoctorCollector *gather, DoctorBackend *backend) {
    Arena *arena = gather->arena;
    Buf selector = buf_in(arena);
    selector_write(&selector, MAP_OF(arena, FIELD("matchLabels", value_path(backend->service.value,
                                                                            "spec.selector"))));
    Join *join = join_new(gather, backend, selector.len ? 2 : 1);
    if (!join)
        return;
    DoctorListing slices = {
        kube_target("discovery.k8s.io/v1", "endpointslices", backend->namespace_name, STR("")),
        str_concat(arena, STR("kubernetes.io/service-name="), backend->name)};
    collector_list(gather, &slices, &backend->slices, on_slices_and_pods, join);
    DoctorListing pods = {kube_target("v1", "pods", backend->namespace_name, STR("")),
                          buf_str(&selector), .most = MAX_PODS};
    if (selector.len)
        collector_list(gather, &pods, &backend->pods, on_slices_and_pods, join);
    else
        backend->pods.fetch.state = KUBE_FETCH_NOT_FOUND;
}

static void on_service(DoctorCollector *gather, void *data) {
    DoctorBackend *backend = data;
    Value ports = value_path(backend->service.value, "spec.ports");
    for (size_t i = 0; i < value_item_count(ports) && !value_exists(backend->service_port); i++)
        if (value_equal(value_field(ports.items[i], "port"), value_int(backend->port)))
            backend->service_port = ports.items[i];
    if (backend->service.fetch.state == KUBE_FETCH_NOT_FOUND) {
        DoctorListing namesakes = {
            kube_target("v1", "services", STR(""), STR("")),
            .field_selector = str_concat(gather->arena, STR("metadata.name="), backend->name)};
        collector_list(gather, &namesakes, &backend->namesakes, NULL, NULL);
    } else if (backend->service.fetch.state == KUBE_FETCH_FAILED) {
        backend->slices.fetch = backend->pods.fetch = backend->service.fetch;
    } else if (value_exists(backend->service_port) && backend_has_pods(backend)) {
        fetch_slices_and_pods(gather, backend);
    }
}

static DoctorBackend *backend_for(DoctorCollector *gather, const DoctorWebhook *hook,
                                  Value service) {
    DoctorEvidence *evidence = gather->evidence;
    DoctorBackend wanted = {value_text(service, "namespace"), value_text(service, "name"),
                            hook->port};
    for (size_t i = 0; i < evidence->backends.len; i++) {
        DoctorBackend *known = evidence->backends.items[i];
        if (known->port == wanted.port && str_eq(known->name, wanted.name) &&
            str_eq(known->namespace_name, wanted.namespace_name))
            return known;
    }
    DoctorBackend *backend = ARENA_NEW(gather->arena, DoctorBackend, 1);
    if (!backend || !VEC_PUSH(gather->arena, &evidence->backends, backend))
        return NULL;
    *backend = wanted;
    collector_get(gather, kube_target("v1", "services", backend->namespace_name, backend->name),
                  &backend->service, on_service, backend);
    return backend;
}

// Those of hooks that are not examined too: one webhook can block the pods of another.
void collect_backends(DoctorCollector *gather) {
    for (size_t i = 0; i < gather->evidence->hooks.len; i++) {
        DoctorWebhook *hook = &gather->evidence->hooks.items[i];
        Value service = value_path(hook->spec, "clientConfig.service");
        hook->backend = value_is_set(service) ? backend_for(gather, hook, service) : NULL;
        if (hook->backend)
            hook->backend->examined |= hook->examined;
    }
}
