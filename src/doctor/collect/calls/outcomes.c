// doctor/collect/calls/outcomes.c: works out, from dry runs, metrics and Events, which of the API
// server's calls to webhooks failed and which are known to have succeeded.
#include "doctor/collect/steps.h"
#include "doctor/evidence/namesakes.h"
#include "doctor/evidence/webhook.h"

static bool is_failure_of(DoctorCollector *collector, const DoctorWebhook *webhook, Str message) {
    if (webhook->kind == WEBHOOK_CONVERSION) {
        Str subject = text_between(message, "conversion webhook for ", " failed");
        Str group =
            str_concat(collector->arena, value_text(webhook->parent, "spec.group"), STR("/"));
        Str kind = value_text(webhook->parent, "spec.names.kind");
        if (!str_has_prefix(subject, group) || symptom_denying_webhook(message).len)
            return false;
        subject = str_skip(subject, str_find_last_char(subject, '=') + 1);
        return str_take_prefix(&subject, kind) && (!subject.len || str_is(subject, "List"));
    }
    if (!str_eq(symptom_failed_webhook(message), webhook->name))
        return false;
    Str url = text_between(message, "Post \"", "\"");
    if (url.len)
        return doctor_webhook_has_url(collector->arena, webhook, url) &&
               !namesake_takes_blame(collector->arena, collector->evidence, webhook,
                                     symptom_of(message));
    if (symptom_of(message) == SYMPTOM_BUNDLE_NOT_PEM &&
        str_contains(webhook->ca_bundle, STR("BEGIN CERTIFICATE")) &&
        doctor_shares_name(collector->evidence, webhook, true))
        return false;
    return !doctor_shares_name(collector->evidence, webhook, true) ||
           (webhook->fails_closed && str_eq(webhook->dry_run->message, message));
}

static void add_events(DoctorCollector *collector, DoctorWebhook *webhook) {
    const DoctorEvidence *evidence = collector->evidence;
    int64_t since = doctor_last_change(webhook);
    for (size_t i = 0; i < value_item_count(evidence->events.value); i++) {
        Value event = evidence->events.value.items[i];
        Str message = value_text(event, "message");

        if (event_is_current(evidence, event, since) && is_failure_of(collector, webhook, message))
            doctor_add_failure(collector->arena, webhook, FAILURE_IN_EVENT,
                               str_concat(collector->arena, STR("an Event of "),
                                          event_subject(collector->arena, event)),
                               message);
    }
}

// Under failurePolicy: Ignore the client never sees the error. If the metrics count failed calls to
// a URL that --dial cannot reach either, the cause is assumed to be the same.
static void add_failed_dial(DoctorCollector *collector, DoctorWebhook *webhook) {
    const DoctorHandshake *dial = &webhook->handshake;

    if (calls_fail_open(collector->evidence, webhook) && dial->symptom != SYMPTOM_NONE &&
        !webhook->failures.len)
        (void)VEC_PUSH(
            collector->arena, &webhook->failures,
            ((DoctorCallFailure){.seen_in = FAILURE_IN_DRY_RUN,
                                 .where = STR("the metrics (with the error that --dial got)"),
                                 .message = dial->error,
                                 .symptom = dial->symptom}));
}

static bool counted_a_success(const DoctorEvidence *evidence, const DoctorWebhook *webhook) {
    double allowed, denied;
    metrics_growth(evidence, "webhook_request_total", webhook, "code=\"200\"", &allowed);
    metrics_growth(evidence, "webhook_rejection_count", webhook, "error_type=\"no_error\"",
                   &denied);
    return allowed + denied > 0 && !doctor_shares_name(evidence, webhook, false);
}

// A mutating webhook can change an object so that a later webhook is no longer asked about it.
static bool is_sure_to_be_called(DoctorCollector *collector, const DoctorWebhook *webhook) {
    if (!webhook->sample.surely_matches || !webhook->dry_run->ok)
        return webhook->sample.surely_matches;
    AdmissionRequest request = webhook->sample.request;
    request.object = webhook->dry_run->object;
    return evidence_match(collector->arena, collector->evidence, webhook, &request).outcome ==
           WEBHOOK_CALLED;
}

static Str proof_of(DoctorCollector *collector, const DoctorWebhook *webhook) {
    const DoctorEvidence *evidence = collector->evidence;
    const DoctorDryRun *run = webhook->dry_run;
    bool shadow_failed = false, other_failed = false;
    for (size_t i = 0; i < webhook->failures.len; i++)
        *(webhook->failures.items[i].seen_in == FAILURE_IN_SHADOW ? &shadow_failed
                                                                  : &other_failed) = true;
    if (other_failed)
        return STR("");
    bool passed = webhook->kind == WEBHOOK_CONVERSION ? run->ok : dry_run_passed_admission(run);
    if (webhook->fails_closed && passed && is_sure_to_be_called(collector, webhook))
        return str_format(collector->arena, "it answered a dry run (%.*s)",
                          STR_ARG(run->description));
    if (webhook->kind == WEBHOOK_CONVERSION)
        return STR("");
    for (size_t i = 0; i < evidence->dry_runs.len; i++) {
        const DoctorDryRun *other = evidence->dry_runs.items[i];
        if (str_eq(symptom_denying_webhook(other->message), webhook->name) &&
            (other == run || !doctor_shares_name(evidence, webhook, true)))
            return str_format(collector->arena, "it denied a dry run (%.*s)",
                              STR_ARG(other->description));
    }
    if (counted_a_success(evidence, webhook))
        return STR("the API server's metrics count a call that it answered");
    return webhook->shadow.state == KUBE_FETCH_OK && !shadow_failed ? STR("its twin was answered")
                                                                    : STR("");
}

static void add_dry_run(DoctorCollector *collector, DoctorWebhook *webhook,
                        const DoctorDryRun *run) {
    if (is_failure_of(collector, webhook, run->message))
        doctor_add_failure(
            collector->arena, webhook, FAILURE_IN_DRY_RUN,
            str_format(collector->arena, "a dry run (%.*s)", STR_ARG(run->description)),
            run->message);
}

// If --dial found a server that accepts the connection and then stays silent, that also explains
// why the proxy probe got no answer.
static void revise_probes(DoctorBackend *backend) {
    for (size_t i = 0; i < backend_probed_count(backend); i++) {
        DoctorEndpoint *endpoint = &backend->endpoints.items[i];
        if (endpoint->probe.symptom == SYMPTOM_DIAL_TIMEOUT &&
            endpoint->handshake.symptom == SYMPTOM_HANDSHAKE_TIMEOUT)
            endpoint->probe.symptom = SYMPTOM_HANDSHAKE_TIMEOUT;
    }
}

void collect_call_outcomes(DoctorCollector *collector) {
    DoctorEvidence *evidence = collector->evidence;
    for (size_t i = 0; i < evidence->backends.len; i++)
        revise_probes(evidence->backends.items[i]);
    for (size_t i = 0; i < evidence->webhooks.len; i++) {
        DoctorWebhook *webhook = &evidence->webhooks.items[i];
        add_dry_run(collector, webhook, webhook->dry_run);
        for (size_t j = 0; j < evidence->dry_runs.len; j++)
            add_dry_run(collector, webhook, evidence->dry_runs.items[j]);
        add_failed_dial(collector, webhook);
        webhook->proof = proof_of(collector, webhook);
        if (!doctor_call_succeeded(webhook))
            add_events(collector, webhook);
    }
}
