#include "cli/audit/setup.h"

#include "cli/flags/cluster.h"
#include "cli/flags/policy.h"
#include "install/installation.h"
#include "source/exclusions.h"
#include "source/installed.h"
#include "source/preview.h"

#define DEFAULT_CHUNK_SIZE 250
#define DEFAULT_RATE 100
#define MAX_FLAG_NUMBER 100000

// clang-format off
const Flag audit_object_flags[] = {
    {"namespace", 'n', "NAME", "Only the objects in this namespace (default: the whole cluster)"},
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
    if (!args_check_names(args, "namespace", NAME_DNS_LABEL, diag) ||
        !args_check_names(args, "usher-namespace", NAME_DNS_LABEL, diag) ||
        !args_check_names(args, "name", NAME_DNS_LABEL, diag) ||
        !args_int(args, "chunk-size", 1, MAX_FLAG_NUMBER, &chunk_size, diag) ||
        !args_int(args, "rate", 1, MAX_FLAG_NUMBER, &rate, diag))
        return false;
    out->namespace_name = args_text(args, "namespace", "");
    out->page_size = (size_t)chunk_size;
    out->patches_per_second = (uint64_t)rate;
    return true;
}

static void report_catalog_problems(Report *report, const Catalog *catalog) {
    for (size_t i = 0; i < catalog->problems.len; i++) {
        const SourceProblem *problem = &catalog->problems.items[i];
        Diag diag = problem->diag;
        diag_set(&diag, diag.span, "the installed ConfigMap '%.*s'%s: %s",
                 STR_ARG(problem->source.name), problem->is_error ? " is broken" : "",
                 diag.message);
        if (problem->is_error)
            report_add_error(report, problem->source.name, &diag);
        else
            report_add_warning(report, &diag);
    }
}

static InstallId installation_of(const Args *args) {
    return (InstallId){args_text(args, "name", INSTALL_DEFAULT_NAME),
                       args_text(args, "usher-namespace", INSTALL_DEFAULT_NAMESPACE)};
}

// Policies from files get the exclusions of a default installation, except for a namespace that -n
// names. Appends the excluded namespaces to *excluded.
static bool assume_installation(const Args *args, Report *report, UsherConfig *out,
                                StrVec *excluded, Diag *diag) {
    Arena *arena = args->arena;
    InstallId id = installation_of(args);
    if (!usher_config_read(arena, id.name, id.namespace_name, NO_VALUE, out, diag))
        return false;
    out->includes_leases = args_has(args, "include-leases");
    out->ignores_engine_exclusions = args_has(args, "ignore-engine-exclusions");
    const StrVec *names = &out->options.excluded_namespaces;
    for (size_t i = 0; i < names->len; i++) {
        if (!str_eq(names->items[i], args_text(args, "namespace", ""))) {
            (void)VEC_PUSH(arena, excluded, names->items[i]);
        } else if (args_has(args, "fix") && !str_vec_has(excluded, names->items[i])) {
            Diag warning = {0};
            diag_set(&warning, NO_SPAN,
                     "an installation excludes %.*s, but --fix acts there because -n names it",
                     STR_ARG(names->items[i]));
            report_add_warning(report, &warning);
        }
    }
    return !arena->exhausted || diag_no_memory(diag);
}

// --pack uses the pack's defaults, not the installed settings. With argo-ttl, --fix could then set
// TTLs much shorter than the user expects.
static void warn_of_installed_packs(const Args *args, KubeSession *session, const StrVec *packs,
                                    Report *report) {
    InstallId id = installation_of(args);
    for (size_t i = 0; i < packs->len; i++) {
        KubeFetched found =
            installed_fetch_pack(args->arena, session, id.name, id.namespace_name, packs->items[i]);
        // Auditing with --pack needs no permission in usher's namespace.
        if (found.fetch.state == KUBE_FETCH_NOT_FOUND || found.http_status == 403)
            continue;
        Diag diag = {.fix = "with no --pack and no --policy, it takes what is installed"};
        if (found.fetch.state == KUBE_FETCH_OK)
            diag_set(&diag, NO_SPAN,
                     "the pack %.*s is installed in %.*s, but this run takes none of the settings, "
                     "selectors and exclusions that it has there",
                     STR_ARG(packs->items[i]), STR_ARG(id.namespace_name));
        else
            diag_set(&diag, NO_SPAN,
                     "cannot tell whether the pack %.*s is installed with other settings: %s",
                     STR_ARG(packs->items[i]), found.error->message);
        report_add_warning(report, &diag);
    }
}

static bool load_installed(const Args *args, KubeSession *session, const PolicyOptions *extra,
                           Report *report, Catalog *catalog, Diag *diag) {
    InstallId id = installation_of(args);
    InstalledOptions options = {.name = id.name,
                                .namespace_name = id.namespace_name,
                                .overlay.options = *extra,
                                .advice = KUBE_ADVICE_USER};
    InstalledSources sources;
    if (!installed_read(args->arena, session, &options, &sources, diag))
        return false;
    if (sources.input.sources.len == 0 && sources.engines.len == 0) {
        diag_set_fix(diag, "name some with --policy PATH or --pack NAME, or say where usher is "
                           "installed with --usher-namespace");
        return diag_fail(diag, NO_SPAN, "no policies were chosen, and none are installed in %.*s",
                         STR_ARG(id.namespace_name));
    }
    if (!catalog_load(args->arena, &sources.input, catalog, diag))
        return false;
    report_catalog_problems(report, catalog);
    report->audit.warn_only = catalog->config.warn_only;
    if (!report->audit.warn_only || !report->audit.fixes)
        return true;
    diag_set_fix(diag, "leave out --fix to see the changes, or install with --mode enforce first");
    return diag_fail(diag, NO_SPAN,
                     "the installation is in the mode 'warn', in which it changes no object");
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
    report->policy_count = plan->checked.len;
    report->audit.skips = plan->skips;
    for (size_t i = 0; i < plan->unavailable.len; i++) {
        Diag diag = {.fix = "'kubectl get apiservices' shows why"};
        diag_set(&diag, NO_SPAN, "cannot list anything of the API %.*s, which does not answer",
                 STR_ARG(plan->unavailable.items[i]));
        report_add_error(report, plan->unavailable.items[i], &diag);
    }
    if (plan->targets.len == 0)
        report_add_error(report, STR(""), &(Diag){.message = "no policy could be checked"});
}

static bool check_no_installation_flags(const Args *args, Diag *diag) {
    static const char *const flags[] = {"include-leases", "ignore-engine-exclusions"};
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if (args_has(args, flags[i]))
            return diag_fail(diag, NO_SPAN,
                             "--%s needs --policy or --pack: an installation has its own setting",
                             flags[i]);
    return true;
}

bool audit_setup(const Args *args, Report *report, AuditSetup *out, Diag *diag) {
    Arena *arena = args->arena;
    *out = (AuditSetup){.scan.cluster = &out->cluster};
    PolicyFiles files;
    LoadedPolicies loaded;
    KubeSession *session;
    if (!read_flags(args, &out->scan, diag) || !policy_flags_read(args, &files, diag))
        return false;
    files.options.is_for_cluster = true;
    bool has_own_policies = files.policy_paths.len > 0 || files.packs.len > 0;
    if (!has_own_policies && !check_no_installation_flags(args, diag))
        return false;
    UsherConfig assumed;
    if ((has_own_policies &&
         !assume_installation(args, report, &assumed, &files.options.excluded_namespaces, diag)) ||
        !policy_files_load(arena, &files, &loaded, diag))
        return false;
    if (!cluster_flags_open(args, &session, diag) ||
        !audit_cluster_open(arena, session, loaded.objects.len ? loaded.cluster : NULL,
                            &out->cluster, diag) ||
        !check_namespace_exists(arena, session, out->scan.namespace_name, report, diag) ||
        !policy_files_lint(arena, &loaded, &out->cluster.view, diag))
        return false;
    for (size_t i = 0; i < loaded.warnings.len; i++)
        report_add_warning(report, &loaded.warnings.items[i]);
    warn_of_installed_packs(args, session, &files.packs, report);
    Catalog installed;
    if (!has_own_policies &&
        !load_installed(args, session, &files.options, report, &installed, diag))
        return false;
    out->set = has_own_policies ? loaded.set : installed.set;
    const UsherConfig *config = has_own_policies ? &assumed : &installed.config;
    // Policies from files may be meant for the API server itself, which excludes less than usher.
    out->scan.evaluates_excluded = has_own_policies && !args_has(args, "fix");
    if (!audit_scan_plan(arena, &out->scan, out->set, config, diag))
        return false;
    warn_of_excluded_groups(report, &out->scan, config);
    report_plan(report, &out->scan.plan);
    return true;
}
