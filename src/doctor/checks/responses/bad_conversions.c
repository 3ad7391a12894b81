#include "doctor/checks/responses/bad_conversions.h"

#include "doctor/checks/fixes.h"
#include "doctor/evidence/conversions.h"

#define MAX_ERRORS_SHOWN 3

static Str name_of(Arena *arena, const DoctorUnconverted *object) {
    return str_format(arena, "%.*s%s%.*s", STR_ARG(object->namespace_name),
                      object->namespace_name.len ? "/" : "", STR_ARG(object->name));
}

static void advise(DoctorFinding *finding, const DoctorWebhook *webhook) {
    Arena *arena = finding->report->arena;
    const DoctorConversions *seen = webhook->conversions;
    finding_fix(finding, "Upgrade or mend the webhook%.*s, so that it converts whatever is stored.",
                STR_ARG(fix_describe_image(arena, webhook)));
    if (!seen->failed.len)
        return;
    const DoctorUnconverted *first = seen->failed.items;
    Str resource = str_format(
        arena, "%.*s.%.*s.%.*s", STR_ARG(value_text(webhook->parent, "spec.names.plural")),
        STR_ARG(seen->readable_version), STR_ARG(value_text(webhook->parent, "spec.group")));
    finding_fix(finding, "Or correct the object in %.*s, in which it can still be read:",
                STR_ARG(seen->readable_version));
    if (first->namespace_name.len)
        finding_suggestion(finding, "kubectl -n % edit % %",
                           WORDS(first->namespace_name, resource, first->name));
    else
        finding_suggestion(finding, "kubectl edit % %", WORDS(resource, first->name));
}

static void report_objects(DoctorReport *report, const DoctorWebhook *webhook) {
    Arena *arena = report->arena;
    const DoctorConversions *seen = webhook->conversions;
    StrVec names = {0};
    for (size_t i = 0; i < seen->failed.len; i++)
        (void)VEC_PUSH(arena, &names, name_of(arena, &seen->failed.items[i]));
    DoctorFinding *finding = doctor_error(
        report, webhook, "it cannot convert %.*s to %.*s",
        STR_ARG(names.len ? doctor_join_names(arena, &names) : STR("the stored objects")),
        STR_ARG(seen->version));
    for (size_t i = 0; i < size_min(names.len, MAX_ERRORS_SHOWN); i++)
        finding_evidence(finding, "reading %.*s fails: %.*s", STR_ARG(names.items[i]),
                         STR_ARG(symptom_cause(seen->failed.items[i].error)));
    if (!names.len)
        finding_evidence(finding, "listing them fails: %.*s", STR_ARG(symptom_cause(seen->error)));
    if (seen->converted)
        finding_evidence(finding, "it does convert %zu of the %zu objects when asked one by one",
                         seen->converted, seen->converted + names.len);
    else if (!seen->readable_version.len)
        finding_evidence(finding, "no version can be listed, so the object cannot be named");
    finding_effect(finding, "lists in %.*s fail as a whole, for kubectl get as for controllers",
                   STR_ARG(seen->version));
    advise(finding, webhook);
}

// Why the API server could not use the answer to a ConversionReview, or empty.
static Str problem_of(Arena *arena, const DoctorReview *review) {
    Value response = value_field(review->answer.json, "response");
    if (review->answer.status / 100 != 2)
        return str_format(arena, "it answers with HTTP %d", review->answer.status);
    if (!str_is(value_text(response, "result.status"), "Success"))
        return str_concat(arena, STR("it does not report success: "),
                          value_text(response, "result.message"));
    Value objects = value_field(response, "convertedObjects");
    return value_item_count(objects) == 1 &&
                   value_equal(value_field(objects.items[0], "apiVersion"),
                               value_path(review->sent, "request.desiredAPIVersion"))
               ? STR("")
               : STR("it does not return the object in the desired version");
}

// The sample may be invalid, so a failure counts only if another replica converts the same object.
static bool report_replica(DoctorReport *report, const DoctorWebhook *webhook) {
    const DoctorReview *good = NULL, *bad = NULL;
    for (size_t i = 0; i < webhook->reviews.len; i++) {
        const DoctorReview *review = &webhook->reviews.items[i];
        if (proxy_was_answered(&review->answer))
            *(problem_of(report->arena, review).len ? &bad : &good) = review;
    }
    if (!good || !bad)
        return false;
    DoctorFinding *finding =
        doctor_error(report, webhook, "pod %.*s fails a conversion that pod %.*s makes",
                     STR_ARG(bad->endpoint->pod_name), STR_ARG(good->endpoint->pod_name));
    finding_evidence(finding, "%.*s", STR_ARG(problem_of(report->arena, bad)));
    finding_effect(finding, "the conversions that go to that pod fail, and so do their requests");
    finding_fix(finding, "Run the same release, with the same settings, in every replica.");
    return true;
}

bool bad_conversions_report(DoctorReport *report, const DoctorWebhook *webhook) {
    if (report_replica(report, webhook))
        return true;
    if (conversions_blame_objects(webhook->conversions)) {
        report_objects(report, webhook);
        return true;
    }
    if (webhook->conversions)
        doctor_require(report, webhook, webhook->conversions->fetch);
    return false;
}
