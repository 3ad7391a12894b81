// doctor/checks/network/call_failed.c: call-failed. A call fails, and no other check can say why.
// Without this check, a webhook whose error text doctor does not recognise would be shown as
// healthy.
#include "doctor/checks/network/observation.h"

static void call_failed(DoctorReport *report, const DoctorWebhook *webhook) {
    const DoctorCallFailure *failure = webhook->failures.len ? webhook->failures.items : NULL;
    DoctorObservation seen = observe_symptoms(webhook, SYMPTOM_BIT(SYMPTOM_OTHER));
    if (failure && failure->seen_in != FAILURE_IN_EVENT)
        seen.failure = failure;
    if (!was_observed(&seen)) {
        if (!doctor_call_succeeded(webhook) && !doctor_is_never_called(webhook))
            doctor_unchecked_no_call(report, webhook);
        return;
    }
    bool is_timeout = seen.failure && seen.failure->symptom == SYMPTOM_DEADLINE;
    DoctorFinding *finding = doctor_error(
        report, webhook,
        is_timeout ? "calls time out: either packets are dropped, or it is slow to answer"
                   : "calls to it fail");
    finding_observation(finding, &seen);
    const DoctorEndpoint *endpoint = seen.endpoint;
    if (endpoint && !kube_fetch_answered(endpoint->probe.fetch))
        finding_fix(finding, "To learn more, doctor must try the pods: that %.*s.",
                    STR_ARG(endpoint->probe.fetch.reason));
    if (!endpoint || !endpoint->pod_name.len) {
        finding_fix(finding, "Read the server's log%s.",
                    report->evidence->options.dial ? "" : ", and try it from here with --dial");
        return;
    }
    finding_fix(finding, "See what the webhook says:");
    finding_command(finding, "kubectl -n % logs % --all-containers --tail=50",
                    WORDS(webhook->backend->namespace_name, endpoint->pod_name));
}

const DoctorCheck check_call_failed = {"call-failed", call_failed, .call_fault = true,
                                       .conversions = true};
