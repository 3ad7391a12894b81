// The connection opens, but no answer comes within timeoutSeconds. The API server's "context
// deadline exceeded" alone does not show that, since dropped packets give the same words.
#include "doctor/checks/conduct.h"

#include "doctor/probe.h"

static void advise(Finding *finding, const Hook *hook, const Endpoint *endpoint) {
    finding_fix(finding,
                "Look for CPU throttling and for slow calls to other services, then narrow "
                "its rules or add replicas%s",
                endpoint && endpoint->pod_name.len ? ":" : ".");
    if (endpoint && endpoint->pod_name.len)
        finding_command(finding, "kubectl logs -n % % --all-containers --tail=50",
                        WORDS(hook->backend->namespace_name, endpoint->pod_name));
}

static Finding *report_slow(Report *report, const Hook *hook) {
    Finding *finding =
        report_error(report, hook, "it takes connections, but does not answer in %d s",
                     (int)hook->timeout_seconds);
    finding_failure(finding, hook_failure(hook, SYMPTOM_DEADLINE));
    finding_failure(finding, hook_failure(hook, SYMPTOM_HANDSHAKE_TIMEOUT));
    return finding;
}

static bool is_overdue(const Hook *hook, const Answer *answer) {
    return answer->had.state == HAD_YES &&
           (answer->symptom == SYMPTOM_DEADLINE || answer->symptom == SYMPTOM_NONE) &&
           answer->elapsed_ms >= (uint64_t)hook->timeout_seconds * 1000;
}

// A review takes a longer way than the API server's own call, so one that was late is outweighed by
// a call that was answered, unless it may have gone to another replica.
static bool find_in_reviews(Report *report, const Hook *hook) {
    const DirectReview *late = NULL;
    bool one_was_prompt = false;
    for (size_t i = 0; i < hook->reviews.len; i++) {
        const Answer *answer = &hook->reviews.items[i].answer;
        if (is_overdue(hook, answer))
            late = &hook->reviews.items[i];
        else
            one_was_prompt = one_was_prompt || answer_came(answer);
    }
    if (!late || (hook_is_proven(hook) && (!one_was_prompt || answer_came(&late->answer))))
        return false;
    Finding *finding = report_slow(report, hook);
    finding_evidence(finding, "pod %.*s %s a review (%.*s) after %.1f s",
                     STR_ARG(late->endpoint->pod_name),
                     answer_came(&late->answer) ? "answered" : "had not answered",
                     STR_ARG(hook->sample.description), (double)late->answer.elapsed_ms / 1000);
    advise(finding, hook, late->endpoint);
    return true;
}

static const Endpoint *silent_endpoint(const Hook *hook) {
    for (size_t i = 0; hook->backend && i < hook->backend->ready_count; i++) {
        const Endpoint *endpoint = &hook->backend->endpoints.items[i];
        if (endpoint->knock.symptom == SYMPTOM_HANDSHAKE_TIMEOUT)
            return endpoint;
    }
    return NULL;
}

static bool find_in_calls(Report *report, const Hook *hook) {
    const Endpoint *silent = silent_endpoint(hook), *open = hook_answering_endpoint(hook);
    bool dialled = hook->handshake.had.state == HAD_YES && hook->handshake.symptom == SYMPTOM_NONE;
    if (!silent && !hook_failure(hook, SYMPTOM_HANDSHAKE_TIMEOUT) &&
        !(hook_failure(hook, SYMPTOM_DEADLINE) && (open || dialled)))
        return false;
    Finding *finding = report_slow(report, hook);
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

static void run(const Evidence *evidence, const Hook *hook, Report *report) {
    (void)evidence;
    if (find_in_reviews(report, hook) || find_in_calls(report, hook) || hook_is_proven(hook))
        return;
    for (size_t i = 0; i < hook->reviews.len; i++) {
        const DirectReview *review = &hook->reviews.items[i];
        if (review->answer.symptom == SYMPTOM_DEADLINE)
            report_unchecked(report, hook,
                             str_format(report->arena,
                                        "pod %.*s had not answered after %d s, which is as long as "
                                        "usher waits; the API server waits %d s",
                                        STR_ARG(review->endpoint->pod_name),
                                        PROBE_TIMEOUT_MS / 1000, (int)hook->timeout_seconds));
        else
            report_needs(report, hook, review->answer.had);
    }
}

const DoctorCheck check_webhook_timeout = {"webhook-timeout", run, .call_fault = true,
                                           .conversions = true};
