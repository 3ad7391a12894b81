// cli/check/command.c: `usher check`. Reading is in inputs.c, judging in preview.c, printing in
// report*.c.
#include "cli/check/old_objects.h"
#include "cli/commands.h"
#include "cli/flags/policy.h"
#include "cli/flags/request.h"
#include "cli/flags/trace.h"
#include "cli/inputs.h"
#include "k8s/release.h"
#include "offline/manifest_lint.h"
#include "policy/policy.h"
#include "policy/review.h"
#include "scan/user.h"

// For judging one object and printing the result.
#define OBJECT_MEMORY_LIMIT (1024 * MIB)

static const Flag manifest_flags[] = {
    {"old", 0, "PATH", "The objects as they are now: a manifest that has one there is an update",
     .repeats = true},
    {"operation", 0, "CREATE|UPDATE|DELETE",
     "What is done with each manifest (default: CREATE, or UPDATE if --old has it)"},
    {"no-expand", 0, NULL, "Do not run pod policies on the templates of workloads"},
    {NULL},
};

typedef struct {
    const Args *args;
    LoadedPolicies policies;
    DryRunOptions shape;
    OldObjects old;
    bool assumes_user; // none was named, and some policy decides by it
    Report report;
    Arena scratch;
} CheckCommand;

// ---- One object ----

// With the release named, there is no doubt about what the cluster has.
static bool passes(CheckCommand *check, ManifestLintSeverity slip, Diag *diag) {
    int release = policy_set_options(check->policies.set)->release;
    if (slip == MANIFEST_LINT_ERROR ||
        (slip == MANIFEST_LINT_WARNING && release == KINDS_MINOR_RELEASE))
        return false;
    if (slip == MANIFEST_LINT_WARNING)
        report_add_warning(&check->report, diag);
    *diag = (Diag){0};
    return true;
}

static bool shape_request(CheckCommand *check, Node manifest, DryRunOptions *shape, Diag *diag) {
    FileView state = {.cluster = check->policies.cluster};
    ClusterView view = file_view(&state);
    if (!old_objects_take(&check->scratch, &check->old, manifest, &view, &shape->old_object, diag))
        return false;
    // As for `kubectl apply`, what is not there yet is created.
    if (!value_exists(shape->old_object) && !args_has(check->args, "operation"))
        shape->operation = OPERATION_CREATE;
    return true;
}

// These come before what the view has assumed.
static void add_assumptions(CheckCommand *check, Node manifest, const DryRunOptions *shape,
                            PreviewResult *result) {
    Arena *arena = &check->scratch;
    const AdmissionRequest *request = &result->request;
    Str own[] = {
        STR("manifests get the defaults of Kubernetes " KINDS_RELEASE
            ", which the output leaves out"),
        STR("the user is 'usher' (--as names another)"),
        STR("a manifest with no namespace is in 'default' (-n names another)"),
        STR("an update with no old object changes nothing (--old gives them)"),
        STR("as with kubectl apply, a stored object that has no last-applied-configuration keeps "
            "the fields that its manifest lacks"),
    };
    bool holds[] = {
        schema_builtin(request->kind) != NULL,
        check->assumes_user,
        request_is_namespaced(request) && !args_has(check->args, "namespace") &&
            value_text(manifest.value, "metadata.namespace").len == 0,
        request->operation == OPERATION_UPDATE && !value_exists(shape->old_object),
        result->removes_nothing,
    };
    StrVec all = {0};
    // The arena remembers a failure.
    for (size_t i = 0; i < COUNT_OF(own); i++)
        (void)(holds[i] && VEC_PUSH(arena, &all, own[i]));
    for (size_t i = 0; i < result->assumptions.len; i++)
        (void)VEC_PUSH(arena, &all, result->assumptions.items[i]);
    result->assumptions = all;
}

static bool judge_manifest(CheckCommand *check, Node manifest, PreviewResult *result, Diag *diag) {
    Arena *arena = &check->scratch;
    DryRunOptions shape = check->shape;
    if (!passes(check, manifest_lint_kind(arena, manifest, diag), diag) ||
        !shape_request(check, manifest, &shape, diag) ||
        !preview_admit(arena, &check->policies, manifest, &shape, result, diag))
        return false;
    for (size_t i = 0; i < result->unknown_fields.len; i++) {
        *diag = result->unknown_fields.items[i];
        if (!passes(check, MANIFEST_LINT_WARNING, diag))
            return false;
    }
    if (!passes(check, manifest_lint_name(manifest, result, diag), diag) ||
        (!args_has(check->args, "no-expand") &&
         !preview_template(arena, &check->policies, manifest, &shape, result, diag)))
        return false;
    add_assumptions(check, manifest, &shape, result);
    return true;
}

static bool on_input(void *self, const InputDocument *input) {
    CheckCommand *check = self;
    Arena *arena = &check->scratch;
    arena_reset(arena);
    PreviewResult result = {.file = input->file, .line = input->line};
    Diag diag = {0};
    if (review_is_document(input->document.value)
            ? preview_admit(arena, &check->policies, input->document, &check->shape, &result, &diag)
            : judge_manifest(check, input->document, &result, &diag))
        return report_result(&check->report, arena, &result);
    report_bad_input(&check->report, input->file, &diag);
    return true;
}

static void on_error(void *self, Str file, const Diag *diag) {
    report_bad_input(&((CheckCommand *)self)->report, file, diag);
}

static void on_warning(void *self, const Diag *diag) {
    report_add_warning(&((CheckCommand *)self)->report, diag);
}

// ---- The command ----

static bool load_policies(const Args *args, LoadedPolicies *out, Diag *diag) {
    PolicyFiles choice;
    if (!policy_flags_read(args, &choice, diag) ||
        !policy_files_load(args->arena, &choice, out, diag))
        return false;
    if (out->documents.len)
        return preview_lint(args->arena, out, diag);
    diag_set_fix(diag, "name some with --policy PATH or --pack NAME");
    return diag_fail(diag, NO_SPAN, "there are no policies to check against");
}

static bool read_old(CheckCommand *check, Diag *diag) {
    FileView state = {.cluster = check->policies.cluster};
    ClusterView view = file_view(&state);
    StrVec paths = args_all(check->args, "old");
    if (str_vec_has(&paths, STR("-")) && str_vec_has(&check->args->operands, STR("-")))
        return diag_fail(diag, NO_SPAN, "standard input cannot hold both --old and the manifests");
    return old_objects_read(check->args->arena, &paths, check->shape.namespace_name, &view,
                            &check->old, &check->policies.warnings, diag);
}

static bool needs_user(Arena *arena, const PolicySet *set) {
    for (size_t i = 0; i < policy_set_count(set); i++)
        if (scan_user_dependency(arena, policy_set_at(set, i)))
            return true;
    return false;
}

static bool start(CheckCommand *check, Diag *diag) {
    const Args *args = check->args;
    if (!now_flags_read(args, &check->shape, diag) ||
        !operation_flag_read(args, &check->shape.operation, diag) ||
        !load_policies(args, &check->policies, diag) || !read_old(check, diag) ||
        !trace_flags_read(args, check->policies.set, &check->shape.trace, diag) ||
        !report_start(args, policy_set_count(check->policies.set), &check->report, diag))
        return false;
    check->assumes_user = !args_has(args, "as") && needs_user(args->arena, check->policies.set);
    for (size_t i = 0; i < check->policies.warnings.len; i++)
        report_add_warning(&check->report, &check->policies.warnings.items[i]);
    return true;
}

static ExitStatus run(const Args *args) {
    CheckCommand check = {args, .shape = request_flags_read(args),
                          .scratch = arena_make(OBJECT_MEMORY_LIMIT)};
    Diag diag = {0};
    if (!start(&check, &diag))
        return report_failure(args, &diag);
    inputs_read(args->arena, &args->operands,
                &(InputHandler){&check, on_input, on_error, on_warning});
    arena_free(&check.scratch);
    // A pipeline whose first stage failed must not pass for one with nothing wrong.
    if (args->operands.len && check.report.results == 0 && check.report.errors.len == 0) {
        diag_set(&diag, NO_SPAN, "there are no objects to check");
        report_bad_input(&check.report, args->operands.items[0], &diag);
    } else if (old_objects_are_unused(&check.old, &diag)) {
        report_add_warning(&check.report, &diag);
    }
    return report_finish(&check.report);
}

const Command check_command = {
    .name = "check",
    .operands = "[FILE...]",
    .summary = "Show what the policies would do with manifests, with no cluster",
    .description =
        "Gives each object the API server's defaults, mutates it, and validates the result, as "
        "a dry run in a cluster would. Pod policies also run on the templates of workloads. A FILE "
        "is YAML or JSON, a folder of such files, or '-' for standard input. A captured "
        "AdmissionReview is taken exactly as given. A field or a resource that a policy names, and "
        "that does not exist, is a warning. With no FILE, only the policies are checked.\n\n"
        "Exits 0 if all are allowed, 1 if an object or a template is denied, and 2 if an input or "
        "a policy is bad.",
    .examples = "usher check --pack argo-ttl workflow.yaml\n"
                "helm template ./chart | usher check -p policies/ -o sarif - > usher.sarif\n"
                "usher check -p policies/ --trace pod.yaml\n"
                "usher check -p policies/ --old deployed/ manifests/\n"
                "usher check -p policies/ -o yaml manifests/ | kubectl apply -f -\n",
    .groups = (const FlagGroup[]){{"Policies", policy_flags},
                                  {"Request", request_flags},
                                  {NULL, manifest_flags},
                                  {NULL, now_flags},
                                  {NULL, with_flags},
                                  {"Output", report_flags},
                                  {NULL, trace_flags},
                                  {NULL}},
    .run = run,
};
