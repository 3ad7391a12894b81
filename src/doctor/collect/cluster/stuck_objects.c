// doctor/collect/cluster/stuck_objects.c: finds the workloads that cannot create their pods, and
// the objects that are being deleted and still have finalizers. Their requests become trials.
#include "doctor/collect/steps.h"
#include "doctor/evidence/admitter.h"
#include "doctor/evidence/existing_objects.h"
#include "doctor/evidence/refusal.h"
#include "k8s/name_list.h"
#include "k8s/workload.h"

#define MAX_WORKLOADS_READ 2000
#define MAX_WORKLOADS_TRIED 20
#define MAX_KINDS 64
#define MAX_OBJECTS_READ 500
// A broken conversion webhook can make a list hang.
#define LIST_TIMEOUT_MS 3000

static bool examined_rules_cover(const DoctorEvidence *evidence, const KindInfo *kind,
                                 AdmissionOperation operation, bool by_group) {
    for (size_t i = 0; i < evidence->admitters->len; i++) {
        const DoctorAdmitter *admitter = &evidence->admitters->items[i];
        for (size_t j = 0; admitter->examined && j < admitter->criteria->rules.len; j++) {
            const MatchRule *rule = &admitter->criteria->rules.items[j];
            if (rule_covers(rule, kind, STR(""), 1u << operation) &&
                (!by_group || name_list_has(rule->groups, kind->gvk.group) ||
                 name_list_has(rule->resources, kind->resource)))
                return true;
        }
    }
    return false;
}

// ---- Workloads ----

// Adds an entry, unless there are enough or the workload has one.
static DoctorFailingWorkload *add_failing(DoctorCollector *collector,
                                          DoctorFailingWorkload wanted) {
    DoctorEvidence *evidence = collector->evidence;
    DoctorRefusal refusal = refusal_read(wanted.message);
    Str asked = evidence->options.namespace_name;
    if (evidence->failing_workloads.len == MAX_WORKLOADS_TRIED || refusal.kind <= REFUSAL_OTHER ||
        (asked.len && !str_eq(asked, wanted.namespace_name)))
        return NULL;
    for (size_t i = 0; i < evidence->failing_workloads.len; i++) {
        const DoctorFailingWorkload *other = evidence->failing_workloads.items[i];
        if (str_eq(other->title, wanted.title))
            return NULL;
    }
    DoctorFailingWorkload *failing = ARENA_NEW(collector->arena, DoctorFailingWorkload, 1);
    if (!failing || !VEC_PUSH(collector->arena, &evidence->failing_workloads, failing))
        return NULL;
    *failing = wanted;
    return failing;
}

static void fetch_subject(DoctorCollector *collector, Value event) {
    Value subject = value_field(event, "involvedObject");
    const WorkloadKind *kind = workload_kinds;
    while (kind->kind && !str_is(value_text(subject, "kind"), kind->kind))
        kind++;
    if (!kind->kind || strcmp(kind->creates, "Pod") != 0 ||
        !event_is_current(collector->evidence, event, 0))
        return;
    DoctorFailingWorkload *failing =
        add_failing(collector, (DoctorFailingWorkload){event_subject(collector->arena, event),
                                                       value_text(subject, "namespace"),
                                                       value_text(event, "message")});
    if (failing)
        kube_fetch(collector->group, collector->arena,
                   (KubeTarget){.group = str_from(kind->group),
                                .version = STR("v1"),
                                .resource = str_from(kind->resource),
                                .namespace_name = failing->namespace_name,
                                .name = value_text(subject, "name")},
                   &failing->object, NULL, NULL);
}

static Str replica_failure(Value workload) {
    Value condition =
        value_item_where(value_path(workload, "status.conditions"), "type", STR("ReplicaFailure"));
    return str_is(value_text(condition, "status"), "True") ? value_text(condition, "message")
                                                           : STR("");
}

static Value if_failing(Arena *scratch, Value workload) {
    return replica_failure(workload).len ? kube_without_managed_fields(scratch, workload)
                                         : NO_VALUE;
}

typedef struct {
    DoctorCollector *collector;
    KubeFetched list;
} WorkloadListing;

static void on_workloads(void *data) {
    WorkloadListing *listing = data;
    DoctorCollector *collector = listing->collector;
    if (!kube_fetch_answered(listing->list.fetch))
        collector->evidence->workloads_listed = listing->list.fetch;
    for (size_t i = 0; i < value_item_count(listing->list.value); i++) {
        Value workload = listing->list.value.items[i];
        add_failing(collector,
                    (DoctorFailingWorkload){.title = object_title(collector->arena, workload),
                                            .namespace_name = object_namespace(workload),
                                            .message = replica_failure(workload),
                                            .object = {{KUBE_FETCH_OK}, workload}});
    }
}

void collect_failing_workloads(DoctorCollector *collector) {
    static const char *const resources[] = {"deployments", "replicasets"};
    DoctorEvidence *evidence = collector->evidence;
    evidence->workloads_listed.state = KUBE_FETCH_OK;
    if (evidence->options.read_only ||
        !examined_rules_cover(evidence, &POD_KIND, OPERATION_CREATE, false))
        return;
    for (size_t i = 0; i < value_item_count(evidence->events.value); i++)
        fetch_subject(collector, evidence->events.value.items[i]);
    // Events expire after an hour, while the condition stays.
    for (size_t i = 0; i < COUNT_OF(resources); i++) {
        WorkloadListing *listing = ARENA_NEW(collector->arena, WorkloadListing, 1);
        if (!listing)
            return;
        listing->collector = collector;
        KubeListOptions options = {
            kube_target("apps/v1", resources[i], evidence->options.namespace_name, STR("")),
            .limit = MAX_WORKLOADS_READ, .transform = if_failing};
        kube_fetch_list(collector->group, collector->arena, &options, &listing->list, on_workloads,
                        listing);
    }
}

// ---- Objects that are being deleted ----

static Value if_awaiting_finalizers(Arena *scratch, Value object) {
    (void)scratch;
    return object_is_terminating(object) &&
                   value_item_count(value_path(object, "metadata.finalizers"))
               ? object
               : NO_VALUE;
}

static void list_terminating(DoctorCollector *collector, const KubeResource *served,
                             Str namespace_name) {
    DoctorEvidence *evidence = collector->evidence;
    const KindInfo *kind = &served->info;
    if (evidence->terminating.len == MAX_KINDS || gvk_is_secret(kind->gvk) ||
        str_is_one_of(kind->resource, "events namespaces customresourcedefinitions") ||
        str_is(kind->gvk.group, ADMISSION_API_GROUP) || !kube_resource_has_verb(served, "list") ||
        !kube_resource_has_verb(served, "patch") || !evidence_honours_dry_run(evidence, kind))
        return;
    DoctorExistingKind *listed = ARENA_NEW(collector->arena, DoctorExistingKind, 1);
    if (!listed || !VEC_PUSH(collector->arena, &evidence->terminating, listed))
        return;
    listed->kind = *kind;
    KubeListOptions options = {.target = kube_target_of_kind(kind, namespace_name, STR("")),
                               .limit = MAX_OBJECTS_READ,
                               .timeout_ms = LIST_TIMEOUT_MS,
                               .once = true,
                               .transform = if_awaiting_finalizers};
    kube_fetch_list(collector->group, collector->arena, &options, &listed->objects, NULL, NULL);
}

// The preferred version of a resource, if an examined rule covers updates of any of its versions.
static const KubeResource *if_covered(const DoctorEvidence *evidence, Str group, Str resource,
                                      bool by_group) {
    size_t count;
    const KubeResource *versions =
        kube_discovery_versions(&evidence->discovery, group, resource, &count);
    for (size_t i = 0; i < count; i++)
        if (examined_rules_cover(evidence, &versions[i].info, OPERATION_UPDATE, by_group))
            return &versions[i];
    return NULL;
}

// "Some resources are remaining: pods. has 2 resource instances, cogs.example.com has 1 ..."
static void list_remaining(DoctorCollector *collector, Value namespace_object) {
    Value condition = value_item_where(value_path(namespace_object, "status.conditions"), "type",
                                       STR("NamespaceContentRemaining"));
    Str rest = text_after(value_text(condition, "message"), STR(": "));
    for (Str part, resource, group; str_next_part(&rest, ',', &part);) {
        str_cut(str_trim(part), ' ', &part, &group);
        str_cut(part, '.', &resource, &group);
        const KubeResource *served = if_covered(collector->evidence, group, resource, false);
        if (served)
            list_terminating(collector, served, object_name(namespace_object));
    }
}

void collect_terminating_objects(DoctorCollector *collector) {
    const DoctorEvidence *evidence = collector->evidence;
    if (evidence->options.read_only)
        return;
    Value namespaces = evidence_terminating_namespaces(collector->arena, evidence);
    for (size_t i = 0; i < value_item_count(namespaces); i++)
        list_remaining(collector, namespaces.items[i]);
    // First come the kinds that a rule names, and those to which Kubernetes gives finalizers.
    // Custom resources that only a wildcard covers take the places that are left.
    for (unsigned pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < evidence->discovery.resources.len; i++) {
            const KubeResource *resource = &evidence->discovery.resources.items[i];
            const KindInfo *kind = &resource->info;
            bool is_usual = str_is_one_of(kind->resource, "pods persistentvolumeclaims "
                                                          "persistentvolumes services configmaps");
            if (!resource->preferred || (pass && kind_is_builtin(kind->gvk)))
                continue;
            const KubeResource *first =
                if_covered(evidence, kind->gvk.group, kind->resource, !is_usual);
            const KubeResource *served =
                !pass   ? first
                : first ? NULL
                        : if_covered(evidence, kind->gvk.group, kind->resource, false);
            if (served)
                list_terminating(collector, served, evidence->options.namespace_name);
        }
    }
}
