// doctor/checks/network/firewall.c: network-policy-blocks and port-blocked. The API server's
// packets are dropped, by a NetworkPolicy or by a firewall that doctor cannot see.
#include "data/build.h"
#include "data/json.h"
#include "doctor/checks/network/observation.h"
#include "k8s/name_list.h"

// A timeout of the API server's own call is ambiguous. It counts as dropped packets only if a proxy
// probe agrees, or if no probe was possible and drops are likely.
static DoctorObservation observe_drops(const DoctorWebhook *webhook, bool is_likely) {
    DoctorObservation seen = observe_symptoms(webhook, SYMPTOM_BIT(SYMPTOM_DIAL_TIMEOUT));
    if (!seen.failure && (seen.count || (is_likely && seen.probed == 0)))
        seen.failure = doctor_failed_call(webhook, SYMPTOM_DEADLINE);
    return seen;
}

// ---- NetworkPolicies ----

static bool covers_port(Value entry, const DoctorEndpoint *endpoint) {
    Value first = value_field(entry, "port"), last = value_field(entry, "endPort");
    Str protocol = value_text(entry, "protocol");
    if (protocol.len && !str_is(protocol, "TCP"))
        return false;
    if (first.kind == VALUE_STRING)
        return pod_resolve_port(endpoint->pod, first) == endpoint->port;
    return first.kind != VALUE_INT ||
           (endpoint->port >= first.integer && endpoint->port <= value_int_or(last, first.integer));
}

// The control plane's addresses are unknown, so any ipBlock gets the benefit of the doubt.
static bool admits_outsiders(Value rule, const DoctorEndpoint *endpoint) {
    Value ports = value_field(rule, "ports"), peers = value_field(rule, "from");
    bool port_fits = value_item_count(ports) == 0, peer_fits = value_item_count(peers) == 0;
    for (size_t i = 0; i < value_item_count(ports); i++)
        port_fits |= covers_port(ports.items[i], endpoint);
    for (size_t i = 0; i < value_item_count(peers); i++)
        peer_fits |= value_is_set(value_field(peers.items[i], "ipBlock"));
    return port_fits && peer_fits;
}

// The names of the policies that select the pod. *admitted says whether any lets the port in.
static Str selecting_policies(Arena *arena, const DoctorBackend *backend,
                              const DoctorEndpoint *endpoint, bool *admitted) {
    Value policies = backend->network_policies.value;
    StrVec names = {0};
    *admitted = false;
    if (!value_exists(endpoint->pod) || pod_uses_host_network(endpoint->pod))
        return STR("");
    for (size_t i = 0; i < value_item_count(policies); i++) {
        Value spec = value_field(policies.items[i], "spec"), rules = value_field(spec, "ingress");
        if (!name_list_has(value_field(spec, "policyTypes"), STR("Ingress")) ||
            !selector_matches(value_field(spec, "podSelector"), object_labels(endpoint->pod)))
            continue;
        for (size_t j = 0; j < value_item_count(rules); j++)
            *admitted |= admits_outsiders(rules.items[j], endpoint);
        (void)VEC_PUSH(arena, &names, object_name(policies.items[i]));
    }
    return str_join(arena, &names, ", ");
}

static bool isolates_every_pod(Arena *arena, const DoctorBackend *backend) {
    for (size_t i = 0; i < value_item_count(backend->pods.value); i++) {
        DoctorEndpoint endpoint = {.pod = backend->pods.value.items[i]};
        bool unused;
        if (!selecting_policies(arena, backend, &endpoint, &unused).len)
            return false;
    }
    return true;
}

static void fix_network_policy(DoctorFinding *finding, const DoctorBackend *backend,
                               const DoctorEndpoint *endpoint) {
    Arena *arena = finding->report->arena;
    Value labels = value_path(backend->service.value, "spec.selector");
    labels = value_is_set(labels) ? labels : object_labels(endpoint->pod);
    Value port = MAP_OF(arena, FIELD("port", value_int(endpoint->port)));
    Value spec = MAP_OF(
        arena, FIELD("podSelector", selector_of_labels(arena, labels)),
        FIELD("ingress", LIST_OF(arena, MAP_OF(arena, FIELD("ports", LIST_OF(arena, port))))));
    Str name =
        str_format(arena, "%.*s-%d-from-api-server", STR_ARG(backend->name), (int)endpoint->port);
    Value policy = MAP_OF(arena, FIELD("apiVersion", value_cstr("networking.k8s.io/v1")),
                          FIELD("kind", value_cstr("NetworkPolicy")),
                          FIELD("metadata", MAP_OF(arena, FIELD("name", value_string(name)))),
                          FIELD("spec", spec));
    finding_fix(finding,
                "Admit that port from anywhere, or from the control plane's addresses with "
                "an ipBlock. Pod and namespace selectors do not match the API server:");
    finding_command(finding, "echo % | kubectl -n % apply -f -",
                    WORDS(json_text(arena, policy), backend->namespace_name));
    if (finding->severity != SEVERITY_ERROR)
        finding_only_suggest(finding);
    if (value_member_count(labels) == 0 || !isolates_every_pod(arena, backend))
        finding_withhold(finding, "That would close the other ports of pods that no policy selects "
                                  "yet, so narrow its podSelector.");
}

static void network_policy_blocks(DoctorReport *report, const DoctorWebhook *webhook) {
    const DoctorBackend *backend = webhook->backend;
    DoctorObservation seen = observe_drops(webhook, true);
    const DoctorEndpoint *endpoint = seen.endpoint;
    // A NetworkPolicy is not reported if traffic gets through. Some network plugins do not enforce
    // policies, and calls through konnectivity come from a pod.
    if (!endpoint ||
        (!was_observed(&seen) && (seen.probed || calls_get_past(webhook, seen.symptoms))) ||
        !doctor_require(report, webhook, backend->network_policies.fetch) ||
        !doctor_require(report, webhook, backend->pods.fetch))
        return;
    bool admitted;
    Str names = selecting_policies(report->arena, backend, endpoint, &admitted);
    if (!names.len || admitted)
        return;
    DoctorFinding *finding = doctor_error(
        report, webhook, "no NetworkPolicy admits the API server to port %d of its pods",
        (int)endpoint->port);
    finding_observation(finding, &seen);
    finding_evidence(finding, "pod %.*s is selected for ingress by: %.*s",
                     STR_ARG(endpoint->pod_name), STR_ARG(names));
    if (!was_observed(&seen)) {
        finding->severity = SEVERITY_WARNING;
        finding_effect(finding, "calls time out if the network plugin enforces this, which could "
                                "not be tried");
    }
    fix_network_policy(finding, backend, endpoint);
}

const DoctorCheck check_network_policy_blocks = {"network-policy-blocks", network_policy_blocks,
                                                 .call_fault = true, .conversions = true};

// ---- Firewalls ----

static bool is_closed_on_gke(const DoctorEvidence *evidence, const DoctorEndpoint *endpoint) {
    return endpoint && evidence_cloud(evidence) == CLOUD_GKE && endpoint->port != 443 &&
           endpoint->port != KUBELET_PORT;
}

// Another port of the pod that packets reach, or 0. A refused connection also shows that they do.
static int64_t reachable_port(const DoctorEndpoint *endpoint) {
    int64_t found = 0;
    for (size_t i = 0; i < endpoint->other_ports.len; i++) {
        const DoctorProxyReply *answer = &endpoint->other_ports.items[i];
        bool arrives = proxy_was_answered(answer) || answer->symptom == SYMPTOM_REFUSED;
        if (arrives && (!found || answer->port == KUBELET_PORT))
            found = answer->port;
    }
    return found;
}

static void fix_firewall(DoctorFinding *finding, int64_t port) {
    static const char *const how[] = {
        [CLOUD_UNKNOWN] = "in the firewall or security group between them",
        [CLOUD_GKE] = "with a firewall rule whose source is the cluster's masterIpv4CidrBlock and "
                      "whose target is the nodes' tag",
        [CLOUD_EKS] = "by letting the cluster's security group into that of the nodes",
        [CLOUD_AKS] = "in the network security group of the nodes' subnet"};
    finding_fix(finding, "Open TCP port %d from the control plane to the nodes, %s.", (int)port,
                how[evidence_cloud(finding->report->evidence)]);
}

static void fix_by_moving(DoctorFinding *finding, const DoctorBackend *backend,
                          const DoctorEndpoint *endpoint, int64_t open) {
    Arena *arena = finding->report->arena;
    int64_t serving = endpoint_serving_port(endpoint);
    if (serving) {
        finding_fix(finding,
                    "Or, if the webhook is what answers on port %d, use that:", (int)serving);
        fix_target_port(finding, backend, serving);
        finding_only_suggest(finding);
        return;
    }
    if (!open || pod_uses_host_network(endpoint->pod))
        return;
    PodPortSetting setting = pod_port_setting(arena, endpoint->pod, endpoint->port);
    bool has_commands = setting.port && pod_workload(arena, endpoint->pod).len;
    finding_fix(finding,
                "Or move the process's listener and the Service's targetPort together to "
                "%d%s",
                (int)open, has_commands ? ":" : ". containerPort moves no listener.");
    if (fix_listener(finding, backend, endpoint->pod, &setting, open))
        fix_target_port(finding, backend, open);
    fix_guard_listener(finding, backend, endpoint->pod, endpoint->port);
}

static void report_blocked(DoctorReport *report, const DoctorWebhook *webhook,
                           const DoctorObservation *seen) {
    Arena *arena = report->arena;
    const DoctorEndpoint *endpoint = seen->endpoint;
    int64_t open = endpoint ? reachable_port(endpoint) : 0;
    Buf summary = buf_in(arena);
    buf_printf(&summary, "the API server's packets to %.*s are dropped",
               STR_ARG(endpoint_address(arena, webhook, endpoint)));
    if (open)
        buf_printf(&summary, ", while port %d on the same pod is reachable", (int)open);
    DoctorFinding *finding = doctor_error(report, webhook, "%s", buf_cstr(&summary));
    finding_observation(finding, seen);
    if (is_closed_on_gke(report->evidence, endpoint)) {
        finding_evidence(finding,
                         "a private GKE cluster admits the control plane only to ports 443 "
                         "and 10250 of a pod, whatever the Service's port");
        open = seen->count ? open : KUBELET_PORT;
    }
    if (!endpoint) {
        if (webhook->handshake.symptom == SYMPTOM_DIAL_TIMEOUT)
            finding_evidence(finding, "connecting from this machine times out too");
        finding_fix(finding, "Open that port to the control plane, and check the address.");
        return;
    }
    bool admitted;
    Str policies = selecting_policies(arena, webhook->backend, endpoint, &admitted);
    if (policies.len)
        finding_evidence(finding,
                         "if these NetworkPolicies admit only some addresses, the control "
                         "plane's must be among them: %.*s",
                         STR_ARG(policies));
    fix_firewall(finding, endpoint->port);
    fix_by_moving(finding, webhook->backend, endpoint, open);
}

static void port_blocked(DoctorReport *report, const DoctorWebhook *webhook) {
    const DoctorEndpoint *first = doctor_first_endpoint(webhook);
    DoctorObservation seen =
        observe_drops(webhook, is_closed_on_gke(report->evidence, first) ||
                                   webhook->handshake.symptom == SYMPTOM_DIAL_TIMEOUT);
    if (!was_observed(&seen) && (!webhook->backend || !backend_has_pods(webhook->backend)))
        seen = observe_symptoms(webhook, SYMPTOM_BIT(SYMPTOM_NO_ROUTE));
    if (!was_observed(&seen))
        doctor_require_network_path(report, webhook);
    else if (!doctor_find(report, webhook, check_network_policy_blocks.id))
        report_blocked(report, webhook, &seen);
}

const DoctorCheck check_port_blocked = {"port-blocked", port_blocked, .call_fault = true,
                                        .conversions = true};
