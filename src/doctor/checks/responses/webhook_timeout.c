// doctor/checks/responses/webhook_timeout.c: webhook-timeout. The connection opens, but no response
// comes within timeoutSeconds. The API server's "context deadline exceeded" alone does not prove
// that, since dropped packets give the same error.
#include "doctor/checks.h"

#include "doctor/collect/collector.h"

static void advise(DoctorFinding *finding, const DoctorWebhook *webhook,
                   const DoctorEndpoint *endpoint) {
    finding_fix(finding,
                "Look for CPU throttling and for slow calls to other services, then narrow "
                "its rules or add replicas%s",
                endpoint && endpoint->pod_name.len ? ":" : ".");
    if (endpoint && endpoint->pod_name.len)
        finding_command(finding, "kubectl logs -n % % --all-containers --tail=50",
                        WORDS(webhook->backend->namespace_name, endpoint->pod_name));
}

static DoctorFinding *report_slow(DoctorReport *report, const DoctorWebhook *webhook) {
    DoctorFinding *finding =
        doctor_error(report, webhook, "it takes connections, but does not answer in %d s",
                     (int)webhook->timeout_seconds);
    finding_failure(finding, doctor_failed_call(webhook, SYMPTOM_DEADLINE));
    finding_failure(finding, doctor_failed_call(webhook, SYMPTOM_HANDSHAKE_TIMEOUT));
    return finding;
}

static bool is_overdue(const DoctorWebhook *webhook, const DoctorProxyReply *answer) {
    return answer->fetch.state == KUBE_FETCH_OK &&
           (answer->symptom == SYMPTOM_DEADLINE || answer->symptom == SYMPTOM_NONE) &&
           answer->elapsed_ms >= (uint64_t)webhook->timeout_seconds * 1000;
}

// A direct review takes a longer route than the API server's own call. So a late review is not
// reported if such a call succeeded, unless that call may have gone to a faster replica.
static bool find_in_reviews(DoctorReport *report, const DoctorWebhook *webhook) {
    const DoctorReview *late = NULL;
    bool one_was_prompt = false;
    for (size_t i = 0; i < webhook->reviews.len; i++) {
        const DoctorProxyReply *answer = &webhook->reviews.items[i].answer;
        if (is_overdue(webhook, answer))
            late = &webhook->reviews.items[i];
        else
            one_was_prompt = one_was_prompt || proxy_was_answered(answer);
    }
    if (!late ||
        (doctor_call_succeeded(webhook) && (!one_was_prompt || proxy_was_answered(&late->answer))))
        return false;
    DoctorFinding *finding = report_slow(report, webhook);
    finding_evidence(finding, "pod %.*s %s a review (%.*s) after %.1f s",
                     STR_ARG(late->endpoint->pod_name),
                     proxy_was_answered(&late->answer) ? "answered" : "had not answered",
                     STR_ARG(webhook->sample.description), (double)late->answer.elapsed_ms / 1000);
    advise(finding, webhook, late->endpoint);
    return true;
}

static const DoctorEndpoint *silent_endpoint(const DoctorWebhook *webhook) {
    for (size_t i = 0; webhook->backend && i < webhook->backend->ready_count; i++) {
        const DoctorEndpoint *endpoint = &webhook->backend->endpoints.items[i];
        if (endpoint->probe.symptom == SYMPTOM_HANDSHAKE_TIMEOUT)
            return endpoint;
    }
    return NULL;
}

static bool find_in_calls(DoctorReport *report, const DoctorWebhook *webhook) {
    const DoctorEndpoint *silent = silent_endpoint(webhook), *open = doctor_live_endpoint(webhook);
    bool dialled = webhook->handshake.fetch.state == KUBE_FETCH_OK &&
                   webhook->handshake.symptom == SYMPTOM_NONE;
    if (!silent && !doctor_failed_call(webhook, SYMPTOM_HANDSHAKE_TIMEOUT) &&
        !(doctor_failed_call(webhook, SYMPTOM_DEADLINE) && (open || dialled)))
        return false;
    DoctorFinding *finding = report_slow(report, webhook);
    if (silent)
        finding_evidence(finding, "pod %.*s takes the connection, and then says nothing",
                         STR_ARG(silent->pod_name));
    else if (open)
        finding_evidence(finding,
                         "the API server's packets do reach pod %.*s, which answered a GET",
                         STR_ARG(open->pod_name));
    else if (dialled)
        finding_evidence(finding, "a TLS handshake from this machine succeeded, though the API "
                                  "server's own way to it may differ");
    advise(finding, webhook, silent ? silent : open);
    return true;
}

static void run(DoctorReport *report, const DoctorWebhook *webhook) {
    if (find_in_reviews(report, webhook) || find_in_calls(report, webhook) ||
        doctor_call_succeeded(webhook))
        return;
    for (size_t i = 0; i < webhook->reviews.len; i++) {
        const DoctorReview *review = &webhook->reviews.items[i];
        if (review->answer.symptom == SYMPTOM_DEADLINE)
            doctor_unchecked(report, webhook,
                             str_format(report->arena,
                                        "pod %.*s had not answered after %d s, which is as long as "
                                        "usher waits; the API server waits %d s",
                                        STR_ARG(review->endpoint->pod_name),
                                        PROBE_TIMEOUT_MS / 1000, (int)webhook->timeout_seconds));
        else
            doctor_require(report, webhook, review->answer.fetch);
    }
}

const DoctorCheck check_webhook_timeout = {"webhook-timeout", run, .call_fault = true,
                                           .conversions = true};
