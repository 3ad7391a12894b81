// `validationConfigurations.mutateDigest`: the preparatory part, which appends digests to tags.
#include "policy/dialect/kyverno/images/internal.h"

#include "data/scalar/image_reference.h"
#include "k8s/workload.h"

// If the two differed, the Deployment would create one ReplicaSet after another.
bool images_template_is_owned(const Evaluation *evaluation) {
    const EvalInputs *inputs = &evaluation->inputs;
    return str_is(inputs->kind.kind, "ReplicaSet") &&
           str_is(workload_controller_of(inputs->object).kind, "Deployment");
}

bool images_may_pin(const ImageRun *run, const ImageUse *use) {
    return run->policy->pins && use->container_list && !use->record->is_excepted &&
           !image_use_is_left_alone(use);
}

PolicyResult images_digest_error(Arena *arena, Str reference, Fact fact) {
    return policy_error(fact.state == FACT_FAILED ? POLICY_ERROR_REGISTRY : POLICY_ERROR_EXPRESSION,
                        POLICY_RULE_NONE, 0,
                        str_format(arena, "failed to resolve the digest of image %.*s: %.*s",
                                   STR_ARG(reference), STR_ARG(fact.error)));
}

// Kyverno writes out the registry and the tag, but not `library/`.
static Str with_defaults(Arena *arena, Str reference) {
    ImageReference parsed;
    if (!image_reference_parse(reference, &parsed))
        return reference;
    bool has_registry = parsed.path.ptr != reference.ptr;
    bool has_tag = parsed.path.ptr + parsed.path.len != reference.ptr + reference.len;
    return str_format(arena, "%s%.*s%s", has_registry ? "" : IMAGE_DOCKER_HUB "/",
                      STR_ARG(reference), has_tag ? "" : ":latest");
}

// The text that goes before the digest. An expression may select only the form that was written.
static Str pinned_name(ImageRun *run, Str reference) {
    Str name = with_defaults(run->records.arena, reference);
    const ImageRecord *record = image_run_record(run, name);
    return record && value_is_true(record->is_selected) ? name : reference;
}

// Gives the pinned reference, or "". A manifest that is applied again keeps the digest that it has.
static Str pin(ImageRun *run, const ImageUse *use, PolicyResult *error) {
    EvalContext *context = run->evaluation->context;
    Str reference = use->record->reference, name = pinned_name(run, reference), old_name;
    ImageAnswer answer;
    if (!str_cut(use->before, '@', &old_name, &answer.digest) ||
        !(str_eq(old_name, name) || str_eq(old_name, reference))) {
        Fact fact = images_ask(context, (ImageQuestion){IMAGE_DIGEST, reference}, &answer);
        if (fact.state != FACT_KNOWN) {
            // An image that is not there counts whatever the failurePolicy.
            if (!error->cause || fact.state == FACT_MISSING)
                *error = images_digest_error(context->arena, reference, fact);
            NOTIFY(context, .type = POLICY_EVENT_IMAGE, .policy = context->policy,
                   .outcome =
                       fact.state == FACT_MISSING ? POLICY_OUTCOME_FAIL : POLICY_OUTCOME_ERROR,
                   .image = reference, .error = fact.error);
            return STR("");
        }
        old_name = name;
    }
    NOTIFY(context, .type = POLICY_EVENT_IMAGE, .policy = context->policy,
           .outcome = POLICY_OUTCOME_MUTATED, .image = reference, .error = answer.digest);
    return str_format(context->arena, "%.*s@%.*s", STR_ARG(old_name), STR_ARG(answer.digest));
}

// Pins the uses from *next on that are in the same list of containers, and gives the new pod spec.
static Value pin_list(ImageRun *run, Value spec, size_t *next, PolicyResult *error) {
    Arena *arena = run->records.arena;
    const char *key = run->uses.items[*next].container_list;
    ListBuilder containers = {.arena = arena};
    list_add_all(&containers, value_field(spec, key));
    bool is_changed = false;
    for (; *next < run->uses.len && run->uses.items[*next].container_list == key; (*next)++) {
        const ImageUse *use = &run->uses.items[*next];
        bool is_due = images_may_pin(run, use) && !str_contains(use->record->reference, STR("@"));
        Str pinned = is_due ? pin(run, use, error) : STR("");
        if (pinned.len == 0 || use->index >= containers.len)
            continue;
        Value *container = &containers.items[use->index];
        *container = value_with(arena, *container, STR("image"), value_string(pinned));
        is_changed = true;
    }
    return is_changed ? value_with(arena, spec, str_from(key), list_finish(&containers)) : spec;
}

// An image that cannot be resolved does not keep the others from being asked about, or pinned.
void images_pin(Evaluation *evaluation) {
    Arena *arena = evaluation->context->arena;
    if (images_template_is_owned(evaluation))
        return;
    ImageRun run;
    Value started = image_run_start(&run, evaluation);
    if (cel_is_error(started)) {
        evaluation_add(evaluation, policy_error(POLICY_ERROR_EXPRESSION, POLICY_RULE_NONE, 0,
                                                cel_error_text(started)));
        return;
    }
    evaluation->context->policy = evaluation->matched->policy;
    const char *path = str_chars(images_pod_spec_path(arena, evaluation->inputs.kind));
    Value before = value_path(evaluation->inputs.object, path), spec = before;
    PolicyResult error = {0};
    for (size_t next = 0; next < run.uses.len;)
        spec = pin_list(&run, spec, &next, &error);
    if (error.cause)
        evaluation_add(evaluation, error);
    if (!value_same(spec, before))
        evaluation->inputs.object = value_with_path(arena, evaluation->inputs.object, path, spec);
}
