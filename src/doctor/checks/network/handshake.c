// doctor/checks/network/handshake.c: mesh-intercepts and tls-handshake-failed. The port accepts the
// connection but the TLS handshake fails, because a service mesh intercepts it or the server does
// not speak TLS properly.
#include "data/build.h"
#include "doctor/checks/network/observation.h"

#define EXCLUDED_PORTS "traffic.sidecar.istio.io/excludeInboundPorts"
#define INCLUDED_PORTS "traffic.sidecar.istio.io/includeInboundPorts"
#define HANDSHAKE_ABORTED                                                                          \
    (SYMPTOM_BIT(SYMPTOM_HUNG_UP) | SYMPTOM_BIT(SYMPTOM_CLIENT_CERTIFICATE) |                      \
     SYMPTOM_BIT(SYMPTOM_TLS_ALERT))

// ---- Meshes ----

typedef enum {
    MESH_NONE,
    MESH_ISTIO_SIDECAR,
    MESH_ISTIO_AMBIENT,
    MESH_LINKERD,
} Mesh;

static bool lists_port(Value list, Str port) {
    for (Str rest = value_str(list), item; str_next_part(&rest, ',', &item);)
        if (str_eq(str_trim(item), port) || str_is(item, "*"))
            return true;
    return false;
}

// The service mesh that intercepts connections to this port.
static Mesh mesh_of(const DoctorEvidence *evidence, const DoctorBackend *backend, Value pod,
                    Str port) {
    if (!value_exists(pod) || pod_uses_host_network(pod))
        return MESH_NONE;
    if (pod_has_container(pod, "istio-proxy")) {
        Value included = object_annotation(pod, INCLUDED_PORTS);
        bool is_exempt = lists_port(object_annotation(pod, EXCLUDED_PORTS), port) ||
                         (value_exists(included) && !lists_port(included, port));
        return is_exempt ? MESH_NONE : MESH_ISTIO_SIDECAR;
    }
    if (pod_has_container(pod, "linkerd-proxy"))
        return lists_port(object_annotation(pod, "config.linkerd.io/skip-inbound-ports"), port)
                   ? MESH_NONE
                   : MESH_LINKERD;
    Value mode = value_field(object_labels(pod), "istio.io/dataplane-mode");
    if (!value_exists(mode))
        mode = value_field(object_labels(evidence_namespace(evidence, backend->namespace_name)),
                           "istio.io/dataplane-mode");
    return str_is(value_str(mode), "ambient") ? MESH_ISTIO_AMBIENT : MESH_NONE;
}

// The PeerAuthentication that makes the port STRICT, or absent. The most specific one that sets a
// mode wins, in this order: port, workload, namespace, mesh.
static Value strict_rule(const DoctorBackend *backend, Value pod, Str port) {
    Value all = backend->peer_authentications.value, decider = NO_VALUE;
    int narrowest = 0;
    for (size_t i = 0; i < value_item_count(all); i++) {
        Value spec = value_field(all.items[i], "spec"), selector = value_field(spec, "selector");
        bool is_local = str_eq(object_namespace(all.items[i]), backend->namespace_name);
        bool selects = selector_term_count(selector) > 0;
        if (selects && (!is_local || !selector_matches(selector, object_labels(pod))))
            continue;
        Str of_port = value_text(value_get(value_field(spec, "portLevelMtls"), port), "mode");
        bool by_port = selects && of_port.len && !str_is(of_port, "UNSET");
        Str mode = by_port ? of_port : value_text(spec, "mtls.mode");
        int narrowness = 1 + is_local + selects + by_port;
        if (mode.len && !str_is(mode, "UNSET") && narrowness > narrowest) {
            narrowest = narrowness;
            decider = str_is(mode, "STRICT") ? all.items[i] : NO_VALUE;
        }
    }
    return decider;
}

static void fix_mesh(DoctorFinding *finding, const DoctorBackend *backend, Value pod, Mesh mesh,
                     Str port) {
    Arena *arena = finding->report->arena;
    Str workload = pod_workload(arena, pod);
    const char *key = mesh == MESH_ISTIO_AMBIENT ? "istio.io/dataplane-mode"
                      : mesh == MESH_LINKERD     ? "config.linkerd.io/skip-inbound-ports"
                                                 : EXCLUDED_PORTS;
    Str others = value_str(object_annotation(pod, key));
    Str value = mesh == MESH_ISTIO_AMBIENT ? STR("none")
                                           : str_format(arena, "%.*s%s%.*s", STR_ARG(others),
                                                        others.len ? "," : "", STR_ARG(port));
    finding_fix(finding,
                "Make port %.*s permissive in the mesh's policy, or give the pods %s=%.*s%s",
                STR_ARG(port), key, STR_ARG(value), workload.len ? ":" : ".");
    Value template = value_with_path(
        arena, NO_VALUE, mesh == MESH_ISTIO_AMBIENT ? "metadata.labels" : "metadata.annotations",
        MAP_OF(arena, FIELD(key, value_string(value))));
    fix_pod_template(finding, backend, pod, STR("/mesh"), template);
    if (mesh == MESH_ISTIO_AMBIENT)
        finding_withhold(finding, "That takes all the pods' ports out of the mesh.");
}

// The pod proxy presents no client certificate, but the API server can be configured to present one
// in webhook calls. The probes then fail while the calls succeed.
static bool only_probes_lack_certificate(const DoctorWebhook *webhook,
                                         const DoctorObservation *seen) {
    return !seen->failure && !doctor_live_endpoint(webhook) &&
           calls_get_past(webhook, HANDSHAKE_ABORTED);
}

static void mesh_intercepts(DoctorReport *report, const DoctorWebhook *webhook) {
    static const char *const marks[] = {[MESH_ISTIO_SIDECAR] = "has Istio's sidecar",
                                        [MESH_ISTIO_AMBIENT] = "is in Istio's ambient mesh",
                                        [MESH_LINKERD] = "has Linkerd's sidecar"};
    const DoctorBackend *backend = webhook->backend;
    DoctorObservation seen =
        observe_symptoms(webhook, HANDSHAKE_ABORTED | SYMPTOM_BIT(SYMPTOM_NO_NAMES));
    const DoctorEndpoint *endpoint = seen.endpoint;
    if (!endpoint || only_probes_lack_certificate(webhook, &seen))
        return;
    Str port = str_format(report->arena, "%d", (int)endpoint->port);
    Mesh mesh = mesh_of(report->evidence, backend, endpoint->pod, port);
    Value rule = mesh == MESH_LINKERD ? NO_VALUE : strict_rule(backend, endpoint->pod, port);
    // If Istio's PeerAuthentications could be read and are permissive, the mesh is not the cause.
    bool is_cleared = mesh != MESH_LINKERD && !value_exists(rule) &&
                      backend->peer_authentications.fetch.state == KUBE_FETCH_OK &&
                      !doctor_failed_call(webhook, SYMPTOM_NO_NAMES);
    bool is_shown = was_observed(&seen) || (value_exists(rule) && seen.probed == 0);
    if (mesh == MESH_NONE || is_cleared || !is_shown)
        return;
    DoctorFinding *finding =
        doctor_error(report, webhook,
                     "a service mesh demands mutual TLS on port %.*s, which the API "
                     "server does not speak",
                     STR_ARG(port));
    finding_observation(finding, &seen);
    finding_evidence(finding, "pod %.*s %s", STR_ARG(endpoint->pod_name), marks[mesh]);
    if (value_exists(rule))
        finding_evidence(finding, "PeerAuthentication %.*s/%.*s is STRICT for that port",
                         STR_ARG(object_namespace(rule)), STR_ARG(object_name(rule)));
    fix_mesh(finding, backend, endpoint->pod, mesh, port);
}

const DoctorCheck check_mesh_intercepts = {"mesh-intercepts", mesh_intercepts, .call_fault = true,
                                           .conversions = true};

// ---- The server itself ----

static const struct {
    DoctorSymptom symptom;
    const char *does, *fix;
} failures[] = {
    {SYMPTOM_NOT_TLS, "does not speak TLS",
     "Target the webhook's TLS port, and not that of its metrics or health; or turn TLS on."},
    {SYMPTOM_CLIENT_CERTIFICATE, "demands a client certificate",
     "Stop demanding one, or give the API server one through --admission-control-config-file."},
    {SYMPTOM_HANDSHAKE_TIMEOUT, "takes the connection and then says nothing",
     "Check that this is the webhook's TLS port, and that the process is not stuck or starved of "
     "CPU."},
    {SYMPTOM_TLS_ALERT, "breaks off the TLS handshake",
     "Read the server's log: it may have no certificate loaded, or share no version or cipher with "
     "the API server."},
    {SYMPTOM_HUNG_UP, "hangs up without an answer",
     "Check that this is the webhook's TLS port, and read the server's log."},
};

static void report_handshake(DoctorReport *report, const DoctorWebhook *webhook,
                             const DoctorObservation *seen, size_t row) {
    const DoctorEndpoint *endpoint = seen->endpoint;
    bool wants_certificate = failures[row].symptom == SYMPTOM_CLIENT_CERTIFICATE;
    DoctorFinding *finding = doctor_error(
        report, webhook, "%.*s %s", STR_ARG(endpoint_address(report->arena, webhook, endpoint)),
        failures[row].does);
    finding_observation(finding, seen);
    if (wants_certificate && !webhook->failures.len &&
        !calls_fail_open(report->evidence, webhook)) {
        finding->severity = SEVERITY_WARNING;
        finding_effect(finding, "calls fail unless the API server has been given one, which could "
                                "not be tried");
    }
    int64_t serving = endpoint && !wants_certificate ? endpoint_serving_port(endpoint) : 0;
    if (serving) {
        finding_fix(finding, "Port %d of the same pod answers over TLS. Use that:", (int)serving);
        fix_target_port(finding, webhook->backend, serving);
    } else {
        finding_fix(finding, "%s", failures[row].fix);
    }
}

static void tls_handshake_failed(DoctorReport *report, const DoctorWebhook *webhook) {
    for (size_t i = 0; i < COUNT_OF(failures); i++) {
        DoctorSymptom symptom = failures[i].symptom;
        DoctorObservation seen = observe_symptoms(webhook, SYMPTOM_BIT(symptom));
        if (symptom == SYMPTOM_HANDSHAKE_TIMEOUT && !seen.failure &&
            (seen.count || webhook->handshake.symptom == symptom))
            seen.failure = doctor_failed_call(webhook, SYMPTOM_DEADLINE);
        // A pod that answers a GET has completed a handshake, so it closed the connection later,
        // while handling the review.
        bool is_later = symptom == SYMPTOM_HUNG_UP && !seen.count && doctor_live_endpoint(webhook);
        if (was_observed(&seen) && !is_later &&
            !(SYMPTOM_BIT(symptom) & HANDSHAKE_ABORTED &&
              only_probes_lack_certificate(webhook, &seen))) {
            report_handshake(report, webhook, &seen, i);
            return;
        }
    }
    doctor_require_network_path(report, webhook);
}

const DoctorCheck check_tls_handshake_failed = {"tls-handshake-failed", tls_handshake_failed,
                                                .call_fault = true, .conversions = true};
