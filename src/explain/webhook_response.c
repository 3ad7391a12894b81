// Turns a webhook's answer into its step's outcome.
#include "explain/walk.h"

#include "doctor/evidence/response.h"

void step_fail_call(ExplainStep *step, const DoctorWebhook *webhook, Str why) {
    step->outcome = webhook->fails_closed ? EXPLAIN_FAILED : EXPLAIN_FAILED_OPEN;
    step->reason = why;
}

// A patch that does not apply ends the request, whatever the failurePolicy.
static void refuse_patch(ExplainWalk *walk, ExplainStep *step, Str why) {
    step->outcome = EXPLAIN_FAILED;
    step->reason = str_concat(walk->arena, STR("its patch does not apply: "), why);
}

// `seen` and `patched` are in the version that the webhook matched.
static void take_patched(ExplainWalk *walk, ExplainStep *step, Value seen, Value patched) {
    Value before = walk->request.object, after = before;
    Diag diag = {0};
    if (value_same(seen, patched) ||
        walk_decode(walk, before,
                    object_with_api_version(walk->arena, patched, gvk_of(seen), walk->request.kind),
                    &after, &diag))
        walk_mutate(walk, step, after);
    else
        refuse_patch(walk, step, str_from(diag.message));
}

void step_read_response(ExplainWalk *walk, ExplainStep *step, const DoctorWebhook *webhook,
                        const DoctorReview *review) {
    DoctorResponse response = response_of_review(walk->arena, webhook, review);
    step->answer_source = "review";
    if (response.kind == RESPONSE_BAD_PATCH) {
        refuse_patch(walk, step, response.text);
        return;
    }
    if (response.kind != RESPONSE_ALLOWED && response.kind != RESPONSE_DENIED) {
        step_fail_call(step, webhook, response.text);
        return;
    }
    Value warnings = value_path(review->answer.json, "response.warnings");
    for (size_t i = 0; i < value_item_count(warnings); i++)
        walk_note(walk, &step->warnings, value_str(warnings.items[i]));
    if (response.kind == RESPONSE_DENIED) {
        step->outcome = EXPLAIN_DENIED;
        step->reason =
            str_format(walk->arena, "admission webhook \"%.*s\" denied the request%s%.*s",
                       STR_ARG(webhook->name), response.text.len ? ": " : " without explanation",
                       STR_ARG(response.text));
        return;
    }
    step->outcome = step->warnings.len ? EXPLAIN_WARNED : EXPLAIN_ALLOWED;
    if (webhook->kind == WEBHOOK_MUTATING)
        take_patched(walk, step, value_path(review->sent, "request.object"), response.object);
}
