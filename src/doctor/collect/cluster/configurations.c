// doctor/collect/cluster/configurations.c: lists the webhook configurations, CRDs and in-tree
// policies, and reads general facts about the cluster.
#include "base/suggest.h"
#include "data/build.h"
#include "doctor/collect/steps.h"
#include "doctor/evidence/webhook.h"
#include "k8s/well_known.h"
#include "policy/dialect/native/native.h"

#define NODES_TO_READ 10
// A CRD can be a megabyte in size, so they are listed in small pages.
#define CRDS_IN_A_PAGE 100

static Value without_schemas(Arena *scratch, Value crd) {
    Value versions = value_path(crd, "spec.versions");
    ListBuilder bare = {.arena = scratch};
    for (size_t i = 0; i < value_item_count(versions); i++)
        list_add(&bare, value_with(scratch, versions.items[i], STR("schema"), NO_VALUE));
    Value annotations = value_with(scratch, value_path(crd, "metadata.annotations"),
                                   STR(LAST_APPLIED_ANNOTATION), NO_VALUE);
    crd = value_with_path(scratch, crd, "metadata.annotations", annotations);
    return value_with_path(scratch, crd, "spec.versions", list_finish(&bare));
}

void collect_configurations(DoctorCollector *collector) {
    DoctorEvidence *evidence = collector->evidence;
    for (AdmissionPhase phase = 0; phase < ADMISSION_PHASE_COUNT; phase++) {
        KubeListOptions all = {kube_target(ADMISSION_API_GROUP "/v1",
                                           admission_phases[phase].configuration_resource, STR(""),
                                           STR(""))};
        kube_fetch_list(collector->group, collector->arena, &all, &evidence->configurations[phase],
                        NULL, NULL);
    }
}

void collect_crds(DoctorCollector *collector) {
    KubeListOptions crds = {
        kube_target("apiextensions.k8s.io/v1", "customresourcedefinitions", STR(""), STR("")),
        .page_size = CRDS_IN_A_PAGE, .transform = without_schemas};
    kube_fetch_list(collector->group, collector->arena, &crds, &collector->evidence->crds, NULL,
                    NULL);
}

// ---- The cluster ----

static void list_policies(DoctorCollector *collector, PolicyKind kind, bool is_binding,
                          KubeFetched *out) {
    const char *resource = policy_document_type(&native_dialect, kind, is_binding)->resource;
    const KindInfo *served;
    out->fetch = evidence_find_resource(collector->arena, collector->evidence, ADMISSION_API_GROUP,
                                        resource, &served);
    if (served)
        kube_fetch_list(collector->group, collector->arena,
                        &(KubeListOptions){kube_target_of_kind(served, STR(""), STR(""))}, out,
                        NULL, NULL);
}

void collect_policy_lists(DoctorCollector *collector) {
    for (PolicyKind kind = 0; kind < POLICY_ADMISSION_KIND_COUNT; kind++) {
        list_policies(collector, kind, false, &collector->evidence->policy_lists[kind]);
        list_policies(collector, kind, true, &collector->evidence->binding_lists[kind]);
    }
}

static void on_discovered(void *data, const KubeDiscovery *discovery, const Diag *error) {
    DoctorCollector *collector = data;
    DoctorEvidence *evidence = collector->evidence;
    if (discovery)
        evidence->discovery = *discovery;
    evidence->discovered =
        discovery ? (KubeFetchStatus){KUBE_FETCH_OK}
                  : kube_fetch_failed(str_format(collector->arena, "discovery failed: %s",
                                                 error ? error->message : "no answer"));
    collect_policy_lists(collector);
    kube_group_release(collector->group);
}

// Every user may read /version, so a failure here means that the cluster is unreachable or the
// credentials are refused.
static void on_version(void *data, const KubeReply *reply) {
    DoctorCollector *collector = data;
    if (reply->status == 0 || reply->status == 401)
        collector->failure = reply->error;
    collector->evidence->version = reply->json;
}

void collect_version(DoctorCollector *collector) {
    kube_group_send(collector->group, collector->arena, &(KubeRequest){.path = STR("/version")},
                    on_version, collector);
}

static void on_user(void *out, const KubeReply *reply) {
    *(Value *)out = value_path(reply->json, "status.userInfo");
}

static void index_namespaces(void *data) {
    DoctorCollector *collector = data;
    Value all = collector->evidence->namespaces.value;
    MapBuilder index = {.arena = collector->arena};
    for (size_t i = 0; i < value_item_count(all); i++)
        map_put(&index, value_string(object_name(all.items[i])), all.items[i]);
    collector->evidence->namespace_index = map_finish(&index);
}

static Value without_images(Arena *scratch, Value node) {
    return value_with_path(scratch, node, "status.images", NO_VALUE);
}

void collect_cluster_info(DoctorCollector *collector) {
    Arena *arena = collector->arena;
    DoctorEvidence *evidence = collector->evidence;
    collect_version(collector);
    if (kube_discover(collector->client, arena, STR(""), on_discovered, collector))
        kube_group_hold(collector->group);
    kube_fetch_list(collector->group, collector->arena,
                    &(KubeListOptions){kube_target("v1", "namespaces", STR(""), STR(""))},
                    &evidence->namespaces, index_namespaces, collector);
    KubeListOptions nodes = {kube_target("v1", "nodes", STR(""), STR("")), .limit = NODES_TO_READ,
                             .transform = without_images};
    kube_fetch_list(collector->group, collector->arena, &nodes, &evidence->nodes, NULL, NULL);
}

void collect_user(DoctorCollector *collector) {
    Arena *arena = collector->arena;
    KubeRequest who = kube_create(
        arena, kube_target("authentication.k8s.io/v1", "selfsubjectreviews", STR(""), STR("")),
        MAP_OF(arena, FIELD("apiVersion", value_cstr("authentication.k8s.io/v1")),
               FIELD("kind", value_cstr("SelfSubjectReview"))));
    kube_group_send(collector->group, collector->arena, &who, on_user, &collector->evidence->user);
}

// ---- Webhooks ----

// Whether the list has an object with the name that the user gave. Its other names become
// suggestions.
static bool has_name(const KubeFetched *list, Suggestion *nearest) {
    for (size_t i = 0; i < value_item_count(list->value); i++) {
        Str name = object_name(list->value.items[i]);
        if (str_eq(name, nearest->wrong))
            return true;
        suggest_offer(nearest, name);
    }
    return false;
}

// The first failure among the lists in which a name can be, or NULL.
static const KubeFetchStatus *first_unread_list(const DoctorEvidence *evidence) {
    for (AdmissionPhase phase = 0; phase < ADMISSION_PHASE_COUNT; phase++) {
        PolicyKind kind = policy_kind_of_phase(phase);
        const KubeFetched *lists[] = {&evidence->configurations[phase],
                                      &evidence->policy_lists[kind],
                                      &evidence->binding_lists[kind]};
        for (size_t i = 0; i < COUNT_OF(lists); i++)
            if (!kube_fetch_answered(lists[i]->fetch))
                return &lists[i]->fetch;
    }
    return kube_fetch_answered(evidence->crds.fetch) ? NULL : &evidence->crds.fetch;
}

static void check_name(DoctorCollector *collector) {
    const DoctorEvidence *evidence = collector->evidence;
    Suggestion nearest = {.wrong = evidence->options.name};
    Diag diag = {0};
    for (AdmissionPhase phase = 0; phase < ADMISSION_PHASE_COUNT; phase++) {
        const KubeFetched *list = &evidence->configurations[phase];
        if (value_exists(value_item_where(list->value, "metadata.name", nearest.wrong)))
            return;
    }
    for (size_t i = 0; i < evidence->webhooks.len; i++) {
        if (evidence->webhooks.items[i].examined)
            return;
        suggest_offer(&nearest, evidence->webhooks.items[i].configuration);
        suggest_offer(&nearest, evidence->webhooks.items[i].name);
    }
    for (PolicyKind kind = 0; kind < POLICY_ADMISSION_KIND_COUNT; kind++)
        if (has_name(&evidence->policy_lists[kind], &nearest) ||
            has_name(&evidence->binding_lists[kind], &nearest))
            return;
    const KubeFetchStatus *unread = first_unread_list(evidence);
    if (!suggest_as_fix(&nearest, &diag))
        diag_set_fix(&diag, "run 'usher doctor --verbose' with no name to list them all");
    if (unread)
        diag_set(&diag, NO_SPAN, "cannot find '%.*s', but not all could be read: %.*s",
                 STR_ARG(evidence->options.name), STR_ARG(unread->reason));
    else
        diag_set(&diag, NO_SPAN, "no webhook configuration, webhook or policy is called '%.*s'",
                 STR_ARG(evidence->options.name));
    collector->failure = diag;
}

static void check_namespace(DoctorCollector *collector) {
    const DoctorEvidence *evidence = collector->evidence;
    Suggestion nearest = {.wrong = evidence->options.namespace_name};
    if (evidence->namespaces.fetch.state != KUBE_FETCH_OK ||
        value_exists(evidence_namespace(evidence, nearest.wrong)))
        return;
    for (size_t i = 0; i < value_member_count(evidence->namespace_index); i++)
        suggest_offer(&nearest, value_str(evidence->namespace_index.members[i].key));
    Diag diag = {0};
    suggest_as_fix(&nearest, &diag);
    diag_set(&diag, NO_SPAN, "there is no namespace '%.*s'", STR_ARG(nearest.wrong));
    collector->failure = diag;
}

static void read_configuration(DoctorCollector *collector, Value parent) {
    DoctorEvidence *evidence = collector->evidence;
    bool is_twin = value_exists(value_field(object_labels(parent), SHADOW_WEBHOOK_LABEL));
    if (is_twin)
        (void)VEC_PUSH(collector->arena, &evidence->leftover_shadows, object_name(parent));
    else if (!doctor_read_webhooks(collector->arena, parent, &evidence->webhooks))
        (void)diag_no_memory(&collector->failure);
}

void collect_webhooks(DoctorCollector *collector) {
    DoctorEvidence *evidence = collector->evidence;
    const KubeFetched *lists[] = {&evidence->configurations[ADMISSION_MUTATING],
                                  &evidence->configurations[ADMISSION_VALIDATING], &evidence->crds};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (size_t j = 0; j < value_item_count(lists[i]->value); j++)
            read_configuration(collector, lists[i]->value.items[j]);
    if (value_exists(evidence->options.expected))
        read_configuration(collector, evidence->options.expected);
    static const DoctorDryRun not_tried = {.fetch.reason = STR_INIT("no dry run was tried")};
    for (size_t i = 0; i < evidence->webhooks.len; i++) {
        DoctorWebhook *webhook = &evidence->webhooks.items[i];
        webhook->dry_run = &not_tried;
        webhook->examined = evidence_asks_about(evidence, webhook->configuration) ||
                            evidence_asks_about(evidence, webhook->name);
    }
    if (evidence->options.name.len)
        check_name(collector);
    if (evidence->options.namespace_name.len && !collector->failure.message[0])
        check_namespace(collector);
}
