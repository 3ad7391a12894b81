// doctor/checks/risks/lockouts.c: self-deadlock, blocks-control-plane and blocks-deletion. While
// the webhook is down, it also blocks the creation of its own pods, the control plane's own
// requests, or the deletion of a namespace.
#include "doctor/checks.h"

#include "data/build.h"
#include "data/json.h"
#include "doctor/checks/fixes.h"
#include "doctor/samples/sample.h"

#define CONTROLLER "system:serviceaccount:kube-system:replicaset-controller"
#define EXCLUSIONS "namespaceSelector.matchExpressions"

static AdmissionRequest pod_creation(Arena *arena, const DoctorEvidence *evidence, Value pod) {
    AdmissionRequest request =
        sample_request(arena, evidence, &(SampleTarget){POD_KIND, OPERATION_CREATE}, pod);
    request.dry_run = false;
    return sample_with_user(arena, request, CONTROLLER, "system:serviceaccounts");
}

// Whether the request calls the webhook. If that cannot be decided, the check is recorded as not
// made.
static bool is_called(DoctorReport *report, const DoctorWebhook *webhook,
                      const AdmissionRequest *request) {
    DoctorMatch match = evidence_match(report->arena, report->evidence, webhook, request);
    if (match.outcome == WEBHOOK_MATCH_UNKNOWN)
        doctor_unchecked(report, webhook, match.why);
    return match.outcome == WEBHOOK_CALLED;
}

// Whether the webhook selects a namespace besides these.
static bool selects_others(const DoctorEvidence *evidence, const DoctorWebhook *webhook,
                           const StrVec *namespaces) {
    for (size_t i = 0; i < value_item_count(evidence->namespaces.value); i++) {
        Value one = evidence->namespaces.value.items[i];
        if (!str_vec_has(namespaces, object_name(one)) &&
            selector_matches(webhook->criteria.namespace_selector, object_labels(one)))
            return true;
    }
    return false;
}

// While the webhook works, an exclusion must not take away what it is there for.
static void fix_by_excluding(DoctorFinding *finding, const DoctorWebhook *webhook,
                             const StrVec *namespaces) {
    fix_append_to_webhook(finding, webhook, EXCLUSIONS,
                          fix_namespace_exclusion(finding->report->arena, namespaces));
    if (finding->severity == SEVERITY_ERROR)
        return;
    if (!selects_others(finding->report->evidence, webhook, namespaces))
        finding_withhold(finding, "It is not known to select any other namespace, so that may "
                                  "switch it off.");
    else if (str_vec_has(namespaces, STR("default")))
        finding_withhold(finding,
                         "That leaves all of default unchecked, so rather move the webhook "
                         "to a namespace of its own.");
}

// ---- self-deadlock ----

// One of the backend's pods. If there is none, a pod built from its workload's template or from the
// Service's selector. Absent if the Service has neither pods nor a selector.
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
    Value template = value_path(backend_workload(arena, backend), "spec.template");
    if (!value_exists(template))
        return pod;
    pod = value_with_path(arena, pod, "metadata.labels", object_labels(template));
    return value_with(arena, pod, STR("spec"), value_field(template, "spec"));
}

static bool can_block_pods(const DoctorWebhook *webhook) {
    return webhook->fails_closed && webhook->backend &&
           rules_cover(webhook->criteria.rules, &POD_KIND, STR(""), 1u << OPERATION_CREATE);
}

// Finds another fail-closed webhook such that each of the two must admit the other's pods.
static const DoctorWebhook *find_partner(DoctorReport *report, const DoctorWebhook *webhook,
                                         const AdmissionRequest *own_creation) {
    const DoctorEvidence *evidence = report->evidence;
    for (size_t i = 0; i < evidence->webhooks.len; i++) {
        const DoctorWebhook *other = &evidence->webhooks.items[i];
        if (other == webhook || !can_block_pods(other) ||
            !doctor_would_call(evidence, other, own_creation))
            continue;
        Value pod = own_pod(report->arena, other->backend);
        AdmissionRequest creation = pod_creation(report->arena, evidence, pod);
        if (value_exists(pod) && doctor_would_call(evidence, webhook, &creation))
            return other;
    }
    return NULL;
}

static bool has_no_endpoint(const DoctorWebhook *webhook) {
    return kube_fetch_answered(webhook->backend->slices.fetch) &&
           webhook->backend->ready_count == 0 && value_exists(webhook->backend->service_port);
}

// The findings of both sides have the same summary, so that they are printed as one.
static DoctorFinding *report_pair(DoctorReport *report, const DoctorWebhook *webhook,
                                  const DoctorWebhook *partner, DoctorSeverity severity) {
    Arena *arena = report->arena;
    Str own = doctor_webhook_target(arena, webhook), other = doctor_webhook_target(arena, partner);
    bool is_first = str_compare(own, other) < 0;
    DoctorFinding *finding = doctor_finding(
        report, webhook, severity,
        "the webhooks of %.*s and %.*s fail closed, and must admit each other's pods",
        STR_ARG(is_first ? own : other), STR_ARG(is_first ? other : own));
    finding->spans_servers = true;
    Str label = doctor_webhook_label(arena, report->evidence, webhook),
        partner_label = doctor_webhook_label(arena, report->evidence, partner);
    finding_evidence(finding, "%.*s matches the creation of the pods of %.*s, in %.*s",
                     STR_ARG(label), STR_ARG(partner_label),
                     STR_ARG(partner->backend->namespace_name));
    return finding;
}

static void find_deadlock(DoctorReport *report, const DoctorWebhook *webhook) {
    Arena *arena = report->arena;
    if (!can_block_pods(webhook) ||
        !doctor_require(report, webhook, webhook->backend->service.fetch))
        return;
    Value pod = own_pod(arena, webhook->backend);
    if (!value_exists(pod)) {
        if (value_exists(webhook->backend->service_port) && backend_has_pods(webhook->backend))
            doctor_require(report, webhook, webhook->backend->slices.fetch);
        return;
    }
    AdmissionRequest creation = pod_creation(arena, report->evidence, pod);
    bool is_own = is_called(report, webhook, &creation);
    const DoctorWebhook *partner = is_own ? webhook : find_partner(report, webhook, &creation);
    if (!partner)
        return;
    bool is_locked = has_no_endpoint(webhook) && has_no_endpoint(partner);
    Str home = partner->backend->namespace_name;
    DoctorSeverity severity = is_locked ? SEVERITY_ERROR : SEVERITY_WARNING;
    DoctorFinding *finding = is_own ? doctor_finding(report, webhook, severity,
                                                     "it fails closed, and must admit its own pods")
                                    : report_pair(report, webhook, partner, severity);
    if (is_own)
        finding_evidence(
            finding, "its rules, selectors and conditions match the creation of its pods in %.*s",
            STR_ARG(home));
    if (is_locked)
        finding_evidence(finding, "no endpoint is ready");
    finding_effect(finding, "%s, no new pod can be admitted to replace them",
                   is_locked ? "now that the pods are gone" : "once the last pods are gone");
    finding_fix(finding, "Leave that namespace out. Webhooks are never called about webhook "
                         "configurations, so this works while it is down too:");
    fix_by_excluding(finding, webhook, &(StrVec){&home, 1});
    if (is_locked)
        finding_fix(
            finding,
            "If it must police that namespace, set failurePolicy: Ignore until its pods run.");
}

const DoctorCheck check_self_deadlock = {"self-deadlock", find_deadlock};

// ---- blocks-control-plane ----

// Leader election gives each request half of its default renewal deadline of 10 s.
#define LEASE_PATIENCE_SECONDS 5

// clang-format off
static const struct {
    const char *api_version, *kind, *subresource, *namespace_name, *user, *group;
    AdmissionOperation operation;
    const char *harm; // of refusing the request
} control_plane_requests[] = {
    {"coordination.k8s.io/v1", "Lease", "", "kube-system", "system:kube-controller-manager", NULL,
     OPERATION_UPDATE, "controllers cannot renew their leadership"},
    {"coordination.k8s.io/v1", "Lease", "", "kube-node-lease", "system:node:node", "system:nodes",
     OPERATION_UPDATE, "nodes cannot send their heartbeats"},
    {"v1", "Node", "", "", "system:node:node", "system:nodes", OPERATION_CREATE,
     "no node can join"},
    {"v1", "Node", "", "", "system:node:node", "system:nodes", OPERATION_UPDATE,
     "no node can be tainted or cordoned"},
    {"v1", "Node", "status", "", "system:node:node", "system:nodes", OPERATION_UPDATE,
     "nodes cannot report their status"},
    {"authentication.k8s.io/v1", "TokenReview", "", "", "system:node:node", "system:nodes",
     OPERATION_CREATE, "kubelets cannot check tokens"},
    {"authorization.k8s.io/v1", "SubjectAccessReview", "", "", "system:node:node", "system:nodes",
     OPERATION_CREATE, "kubelets cannot check access"},
};

static const char *const system_namespaces[] = {
    "kube-system", "calico-system", "tigera-operator", "kube-flannel", "cilium", "cilium-system",
    "kube-ovn", "ovn-kubernetes", "openshift-ovn-kubernetes", "openshift-sdn", "antrea-system",
};
// clang-format on

typedef struct {
    StrVec requests;   // descriptions of the requests that the webhook matches
    StrVec namespaces; // the system namespaces whose pods it matches
    StrVec resources;  // the other resources that it matches, as "group/resource"
    StrVec harms;
    bool names_resource; // a rule lists one of `resources` by name, and not by a wildcard
    int64_t lease_wait;  // the seconds that the renewal of a Lease waits if the server hangs
} ControlPlaneMatches;

// A server's mutating webhooks hang one after another, and its validating webhooks hang together.
static int64_t wait_for_server(const DoctorEvidence *evidence, const DoctorWebhook *webhook,
                               const AdmissionRequest *request) {
    int64_t mutating = 0, validating = 0;
    for (size_t i = 0; i < evidence->webhooks.len; i++) {
        const DoctorWebhook *other = &evidence->webhooks.items[i];
        if (!str_eq(other->host, webhook->host) || other->port != webhook->port ||
            other->fails_closed || !doctor_would_call(evidence, other, request))
            continue;
        if (other->kind == WEBHOOK_MUTATING)
            mutating += other->timeout_seconds;
        else if (other->timeout_seconds > validating)
            validating = other->timeout_seconds;
    }
    return mutating + validating;
}

static bool lists_by_name(const DoctorWebhook *webhook, Str resource) {
    for (size_t i = 0; i < webhook->criteria.rules.len; i++) {
        Value resources = webhook->criteria.rules.items[i].resources;
        for (size_t j = 0; j < value_item_count(resources); j++)
            if (str_has_prefix(value_str(resources.items[j]), resource))
                return true;
    }
    return false;
}

static void match_control_plane_requests(DoctorReport *report, const DoctorWebhook *webhook,
                                         ControlPlaneMatches *matches) {
    Arena *arena = report->arena;
    for (size_t i = 0; i < COUNT_OF(control_plane_requests); i++) {
        SampleTarget target = {.operation = control_plane_requests[i].operation,
                               str_from(control_plane_requests[i].subresource)};
        bool is_lease = strcmp(control_plane_requests[i].kind, "Lease") == 0;
        if ((!webhook->fails_closed && !is_lease) ||
            !kinds_builtin(gvk_make(str_from(control_plane_requests[i].api_version),
                                    str_from(control_plane_requests[i].kind)),
                           &target.kind) ||
            !rules_cover(webhook->criteria.rules, &target.kind, target.subresource,
                         1u << target.operation))
            continue;
        AdmissionRequest request =
            sample_default_request(arena, report->evidence, &target,
                                   str_from(control_plane_requests[i].namespace_name), NO_VALUE);
        request = sample_with_user(arena, request, control_plane_requests[i].user,
                                   control_plane_requests[i].group);
        if (!is_called(report, webhook, &request))
            continue;
        matches->names_resource |= lists_by_name(webhook, target.kind.resource);
        int64_t wait = is_lease ? wait_for_server(report->evidence, webhook, &request) : 0;
        matches->lease_wait = wait > matches->lease_wait ? wait : matches->lease_wait;
        str_vec_add_unique(arena, &matches->harms, str_from(control_plane_requests[i].harm));
        str_vec_add_unique(arena, &matches->requests, sample_describe(arena, &request));
        str_vec_add_unique(arena, &matches->resources,
                           str_format(arena, "%.*s/%.*s", STR_ARG(target.kind.gvk.group),
                                      STR_ARG(target.kind.resource)));
    }
}

static void match_system_pods(DoctorReport *report, const DoctorWebhook *webhook,
                              ControlPlaneMatches *matches) {
    Arena *arena = report->arena;
    if (!webhook->fails_closed ||
        !rules_cover(webhook->criteria.rules, &POD_KIND, STR(""), 1u << OPERATION_CREATE))
        return;
    for (size_t i = 0; i < COUNT_OF(system_namespaces); i++) {
        Str name = str_from(system_namespaces[i]);
        if (i > 0 && !value_exists(evidence_namespace(report->evidence, name)))
            continue;
        AdmissionRequest request = pod_creation(
            arena, report->evidence, sample_object(arena, &POD_KIND, NO_VALUE, name, NO_VALUE));
        if (!is_called(report, webhook, &request))
            continue;
        str_vec_add_unique(arena, &matches->requests, sample_describe(arena, &request));
        str_vec_add_unique(arena, &matches->namespaces, name);
        str_vec_add_unique(arena, &matches->harms, STR("the system's pods cannot be replaced"));
    }
}

static void advise_exclusion(DoctorFinding *finding, const DoctorWebhook *webhook,
                             ControlPlaneMatches *matches) {
    Arena *arena = finding->report->arena;
    if (matches->namespaces.len) {
        finding_fix(finding, "Leave those namespaces out:");
        fix_by_excluding(finding, webhook, &matches->namespaces);
    }
    if (matches->resources.len == 0)
        return;
    Str list = json_text(arena, value_string_list(arena, &matches->resources));
    Str expression =
        str_format(arena, "!(request.resource.group + \"/\" + request.resource.resource in %.*s)",
                   STR_ARG(list));
    finding_fix(finding,
                "List only the resources that it needs; a namespaceSelector does not filter "
                "cluster-scoped ones. From Kubernetes 1.28, a condition can leave them out:");
    fix_append_to_webhook(finding, webhook, "matchConditions",
                          MAP_OF(arena, FIELD("name", value_cstr("not-the-control-plane")),
                                 FIELD("expression", value_string(expression))));
    if (matches->names_resource && finding->severity != SEVERITY_ERROR)
        finding_withhold(finding, "Its rules name such a resource, so it may exist to check them.");
}

// Under failurePolicy: Ignore, only a fault that makes calls wait for their timeout does harm.
static bool makes_callers_wait(const DoctorFinding *fault) {
    return fault->id == check_port_blocked.id || fault->id == check_network_policy_blocks.id ||
           fault->id == check_webhook_timeout.id;
}

static void find_blocked_control_plane(DoctorReport *report, const DoctorWebhook *webhook) {
    ControlPlaneMatches matches = {0};
    match_control_plane_requests(report, webhook, &matches);
    match_system_pods(report, webhook, &matches);
    if (matches.requests.len == 0)
        return;
    const DoctorFinding *fault = doctor_call_fault(report, webhook);
    bool is_down = fault && !doctor_call_succeeded(webhook) &&
                   (webhook->fails_closed || makes_callers_wait(fault));
    bool is_brief = !webhook->fails_closed && matches.lease_wait < LEASE_PATIENCE_SECONDS;
    DoctorFinding *finding =
        is_brief  ? doctor_finding(report, webhook, SEVERITY_NOTE,
                                   "it matches Leases, but fails open in time")
        : is_down ? doctor_error(report, webhook,
                                 "it is down, and stands in the way of the cluster's own requests")
                  : doctor_finding(report, webhook, SEVERITY_WARNING,
                                   "it stands in the way of the cluster's own requests");
    for (size_t i = 0; i < matches.requests.len; i++)
        finding_evidence(finding, "it matches %.*s", STR_ARG(matches.requests.items[i]));
    Str harms = doctor_join_names(report->arena, &matches.harms);
    if (webhook->fails_closed)
        finding_effect(finding, "while it is down these are refused: %.*s", STR_ARG(harms));
    else
        finding_effect(finding,
                       "while its server hangs, each renewal of a Lease waits %d s even under "
                       "Ignore, and leader election gives up on a request after %d s",
                       (int)matches.lease_wait, LEASE_PATIENCE_SECONDS);
    if (!is_brief)
        advise_exclusion(finding, webhook, &matches);
}

const DoctorCheck check_blocks_control_plane = {"blocks-control-plane", find_blocked_control_plane};

// ---- blocks-deletion ----

static bool covers_removal(const DoctorWebhook *webhook) {
    for (size_t i = 0; i < webhook->criteria.rules.len; i++)
        if (webhook->criteria.rules.items[i].operations &
            (1u << OPERATION_DELETE | 1u << OPERATION_UPDATE))
            return true;
    return webhook->kind == WEBHOOK_CONVERSION;
}

// Whether a Namespace condition's message names this webhook. The condition stays until the
// namespace controller retries, so a failed call is ignored if calls now succeed.
static bool names_webhook(DoctorReport *report, const DoctorWebhook *webhook, Str message) {
    Arena *arena = report->arena;
    bool is_fixed = doctor_call_succeeded(webhook) && !doctor_call_fault(report, webhook);
    if (webhook->kind == WEBHOOK_CONVERSION)
        return !is_fixed &&
               str_contains(message,
                            str_format(arena, "conversion webhook for %.*s/",
                                       STR_ARG(value_text(webhook->parent, "spec.group")))) &&
               str_contains(message,
                            str_format(arena, "Kind=%.*s failed",
                                       STR_ARG(value_text(webhook->parent, "spec.names.kind"))));
    return str_contains(message,
                        str_format(arena, "admission webhook \"%.*s\" ", STR_ARG(webhook->name))) ||
           (!is_fixed && webhook->fails_closed &&
            str_contains(message, str_format(arena, "failed calling webhook \"%.*s\"",
                                             STR_ARG(webhook->name))));
}

static void find_blocked_deletion(DoctorReport *report, const DoctorWebhook *webhook) {
    const DoctorEvidence *evidence = report->evidence;
    if (!covers_removal(webhook) || !doctor_require(report, webhook, evidence->namespaces.fetch))
        return;
    StrVec stuck = {0};
    Str quote = STR("");
    for (size_t i = 0; i < value_item_count(evidence->namespaces.value); i++) {
        Value one = evidence->namespaces.value.items[i],
              conditions = value_path(one, "status.conditions");
        if (!object_is_terminating(one))
            continue;
        for (size_t j = 0; j < value_item_count(conditions); j++) {
            Str message = value_text(conditions.items[j], "message");
            if (!str_is(value_text(conditions.items[j], "status"), "True") ||
                !names_webhook(report, webhook, message))
                continue;
            str_vec_add_unique(report->arena, &stuck, object_name(one));
            quote = quote.len ? quote : message;
        }
    }
    if (stuck.len == 0)
        return;
    Str names = doctor_join_names(report->arena, &stuck);
    DoctorFinding *finding =
        doctor_error(report, webhook, "it keeps %s %.*s stuck in Terminating",
                     stuck.len > 1 ? "the namespaces" : "the namespace", STR_ARG(names));
    finding_evidence(finding, "a condition of %.*s says: %.*s", STR_ARG(stuck.items[0]),
                     STR_ARG(quote));
    finding_effect(finding,
                   "the namespace controller's requests to delete what is left are refused");
    finding_fix(finding, "Do not force the finalizers off, which leaves objects behind in etcd.");
    if (webhook->kind == WEBHOOK_CONVERSION ||
        !str_contains(quote, STR("failed calling webhook"))) {
        finding_fix(finding, "%s",
                    webhook->kind == WEBHOOK_CONVERSION
                        ? "Restore the webhook's backend."
                        : "Do what the webhook asks, or leave that namespace out of its selector.");
        return;
    }
    // The check of the cause knows whether the webhook is gone for good, and what else would go.
    const DoctorFinding *cause = doctor_find(report, webhook, check_service_missing.id);
    for (size_t i = 0; cause && i < cause->fix.len; i++) {
        if (cause->fix.items[i].change.kind != CHANGE_REMOVES)
            continue;
        finding_fix(finding, "Restore the webhook's backend, or if it is gone for good:");
        (void)VEC_PUSH(report->arena, &finding->fix, cause->fix.items[i]);
        return;
    }
    finding_fix(finding, "Restore the webhook's backend. If it is gone for good, delete its "
                         "configuration, or its entry there.");
}

const DoctorCheck check_blocks_deletion = {"blocks-deletion", find_blocked_deletion,
                                           .conversions = true};
