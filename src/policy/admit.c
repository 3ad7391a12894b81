#include "policy/admit.h"

#include "k8s/warnings.h"
#include "policy/eval/run.h"

// The API server never shows these to a policy. A policy on policies could block its own repair,
// and a review is only a question that stores nothing.
static const struct {
    Str group;
    const char *resources;
} exempt[] = {
    {STR_INIT("admissionregistration.k8s.io"),
     "validatingadmissionpolicies validatingadmissionpolicybindings "
     "mutatingadmissionpolicies mutatingadmissionpolicybindings"},
    {STR_INIT("authentication.k8s.io"), "selfsubjectreviews tokenreviews"},
    {STR_INIT("authorization.k8s.io"), "localsubjectaccessreviews selfsubjectaccessreviews "
                                       "selfsubjectrulesreviews subjectaccessreviews"},
};

bool admit_is_exempt(Str group, Str resource) {
    for (size_t i = 0; i < COUNT_OF(exempt); i++)
        if (str_eq(group, exempt[i].group))
            return str_is_one_of(resource, exempt[i].resources);
    return false;
}

// A denied request triggers nothing. But its object may have been stored before the policy that
// denies it came, so whether it would be deleted still matters.
static void preview_background(EvalRun *run) {
    if (!run->is_denied)
        run_evaluations(run, POLICY_GENERATING);
    Matcher *matcher = &run->context.matcher;
    Value mutated = matcher->object;
    if (value_exists(run->options->stored_object))
        matcher->object = run->options->stored_object;
    run_evaluations(run, POLICY_DELETING);
    matcher->object = mutated;
}

// If a mutation has given a nameless object a name, validations see that name as `request.name`.
static void run_validations_with_new_name(EvalRun *run) {
    Matcher *matcher = &run->context.matcher;
    const AdmissionRequest *request = matcher->request;
    AdmissionRequest named = *request;
    if (named.name.len == 0 && !value_same(matcher->object, request->object)) {
        named.name = value_text(matcher->object, "metadata.name");
        run->context.request_value = NO_VALUE;
    }
    matcher->request = &named;
    run_evaluations(run, POLICY_VALIDATING);
    if (run->options->previews_background)
        preview_background(run);
    matcher->request = request;
}

static void run_phases(EvalRun *run) {
    AdmitPhases phase = run->options->phase;
    // With `warn_only` no patch was sent, so the validating phase has to mutate the object again.
    if ((phase & ADMIT_MUTATE) || run->options->warn_only)
        run_mutations(run);
    // The client has had the mutations' results already, in the reply to the mutating phase.
    if (!(phase & ADMIT_MUTATE))
        run->results.len = 0;
    if ((phase & ADMIT_VALIDATE) && !run->is_denied && !context_is_halted(&run->context))
        run_validations_with_new_name(run);
}

// A missing Namespace denies the request whatever the failurePolicy, and whatever the results.
static void deny_without_namespace(const EvalContext *context, Verdict *verdict) {
    verdict->allowed = false;
    verdict->denied_by = STR("");
    verdict->code = 404;
    verdict->reason = STR("NotFound");
    verdict->message = context->halt_error;
    verdict->details = MAP_OF(context->arena,
                              FIELD("name", value_string(context->matcher.request->namespace_name)),
                              FIELD("kind", value_cstr("namespaces")));
}

static void make_verdict(const EvalRun *run, Verdict *verdict) {
    const EvalContext *context = &run->context;
    const AdmitOptions *options = run->options;
    verdict->results = run->results;
    verdict->object = context->matcher.object;
    verdict_derive(context->arena, context->matcher.request,
                   options->warn_only        ? VERDICT_MUTATIONS_WARN_ONLY
                   : options->warn_mutations ? VERDICT_MUTATIONS_WARN
                                             : VERDICT_MUTATIONS_SILENT,
                   verdict);
    if (context->halt == HALT_NO_NAMESPACE)
        deny_without_namespace(context, verdict);
    if ((!verdict->allowed && !options->ignores_denials) || options->warn_only)
        verdict->object = context->matcher.request->object;
    if (!verdict->allowed && options->warn_only)
        verdict_turn_denial_into_warning(context->arena, verdict);
    warnings_filter(context->arena, &verdict->warnings);
}

bool admit(Arena *arena, const PolicySet *set, const AdmissionRequest *request,
           const ClusterView *view, const AdmitOptions *options, Verdict *out, Diag *diag) {
    *out = (Verdict){
        .excluded =
            request->namespace_name.len > 0 &&
            str_vec_has(&policy_set_options(set)->excluded_namespaces, request->namespace_name),
    };
    EvalRun run = {.set = set, .options = options};
    context_init(&run.context, arena, request, view);
    run.context.set = set;
    run.context.observer = options->observer;
    run.context.trigger = options->trigger;
    NOTIFY(&run.context, .type = POLICY_EVENT_BEGIN);
    if ((!out->excluded || options->evaluate_excluded) &&
        !admit_is_exempt(request->request_resource.group, request->request_resource.resource))
        run_phases(&run);
    make_verdict(&run, out);
    bool has_verdict = context_result(&run.context, diag);
    out->allowed = out->allowed && has_verdict;
    return has_verdict;
}
