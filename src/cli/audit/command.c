// cli/audit/command.c: `usher audit`. setup.c reads the flags, and audit/scan.h does the work.
#include "base/printable.h"
#include "base/utf8.h"
#include "cli/audit/fix_plan.h"
#include "cli/audit/setup.h"
#include "cli/commands.h"
#include "cli/flags/adoption.h"
#include "cli/flags/cluster.h"
#include "cli/flags/images.h"
#include "cli/flags/policy.h"
#include "cli/flags/report.h"
#include "cli/terminal.h"
#include "host/clock.h"
#include "report/adopted.h"

#include <stdio.h>

#define REDRAW_MS 100
#define ERASE_LINE "\r\033[K"

typedef struct {
    AuditSetup setup;
    Report report;
    AuditFixPlan plan;
    // The resources whose templates the user may not list, and the policies that are for those.
    StrVec unlisted, unlisted_policies;
    bool needs_preview; // an incomplete preview of background work is an error

    // The progress line, on standard error if that is a terminal: "fixing pods: 200 of 5000".
    bool shows_progress, is_progress_on_screen;
    const char *verb; // "planning", "fixing" or "auditing"
    uint64_t drawn_at;
} AuditCommand;

static volatile sig_atomic_t interrupted;

static void on_signal(int number) {
    (void)number;
    interrupted = 1;
}

// The first signal stops the scan, and the report shows what was done so far. A second signal
// ends the process at once.
static void catch_signals(bool fixes) {
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = (int)SA_RESETHAND | SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    // A terminal that closes can send SIGHUP twice, so the handler stays for that signal. Under
    // nohup the signal is ignored, and the audit is meant to go on.
    struct sigaction inherited;
    action.sa_flags = SA_RESTART;
    if (sigaction(SIGHUP, NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN)
        sigaction(SIGHUP, &action, NULL);
    // If the reader of the output goes away, --fix must still say that it has stopped half way.
    if (fixes)
        signal(SIGPIPE, SIG_IGN);
}

static void on_progress(void *self, const ScanTarget *target, size_t done, size_t total) {
    AuditCommand *audit = self;
    if (!audit->shows_progress)
        return;
    uint64_t now = clock_monotonic_millis();
    if (audit->is_progress_on_screen && done > 0 && now - audit->drawn_at < REDRAW_MS)
        return;
    audit->is_progress_on_screen = true;
    audit->drawn_at = now;
    Buf name = {0};
    utf8_add_printable(&name, target->name);
    fprintf(stderr, ERASE_LINE "%s %s: %zu", audit->verb, buf_cstr(&name), done);
    buf_free(&name);
    if (total > done)
        fprintf(stderr, " of %zu", total);
}

// Call this before printing anything else.
static void clear_progress(AuditCommand *audit) {
    if (audit->is_progress_on_screen)
        fputs(ERASE_LINE, stderr);
    audit->is_progress_on_screen = false;
}

static void on_error(void *self, const ScanTarget *target, const Diag *diag) {
    AuditCommand *audit = self;
    clear_progress(audit);
    report_add_error(&audit->report, target->name, diag);
}

static void on_warning(void *self, const Diag *diag) {
    clear_progress(self);
    report_add_warning(&((AuditCommand *)self)->report, diag);
}

static void on_skipped_templates(void *self, const ScanTarget *target) {
    AuditCommand *audit = self;
    Arena *arena = audit->report.arena;
    const BoundPolicyVec *judges = &target->pod_validators.members;
    str_vec_add_unique(arena, &audit->unlisted, target->name);
    for (size_t i = 0; i < judges->len; i++)
        str_vec_add_unique(arena, &audit->unlisted_policies,
                           scan_policy_name(target->shared_names, judges->items[i].policy));
}

// This is no error, so that a user who may list only pods still gets a verdict on those.
static void report_skipped_templates(AuditCommand *audit) {
    Report *report = &audit->report;
    if (audit->unlisted.len == 0)
        return;
    Str names = str_join(report->arena, &audit->unlisted, ", ");
    Str reason = str_format(report->arena, "on the pod templates of %.*s, which you may not list",
                            STR_ARG(names));
    for (size_t i = 0; i < audit->unlisted_policies.len; i++)
        report->is_broken |= !VEC_PUSH(report->arena, &report->audit.skips,
                                       (ScanSkip){audit->unlisted_policies.items[i], reason});
    Diag diag = {
        .fix = "get an RBAC rule with the verb `list` for those resources, or use --workloads off"};
    diag_set(
        &diag, NO_SPAN,
        "cannot list %.*s, which is forbidden: their pods are checked, but not their pod templates",
        STR_ARG(names));
    report_add_warning(report, &diag);
}

static bool on_planned(void *self, Arena *scratch, const ScanTarget *target,
                       const ScanResult *result) {
    audit_fix_plan_add(&((AuditCommand *)self)->plan, scratch, target, result);
    return true;
}

static bool on_result(void *self, Arena *scratch, const ScanTarget *target,
                      const ScanResult *result) {
    (void)target;
    AuditCommand *audit = self;
    if (audit->setup.comparison.arena)
        comparison_add_result(&audit->setup.comparison, scratch, result);
    if (report_lists_scan(result))
        clear_progress(audit);
    return report_add_scan(&audit->report, scratch, result);
}

static bool run_scan(AuditCommand *audit, const AuditScan *scan, const char *verb,
                     AuditResultHandler *result) {
    AuditHandler handler = {.self = audit,
                            .result = result,
                            .error = on_error,
                            .skip_templates = on_skipped_templates,
                            .warning = on_warning,
                            .progress = on_progress};
    audit->verb = verb;
    bool is_complete = audit_scan(scan, &handler);
    clear_progress(audit);
    return is_complete;
}

// The plan keeps only counts, so the objects are listed a second time to be fixed.
static bool confirm_fix_plan(const Args *args, AuditCommand *audit, Diag *diag) {
    AuditSetup *setup = &audit->setup;
    AuditScan scan = setup->scan;
    scan.mutations_only = true;
    bool is_complete = run_scan(audit, &scan, "planning", on_planned);
    if (!is_complete || args->arena->exhausted)
        return diag_no_memory(diag);
    if (audit->plan.changes == 0) {
        if (audit->report.errors.len == 0)
            fprintf(stderr, "There is nothing to fix%s.\n",
                    audit->plan.tally.rows.len ? " outside the excluded namespaces" : "");
        return true;
    }
    Buf text = buf_in(args->arena);
    audit_fix_plan_write(&text, &audit->plan, setup->policies.set,
                         kube_session_config(setup->cluster.session)->context,
                         scan.patches_per_second);
    if (args->arena->exhausted)
        return diag_no_memory(diag);
    fputs(buf_cstr(&text), stderr);
    if (!args_has(args, "yes") && !terminal_confirm("nothing was changed", diag))
        return false;
    setup->scan.approved = &audit->plan.tally;
    return true;
}

static bool run_native_scan(AuditCommand *audit) {
    AuditScan *scan = &audit->setup.native_scan;
    if (scan->plan.targets.len == 0)
        return true;
    report_begin_second_scan(&audit->report);
    scan->interrupted = &interrupted;
    return run_scan(audit, scan, "auditing", on_result);
}

static bool on_previewed(void *self, Arena *scratch, const ScanResult *result) {
    return report_add_scan(&((AuditCommand *)self)->report, scratch, result);
}

static void on_preview_error(void *self, Str policy, const Diag *diag) {
    AuditCommand *audit = self;
    if (audit->needs_preview)
        report_add_error(&audit->report, policy, diag);
    else
        report_add_warning(&audit->report, diag);
}

// A user who may list only what the admission policies match still gets a verdict on that.
static bool run_preview(const Args *args, AuditCommand *audit) {
    AuditSetup *setup = &audit->setup;
    const AuditPolicies *policies = &setup->policies;
    Report *report = &audit->report;
    audit->needs_preview = args_has(args, "ttl-resource") || setup->scan.plan.targets.len == 0;
    BackgroundPreviewInput input = {.cluster = &setup->cluster,
                                    .set = policies->set,
                                    .config = &policies->config,
                                    .catalog = policies->catalog.set ? &policies->catalog : NULL,
                                    .namespace_name = setup->scan.namespace_name,
                                    .ttl_resources = policies->controller.ttl_resources,
                                    .max_deletions = policies->controller.max_deletions,
                                    .interrupted = &interrupted,
                                    .self = audit,
                                    .result = on_previewed,
                                    .error = on_preview_error};
    bool is_complete = audit_background(args->arena, &input, &setup->background,
                                        setup->scan.plan.shared_names, &report->audit.work);
    for (size_t i = 0; i < report->audit.work.len; i++)
        if (report->audit.work.items[i].is_incomplete)
            report->is_broken |=
                !VEC_PUSH(report->arena, &report->audit.skips,
                          (ScanSkip){report->audit.work.items[i].policy,
                                     STR("the preview of its background work is incomplete")});
    return is_complete;
}

static void report_early_end(AuditCommand *audit) {
    Diag diag = {0};
    diag_set(&diag, NO_SPAN, "%s, so some objects were not reached",
             interrupted               ? "the audit was interrupted"
             : audit->report.is_broken ? "the report cannot be written"
                                       : "the API server no longer takes requests");
    if (audit->report.audit.fixes)
        diag_set_fix(&diag, "run the command again, and it does the rest");
    report_add_error(&audit->report, STR(""), &diag);
}

static ExitStatus run(const Args *args) {
    AuditCommand audit = {.plan = audit_fix_plan_make(args->arena),
                          .shows_progress = terminal_shows_progress()};
    Diag diag = {0};
    if (!report_flags_start(args, REPORT_AUDIT, &audit.report, &diag))
        return command_fail(&diag);
    audit.report.audit.fixes = args_has(args, "fix");
    audit.report.audit.compares = args_has(args, "compare");
    audit.report.audit.started_at = clock_unix_seconds();
    if (!audit_setup(args, &audit.report, &audit.setup, &diag))
        return report_flags_abort(&audit.report, &diag);
    AuditScan *scan = &audit.setup.scan;
    audit.report.audit.context = kube_session_config(audit.setup.cluster.session)->context;
    audit.report.audit.namespace_name = scan->namespace_name;
    scan->interrupted = &interrupted;
    if (audit.report.audit.fixes && !confirm_fix_plan(args, &audit, &diag))
        return report_flags_abort(&audit.report, &diag);
    catch_signals(audit.report.audit.fixes);
    if (audit.setup.native_scan.plan.targets.len > 0)
        report_expect_second_scan(&audit.report);
    bool is_complete = run_scan(&audit, scan, scan->approved ? "fixing" : "auditing", on_result);
    is_complete = is_complete && run_preview(args, &audit) && run_native_scan(&audit);
    report_skipped_templates(&audit);
    if (is_complete && audit.setup.comparison.arena)
        report_add_comparison(&audit.report, &audit.setup.comparison);
    if (!is_complete && (audit.report.audit.fixes || !audit.report.is_broken))
        report_early_end(&audit);
    return report_flags_finish(&audit.report);
}

const Command audit_command = {
    .name = "audit",
    .summary = "Run policies over the objects that a cluster already holds",
    .description =
        "Lists what the policies match, and runs the validations on each object as for its "
        "creation, and the mutations as for an update that changes nothing. Pod policies also run "
        "on the templates of workloads, and a pod is listed under its workload. With no --policy "
        "and "
        "no --pack, it takes the policies that are installed in the cluster. --adopt adds "
        "another engine's policy objects, needs nothing installed, and says which of them would "
        "not run. It also shows what the controller would create, update and delete now. "
        "It writes nothing, "
        "unless --fix is given. --fix leaves out what an installation excludes: Leases, webhook "
        "configurations, kube-system and usher's own namespace. Chosen policies do fix one of "
        "those two if -n names it.\n\n"
        "Exits 0 if nothing is denied, 1 if an object is denied or a fix is refused, and 2 if "
        "something could not be read, no policy could be checked, or the plan was not agreed to.",
    .examples = "usher audit\n"
                "usher audit -p policies/ -n shop -o json\n"
                "usher audit -o html > audit.html\n"
                "usher audit --adopt kyverno --compare\n"
                "usher audit --pack argo-ttl --fix\n",
    .groups = (const FlagGroup[]){{"Objects", audit_object_flags},
                                  {"Fixing", audit_fix_flags},
                                  {"Background work", audit_background_flags},
                                  {"Policies", policy_flags},
                                  {NULL, with_flags},
                                  {NULL, adoption_flags},
                                  {NULL, audit_compare_flags},
                                  {NULL, audit_installation_flags},
                                  {"Output", report_audit_flags},
                                  {"Cluster", cluster_flags},
                                  REGISTRY_FLAG_GROUPS,
                                  {NULL}},
    .run = run,
};
