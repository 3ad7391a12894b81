// doctor/collect/cluster/backends.c: fetches each webhook's Service, EndpointSlices and pods. Pods
// are listed only by a Service's selector, and only in the Service's namespace.
#include "data/build.h"
#include "doctor/collect/steps.h"
#include "doctor/evidence/pod.h"

#define MAX_PODS 100
#define MAX_WORKLOADS 500
// Before this minor version, an API server that dials pods finds them in Endpoints.
#define ROUTES_BY_SLICES_SINCE 34

// The requests in flight for one backend. `waiting` counts the lists of one step, and the next step
// starts only when it reaches zero.
typedef struct {
    DoctorCollector *collector;
    DoctorBackend *backend;
    size_t waiting;
    KubeFetched parts[3];
    size_t part_count;
    KubeFetched *merged;   // receives the concatenation of the parts
    KubeFetched endpoints; // the Service's Endpoints, on an older API server
} BackendFetch;

// ---- What may explain a fault ----

// Concatenates the lists that could be read. The result's `fetch` is FAILED if that of any part is.
static void on_part(void *data) {
    BackendFetch *fetch = data;
    if (--fetch->waiting > 0)
        return;
    ListBuilder all = {.arena = fetch->collector->arena};
    KubeFetched out = {{KUBE_FETCH_OK}};
    for (size_t i = 0; i < fetch->part_count; i++) {
        const KubeFetched *part = &fetch->parts[i];
        out.fetch = kube_fetch_answered(part->fetch) ? out.fetch : part->fetch;
        out.partial |= part->partial;
        list_add_all(&all, part->value);
    }
    out.value = list_finish(&all);
    *fetch->merged = out;
}

static void list_merged(BackendFetch *fetch, const KubeTarget *targets, size_t count, size_t limit,
                        KubeFetched *out) {
    fetch->waiting = fetch->part_count = count;
    fetch->merged = out;
    for (size_t i = 0; i < count; i++)
        kube_fetch_list(fetch->collector->group, fetch->collector->arena,
                        &(KubeListOptions){targets[i], .limit = limit}, &fetch->parts[i], on_part,
                        fetch);
}

static void fetch_workloads(BackendFetch *fetch) {
    Str namespace_name = fetch->backend->namespace_name;
    const KubeTarget targets[] = {kube_target("apps/v1", "deployments", namespace_name, STR("")),
                                  kube_target("apps/v1", "statefulsets", namespace_name, STR("")),
                                  kube_target("apps/v1", "daemonsets", namespace_name, STR(""))};
    list_merged(fetch, targets, COUNT_OF(targets), MAX_WORKLOADS, &fetch->backend->workloads);
}

static void fetch_peer_authentications(BackendFetch *fetch) {
    DoctorBackend *backend = fetch->backend;
    const KindInfo *kind;
    backend->peer_authentications.fetch =
        evidence_find_resource(fetch->collector->arena, fetch->collector->evidence,
                               "security.istio.io", "peerauthentications", &kind);
    if (!kind)
        return;
    const KubeTarget targets[] = {kube_target_of_kind(kind, backend->namespace_name, STR("")),
                                  kube_target_of_kind(kind, STR("istio-system"), STR(""))};
    list_merged(fetch, targets, COUNT_OF(targets), 0, &backend->peer_authentications);
}

static void list_in_namespace(const BackendFetch *fetch, const char *api_version,
                              const char *resource, KubeFetched *out) {
    KubeListOptions all = {
        kube_target(api_version, resource, fetch->backend->namespace_name, STR(""))};
    kube_fetch_list(fetch->collector->group, fetch->collector->arena, &all, out, NULL, NULL);
}

// What decides how more replicas can be had safely.
static void fetch_availability(const BackendFetch *fetch) {
    BackendFetch *own = ARENA_NEW(fetch->collector->arena, BackendFetch, 1);
    if (!own)
        return;
    *own = (BackendFetch){fetch->collector, fetch->backend};
    list_in_namespace(fetch, "policy/v1", "poddisruptionbudgets", &fetch->backend->budgets);
    if (!pod_workload(fetch->collector->arena, fetch->backend->endpoints.items[0].pod).len)
        return;
    fetch_workloads(own);
    list_in_namespace(fetch, "autoscaling/v1", "horizontalpodautoscalers",
                      &fetch->backend->autoscalers);
}

// ---- Endpoints ----

static DoctorEndpoint read_endpoint(const DoctorBackend *backend, Value entry, int64_t port) {
    Value ready = value_path(entry, "conditions.ready"), target = value_field(entry, "targetRef");
    Str target_namespace = value_text(target, "namespace");
    bool is_pod = str_is(value_text(target, "kind"), "Pod") &&
                  (!target_namespace.len || str_eq(target_namespace, backend->namespace_name));
    DoctorEndpoint endpoint = {value_str(value_at(value_field(entry, "addresses"), 0)),
                               value_text(entry, "nodeName"), port,
                               .ready = !value_is_set(ready) || value_is_true(ready),
                               .pod_name = is_pod ? value_text(target, "name") : STR("")};
    endpoint.pod = endpoint.pod_name.len
                       ? value_item_where(backend->pods.value, "metadata.name", endpoint.pod_name)
                       : value_item_where(backend->pods.value, "status.podIP", endpoint.address);
    if (value_exists(endpoint.pod))
        endpoint.pod_name = object_name(endpoint.pod);
    if (!endpoint.node.len)
        endpoint.node = value_text(endpoint.pod, "spec.nodeName");
    return endpoint;
}

// The port number that an EndpointSlice lists for the Service's port, or 0.
static int64_t port_in_slice(const DoctorBackend *backend, Value slice) {
    Str name = value_text(backend->service_port, "name");
    Value entry = value_item_where(value_field(slice, "ports"), "name", name);
    return value_int_or(value_field(entry, "port"), 0);
}

// A pod is in two slices if the Service has two IP families, or while it moves between slices.
static void add_endpoints(DoctorCollector *collector, DoctorBackend *backend, bool ready,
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
            (void)VEC_PUSH(collector->arena, &backend->endpoints, endpoint);
        }
    }
}

typedef struct {
    DoctorEndpoint *endpoint;
    KubeFetched pod;
} UnlistedPod;

static void on_unlisted_pod(void *data) {
    UnlistedPod *unlisted = data;
    unlisted->endpoint->pod = unlisted->pod.value;
}

// Fetches by name the endpoints' pods that the selector did not list, as for a Service without a
// selector.
static void fetch_unlisted_pods(DoctorCollector *collector, DoctorBackend *backend) {
    for (size_t i = 0; i < size_min(backend->endpoints.len, MAX_ENDPOINTS_PROBED); i++) {
        DoctorEndpoint *endpoint = &backend->endpoints.items[i];
        if (value_exists(endpoint->pod) || !endpoint->pod_name.len)
            continue;
        UnlistedPod *unlisted = ARENA_NEW(collector->arena, UnlistedPod, 1);
        if (!unlisted)
            return;
        unlisted->endpoint = endpoint;
        kube_fetch(collector->group, collector->arena,
                   kube_target("v1", "pods", backend->namespace_name, endpoint->pod_name),
                   &unlisted->pod, on_unlisted_pod, unlisted);
    }
}

static void add_addresses(ListBuilder *out, Value addresses, bool ready) {
    Arena *arena = out->arena;
    for (size_t i = 0; i < value_item_count(addresses); i++) {
        Value address = addresses.items[i];
        list_add(out, MAP_OF(arena, FIELD("addresses", LIST_OF(arena, value_field(address, "ip"))),
                             FIELD("conditions", MAP_OF(arena, FIELD("ready", value_bool(ready)))),
                             FIELD("nodeName", value_field(address, "nodeName")),
                             FIELD("targetRef", value_field(address, "targetRef"))));
    }
}

// Each subset of an Endpoints object says what one EndpointSlice would.
static Value as_slices(Arena *arena, Value endpoints) {
    Value subsets = value_field(endpoints, "subsets");
    ListBuilder slices = {.arena = arena};
    for (size_t i = 0; i < value_item_count(subsets); i++) {
        ListBuilder entries = {.arena = arena};
        add_addresses(&entries, value_field(subsets.items[i], "addresses"), true);
        add_addresses(&entries, value_field(subsets.items[i], "notReadyAddresses"), false);
        list_add(&slices, MAP_OF(arena, FIELD("ports", value_field(subsets.items[i], "ports")),
                                 FIELD("endpoints", list_finish(&entries))));
    }
    return list_finish(&slices);
}

static bool has_ready_address(const DoctorBackend *backend, Value slices) {
    for (size_t i = 0; i < value_item_count(slices); i++) {
        Value entries = value_field(slices.items[i], "endpoints");
        for (size_t j = 0; j < value_item_count(entries); j++)
            if (port_in_slice(backend, slices.items[i]) &&
                read_endpoint(backend, entries.items[j], 0).ready)
                return true;
    }
    return false;
}

// An older API server that dials the cluster IP still depends on EndpointSlices, through
// kube-proxy. So those are used if only they have a ready address, or if only they can be read.
static void prefer_endpoints(BackendFetch *fetch) {
    DoctorBackend *backend = fetch->backend;
    Value own = as_slices(fetch->collector->arena, fetch->endpoints.value);
    bool is_known = kube_fetch_answered(fetch->endpoints.fetch);
    if (!has_ready_address(backend, own) && has_ready_address(backend, backend->slices.value))
        backend->lacks_endpoints = is_known;
    else if (is_known)
        backend->slices = (KubeFetched){{KUBE_FETCH_OK}, own};
    else if (value_item_count(backend->slices.value) == 0)
        backend->slices = fetch->endpoints;
}

static void on_slices_and_pods(void *data) {
    BackendFetch *fetch = data;
    DoctorCollector *collector = fetch->collector;
    DoctorBackend *backend = fetch->backend;
    if (--fetch->waiting > 0)
        return;
    if (evidence_is_older_than(collector->evidence, ROUTES_BY_SLICES_SINCE))
        prefer_endpoints(fetch);
    MapBuilder seen = {.arena = collector->arena};
    add_endpoints(collector, backend, true, &seen);
    backend->ready_count = backend->endpoints.len;
    add_endpoints(collector, backend, false, &seen);
    if (backend->ready_count == 0) {
        fetch_workloads(fetch);
        return;
    }
    if (kube_fetch_answered(backend->pods.fetch))
        fetch_unlisted_pods(collector, backend);
    list_in_namespace(fetch, "networking.k8s.io/v1", "networkpolicies", &backend->network_policies);
    if (backend->examined && backend_is_on_one_node(backend))
        fetch_availability(fetch);
    fetch_peer_authentications(fetch);
}

static void fetch_slices_and_pods(BackendFetch *fetch) {
    DoctorCollector *collector = fetch->collector;
    DoctorBackend *backend = fetch->backend;
    Arena *arena = collector->arena;
    Str selector = selector_text(arena, backend_selector(arena, backend));
    bool is_old = evidence_is_older_than(collector->evidence, ROUTES_BY_SLICES_SINCE);
    fetch->waiting = 1u + (selector.len > 0) + is_old;
    if (is_old)
        kube_fetch(collector->group, arena,
                   kube_target("v1", "endpoints", backend->namespace_name, backend->name),
                   &fetch->endpoints, on_slices_and_pods, fetch);
    KubeListOptions slices = {
        kube_target("discovery.k8s.io/v1", "endpointslices", backend->namespace_name, STR("")),
        str_concat(arena, STR("kubernetes.io/service-name="), backend->name)};
    kube_fetch_list(collector->group, collector->arena, &slices, &backend->slices,
                    on_slices_and_pods, fetch);
    KubeListOptions pods = {kube_target("v1", "pods", backend->namespace_name, STR("")), selector,
                            .limit = MAX_PODS};
    if (selector.len)
        kube_fetch_list(collector->group, collector->arena, &pods, &backend->pods,
                        on_slices_and_pods, fetch);
    else
        backend->pods.fetch.state = KUBE_FETCH_NOT_FOUND;
}

static void on_service(void *data) {
    BackendFetch *fetch = data;
    DoctorCollector *collector = fetch->collector;
    DoctorBackend *backend = fetch->backend;
    collector->has_seen_audit_id |= backend->service.has_audit_id;
    Value ports = value_path(backend->service.value, "spec.ports");
    for (size_t i = 0; i < value_item_count(ports) && !value_exists(backend->service_port); i++)
        if (value_equal(value_field(ports.items[i], "port"), value_int(backend->port)))
            backend->service_port = ports.items[i];
    if (backend->service.fetch.state == KUBE_FETCH_NOT_FOUND) {
        KubeListOptions same_name_services = {
            kube_target("v1", "services", STR(""), STR("")),
            .field_selector = str_concat(collector->arena, STR("metadata.name="), backend->name)};
        kube_fetch_list(collector->group, collector->arena, &same_name_services,
                        &backend->same_name_services, NULL, NULL);
        fetch_workloads(fetch);
    } else if (backend->service.fetch.state == KUBE_FETCH_FAILED) {
        backend->slices.fetch = backend->pods.fetch = backend->service.fetch;
    } else if (value_exists(backend->service_port) && backend_has_pods(backend)) {
        fetch_slices_and_pods(fetch);
    }
}

static DoctorBackend *backend_for(DoctorCollector *collector, const DoctorWebhook *webhook,
                                  Value service) {
    DoctorEvidence *evidence = collector->evidence;
    DoctorBackend wanted = {value_text(service, "namespace"), value_text(service, "name"),
                            webhook->port};
    for (size_t i = 0; i < evidence->backends.len; i++) {
        DoctorBackend *known = evidence->backends.items[i];
        if (known->port == wanted.port && str_eq(known->name, wanted.name) &&
            str_eq(known->namespace_name, wanted.namespace_name))
            return known;
    }
    DoctorBackend *backend = ARENA_NEW(collector->arena, DoctorBackend, 1);
    BackendFetch *fetch = ARENA_NEW(collector->arena, BackendFetch, 1);
    if (!backend || !fetch || !VEC_PUSH(collector->arena, &evidence->backends, backend))
        return NULL;
    *backend = wanted;
    *fetch = (BackendFetch){collector, backend};
    kube_fetch(collector->group, collector->arena,
               kube_target("v1", "services", backend->namespace_name, backend->name),
               &backend->service, on_service, fetch);
    return backend;
}

// Also fetches the backends of webhooks that are not examined, since one webhook can block the pods
// of another.
void collect_backends(DoctorCollector *collector) {
    for (size_t i = 0; i < collector->evidence->webhooks.len; i++) {
        DoctorWebhook *webhook = &collector->evidence->webhooks.items[i];
        Value service = value_path(webhook->spec, "clientConfig.service");
        webhook->backend = value_is_set(service) ? backend_for(collector, webhook, service) : NULL;
        if (webhook->backend)
            webhook->backend->examined |= webhook->examined;
    }
}
