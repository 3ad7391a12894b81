// cli/doctor/command.c: `usher doctor`.
#include "cli/commands.h"
#include "cli/doctor/output.h"
#include "cli/flags/cluster.h"
#include "cli/terminal.h"
#include "doctor/checks.h"
#include "doctor/collect/steps.h"
#include "host/clock.h"

#include <stdio.h>

// clang-format off
static const Flag doctor_flags[] = {
    {"namespace", 'n', "NS", "Try webhooks in this namespace, and say which of them skip it"},
    {"output", 'o', "FORMAT", "text or json"},
    {"verbose", 'v', NULL, "Also print the notes, the healthy webhooks and each check not made"},
    {"read-only", 0, NULL, "Make no dry run and send no review"},
    {"read-secrets", 0, NULL, "Read the certificates in the Secrets that the webhooks' pods mount"},
    {"dial", 0, NULL, "Shake hands with pods and URLs from this machine, to see their certificates"},
    {"twin", 0, NULL, "Register a copy of each webhook for a moment, to hear the errors that "
                      "Ignore hides. This is a real write"},
    {NULL},
};
// clang-format on

static bool read_options(const Args *args, DoctorOptions *out, Diag *diag) {
    *out = (DoctorOptions){.name = args->operands.len ? args->operands.items[0] : STR(""),
                           .namespace_name = args_text(args, "namespace", ""),
                           .read_only = args_has(args, "read-only"),
                           .read_secrets = args_has(args, "read-secrets"),
                           .dial = args_has(args, "dial"),
                           .twin = args_has(args, "twin"),
                           .kubectl_flags = cluster_flags_for_kubectl(args)};
    return !(out->twin && out->read_only) ||
           diag_fail(diag, NO_SPAN, "--twin writes to the cluster, which --read-only forbids");
}

static void show_progress(const char *stage, size_t ended, size_t started) {
    fprintf(stderr, "\r\033[K%s: %zu of %zu", stage, ended, started);
}

static bool collect_evidence(const Args *args, DoctorEvidence *evidence, Diag *diag) {
    DoctorCollector collector = {args->arena, evidence};
    if (!read_options(args, &evidence->options, diag) ||
        !cluster_flags_open(args, &collector.session, diag))
        return false;
    evidence->options.default_namespace = kube_session_config(collector.session)->namespace_name;
    evidence->now = clock_unix_seconds();
    if (terminal_shows_progress())
        collector.progress = show_progress;
    bool collected = doctor_collect(&collector, diag);
    if (collector.progress)
        fputs("\r\033[K", stderr);
    doctor_warn_of_leftovers(args->arena, evidence);
    return collected;
}

static bool could_check_anything(const DoctorEvidence *evidence, Diag *diag) {
    KubeFetchStatus mutating = evidence->configurations[ADMISSION_MUTATING].fetch;
    KubeFetchStatus validating = evidence->configurations[ADMISSION_VALIDATING].fetch;
    if (mutating.state == KUBE_FETCH_OK || validating.state == KUBE_FETCH_OK ||
        evidence->webhooks.len || evidence->policies.len)
        return true;
    const KubeFetched *list = &evidence->configurations[ADMISSION_VALIDATING];
    if (list->error && list->http_status != 403)
        diag_set_fix(diag, "%s", list->error->fix);
    else
        diag_set_fix(diag, "docs/doctor.md has a ClusterRole with all that doctor reads");
    return diag_fail(diag, NO_SPAN, "nothing could be checked: %.*s; %.*s",
                     STR_ARG(mutating.reason), STR_ARG(validating.reason));
}

static ExitStatus run(const Args *args) {
    static const char *const formats[] = {"text", "json", NULL};
    DoctorEvidence evidence = {0};
    DoctorReport report = {args->arena, &evidence};
    Diag diag = {0};
    size_t format = 0;
    if (!args_choice(args, "output", formats, &format, &diag) ||
        !collect_evidence(args, &evidence, &diag))
        return command_fail(&diag);
    doctor_run_checks(&report);
    Buf text = buf_in(args->arena);
    bool is_able = could_check_anything(&evidence, &diag);
    DoctorTextStyle style = doctor_text_style();
    style.verbose = args_has(args, "verbose") || evidence.options.name.len;
    if (format == 1)
        doctor_write_json(&text, &report);
    else if (is_able)
        doctor_write_text(&text, &report, style);
    text.failed |= args->arena->exhausted;
    if (!command_print(&text, &diag) || !is_able)
        return command_fail(&diag);
    return doctor_has_error(&report) ? EXIT_FINDINGS : EXIT_OK;
}

const Command doctor_command = {
    .name = "doctor",
    .operands = "[NAME]",
    .summary = "Find what is wrong with a cluster's webhooks and admission policies",
    .description =
        "Examines anybody's mutating, validating and conversion webhooks and in-tree policies, or "
        "only the configuration, webhook or policy called NAME. For each fault it gives the "
        "deepest cause, the evidence and a fix. It counts the healthy webhooks, the notes and "
        "the checks that it could not make, and lists them with --verbose or NAME.\n\n"
        "It reads objects and metrics, makes dry runs, and sends reviews to the webhooks' pods "
        "through the API server. It stores nothing, and sends no real Secret anywhere. It exits 1 "
        "if it finds an error.",
    .examples = "usher doctor\n"
                "usher doctor -n kubeflow\n"
                "usher doctor cert-manager-webhook --read-secrets --twin\n",
    .groups = (const FlagGroup[]){{"Flags", doctor_flags}, {"Cluster", cluster_flags}, {NULL}},
    .run = run,
};
