// doctor/checks/network/service.c: service-missing and service-port-missing. The Service that a
// webhook names, or that port of the Service, does not exist.
#include "doctor/checks.h"
#include "doctor/checks/fixes.h"

static void report_unknown_host(DoctorReport *report, const DoctorWebhook *webhook,
                                const DoctorCallFailure *failure) {
    Str host = webhook->backend ? value_text(webhook->backend->service.value, "spec.externalName")
                                : STR("");
    host = host.len ? host : webhook->host;
    DoctorFinding *finding =
        doctor_error(report, webhook, "the API server cannot look up the name %.*s", STR_ARG(host));
    finding_failure(finding, failure);
    if (str_contains(host, STR(".svc")))
        finding_fix(finding, "The API server does not use the cluster's DNS. Name the Service in "
                             "clientConfig.service, and not in a URL or an ExternalName.");
    else
        finding_fix(finding, "Correct the name, or publish it in the control plane's DNS.");
}

static bool lacks_service(const DoctorReport *report, const DoctorWebhook *webhook) {
    (void)report;
    return webhook->backend && (webhook->backend->service.fetch.state == KUBE_FETCH_NOT_FOUND ||
                                doctor_failed_call(webhook, SYMPTOM_NO_SERVICE));
}

// A workload in the Service's namespace that is named like the Service, or absent.
static Value surviving_workload(const DoctorBackend *backend) {
    for (size_t i = 0; i < value_item_count(backend->workloads.value); i++) {
        Value workload = backend->workloads.value.items[i];
        if (str_has_prefix(backend->name, object_name(workload)) ||
            str_has_prefix(object_name(workload), backend->name))
            return workload;
    }
    return NO_VALUE;
}

static void fix_leftover(DoctorFinding *finding, const DoctorWebhook *webhook) {
    Value workload = surviving_workload(webhook->backend);
    if (value_exists(workload)) {
        finding_evidence(finding, "the %.*s %.*s is still there",
                         STR_ARG(value_text(workload, "kind")), STR_ARG(object_name(workload)));
        finding_fix(finding, "Create the Service again, from the product's manifest.");
    }
    if (webhook->kind != WEBHOOK_CONVERSION) {
        finding_fix(finding, "If the product was uninstalled, delete what it left behind:");
        fix_remove_webhook(finding, webhook, lacks_service);
        if (value_exists(workload))
            finding_only_suggest(finding);
        return;
    }
    // Deleting a CRD would delete every object of its kind.
    finding_fix(finding, "Reinstall the product. If it is gone for good and the versions have the "
                         "same fields, convert without it:");
    finding_suggestion(
        finding, "kubectl patch crd % --type=merge -p %",
        WORDS(webhook->configuration,
              STR("{\"spec\":{\"conversion\":{\"strategy\":\"None\",\"webhook\":null}}}")));
}

static void service_missing(DoctorReport *report, const DoctorWebhook *webhook) {
    const DoctorEvidence *evidence = report->evidence;
    const DoctorBackend *backend = webhook->backend;
    const DoctorCallFailure *failure = doctor_failed_call(webhook, SYMPTOM_NO_SUCH_HOST);
    if (failure) {
        report_unknown_host(report, webhook, failure);
        return;
    }
    failure = doctor_failed_call(webhook, SYMPTOM_NO_SERVICE);
    if (!backend || backend->service.fetch.state == KUBE_FETCH_OK ||
        (!failure && (doctor_call_succeeded(webhook) ||
                      !doctor_require(report, webhook, backend->service.fetch))))
        return;
    DoctorFinding *finding = doctor_error(report, webhook, "the Service %.*s/%.*s does not exist",
                                          STR_ARG(backend->namespace_name), STR_ARG(backend->name));
    if (evidence->namespaces.fetch.state == KUBE_FETCH_OK &&
        !value_exists(evidence_namespace(evidence, backend->namespace_name)))
        finding_evidence(finding, "nor does the namespace %.*s", STR_ARG(backend->namespace_name));
    else
        finding_evidence(finding, "clientConfig.service names it");
    finding_failure(finding, failure);
    // If several namespaces have a Service of this name, it is a common name and suggests nothing.
    Value same_name_services = backend->same_name_services.value;
    if (value_item_count(same_name_services) == 1) {
        Value other = value_path(same_name_services.items[0], "metadata.namespace");
        finding_fix(finding, "There is a Service of that name in %.*s. If that one is meant:",
                    STR_ARG(value_str(other)));
        fix_patch_webhook(finding, webhook, "clientConfig/service/namespace", other);
        finding_only_suggest(finding);
        finding_fix(finding, "If not, and the product was uninstalled, remove %.*s %.*s.",
                    STR_ARG(webhook->kind == WEBHOOK_CONVERSION
                                ? STR("the conversion webhook of")
                                : kubectl_resource_of(finding->report->arena, webhook->parent)),
                    STR_ARG(webhook->configuration));
    } else {
        fix_leftover(finding, webhook);
    }
}

const DoctorCheck check_service_missing = {"service-missing", service_missing, .call_fault = true,
                                           .conversions = true};

// The Service port that was probably meant: the one whose targetPort was used by mistake, or else
// one named like a webhook or HTTPS port, or else the only port.
static Value likely_port(const DoctorBackend *backend, Value ports) {
    Value found = value_item_count(ports) == 1 ? ports.items[0] : NO_VALUE;
    for (size_t i = 0; i < value_item_count(ports); i++) {
        Str name = value_text(ports.items[i], "name");
        if (value_equal(value_field(ports.items[i], "targetPort"), value_int(backend->port)))
            return ports.items[i];
        if (str_contains(name, STR("webhook")) || (str_is(name, "https") && !value_exists(found)))
            found = ports.items[i];
    }
    return found;
}

static void service_port_missing(DoctorReport *report, const DoctorWebhook *webhook) {
    const DoctorBackend *backend = webhook->backend;
    const DoctorCallFailure *failure = doctor_failed_call(webhook, SYMPTOM_NO_SERVICE_PORT);
    if (!backend || value_exists(backend->service_port) || !backend_has_pods(backend) ||
        (!failure && (doctor_call_succeeded(webhook) ||
                      !doctor_require(report, webhook, backend->service.fetch))))
        return;
    DoctorFinding *finding =
        doctor_error(report, webhook, "the Service %.*s/%.*s has no port %d",
                     STR_ARG(backend->namespace_name), STR_ARG(backend->name), (int)backend->port);
    Value ports = value_path(backend->service.value, "spec.ports");
    Buf listed = buf_in(report->arena);
    for (size_t i = 0; i < value_item_count(ports); i++)
        buf_printf(&listed, "%s%d", i ? ", " : "",
                   (int)value_field(ports.items[i], "port").integer);
    if (kube_fetch_answered(backend->service.fetch))
        finding_evidence(finding, "its ports: %s", listed.len ? buf_cstr(&listed) : "none");
    finding_failure(finding, failure);
    Value port = value_field(likely_port(backend, ports), "port");
    finding_fix(finding,
                "Make clientConfig.service.port one of the Service's own ports (not a "
                "targetPort)%s",
                value_exists(port) ? ":" : ".");
    if (value_exists(port))
        fix_patch_webhook(finding, webhook, "clientConfig/service/port", port);
    if (service_port_is_auxiliary(likely_port(backend, ports)))
        finding_withhold(finding, "By its name that port is not the webhook's, so the Service may "
                                  "need one more.");
}

const DoctorCheck check_service_port_missing = {"service-port-missing", service_port_missing,
                                                .call_fault = true, .conversions = true};
