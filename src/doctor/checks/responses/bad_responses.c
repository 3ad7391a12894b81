// doctor/checks/responses/bad_responses.c: path-not-found, bad-response and bad-patch. The webhook
// responds with something that the API server cannot use. A denial is never a fault.
#include "doctor/checks.h"

#include "data/build.h"
#include "data/json.h"
#include "doctor/checks/attribution.h"
#include "doctor/checks/fixes.h"
#include "doctor/checks/responses/bad_conversions.h"
#include "doctor/checks/responses/patch_advice.h"
#include "doctor/samples/subresources.h"
#include "doctor/samples/trials.h"

// The variants that take a webhook down other paths of its code than the sample does.
static const DoctorVariantKind unusual[] = {VARIANT_NO_METADATA, VARIANT_PRIVILEGED,
                                            VARIANT_DELETE};

typedef struct {
    const DoctorReview *review; // NULL if there is none
    DoctorResponse response;
    bool other_replica_ok;
} BadReview;

// The first review of the sample whose response is of a kind from `least` to `most`.
static BadReview find_bad_review(Arena *arena, const DoctorWebhook *webhook,
                                 DoctorResponseKind least, DoctorResponseKind most) {
    BadReview out = {0};
    for (size_t i = 0; webhook->kind != WEBHOOK_CONVERSION && i < webhook->reviews.len; i++) {
        DoctorResponse response = response_of_review(arena, webhook, &webhook->reviews.items[i]);
        out.other_replica_ok = out.other_replica_ok || response.kind >= RESPONSE_DENIED;
        if (!out.review && response.kind >= least && response.kind <= most) {
            out.review = &webhook->reviews.items[i];
            out.response = response;
        }
    }
    return out;
}

static void add_review(DoctorFinding *finding, const DoctorWebhook *webhook, const BadReview *bad) {
    finding_evidence(finding, "seen in a review sent to pod %.*s (%.*s)%s",
                     STR_ARG(bad->review->endpoint->pod_name), STR_ARG(webhook->sample.description),
                     bad->other_replica_ok ? "; another replica answers well" : "");
}

// ---- path-not-found ----

static void find_wrong_path(DoctorReport *report, const DoctorWebhook *webhook) {
    const DoctorReview *lost = NULL;
    bool one_has_it = false;
    for (size_t i = 0; i < webhook->reviews.len; i++) {
        const DoctorReview *review = &webhook->reviews.items[i];
        if (proxy_was_answered(&review->answer) && review->answer.status == 404)
            lost = review;
        else
            one_has_it = one_has_it || proxy_was_answered(&review->answer);
    }
    const DoctorCallFailure *failure = doctor_failed_call(webhook, SYMPTOM_PATH_NOT_FOUND);
    // A server that routes by host name may answer 404 only to the proxy, which sends a different
    // Host.
    if (!failure && (!lost || (doctor_call_succeeded(webhook) && !one_has_it)))
        return;
    Str path = webhook->path.len ? webhook->path : STR("/"),
        image = fix_describe_image(report->arena, webhook);
    DoctorFinding *finding =
        doctor_error(report, webhook, "its server has nothing at the path %.*s", STR_ARG(path));
    if (lost)
        finding_evidence(finding, "pod %.*s answers a review with HTTP 404%s",
                         STR_ARG(lost->endpoint->pod_name),
                         one_has_it ? ", while another replica knows the path" : "");
    finding_failure(finding, failure);
    finding_fix(finding,
                "Run the release of the server%.*s that this configuration came with, or correct "
                "the path in its clientConfig:",
                STR_ARG(image));
    fix_kubectl(finding, "edit", webhook->parent);
}

const DoctorCheck check_path_not_found = {"path-not-found", find_wrong_path, .call_fault = true,
                                          .conversions = true};

// ---- bad-response ----

static void advise_on_response(DoctorFinding *finding, const DoctorWebhook *webhook,
                               DoctorResponse response) {
    Arena *arena = finding->report->arena;
    Str image = fix_describe_image(arena, webhook);
    const char *version = response.spoken_version;
    // These are the API server's errors for a server that speaks only v1beta1.
    if (str_contains(response.text, STR("v1beta1.AdmissionReview) to")) ||
        str_contains(response.text, STR("got /, Kind=")))
        version = "v1beta1";
    finding_fix(finding, "Upgrade or mend the webhook%.*s.", STR_ARG(image));
    if (!version)
        return;
    finding_fix(
        finding,
        "It answers as a server that speaks only %s, so until then ask it in that:", version);
    fix_patch_webhook(finding, webhook, "admissionReviewVersions",
                      LIST_OF(arena, value_cstr(version)));
    if (doctor_call_succeeded(webhook) ||
        find_bad_review(arena, webhook, RESPONSE_DENIED, RESPONSE_ALLOWED).review)
        finding_withhold(finding, "That may break the calls that it answers well now.");
}

// A webhook may crash on a synthetic object that the API server would never have let through.
static bool is_sample_valid(const DoctorWebhook *webhook) {
    return webhook->sample.stored || sample_is_known(webhook->sample.kind.gvk) ||
           webhook->dry_run->ok;
}

static bool is_conclusive(DoctorReport *report, const DoctorWebhook *webhook,
                          const BadReview *bad) {
    int status = bad->review->answer.status;
    const char *doubt = NULL;
    if (bad->other_replica_ok)
        return true;
    if (doctor_call_succeeded(webhook))
        doubt = "it answers the API server, but not a review through the proxy";
    else if (status == 401 || status == 403)
        doubt = "it wants credentials, which the API server may have";
    else if (!webhook->sample.stored &&
             subresource_has_own_kind(webhook->sample.request.subresource) &&
             !text_shows_wrong_kind(report->arena, bad->response.text) &&
             text_may_show_failed_lookup(report->arena, bad->response.text))
        doubt = "the object of the made-up Scale does not exist";
    else if (bad->response.kind != RESPONSE_MALFORMED && !is_sample_valid(webhook))
        doubt = "the made-up object may not be valid";
    if (doubt)
        doctor_unchecked(report, webhook,
                         str_format(report->arena, "%s: %.*s", doubt, STR_ARG(bad->response.text)));
    return !doubt;
}

static bool find_in_sample(DoctorReport *report, const DoctorWebhook *webhook) {
    BadReview bad = find_bad_review(report->arena, webhook, RESPONSE_HUNG_UP, RESPONSE_MALFORMED);
    const DoctorCallFailure *failure = doctor_failed_call(webhook, SYMPTOM_BAD_RESPONSE);
    // An HTTP error carries the webhook's own text, which may have been classified as any symptom.
    // So any failed call confirms a bad direct response.
    bool is_confirmed = failure || (bad.review && webhook->failures.len);
    if (!is_confirmed && (!bad.review || !is_conclusive(report, webhook, &bad)))
        return bad.review != NULL;
    failure = failure ? failure : webhook->failures.items;
    if (!bad.review)
        bad.response.text = symptom_cause(failure->message);
    DoctorFinding *finding = doctor_error(
        report, webhook, "the API server cannot use its answer: %.*s", STR_ARG(bad.response.text));
    if (bad.review)
        add_review(finding, webhook, &bad);
    finding_failure(finding, is_confirmed ? failure : NULL);
    advise_on_response(finding, webhook, bad.response);
    return true;
}

static void find_bad_response(DoctorReport *report, const DoctorWebhook *webhook) {
    if (webhook->kind == WEBHOOK_CONVERSION && bad_conversions_report(report, webhook))
        return;
    if (find_in_sample(report, webhook) || webhook->kind == WEBHOOK_CONVERSION ||
        !doctor_require_variants(report, webhook))
        return;
    for (size_t i = 0; i < COUNT_OF(unusual); i++) {
        DoctorResponse response = doctor_require_variant(report, webhook, unusual[i]);
        if (response.kind < RESPONSE_HUNG_UP || response.kind > RESPONSE_MALFORMED ||
            (response.kind != RESPONSE_MALFORMED && !is_sample_valid(webhook)))
            continue;
        Str where = variant_describe(report->arena, webhook->variants, unusual[i]);
        DoctorFinding *finding =
            doctor_error(report, webhook, "the API server cannot use some of its answers: %.*s",
                         STR_ARG(response.text));
        finding_evidence(finding, "seen in %.*s", STR_ARG(where));
        finding_effect(finding, "such requests %s",
                       webhook->fails_closed ? "are refused (failurePolicy: Fail)"
                                             : "pass unchecked (failurePolicy: Ignore)");
        advise_on_response(finding, webhook, response);
        return;
    }
}

const DoctorCheck check_bad_response = {"bad-response", find_bad_response, .call_fault = true,
                                        .conversions = true};

// ---- bad-patch ----

static DoctorFinding *report_patch(DoctorReport *report, const DoctorWebhook *webhook,
                                   const DoctorResponse *response) {
    Str operation = json_text(
        report->arena, value_with(report->arena, response->operation, STR("value"), NO_VALUE));
    DoctorFinding *finding = doctor_error(report, webhook, BAD_PATCH_SUMMARY);
    finding_evidence(finding, "the operation %.*s fails: %.*s", STR_ARG(operation),
                     STR_ARG(response->text));
    advise_on_patch(finding, response->text, response->patches_delete);
    return finding;
}

// Whether the patch applies to the sample once the earlier webhooks and policies have changed it.
static bool applies_in_replay(const DoctorReport *report, const DoctorWebhook *webhook) {
    for (size_t i = 0; i < report->evidence->trials.len; i++) {
        const DoctorTrial *trial = report->evidence->trials.items[i];
        const DoctorStep *step = trial_step_of(trial, &(DoctorAdmitter){webhook});
        if (step && gvk_eq(trial->sample.request.kind, webhook->sample.request.kind))
            return step->response.kind == RESPONSE_ALLOWED;
    }
    return false;
}

static bool find_patch_in_reviews(DoctorReport *report, const DoctorWebhook *webhook) {
    BadReview bad = find_bad_review(report->arena, webhook, RESPONSE_BAD_PATCH, RESPONSE_BAD_PATCH);
    if (!bad.review)
        return false;
    bool is_confirmed = refusal_is_patch_error(webhook->dry_run->message);
    // In a real request, an earlier webhook or policy has added the field that the patch needs.
    if (!is_confirmed && !bad.other_replica_ok &&
        (webhook->dry_run->ok || applies_in_replay(report, webhook))) {
        if (!doctor_call_succeeded(webhook))
            doctor_unchecked(report, webhook, STR("its patch needs fields that the sample lacks"));
        return true;
    }
    DoctorFinding *finding = report_patch(report, webhook, &bad.response);
    add_review(finding, webhook, &bad);
    if (is_confirmed)
        finding_evidence(finding, "a dry run was refused: %.*s",
                         STR_ARG(webhook->dry_run->message));
    return true;
}

static void find_patch_in_variants(DoctorReport *report, const DoctorWebhook *webhook) {
    for (size_t i = 0; i < COUNT_OF(unusual); i++) {
        DoctorResponse response = doctor_require_variant(report, webhook, unusual[i]);
        if (response.kind != RESPONSE_BAD_PATCH)
            continue;
        Str where = variant_describe(report->arena, webhook->variants, unusual[i]);
        finding_evidence(report_patch(report, webhook, &response), "seen in %.*s", STR_ARG(where));
        return;
    }
}

static void find_bad_patch(DoctorReport *report, const DoctorWebhook *webhook) {
    if (webhook->kind != WEBHOOK_MUTATING || find_patch_in_reviews(report, webhook))
        return;
    Str words = str_format(report->arena, "admission webhook \"%.*s\" attempted to modify",
                           STR_ARG(webhook->name));
    Value event = event_about(report->evidence, doctor_last_change(webhook), words, STR(""));
    if (value_exists(event)) {
        DoctorFinding *finding = doctor_error(report, webhook, BAD_PATCH_SUMMARY);
        finding_event(finding, event);
        advise_on_patch(finding, words, true);
    } else if (doctor_require_variants(report, webhook)) {
        find_patch_in_variants(report, webhook);
    }
}

// A patch may fail only on objects that differ from every sample, and then only Events show it.
static void find_patch_in_events(DoctorReport *report) {
    Value event = event_about(report->evidence, 0, STR("operation does not apply"), STR(""));
    Str message = value_text(event, "message");
    DoctorFinding *finding =
        refusal_is_patch_error(message)
            ? doctor_attribute_event(report, event, NULL, STR(BAD_PATCH_SUMMARY))
            : NULL;
    if (finding)
        advise_on_patch(finding, message, false);
}

const DoctorCheck check_bad_patch = {"bad-patch", find_bad_patch,
                                     .of_cluster = find_patch_in_events, .call_fault = true};
