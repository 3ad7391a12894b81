// doctor/checks/responses/failing_open.c: failing-open. Under failurePolicy: Ignore the client
// never sees a failed call, but the API server's metrics count it.
#include "doctor/checks.h"

#define COUNTER "webhook_fail_open_count"

// The counter knows a webhook only by its name, which two configurations may share. Returns whether
// the failures may be those of the other webhook.
static bool is_ambiguous(const DoctorReport *report, const DoctorWebhook *webhook) {
    for (size_t i = 0; i < report->evidence->webhooks.len; i++) {
        const DoctorWebhook *other = &report->evidence->webhooks.items[i];
        if (other != webhook && !other->fails_closed && other->kind == webhook->kind &&
            str_eq(other->name, webhook->name) &&
            (doctor_call_fault(report, other) || !kube_fetch_answered(webhook->dry_run->fetch)))
            return true;
    }
    return false;
}

static void run(DoctorReport *report, const DoctorWebhook *webhook) {
    const DoctorEvidence *evidence = report->evidence;
    double growth;
    if (webhook->fails_closed ||
        !doctor_require(report, webhook, metrics_growth(evidence, COUNTER, webhook, NULL, &growth)))
        return;
    if (growth <= 0) {
        if (!doctor_call_succeeded(webhook))
            doctor_unchecked(report, webhook, STR("the metrics count no call to it meanwhile"));
        return;
    }
    if (is_ambiguous(report, webhook)) {
        doctor_unchecked(report, webhook,
                         STR("calls to a webhook of this name fail open, but "
                             "another configuration has one too"));
        return;
    }
    DoctorFinding *finding =
        doctor_error(report, webhook, "calls to it fail, and the failures are ignored");
    finding_evidence(finding, "apiserver_admission_" COUNTER " rose by %.0f just now, to %.0f",
                     growth, metrics_count(&evidence->metrics_after, COUNTER, webhook, NULL));
    finding_fix(finding,
                "The cause is in the API server's log, after \"failing open %.*s\". Once it "
                "is mended, audit what was admitted meanwhile.",
                STR_ARG(webhook->name));
    if (evidence->options.twin)
        return;
    finding_fix(finding,
                "With no access to that log, a temporary fail-closed twin shows the error:");
    finding_command(finding, "usher doctor % --twin", WORDS(webhook->name));
}

const DoctorCheck check_failing_open = {"failing-open", run, .call_fault = true};
