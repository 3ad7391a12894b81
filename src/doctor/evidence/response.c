#include "doctor/evidence/response.h"

#include "base/base64.h"
#include "data/json.h"
#include "data/patch.h"

#define MAX_BODY_SHOWN 200

static Str excerpt(Str body) {
    return body.len ? str_trim(str_slice(body, 0, MAX_BODY_SHOWN)) : STR("(no body)");
}

static bool is_mistyped(Value value, ValueKind kind) {
    return value_is_set(value) && value.kind != kind;
}

static Str problem_of_types(Arena *arena, Value json) {
    static const struct {
        const char *path;
        ValueKind kind;
    } fields[] = {
        {"response", VALUE_MAP},
        {"response.uid", VALUE_STRING},
        {"response.allowed", VALUE_BOOL},
        {"response.status", VALUE_MAP},
        {"response.status.code", VALUE_INT},
        {"response.status.message", VALUE_STRING},
        {"response.patch", VALUE_STRING},
        {"response.patchType", VALUE_STRING},
        {"response.warnings", VALUE_LIST},
        {"response.auditAnnotations", VALUE_MAP},
    };
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        Value value = value_path(json, fields[i].path);
        if (is_mistyped(value, fields[i].kind))
            return str_format(arena, "%s is %s, where %s belongs", fields[i].path,
                              value_kind_name(value),
                              value_kind_name((Value){.kind = (uint8_t)fields[i].kind}));
    }
    return STR("");
}

static Str problem_of_patch_fields(const DoctorWebhook *webhook, Value response) {
    bool has_patch = value_text(response, "patch").len > 0;
    Value type = value_field(response, "patchType");
    if (webhook->kind == WEBHOOK_VALIDATING && (has_patch || value_is_set(type)))
        return STR("a validating webhook may send neither response.patch nor response.patchType");
    if (has_patch != value_is_set(type))
        return has_patch ? STR("it has response.patch but not response.patchType")
                         : STR("it has response.patchType but not response.patch");
    if (has_patch && !str_is(value_str(type), "JSONPatch"))
        return STR("response.patchType is not JSONPatch");
    return STR("");
}

// For v1beta1, the API server only requires the body to have a `response`.
static Str problem_of_envelope(Arena *arena, const DoctorWebhook *webhook,
                               const DoctorReview *review) {
    Value json = review->answer.json, response = value_field(json, "response");
    if (json.kind != VALUE_MAP)
        return str_format(arena, "its answer is not a JSON object: %.*s",
                          STR_ARG(excerpt(review->answer.body)));
    Str wanted = value_text(review->sent, "apiVersion"), version = value_text(json, "apiVersion");
    Str kind = value_text(json, "kind"), mistyped = problem_of_types(arena, json);
    bool is_strict = str_has_suffix(wanted, STR("/v1"));
    if (version.len && !str_eq(version, wanted))
        return str_format(arena, "it answers in %.*s when asked in %.*s", STR_ARG(version),
                          STR_ARG(wanted));
    if (kind.len && !str_is(kind, "AdmissionReview"))
        return str_format(arena, "its answer is of kind %.*s, not AdmissionReview", STR_ARG(kind));
    if (is_strict && (version.len == 0 || kind.len == 0))
        return STR("its answer lacks apiVersion or kind");
    if (mistyped.len)
        return mistyped;
    if (!value_is_set(response))
        return STR("its answer has no response");
    if (is_strict && !str_eq(value_text(response, "uid"), value_text(review->sent, "request.uid")))
        return STR("response.uid is not the uid of the request");
    return is_strict ? problem_of_patch_fields(webhook, response) : STR("");
}

// The AdmissionReview version that a malformed response shows the server to speak, or NULL. A
// server from before v1 leaves out apiVersion and kind.
static const char *spoken_version(const DoctorReview *review) {
    Value json = review->answer.json;
    Str wanted = value_text(review->sent, "apiVersion"), version = value_text(json, "apiVersion");
    Str kind = value_text(json, "kind");
    if (version.len && !str_eq(version, wanted))
        return str_is(version, "admission.k8s.io/v1beta1") ? "v1beta1"
               : str_is(version, "admission.k8s.io/v1")    ? "v1"
                                                           : NULL;
    bool lacks_type = !kind.len || (!version.len && str_is(kind, "AdmissionReview"));
    return json.kind == VALUE_MAP && lacks_type && str_has_suffix(wanted, STR("/v1")) ? "v1beta1"
                                                                                      : NULL;
}

// Bisects for the shortest prefix of the patch that fails, whose last operation is the one at
// fault.
static Value failing_operation(Arena *arena, Value object, Value patch) {
    size_t good = 0, bad = patch.len;
    while (bad - good > 1) {
        size_t middle = good + (bad - good) / 2;
        Value unused;
        Diag diag = {0};
        PatchResult result =
            patch_apply(arena, object, value_list(patch.items, middle), &unused, &diag);
        *(result == PATCH_APPLIED ? &good : &bad) = middle;
    }
    return patch.items[bad - 1];
}

// The JSON Patch in a response: an empty list if there is none, and absent if it cannot be decoded.
static Value response_patch(Arena *arena, const DoctorProxyReply *answer) {
    Str encoded = value_text(answer->json, "response.patch");
    Buf text = buf_in(arena);
    Value patch = value_null();
    Diag unused = {0};
    if (encoded.len && (!base64_decode(&text, encoded) ||
                        !json_parse_text(arena, buf_str(&text), &patch, &unused)))
        return NO_VALUE;
    if (patch.kind == VALUE_NULL)
        return value_list(NULL, 0);
    return patch.kind == VALUE_LIST ? patch : NO_VALUE;
}

static DoctorResponse apply(Arena *arena, const DoctorReview *review) {
    Value object = value_path(review->sent, "request.object");
    Value patch = response_patch(arena, &review->answer);
    if (!value_exists(patch))
        return (DoctorResponse){RESPONSE_MALFORMED,
                                STR("response.patch is not a JSON list of operations in base64")};
    if (patch.len == 0)
        return (DoctorResponse){RESPONSE_ALLOWED, .object = object};
    if (!value_is_set(object))
        return (DoctorResponse){RESPONSE_BAD_PATCH, STR("a DELETE has no object to patch"),
                                .operation = patch.items[0], .patches_delete = true};
    DoctorResponse out = {RESPONSE_ALLOWED};
    Diag diag = {0};
    if (patch_apply(arena, object, patch, &out.object, &diag) == PATCH_APPLIED)
        return out;
    return (DoctorResponse){RESPONSE_BAD_PATCH, str_copy(arena, str_from(diag.message)),
                            .operation = failing_operation(arena, object, patch)};
}

DoctorResponse response_of_review(Arena *arena, const DoctorWebhook *webhook,
                                  const DoctorReview *review) {
    const DoctorProxyReply *answer = &review->answer;
    if (answer->fetch.state != KUBE_FETCH_OK)
        return (DoctorResponse){RESPONSE_NONE, answer->fetch.reason};
    if (!proxy_was_answered(answer))
        return (DoctorResponse){
            answer->symptom == SYMPTOM_HUNG_UP ? RESPONSE_HUNG_UP : RESPONSE_NONE,
            str_format(arena, "the pod did not answer a review: %.*s", STR_ARG(answer->error))};
    if (answer->status < 200 || answer->status > 206)
        return (DoctorResponse){RESPONSE_HTTP_ERROR,
                                str_format(arena, "it answers with HTTP %d: %.*s", answer->status,
                                           STR_ARG(excerpt(answer->body)))};
    Str problem = problem_of_envelope(arena, webhook, review);
    if (problem.len)
        return (DoctorResponse){RESPONSE_MALFORMED, problem,
                                .spoken_version = spoken_version(review)};
    Value response = value_field(answer->json, "response");
    if (!value_is_true(value_field(response, "allowed"))) {
        Str message = value_text(response, "status.message");
        return (DoctorResponse){RESPONSE_DENIED,
                                message.len ? message : value_text(response, "status.reason")};
    }
    if (webhook->kind == WEBHOOK_MUTATING)
        return apply(arena, review);
    return (DoctorResponse){RESPONSE_ALLOWED, .object = value_path(review->sent, "request.object")};
}

DoctorResponse response_of_dry_run(Arena *arena, const DoctorWebhook *webhook,
                                   const DoctorDryRun *dry_run) {
    if (dry_run->fetch.state != KUBE_FETCH_OK)
        return (DoctorResponse){RESPONSE_NONE, dry_run->fetch.reason};
    if (dry_run->ok || dry_run_hit_conflict(dry_run))
        return (DoctorResponse){RESPONSE_ALLOWED, .object = dry_run->object};
    if (str_eq(symptom_denying_webhook(dry_run->message), webhook->name))
        return (DoctorResponse){RESPONSE_DENIED, dry_run->message};
    if (str_eq(symptom_failed_webhook(dry_run->message), webhook->name) &&
        symptom_of(dry_run->message) == SYMPTOM_BAD_RESPONSE)
        return (DoctorResponse){RESPONSE_HTTP_ERROR, symptom_cause(dry_run->message)};
    return (DoctorResponse){RESPONSE_NONE,
                            str_format(arena, "a dry run (%.*s) ended elsewhere: %.*s",
                                       STR_ARG(dry_run->description), STR_ARG(dry_run->message))};
}
