// doctor/checks/network/control_plane.c: tunnel-down, proxy-intercepts and pod-network-unreachable.
// The control plane cannot reach the cluster network because of its konnectivity tunnel, an HTTP
// proxy that takes its calls, or a missing route to pods.
#include "data/build.h"
#include "doctor/checks/network/observation.h"
#include "doctor/pod_problem.h"

static void tunnel_down(DoctorReport *report, const DoctorWebhook *webhook) {
    const DoctorEvidence *evidence = report->evidence;
    DoctorObservation seen = observe_symptoms(webhook, SYMPTOM_BIT(SYMPTOM_NO_TUNNEL));
    if (!was_observed(&seen))
        return;
    DoctorFinding *finding = doctor_error(
        report, webhook, "the konnectivity tunnel from the control plane has no agent");
    finding_observation(finding, &seen);
    Value pods = evidence->tunnel_pods.value;
    if (evidence->tunnel_pods.fetch.state == KUBE_FETCH_OK && value_item_count(pods) == 0)
        finding_evidence(finding, "kube-system has no konnectivity-agent pod");
    PodProblem problem;
    for (size_t i = 0; i < size_min(value_item_count(pods), 3); i++)
        if (pod_problem_of_pod(report->arena, pods.items[i], &problem))
            pod_problem_as_evidence(finding, &problem);
    finding_fix(finding, "Get the agents running. If a webhook refuses their pods, make it leave "
                         "out kube-system:");
    finding_command(finding, "kubectl -n % describe pods -l k8s-app=konnectivity-agent",
                    WORDS(STR("kube-system")));
}

const DoctorCheck check_tunnel_down = {"tunnel-down", tunnel_down, .call_fault = true,
                                       .conversions = true};

// ---- An HTTP proxy ----

static Str variable_of(Value pod, const char *name) {
    Value variables = value_field(value_at(value_path(pod, "spec.containers"), 0), "env");
    for (size_t i = 0; i < value_item_count(variables); i++)
        if (str_eq_nocase(value_text(variables.items[i], "name"), str_from(name)) &&
            value_text(variables.items[i], "value").len)
            return value_text(variables.items[i], "value");
    return STR("");
}

static bool is_exempt(Str no_proxy, Str host) {
    for (Str entry; str_next_part(&no_proxy, ',', &entry);) {
        entry = str_trim(entry);
        if (str_is(entry, "*") || str_eq(entry, host))
            return true;
        str_take_prefix(&entry, STR("*"));
        str_take_prefix(&entry, STR("."));
        Str rest = host;
        if (entry.len && str_take_suffix(&rest, entry) && str_has_suffix(rest, STR(".")))
            return true;
    }
    return false;
}

// The proxy's URL may hold a password, so it is never shown.
static Value proxied_api_server(const DoctorEvidence *evidence, const DoctorWebhook *webhook) {
    Value pods = evidence->api_server_pods.value;
    for (size_t i = 0; webhook->backend && i < value_item_count(pods); i++)
        if (variable_of(pods.items[i], "HTTPS_PROXY").len &&
            !is_exempt(variable_of(pods.items[i], "NO_PROXY"), webhook->host))
            return pods.items[i];
    return NO_VALUE;
}

static void proxy_intercepts(DoctorReport *report, const DoctorWebhook *webhook) {
    DoctorObservation seen = observe_symptoms(webhook, SYMPTOM_BIT(SYMPTOM_PROXY));
    Value server = proxied_api_server(report->evidence, webhook);
    // A proxy can also swallow the call, hang up, or answer with a certificate of its own.
    if (!was_observed(&seen) && value_exists(server) && doctor_live_endpoint(webhook))
        seen.failure =
            observe_symptoms(webhook, SYMPTOM_BIT(SYMPTOM_HUNG_UP) | SYMPTOM_BIT(SYMPTOM_OTHER) |
                                          SYMPTOM_BIT(SYMPTOM_HANDSHAKE_TIMEOUT))
                .failure;
    bool is_suspect =
        value_exists(server) && !doctor_call_succeeded(webhook) && webhook->failures.len == 0;
    if (!was_observed(&seen) && !is_suspect)
        return;
    DoctorFinding *finding =
        doctor_error(report, webhook, "the API server sends its calls for %.*s to an HTTP proxy",
                     STR_ARG(webhook->host));
    finding_observation(finding, &seen);
    if (!was_observed(&seen)) {
        finding->severity = SEVERITY_WARNING;
        finding_effect(finding, "calls fail unless the proxy can reach the cluster's Services");
    }
    if (value_exists(server))
        finding_evidence(finding,
                         "pod kube-system/%.*s sets HTTPS_PROXY, and its NO_PROXY lacks .svc",
                         STR_ARG(object_name(server)));
    finding_fix(
        finding,
        "Add %.*s to NO_PROXY in the environment of every API server (with "
        "kubeadm: /etc/kubernetes/manifests/kube-apiserver.yaml).",
        STR_ARG(webhook->backend ? STR(".svc and the Service and pod ranges") : webhook->host));
}

const DoctorCheck check_proxy_intercepts = {"proxy-intercepts", proxy_intercepts,
                                            .call_fault = true, .conversions = true};

// ---- The route to pods ----

// The pods answer the API server's proxy, but webhook calls go to the Service's cluster IP, which
// is unreachable.
static bool report_cluster_ip(DoctorReport *report, const DoctorWebhook *webhook) {
    Str address = value_text(webhook->backend->service.value, "spec.clusterIP");
    DoctorObservation seen =
        observe_symptoms(webhook, SYMPTOM_BIT(SYMPTOM_NO_ROUTE) | SYMPTOM_BIT(SYMPTOM_REFUSED) |
                                      SYMPTOM_BIT(SYMPTOM_DIAL_TIMEOUT));
    Str dialled =
        url_address(report->arena, &(Url){.host = address, .port = (uint16_t)webhook->port});
    if (!seen.failure || seen.count || !doctor_live_endpoint(webhook) ||
        !str_contains(seen.failure->message, str_concat(report->arena, STR("tcp "), dialled)))
        return false;
    DoctorFinding *finding = doctor_error(
        report, webhook, "the API server reaches the pods, but not their cluster IP %.*s",
        STR_ARG(address));
    finding_observation(finding, &seen);
    finding_fix(finding, "Run kube-proxy on the control plane's machines, or start the API server "
                         "with --enable-aggregator-routing so that it dials pods.");
    return true;
}

static void fix_host_network(DoctorFinding *finding, const DoctorWebhook *webhook,
                             const DoctorEndpoint *endpoint) {
    Str workload = endpoint ? pod_workload(finding->report->arena, endpoint->pod) : STR("");
    finding_fix(finding,
                "Run the webhook on its node's network, with dnsPolicy "
                "ClusterFirstWithHostNet and on a free port other than the kubelet's 10250%s",
                workload.len ? ":" : ".");
    if (!endpoint)
        return;
    Arena *arena = finding->report->arena;
    Value spec = MAP_OF(arena, FIELD("hostNetwork", value_bool(true)),
                        FIELD("dnsPolicy", value_cstr("ClusterFirstWithHostNet")));
    fix_pod_template(finding, webhook->backend, endpoint->pod, STR("/hostNetwork"),
                     MAP_OF(arena, FIELD("spec", spec)));
    // It lifts the pods' isolation, and their ports may be taken on the node.
    finding_only_suggest(finding);
}

static void pod_network_unreachable(DoctorReport *report, const DoctorWebhook *webhook) {
    if (!webhook->backend || !backend_has_pods(webhook->backend) ||
        report_cluster_ip(report, webhook))
        return;
    DoctorObservation seen = observe_symptoms(webhook, SYMPTOM_BIT(SYMPTOM_ADDRESS_NOT_ALLOWED));
    bool is_overlay = was_observed(&seen);
    if (!is_overlay)
        seen = observe_symptoms(webhook, SYMPTOM_BIT(SYMPTOM_NO_ROUTE));
    if (!was_observed(&seen))
        return;
    const DoctorEndpoint *endpoint = seen.endpoint;
    DoctorFinding *finding =
        doctor_error(report, webhook, "the control plane has no route to %.*s",
                     STR_ARG(endpoint_address(report->arena, webhook, endpoint)));
    finding_observation(finding, &seen);
    if (is_overlay || evidence_cloud(report->evidence) == CLOUD_EKS)
        finding_evidence(finding, "the control plane of EKS dials only addresses of the VPC, which "
                                  "those of an overlay network are not");
    else
        finding_fix(finding, "Check the node and its network plugin, and that no firewall there "
                             "rejects the port. A control plane outside the pod network needs a "
                             "route to it.");
    if (!endpoint || !pod_uses_host_network(endpoint->pod))
        fix_host_network(finding, webhook, endpoint);
}

const DoctorCheck check_pod_network_unreachable = {
    "pod-network-unreachable", pod_network_unreachable, .call_fault = true, .conversions = true};
