#include "offline/dry_run/strategy.h"

#include "data/scalar/quantity.h"
#include "k8s/object.h"
#include "k8s/well_known.h"
#include "offline/dry_run/fill.h"

// Placeholders, chosen from the ranges that clusters usually have.
#define PLACEHOLDER_CLUSTER_IP "10.96.0.100"
#define FIRST_NODE_PORT 30000

static Value pending(Arena *arena, Value object) {
    return defaults_put(arena, object, "status.phase", value_cstr("Pending"));
}

// A new PersistentVolumeClaim has no phase: the default is applied only when the claim is read.
static Value claim(Arena *arena, Value object) {
    return defaults_put(arena, object, "status", value_empty_map());
}

// ---- Pods ----

typedef struct {
    bool has_resources; // some container requests or limits CPU or memory
    bool is_burstable;  // some request differs from its limit
} QosInputs;

static bool is_positive(Arena *arena, Value text, Quantity *out) {
    Quantity zero;
    return value_exists(text) && !quantity_parse(arena, value_str(text), out) &&
           !quantity_parse(arena, STR("0"), &zero) && quantity_compare(out, &zero) > 0;
}

static void add_resources(Arena *arena, QosInputs *qos, Value resources) {
    static const char *const names[] = {"cpu", "memory"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        Quantity request, limit;
        bool has_request =
            is_positive(arena, value_field(value_field(resources, "requests"), names[i]), &request);
        bool has_limit =
            is_positive(arena, value_field(value_field(resources, "limits"), names[i]), &limit);
        qos->has_resources |= has_request || has_limit;
        qos->is_burstable |= !has_request || !has_limit || quantity_compare(&request, &limit) != 0;
    }
}

static const char *qos_class(Arena *arena, Value spec) {
    const Value lists[] = {value_field(spec, "containers"), value_field(spec, "initContainers")};
    QosInputs qos = {0};
    bool is_pod_level = value_member_count(value_field(spec, "resources")) > 0;
    if (is_pod_level)
        add_resources(arena, &qos, value_field(spec, "resources"));
    for (size_t i = 0; !is_pod_level && i < COUNT_OF(lists); i++)
        for (size_t j = 0; j < value_item_count(lists[i]); j++)
            add_resources(arena, &qos, value_field(lists[i].items[j], "resources"));
    return !qos.has_resources ? "BestEffort" : qos.is_burstable ? "Burstable" : "Guaranteed";
}

static Value pod(Arena *arena, Value object) {
    return defaults_put(arena, object, "status",
                        MAP_OF(arena, TEXT("phase", "Pending"),
                               TEXT("qosClass", qos_class(arena, value_field(object, "spec")))));
}

// ---- Services ----

static Value with_node_ports(Arena *arena, Value spec) {
    ListEdit ports = {arena, value_field(spec, "ports")};
    int64_t next = FIRST_NODE_PORT;
    for (size_t i = 0; i < value_item_count(ports.original); i++)
        edit_item(&ports, i,
                  defaults_fill(arena, ports.original.items[i], "nodePort", value_int(next++)));
    return defaults_put(arena, spec, "ports", edit_list_result(&ports));
}

static Value with_addresses(Arena *arena, Value spec) {
    spec = defaults_fill(arena, spec, "clusterIP", value_cstr(PLACEHOLDER_CLUSTER_IP));
    Value address = value_field(spec, "clusterIP"), v4 = value_cstr("IPv4"),
          v6 = value_cstr("IPv6");
    spec = defaults_fill(arena, spec, "clusterIPs", LIST_OF(arena, address));
    if (str_is(value_str(address), "None") && !value_is_set(value_field(spec, "selector")))
        spec = defaults_fill(arena, spec, "ipFamilyPolicy", value_cstr("RequireDualStack"));
    spec = defaults_fill(arena, spec, "ipFamilyPolicy", value_cstr("SingleStack"));
    if (str_is(value_text(spec, "ipFamilyPolicy"), "RequireDualStack"))
        return defaults_fill(arena, spec, "ipFamilies", LIST_OF(arena, v4, v6));
    return defaults_fill(arena, spec, "ipFamilies",
                         LIST_OF(arena, str_contains(value_str(address), STR(":")) ? v6 : v4));
}

static Value allocate(Arena *arena, Value spec) {
    Str type = value_text(spec, "type");
    if (str_is(type, "ExternalName"))
        return spec;
    spec = with_addresses(arena, spec);
    if (str_is(type, "NodePort") ||
        value_is_true(value_field(spec, "allocateLoadBalancerNodePorts")))
        spec = with_node_ports(arena, spec);
    if (str_is(type, "LoadBalancer") && str_is(value_text(spec, "externalTrafficPolicy"), "Local"))
        spec = defaults_fill(arena, spec, "healthCheckNodePort", value_int(FIRST_NODE_PORT + 1000));
    return spec;
}

static Value service(Arena *arena, Value object) {
    return defaults_at(arena, object, "spec", allocate);
}

static Value service_update(Arena *arena, Value object, Value stored) {
    if (!str_is(value_text(object, "spec.type"), "ExternalName"))
        object =
            defaults_fill(arena, object, "spec.clusterIP", value_path(stored, "spec.clusterIP"));
    return service(arena, object);
}

// ---- Others ----

static Value job(Arena *arena, Value object) {
    if (value_is_true(value_path(object, "spec.manualSelector")))
        return object;
    Value labels = fill_job_labels(arena, value_path(object, "metadata.name"));
    // When a Job's labels default to those of its template, the API server holds both in one map,
    // so a label added to the template appears on the Job too.
    Value own = object_labels(object);
    if (value_is_set(own) && value_same(own, value_path(object, "spec.template.metadata.labels")))
        object = defaults_fill_members(arena, object, "metadata.labels", labels);
    object = defaults_fill_members(arena, object, "spec.template.metadata.labels", labels);
    return defaults_fill_members(arena, object, "spec.selector.matchLabels",
                                 MAP_OF(arena, TEXT(JOB_UID_LABEL, PLACEHOLDER_UID)));
}

static Value daemon_set(Arena *arena, Value object) {
    const Str key = STR("deprecated.daemonset.template.generation");
    Value annotations = value_path(object, "metadata.annotations");
    if (!str_is(value_str(value_get(annotations, key)), "0"))
        return object;
    return defaults_put(arena, object, "metadata.annotations",
                        value_with(arena, annotations, key, value_cstr("1")));
}

static Value namespace_object(Arena *arena, Value object) {
    Value label = MAP_OF(arena, FIELD(NAMESPACE_NAME_LABEL, value_path(object, "metadata.name")));
    object = defaults_fill_members(arena, object, "metadata.labels", label);
    object = fill_include(arena, object, "spec.finalizers", "kubernetes");
    return defaults_put(arena, object, "status.phase", value_cstr("Active"));
}

static Value namespace_update(Arena *arena, Value object, Value stored) {
    return defaults_put(arena, object, "spec.finalizers", value_path(stored, "spec.finalizers"));
}

// A kind that is not listed has no status subresource and no generation.
#define STATUS .owns_status = true
#define GENERATIONS .counts_generations = true
static const struct {
    const char *resource;
    StorageStrategy rules;
} kinds[] = {
    {"apiservices", {STATUS}},
    {"certificatesigningrequests", {STATUS}},
    {"cronjobs", {STATUS, GENERATIONS}},
    {"customresourcedefinitions", {GENERATIONS}},
    {"daemonsets", {STATUS, GENERATIONS, .create = daemon_set}},
    {"deployments", {STATUS, GENERATIONS}},
    {"deviceclasses", {GENERATIONS}},
    {"endpointslices", {GENERATIONS}},
    {"flowschemas", {STATUS, GENERATIONS}},
    {"horizontalpodautoscalers", {STATUS}},
    {"ingressclasses", {GENERATIONS}},
    {"ingresses", {STATUS, GENERATIONS}},
    {"jobs", {STATUS, GENERATIONS, .create = job}},
    {"mutatingwebhookconfigurations", {GENERATIONS}},
    {"namespaces", {STATUS, .create = namespace_object, .update = namespace_update}},
    {"networkpolicies", {GENERATIONS}},
    {"persistentvolumeclaims", {STATUS, .create = claim}},
    {"persistentvolumes", {STATUS, .create = pending}},
    {"poddisruptionbudgets", {STATUS, GENERATIONS}},
    {"pods", {STATUS, GENERATIONS, .create = pod}},
    {"podtemplates", {GENERATIONS}},
    {"priorityclasses", {GENERATIONS}},
    {"prioritylevelconfigurations", {STATUS, GENERATIONS}},
    {"replicasets", {STATUS, GENERATIONS}},
    {"replicationcontrollers", {STATUS, GENERATIONS}},
    {"resourceclaims", {STATUS}},
    {"resourcequotas", {STATUS}},
    {"resourceslices", {GENERATIONS}},
    {"services", {STATUS, .create = service, .update = service_update}},
    {"statefulsets", {STATUS, GENERATIONS}},
    {"validatingwebhookconfigurations", {GENERATIONS}},
    {"volumeattachments", {STATUS}},
};

StorageStrategy storage_strategy(const StorageContext *storage) {
    KindInfo builtin;
    if (!kinds_builtin(storage->kind, &builtin))
        return (StorageStrategy){.owns_status = schema_has_status(storage->schema), GENERATIONS};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (str_is(builtin.resource, kinds[i].resource))
            return kinds[i].rules;
    return (StorageStrategy){0};
}
