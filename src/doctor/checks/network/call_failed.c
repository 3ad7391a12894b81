// doctor/checks/network/call_failed.c: a call fails, and no other check can say why. Without this,
// an error in words that doctor does not know would pass for health.
#include "doctor/checks/network/observation.h"

static void call_failed(const DoctorEvidence *evidence, const DoctorWebhook *hook,
                        DoctorReport *report) {
    const DoctorCallFailure *failure = hook->failures.len ? hook->failures.items : NULL;
    DoctorObservation seen = observe_symptoms(hook, SYMPTOM_BIT(SYMPTOM_OTHER));
    if (failure && failure->seen_in != FAILURE_IN_EVENT)
        seen.failure = failure;
    if (!was_observed(&seen)) {
        if (!doctor_call_succeeded(hook) && !doctor_is_never_called(hook))
            doctor_unchecked(report, hook, doctor_why_no_success(report->arena, evidence, hook));
        return;
    }
    bool is_timeout = seen.failure && seen.failure->symptom == SYMPTOM_DEADLINE;
    DoctorFinding *finding = observation_report(
        report, hook, &seen,
        is_timeout ? STR("calls time out: either packets are dropped, or it is slow to answer")
                   : STR("calls to it fail"));
    const DoctorEndpoint *endpoint = observation_endpoint(hook, &seen);
    if (endpoint && !kube_fetch_answered(endpoint->knock.fetch))
        finding_fix(finding, "To learn more, doctor must try the pods: that %.*s.",
                    STR_ARG(endpoint->knock.fetch.reason));
    if (!endpoint || !endpoint->pod_name.len) {
        finding_fix(finding, "Read the server's log%s.",
                    evidence->options.dial ? "" : ", and try it from here with --dial");
        return;
    }
    finding_fix(finding, "See what the webhook says:");
    finding_command(finding, "kubectl -n % logs % --all-containers --tail=50",
                    WORDS(hook->backend->namespace_name, endpoint->pod_name));
}

const DoctorCheck check_call_failed = {"call-failed", call_failed, .call_fault = true,
                                       .conversions = true};
