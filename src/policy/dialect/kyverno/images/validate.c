// The validating part: digests, then the validations, then `required`.
//
// Each step gives one result. "Could not tell" never ends the run, because a later step may find a
// failure that no failurePolicy excuses.
#include "policy/dialect/kyverno/images/internal.h"

#include "data/scalar/image_reference.h"
#include "k8s/object.h"

static bool is_unknown(PolicyResult result) {
    return result.cause == POLICY_ERROR_REGISTRY;
}

static bool is_definite(PolicyResult result) {
    return result.outcome != POLICY_OUTCOME_PASS && !is_unknown(result);
}

// A definite result outweighs "could not tell", which outweighs a pass.
static PolicyResult weightier(PolicyResult first, PolicyResult second) {
    return is_definite(first) || (is_unknown(first) && !is_definite(second)) ? first : second;
}

// ---- Digests ----

// In these cases the image would be pinned if the policy were enforced on a new pod.
static bool is_spared_pinning(const Evaluation *evaluation) {
    const ImagePolicy *policy = evaluation->matched->policy->details;
    return evaluation->context->matcher.request->purpose == REQUEST_FOR_AUDIT ||
           evaluation->matched->policy->skips_admission ||
           evaluation->matched->binding->warn_only ||
           (policy->matches_new_pods && images_template_is_owned(evaluation));
}

// An image that the preparatory part should have pinned may have a tag that cannot be resolved.
static PolicyResult check_digest(ImageRun *run, const ImageUse *use) {
    EvalContext *context = run->evaluation->context;
    ImageRecord *record = use->record;
    ImageReference parsed;
    if (record->is_excepted || image_use_is_left_alone(use) ||
        (image_reference_parse(record->reference, &parsed) && parsed.digest.len > 0))
        return (PolicyResult){0};
    if (images_may_pin(run, use)) {
        context->policy = run->evaluation->matched->policy;
        Fact fact = images_ask(context, (ImageQuestion){IMAGE_DIGEST, record->reference},
                               &(ImageAnswer){0});
        if (fact.state != FACT_KNOWN) {
            PolicyResult error = images_digest_error(context->arena, record->reference, fact);
            if (fact.state == FACT_FAILED)
                record->unknown = error.message;
            return error;
        }
        if (is_spared_pinning(run->evaluation))
            return (PolicyResult){0};
    }
    if (!run->policy->needs_digest)
        return (PolicyResult){0};
    return (PolicyResult){.outcome = POLICY_OUTCOME_FAIL,
                          .message = str_format(context->arena, "image %.*s does not have a digest",
                                                STR_ARG(record->reference))};
}

static PolicyResult check_digests(ImageRun *run) {
    PolicyResult result = {0};
    for (size_t i = 0; i < run->uses.len && !is_definite(result); i++)
        result = weightier(result, check_digest(run, &run->uses.items[i]));
    return result;
}

// ---- Validations ----

static Str first_unknown(const ImageRun *run) {
    Str reason = STR("");
    for (size_t i = 0; i < run->records.len && reason.len == 0; i++)
        reason = image_run_record_at(run, i)->unknown;
    return reason;
}

static PolicyResult run_validation(ImageRun *run, Activation *activation, size_t index) {
    Evaluation *evaluation = run->evaluation;
    run->is_undercounted = false;
    Value value =
        activation_run(activation, &activation->policy->validations.items[index].expression);
    evaluation_notify(evaluation, POLICY_EVENT_VALIDATION, index, value, value_is_true(value));
    if (value_is_true(value))
        return (PolicyResult){0};
    if (!cel_is_error(value) && run->is_undercounted)
        value = images_error((Fact){FACT_FAILED, first_unknown(run)});
    if (cel_is_error(value))
        return policy_error(cel_error_code(value) == CEL_ERROR_UNAVAILABLE
                                ? POLICY_ERROR_REGISTRY
                                : activation_error_cause(activation),
                            POLICY_RULE_VALIDATION, index, cel_error_text(value));
    PolicyResult failure = kyverno_failure_of(evaluation, activation, index);
    failure.message = images_add_findings(run, failure.message, NULL);
    return failure;
}

// A variable that an attestor's expression has read keeps its value, and cannot read `attestors`.
PolicyResult images_run_validations(ImageRun *run) {
    Evaluation *evaluation = run->evaluation;
    const Policy *policy = evaluation->matched->policy;
    evaluation->inputs.attestations = run->policy->attestation_names;
    Activation activation;
    activation_init(&activation, evaluation->context, policy, &evaluation->inputs, ROLE_VALIDATION);
    if (!value_exists(evaluation->inputs.attestors))
        activation.values[INPUT_ATTESTORS] = evaluation->inputs.attestors =
            images_resolve_attestors(&activation);
    PolicyResult result = {0};
    for (size_t i = 0; i < policy->validations.len; i++) {
        result = weightier(result, run_validation(run, &activation, i));
        // While the view is pending, an error may only stand in for an answer.
        bool is_pending = view_is_pending(evaluation->context->matcher.view);
        if (result.outcome == POLICY_OUTCOME_FAIL || (is_definite(result) && !is_pending))
            break;
    }
    return result;
}

// ---- When the failurePolicy ignores "could not tell" ----

// Sets CEL's `images` to a part of `all`: the image `only`, or if that is NULL, those for which a
// registry could tell. False if that part is empty, or is the whole.
static bool narrow_images(ImageRun *run, Value all, const ImageRecord *only) {
    Arena *arena = run->records.arena;
    EvalInputs *inputs = &run->evaluation->inputs;
    MapBuilder lists = {.arena = arena};
    size_t kept = 0;
    for (size_t i = 0; i < value_member_count(all); i++) {
        Member member = all.members[i];
        ListBuilder list = {.arena = arena};
        for (size_t j = 0; j < value_item_count(member.value); j++) {
            const ImageRecord *record = image_run_record(run, value_str(member.value.items[j]));
            if (only ? record == only : record && record->unknown.len == 0)
                list_add(&list, member.value.items[j]);
        }
        kept += list.len;
        map_put(&lists, member.key, list_finish(&list));
    }
    if (kept == 0 || kept == run->uses.len)
        return false;
    inputs->images = map_finish(&lists);
    if (inputs->variables)
        inputs->variables =
            ARENA_NEW(arena, Value, run->evaluation->matched->policy->variables.len);
    return true;
}

// In `images.containers.map(...)` one image's error hides what was found about all the others. So
// an image that cannot be reached would let an unsigned one in, if the others were not judged
// again.
static PolicyResult judge_other_images(ImageRun *run, PolicyResult unknown) {
    Value all = run->evaluation->inputs.images;
    PolicyResult again = narrow_images(run, all, NULL) ? images_run_validations(run) : unknown;
    for (size_t i = 0; i < run->records.len && !is_definite(again); i++) {
        const ImageRecord *record = image_run_record_at(run, i);
        if (!record->has_failed)
            continue;
        // What is unknown about an image may not be what it has failed in.
        if (record->unknown.len > 0 && narrow_images(run, all, record))
            again = weightier(again, images_run_validations(run));
        // The validations do not read `images`, so nothing shows that they tolerate this failure.
        else if (record->unknown.len == 0 && is_unknown(again))
            return images_not_verified(run, record);
    }
    return is_definite(again) ? again : weightier(unknown, images_check_required(run));
}

// ---- The verdict ----

static PolicyResult judge(ImageRun *run) {
    const Evaluation *evaluation = run->evaluation;
    PolicyResult result = check_digests(run);
    if (!is_definite(result))
        result = weightier(result, images_run_validations(run));
    if (result.outcome == POLICY_OUTCOME_PASS)
        return images_check_required(run);
    bool is_ignored = is_unknown(result) && !evaluation->matched->policy->fails_closed;
    return is_ignored && !view_is_pending(evaluation->context->matcher.view)
               ? judge_other_images(run, result)
               : result;
}

// A deletion is judged only by what needs no registry.
static PolicyResult judge_deletion(ImageRun *run) {
    run->asks_no_registry = true;
    PolicyResult result = images_run_validations(run);
    return is_definite(result) ? result : (PolicyResult){0};
}

// A validation may take an image from a label or an annotation, and not from `images`.
static bool has_other_image(const ImageRun *run, const ImageRun *before) {
    for (size_t i = 0; i < run->records.len; i++)
        if (!value_exists(map_find(&before->records, run->records.members[i].key)))
            return true;
    return false;
}

// The result for the object as it was before the update. It passes if the policy did not apply
// then, or was about other images.
static PolicyResult judge_old_object(const ImageRun *updated) {
    const Evaluation *update = updated->evaluation;
    EvalContext *context = update->context;
    const Policy *policy = update->matched->policy;
    Evaluation evaluation = {context, update->matched,
                             matched_binding_inputs(context, update->matched, 0)};
    evaluation.inputs.object = evaluation.inputs.old_object;
    const PolicyObserver *observer = context->observer;
    context->observer = NULL;
    ImageRun run;
    bool applies =
        selector_matches(policy->match.object_selector, object_labels(evaluation.inputs.object)) &&
        conditions_evaluate(context, policy, &evaluation.inputs).hold &&
        !cel_is_error(image_run_start(&run, &evaluation));
    PolicyResult result = applies ? judge(&run) : (PolicyResult){0};
    context->observer = observer;
    return applies && has_other_image(updated, &run) ? (PolicyResult){0} : result;
}

// Labels and annotations can decide whether the policy applies, and which signer it wants. So an
// update that changes those is let through only if the object did no better before.
static bool was_no_better(const ImageRun *run, ImageUpdate update) {
    if (update != UPDATE_RELABELS && update != UPDATE_WINDS_DOWN)
        return false;
    PolicyResult before = judge_old_object(run);
    return is_definite(before) || (is_unknown(before) && update == UPDATE_WINDS_DOWN);
}

static bool skip(const Evaluation *evaluation, Str reason) {
    NOTIFY(evaluation->context, .type = POLICY_EVENT_SKIPPED, .policy = evaluation->matched->policy,
           .binding = evaluation->matched->binding, .error = reason);
    return false;
}

bool images_validate(Evaluation *evaluation) {
    if (!kyverno_check_conditions(evaluation))
        return evaluation->results.len > 0;
    ImageRun run;
    Value started = image_run_start(&run, evaluation);
    if (cel_is_error(started)) {
        evaluation_add(evaluation, policy_error(POLICY_ERROR_EXPRESSION, POLICY_RULE_NONE, 0,
                                                cel_error_text(started)));
        return true;
    }
    ImageUpdate update = images_classify_update(&run);
    if (update == UPDATE_HARMLESS)
        return skip(evaluation, STR("the update changes no image, and starts nothing"));
    bool is_deletion = evaluation->context->matcher.request->operation == OPERATION_DELETE;
    PolicyResult result = is_deletion ? judge_deletion(&run) : judge(&run);
    if (result.outcome != POLICY_OUTCOME_PASS && was_no_better(&run, update))
        return skip(evaluation, STR("the update changes no image, and the object failed before"));
    if (result.outcome != POLICY_OUTCOME_PASS)
        evaluation_add(evaluation, result);
    Activation activation;
    activation_init(&activation, evaluation->context, evaluation->matched->policy,
                    &evaluation->inputs, ROLE_VALIDATION);
    kyverno_finish_validations(evaluation, &activation, result.outcome);
    return true;
}
