// The connection opens, but no answer comes within timeoutSeconds. The API server's "context
// deadline exceeded" alone does not show that, since dropped packets give the same words.
#include "doctor/checks/conduct.h"

#include "doctor/collect/requests.h"

static void advise(DoctorFinding *finding, const DoctorWebhook *hook,
                   const DoctorEndpoint *endpoint) {
    finding_fix(finding,
                "Look for CPU throttling and for slow calls to other services, then narrow "
                "its rules or add replicas%s",
                endpoint && endpoint->pod_name.len ? ":" : ".");
    if (endpoint && endpoint->pod_name.len)
        finding_command(finding, "kubectl logs -n % % --all-containers --tail=50",
                        WORDS(hook->backend->namespace_name, endpoint->pod_name));
}

static DoctorFinding *report_slow(DoctorReport *report, const DoctorWebhook *hook) {
    DoctorFinding *finding =
        doctor_error(report, hook, "it takes connections, but does not answer in %d s",
                     (int)hook->timeout_seconds);
    finding_failure(finding, doctor_failed_call(hook, SYMPTOM_DEADLINE));
    finding_failure(finding, doctor_failed_call(hook, SYMPTOM_HANDSHAKE_TIMEOUT));
    return finding;
}

static bool is_overdue(const DoctorWebhook *hook, const DoctorProxyReply *answer) {
    return answer->fetch.state == KUBE_FETCH_OK &&
           (answer->symptom == SYMPTOM_DEADLINE || answer->symptom == SYMPTOM_NONE) &&
           answer->elapsed_ms >= (uint64_t)hook->timeout_seconds * 1000;
}

// A review takes a longer way than the API server's own call, so one that was late is outweighed by
// a call that was answered, unless it may have gone to another replica.
static bool find_in_reviews(DoctorReport *report, const DoctorWebhook *hook) {
    const DoctorReview *late = NULL;
    bool one_was_prompt = false;
    for (size_t i = 0; i < hook->reviews.len; i++) {
        const DoctorProxyReply *answer = &hook->reviews.items[i].answer;
        if (is_overdue(hook, answer))
            late = &hook->reviews.items[i];
        else
            one_was_prompt = one_was_prompt || proxy_was_answered(answer);
    }
    if (!late ||
        (doctor_call_succeeded(hook) && (!one_was_prompt || proxy_was_answered(&late->answer))))
        return false;
    DoctorFinding *finding = report_slow(report, hook);
    finding_evidence(finding, "pod %.*s %s a review (%.*s) after %.1f s",
                     STR_ARG(late->endpoint->pod_name),
                     proxy_was_answered(&late->answer) ? "answered" : "had not answered",
                     STR_ARG(hook->sample.description), (double)late->answer.elapsed_ms / 1000);
    advise(finding, hook, late->endpoint);
    return true;
}

static const DoctorEndpoint *silent_endpoint(const DoctorWebhook *hook) {
    for (size_t i = 0; hook->backend && i < hook->backend->ready_count; i++) {
        const DoctorEndpoint *endpoint = &hook->backend->endpoints.items[i];
        if (endpoint->knock.symptom == SYMPTOM_HANDSHAKE_TIMEOUT)
            return endpoint;
    }
    return NULL;
}

static bool find_in_calls(DoctorReport *report, const DoctorWebhook *hook) {
    const DoctorEndpoint *silent = silent_endpoint(hook), *open = doctor_live_endpoint(hook);
    bool dialled =
        hook->handshake.fetch.state == KUBE_FETCH_OK && hook->handshake.symptom == SYMPTOM_NONE;
    if (!silent && !doctor_failed_call(hook, SYMPTOM_HANDSHAKE_TIMEOUT) &&
        !(doctor_failed_call(hook, SYMPTOM_DEADLINE) && (open || dialled)))
        return false;
    DoctorFinding *finding = report_slow(report, hook);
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
    advise(finding, hook, silent ? silent : open);
    return true;
}

static void run(const DoctorEvidence *evidence, const DoctorWebhook *hook, DoctorReport *report) {
    (void)evidence;
    if (find_in_reviews(report, hook) || find_in_calls(report, hook) || doctor_call_succeeded(hook))
        return;
    for (size_t i = 0; i < hook->reviews.len; i++) {
        const DoctorReview *review = &hook->reviews.items[i];
        if (review->answer.symptom == SYMPTOM_DEADLINE)
            doctor_unchecked(report, hook,
                             str_format(report->arena,
                                        "pod %.*s had not answered after %d s, which is as long as "
                                        "usher waits; the API server waits %d s",
                                        STR_ARG(review->endpoint->pod_name),
                                        PROBE_TIMEOUT_MS / 1000, (int)hook->timeout_seconds));
        else
            doctor_require(report, hook, review->answer.fetch);
    }
}

const DoctorCheck check_webhook_timeout = {"webhook-timeout", run, .call_fault = true,
                                           .conversions = true};
