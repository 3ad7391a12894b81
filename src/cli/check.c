// cli/check.c: `usher check`. Reading is in inputs.c, judging in preview.c, printing in report*.c.
#include "cli/commands.h"
#include "cli/inputs.h"
#include "cli/policy_flags.h"
#include "cli/preview.h"

// For judging one object and printing the result.
#define OBJECT_MEMORY_LIMIT (1024 * MIB)

typedef struct {
    LoadedPolicies policies;
    RequestShape shape;
    Report report;
    Arena scratch;
} Check;

static bool on_input(void *self, const Input *input) {
    Check *check = self;
    arena_reset(&check->scratch);
    Result result = {.file = input->file, .line = input->line};
    Diag diag = {0};
    if (preview_admit(&check->scratch, &check->policies, input->document, &check->shape, &result,
                      &diag))
        return report_result(&check->report, &check->scratch, &result);
    report_bad_input(&check->report, input->file, &diag);
    return true;
}

static void on_error(void *self, Str file, const Diag *diag) {
    report_bad_input(&((Check *)self)->report, file, diag);
}

static void on_warning(void *self, const Diag *diag) {
    (void)self;
    command_warn(diag);
}

static bool load_policies(const Args *args, LoadedPolicies *out, Diag *diag) {
    PolicyChoice choice;
    if (!policy_flags_read(args, &choice, diag) || !choice_load(args->arena, &choice, out, diag))
        return false;
    for (size_t i = 0; i < out->warnings.len; i++)
        command_warn(&out->warnings.items[i]);
    if (out->documents.len)
        return true;
    diag_set_fix(diag, "name some with --policy PATH or --pack NAME");
    return diag_fail(diag, NO_SPAN, "there are no policies to check against");
}

static ExitStatus run(const Args *args) {
    Check check = {.shape = request_flags_read(args), .scratch = arena_make(OBJECT_MEMORY_LIMIT)};
    Diag diag = {0};
    if (!now_flags_read(args, &check.shape, &diag) ||
        !load_policies(args, &check.policies, &diag) ||
        !report_start(args, policy_set_count(check.policies.set), &check.report, &diag))
        return command_fail(&diag);
    inputs_read(args->arena, &args->operands,
                &(InputHandler){&check, on_input, on_error, on_warning});
    arena_free(&check.scratch);
    // A pipeline whose first stage failed must not pass for one with nothing wrong.
    if (args->operands.len && check.report.results == 0 && check.report.errors.len == 0) {
        diag_set(&diag, NO_SPAN, "there are no objects to check");
        report_bad_input(&check.report, args->operands.items[0], &diag);
    }
    return report_finish(&check.report);
}

const Command check_command = {
    .name = "check",
    .operands = "[FILE...]",
    .summary = "Show what the policies would do with manifests, with no cluster",
    .description =
        "Mutates and then validates each object, as admission would on its creation. A FILE is "
        "YAML or JSON, a folder of such files, or '-' for standard input. A captured "
        "AdmissionReview is taken exactly as given. With no FILE, only the policies are "
        "checked.\n\n"
        "Exits 0 if all are allowed, 1 if one is denied, and 2 if an input or a policy is bad.",
    .examples = "usher check --pack argo-ttl workflow.yaml\n"
                "helm template ./chart | usher check -p policies/ -o json -\n",
    .groups = (const FlagGroup[]){{"Policies", policy_flags},
                                  {"Request", request_flags},
                                  {NULL, now_flags},
                                  {NULL, with_flags},
                                  {"Output", report_flags},
                                  {NULL}},
    .run = run,
};
