// Reads a webhook's answer as the API server does.
#include "doctor/explain/walk.h"

#include "doctor/probe.h"

#define EXCERPT_LENGTH 200

void answer_fail(Step *step, const Hook *hook, Str why) {
    step->outcome = hook->fails_closed ? STEP_FAILED : STEP_FAILED_OPEN;
    step->reason = why;
}

// What is wrong with the envelope, or NULL. v1beta1 is held to almost nothing.
static const char *find_flaw(const Hook *hook, const DirectReview *review) {
    Value json = review->answer.json, response = value_field(json, "response");
    if (response.kind != VALUE_MAP)
        return "its answer is no AdmissionReview with a response";
    if (!str_is(probe_review_version(hook), "v1"))
        return NULL;
    if (!str_eq(value_text(json, "apiVersion"), value_text(review->sent, "apiVersion")) ||
        !str_is(value_text(json, "kind"), "AdmissionReview"))
        return "its answer lacks the apiVersion and kind of the request";
    if (!str_eq(value_text(response, "uid"), value_text(review->sent, "request.uid")))
        return "its answer does not repeat the uid of the request";
    bool has_patch = value_text(response, "patch").len > 0;
    bool has_type = value_is_set(value_field(response, "patchType"));
    if (hook->kind == HOOK_VALIDATING && (has_patch || has_type))
        return "it answers with a patch, which a validating webhook may not";
    if (has_patch != has_type)
        return "its answer has only one of patch and patchType";
    if (has_type && !str_is(value_text(response, "patchType"), "JSONPatch"))
        return "its patchType is not JSONPatch";
    return NULL;
}

static Str find_failure(Arena *arena, const Hook *hook, const DirectReview *review) {
    const Answer *answer = &review->answer;
    if (!answer_came(answer))
        return answer->error;
    if (answer->status < 200 || answer->status > 206)
        return str_format(arena, "it answers HTTP %d: %.*s", answer->status,
                          STR_ARG(str_trim(str_slice(answer->body, 0, EXCERPT_LENGTH))));
    return str_from(find_flaw(hook, review));
}

Value answer_read(Walk *walk, Step *step, const Hook *hook, const DirectReview *review) {
    Value response = value_field(review->answer.json, "response");
    Str failure = find_failure(walk->arena, hook, review);
    step->learnt_from = "review";
    if (failure.len) {
        answer_fail(step, hook, failure);
        return NO_VALUE;
    }
    Value warnings = value_field(response, "warnings");
    for (size_t i = 0; i < value_item_count(warnings); i++)
        walk_note(walk, &step->warnings, value_str(warnings.items[i]));
    if (!value_is_true(value_field(response, "allowed"))) {
        Str message = value_text(response, "status.message");
        message = message.len ? message : value_text(response, "status.reason");
        step->outcome = STEP_DENIED;
        step->reason = str_format(
            walk->arena, "admission webhook \"%.*s\" denied the request%s%.*s", STR_ARG(hook->name),
            message.len ? ": " : " without explanation", STR_ARG(message));
        return NO_VALUE;
    }
    step->outcome = step->warnings.len ? STEP_WARNED : STEP_ALLOWED;
    if (hook->kind != HOOK_MUTATING)
        return NO_VALUE;
    Value patch = probe_patch_of(walk->arena, &review->answer);
    if (!value_exists(patch))
        answer_fail(step, hook, STR("its patch cannot be decoded"));
    return patch;
}
