// doctor/checks/call_failed.c: a call fails, and no other check can say why. Without this, an error
// in words that doctor does not know would pass for health.
#include "doctor/checks/sighting.h"

static void call_failed(const Evidence *evidence, const Hook *hook, Report *report) {
    const CallFailure *failure = hook->failures.len ? hook->failures.items : NULL;
    Sighting seen = sighting_of(hook, SYMPTOM_BIT(SYMPTOM_OTHER));
    if (failure && failure->seen_in != SEEN_IN_EVENT)
        seen.failure = failure;
    if (!sighting_exists(&seen)) {
        if (!hook_is_proven(hook) && !hook_is_dormant(hook))
            report_unchecked(report, hook, why_unproven(report->arena, evidence, hook));
        return;
    }
    bool is_timeout = seen.failure && seen.failure->symptom == SYMPTOM_DEADLINE;
    Finding *finding = sighting_report(
        report, hook, &seen,
        is_timeout ? STR("calls time out: either packets are dropped, or it is slow to answer")
                   : STR("calls to it fail"));
    const Endpoint *endpoint = sighting_endpoint(hook, &seen);
    if (endpoint && !had_answer(endpoint->knock.had))
        finding_fix(finding, "To learn more, doctor must try the pods: that %.*s.",
                    STR_ARG(endpoint->knock.had.reason));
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
