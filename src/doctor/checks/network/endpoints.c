// doctor/checks/network/endpoints.c: no-ready-endpoints. The Service has no ready endpoint, and the
// finding says why.
#include "doctor/checks/network/observation.h"
#include "doctor/pod_problem.h"

#define MAX_PODS_NAMED 3

static void explain_workload(DoctorFinding *finding, const DoctorBackend *backend, Value workload) {
    Arena *arena = finding->report->arena;
    Str name =
        str_format(arena, "%.*s/%.*s", STR_ARG(str_lower(arena, value_text(workload, "kind"))),
                   STR_ARG(object_name(workload)));
    if (value_equal(value_path(workload, "spec.replicas"), value_int(0))) {
        finding_evidence(finding, "%.*s is scaled to zero replicas", STR_ARG(name));
        finding_fix(finding, "Start it again:");
        finding_command(finding, "kubectl -n % scale % --replicas=1",
                        WORDS(backend->namespace_name, name));
        return;
    }
    finding_evidence(finding, "%.*s has made no pod", STR_ARG(name));
    PodProblem problem;
    if (pod_problem_of_creation(workload, &problem)) {
        pod_problem_as_evidence(finding, &problem);
        pod_problem_as_fix(finding, &problem);
        return;
    }
    finding_fix(finding, "See what keeps its pods from being created:");
    finding_command(finding, "kubectl -n % get events --field-selector reason=FailedCreate",
                    WORDS(backend->namespace_name));
}

static void explain_no_pods(DoctorFinding *finding, const DoctorBackend *backend) {
    Arena *arena = finding->report->arena;
    Value workload = backend_workload(arena, backend);
    if (value_exists(workload)) {
        explain_workload(finding, backend, workload);
        return;
    }
    Str selector = selector_text(arena, backend_selector(arena, backend));
    finding_evidence(finding, "its selector (%.*s) matches no pod", STR_ARG(selector));
    finding_fix(finding, "Install the webhook's pods, or correct the selector to their labels:");
    finding_command(finding, "kubectl -n % get pods --show-labels", WORDS(backend->namespace_name));
}

static bool explain_port_name(DoctorFinding *finding, const DoctorBackend *backend) {
    Str name = value_text(backend->service_port, "targetPort");
    Value pods = backend->pods.value;
    for (size_t i = 0; i < value_item_count(pods); i++)
        if (!name.len || pod_resolve_port(pods.items[i], value_string(name)))
            return false;
    finding_evidence(finding, "its targetPort is the name '%.*s', which no container declares",
                     STR_ARG(name));
    PodPortVec ports = pod_likely_ports(finding->report->arena, pods.items[0]);
    if (ports.len) {
        finding_fix(finding, "Give the number on which the process listens, which seems to be %d:",
                    (int)ports.items[0]);
        fix_target_port(finding, backend, ports.items[0]);
    }
    return true;
}

static void explain_pods(DoctorFinding *finding, const DoctorBackend *backend) {
    Value pods = backend->pods.value;
    size_t named = 0;
    for (size_t i = 0; i < value_item_count(pods) && named < MAX_PODS_NAMED; i++) {
        PodProblem problem;
        if (!pod_problem_of_pod(finding->report->arena, pods.items[i], &problem))
            continue;
        pod_problem_as_evidence(finding, &problem);
        if (named++ == 0)
            pod_problem_as_fix(finding, &problem);
    }
    if (named > 0)
        return;
    finding_evidence(finding, "its pods are ready, but are not among its endpoints for this port");
    finding_fix(finding, "Check that kube-controller-manager runs, and that no webhook refuses its "
                         "writes to EndpointSlices or Endpoints.");
}

static void explain(DoctorFinding *finding, const DoctorBackend *backend) {
    if (backend->pods.fetch.state == KUBE_FETCH_NOT_FOUND) {
        finding_evidence(finding, "it has no selector, and no ready address was written for it");
        finding_fix(finding, "Give the Service a selector, or write its EndpointSlice (before "
                             "Kubernetes 1.34, its Endpoints) with a port of the same name.");
    } else if (backend->pods.fetch.state == KUBE_FETCH_FAILED) {
        finding_fix(finding, "Look at the pods that it selects (that %.*s).",
                    STR_ARG(backend->pods.fetch.reason));
    } else if (value_item_count(backend->pods.value) == 0) {
        explain_no_pods(finding, backend);
    } else if (!explain_port_name(finding, backend)) {
        explain_pods(finding, backend);
    }
}

// An API server that dials endpoints directly, as with --enable-aggregator-routing, finds no
// endpoint for an ExternalName Service.
static void report_external_name(DoctorReport *report, const DoctorWebhook *webhook,
                                 const DoctorObservation *seen) {
    Str host = value_text(webhook->backend->service.value, "spec.externalName");
    DoctorFinding *finding = doctor_error(
        report, webhook, "this API server cannot call a Service of the type ExternalName");
    finding_observation(finding, seen);
    finding_fix(finding,
                "Replace clientConfig.service with the url https://%.*s:%d%.*s, and have "
                "the certificate cover that host.",
                STR_ARG(host), (int)webhook->port, STR_ARG(webhook->path));
}

// Whether an older API server dials pods itself, and so needs Endpoints, shows only in its calls.
static void report_only_slices(DoctorReport *report, const DoctorWebhook *webhook,
                               const DoctorObservation *seen) {
    const DoctorBackend *backend = webhook->backend;
    if (!seen->failure && calls_get_past(webhook, seen->symptoms))
        return;
    DoctorFinding *finding = doctor_error(
        report, webhook, "the Endpoints of the Service %.*s/%.*s have no ready address",
        STR_ARG(backend->namespace_name), STR_ARG(backend->name));
    finding_evidence(finding, "an EndpointSlice has one, but before Kubernetes 1.34 the API server "
                              "routes by Endpoints");
    finding_failure(finding, seen->failure);
    if (!seen->failure && !calls_fail_open(report->evidence, webhook)) {
        finding->severity = SEVERITY_WARNING;
        finding_effect(finding, "calls fail if the API server dials pods and not the cluster IP, "
                                "which could not be tried");
    }
    if (backend->pods.fetch.state == KUBE_FETCH_NOT_FOUND)
        finding_fix(finding,
                    "Give the Service a selector, or write an Endpoints object of its name "
                    "with the addresses and ports of the EndpointSlice.");
    else
        finding_fix(finding,
                    "Check that kube-controller-manager runs its endpoints controller, and "
                    "that no webhook refuses its writes to Endpoints.");
}

static void no_ready_endpoints(DoctorReport *report, const DoctorWebhook *webhook) {
    const DoctorBackend *backend = webhook->backend;
    uint32_t symptoms = SYMPTOM_BIT(SYMPTOM_NO_ENDPOINTS);
    DoctorObservation seen = {symptoms, doctor_failed_call(webhook, SYMPTOM_NO_ENDPOINTS)};
    // An older API server looks for the port first, and such a Service need have none.
    if (backend && !backend_has_pods(backend) && !seen.failure)
        seen.failure = doctor_failed_call(webhook, SYMPTOM_NO_SERVICE_PORT);
    if (backend && !backend_has_pods(backend) && seen.failure)
        report_external_name(report, webhook, &seen);
    if (backend && backend->lacks_endpoints)
        report_only_slices(report, webhook, &seen);
    if (!backend || !backend_has_pods(backend) || backend->ready_count > 0)
        return;
    if (!seen.failure && !kube_fetch_answered(backend->slices.fetch)) {
        if (!calls_get_past(webhook, symptoms))
            doctor_require(report, webhook, backend->slices.fetch);
        return;
    }
    // If calls go to the cluster IP, kube-proxy refuses or drops them, so every symptom from
    // SYMPTOM_NO_ENDPOINTS to SYMPTOM_DEADLINE can have this cause.
    seen.symptoms |= SYMPTOM_BIT(SYMPTOM_DIAL_TIMEOUT);
    seen.failure =
        observe_symptoms(webhook, (SYMPTOM_BIT(SYMPTOM_DEADLINE) << 1) - symptoms).failure;
    DoctorFinding *finding =
        doctor_error(report, webhook, "the Service %.*s/%.*s has no ready endpoint",
                     STR_ARG(backend->namespace_name), STR_ARG(backend->name));
    finding_observation(finding, &seen);
    explain(finding, backend);
}

const DoctorCheck check_no_ready_endpoints = {"no-ready-endpoints", no_ready_endpoints,
                                              .call_fault = true, .conversions = true};
