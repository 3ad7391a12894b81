// Under failurePolicy: Ignore a failed call leaves the client no trace, but the API server counts
// it.
#include "doctor/checks/conduct.h"

#define COUNTER "webhook_fail_open_count"

// The counter knows a webhook only by its name, which two configurations may share.
static size_t count_namesakes(const DoctorReport *report, const DoctorWebhook *hook,
                              bool *one_is_broken) {
    size_t count = 0;
    for (size_t i = 0; i < report->evidence->hooks.len; i++) {
        const DoctorWebhook *other = &report->evidence->hooks.items[i];
        if (other == hook || other->fails_closed || other->kind != hook->kind ||
            !str_eq(other->name, hook->name))
            continue;
        count++;
        *one_is_broken = *one_is_broken || doctor_call_fault(report, other);
    }
    return count;
}

static void run(const DoctorEvidence *evidence, const DoctorWebhook *hook, DoctorReport *report) {
    double growth;
    if (hook->fails_closed ||
        !doctor_require(report, hook, metrics_growth(evidence, COUNTER, hook, NULL, &growth)))
        return;
    if (growth <= 0) {
        if (!doctor_call_succeeded(hook))
            doctor_unchecked(report, hook, STR("the API server made no call to it meanwhile"));
        return;
    }
    bool namesake_is_broken = false;
    if (count_namesakes(report, hook, &namesake_is_broken)) {
        if (namesake_is_broken || !kube_fetch_answered(hook->dry_run->fetch)) {
            doctor_unchecked(report, hook,
                             STR("calls to a webhook of this name fail open, but "
                                 "another configuration has one too"));
            return;
        }
    }
    DoctorFinding *finding =
        doctor_error(report, hook, "calls to it fail, and the failures are ignored");
    finding_evidence(finding, "apiserver_admission_" COUNTER " rose by %.0f just now, to %.0f",
                     growth, metrics_count(&evidence->metrics_after, COUNTER, hook, NULL));
    finding_fix(finding,
                "The cause is in the API server's log, after \"failing open %.*s\". Once it "
                "is mended, audit what was admitted meanwhile.",
                STR_ARG(hook->name));
    if (evidence->options.twin)
        return;
    finding_fix(finding,
                "With no access to that log, a temporary fail-closed twin shows the error:");
    finding_command(finding, "usher doctor % --twin", WORDS(hook->name));
}

const DoctorCheck check_failing_open = {"failing-open", run, .call_fault = true};
