#include "k8s/workload.h"

#include "data/build.h"
#include "k8s/object.h"

// Longer chains of owners are cycles, which the API server does not prevent.
#define MAX_OWNERS 4

// A CronJob names a Job after the minute at which it is due, counted from 1970. These bounds are in
// the years 2015 and 2065, which keeps out a date such as 20240131.
#define FIRST_MINUTE "24000000"
#define LAST_MINUTE "50000000"

#define TEMPLATE_HASH_LABEL "pod-template-hash"

// clang-format off
const WorkloadKind workload_kinds[] = {
    {"apps", "Deployment", "deployments", "spec.template", "ReplicaSet", "deployment-controller"},
    {"batch", "CronJob", "cronjobs", "spec.jobTemplate.spec.template", "Job", "cronjob-controller"},
    {"apps", "StatefulSet", "statefulsets", "spec.template", "Pod", "statefulset-controller"},
    {"apps", "DaemonSet", "daemonsets", "spec.template", "Pod", "daemon-set-controller"},
    {"apps", "ReplicaSet", "replicasets", "spec.template", "Pod", "replicaset-controller"},
    {"batch", "Job", "jobs", "spec.template", "Pod", "job-controller"},
    {"", "ReplicationController", "replicationcontrollers", "spec.template", "Pod",
     "replication-controller"},
    {NULL},
};
// clang-format on

const Gvk pod_default_kinds[] = {
    {STR_INIT(""), STR_INIT("v1"), STR_INIT("LimitRange")},
    {STR_INIT(""), STR_INIT("v1"), STR_INIT("ServiceAccount")},
    {STR_INIT("scheduling.k8s.io"), STR_INIT("v1"), STR_INIT("PriorityClass")}};

const WorkloadKind *workload_kind_of(Gvk kind) {
    for (const WorkloadKind *row = workload_kinds; row->kind; row++)
        if (str_is(kind.kind, row->kind) && str_is(kind.group, row->group) &&
            str_is(kind.version, "v1"))
            return row;
    return NULL;
}

const WorkloadKind *workload_owner_kind(const WorkloadKind *kind) {
    for (const WorkloadKind *row = workload_kinds; row->kind; row++)
        if (strcmp(row->creates, kind->kind) == 0)
            return row;
    return NULL;
}

bool workload_can_have_controller(Gvk kind) {
    return kind.group.len == 0
               ? str_is_one_of(kind.kind, "Pod ReplicationController")
               : workload_kind_of(kind) && str_is_one_of(kind.kind, "ReplicaSet Job");
}

static bool has_condition(Value object, Str type) {
    Value condition = value_item_where(value_path(object, "status.conditions"), "type", type);
    return str_is(value_text(condition, "status"), "True");
}

bool workload_is_history(Value object) {
    Str kind = value_text(object, "kind");
    if (workload_controller_of(object).kind.len == 0)
        return false;
    if (str_is(kind, "Job"))
        return has_condition(object, STR("Complete")) || has_condition(object, STR("Failed"));
    return str_is(kind, "ReplicaSet") && value_int_or(value_path(object, "spec.replicas"), 1) == 0;
}

WorkloadRef workload_ref_to(Value object) {
    return (WorkloadRef){.api_version = value_text(object, "apiVersion"),
                         .kind = value_text(object, "kind"),
                         .name = object_name(object),
                         .uid = value_text(object, "metadata.uid")};
}

static bool refers_to(WorkloadRef ref, const char *api_version, const char *kind) {
    return str_is(ref.api_version, api_version) && str_is(ref.kind, kind);
}

WorkloadRef workload_controller_of(Value object) {
    if (!workload_can_have_controller(gvk_of(object)))
        return (WorkloadRef){0};
    Value owners = value_path(object, "metadata.ownerReferences");
    for (size_t i = 0; i < value_item_count(owners); i++) {
        Value item = owners.items[i];
        WorkloadRef owner = {.api_version = value_text(item, "apiVersion"),
                             .kind = value_text(item, "kind"),
                             .name = value_text(item, "name"),
                             .uid = value_text(item, "uid")};
        if (value_is_true(value_field(item, "controller")) && owner.name.len > 0 &&
            !refers_to(owner, "v1", "Node"))
            return owner;
    }
    return (WorkloadRef){0};
}

static bool is_scheduled_minute(Str text) {
    Str rest = text;
    return str_take_digits(&rest, text.len).len == strlen(FIRST_MINUTE) && rest.len == 0 &&
           str_compare(text, STR(FIRST_MINUTE)) >= 0 && str_compare(text, STR(LAST_MINUTE)) < 0;
}

// A Deployment names a ReplicaSet after the hash that it also puts in the labels of the pods.
static WorkloadRef controller_by_name(Value object, WorkloadRef owner) {
    size_t dash = str_find_last_char(owner.name, '-');
    if (dash == STR_NPOS || dash == 0)
        return (WorkloadRef){0};
    Str name = str_slice(owner.name, 0, dash), suffix = str_skip(owner.name, dash + 1);
    Str hash = value_text(object_labels(object), TEMPLATE_HASH_LABEL);
    if (refers_to(owner, "apps/v1", "ReplicaSet") && hash.len > 0 && str_eq(suffix, hash))
        return (WorkloadRef){owner.api_version, STR("Deployment"), name};
    if (refers_to(owner, "batch/v1", "Job") && is_scheduled_minute(suffix))
        return (WorkloadRef){owner.api_version, STR("CronJob"), name};
    return (WorkloadRef){0};
}

WorkloadRef workload_of(Value object, const WorkloadOwners *owners) {
    WorkloadRef workload = workload_controller_of(object);
    for (size_t i = 0; i < MAX_OWNERS && workload.kind.len > 0; i++) {
        WorkloadRef next;
        if (!owners ||
            !owners->controller_of(owners->self, object_namespace(object), workload, &next))
            next = controller_by_name(object, workload);
        if (next.kind.len == 0)
            break;
        workload = next;
    }
    return workload;
}

Value workload_trim(Arena *arena, Value object) {
    WorkloadRef controller = workload_controller_of(object);
    Value owners = NO_VALUE, labels = NO_VALUE;
    if (controller.kind.len > 0) {
        owners =
            LIST_OF(arena, MAP_OF(arena, FIELD("apiVersion", value_string(controller.api_version)),
                                  FIELD("kind", value_string(controller.kind)),
                                  FIELD("name", value_string(controller.name)),
                                  FIELD("uid", value_string(controller.uid)),
                                  FIELD("controller", value_bool(true))));
        labels = MAP_OF(arena, FIELD(TEMPLATE_HASH_LABEL,
                                     value_field(object_labels(object), TEMPLATE_HASH_LABEL)));
    }
    Value metadata =
        MAP_OF(arena, FIELD("name", value_path(object, "metadata.name")),
               FIELD("uid", value_path(object, "metadata.uid")),
               FIELD("labels", value_unless_empty(labels)), FIELD("ownerReferences", owners));
    return MAP_OF(arena, FIELD("apiVersion", value_field(object, "apiVersion")),
                  FIELD("kind", value_field(object, "kind")), FIELD("metadata", metadata));
}

Str workload_ref_text(Arena *arena, WorkloadRef ref) {
    return ref.kind.len ? str_format(arena, "%.*s/%.*s", STR_ARG(ref.kind), STR_ARG(ref.name))
                        : STR("");
}
