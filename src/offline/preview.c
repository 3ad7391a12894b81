#include "offline/preview.h"

#include "data/build.h"
#include "data/diff.h"
#include "data/scalar/names.h"
#include "offline/dry_run/workload.h"
#include "policy/policy.h"
#include "policy/review.h"

// The groups that the API server gives a user whom kubectl impersonates.
static Value groups_of(Arena *arena, Str user, const StrVec *given) {
    ListBuilder groups = {.arena = arena};
    list_add_all(&groups, value_string_list(arena, given));
    Str namespace_name, name;
    if (given->len == 0 && names_split_service_account(user, &namespace_name, &name)) {
        list_add(&groups, value_cstr("system:serviceaccounts"));
        list_add(&groups,
                 value_string(str_concat(arena, STR("system:serviceaccounts:"), namespace_name)));
    }
    Str authenticated = STR("system:authenticated"),
        unauthenticated = STR("system:unauthenticated");
    bool anonymous = str_is(user, "system:anonymous");
    if (!str_vec_has(given, unauthenticated) && (anonymous || !str_vec_has(given, authenticated)))
        list_add(&groups, value_string(anonymous ? unauthenticated : authenticated));
    return list_finish(&groups);
}

Value preview_user(Arena *arena, Str name, const StrVec *groups) {
    return MAP_OF(arena, FIELD("username", value_string(name)),
                  FIELD("groups", groups_of(arena, name, groups)));
}

// Points the failure at the document, unless it already has a position.
static bool fail_at(Node document, Diag *diag) {
    if (!diag->span.source)
        diag->span = (Span){document.span.source, document.span.start, 1};
    return false;
}

bool preview_request(Arena *arena, Node document, const DryRunOptions *options,
                     const ClusterView *view, AdmissionRequest *out, Diag *diag) {
    bool is_made =
        review_is_document(document.value)
            ? request_from_review(arena, document.value, view, out, diag)
            : request_for_object(arena, document.value, options->old_object,
                                 options->namespace_name, options->user_info, view, out, diag);
    out->time = options->time;
    return is_made || fail_at(document, diag);
}

// One run of admission. It points into itself, so it must not be copied.
typedef struct {
    FileView files;
    ClusterView view;
    AdmitOptions admit_options;
    // The tracer has a view of its own, so that the questions it asks add no assumptions.
    FileView trace_files;
    ClusterView trace_view;
    Tracer *tracer;
} PreviewRun;

static bool start_run(Arena *arena, const PreviewSetup *setup, const ImageSource *registries,
                      const DryRunOptions *options, PreviewRun *run, Diag *diag) {
    *run = (PreviewRun){
        .files = {setup->cluster, .registries = *registries},
        .admit_options = {ADMIT_BOTH, .evaluate_excluded = true, .audits_background = true,
                          .previews_background = true, .ignores_denials = options->ignores_denials,
                          .trigger = options->trigger, .observer = options->observer},
        .trace_files = {setup->cluster, .registries = *registries},
    };
    run->view = file_view(&run->files);
    run->trace_view = file_view(&run->trace_files);
    run->view.pending = run->trace_view.pending = registries->pending;
    run->view.time_zone = run->trace_view.time_zone = setup->time_zone;
    if (!options->trace)
        return true;
    run->tracer =
        tracer_start(arena, setup->set, &run->trace_view, options->trace, &run->admit_options);
    return run->tracer || diag_no_memory(diag);
}

static bool finish_run(Arena *arena, Node document, const PreviewRun *run, PreviewResult *result,
                       Diag *diag) {
    if (run->tracer && !tracer_finish(run->tracer, &result->request, &result->trace, diag))
        return fail_at(document, diag);
    result->patch = diff_patch(arena, result->given, result->object);
    return !arena->exhausted || diag_no_memory(diag) || fail_at(document, diag);
}

static bool run_manifest(Arena *arena, const PolicySet *set, Node object, Value manifest,
                         const DryRunOptions *options, const PreviewRun *run, PreviewResult *out,
                         Diag *diag) {
    DryRunResult result;
    if (!dry_run(arena, set, object, manifest, options, &run->view, run->admit_options, &result,
                 diag))
        return false;
    out->request = result.request;
    out->verdict = result.verdict;
    out->given = value_is_set(result.written) ? manifest : value_null();
    out->object = result.written;
    out->sendable = result.sendable;
    out->removes_nothing = result.removes_nothing;
    out->unknown_fields = result.unknown_fields;
    return true;
}

// What is to be run. For a captured AdmissionReview, `manifest` is that review too.
typedef struct {
    Arena *arena;
    const PreviewSetup *setup;
    Node object;
    Value manifest;
    const DryRunOptions *options;
} PreviewInput;

static bool run_input(const PreviewInput *input, const PreviewRun *run, PreviewResult *out,
                      Diag *diag) {
    Arena *arena = input->arena;
    const PolicySet *set = input->setup->set;
    out->is_review = review_is_document(input->manifest);
    if (!out->is_review)
        return run_manifest(arena, set, input->object, input->manifest, input->options, run, out,
                            diag);
    if (!preview_request(arena, input->object, input->options, &run->view, &out->request, diag) ||
        !admit(arena, set, &out->request, &run->view, &run->admit_options, &out->verdict, diag))
        return false;
    out->given = out->request.object;
    out->object = out->sendable = out->verdict.object;
    return true;
}

static void rehearse(void *data, const ImageSource *registries) {
    const PreviewInput *input = data;
    DryRunOptions unobserved = *input->options;
    unobserved.observer = NULL;
    unobserved.trace = NULL;
    PreviewRun run;
    if (start_run(input->arena, input->setup, registries, &unobserved, &run, &(Diag){0}))
        run_input(input, &run, &(PreviewResult){0}, &(Diag){0});
}

bool preview_open_registries(Arena *arena, const PreviewRegistries *registries,
                             const FileCluster *files, PreviewRehearsal rehearsal, ImageSource *out,
                             Diag *diag) {
    *out = (ImageSource){0};
    return !registries->open ||
           registries->open(registries->self, arena, files, rehearsal, out, diag);
}

// `options` says how the run is observed.
static bool prepare_run(PreviewInput *input, const DryRunOptions *options, PreviewRun *run,
                        Diag *diag) {
    const PreviewSetup *setup = input->setup;
    ImageSource registries;
    return preview_open_registries(input->arena, &setup->registries, setup->cluster,
                                   (PreviewRehearsal){rehearse, input}, &registries, diag) &&
           start_run(input->arena, setup, &registries, options, run, diag);
}

bool preview_document(Arena *arena, const PreviewSetup *setup, Node document,
                      const DryRunOptions *options, PreviewResult *out, Diag *diag) {
    PreviewInput input = {.arena = arena,
                          .setup = setup,
                          .object = document,
                          .manifest = document.value,
                          .options = options};
    PreviewRun run;
    if (!prepare_run(&input, options, &run, diag) || !run_input(&input, &run, out, diag))
        return fail_at(document, diag);
    out->assumptions = run.files.assumptions;
    return finish_run(arena, document, &run, out, diag);
}

static bool has_rule_for_pods(const PolicySet *set) {
    for (PolicyKind kind = POLICY_VALIDATING; kind < POLICY_KIND_COUNT; kind++) {
        PolicyCursor cursor = policy_set_find(set, kind, STR("pods"));
        if (policy_cursor_next(&cursor))
            return true;
    }
    return false;
}

bool preview_template(Arena *arena, const PreviewSetup *setup, Node document,
                      const DryRunOptions *options, PreviewResult *workload, Diag *diag) {
    WorkloadPod pod;
    document.value = workload->object;
    if (workload->is_review || !has_rule_for_pods(setup->set) ||
        !workload_pod(arena, document, workload->verdict.object, &pod))
        return true;
    PreviewResult *result = ARENA_NEW(arena, PreviewResult, 1);
    if (!result)
        return diag_no_memory(diag);
    *result = (PreviewResult){.file = workload->file,
                              .line = span_position(pod.template.key_span).line,
                              .workload = workload,
                              .template_path = pod.path};
    DryRunOptions creation = {.user_info = pod.user_info, .time = options->time};
    PreviewInput input = {.arena = arena,
                          .setup = setup,
                          .object = node_make(pod.pod, NULL),
                          .manifest = pod.manifest,
                          .options = &creation};
    PreviewRun run;
    if (!prepare_run(&input, options, &run, diag))
        return fail_at(pod.template, diag);
    run.files.assumptions = workload->assumptions;
    if (!run_input(&input, &run, result, diag))
        return fail_at(pod.template, diag);
    workload->assumptions = run.files.assumptions;
    workload->template = result;
    return finish_run(arena, document, &run, result, diag);
}
