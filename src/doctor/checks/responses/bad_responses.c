// path-not-found, bad-response and bad-patch: it answers, but with something that the API server
// cannot use. A denial is never a fault.
#include "doctor/checks/conduct.h"

#include "data/build.h"
#include "data/json.h"
#include "doctor/checks/attribution.h"
#include "doctor/checks/fixes.h"
#include "doctor/collect/requests.h"
#include "doctor/samples/sample.h"

typedef struct {
    const DoctorReview *review; // NULL if there is none
    DoctorResponse response;
    bool one_is_sound;
} Offender;

// The first review of the sample whose response is of a kind from `least` to `most`.
static Offender find_offender(Arena *arena, const DoctorWebhook *hook, DoctorResponseKind least,
                              DoctorResponseKind most) {
    Offender out = {0};
    for (size_t i = 0; hook->kind != WEBHOOK_CONVERSION && i < hook->reviews.len; i++) {
        DoctorResponse response = response_of_review(arena, hook, &hook->reviews.items[i]);
        out.one_is_sound = out.one_is_sound || response.kind >= RESPONSE_DENIED;
        if (!out.review && response.kind >= least && response.kind <= most) {
            out.review = &hook->reviews.items[i];
            out.response = response;
        }
    }
    return out;
}

static void add_review(DoctorFinding *finding, const DoctorWebhook *hook,
                       const Offender *offender) {
    finding_evidence(finding, "seen in a review sent to pod %.*s (%.*s)%s",
                     STR_ARG(offender->review->endpoint->pod_name),
                     STR_ARG(hook->sample.description),
                     offender->one_is_sound ? "; another replica answers well" : "");
}

// ---- path-not-found ----

static void find_wrong_path(const DoctorEvidence *evidence, const DoctorWebhook *hook,
                            DoctorReport *report) {
    (void)evidence;
    const DoctorReview *lost = NULL;
    bool one_has_it = false;
    for (size_t i = 0; i < hook->reviews.len; i++) {
        const DoctorReview *review = &hook->reviews.items[i];
        if (proxy_was_answered(&review->answer) && review->answer.status == 404)
            lost = review;
        else
            one_has_it = one_has_it || proxy_was_answered(&review->answer);
    }
    const DoctorCallFailure *failure = doctor_failed_call(hook, SYMPTOM_PATH_NOT_FOUND);
    // A server that routes by host name does not know the proxy's.
    if (!failure && (!lost || (doctor_call_succeeded(hook) && !one_has_it)))
        return;
    Str path = hook->path.len ? hook->path : STR("/"),
        image = fix_describe_image(report->arena, hook);
    DoctorFinding *finding =
        doctor_error(report, hook, "its server has nothing at the path %.*s", STR_ARG(path));
    if (lost)
        finding_evidence(finding, "pod %.*s answers a review with HTTP 404%s",
                         STR_ARG(lost->endpoint->pod_name),
                         one_has_it ? ", while another replica knows the path" : "");
    finding_failure(finding, failure);
    finding_fix(finding,
                "Run the release of the server%.*s that this configuration came with, or correct "
                "the path in its clientConfig:",
                STR_ARG(image));
    finding_command(finding, "kubectl edit % %",
                    WORDS(doctor_webhook_resource(hook), hook->configuration));
}

const DoctorCheck check_path_not_found = {"path-not-found", find_wrong_path, .call_fault = true,
                                          .conversions = true};

// ---- bad-response ----

static void advise_on_response(DoctorFinding *finding, const DoctorWebhook *hook, Str problem) {
    Arena *arena = finding->report->arena;
    Str image = fix_describe_image(arena, hook);
    bool is_old = str_contains(problem, STR("admission.k8s.io/v1beta1 when")) ||
                  str_contains(problem, STR("v1beta1.AdmissionReview) to")) ||
                  str_contains(problem, STR("lacks apiVersion or kind")) ||
                  str_contains(problem, STR("got /, Kind="));
    bool is_new = str_contains(problem, STR("admission.k8s.io/v1 when"));
    finding_fix(finding, "Upgrade or mend the webhook%.*s.", STR_ARG(image));
    if (!is_old && !is_new)
        return;
    const char *version = is_old ? "v1beta1" : "v1";
    finding_fix(
        finding,
        "It answers as a server that speaks only %s, so until then ask it in that:", version);
    fix_patch_webhook(finding, hook, "admissionReviewVersions",
                      LIST_OF(arena, value_cstr(version)));
}

// A server may crash on a made-up object that the API server would never have let through.
static bool is_sample_valid(const DoctorWebhook *hook) {
    return hook->sample.stored || sample_is_known(hook->sample.kind.gvk) || hook->dry_run->ok;
}

static bool is_believable(DoctorReport *report, const DoctorWebhook *hook,
                          const Offender *offender) {
    int status = offender->review->answer.status;
    const char *doubt = NULL;
    if (offender->one_is_sound)
        return true;
    if (doctor_call_succeeded(hook))
        doubt = "it answers the API server, but not a review through the proxy";
    else if (status == 401 || status == 403)
        doubt = "it wants credentials, which the API server may have";
    else if (offender->response.kind != RESPONSE_MALFORMED && !is_sample_valid(hook))
        doubt = "the made-up object may not be valid";
    if (doubt)
        doctor_unchecked(
            report, hook,
            str_format(report->arena, "%s: %.*s", doubt, STR_ARG(offender->response.text)));
    return !doubt;
}

static bool find_in_sample(DoctorReport *report, const DoctorWebhook *hook) {
    Offender offender = find_offender(report->arena, hook, RESPONSE_HUNG_UP, RESPONSE_MALFORMED);
    const DoctorCallFailure *failure = doctor_failed_call(hook, SYMPTOM_BAD_RESPONSE);
    // An HTTP error has the webhook's own words, which can be anything.
    bool is_confirmed = failure || (offender.review && hook->failures.len);
    if (!is_confirmed && (!offender.review || !is_believable(report, hook, &offender)))
        return offender.review != NULL;
    failure = failure ? failure : hook->failures.items;
    Str problem = offender.review ? offender.response.text : symptom_cause(failure->message);
    DoctorFinding *finding =
        doctor_error(report, hook, "the API server cannot use its answer: %.*s", STR_ARG(problem));
    if (offender.review)
        add_review(finding, hook, &offender);
    finding_failure(finding, is_confirmed ? failure : NULL);
    advise_on_response(finding, hook, problem);
    return true;
}

static void find_bad_response(const DoctorEvidence *evidence, const DoctorWebhook *hook,
                              DoctorReport *report) {
    (void)evidence;
    if (find_in_sample(report, hook) || hook->kind == WEBHOOK_CONVERSION ||
        !doctor_require_variants(report, hook))
        return;
    static const DoctorVariantKind kinds[] = {VARIANT_NO_METADATA, VARIANT_PRIVILEGED,
                                              VARIANT_DELETE};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        DoctorResponse response = doctor_require_variant(report, hook, kinds[i]);
        if (response.kind < RESPONSE_HUNG_UP || response.kind > RESPONSE_MALFORMED ||
            (response.kind != RESPONSE_MALFORMED && !is_sample_valid(hook)))
            continue;
        Str where = variant_describe(report->arena, hook->trials, kinds[i]);
        DoctorFinding *finding =
            doctor_error(report, hook, "the API server cannot use some of its answers: %.*s",
                         STR_ARG(response.text));
        finding_evidence(finding, "seen in %.*s", STR_ARG(where));
        finding_effect(finding, "such requests %s",
                       hook->fails_closed ? "are refused (failurePolicy: Fail)"
                                          : "pass unchecked (failurePolicy: Ignore)");
        advise_on_response(finding, hook, response.text);
        return;
    }
}

const DoctorCheck check_bad_response = {"bad-response", find_bad_response, .call_fault = true,
                                        .conversions = true};

// ---- bad-patch ----

#define BAD_PATCH_SUMMARY "its patch does not apply to the object that it was sent"

static bool has_unescaped_slash(Str path) {
    static const char *const maps[] = {"/annotations/", "/labels/", "/nodeSelector/", "/limits/",
                                       "/requests/"};
    for (size_t i = 0; i < COUNT_OF(maps); i++) {
        size_t at = str_find(path, str_from(maps[i]));
        if (at != STR_NPOS && str_contains(str_skip(path, at + strlen(maps[i])), STR("/")))
            return true;
    }
    return false;
}

static void conclude_patch(DoctorFinding *finding, Str error) {
    Str image = fix_describe_image(finding->report->arena, finding->hook);
    Str path = text_between(error, "path: \"", "\"");
    finding_effect(finding, "such requests are refused, even under failurePolicy: Ignore");
    if (str_contains(error, STR("no object to patch")) ||
        str_contains(error, STR("attempted to modify")))
        finding_fix(finding,
                    "Take DELETE out of its rules, or make the webhook%.*s send no patch "
                    "for it.",
                    STR_ARG(image));
    else if (has_unescaped_slash(path))
        finding_fix(finding,
                    "Upgrade or mend the webhook%.*s: within a key, a patch must write '/' "
                    "as '~1' and '~' as '~0', and the map must exist first.",
                    STR_ARG(image));
    else
        finding_fix(finding,
                    "Upgrade or mend the webhook%.*s: it must create a missing map or list "
                    "before it adds to it, and remove only what is there.",
                    STR_ARG(image));
}

static DoctorFinding *report_patch(DoctorReport *report, const DoctorWebhook *hook,
                                   const DoctorResponse *response) {
    Str operation = json_text(
        report->arena, value_with(report->arena, response->operation, STR("value"), NO_VALUE));
    DoctorFinding *finding = doctor_error(report, hook, BAD_PATCH_SUMMARY);
    finding_evidence(finding, "the operation %.*s fails: %.*s", STR_ARG(operation),
                     STR_ARG(response->text));
    conclude_patch(finding, response->text);
    return finding;
}

// The API server's own plugins give a real Pod these before any webhook sees it.
static bool needs_what_plugins_add(const DoctorWebhook *hook, const DoctorResponse *response) {
    Str path = value_text(response->operation, "path");
    return !hook->sample.stored && str_is(hook->sample.kind.gvk.kind, "Pod") &&
           (str_contains(path, STR("/volumes/")) || str_contains(path, STR("/volumeMounts/")) ||
            str_contains(path, STR("/tolerations/")));
}

static bool find_patch_in_reviews(DoctorReport *report, const DoctorWebhook *hook) {
    Offender offender = find_offender(report->arena, hook, RESPONSE_BAD_PATCH, RESPONSE_BAD_PATCH);
    if (!offender.review)
        return false;
    bool is_confirmed = response_is_patch_error(hook->dry_run->message);
    // On the true path, something earlier has made what the patch needs.
    if (!is_confirmed && !offender.one_is_sound &&
        (hook->dry_run->ok || needs_what_plugins_add(hook, &offender.response))) {
        if (!doctor_call_succeeded(hook))
            doctor_unchecked(report, hook, STR("its patch needs fields that the sample lacks"));
        return true;
    }
    DoctorFinding *finding = report_patch(report, hook, &offender.response);
    add_review(finding, hook, &offender);
    if (is_confirmed)
        finding_evidence(finding, "a dry run was refused: %.*s", STR_ARG(hook->dry_run->message));
    return true;
}

static bool find_patch_in_trials(DoctorReport *report, const DoctorWebhook *hook) {
    static const DoctorVariantKind kinds[] = {VARIANT_NO_METADATA, VARIANT_PRIVILEGED,
                                              VARIANT_DELETE};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        DoctorResponse response = doctor_require_variant(report, hook, kinds[i]);
        if (response.kind != RESPONSE_BAD_PATCH || needs_what_plugins_add(hook, &response))
            continue;
        Str where = variant_describe(report->arena, hook->trials, kinds[i]);
        finding_evidence(report_patch(report, hook, &response), "seen in %.*s", STR_ARG(where));
        return true;
    }
    return false;
}

// The API server's message names no webhook, but its metrics do.
static bool find_patch_in_dry_run(const DoctorEvidence *evidence, DoctorReport *report,
                                  const DoctorWebhook *hook) {
    const DoctorDryRun *run = hook->dry_run;
    if (!response_is_patch_error(run->message) || (hook->trials && hook->trials->direct))
        return false;
    double growth;
    KubeFetchStatus counted = metrics_growth(evidence, "webhook_rejection_count", hook,
                                             "error_type=\"apiserver_internal_error\"", &growth);
    DoctorFinding *finding = NULL;
    if (growth > 0) {
        finding = doctor_error(report, hook, BAD_PATCH_SUMMARY);
        finding_evidence(finding, "the API server's metrics put an internal error down to it");
    } else if (!kube_fetch_answered(counted)) {
        finding = doctor_attribute_dry_run(report, hook, &hook->sample.request, SEVERITY_ERROR,
                                           STR(BAD_PATCH_SUMMARY));
    }
    if (finding) {
        finding_evidence(finding, "a dry run (%.*s) was refused: %.*s", STR_ARG(run->description),
                         STR_ARG(run->message));
        conclude_patch(finding, run->message);
    }
    return finding != NULL;
}

static void find_bad_patch(const DoctorEvidence *evidence, const DoctorWebhook *hook,
                           DoctorReport *report) {
    if (hook->kind != WEBHOOK_MUTATING || find_patch_in_reviews(report, hook) ||
        find_patch_in_dry_run(evidence, report, hook))
        return;
    Str words = str_format(report->arena, "admission webhook \"%.*s\" attempted to modify",
                           STR_ARG(hook->name));
    Value event = event_about(evidence, doctor_last_change(hook), words, STR(""));
    if (value_exists(event)) {
        DoctorFinding *finding = doctor_error(report, hook, BAD_PATCH_SUMMARY);
        finding_event(finding, event);
        conclude_patch(finding, words);
    } else if (doctor_require_variants(report, hook)) {
        find_patch_in_trials(report, hook);
    }
}

// A patch may fail only on objects that are unlike any sample.
static void find_patch_in_events(const DoctorEvidence *evidence, DoctorReport *report) {
    Value event = event_about(evidence, 0, STR("operation does not apply"), STR(""));
    Str message = value_text(event, "message");
    DoctorFinding *finding =
        response_is_patch_error(message)
            ? doctor_attribute_event(report, event, NULL, STR(BAD_PATCH_SUMMARY))
            : NULL;
    if (finding)
        conclude_patch(finding, message);
}

const DoctorCheck check_bad_patch = {"bad-patch", find_bad_patch, find_patch_in_events,
                                     .call_fault = true};
