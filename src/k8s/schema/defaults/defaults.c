#include "k8s/schema/defaults/defaults.h"

#include "k8s/schema/edit.h"
#include "k8s/well_known.h"

static bool has(Value object, const char *path) {
    return value_is_set(value_path(object, path));
}

static bool is(Value object, const char *path, const char *text) {
    return str_is(value_text(object, path), text);
}

Value defaults_put(Arena *arena, Value object, const char *path, Value value) {
    return value_same(value_path(object, path), value)
               ? object
               : value_with_path(arena, object, path, value);
}

Value defaults_fill(Arena *arena, Value object, const char *path, Value value) {
    return has(object, path) || !value_exists(value) ? object
                                                     : defaults_put(arena, object, path, value);
}

static Value fill_text(Arena *arena, Value object, const char *path, const char *text) {
    return defaults_fill(arena, object, path, value_cstr(text));
}

Value defaults_at(Arena *arena, Value object, const char *path, Value (*rule)(Arena *, Value)) {
    Value inner = value_path(object, path);
    return value_is_set(inner) ? defaults_put(arena, object, path, rule(arena, inner)) : object;
}

Value defaults_each(Arena *arena, Value object, const char *path, Value (*rule)(Arena *, Value)) {
    ListEdit edit = {arena, value_path(object, path)};
    for (size_t i = 0; i < value_item_count(edit.original); i++)
        edit_item(&edit, i, rule(arena, edit.original.items[i]));
    return defaults_put(arena, object, path, edit_list_result(&edit));
}

Value defaults_fill_members(Arena *arena, Value object, const char *path, Value source) {
    MapEdit edit = {arena, value_path(object, path)};
    for (size_t i = 0; i < value_member_count(source); i++) {
        Member member = source.members[i];
        if (!value_exists(value_find(edit.original, member.key)))
            edit_member(&edit, member.key, NO_VALUE, member.value);
    }
    return defaults_put(arena, object, path, edit_map_result(&edit));
}

static Value rolling_update(Arena *arena, Value strategy, Value unavailable, Value surge) {
    if (!is(strategy, "type", "RollingUpdate"))
        return strategy;
    strategy = defaults_fill(arena, strategy, "rollingUpdate.maxUnavailable", unavailable);
    return defaults_fill(arena, strategy, "rollingUpdate.maxSurge", surge);
}

static Value deployment_strategy(Arena *arena, Value strategy) {
    return rolling_update(arena, strategy, value_cstr("25%"), value_cstr("25%"));
}

static Value daemon_set_strategy(Arena *arena, Value strategy) {
    return rolling_update(arena, strategy, value_int(1), value_int(0));
}

static Value stateful_set_strategy(Arena *arena, Value strategy) {
    // A strategy that has a type but no rollingUpdate gets no rollingUpdate.
    bool has_settings = !has(strategy, "type") || has(strategy, "rollingUpdate");
    strategy = fill_text(arena, strategy, "type", "RollingUpdate");
    if (!has_settings || !is(strategy, "type", "RollingUpdate"))
        return strategy;
    return defaults_fill(arena, strategy, "rollingUpdate.partition", value_int(0));
}

// This is not a rule of JobSpec, because a CronJob's job template gets none of these defaults.
static Value job_spec(Arena *arena, Value spec) {
    if (!has(spec, "parallelism"))
        spec = defaults_fill(arena, spec, "completions", value_int(1));
    spec = defaults_fill(arena, spec, "parallelism", value_int(1));
    spec = defaults_fill(arena, spec, "backoffLimit",
                         value_int(has(spec, "backoffLimitPerIndex") ? INT32_MAX : 6));
    spec = fill_text(arena, spec, "completionMode", "NonIndexed");
    spec = defaults_fill(arena, spec, "suspend", value_bool(false));
    spec = defaults_fill(arena, spec, "manualSelector", value_bool(false));
    return fill_text(arena, spec, "podReplacementPolicy",
                     has(spec, "podFailurePolicy") ? "Failed" : "TerminatingOrFailed");
}

static Value job(Arena *arena, Value object) {
    Value labels = value_path(object, "spec.template.metadata.labels");
    object = defaults_fill(arena, object, "metadata.labels", labels);
    return defaults_at(arena, object, "spec", job_spec);
}

static Value replication_controller(Arena *arena, Value object) {
    Value labels = value_path(object, "spec.template.metadata.labels");
    object = defaults_fill(arena, object, "metadata.labels", labels);
    return defaults_fill(arena, object, "spec.selector", labels);
}

static Value service_port(Arena *arena, Value port) {
    Value target = value_field(port, "targetPort");
    bool is_unset = value_equal(target, value_int(0)) || value_equal(target, value_cstr(""));
    return is_unset ? defaults_put(arena, port, "targetPort", value_field(port, "port")) : port;
}

static Value service_spec(Arena *arena, Value spec) {
    if (is(spec, "sessionAffinity", "None"))
        spec = defaults_put(arena, spec, "sessionAffinityConfig", NO_VALUE);
    if (is(spec, "sessionAffinity", "ClientIP"))
        spec = defaults_fill(arena, spec, "sessionAffinityConfig.clientIP.timeoutSeconds",
                             value_int(3 * 60 * 60));
    bool is_balanced = is(spec, "type", "LoadBalancer"), is_plain = is(spec, "type", "ClusterIP");
    bool has_node_ports = is_balanced || is(spec, "type", "NodePort");
    if (has_node_ports || (is_plain && has(spec, "externalIPs")))
        spec = fill_text(arena, spec, "externalTrafficPolicy", "Cluster");
    if (has_node_ports || is_plain)
        spec = fill_text(arena, spec, "internalTrafficPolicy", "Cluster");
    if (is_balanced)
        spec = defaults_fill(arena, spec, "allocateLoadBalancerNodePorts", value_bool(true));
    return spec;
}

static Value balancer_ingress(Arena *arena, Value ingress) {
    return has(ingress, "ip") ? fill_text(arena, ingress, "ipMode", "VIP") : ingress;
}

static Value service(Arena *arena, Value object) {
    if (!is(object, "spec.type", "LoadBalancer"))
        return object;
    return defaults_each(arena, object, "status.loadBalancer.ingress", balancer_ingress);
}

static Value namespace_label(Arena *arena, Value object) {
    const Str label = STR(NAMESPACE_NAME_LABEL);
    Value name = value_path(object, "metadata.name"),
          labels = value_path(object, "metadata.labels");
    if (!value_is_set(name) || value_equal(value_get(labels, label), name))
        return object;
    return defaults_put(arena, object, "metadata.labels", value_with(arena, labels, label, name));
}

// These are not constant defaults of PersistentVolumeSpec, because a VolumeAttachment has that type
// too and gets none of them.
static Value persistent_volume(Arena *arena, Value volume) {
    volume = fill_text(arena, volume, "spec.persistentVolumeReclaimPolicy", "Retain");
    return fill_text(arena, volume, "spec.volumeMode", "Filesystem");
}

static Value node_status(Arena *arena, Value status) {
    return defaults_fill(arena, status, "allocatable", value_field(status, "capacity"));
}

static Value limit_range_item(Arena *arena, Value item) {
    if (!is(item, "type", "Container"))
        return item;
    item = defaults_fill_members(arena, item, "default", value_field(item, "max"));
    item = defaults_fill_members(arena, item, "defaultRequest", value_field(item, "default"));
    return defaults_fill_members(arena, item, "defaultRequest", value_field(item, "min"));
}

static Value rbac_subject(Arena *arena, Value subject) {
    if (!is(subject, "kind", "User") && !is(subject, "kind", "Group"))
        return subject;
    return fill_text(arena, subject, "apiGroup", "rbac.authorization.k8s.io");
}

static Value network_policy_spec(Arena *arena, Value spec) {
    if (has(spec, "policyTypes"))
        return spec;
    Value egress = has(spec, "egress") ? value_cstr("Egress") : NO_VALUE;
    return defaults_put(arena, spec, "policyTypes", LIST_OF(arena, value_cstr("Ingress"), egress));
}

static Value scaling_policy(Arena *arena, const char *type, int64_t amount) {
    return MAP_OF(arena, FIELD("type", value_cstr(type)), FIELD("value", value_int(amount)),
                  FIELD("periodSeconds", value_int(15)));
}

static Value autoscaler_behavior(Arena *arena, Value behavior) {
    Value doubling = scaling_policy(arena, "Percent", 100);
    behavior = defaults_fill(arena, behavior, "scaleUp.stabilizationWindowSeconds", value_int(0));
    behavior = fill_text(arena, behavior, "scaleUp.selectPolicy", "Max");
    behavior = defaults_fill(arena, behavior, "scaleUp.policies",
                             LIST_OF(arena, scaling_policy(arena, "Pods", 4), doubling));
    behavior = fill_text(arena, behavior, "scaleDown.selectPolicy", "Max");
    return defaults_fill(arena, behavior, "scaleDown.policies", LIST_OF(arena, doubling));
}

static Value device_request(Arena *arena, Value request) {
    if (!is(request, "allocationMode", "ExactCount"))
        return request;
    return defaults_fill(arena, request, "count", value_int(1));
}

static Value definition_names(Arena *arena, Value names) {
    Str kind = value_text(names, "kind");
    if (kind.len == 0)
        return names;
    names = defaults_fill(arena, names, "singular", value_string(str_lower(arena, kind)));
    return defaults_fill(arena, names, "listKind",
                         value_string(str_concat(arena, kind, STR("List"))));
}

static Value custom_resource_definition(Arena *arena, Value crd) {
    crd = defaults_at(arena, crd, "spec.names", definition_names);
    Value versions = value_path(crd, "spec.versions");
    if (value_item_count(value_path(crd, "status.storedVersions")) > 0)
        return crd;
    for (size_t i = 0; i < value_item_count(versions); i++) {
        if (value_is_true(value_field(versions.items[i], "storage")))
            return defaults_put(arena, crd, "status.storedVersions",
                                LIST_OF(arena, value_field(versions.items[i], "name")));
    }
    return crd;
}

static const DefaultsRule rules[] = {
    {"apiextensions.v1.CustomResourceDefinition", custom_resource_definition},
    {"apps.v1.DaemonSetUpdateStrategy", daemon_set_strategy},
    {"apps.v1.DeploymentStrategy", deployment_strategy},
    {"apps.v1.StatefulSetUpdateStrategy", stateful_set_strategy},
    {"autoscaling.v2.HorizontalPodAutoscalerBehavior", autoscaler_behavior},
    {"batch.v1.Job", job},
    {"core.v1.Container", defaults_container},
    {"core.v1.EphemeralContainer", defaults_container},
    {"core.v1.LimitRangeItem", limit_range_item},
    {"core.v1.Namespace", namespace_label},
    {"core.v1.NodeStatus", node_status},
    {"core.v1.PersistentVolume", persistent_volume},
    {"core.v1.Pod", defaults_pod, .reads = "spec"},
    {"core.v1.ReplicationController", replication_controller},
    {"core.v1.Service", service},
    {"core.v1.ServicePort", service_port},
    {"core.v1.ServiceSpec", service_spec},
    {"core.v1.Volume", defaults_volume},
    {"networking.v1.NetworkPolicySpec", network_policy_spec},
    {"rbac.v1.Subject", rbac_subject},
    {"resource.v1.DeviceSubRequest", device_request},
    {"resource.v1.ExactDeviceRequest", device_request},
};

const DefaultsRule *defaults_rule_for(Str type) {
    return defaults_find_rule(rules, COUNT_OF(rules), type);
}

const DefaultsRule *defaults_find_rule(const DefaultsRule *table, size_t count, Str type) {
    for (size_t i = 0; i < count; i++) {
        if (str_is(type, table[i].type))
            return &table[i];
    }
    return NULL;
}
