// cli/check.c: `usher check`. cli/inputs.h reads the documents, offline/check.h evaluates each, and
// report/report.h prints the results.
#include "offline/check.h"
#include "cli/commands.h"
#include "cli/flags/images.h"
#include "cli/flags/policy.h"
#include "cli/flags/report.h"
#include "cli/flags/request.h"
#include "cli/flags/trace.h"
#include "cli/inputs.h"
#include "scan/user.h"
#include "source/objects.h"
#include "source/preview.h"

// For evaluating one object and printing its result.
#define OBJECT_MEMORY_LIMIT (1024 * MIB)
// More than this would bury the migration report, and so get one line each.
#define MAX_FULL_WARNINGS 5

static const Flag manifest_flags[] = {
    {"old", 0, "PATH", "The objects as they are now: a manifest that has one there is an update",
     .repeats = true},
    {"operation", 0, "CREATE|UPDATE|DELETE",
     "What is done with each manifest (default: CREATE, or UPDATE if --old has it)"},
    {"no-expand", 0, NULL, "Do not run pod policies on the templates of workloads"},
    {NULL},
};

typedef struct {
    LoadedPolicies policies;
    ManifestChecker checker;
    Report report;
    Arena scratch;
} CheckCommand;

static void on_error(void *self, Str file, const Diag *diag) {
    report_add_error(&((CheckCommand *)self)->report, file, diag);
}

static void on_warning(void *self, const Diag *diag) {
    report_add_warning(&((CheckCommand *)self)->report, diag);
}

static bool on_input(void *self, const InputDocument *input) {
    CheckCommand *check = self;
    arena_reset(&check->scratch);
    PreviewResult result = {.file = input->file, .line = input->line};
    DiagVec warnings = {0};
    Diag diag = {0};
    bool has_verdict = manifest_check(&check->checker, &check->scratch, input->document, &result,
                                      &warnings, &diag);
    for (size_t i = 0; i < warnings.len; i++)
        report_add_warning(&check->report, &warnings.items[i]);
    if (has_verdict)
        return report_add_preview(&check->report, &check->scratch, &result);
    report_add_error(&check->report, input->file, &diag);
    return true;
}

static bool load_policies(const Args *args, LoadedPolicies *out, Diag *diag) {
    PolicyFiles files;
    if (!policy_flags_read(args, &files, diag))
        return false;
    files.lists_failures = args->operands.len == 0;
    if (!policy_files_load(args->arena, &files, out, diag))
        return false;
    if (out->documents.len)
        return policy_files_lint(args->arena, out, NULL, diag);
    diag_set_fix(diag, "name some with --policy PATH or --pack NAME");
    return diag_fail(diag, NO_SPAN, "there are no policies to check against");
}

static bool read_old_objects(const Args *args, CheckCommand *check, Diag *diag) {
    OldObjects *old = &check->checker.old_objects;
    *old = (OldObjects){.default_namespace = check->checker.options.namespace_name,
                        .cluster = check->policies.cluster};
    StrVec paths = args_all(args, "old");
    if (str_vec_has(&paths, STR("-")) && str_vec_has(&args->operands, STR("-")))
        return diag_fail(diag, NO_SPAN, "standard input cannot hold both --old and the manifests");
    for (size_t i = 0; i < paths.len; i++)
        if (!objects_read(args->arena, paths.items[i], &old->objects, &check->policies.warnings,
                          diag))
            return false;
    return old_objects_index(args->arena, old, diag);
}

static bool depends_on_user(Arena *arena, const PolicySet *set) {
    for (size_t i = 0; i < policy_set_count(set); i++)
        if (scan_user_dependency(arena, policy_set_at(set, i)))
            return true;
    return false;
}

static bool read_flags(const Args *args, CheckCommand *check, Diag *diag) {
    ManifestChecker *checker = &check->checker;
    *checker = (ManifestChecker){.options = request_flags_read(args),
                                 .skips_templates = args_has(args, "no-expand"),
                                 .has_operation = args_has(args, "operation"),
                                 .has_namespace = args_has(args, "namespace")};
    if (!now_flags_read(args, &checker->options, diag) ||
        !operation_flag_read(args, &checker->options.operation, diag) ||
        !load_policies(args, &check->policies, diag) || !read_old_objects(args, check, diag) ||
        !trace_flags_read(args, check->policies.set, &checker->options.trace, diag))
        return false;
    checker->setup = policy_files_preview_setup(&check->policies);
    checker->assumes_user =
        !args_has(args, "as") && depends_on_user(args->arena, check->policies.set);
    return online_flags_open(args, &checker->setup.registries, diag);
}

static ExitStatus run(const Args *args) {
    CheckCommand check = {.scratch = arena_make(OBJECT_MEMORY_LIMIT)};
    Report *report = &check.report;
    Diag diag = {0}, format_error = {0};
    bool has_format = report_flags_start(args, REPORT_CHECK, report, &format_error);
    if (!read_flags(args, &check, &diag))
        return report_flags_abort(report, &diag);
    if (!has_format)
        return command_fail(&format_error);
    report->policy_count = policy_set_document_count(check.policies.set);
    bool is_migration = args->operands.len == 0 && check.policies.has_other_engines;
    bool is_brief = is_migration && check.policies.warnings.len > MAX_FULL_WARNINGS;
    for (size_t i = 0; i < check.policies.warnings.len; i++)
        (is_brief ? report_add_brief_warning
                  : report_add_warning)(report, &check.policies.warnings.items[i]);
    for (size_t i = 0; i < check.policies.errors.len; i++)
        report_add_error(report, STR(""), &check.policies.errors.items[i]);
    if (is_migration)
        report_add_migration(report, check.policies.set, &check.policies.documents,
                             check.checker.options.time, args_has(args, "skip-unsupported"));
    InputHandler handler = {
        .self = &check, .input = on_input, .error = on_error, .warning = on_warning};
    inputs_read(args->arena, &args->operands, &handler);
    arena_free(&check.scratch);
    // Empty input is an error, so that `helm template | usher check -` fails when helm does.
    if (args->operands.len && report->result_count == 0 && report->errors.len == 0)
        report_add_error(report, args->operands.items[0],
                         &(Diag){.message = "there are no objects to check"});
    else if (old_objects_are_unused(&check.checker.old_objects, &diag))
        report_add_warning(report, &diag);
    return report_flags_finish(report);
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
        "that does not exist, is a warning. With no FILE, only the policies are checked. For those "
        "of Kyverno and Gatekeeper that gives a report of what runs, what does not, and why.\n\n"
        "Exits 0 if all are allowed, 1 if an object or a template is denied, and 2 if an input or "
        "a policy is bad.",
    .examples = "usher check --pack argo-ttl workflow.yaml\n"
                "helm template ./chart | usher check -p policies/ -o sarif - > usher.sarif\n"
                "usher check -p kyverno-policies/\n"
                "usher check -p policies/ --trace pod.yaml\n"
                "usher check -p policies/ --old deployed/ manifests/\n"
                "usher check -p policies/ -o yaml manifests/ | kubectl apply -f -\n",
    .groups = (const FlagGroup[]){{"Policies", policy_flags},
                                  {"Request", request_flags},
                                  {NULL, manifest_flags},
                                  {NULL, now_flags},
                                  {NULL, with_flags},
                                  ONLINE_FLAG_GROUPS,
                                  {"Output", report_check_flags},
                                  {NULL, trace_flags},
                                  {NULL}},
    .run = run,
};
