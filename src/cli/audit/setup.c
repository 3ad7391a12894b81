#include "cli/audit/setup.h"

#include "audit/compare.h"
#include "cli/flags/cluster.h"
#include "cli/flags/images.h"
#include "cli/flags/workloads.h"
#include "install/installation.h"
#include "source/exclusions.h"
#include "source/image_settings.h"

#define DEFAULT_CHUNK_SIZE 250
#define DEFAULT_RATE 100
#define MAX_FLAG_NUMBER 100000

// clang-format off
const Flag audit_object_flags[] = {
    {"namespace", 'n', "NAME", "Only the objects in this namespace (default: the whole cluster)"},
    {"workloads", 0, "off", "Judge no pod templates, and list each pod by itself"},
    {"include-leases", 0, NULL, "With --policy or --pack: do not exclude Leases"},
    {"ignore-engine-exclusions", 0, NULL, "With --policy: also mutate what Kyverno leaves out by "
                                          "default"},
    {"chunk-size", 0, "N", "How many objects to list at a time (default: 250)"},
    {NULL},
};

const Flag audit_fix_flags[] = {
    {"fix", 0, NULL, "Apply the mutations to the objects, after showing the plan and asking"},
    {"yes", 'y', NULL, "Do not ask first"},
    {"rate", 0, "N", "The most patches to send in a second (default: 100)"},
    {NULL},
};

const Flag audit_background_flags[] = {
    {"ttl-resource", 0, "RESOURCE", "Also show which objects of this resource, such as jobs.batch, "
                                    "would be deleted for their TTL label", .repeats = true},
    {"max-deletions", 0, "N", "Say if a run would stop at this many deletions (default: the "
                              "installation's, or 1000)"},
    {NULL},
};

const Flag audit_compare_flags[] = {
    {"compare", 0, NULL, "List the objects on which usher and the adopted engine's own audit "
                         "disagree. Only those count for the exit status"},
    {NULL},
};

const Flag audit_installation_flags[] = {
    {"usher-namespace", 0, "NAME", "Where usher is installed (default: "
                                   INSTALL_DEFAULT_NAMESPACE ")"},
    {"name", 0, "NAME", "The installation's name (default: " INSTALL_DEFAULT_NAME ")"},
    {NULL},
};
// clang-format on

static bool read_flags(const Args *args, AuditScan *out, Diag *diag) {
    int64_t chunk_size = DEFAULT_CHUNK_SIZE, rate = DEFAULT_RATE;
    for (const Flag *flag = audit_fix_flags + 1; flag->name; flag++)
        if (args_has(args, flag->name) && !args_has(args, "fix"))
            return diag_fail(diag, NO_SPAN, "--%s needs --fix", flag->name);
    if (args_has(args, "fix") && args_has(args, "compare"))
        return diag_fail(diag, NO_SPAN, "--fix cannot go with --compare");
    for (const Flag *flag = audit_background_flags; flag->name; flag++)
        if (args_has(args, flag->name) && !audit_previews_background(args))
            return diag_fail(diag, NO_SPAN, "--%s cannot go with --fix or --compare", flag->name);
    if (!args_check_names(args, "namespace", NAME_DNS_LABEL, diag) ||
        !args_check_names(args, "ttl-resource", NAME_DNS_SUBDOMAIN, diag) ||
        !args_check_names(args, "usher-namespace", NAME_DNS_LABEL, diag) ||
        !args_check_names(args, "name", NAME_DNS_LABEL, diag) ||
        !args_int(args, "chunk-size", 1, MAX_FLAG_NUMBER, &chunk_size, diag) ||
        !args_int(args, "rate", 1, MAX_FLAG_NUMBER, &rate, diag))
        return false;
    WorkloadMode workloads = WORKLOADS_DENY;
    if (!workload_flags_read(args, &workloads, diag))
        return false;
    // An engine records a verdict for each stored object, and none for a template.
    out->by_workload = workloads != WORKLOADS_OFF && !args_has(args, "compare");
    out->namespace_name = args_text(args, "namespace", "");
    out->page_size = (size_t)chunk_size;
    out->patches_per_second = (uint64_t)rate;
    return true;
}

// A list in a misspelt namespace is empty, which would look like a clean audit. The user need not
// be allowed to get Namespaces.
static bool check_namespace_exists(Arena *arena, KubeSession *session, Str name, Report *report,
                                   Diag *diag) {
    if (name.len == 0)
        return true;
    KubeFetched found =
        kube_session_fetch(session, arena, kube_target("v1", "namespaces", STR(""), name));
    if (!kube_fetch_answered(found.fetch) && found.http_status != 403) {
        Diag error = *found.error;
        diag_set(&error, NO_SPAN, "cannot tell whether the namespace '%.*s' exists: %s",
                 STR_ARG(name), error.message);
        report_add_error(report, STR("namespaces"), &error);
    }
    return found.fetch.state != KUBE_FETCH_NOT_FOUND ||
           diag_fail(diag, NO_SPAN, "there is no namespace '%.*s'", STR_ARG(name));
}

static void warn_of_excluded_groups(Report *report, const AuditScan *scan,
                                    const UsherConfig *config) {
    UsherConfig with_leases = *config;
    with_leases.includes_leases = true;
    for (size_t i = 0; i < scan->plan.excluded_groups.len; i++) {
        Str group = scan->plan.excluded_groups.items[i];
        Diag diag = {0};
        diag_set(&diag, NO_SPAN,
                 "the API group %.*s is %s, because an installation excludes it: %s",
                 STR_ARG(group), scan->evaluates_excluded ? "marked as not enforced" : "left out",
                 exclusions_group_reason(config, group));
        if (!exclusions_has_group(&with_leases, group))
            diag_set_fix(&diag, "to include it, give --include-leases to 'usher install', or to an "
                                "audit with --policy");
        report_add_warning(report, &diag);
    }
}

static void report_plan(Report *report, const ScanPlan *plan) {
    report->policy_count += plan->checked.len;
    for (size_t i = 0; i < plan->skips.len; i++)
        report->is_broken |= !VEC_PUSH(report->arena, &report->audit.skips, plan->skips.items[i]);
    for (size_t i = 0; i < plan->unavailable.len; i++) {
        Diag diag = {.fix = "'kubectl get apiservices' shows why"};
        diag_set(&diag, NO_SPAN, "cannot list anything of the API %.*s, which does not answer",
                 STR_ARG(plan->unavailable.items[i]));
        report_add_error(report, plan->unavailable.items[i], &diag);
    }
}

static void plan_background(Arena *arena, Report *report, AuditSetup *setup) {
    ScanPlan *plan = &setup->scan.plan;
    setup->background = audit_background_policies(arena, setup->policies.set);
    audit_background_drop_skips(&plan->skips);
    for (size_t i = 0; i < setup->background.len; i++)
        report->policy_count +=
            !str_vec_has(&plan->checked,
                         scan_policy_name(plan->shared_names, setup->background.items[i].policy));
}

// usher's exclusions do not apply here, because the API server itself runs these policies.
static bool plan_native(Arena *arena, Report *report, AuditSetup *setup, Diag *diag) {
    AuditScan *scan = &setup->native_scan;
    *scan = setup->scan;
    scan->evaluates_excluded = false;
    if (!audit_scan_plan(arena, scan, setup->policies.native, NULL, diag))
        return false;
    report_plan(report, &scan->plan);
    return true;
}

// With nothing recorded the audit still shows what usher would deny, but must not pass.
static bool prepare_comparison(Arena *arena, Report *report, AuditSetup *setup, Diag *diag) {
    const AuditPolicies *policies = &setup->policies;
    setup->comparison = comparison_make(arena, policies->set, setup->scan.namespace_name);
    if (!audit_compare_read(&setup->cluster, &policies->config.adoption, &policies->adopted,
                            &setup->comparison, diag))
        return false;
    if (!comparison_has_records(&setup->comparison))
        report_add_error(report, STR(""),
                         &(Diag){.message = "there is nothing to compare with: the adopted engine "
                                            "has recorded no verdict of a policy that usher runs",
                                 .fix = "turn its background scan or audit on, and wait for one; "
                                        "or leave out --compare"});
    return true;
}

bool audit_setup(const Args *args, Report *report, AuditSetup *out, Diag *diag) {
    Arena *arena = args->arena;
    *out = (AuditSetup){.scan.cluster = &out->cluster};
    AuditPolicies *policies = &out->policies;
    const LoadedPolicies *loaded = &policies->loaded;
    KubeSession *session;
    ImageResolver *images;
    if (!read_flags(args, &out->scan, diag) || !audit_policies_read(args, report, policies, diag) ||
        !cluster_flags_open(args, &session, diag) ||
        !image_flags_open_for_session(args, session, &images, diag) ||
        !fact_cluster_open(arena, session, loaded->objects.len ? loaded->cluster : NULL, images,
                           &out->cluster, diag) ||
        !check_namespace_exists(arena, session, out->scan.namespace_name, report, diag) ||
        !audit_policies_load(args, &out->cluster, report, policies, diag) ||
        !image_resolver_use_installation(images, &policies->config, diag))
        return false;
    // Policies from files may be meant for the API server itself, which excludes less than usher.
    out->scan.evaluates_excluded = !policies->is_installed && !args_has(args, "fix");
    if (!audit_scan_plan(arena, &out->scan, policies->set, &policies->config, diag))
        return false;
    warn_of_excluded_groups(report, &out->scan, &policies->config);
    if (audit_previews_background(args))
        plan_background(arena, report, out);
    report_plan(report, &out->scan.plan);
    if (policies->native && !plan_native(arena, report, out, diag))
        return false;
    if (out->scan.plan.targets.len + out->native_scan.plan.targets.len + out->background.len +
            policies->controller.ttl_resources.len ==
        0)
        report_add_error(report, STR(""), &(Diag){.message = "no policy could be checked"});
    return !args_has(args, "compare") || prepare_comparison(arena, report, out, diag);
}
