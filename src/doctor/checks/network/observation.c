#include "doctor/checks/network/observation.h"

#include "data/build.h"
#include "data/json.h"
#include "doctor/checks/fixes.h"

#define MAX_PODS_NAMED 3

DoctorObservation observe_symptoms(const DoctorWebhook *hook, uint32_t symptoms) {
    DoctorObservation out = {symptoms};
    for (size_t i = 0; hook->backend && i < backend_probed_count(hook->backend); i++) {
        const DoctorEndpoint *endpoint = &hook->backend->endpoints.items[i];
        out.knocked += kube_fetch_answered(endpoint->knock.fetch);
        if (symptoms & SYMPTOM_BIT(endpoint->knock.symptom) && out.count++ == 0)
            out.endpoint = endpoint;
    }
    for (size_t i = 0; i < hook->failures.len && !out.failure; i++) {
        const DoctorCallFailure *failure = &hook->failures.items[i];
        // The proxy takes no part in some faults, so it cannot speak against those.
        bool knock_would_show = failure->symptom >= SYMPTOM_NO_ENDPOINTS &&
                                failure->symptom <= SYMPTOM_TLS_ALERT &&
                                failure->symptom != SYMPTOM_PROXY;
        bool is_over = failure->seen_in == FAILURE_IN_EVENT && knock_would_show && !out.count &&
                       doctor_live_endpoint(hook);
        if (symptoms & SYMPTOM_BIT(failure->symptom) && !is_over)
            out.failure = failure;
    }
    return out;
}

bool calls_get_past(const DoctorWebhook *hook, uint32_t symptoms) {
    for (size_t i = 0; i < hook->failures.len; i++) {
        DoctorSymptom symptom = hook->failures.items[i].symptom;
        if (symptom != SYMPTOM_DEADLINE && symptom != SYMPTOM_OTHER &&
            SYMPTOM_BIT(symptom) > symptoms)
            return true;
    }
    return doctor_call_succeeded(hook);
}

bool calls_fail_open(const DoctorEvidence *evidence, const DoctorWebhook *hook) {
    double growth;
    metrics_growth(evidence, "webhook_fail_open_count", hook, NULL, &growth);
    return growth > 0;
}

Str endpoint_address(Arena *arena, const DoctorWebhook *hook, const DoctorEndpoint *endpoint) {
    Url url = {.host = endpoint ? endpoint->address : hook->host,
               .port = (uint16_t)(endpoint ? endpoint->port : hook->port)};
    return url_address(arena, &url);
}

static void add_knocks(DoctorFinding *finding, const DoctorWebhook *hook,
                       const DoctorObservation *sighting) {
    Arena *arena = finding->report->arena;
    for (size_t i = 0, named = 0; named < size_min(sighting->count, MAX_PODS_NAMED); i++) {
        const DoctorEndpoint *endpoint = &hook->backend->endpoints.items[i];
        if (!(sighting->symptoms & SYMPTOM_BIT(endpoint->knock.symptom)))
            continue;
        named++;
        finding_evidence(finding, "from the API server to %.*s (%.*s): %.*s",
                         STR_ARG(endpoint_name(arena, endpoint)),
                         STR_ARG(endpoint_address(arena, hook, endpoint)),
                         STR_ARG(endpoint->knock.error));
    }
    if (sighting->count && sighting->knocked > 1)
        finding_evidence(finding, "that is so for %zu of the %zu pods that were tried",
                         sighting->count, sighting->knocked);
}

DoctorFinding *observation_report(DoctorReport *report, const DoctorWebhook *hook,
                                  const DoctorObservation *sighting, Str summary) {
    DoctorFinding *finding = doctor_error(report, hook, "%.*s", STR_ARG(summary));
    add_knocks(finding, hook, sighting);
    finding_failure(finding, sighting->failure);
    bool is_partial = sighting->count && doctor_live_endpoint(hook);
    if (is_partial) {
        finding_effect(finding, "the calls that go to such a pod fail, and %s",
                       hook->fails_closed ? "their requests are refused"
                                          : "their requests pass unchecked");
    } else if (!sighting->failure && calls_get_past(hook, sighting->symptoms)) {
        finding->severity = SEVERITY_WARNING;
        finding_effect(finding, "the API server's own calls still get through, over an old "
                                "connection or by another route, and may fail when it next dials");
    }
    return finding;
}

static Str why_no_dry_run(Arena *arena, const DoctorEvidence *evidence, const DoctorWebhook *hook) {
    const DoctorDryRun *run = hook->dry_run;
    if (!kube_fetch_answered(run->fetch))
        return run->fetch.reason;
    if (!run->ok && run->status != 409) {
        Str culprit = symptom_failed_webhook(run->message);
        culprit = culprit.len ? culprit : symptom_denying_webhook(run->message);
        if (str_eq(symptom_failed_webhook(run->message), hook->name))
            return STR("its calls fail for a cause that hides this one");
        return culprit.len ? str_format(arena, "the webhook %.*s stopped its dry run: try --twin",
                                        STR_ARG(culprit))
                           : str_format(arena, "its dry run (%.*s) may not have reached it: %.*s",
                                        STR_ARG(run->description),
                                        STR_ARG(str_slice(run->message, 0, 200)));
    }
    double unused;
    KubeFetchStatus metrics =
        metrics_growth(evidence, "webhook_request_total", hook, NULL, &unused);
    return str_format(arena, "a dry run passed, which %s: %.*s",
                      hook->fails_closed ? "may have skipped it" : "under Ignore proves nothing",
                      STR_ARG(kube_fetch_answered(metrics) ? STR("try --twin") : metrics.reason));
}

Str doctor_why_no_success(Arena *arena, const DoctorEvidence *evidence, const DoctorWebhook *hook) {
    if (evidence->options.twin && hook->twin.reason.len)
        return hook->twin.reason;
    return why_no_dry_run(arena, evidence, hook);
}

void doctor_require_network_path(DoctorReport *report, const DoctorWebhook *hook) {
    const DoctorBackend *backend = hook->backend;
    if (calls_get_past(hook, SYMPTOM_BIT(SYMPTOM_TLS_ALERT)) &&
        (!backend || backend->ready_count <= 1))
        return;
    if (!backend || !backend_has_pods(backend)) {
        doctor_unchecked(report, hook,
                         doctor_why_no_success(report->arena, report->evidence, hook));
        return;
    }
    if (!doctor_require(report, hook, backend->slices.fetch))
        return;
    for (size_t i = 0; i < backend_probed_count(backend); i++)
        doctor_require(report, hook, backend->endpoints.items[i].knock.fetch);
    if (backend->ready_count > MAX_ENDPOINTS_PROBED)
        doctor_unchecked(report, hook,
                         str_format(report->arena, "only %d of its %zu pods were tried",
                                    MAX_ENDPOINTS_PROBED, backend->ready_count));
}

const DoctorEndpoint *observation_endpoint(const DoctorWebhook *hook,
                                           const DoctorObservation *sighting) {
    if (sighting->endpoint)
        return sighting->endpoint;
    return hook->backend && hook->backend->ready_count ? hook->backend->endpoints.items : NULL;
}

const DoctorProxyReply *endpoint_other_port(const DoctorEndpoint *endpoint, int64_t port) {
    for (size_t i = 0; i < endpoint->other_ports.len; i++)
        if (endpoint->other_ports.items[i].port == port &&
            kube_fetch_answered(endpoint->other_ports.items[i].fetch))
            return &endpoint->other_ports.items[i];
    return NULL;
}

int64_t endpoint_serving_port(const DoctorEndpoint *endpoint) {
    // On the node's network, what answers may be anybody's.
    bool is_shared = value_is_true(value_path(endpoint->pod, "spec.hostNetwork"));
    for (size_t i = 0; i < endpoint->other_ports.len; i++) {
        const DoctorProxyReply *answer = &endpoint->other_ports.items[i];
        bool guards_metrics = answer->status == 401 || answer->status == 403;
        if (proxy_was_answered(answer) && !guards_metrics &&
            !(is_shared && (answer->port == 10250 || answer->port == 443)))
            return answer->port;
    }
    return 0;
}

void fix_target_port(DoctorFinding *finding, const DoctorBackend *backend, int64_t port) {
    Arena *arena = finding->report->arena;
    Value entry = MAP_OF(arena, FIELD("port", value_int(backend->port)),
                         FIELD("targetPort", value_int(port)));
    Value patch = value_with_path(arena, NO_VALUE, "spec.ports", LIST_OF(arena, entry));
    finding_command(finding, "kubectl -n % patch service % -p %",
                    WORDS(backend->namespace_name, backend->name, json_text(arena, patch)));
}

// Only the one item is printed: its neighbours may hold secrets.
bool fix_listener(DoctorFinding *finding, const DoctorBackend *backend, Value pod,
                  const PodPortSetting *setting, int64_t port) {
    Arena *arena = finding->report->arena;
    Str workload = pod_workload(arena, pod), text = setting->text;
    if (!setting->port || !workload.len)
        return false;
    while (text.len && char_is_digit(text.ptr[text.len - 1]))
        text.len--;
    text = str_format(arena, "%.*s%d", STR_ARG(text), (int)port);
    if (strcmp(setting->field, "env") == 0) {
        finding_command(
            finding, "kubectl -n % set env % -c % %",
            WORDS(backend->namespace_name, workload, setting->container,
                  str_format(arena, "%.*s=%.*s", STR_ARG(setting->name), STR_ARG(text))));
        return true;
    }
    Str path = str_format(arena, "/spec/template/spec/containers/%zu/%s/%zu",
                          setting->container_index, setting->field, setting->index);
    Value patch =
        LIST_OF(arena, fix_patch_operation(arena, "test", path, value_string(setting->text)),
                fix_patch_operation(arena, "replace", path, value_string(text)));
    finding_command(finding, "kubectl -n % patch % --type=json -p %",
                    WORDS(backend->namespace_name, workload, json_text(arena, patch)));
    return true;
}

void fix_restart(DoctorFinding *finding, const DoctorBackend *backend,
                 const DoctorEndpoint *endpoint) {
    Str workload = endpoint ? pod_workload(finding->report->arena, endpoint->pod) : STR("");
    if (workload.len && !str_has_prefix(workload, STR("replicaset/")))
        finding_command(finding, "kubectl -n % rollout restart %",
                        WORDS(backend->namespace_name, workload));
}
