// self-deadlock, blocks-control-plane and blocks-deletion: when it is down, it also stops what
// would bring it back, what keeps the cluster running, or what would clear it away.
#include "doctor/checks/conduct.h"

#include "data/build.h"
#include "data/json.h"
#include "doctor/checks/attribution.h"
#include "doctor/checks/fixes.h"
#include "doctor/samples/offline_evaluation.h"

#define CONTROLLER "system:serviceaccount:kube-system:replicaset-controller"
#define EXCLUSIONS "namespaceSelector.matchExpressions"

static AdmissionRequest pod_creation(Arena *arena, const DoctorEvidence *evidence, Value pod) {
    AdmissionRequest request =
        sample_request(arena, evidence, &(SampleTarget){POD_KIND, OPERATION_CREATE}, pod);
    request.dry_run = false;
    return sample_with_user(arena, request, CONTROLLER, "system:serviceaccounts");
}

// True if it is called. If that cannot be told, the check is listed as not made.
static bool is_called(DoctorReport *report, const DoctorWebhook *hook,
                      const AdmissionRequest *request) {
    ClusterView view = evidence_view(report->evidence);
    DoctorMatch match = doctor_match_webhook(report->arena, &view, hook, request);
    if (match.outcome == WEBHOOK_MATCH_UNKNOWN)
        doctor_unchecked(report, hook, match.why);
    return match.outcome == WEBHOOK_CALLED;
}

// ---- self-deadlock ----

// One of its pods, or the template of the workload that should make them, or a guess. Absent if
// its Service has no pods of its own.
static Value own_pod(Arena *arena, const DoctorBackend *backend) {
    Value selector = backend ? value_path(backend->service.value, "spec.selector") : NO_VALUE;
    if (!backend || backend->service.fetch.state != KUBE_FETCH_OK)
        return NO_VALUE;
    Value pod = value_at(backend->pods.value, 0);
    if (!value_exists(pod) && backend->endpoints.len) // its EndpointSlices are written by hand
        pod = backend->endpoints.items[0].pod;
    if (value_exists(pod) || value_member_count(selector) == 0)
        return pod;
    pod = sample_object(arena, &POD_KIND, NO_VALUE, backend->namespace_name, selector);
    for (size_t i = 0; i < value_item_count(backend->workloads.value); i++) {
        Value template = value_path(backend->workloads.value.items[i], "spec.template");
        Value labels = value_path(template, "metadata.labels");
        if (selector_matches(MAP_OF(arena, FIELD("matchLabels", selector)), labels))
            return value_with(arena, value_with_path(arena, pod, "metadata.labels", labels),
                              STR("spec"), value_field(template, "spec"));
    }
    return pod;
}

static bool gates_pods(const DoctorWebhook *hook) {
    return hook->fails_closed && hook->backend &&
           rules_cover(hook->criteria.rules, &POD_KIND, STR(""), 1u << OPERATION_CREATE);
}

// A hook that admits this one's pods, and whose own pods this one admits.
static const DoctorWebhook *find_partner(DoctorReport *report, const DoctorWebhook *hook,
                                         const AdmissionRequest *own_creation) {
    const DoctorEvidence *evidence = report->evidence;
    for (size_t i = 0; i < evidence->hooks.len; i++) {
        const DoctorWebhook *other = &evidence->hooks.items[i];
        if (other == hook || !gates_pods(other) ||
            !doctor_would_call(evidence, other, own_creation))
            continue;
        Value pod = own_pod(report->arena, other->backend);
        AdmissionRequest creation = pod_creation(report->arena, evidence, pod);
        if (value_exists(pod) && doctor_would_call(evidence, hook, &creation))
            return other;
    }
    return NULL;
}

static bool has_no_endpoint(const DoctorWebhook *hook) {
    return kube_fetch_answered(hook->backend->slices.fetch) && hook->backend->ready_count == 0 &&
           value_exists(hook->backend->service_port);
}

static void find_deadlock(const DoctorEvidence *evidence, const DoctorWebhook *hook,
                          DoctorReport *report) {
    Arena *arena = report->arena;
    if (!gates_pods(hook) || !doctor_require(report, hook, hook->backend->service.fetch))
        return;
    Value pod = own_pod(arena, hook->backend);
    if (!value_exists(pod))
        return;
    AdmissionRequest creation = pod_creation(arena, evidence, pod);
    bool is_own = is_called(report, hook, &creation);
    const DoctorWebhook *partner = is_own ? hook : find_partner(report, hook, &creation);
    if (!partner)
        return;
    bool is_locked = has_no_endpoint(hook) && has_no_endpoint(partner);
    Str home = partner->backend->namespace_name;
    DoctorFinding *finding = doctor_finding_for(
        report, &(DoctorAdmitter){hook}, is_locked ? SEVERITY_ERROR : SEVERITY_WARNING,
        is_own ? STR("it fails closed, and must admit its own pods")
               : str_format(arena, "it and %.*s fail closed, and must admit each other's pods",
                            STR_ARG(partner->name)));
    finding_evidence(finding,
                     "its rules, selectors and conditions match the creation of %s pods in %.*s",
                     is_own ? "its" : "the other's", STR_ARG(home));
    if (is_locked)
        finding_evidence(finding, "no endpoint is ready");
    finding_effect(finding, "%s, no new pod can be admitted to replace them",
                   is_locked ? "now that the pods are gone" : "once the last pods are gone");
    finding_fix(finding, "Leave that namespace out. Webhooks are never called about webhook "
                         "configurations, so this works while it is down too:");
    fix_append_to_webhook(finding, hook, EXCLUSIONS,
                          fix_namespace_exclusion(arena, &(StrVec){&home, 1}));
    if (is_locked)
        finding_fix(
            finding,
            "If it must police that namespace, set failurePolicy: Ignore until its pods run.");
}

const DoctorCheck check_self_deadlock = {"self-deadlock", find_deadlock};

// ---- blocks-control-plane ----

// clang-format off
static const struct {
    const char *api_version, *kind, *subresource, *namespace_name, *user, *group;
    AdmissionOperation operation;
} vitals[] = {
    {"coordination.k8s.io/v1", "Lease", "", "kube-system", "system:kube-controller-manager", NULL,
     OPERATION_UPDATE},
    {"coordination.k8s.io/v1", "Lease", "", "kube-node-lease", "system:node:node", "system:nodes",
     OPERATION_UPDATE},
    {"v1", "Node", "", "", "system:node:node", "system:nodes", OPERATION_CREATE},
    {"v1", "Node", "", "", "system:node:node", "system:nodes", OPERATION_UPDATE},
    {"v1", "Node", "status", "", "system:node:node", "system:nodes", OPERATION_UPDATE},
    {"authentication.k8s.io/v1", "TokenReview", "", "", "system:node:node", "system:nodes",
     OPERATION_CREATE},
    {"authorization.k8s.io/v1", "SubjectAccessReview", "", "", "system:node:node", "system:nodes",
     OPERATION_CREATE},
};

static const char *const system_namespaces[] = {
    "kube-system", "calico-system", "tigera-operator", "kube-flannel", "cilium", "cilium-system",
    "kube-ovn", "ovn-kubernetes", "openshift-ovn-kubernetes", "openshift-sdn", "antrea-system",
};
// clang-format on

typedef struct {
    StrVec requests;   // described
    StrVec namespaces; // whose pods it matches
    StrVec resources;  // the others, as "group/resource"
    bool has_leases;
} ControlPlaneMatches;

static void find_vitals(DoctorReport *report, const DoctorWebhook *hook,
                        ControlPlaneMatches *reach) {
    Arena *arena = report->arena;
    for (size_t i = 0; i < COUNT_OF(vitals); i++) {
        SampleTarget target = {.operation = vitals[i].operation, str_from(vitals[i].subresource)};
        bool is_lease = strcmp(vitals[i].kind, "Lease") == 0;
        if ((!hook->fails_closed && !is_lease) ||
            !kinds_builtin(gvk_make(str_from(vitals[i].api_version), str_from(vitals[i].kind)),
                           &target.kind) ||
            !rules_cover(hook->criteria.rules, &target.kind, target.subresource,
                         1u << target.operation))
            continue;
        AdmissionRequest request = sample_default_request(
            arena, report->evidence, &target, str_from(vitals[i].namespace_name), NO_VALUE);
        request = sample_with_user(arena, request, vitals[i].user, vitals[i].group);
        if (!is_called(report, hook, &request))
            continue;
        reach->has_leases = reach->has_leases || is_lease;
        str_vec_add_unique(arena, &reach->requests, sample_describe(arena, &request));
        str_vec_add_unique(arena, &reach->resources,
                           str_format(arena, "%.*s/%.*s", STR_ARG(target.kind.gvk.group),
                                      STR_ARG(target.kind.resource)));
    }
}

static void find_system_pods(DoctorReport *report, const DoctorWebhook *hook,
                             ControlPlaneMatches *reach) {
    Arena *arena = report->arena;
    if (!hook->fails_closed ||
        !rules_cover(hook->criteria.rules, &POD_KIND, STR(""), 1u << OPERATION_CREATE))
        return;
    for (size_t i = 0; i < COUNT_OF(system_namespaces); i++) {
        Str name = str_from(system_namespaces[i]);
        if (i > 0 && !value_exists(evidence_namespace(report->evidence, name)))
            continue;
        AdmissionRequest request = pod_creation(
            arena, report->evidence, sample_object(arena, &POD_KIND, NO_VALUE, name, NO_VALUE));
        if (!is_called(report, hook, &request))
            continue;
        str_vec_add_unique(arena, &reach->requests, sample_describe(arena, &request));
        str_vec_add_unique(arena, &reach->namespaces, name);
    }
}

static void advise_exclusion(DoctorFinding *finding, const DoctorWebhook *hook,
                             ControlPlaneMatches *reach) {
    Arena *arena = finding->report->arena;
    if (reach->namespaces.len) {
        // Where there is no list yet, this command replaces the one that the other fix has made.
        if (hook->backend && doctor_find(finding->report, hook, check_self_deadlock.id))
            str_vec_add_unique(arena, &reach->namespaces, hook->backend->namespace_name);
        finding_fix(finding, "Leave those namespaces out:");
        fix_append_to_webhook(finding, hook, EXCLUSIONS,
                              fix_namespace_exclusion(arena, &reach->namespaces));
    }
    if (reach->resources.len == 0)
        return;
    ListBuilder names = {.arena = arena};
    for (size_t i = 0; i < reach->resources.len; i++)
        list_add(&names, value_string(reach->resources.items[i]));
    Str list = json_text(arena, list_finish(&names));
    Str expression =
        str_format(arena, "!(request.resource.group + \"/\" + request.resource.resource in %.*s)",
                   STR_ARG(list));
    finding_fix(finding,
                "List only the resources that it needs; a namespaceSelector does not filter "
                "cluster-scoped ones. From Kubernetes 1.28, a condition can leave them out:");
    fix_append_to_webhook(finding, hook, "matchConditions",
                          MAP_OF(arena, FIELD("name", value_cstr("not-the-control-plane")),
                                 FIELD("expression", value_string(expression))));
}

// Under Ignore, only a call that waits does harm.
static bool makes_callers_wait(const DoctorFinding *fault) {
    return strcmp(fault->id, "port-blocked") == 0 ||
           strcmp(fault->id, "network-policy-blocks") == 0 ||
           strcmp(fault->id, check_webhook_timeout.id) == 0;
}

static void find_blocked_control_plane(const DoctorEvidence *evidence, const DoctorWebhook *hook,
                                       DoctorReport *report) {
    (void)evidence;
    ControlPlaneMatches reach = {0};
    find_vitals(report, hook, &reach);
    find_system_pods(report, hook, &reach);
    if (reach.requests.len == 0)
        return;
    const DoctorFinding *fault = doctor_call_fault(report, hook);
    bool is_down =
        fault && !doctor_call_succeeded(hook) && (hook->fails_closed || makes_callers_wait(fault));
    DoctorFinding *finding = doctor_finding_for(
        report, &(DoctorAdmitter){hook}, is_down ? SEVERITY_ERROR : SEVERITY_WARNING,
        is_down ? STR("it is down, and stands in the way of the cluster's own requests")
                : STR("it stands in the way of the cluster's own requests"));
    for (size_t i = 0; i < reach.requests.len; i++)
        finding_evidence(finding, "it matches %.*s", STR_ARG(reach.requests.items[i]));
    if (hook->fails_closed)
        finding_effect(finding, "while it is down these are refused: %s",
                       reach.has_leases ? "controllers lose their leadership and nodes go unready"
                                        : "the cluster cannot repair itself");
    else
        finding_effect(finding,
                       "while it hangs, each renewal of a Lease waits %d s even under Ignore; "
                       "5 s has cost controllers their leadership",
                       (int)hook->timeout_seconds);
    advise_exclusion(finding, hook, &reach);
}

const DoctorCheck check_blocks_control_plane = {"blocks-control-plane", find_blocked_control_plane};

// ---- blocks-deletion ----

static bool covers_removal(const DoctorWebhook *hook) {
    for (size_t i = 0; i < hook->criteria.rules.len; i++)
        if (hook->criteria.rules.items[i].operations &
            (1u << OPERATION_DELETE | 1u << OPERATION_UPDATE))
            return true;
    return hook->kind == WEBHOOK_CONVERSION;
}

// A condition lasts until the namespace controller tries again, so it may be out of date.
static bool blames(DoctorReport *report, const DoctorWebhook *hook, Str message) {
    Arena *arena = report->arena;
    bool is_mended = doctor_call_succeeded(hook) && !doctor_call_fault(report, hook);
    if (hook->kind == WEBHOOK_CONVERSION)
        return !is_mended &&
               str_contains(message, str_format(arena, "conversion webhook for %.*s/",
                                                STR_ARG(value_text(hook->holder, "spec.group")))) &&
               str_contains(message,
                            str_format(arena, "Kind=%.*s failed",
                                       STR_ARG(value_text(hook->holder, "spec.names.kind"))));
    return str_contains(message,
                        str_format(arena, "admission webhook \"%.*s\" ", STR_ARG(hook->name))) ||
           (!is_mended && hook->fails_closed &&
            str_contains(message, str_format(arena, "failed calling webhook \"%.*s\"",
                                             STR_ARG(hook->name))));
}

static void find_blocked_deletion(const DoctorEvidence *evidence, const DoctorWebhook *hook,
                                  DoctorReport *report) {
    if (!covers_removal(hook) || !doctor_require(report, hook, evidence->namespaces.fetch))
        return;
    StrVec stuck = {0};
    Str quote = STR("");
    for (size_t i = 0; i < value_item_count(evidence->namespaces.value); i++) {
        Value one = evidence->namespaces.value.items[i],
              conditions = value_path(one, "status.conditions");
        if (!value_is_set(value_path(one, "metadata.deletionTimestamp")))
            continue;
        for (size_t j = 0; j < value_item_count(conditions); j++) {
            Str message = value_text(conditions.items[j], "message");
            if (!str_is(value_text(conditions.items[j], "status"), "True") ||
                !blames(report, hook, message))
                continue;
            str_vec_add_unique(report->arena, &stuck, value_text(one, "metadata.name"));
            quote = quote.len ? quote : message;
        }
    }
    if (stuck.len == 0)
        return;
    Str names = doctor_join_names(report->arena, &stuck);
    DoctorFinding *finding =
        doctor_error(report, hook, "it keeps %s %.*s stuck in Terminating",
                     stuck.len > 1 ? "the namespaces" : "the namespace", STR_ARG(names));
    finding_evidence(finding, "a condition of %.*s says: %.*s", STR_ARG(stuck.items[0]),
                     STR_ARG(quote));
    finding_effect(finding,
                   "the namespace controller's requests to delete what is left are refused");
    finding_fix(finding, "Do not force the finalizers off, which leaves objects behind in etcd.");
    if (hook->kind == WEBHOOK_CONVERSION || !str_contains(quote, STR("failed calling webhook"))) {
        finding_fix(finding, "%s",
                    hook->kind == WEBHOOK_CONVERSION
                        ? "Restore the webhook's backend."
                        : "Do what the webhook asks, or leave that namespace out of its selector.");
        return;
    }
    finding_fix(finding, "Restore the webhook's backend, or if it is gone for good:");
    finding_command(finding, "kubectl delete % %",
                    WORDS(doctor_webhook_resource(hook), hook->configuration));
}

const DoctorCheck check_blocks_deletion = {"blocks-deletion", find_blocked_deletion,
                                           .conversions = true};
