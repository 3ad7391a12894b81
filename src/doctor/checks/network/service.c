// doctor/checks/network/service.c: the Service that a webhook names, or that port of it, does not
// exist.
#include "doctor/checks/network/observation.h"

static void report_unknown_host(const DoctorWebhook *hook, const DoctorCallFailure *failure,
                                DoctorReport *report) {
    Str host =
        hook->backend ? value_text(hook->backend->service.value, "spec.externalName") : STR("");
    host = host.len ? host : hook->host;
    DoctorFinding *finding =
        doctor_error(report, hook, "the API server cannot look up the name %.*s", STR_ARG(host));
    finding_failure(finding, failure);
    if (str_contains(host, STR(".svc")))
        finding_fix(finding, "The API server does not use the cluster's DNS. Name the Service in "
                             "clientConfig.service, and not in a URL or an ExternalName.");
    else
        finding_fix(finding, "Correct the name, or publish it in the control plane's DNS.");
}

static void fix_leftover(DoctorFinding *finding, const DoctorWebhook *hook) {
    if (hook->kind != WEBHOOK_CONVERSION) {
        finding_fix(finding, "If the product was uninstalled, delete what it left behind:");
        finding_command(finding, "kubectl delete % %",
                        WORDS(doctor_webhook_resource(hook), hook->configuration));
        return;
    }
    // Deleting a CRD would delete every object of its kind.
    finding_fix(finding, "Reinstall the product. If it is gone for good and the versions have the "
                         "same fields, convert without it:");
    finding_command(
        finding, "kubectl patch crd % --type=merge -p %",
        WORDS(hook->configuration,
              STR("{\"spec\":{\"conversion\":{\"strategy\":\"None\",\"webhook\":null}}}")));
}

static void service_missing(const DoctorEvidence *evidence, const DoctorWebhook *hook,
                            DoctorReport *report) {
    const DoctorBackend *backend = hook->backend;
    const DoctorCallFailure *failure = doctor_failed_call(hook, SYMPTOM_NO_SUCH_HOST);
    if (failure) {
        report_unknown_host(hook, failure, report);
        return;
    }
    failure = doctor_failed_call(hook, SYMPTOM_NO_SERVICE);
    if (!backend || backend->service.fetch.state == KUBE_FETCH_OK ||
        (!failure &&
         (doctor_call_succeeded(hook) || !doctor_require(report, hook, backend->service.fetch))))
        return;
    DoctorFinding *finding = doctor_error(report, hook, "the Service %.*s/%.*s does not exist",
                                          STR_ARG(backend->namespace_name), STR_ARG(backend->name));
    if (evidence->namespaces.fetch.state == KUBE_FETCH_OK &&
        !value_exists(evidence_namespace(evidence, backend->namespace_name)))
        finding_evidence(finding, "nor does the namespace %.*s", STR_ARG(backend->namespace_name));
    else
        finding_evidence(finding, "clientConfig.service names it");
    finding_failure(finding, failure);
    // Where there are several, the name is a common one and says nothing.
    Value namesakes = backend->namesakes.value;
    if (value_item_count(namesakes) == 1) {
        Value other = value_path(namesakes.items[0], "metadata.namespace");
        finding_fix(finding, "There is a Service of that name in %.*s. If that one is meant:",
                    STR_ARG(value_str(other)));
        fix_patch_webhook(finding, hook, "clientConfig/service/namespace", other);
        finding_fix(finding, "If not, and the product was uninstalled, remove %.*s %.*s.",
                    STR_ARG(hook->kind == WEBHOOK_CONVERSION ? STR("the conversion webhook of")
                                                             : doctor_webhook_resource(hook)),
                    STR_ARG(hook->configuration));
    } else {
        fix_leftover(finding, hook);
    }
}

const DoctorCheck check_service_missing = {"service-missing", service_missing, .call_fault = true,
                                           .conversions = true};

// The port whose targetPort was written by mistake, else the one named for TLS, else the only one.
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

static void service_port_missing(const DoctorEvidence *evidence, const DoctorWebhook *hook,
                                 DoctorReport *report) {
    (void)evidence;
    const DoctorBackend *backend = hook->backend;
    const DoctorCallFailure *failure = doctor_failed_call(hook, SYMPTOM_NO_SERVICE_PORT);
    if (!backend || value_exists(backend->service_port) || !backend_has_pods(backend) ||
        (!failure &&
         (doctor_call_succeeded(hook) || !doctor_require(report, hook, backend->service.fetch))))
        return;
    DoctorFinding *finding =
        doctor_error(report, hook, "the Service %.*s/%.*s has no port %d",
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
        fix_patch_webhook(finding, hook, "clientConfig/service/port", port);
}

const DoctorCheck check_service_port_missing = {"service-port-missing", service_port_missing,
                                                .call_fault = true, .conversions = true};
