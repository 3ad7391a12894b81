// doctor/checks/network/listener.c: service-selects-wrong-pods and port-not-listening. Pods refuse
// connections, because they are not the webhook's pods or because nothing listens on the port.
#include "data/build.h"
#include "doctor/checks/network/observation.h"

// ---- Stray pods ----

// Pods with no controller are told apart by their first image.
static Str workload_or_image(Arena *arena, Value pod) {
    Str workload = pod_workload(arena, pod);
    return workload.len ? workload
                        : value_text(value_at(value_path(pod, "spec.containers"), 0), "image");
}

static bool is_stray(Arena *arena, const DoctorBackend *backend, const DoctorEndpoint *endpoint) {
    if (!value_exists(endpoint->pod) ||
        (endpoint->probe.symptom != SYMPTOM_REFUSED && endpoint->probe.symptom != SYMPTOM_NOT_TLS))
        return false;
    for (size_t i = 0; i < backend_probed_count(backend); i++) {
        const DoctorEndpoint *other = &backend->endpoints.items[i];
        if (proxy_was_answered(&other->probe) &&
            str_eq(workload_or_image(arena, other->pod), workload_or_image(arena, endpoint->pod)))
            return false;
    }
    return true;
}

// Whether the label can go in the Service's selector: every answering pod has it, no stray pod has
// it, and a rollout does not change it.
static bool tells_apart(Arena *arena, const DoctorBackend *backend, Member label) {
    Str key = value_str(label.key);
    if (str_has_suffix(key, STR("-hash")) || str_contains(key, STR("version")) ||
        str_contains(key, STR("pod-")) || str_is(key, "helm.sh/chart"))
        return false;
    for (size_t i = 0; i < backend_probed_count(backend); i++) {
        const DoctorEndpoint *endpoint = &backend->endpoints.items[i];
        bool has = value_equal(value_get(object_labels(endpoint->pod), key), label.value);
        if (has ? is_stray(arena, backend, endpoint) : proxy_was_answered(&endpoint->probe))
            return false;
    }
    return true;
}

static void fix_selector(DoctorFinding *finding, const DoctorBackend *backend,
                         const DoctorEndpoint *good) {
    Arena *arena = finding->report->arena;
    Value labels = object_labels(good->pod);
    for (size_t i = 0; i < value_member_count(labels); i++) {
        if (!tells_apart(arena, backend, labels.members[i]))
            continue;
        Value patch =
            value_with_path(arena, NO_VALUE, "spec.selector", MAP_OF(arena, labels.members[i]));
        finding_fix(finding, "Narrow the Service's selector:");
        fix_patch_service(finding, backend, STR("/selector"), patch);
        if (value_item_count(value_path(backend->service.value, "spec.ports")) > 1)
            finding_withhold(finding, "The other pods may serve the Service's other ports. If so, "
                                      "give the webhook a Service of its own.");
        if (backend->ready_count > backend_probed_count(backend))
            finding_withhold(finding, "Check that the pods which were not tried have that label.");
        return;
    }
    finding_fix(finding,
                "Give the webhook's pods a label of their own, and add it to the selector.");
}

static void selects_wrong_pods(DoctorReport *report, const DoctorWebhook *webhook) {
    Arena *arena = report->arena;
    const DoctorBackend *backend = webhook->backend;
    const DoctorEndpoint *good = doctor_live_endpoint(webhook);
    Buf strays = buf_in(arena);
    for (size_t i = 0; good && i < backend_probed_count(backend); i++) {
        const DoctorEndpoint *endpoint = &backend->endpoints.items[i];
        if (is_stray(arena, backend, endpoint))
            buf_printf(&strays, "%s%.*s (%.*s)", strays.len ? ", " : "",
                       STR_ARG(endpoint->pod_name),
                       STR_ARG(workload_or_image(arena, endpoint->pod)));
    }
    if (!good || strays.len == 0) {
        if (backend && backend->ready_count > 1)
            doctor_require_network_path(report, webhook);
        return;
    }
    DoctorObservation seen =
        observe_symptoms(webhook, SYMPTOM_BIT(SYMPTOM_REFUSED) | SYMPTOM_BIT(SYMPTOM_NOT_TLS));
    DoctorFinding *finding = doctor_error(
        report, webhook, "the Service %.*s/%.*s also selects pods that are not the webhook: %s",
        STR_ARG(backend->namespace_name), STR_ARG(backend->name), buf_cstr(&strays));
    finding_observation(finding, &seen);
    finding_evidence(finding, "pod %.*s (%.*s) answers", STR_ARG(good->pod_name),
                     STR_ARG(workload_or_image(arena, good->pod)));
    fix_selector(finding, backend, good);
}

const DoctorCheck check_service_selects_wrong_pods = {
    "service-selects-wrong-pods", selects_wrong_pods, .call_fault = true, .conversions = true};

// ---- Nothing listens ----

static bool is_port_blocked(const DoctorEvidence *evidence, const DoctorEndpoint *endpoint,
                            int64_t port) {
    const DoctorProxyReply *answer = endpoint_other_port(endpoint, port);
    if (answer)
        return answer->symptom == SYMPTOM_DEADLINE || answer->symptom == SYMPTOM_DIAL_TIMEOUT;
    return evidence_cloud(evidence) == CLOUD_GKE && endpoint->port == KUBELET_PORT && port != 443;
}

static void fix_by_setting(DoctorFinding *finding, const DoctorBackend *backend,
                           const DoctorEndpoint *endpoint, const PodPortSetting *setting) {
    bool is_blocked = is_port_blocked(finding->report->evidence, endpoint, setting->port);
    const DoctorProxyReply *there = endpoint_other_port(endpoint, setting->port);
    if (is_blocked)
        finding_evidence(finding,
                         "the control plane's packets to port %d %s dropped, so moving "
                         "targetPort back would not help",
                         (int)setting->port, there ? "are" : "may be");
    if (!is_blocked && !there) {
        finding_fix(finding, "Point targetPort at the port of the process:");
        fix_target_port(finding, backend, setting->port);
        return;
    }
    finding_fix(finding,
                "Make the process listen on %d, by its setting %.*s (containerPort moves "
                "no listener):",
                (int)endpoint->port, STR_ARG(setting->name));
    fix_listener(finding, backend, endpoint->pod, setting, endpoint->port);
    fix_guard_listener(finding, backend, endpoint->pod, setting->port);
    if (doctor_call_succeeded(finding->webhook))
        finding_only_suggest(finding);
}

static void fix_refusal(DoctorFinding *finding, const DoctorWebhook *webhook,
                        const DoctorEndpoint *endpoint) {
    const DoctorBackend *backend = webhook->backend;
    PodPortSetting setting = pod_port_setting(finding->report->arena, endpoint->pod, 0);
    bool differs = setting.port && setting.port != endpoint->port;
    int64_t serving = endpoint_serving_port(endpoint);
    if (differs)
        finding_evidence(finding, "the targetPort is %d, but container %.*s sets %.*s to %d",
                         (int)endpoint->port, STR_ARG(setting.container), STR_ARG(setting.name),
                         (int)setting.port);
    if (doctor_live_endpoint(webhook)) {
        finding_fix(finding, "Make the readiness probe test the webhook's own port, and see why "
                             "this pod does not serve:");
        finding_command(finding, "kubectl -n % logs % --all-containers --tail=50",
                        WORDS(backend->namespace_name, endpoint->pod_name));
    } else if (serving) {
        finding_evidence(finding, "port %d of the same pod answers over TLS", (int)serving);
        finding_fix(finding, "Point targetPort at that port:");
        fix_target_port(finding, backend, serving);
    } else if (differs) {
        fix_by_setting(finding, backend, endpoint, &setting);
    } else {
        if (str_contains(setting.text, STR("127.0.0.1")) ||
            str_contains(setting.text, STR("localhost")))
            finding_evidence(finding, "%.*s binds loopback only", STR_ARG(setting.name));
        finding_fix(finding,
                    "Make the process listen on port %d, on every address and in the pod's "
                    "IP family, or point targetPort at the port that it binds. "
                    "containerPort moves no listener.",
                    (int)endpoint->port);
    }
}

static void port_not_listening(DoctorReport *report, const DoctorWebhook *webhook) {
    DoctorObservation seen = observe_symptoms(webhook, SYMPTOM_BIT(SYMPTOM_REFUSED));
    if (!was_observed(&seen)) {
        doctor_require_network_path(report, webhook);
        return;
    }
    const DoctorEndpoint *endpoint = seen.endpoint;
    DoctorFinding *finding =
        doctor_error(report, webhook, "nothing listens on %.*s",
                     STR_ARG(endpoint_address(report->arena, webhook, endpoint)));
    finding_observation(finding, &seen);
    if (endpoint)
        fix_refusal(finding, webhook, endpoint);
    else
        finding_fix(finding, "Start the server, or correct the port. The address is dialled from "
                             "the API server's machine, so localhost means that machine.");
}

const DoctorCheck check_port_not_listening = {"port-not-listening", port_not_listening,
                                              .call_fault = true, .conversions = true};
