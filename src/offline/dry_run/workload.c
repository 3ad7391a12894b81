#include "offline/dry_run/workload.h"

#include "k8s/object.h"
#include "k8s/workload.h"
#include "offline/dry_run/fill.h"

// A Job that a CronJob starts is named after the minute at which it was due.
#define PLACEHOLDER_MINUTE "29000000"

typedef struct {
    Arena *arena;
    Value workload;
    Str name; // of the pod's owner
} PodBuilder;

static Value with_labels(const PodBuilder *builder, Value pod, Value labels) {
    return defaults_fill_members(builder->arena, pod, "metadata.labels", labels);
}

static Value for_deployment(const PodBuilder *builder, Value pod) {
    return with_labels(builder, pod,
                       MAP_OF(builder->arena, TEXT("pod-template-hash", PLACEHOLDER_HASH)));
}

// ---- StatefulSets ----

// The volumes of the claim templates come first, and replace any pod volume of the same name.
static Value claim_volumes(const PodBuilder *builder, Value volumes, Str pod_name) {
    Arena *arena = builder->arena;
    Value claims = value_path(builder->workload, "spec.volumeClaimTemplates");
    ListBuilder all = {.arena = arena};
    MapBuilder claimed = {.arena = arena};
    for (size_t i = 0; i < value_item_count(claims); i++) {
        Value name = value_path(claims.items[i], "metadata.name");
        Str claim = str_format(arena, "%.*s-%.*s", STR_ARG(value_str(name)), STR_ARG(pod_name));
        Value source = MAP_OF(arena, FIELD("claimName", value_string(claim)));
        list_add(&all, MAP_OF(arena, FIELD("name", name), FIELD("persistentVolumeClaim", source)));
        map_put(&claimed, value_string(value_str(name)), value_null());
    }
    for (size_t i = 0; i < value_item_count(volumes); i++)
        if (!value_exists(map_find(&claimed, value_string(value_text(volumes.items[i], "name")))))
            list_add(&all, volumes.items[i]);
    return all.len ? list_finish(&all) : NO_VALUE;
}

static Value for_stateful_set(const PodBuilder *builder, Value pod) {
    Arena *arena = builder->arena;
    Value start = value_path(builder->workload, "spec.ordinals.start");
    Str index = str_format(arena, "%lld", (long long)value_int_or(start, 0));
    Value name =
        value_string(str_format(arena, "%.*s-%.*s", STR_ARG(builder->name), STR_ARG(index)));
    Str revision = str_concat(arena, builder->name, STR("-" PLACEHOLDER_HASH));
    pod = with_labels(builder, pod,
                      MAP_OF(arena, FIELD("apps.kubernetes.io/pod-index", value_string(index)),
                             FIELD("controller-revision-hash", value_string(revision)),
                             FIELD("statefulset.kubernetes.io/pod-name", name)));
    pod = defaults_put(arena, pod, "metadata.name", name);
    pod = defaults_put(arena, pod, "spec.hostname", name);
    pod = defaults_put(arena, pod, "spec.subdomain",
                       value_path(builder->workload, "spec.serviceName"));
    return defaults_put(arena, pod, "spec.volumes",
                        claim_volumes(builder, value_path(pod, "spec.volumes"), value_str(name)));
}

// ---- DaemonSets ----

static Value tolerate(Arena *arena, Value pod, const char *condition, const char *effect) {
    Str key = str_format(arena, "node.kubernetes.io/%s", condition);
    if (fill_has_item(value_path(pod, "spec.tolerations"), "key", key))
        return pod;
    return fill_append(arena, pod, "spec.tolerations",
                       MAP_OF(arena, FIELD("key", value_string(key)), TEXT("operator", "Exists"),
                              TEXT("effect", effect)));
}

static Value pin_to_node(Arena *arena, Value pod) {
    Value field = MAP_OF(arena, TEXT("key", "metadata.name"), TEXT("operator", "In"),
                         FIELD("values", LIST_OF(arena, value_cstr("node-" PLACEHOLDER_SUFFIX))));
    return defaults_put(arena, pod,
                        "spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution."
                        "nodeSelectorTerms",
                        LIST_OF(arena, MAP_OF(arena, FIELD("matchFields", LIST_OF(arena, field)))));
}

static Value for_daemon_set(const PodBuilder *builder, Value pod) {
    static const char *const pressures[] = {"disk-pressure", "memory-pressure", "pid-pressure",
                                            "unschedulable"};
    Arena *arena = builder->arena;
    pod =
        tolerate(arena, tolerate(arena, pod, "not-ready", "NoExecute"), "unreachable", "NoExecute");
    for (size_t i = 0; i < COUNT_OF(pressures); i++)
        pod = tolerate(arena, pod, pressures[i], "NoSchedule");
    if (value_is_true(value_path(pod, "spec.hostNetwork")))
        pod = tolerate(arena, pod, "network-unavailable", "NoSchedule");
    return with_labels(builder, pin_to_node(arena, pod),
                       MAP_OF(arena, TEXT("controller-revision-hash", PLACEHOLDER_HASH),
                              TEXT("pod-template-generation", "1")));
}

// ---- Jobs ----

static Value for_job(const PodBuilder *builder, Value pod) {
    return fill_include(builder->arena, pod, "metadata.finalizers",
                        "batch.kubernetes.io/job-tracking");
}

static Value for_cron_job(const PodBuilder *builder, Value pod) {
    Value labels = fill_job_labels(builder->arena, value_string(builder->name));
    return for_job(builder, with_labels(builder, pod, labels));
}

// ---- Any workload ----

// What a kind's controller adds to its pods.
typedef struct {
    const char *kind;
    const char *suffix; // that the name of the pod's owner adds to the workload's name
    Value (*finish)(const PodBuilder *builder, Value pod);
} PodAdditions;

static PodAdditions additions_of(const WorkloadKind *kind) {
    static const PodAdditions rows[] = {
        {"Deployment", "-" PLACEHOLDER_HASH, for_deployment},
        {"StatefulSet", "", for_stateful_set},
        {"DaemonSet", "", for_daemon_set},
        {"Job", "", for_job},
        {"CronJob", "-" PLACEHOLDER_MINUTE, for_cron_job},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (strcmp(rows[i].kind, kind->kind) == 0)
            return rows[i];
    return (PodAdditions){kind->kind, ""};
}

// The kind that owns the pods: a ReplicaSet for a Deployment.
static const WorkloadKind *owner_of_pods(const WorkloadKind *kind) {
    const WorkloadKind *created =
        workload_kind_of((Gvk){str_from(kind->group), STR("v1"), str_from(kind->creates)});
    return created ? created : kind;
}

// A controller takes no name or namespace from the template.
static Value pod_of(Arena *arena, Value template) {
    Value given = value_field(template, "metadata");
    Value metadata = MAP_OF(arena, FIELD("labels", value_field(given, "labels")),
                            FIELD("annotations", value_field(given, "annotations")),
                            FIELD("finalizers", value_field(given, "finalizers")));
    return MAP_OF(arena, TEXT("apiVersion", "v1"), TEXT("kind", "Pod"), FIELD("metadata", metadata),
                  FIELD("spec", value_field(template, "spec")));
}

static Value owned_pod(const PodBuilder *builder, const WorkloadKind *kind) {
    Arena *arena = builder->arena;
    Value owner =
        MAP_OF(arena, FIELD("apiVersion", value_field(builder->workload, "apiVersion")),
               TEXT("kind", owner_of_pods(kind)->kind), FIELD("name", value_string(builder->name)),
               TEXT("uid", PLACEHOLDER_UID), FIELD("controller", value_bool(true)),
               FIELD("blockOwnerDeletion", value_bool(true)));
    Value added = MAP_OF(
        arena, FIELD("generateName", value_string(str_concat(arena, builder->name, STR("-")))),
        FIELD("namespace", value_path(builder->workload, "metadata.namespace")),
        FIELD("ownerReferences", LIST_OF(arena, owner)));
    Value pod = pod_of(arena, value_path(builder->workload, kind->template_path));
    pod = defaults_fill_members(arena, pod, "metadata", added);
    PodAdditions additions = additions_of(kind);
    return additions.finish ? additions.finish(builder, pod) : pod;
}

static Value controller_user(Arena *arena, const char *account) {
    Str name = str_format(arena, "system:serviceaccount:kube-system:%s", account);
    return MAP_OF(arena, FIELD("username", value_string(name)),
                  FIELD("groups", LIST_OF(arena, value_cstr("system:serviceaccounts"),
                                          value_cstr("system:serviceaccounts:kube-system"),
                                          value_cstr("system:authenticated"))));
}

bool workload_pod(Arena *arena, Node written, Value stored, WorkloadPod *out) {
    const WorkloadKind *kind = workload_kind_of(gvk_of(stored));
    if (!kind)
        return false;
    Node template = node_path(written, kind->template_path);
    if (template.value.kind != VALUE_MAP)
        return false;
    Str name = str_concat(arena, object_name(stored), str_from(additions_of(kind).suffix));
    *out = (WorkloadPod){.template = template,
                         .path = kind->template_path,
                         .manifest = pod_of(arena, template.value),
                         .pod = owned_pod(&(PodBuilder){arena, stored, name}, kind),
                         .user_info = controller_user(arena, owner_of_pods(kind)->controller)};
    return true;
}
