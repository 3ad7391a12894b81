#include "cli/audit/policies.h"

#include "base/printable.h"
#include "cli/flags/adoption.h"
#include "cli/flags/policy.h"
#include "host/clock.h"
#include "install/installation.h"
#include "report/adopted.h"
#include "source/preview.h"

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

static bool check_no_installation_flags(const Args *args, Diag *diag) {
    static const char *const flags[] = {"include-leases", "ignore-engine-exclusions"};
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if (args_has(args, flags[i]))
            return diag_fail(diag, NO_SPAN,
                             "--%s needs --policy or --pack: an installation has its own setting",
                             flags[i]);
    return true;
}

static bool has_adopt(const AuditPolicies *policies) {
    return policies->adoption.engines.len > 0 || policies->adoption.has_native;
}

// Loads the policies of the flags, which may be none, as a default installation would have them.
static bool load_files(const Args *args, Report *report, AuditPolicies *policies, Diag *diag) {
    PolicyFiles *files = &policies->files;
    policies->is_installed = false;
    files->options.is_partial = policies->adoption.engines.len > 0;
    return assume_installation(args, report, &policies->config, &files->options.excluded_namespaces,
                               diag) &&
           policy_files_load(args->arena, files, &policies->loaded, diag);
}

bool audit_policies_read(const Args *args, Report *report, AuditPolicies *out, Diag *diag) {
    *out = (AuditPolicies){.is_installed = true};
    PolicyFiles *files = &out->files;
    if (!policy_flags_read(args, files, diag) || !adoption_flags_read(args, &out->adoption, diag))
        return false;
    files->options.is_for_cluster = true;
    if (out->adoption.has_native && args_has(args, "fix"))
        return diag_fail(diag, NO_SPAN,
                         "--fix cannot go with --adopt " ADOPT_NATIVE
                         ", since those policies are only audited");
    bool has_own = files->policy_paths.len > 0 || files->packs.len > 0;
    if (has_own && !has_adopt(out) && args_has(args, "exception-namespace"))
        return diag_fail(diag, NO_SPAN, "--exception-namespace needs --adopt");
    if (has_own || (has_adopt(out) && !check_no_installation_flags(args, &(Diag){0})))
        return load_files(args, report, out, diag);
    return check_no_installation_flags(args, diag) &&
           policy_files_load(args->arena, files, &out->loaded, diag);
}

// With --adopt or --ttl-resource there need be no installation, and no permission to look for one.
static bool read_sources(const Args *args, KubeSession *session, Report *report,
                         AuditPolicies *policies, InstalledSources *out, Diag *diag) {
    InstallId id = installation_of(args);
    InstalledOptions options = {.name = id.name,
                                .namespace_name = id.namespace_name,
                                .overlay = {policies->files.options, policies->adoption},
                                .keeps_status = args_has(args, "compare"),
                                .advice = KUBE_ADVICE_USER};
    if (!policies->is_installed) {
        options.overlay.options.excluded_namespaces = args_all(args, "exclude-namespace");
        options.files = &policies->loaded;
        return installed_read(args->arena, session, &options, out, diag);
    }
    options.needs_installation = true;
    bool is_read = installed_read(args->arena, session, &options, out, diag);
    if (is_read ? installed_exists(out) : !out->is_forbidden)
        return is_read;
    if (!has_adopt(policies) && !args_has(args, "ttl-resource"))
        return is_read;
    if (!is_read) {
        diag_set(diag, NO_SPAN, "this audit leaves out what may be installed in %.*s: %s",
                 STR_ARG(id.namespace_name), diag->message);
        report_add_warning(report, diag);
        *diag = (Diag){0};
    }
    return load_files(args, report, policies, diag) &&
           read_sources(args, session, report, policies, out, diag);
}

// An engine with no CRDs has no policies, which is an error only if the audit then has none at all.
static void warn_of_missing_crds(Report *report, const InstalledSources *sources) {
    for (size_t i = 0; i < sources->engines.len; i++) {
        Diag diag = {0};
        if (adopted_lacks_crds(&sources->adopted, sources->engines.items[i], &diag))
            report_add_warning(report, &diag);
    }
}

// `installed` is the config of the installation, or NULL.
static bool read_controller_flags(const Args *args, KubeSession *session,
                                  const UsherConfig *installed, Report *report,
                                  ControllerFlags *out, Diag *diag) {
    Diag warning = {0};
    *out = (ControllerFlags){.max_deletions = BACKGROUND_DEFAULT_MAX_DELETIONS};
    if (installed && audit_previews_background(args) &&
        !audit_read_controller_flags(args->arena, session, installed, out, &warning))
        report_add_warning(report, &warning);
    StrVec named = args_all(args, "ttl-resource");
    for (size_t i = 0; i < named.len; i++)
        str_vec_add_unique(args->arena, &out->ttl_resources, named.items[i]);
    int64_t limit = (int64_t)out->max_deletions;
    if (!args_int(args, "max-deletions", 1, INT32_MAX, &limit, diag))
        return false;
    out->max_deletions = (size_t)limit;
    return true;
}

static bool check_installation(const Args *args, Report *report, const InstalledSources *sources,
                               const ControllerFlags *controller, Diag *diag) {
    if (sources->input.sources.len == 0 && sources->engines.len == 0 &&
        controller->ttl_resources.len == 0) {
        diag_set_fix(diag, "name some with --policy PATH or --pack NAME, or say where usher is "
                           "installed with --usher-namespace");
        return diag_fail(diag, NO_SPAN, "no policies were chosen, and none are installed in %.*s",
                         STR_ARG(sources->input.config.namespace_name));
    }
    report->audit.warn_only = sources->input.config.warn_only;
    if (!report->audit.warn_only || !args_has(args, "fix"))
        return true;
    diag_set_fix(diag, "leave out --fix to see the changes, or install with --mode enforce first");
    return diag_fail(diag, NO_SPAN,
                     "the installation is in the mode 'warn', in which it changes no object");
}

bool audit_policies_load(const Args *args, const FactCluster *cluster, Report *report,
                         AuditPolicies *policies, Diag *diag) {
    Arena *arena = args->arena;
    if (!policy_files_lint(arena, &policies->loaded, &cluster->view, diag))
        return false;
    for (size_t i = 0; i < policies->loaded.warnings.len; i++)
        report_add_warning(report, &policies->loaded.warnings.items[i]);
    warn_of_installed_packs(args, cluster->session, &policies->files.packs, report);
    policies->set = policies->loaded.set;
    if (!policies->is_installed && !has_adopt(policies))
        return read_controller_flags(args, cluster->session, NULL, report, &policies->controller,
                                     diag);

    InstalledSources sources;
    InstalledPolicies all;
    if (!read_sources(args, cluster->session, report, policies, &sources, diag) ||
        !read_controller_flags(args, cluster->session,
                               policies->is_installed ? &sources.input.config : NULL, report,
                               &policies->controller, diag) ||
        (policies->is_installed &&
         !check_installation(args, report, &sources, &policies->controller, diag)) ||
        !installed_load(arena, &sources, &all, diag))
        return false;
    Value now = request_time(clock_unix_nanos());
    warn_of_missing_crds(report, &sources);
    report_add_catalog(report, &all.catalog,
                       policies->adoption.engines.len > 0 || args_has(args, "compare"), now);
    if (all.native && !args_has(args, "fix")) {
        report_add_catalog(report, all.native, false, now);
        policies->native = all.native->set;
    }
    policies->catalog = all.catalog;
    policies->set = all.catalog.set;
    policies->adopted = sources.adopted;
    if (policies->is_installed)
        policies->config = all.catalog.config;
    policies->config.adoption = all.catalog.config.adoption;
    return true;
}
