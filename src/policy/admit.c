#include "policy/admit.h"

#include "base/utf8.h"
#include "k8s/warnings.h"
#include "policy/eval/run.h"

// In-tree policies never see these: they would lock out their own repair, or judge mere questions.
static const struct {
    Str group, resource;
} exempt_resources[] = {
    {STR_INIT("admissionregistration.k8s.io"), STR_INIT("validatingadmissionpolicies")},
    {STR_INIT("admissionregistration.k8s.io"), STR_INIT("validatingadmissionpolicybindings")},
    {STR_INIT("admissionregistration.k8s.io"), STR_INIT("mutatingadmissionpolicies")},
    {STR_INIT("admissionregistration.k8s.io"), STR_INIT("mutatingadmissionpolicybindings")},
    {STR_INIT("authentication.k8s.io"), STR_INIT("selfsubjectreviews")},
    {STR_INIT("authentication.k8s.io"), STR_INIT("tokenreviews")},
    {STR_INIT("authorization.k8s.io"), STR_INIT("localsubjectaccessreviews")},
    {STR_INIT("authorization.k8s.io"), STR_INIT("selfsubjectaccessreviews")},
    {STR_INIT("authorization.k8s.io"), STR_INIT("selfsubjectrulesreviews")},
    {STR_INIT("authorization.k8s.io"), STR_INIT("subjectaccessreviews")},
};

bool admit_is_exempt(Str group, Str resource) {
    for (size_t i = 0; i < COUNT_OF(exempt_resources); i++)
        if (str_eq(group, exempt_resources[i].group) &&
            str_eq(resource, exempt_resources[i].resource))
            return true;
    return false;
}

// With `warn_only` no patch was sent, so the object lacks what the mutations would have given it.
// The mutating phase has said all there is to say about them.
static bool mutate_in_silence(EvalRun *run) {
    Verdict *verdict = run->verdict;
    Verdict unheard = {.allowed = true};
    run->verdict = &unheard;
    run_mutations(run);
    run->verdict = verdict;
    return unheard.allowed;
}

// The API server tells the validating phase of a name that a mutation has given the object.
static void run_validations_by_name(EvalRun *run) {
    Matcher *matcher = &run->context.matcher;
    const AdmissionRequest *request = matcher->request;
    AdmissionRequest named = *request;
    if (named.name.len == 0 && !value_same(matcher->object, request->object)) {
        named.name = value_text(matcher->object, "metadata.name");
        run->context.request_value = NO_VALUE;
    }
    matcher->request = &named;
    run_validations(run);
    matcher->request = request;
}

static void run_phases(EvalRun *run) {
    AdmitPhases phase = run->options->phase;
    if (phase & ADMIT_MUTATE)
        run_mutations(run);
    else if (run->options->warn_only && !mutate_in_silence(run))
        return;
    if ((phase & ADMIT_VALIDATE) && run->verdict->allowed && !context_is_halted(&run->context))
        run_validations_by_name(run);
}

// This ends the request whatever the failurePolicy, and whatever was found before.
static void deny_without_namespace(EvalRun *run) {
    EvalContext *context = &run->context;
    run->verdict->allowed = true;
    run_deny(run, 404, STR("NotFound"), context->halt_error,
             MAP_OF(context->arena,
                    FIELD("name", value_string(context->matcher.request->namespace_name)),
                    FIELD("kind", value_cstr("namespaces"))));
}

static void turn_denial_into_warning(EvalRun *run) {
    Verdict *verdict = run->verdict;
    Buf text = buf_in(run->context.arena);
    buf_add(&text, STR("this request would have been denied: "));
    utf8_add_printable(&text, verdict->message);
    run_warn(run, buf_str(&text));
    *verdict = (Verdict){.allowed = true,
                         .warnings = verdict->warnings,
                         .excluded = verdict->excluded,
                         .outcomes = verdict->outcomes};
}

static void conclude(EvalRun *run) {
    Verdict *verdict = run->verdict;
    const Matcher *matcher = &run->context.matcher;
    if (run->context.halt == HALT_NO_NAMESPACE)
        deny_without_namespace(run);
    bool keeps_changes = verdict->allowed && !run->options->warn_only;
    if (!verdict->allowed && run->options->warn_only)
        turn_denial_into_warning(run);
    verdict->object = keeps_changes ? matcher->object : matcher->request->object;
    if (run->audit_annotations.len > 0)
        verdict->audit_annotations = map_finish(&run->audit_annotations);
    warnings_filter(run->context.arena, &verdict->warnings);
}

bool admit(Arena *arena, const PolicySet *set, const AdmissionRequest *request,
           const ClusterView *view, const AdmitOptions *options, Verdict *out, Diag *diag) {
    *out = (Verdict){
        .allowed = true,
        .excluded =
            request->namespace_name.len > 0 &&
            str_vec_has(&policy_set_options(set)->excluded_namespaces, request->namespace_name),
    };
    EvalRun run = {.set = set, .options = options, .verdict = out, .audit_annotations = {arena}};
    context_init(&run.context, arena, request, view);
    run.context.observer = options->observer;
    NOTIFY(&run.context, POLICY_EVENT_BEGIN);
    if ((!out->excluded || options->evaluate_excluded) &&
        !admit_is_exempt(request->request_resource.group, request->request_resource.resource))
        run_phases(&run);
    conclude(&run);
    bool has_verdict = context_result(&run.context, diag);
    out->allowed = out->allowed && has_verdict;
    return has_verdict;
}
