// doctor/collect/calls/outcomes.c: works out, from dry runs, metrics and Events, which calls by the
// API server failed and which are known to have succeeded.
#include "doctor/collect/steps.h"
#include "doctor/evidence/webhook.h"

// Two configurations may each have a webhook of one name. The error then tells them apart by the
// Service or the URL, if at all.
static bool has_namesake(const DoctorEvidence *evidence, const DoctorWebhook *hook,
                         bool of_any_kind) {
    for (size_t i = 0; i < evidence->hooks.len; i++) {
        const DoctorWebhook *other = &evidence->hooks.items[i];
        if (other != hook && str_eq(other->name, hook->name) &&
            (of_any_kind || other->kind == hook->kind))
            return true;
    }
    return false;
}

static bool names_address(Arena *arena, const DoctorWebhook *hook, Str url) {
    Url called;
    Diag unused = {0};
    Str path = str_slice(hook->path, 0, str_find_char(hook->path, '?'));
    if (!url_parse(arena, str_slice(url, 0, str_find_char(url, '?')), "https", &called, &unused))
        return true;
    str_take_suffix(&called.path, STR("/"));
    str_take_suffix(&path, STR("/"));
    return str_eq_nocase(called.host, hook->host) && called.port == hook->port &&
           (str_eq(called.path, path) || str_contains(called.path, STR("%")));
}

static bool is_failure_of(DoctorCollector *gather, const DoctorWebhook *hook, Str message) {
    if (hook->kind == WEBHOOK_CONVERSION) {
        Str subject = text_between(message, "conversion webhook for ", " failed");
        Str group = str_concat(gather->arena, value_text(hook->holder, "spec.group"), STR("/"));
        Str kind = value_text(hook->holder, "spec.names.kind");
        if (!str_has_prefix(subject, group) || symptom_denying_webhook(message).len)
            return false;
        subject = str_skip(subject, str_find_last_char(subject, '=') + 1);
        return str_take_prefix(&subject, kind) && (!subject.len || str_is(subject, "List"));
    }
    if (!str_eq(symptom_failed_webhook(message), hook->name))
        return false;
    Str url = text_between(message, "Post \"", "\"");
    if (url.len)
        return names_address(gather->arena, hook, url);
    if (symptom_of(message) == SYMPTOM_BUNDLE_NOT_PEM &&
        str_contains(hook->ca_bundle, STR("BEGIN CERTIFICATE")) &&
        has_namesake(gather->evidence, hook, true))
        return false;
    return !has_namesake(gather->evidence, hook, true) ||
           (hook->fails_closed && str_eq(hook->dry_run->message, message));
}

static void add_failure(DoctorCollector *gather, DoctorWebhook *hook, DoctorFailureSource seen_in,
                        Str where, Str message) {
    DoctorCallFailure failure = {seen_in, where, message, symptom_of(message)};
    if (!doctor_failed_call(hook, failure.symptom))
        (void)VEC_PUSH(gather->arena, &hook->failures, failure);
}

static void add_events(DoctorCollector *gather, DoctorWebhook *hook) {
    const DoctorEvidence *evidence = gather->evidence;
    int64_t since = doctor_last_change(hook),
            oldest = evidence->now - (int64_t)EVENT_MAX_AGE_SECONDS;
    for (size_t i = 0; i < value_item_count(evidence->events.value); i++) {
        Value event = evidence->events.value.items[i];
        Str message = value_text(event, "message");
        int64_t time = event_time(event);
        if (time >= since && time >= oldest && is_failure_of(gather, hook, message))
            add_failure(
                gather, hook, FAILURE_IN_EVENT,
                str_concat(gather->arena, STR("an Event of "), event_subject(gather->arena, event)),
                message);
    }
}

// Under Ignore the API server keeps its error to itself. If it counts failures at a URL that cannot
// be dialled from here either, the cause is taken to be the same.
static void add_failed_dial(DoctorCollector *gather, DoctorWebhook *hook) {
    const DoctorHandshake *dial = &hook->handshake;
    double failed_open;
    metrics_growth(gather->evidence, "webhook_fail_open_count", hook, NULL, &failed_open);
    if (failed_open > 0 && dial->symptom != SYMPTOM_NONE && !hook->failures.len)
        (void)VEC_PUSH(gather->arena, &hook->failures,
                       ((DoctorCallFailure){FAILURE_IN_DRY_RUN,
                                            STR("the metrics (with the error that --dial got)"),
                                            dial->error, dial->symptom}));
}

static bool counted_a_success(const DoctorEvidence *evidence, const DoctorWebhook *hook) {
    double allowed, denied;
    metrics_growth(evidence, "webhook_request_total", hook, "code=\"200\"", &allowed);
    metrics_growth(evidence, "webhook_rejection_count", hook, "error_type=\"no_error\"", &denied);
    return allowed + denied > 0 && !has_namesake(evidence, hook, false);
}

// AlreadyExists comes from storage, after all of admission.
static bool passed_admission(const DoctorDryRun *run) {
    return run->fetch.state == KUBE_FETCH_OK &&
           (run->ok || (run->status == 409 && str_has_suffix(run->message, STR("already exists"))));
}

// A mutating webhook can change an object so that a later webhook is no longer asked about it.
static bool is_sure_to_be_called(DoctorCollector *gather, const DoctorWebhook *hook) {
    if (!hook->sample.surely_matches || !hook->dry_run->ok)
        return hook->sample.surely_matches;
    AdmissionRequest request = hook->sample.request;
    request.object = hook->dry_run->object;
    ClusterView view = evidence_view(gather->evidence);
    return hook->kind == WEBHOOK_CONVERSION ||
           doctor_match_webhook(gather->arena, &view, hook, &request).outcome == WEBHOOK_CALLED;
}

static Str proof_of(DoctorCollector *gather, const DoctorWebhook *hook) {
    const DoctorEvidence *evidence = gather->evidence;
    const DoctorDryRun *run = hook->dry_run;
    bool twin_failed = false, other_failed = false;
    for (size_t i = 0; i < hook->failures.len; i++)
        *(hook->failures.items[i].seen_in == FAILURE_IN_SHADOW ? &twin_failed : &other_failed) =
            true;
    if (other_failed)
        return STR("");
    bool passed = hook->kind == WEBHOOK_CONVERSION ? run->ok : passed_admission(run);
    if (hook->fails_closed && passed && is_sure_to_be_called(gather, hook))
        return str_format(gather->arena, "it answered a dry run (%.*s)", STR_ARG(run->description));
    if (hook->kind == WEBHOOK_CONVERSION)
        return STR("");
    for (size_t i = 0; i < evidence->dry_runs.len; i++) {
        const DoctorDryRun *other = evidence->dry_runs.items[i];
        if (str_eq(symptom_denying_webhook(other->message), hook->name) &&
            (other == run || !has_namesake(evidence, hook, true)))
            return str_format(gather->arena, "it denied a dry run (%.*s)",
                              STR_ARG(other->description));
    }
    if (counted_a_success(evidence, hook))
        return STR("the API server's metrics count a call that it answered");
    return hook->twin.state == KUBE_FETCH_OK && !twin_failed ? STR("its twin was answered")
                                                             : STR("");
}

static void add_dry_run(DoctorCollector *gather, DoctorWebhook *hook, const DoctorDryRun *run) {
    if (is_failure_of(gather, hook, run->message))
        add_failure(gather, hook, FAILURE_IN_DRY_RUN,
                    str_format(gather->arena, "a dry run (%.*s)", STR_ARG(run->description)),
                    run->message);
}

// A server that takes our connection and says nothing would explain the knock's silence too.
static void revise_knocks(DoctorBackend *backend) {
    for (size_t i = 0; i < backend_probed_count(backend); i++) {
        DoctorEndpoint *endpoint = &backend->endpoints.items[i];
        if (endpoint->knock.symptom == SYMPTOM_DIAL_TIMEOUT &&
            endpoint->handshake.symptom == SYMPTOM_HANDSHAKE_TIMEOUT)
            endpoint->knock.symptom = SYMPTOM_HANDSHAKE_TIMEOUT;
    }
}

void collect_call_outcomes(DoctorCollector *gather) {
    DoctorEvidence *evidence = gather->evidence;
    for (size_t i = 0; i < evidence->backends.len; i++)
        revise_knocks(evidence->backends.items[i]);
    for (size_t i = 0; i < evidence->hooks.len; i++) {
        DoctorWebhook *hook = &evidence->hooks.items[i];
        add_dry_run(gather, hook, hook->dry_run);
        for (size_t j = 0; j < evidence->dry_runs.len; j++)
            add_dry_run(gather, hook, evidence->dry_runs.items[j]);
        add_failed_dial(gather, hook);
        hook->proof = proof_of(gather, hook);
        if (!doctor_call_succeeded(hook))
            add_events(gather, hook);
    }
}
