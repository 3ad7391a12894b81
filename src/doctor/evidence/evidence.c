#include "doctor/evidence/evidence.h"

#include "data/build.h"

#include "base/number.h"

// A controller keeps retrying a refused write, with at most about this long between attempts. So an
// older Event describes a problem that is over.
#define EVENT_MAX_AGE_SECONDS (20 * 60)

// Minor versions of Kubernetes.
#define CALL_METRIC_SINCE 23
#define FAIL_OPEN_METRIC_SINCE 24

Value evidence_namespace(const DoctorEvidence *evidence, Str name) {
    return value_get(evidence->namespace_index, name);
}

Value evidence_terminating_namespaces(Arena *arena, const DoctorEvidence *evidence) {
    Value all = evidence->namespaces.value;
    Str asked = evidence->options.namespace_name;
    ListBuilder out = {.arena = arena};
    for (size_t i = 0; i < value_item_count(all); i++)
        if (object_is_terminating(all.items[i]) &&
            (!asked.len || str_eq(asked, object_name(all.items[i]))))
            list_add(&out, all.items[i]);
    return list_finish(&out);
}

bool evidence_honours_dry_run(const DoctorEvidence *evidence, const KindInfo *kind) {
    bool is_known = kind_is_builtin(kind->gvk);
    for (size_t i = 0; !is_known && i < value_item_count(evidence->crds.value); i++) {
        Str name = object_name(evidence->crds.value.items[i]);
        is_known = str_take_prefix(&name, kind->resource) && str_take_prefix(&name, STR(".")) &&
                   str_eq(name, kind->gvk.group);
    }
    return is_known;
}

KubeFetchStatus evidence_find_resource(Arena *arena, const DoctorEvidence *evidence,
                                       const char *group, const char *resource,
                                       const KindInfo **out) {
    size_t count;
    const KubeResource *served =
        kube_discovery_versions(&evidence->discovery, str_from(group), str_from(resource), &count);
    *out = served ? &served->info : NULL;
    return served ? (KubeFetchStatus){KUBE_FETCH_OK}
                  : evidence_undiscovered(arena, evidence, (Gvk){str_from(group)});
}

KubeFetchStatus evidence_undiscovered(Arena *arena, const DoctorEvidence *evidence, Gvk gvk) {
    for (size_t i = 0; i < evidence->discovery.unavailable.len; i++) {
        Str api_version = evidence->discovery.unavailable.items[i];
        Gvk failed = gvk_make(api_version, STR(""));
        if (str_eq(failed.group, gvk.group) &&
            (!gvk.version.len || str_eq(failed.version, gvk.version)))
            return discovery_failure(arena, api_version);
    }
    return kube_fetch_answered(evidence->discovered) ? (KubeFetchStatus){KUBE_FETCH_NOT_FOUND}
                                                     : evidence->discovered;
}

KubeFetchStatus discovery_failure(Arena *arena, Str api_version) {
    return kube_fetch_failed(str_format(arena, "discovery of %.*s failed", STR_ARG(api_version)));
}

bool dry_run_hit_conflict(const DoctorDryRun *run) {
    return run->status == 409 && !symptom_denying_webhook(run->message).len;
}

bool dry_run_passed_admission(const DoctorDryRun *run) {
    return run->fetch.state == KUBE_FETCH_OK &&
           (run->ok ||
            (dry_run_hit_conflict(run) && str_has_suffix(run->message, STR("already exists"))));
}

DoctorChain doctor_read_chain(Arena *arena, Str source, Str text) {
    DoctorChain chain = {{KUBE_FETCH_OK}, source};
    Diag diag = {0};
    if (!cert_inspect(arena, (Pem){source, text}, &chain.certs, &diag))
        return (DoctorChain){kube_fetch_failed(str_copy(arena, str_from(diag.message))), source};
    Buf pem = buf_in(arena);
    for (size_t i = 0; i < chain.certs.len; i++)
        buf_add(&pem, chain.certs.items[i].pem);
    chain.pem = buf_str(&pem);
    return chain;
}

Str endpoint_name(Arena *arena, const DoctorEndpoint *endpoint) {
    return endpoint->pod_name.len ? str_concat(arena, STR("pod "), endpoint->pod_name)
                                  : endpoint->address;
}

bool backend_has_pods(const DoctorBackend *backend) {
    return !str_is(value_text(backend->service.value, "spec.type"), "ExternalName") &&
           !(str_is(backend->namespace_name, "default") && str_is(backend->name, "kubernetes"));
}

bool backend_is_on_one_node(const DoctorBackend *backend) {
    for (size_t i = 1; i < backend->ready_count; i++) {
        Str node = backend->endpoints.items[i].node;
        if (!node.len || !str_eq(node, backend->endpoints.items[0].node))
            return false;
    }
    return backend->ready_count > 0;
}

Value backend_selector(Arena *arena, const DoctorBackend *backend) {
    return selector_of_labels(arena, value_path(backend->service.value, "spec.selector"));
}

Value backend_workload(Arena *arena, const DoctorBackend *backend) {
    Value all = backend->workloads.value;
    for (size_t i = 0; i < value_item_count(all); i++)
        if (selector_matches(backend_selector(arena, backend),
                             value_path(all.items[i], "spec.template.metadata.labels")))
            return all.items[i];
    return NO_VALUE;
}

static DoctorCloud cloud_of_node(Value node) {
    static const struct {
        const char *label;
        DoctorCloud cloud;
    } marks[] = {
        {"cloud.google.com/gke-nodepool", CLOUD_GKE},
        {"eks.amazonaws.com/nodegroup", CLOUD_EKS},
        {"eks.amazonaws.com/compute-type", CLOUD_EKS},
        {"alpha.eksctl.io/cluster-name", CLOUD_EKS},
        {"kubernetes.azure.com/cluster", CLOUD_AKS},
        {"kubernetes.azure.com/agentpool", CLOUD_AKS},
    };
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (value_exists(value_field(object_labels(node), marks[i].label)))
            return marks[i].cloud;
    return CLOUD_UNKNOWN;
}

static DoctorCloud cloud_of_version(Str version) {
    return str_contains(version, STR("-gke"))   ? CLOUD_GKE
           : str_contains(version, STR("-eks")) ? CLOUD_EKS
                                                : CLOUD_UNKNOWN;
}

DoctorCloud evidence_cloud(const DoctorEvidence *evidence) {
    DoctorCloud cloud = cloud_of_version(value_text(evidence->version, "gitVersion"));
    Value nodes = evidence->nodes.value;
    for (size_t i = 0; cloud == CLOUD_UNKNOWN && i < value_item_count(nodes); i++) {
        cloud = cloud_of_node(nodes.items[i]);
        if (cloud == CLOUD_UNKNOWN)
            cloud = cloud_of_version(value_text(nodes.items[i], "status.nodeInfo.kubeletVersion"));
    }
    return cloud;
}

uint64_t evidence_minor_version(const DoctorEvidence *evidence) {
    Str text = value_text(evidence->version, "gitVersion");
    if (!str_take_prefix(&text, STR("v1.")))
        text = value_text(evidence->version, "minor"); // "34", or "34+" on some clouds
    uint64_t own;
    return number_parse_uint(str_take_digits(&text, 4), 10, &own) ? own : 0;
}

bool evidence_is_older_than(const DoctorEvidence *evidence, uint64_t minor) {
    uint64_t own = evidence_minor_version(evidence);
    return own > 0 && own < minor;
}

bool evidence_asks_about(const DoctorEvidence *evidence, Str name) {
    return evidence->options.name.len == 0 || str_eq(evidence->options.name, name);
}

// ---- Events ----

int64_t event_time(Value event) {
    static const char *const fields[] = {"series.lastObservedTime", "lastTimestamp", "eventTime",
                                         "metadata.creationTimestamp"};
    int64_t time = 0;
    for (size_t i = 0; time == 0 && i < COUNT_OF(fields); i++)
        time = timestamp_seconds(value_path(event, fields[i]));
    return time;
}

Str event_subject(Arena *arena, Value event) {
    Value subject = value_field(event, "involvedObject");
    Str namespace_name = value_text(subject, "namespace");
    return str_format(arena, "%.*s %.*s%s%.*s", STR_ARG(value_text(subject, "kind")),
                      STR_ARG(namespace_name), namespace_name.len ? "/" : "",
                      STR_ARG(value_text(subject, "name")));
}

bool event_is_current(const DoctorEvidence *evidence, Value event, int64_t since) {
    int64_t time = event_time(event);
    return time >= since && time >= evidence->now - (int64_t)EVENT_MAX_AGE_SECONDS;
}

Value event_about(const DoctorEvidence *evidence, int64_t since, Str one, Str other) {
    for (size_t i = 0; i < value_item_count(evidence->events.value); i++) {
        Value event = evidence->events.value.items[i];
        Str message = value_text(event, "message");
        if (str_contains(message, one) && str_contains(message, other) &&
            event_is_current(evidence, event, since))
            return event;
    }
    return NO_VALUE;
}

// ---- Metrics ----

static bool has_label(Str labels, Str wanted) {
    for (Str label; str_next_part(&labels, ',', &label);)
        if (str_eq(label, wanted))
            return true;
    return false;
}

static bool is_of_webhook(Str labels, const DoctorWebhook *webhook) {
    if (has_label(labels, webhook->kind == WEBHOOK_MUTATING ? STR("type=\"validating\"")
                                                            : STR("type=\"admit\"")))
        return false;
    for (Str label; str_next_part(&labels, ',', &label);)
        if (str_take_prefix(&label, STR("name=\"")) && str_take_suffix(&label, STR("\"")))
            return str_eq(label, webhook->name);
    return false;
}

double metrics_count(const DoctorMetrics *metrics, const char *name, const DoctorWebhook *webhook,
                     const char *label) {
    double sum = 0;
    Str wanted = str_from(name);
    for (size_t i = 0; i < metrics->counters.len; i++) {
        const DoctorMetric *metric = &metrics->counters.items[i];
        if (str_eq(metric->name, wanted) && is_of_webhook(metric->labels, webhook) &&
            (!label || has_label(metric->labels, str_from(label))))
            sum += metric->value;
    }
    return sum;
}

static bool has_series(const DoctorMetrics *metrics, const char *name) {
    for (size_t i = 0; i < metrics->counters.len; i++)
        if (str_is(metrics->counters.items[i].name, name))
            return true;
    return false;
}

// Why the API server cannot have this counter, or NULL. A counter has no series until it first
// counts. But every call is timed, so a server that has timed calls and counted none lacks it.
static const char *why_no_counter(const DoctorEvidence *evidence, const char *name) {
    const DoctorMetrics *metrics = &evidence->metrics_after;
    bool is_calls = strcmp(name, "webhook_request_total") == 0;
    if ((!is_calls && strcmp(name, "webhook_fail_open_count") != 0) || has_series(metrics, name))
        return NULL;
    if (!evidence_is_older_than(evidence, is_calls ? CALL_METRIC_SINCE : FAIL_OPEN_METRIC_SINCE) &&
        (has_series(metrics, "webhook_request_total") ||
         !has_series(metrics, "webhook_admission_duration_seconds_count")))
        return NULL;
    return is_calls ? "this API server lacks the metric for calls, which came in Kubernetes 1.23"
                    : "this API server lacks the metric for failing open, which came in "
                      "Kubernetes 1.24";
}

KubeFetchStatus metrics_growth(const DoctorEvidence *evidence, const char *name,
                               const DoctorWebhook *webhook, const char *label, double *out) {
    const DoctorMetrics *before = &evidence->metrics_before, *after = &evidence->metrics_after;
    *out = 0;
    if (before->fetch.state != KUBE_FETCH_OK || after->fetch.state != KUBE_FETCH_OK)
        return kube_fetch_failed(before->fetch.state != KUBE_FETCH_OK ? before->fetch.reason
                                                                      : after->fetch.reason);
    if (before->process_start != after->process_start)
        return kube_fetch_failed(
            STR("the two readings of /metrics came from different API servers"));
    const char *lack = why_no_counter(evidence, name);
    if (lack)
        return kube_fetch_failed(str_from(lack));
    *out = metrics_count(after, name, webhook, label) - metrics_count(before, name, webhook, label);
    return (KubeFetchStatus){KUBE_FETCH_OK};
}

bool calls_fail_open(const DoctorEvidence *evidence, const DoctorWebhook *webhook) {
    double growth;
    metrics_growth(evidence, "webhook_fail_open_count", webhook, NULL, &growth);
    return growth > 0;
}

// ---- The view ----

static Fact missing_unless(KubeFetchStatus fetch) {
    return kube_fetch_answered(fetch) ? (Fact){FACT_MISSING} : (Fact){FACT_FAILED, fetch.reason};
}

static Fact view_kind(void *self, Arena *arena, Gvk gvk, KindInfo *out) {
    const DoctorEvidence *evidence = self;
    const KubeResource *found = kube_discovery_kind(&evidence->discovery, gvk);
    if (!found)
        return missing_unless(evidence_undiscovered(arena, evidence, gvk));
    *out = found->info;
    return (Fact){FACT_KNOWN};
}

static Fact view_versions(void *self, Arena *arena, Str group, Str resource, KindInfoVec *out) {
    const DoctorEvidence *evidence = self;
    size_t count;
    const KubeResource *found =
        kube_discovery_versions(&evidence->discovery, group, resource, &count);
    for (size_t i = 0; i < count; i++)
        if (!VEC_PUSH(arena, out, found[i].info))
            return (Fact){FACT_FAILED, STR("the memory limit was reached")};
    return count ? (Fact){FACT_KNOWN}
                 : missing_unless(evidence_undiscovered(arena, evidence, (Gvk){group}));
}

static Fact view_schema(void *self, Arena *arena, Gvk gvk, const Schema **out) {
    (void)self, (void)arena;
    *out = schema_builtin(gvk);
    return *out ? (Fact){FACT_KNOWN} : (Fact){FACT_FAILED, STR("its schema was not read")};
}

static Fact view_get(void *self, Arena *arena, Gvk gvk, Str namespace_name, Str name, Value *out) {
    (void)arena, (void)namespace_name;
    const DoctorEvidence *evidence = self;
    if (!gvk_eq(gvk, NAMESPACE_KIND))
        return (Fact){FACT_FAILED, STR("objects of that kind were not read")};
    *out = evidence_namespace(evidence, name);
    return value_exists(*out) ? (Fact){FACT_KNOWN} : missing_unless(evidence->namespaces.fetch);
}

static Fact view_list(void *self, Arena *arena, Gvk gvk, Str namespace_name, Value *out) {
    (void)self, (void)arena, (void)gvk, (void)namespace_name, (void)out;
    return (Fact){FACT_FAILED, STR("objects of that kind were not read")};
}

ClusterView evidence_view(const DoctorEvidence *evidence) {
    return (ClusterView){.self = (void *)evidence,
                         .kind = view_kind,
                         .versions = view_versions,
                         .schema = view_schema,
                         .get = view_get,
                         .list = view_list};
}
