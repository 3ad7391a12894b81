#include "doctor/samples/minimal_object.h"

#include "data/build.h"
#include "data/yaml.h"

#define MAX_SCHEMA_DEPTH 16
#define MAX_VALUES 2000
#define MAX_TEXT_LENGTH 256

// Meets the restricted Pod Security Standard, which is enforced before validating webhooks run.
#define POD_SPEC(more)                                                                             \
    "{" more "securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}, "     \
    "containers: [{name: probe, image: 'registry.k8s.io/pause:3.10', "                             \
    "resources: {requests: {cpu: 10m, memory: 16Mi}, limits: {cpu: 10m, memory: 16Mi}}, "          \
    "securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}]}"
#define TEMPLATE "template: {metadata: {labels: {app: usher-doctor-probe}}, spec: " POD_SPEC("") "}"
#define WORKLOAD "spec: {selector: {matchLabels: {app: usher-doctor-probe}}, " TEMPLATE "}"
#define JOB_SPEC "spec: {template: {spec: " POD_SPEC("restartPolicy: Never, ") "}}"
#define ROLE_REF "roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}"

// clang-format off
static const struct {
    const char *group, *kind, *yaml;
} minimal_objects[] = {
    {"", "Pod", "spec: " POD_SPEC("")},
    {"", "ConfigMap", "data: {probe: 'true'}"},
    {"apps", "Deployment", WORKLOAD},
    {"apps", "StatefulSet", WORKLOAD},
    {"apps", "DaemonSet", WORKLOAD},
    {"apps", "ReplicaSet", WORKLOAD},
    {"batch", "Job", JOB_SPEC},
    {"batch", "CronJob", "spec: {schedule: '0 0 1 1 *', jobTemplate: {" JOB_SPEC "}}"},
    {"", "Service", "spec: {clusterIP: None, ports: [{port: 80}]}"},
    {"", "ServiceAccount", "{}"},
    {"", "Secret", "type: Opaque"},
    {"", "Namespace", "{}"},
    {"networking.k8s.io", "Ingress",
     "spec: {defaultBackend: {service: {name: usher-doctor-probe, port: {number: 80}}}}"},
    {"networking.k8s.io", "NetworkPolicy", "spec: {podSelector: {}}"},
    {"", "PersistentVolumeClaim",
     "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"},
    {"", "PersistentVolume",
     "spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /missing}}"},
    {"", "ReplicationController", "spec: {" TEMPLATE "}"},
    {"", "PodTemplate", TEMPLATE},
    {"", "LimitRange", "spec: {limits: []}"},
    {"", "ResourceQuota", "{}"},
    {"", "Endpoints", "{}"},
    {"", "Node", "{}"},
    {"discovery.k8s.io", "EndpointSlice", "{addressType: IPv4, endpoints: []}"},
    {"policy", "PodDisruptionBudget", "spec: {maxUnavailable: 1}"},
    {"autoscaling", "HorizontalPodAutoscaler", "spec: {maxReplicas: 1, scaleTargetRef: "
     "{apiVersion: apps/v1, kind: Deployment, name: usher-doctor-probe}}"},
    {"coordination.k8s.io", "Lease", "spec: {}"},
    {"rbac.authorization.k8s.io", "Role", "rules: []"},
    {"rbac.authorization.k8s.io", "ClusterRole", "rules: []"},
    {"rbac.authorization.k8s.io", "RoleBinding", ROLE_REF},
    {"rbac.authorization.k8s.io", "ClusterRoleBinding", ROLE_REF},
    {"scheduling.k8s.io", "PriorityClass", "value: 0"},
    {"storage.k8s.io", "StorageClass", "provisioner: usher.internal/probe"},
    {"networking.k8s.io", "IngressClass", "spec: {controller: usher.internal/probe}"},
};
// clang-format on

size_t minimal_object_rank(Gvk gvk) {
    for (size_t i = 0; i < COUNT_OF(minimal_objects); i++)
        if (str_is(gvk.kind, minimal_objects[i].kind) &&
            str_is(gvk.group, minimal_objects[i].group))
            return i;
    return MINIMAL_OBJECT_UNKNOWN;
}

Value minimal_object_of_kind(Arena *arena, Gvk gvk) {
    size_t rank = minimal_object_rank(gvk);
    if (rank == MINIMAL_OBJECT_UNKNOWN)
        return NO_VALUE;
    Source source = {STR("minimal object"), str_from(minimal_objects[rank].yaml)};
    Node body;
    Diag unused = {0};
    return yaml_parse(arena, (Span){&source, 0, source.text.len}, &body, &unused) ? body.value
                                                                                  : NO_VALUE;
}

typedef struct {
    Arena *arena;
    size_t made; // values made so far, which is limited because nested minItems multiply
} Filler;

static Value fill(Filler *filler, Value schema, unsigned depth);

static size_t bound(Value schema, const char *name, size_t fallback) {
    Value value = value_field(schema, name);
    return value.kind == VALUE_INT && value.integer >= 0 ? (size_t)value.integer : fallback;
}

static Value fill_string(Arena *arena, Value schema) {
    static const char *const formats[][2] = {
        {"date-time", "2020-01-01T00:00:00Z"},
        {"date", "2020-01-01"},
        {"duration", "1s"},
        {"byte", "cHJvYmU="},
        {"ipv4", "192.0.2.1"},
        {"ipv6", "2001:db8::1"},
        {"cidr", "192.0.2.0/24"},
        {"uri", "https://probe.invalid"},
        {"email", "probe@probe.invalid"},
        {"uuid", "00000000-0000-4000-8000-000000000000"},
    };
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (str_is(value_text(schema, "format"), formats[i][0]))
            return value_cstr(formats[i][1]);
    Buf text = buf_in(arena);
    buf_add(&text, str_slice(STR("probe"), 0, bound(schema, "maxLength", SIZE_MAX)));
    size_t least = size_min(bound(schema, "minLength", 0), MAX_TEXT_LENGTH);
    buf_add_repeat(&text, 'e', least > text.len ? least - text.len : 0);
    return value_string(buf_str(&text));
}

static Value fill_number(Value schema) {
    Value least = value_field(schema, "minimum"), most = value_field(schema, "maximum");
    if (least.kind == VALUE_INT && least.integer < INT64_MAX)
        return value_int(least.integer + value_is_true(value_field(schema, "exclusiveMinimum")));
    if (value_is_number(least))
        return least;
    return value_is_number(most) && value_compare_numbers(most, value_int(1)) < 0 ? most
                                                                                  : value_int(1);
}

static Value fill_object(Filler *filler, Value schema, unsigned depth) {
    MapBuilder object = {.arena = filler->arena};
    Value properties = value_field(schema, "properties");
    const Value lists[] = {value_field(schema, "required"),
                           value_field(value_at(value_field(schema, "oneOf"), 0), "required"),
                           value_field(value_at(value_field(schema, "anyOf"), 0), "required"),
                           // Few schemas require a spec, but most webhooks assume one.
                           depth == 0 && value_exists(value_field(properties, "spec"))
                               ? LIST_OF(filler->arena, value_cstr("spec"))
                               : NO_VALUE};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (size_t j = 0; j < value_item_count(lists[i]); j++)
            map_put(&object, lists[i].items[j],
                    fill(filler, value_find(properties, lists[i].items[j]), depth + 1));
    return map_finish(&object);
}

static Value fill(Filler *filler, Value schema, unsigned depth) {
    Str type = value_text(schema, "type");
    if (depth > MAX_SCHEMA_DEPTH || ++filler->made > MAX_VALUES)
        return NO_VALUE;
    if (depth > 0 && value_exists(value_field(schema, "default")) && !str_is(type, "object"))
        return value_field(schema, "default");
    if (value_item_count(value_field(schema, "enum")))
        return value_at(value_field(schema, "enum"), 0);
    if (str_is(type, "string"))
        return fill_string(filler->arena, schema);
    if (str_is(type, "integer") || str_is(type, "number") ||
        value_is_true(value_field(schema, "x-kubernetes-int-or-string")))
        return fill_number(schema);
    if (str_is(type, "boolean"))
        return value_bool(false);
    if (!str_is(type, "array"))
        return fill_object(filler, schema, depth);
    ListBuilder items = {.arena = filler->arena};
    for (size_t left = bound(schema, "minItems", 0); left > 0 && filler->made < MAX_VALUES;
         left--) {
        Value item = fill(filler, value_field(schema, "items"), depth + 1);
        if (!value_exists(item))
            break;
        list_add(&items, item);
    }
    return list_finish(&items);
}

Value minimal_object_of_schema(Arena *arena, Value schema) {
    return fill(&(Filler){arena}, schema, 0);
}
