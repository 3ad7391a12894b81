#include "doctor/collect/reviews.h"

#include "data/build.h"
#include "doctor/evidence/webhook.h"

#include <openssl/rand.h>

Str doctor_random_uid(Arena *arena) {
    uint32_t words[4] = {0};
    (void)RAND_bytes((unsigned char *)words, sizeof words); // on failure the uid merely repeats
    return str_format(arena, "%08x-%04x-4%03x-8%03x-%04x%08x", words[0], words[1] >> 16,
                      words[1] & 0xfff, words[2] >> 20, words[2] & 0xffff, words[3]);
}

Str doctor_review_version(const DoctorWebhook *webhook) {
    Value versions =
        value_field(webhook->spec, webhook->kind == WEBHOOK_CONVERSION ? "conversionReviewVersions"
                                                                       : "admissionReviewVersions");
    for (size_t i = 0; i < value_item_count(versions); i++) {
        Str version = value_str(versions.items[i]);
        if (str_is(version, "v1") || str_is(version, "v1beta1"))
            return version;
    }
    return STR("v1");
}

static Value envelope(Arena *arena, const DoctorWebhook *webhook, const char *group,
                      const char *kind, Value request) {
    Str version = str_format(arena, "%s/%.*s", group, STR_ARG(doctor_review_version(webhook)));
    return MAP_OF(arena, FIELD("kind", value_cstr(kind)),
                  FIELD("apiVersion", value_string(version)), FIELD("request", request));
}

static Value with_dry_run(Arena *arena, Value options) {
    return value_with(arena, options.kind == VALUE_MAP ? options : NO_VALUE, STR("dryRun"),
                      LIST_OF(arena, value_cstr("All")));
}

// A captured review may have options of its own, such as a grace period, or may lack them all.
static Value dry_run_options(Arena *arena, const AdmissionRequest *request) {
    AdmissionRequest plain = *request;
    request_set_operation(arena, &plain, request->operation);
    if (request->operation == OPERATION_CONNECT)
        return plain.options;
    MapBuilder options = map_builder_from(arena, plain.options);
    for (size_t i = 0; i < value_member_count(request->options); i++)
        if (!value_exists(map_find(&options, request->options.members[i].key)))
            map_put(&options, request->options.members[i].key, request->options.members[i].value);
    return with_dry_run(arena, map_finish(&options));
}

// An Eviction carries the options of the deletion that it asks for. `kubectl drain --dry-run` marks
// only those, so a webhook for evictions may look nowhere else.
static Value dry_run_object(Arena *arena, const AdmissionRequest *request) {
    if (!value_is_set(request->object))
        return value_null();
    if (!str_is(request->subresource, "eviction") && !str_is(request->kind.kind, "Eviction"))
        return request->object;
    return value_with(arena, request->object, STR("deleteOptions"),
                      with_dry_run(arena, value_field(request->object, "deleteOptions")));
}

Value doctor_make_review(Arena *arena, const DoctorWebhook *webhook,
                         const AdmissionRequest *request) {
    MapBuilder fields =
        map_builder_from(arena, request_to_value(arena, request, request->resource, request->kind));
    map_set(&fields, "uid", value_string(doctor_random_uid(arena)));
    map_set(&fields, "object", dry_run_object(arena, request));
    if (value_is_set(request->old_object))
        map_set(&fields, "oldObject", request->old_object);
    map_set(&fields, "dryRun", value_bool(true));
    map_set(&fields, "options", dry_run_options(arena, request));
    return envelope(arena, webhook, "admission.k8s.io", "AdmissionReview", map_finish(&fields));
}

Value doctor_make_conversion_review(Arena *arena, const DoctorWebhook *webhook, Value object,
                                    Str version) {
    Gvk desired = {value_text(webhook->parent, "spec.group"), version};
    return envelope(
        arena, webhook, "apiextensions.k8s.io", "ConversionReview",
        MAP_OF(arena, FIELD("uid", value_string(doctor_random_uid(arena))),
               FIELD("desiredAPIVersion", value_string(gvk_api_version(arena, desired))),
               FIELD("objects", LIST_OF(arena, object))));
}

const char *doctor_review_refusal(const DoctorWebhook *webhook, Value review) {
    if (doctor_has_side_effects(webhook))
        return "it does not declare that a dry run has no side effects";
    // Such a webhook has never been sent a dry run, so it cannot be relied on to look for one.
    if (str_is(value_text(review, "request.operation"), "CONNECT") &&
        !str_is(value_text(webhook->spec, "sideEffects"), "None"))
        return "it has side effects except in a dry run, and a CONNECT is never a dry run";
    return NULL;
}
