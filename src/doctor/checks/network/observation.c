#include "doctor/checks/network/observation.h"

#define MAX_PODS_NAMED 3

DoctorObservation observe_symptoms(const DoctorWebhook *webhook, uint32_t symptoms) {
    DoctorObservation out = {symptoms, .endpoint = doctor_first_endpoint(webhook)};
    for (size_t i = 0; webhook->backend && i < backend_probed_count(webhook->backend); i++) {
        const DoctorEndpoint *endpoint = &webhook->backend->endpoints.items[i];
        out.probed += kube_fetch_answered(endpoint->probe.fetch);
        if (symptoms & SYMPTOM_BIT(endpoint->probe.symptom) && out.count++ == 0)
            out.endpoint = endpoint;
    }
    for (size_t i = 0; i < webhook->failures.len && !out.failure; i++) {
        const DoctorCallFailure *failure = &webhook->failures.items[i];
        // A successful proxy probe disproves only the faults that the probe would have hit too.
        bool probe_would_show = failure->symptom >= SYMPTOM_NO_ENDPOINTS &&
                                failure->symptom <= SYMPTOM_TLS_ALERT &&
                                failure->symptom != SYMPTOM_PROXY;
        bool is_over = failure->seen_in == FAILURE_IN_EVENT && probe_would_show && !out.count &&
                       doctor_live_endpoint(webhook);
        if (symptoms & SYMPTOM_BIT(failure->symptom) && !is_over)
            out.failure = failure;
    }
    return out;
}

bool calls_get_past(const DoctorWebhook *webhook, uint32_t symptoms) {
    for (size_t i = 0; i < webhook->failures.len; i++) {
        DoctorSymptom symptom = webhook->failures.items[i].symptom;
        if (symptom != SYMPTOM_DEADLINE && symptom != SYMPTOM_OTHER &&
            SYMPTOM_BIT(symptom) > symptoms)
            return true;
    }
    return doctor_call_succeeded(webhook);
}

Str endpoint_address(Arena *arena, const DoctorWebhook *webhook, const DoctorEndpoint *endpoint) {
    Url url = {.host = endpoint ? endpoint->address : webhook->host,
               .port = (uint16_t)(endpoint ? endpoint->port : webhook->port)};
    return url_address(arena, &url);
}

static void add_probe_errors(DoctorFinding *finding, const DoctorWebhook *webhook,
                             const DoctorObservation *observation) {
    Arena *arena = finding->report->arena;
    for (size_t i = 0, named = 0; named < size_min(observation->count, MAX_PODS_NAMED); i++) {
        const DoctorEndpoint *endpoint = &webhook->backend->endpoints.items[i];
        if (!(observation->symptoms & SYMPTOM_BIT(endpoint->probe.symptom)))
            continue;
        named++;
        finding_evidence(finding, "from the API server to %.*s (%.*s): %.*s",
                         STR_ARG(endpoint_name(arena, endpoint)),
                         STR_ARG(endpoint_address(arena, webhook, endpoint)),
                         STR_ARG(endpoint->probe.error));
    }
    if (observation->count && observation->probed > 1)
        finding_evidence(finding, "that is so for %zu of the %zu pods that were tried",
                         observation->count, observation->probed);
}

void finding_observation(DoctorFinding *finding, const DoctorObservation *observation) {
    const DoctorWebhook *webhook = finding->webhook;
    add_probe_errors(finding, webhook, observation);
    finding_failure(finding, observation->failure);
    bool is_partial = observation->count && doctor_live_endpoint(webhook);
    if (is_partial) {
        finding_effect(finding, "the calls that go to such a pod fail, and %s",
                       webhook->fails_closed ? "their requests are refused"
                                             : "their requests pass unchecked");
    } else if (!observation->failure && calls_get_past(webhook, observation->symptoms)) {
        finding->severity = SEVERITY_WARNING;
        finding_effect(finding, "the API server's own calls still get through, over an old "
                                "connection or by another route, and may fail when it next dials");
    }
}

static Str why_no_success(Arena *arena, const DoctorEvidence *evidence,
                          const DoctorWebhook *webhook) {
    if (evidence->options.twin && webhook->shadow.reason.len)
        return webhook->shadow.reason;
    const DoctorDryRun *run = webhook->dry_run;
    if (!kube_fetch_answered(run->fetch))
        return run->fetch.reason;
    if (!run->ok && !dry_run_hit_conflict(run)) {
        Str culprit = symptom_failed_webhook(run->message);
        culprit = culprit.len ? culprit : symptom_denying_webhook(run->message);
        if (str_eq(symptom_failed_webhook(run->message), webhook->name))
            return STR("its calls fail for a cause that hides this one");
        return culprit.len ? str_format(arena, "the webhook %.*s stopped its dry run: try --twin",
                                        STR_ARG(culprit))
                           : str_format(arena, "its dry run (%.*s) may not have reached it: %.*s",
                                        STR_ARG(run->description),
                                        STR_ARG(str_slice(run->message, 0, 200)));
    }
    double unused;
    KubeFetchStatus metrics =
        metrics_growth(evidence, "webhook_request_total", webhook, NULL, &unused);
    return str_format(arena, "a dry run passed, which %s: %.*s",
                      webhook->fails_closed ? "may have skipped it" : "under Ignore proves nothing",
                      STR_ARG(kube_fetch_answered(metrics) ? STR("try --twin") : metrics.reason));
}

void doctor_unchecked_no_call(DoctorReport *report, const DoctorWebhook *webhook) {
    doctor_unchecked(report, webhook, why_no_success(report->arena, report->evidence, webhook));
}

void doctor_require_network_path(DoctorReport *report, const DoctorWebhook *webhook) {
    const DoctorBackend *backend = webhook->backend;
    if (calls_get_past(webhook, SYMPTOM_BIT(SYMPTOM_TLS_ALERT)) &&
        (!backend || backend->ready_count <= 1))
        return;
    if (!backend || !backend_has_pods(backend)) {
        doctor_unchecked_no_call(report, webhook);
        return;
    }
    if (!doctor_require(report, webhook, backend->slices.fetch))
        return;
    for (size_t i = 0; i < backend_probed_count(backend); i++)
        doctor_require(report, webhook, backend->endpoints.items[i].probe.fetch);
    if (backend->ready_count > MAX_ENDPOINTS_PROBED)
        doctor_unchecked(report, webhook,
                         str_format(report->arena, "only %d of its %zu pods were tried",
                                    MAX_ENDPOINTS_PROBED, backend->ready_count));
}

const DoctorProxyReply *endpoint_other_port(const DoctorEndpoint *endpoint, int64_t port) {
    for (size_t i = 0; i < endpoint->other_ports.len; i++)
        if (endpoint->other_ports.items[i].port == port &&
            kube_fetch_answered(endpoint->other_ports.items[i].fetch))
            return &endpoint->other_ports.items[i];
    return NULL;
}

int64_t endpoint_serving_port(const DoctorEndpoint *endpoint) {
    // With hostNetwork, the kubelet or another process on the node may be what answers.
    bool is_shared = pod_uses_host_network(endpoint->pod);
    for (size_t i = 0; i < endpoint->other_ports.len; i++) {
        const DoctorProxyReply *answer = &endpoint->other_ports.items[i];
        bool guards_metrics = answer->status == 401 || answer->status == 403;
        if (proxy_was_answered(answer) && !guards_metrics &&
            !(is_shared && (answer->port == KUBELET_PORT || answer->port == 443)))
            return answer->port;
    }
    return 0;
}
