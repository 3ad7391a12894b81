// cli/install/install.c: `usher install`.
#include "cli/commands.h"
#include "cli/doctor/output.h"
#include "cli/flags/adoption.h"
#include "cli/flags/cluster.h"
#include "cli/flags/policy.h"
#include "cli/flags/registry.h"
#include "cli/flags/workloads.h"
#include "cli/install/flags.h"
#include "cli/terminal.h"
#include "data/yaml.h"
#include "doctor/preinstall.h"
#include "host/clock.h"
#include "install/apply.h"
#include "install/crds.h"
#include "install/notices.h"
#include "install/other_plurals.h"
#include "install/verify.h"
#include "rollout/install_review.h"

#include <stdio.h>

#define DEFAULT_TIMEOUT_MS ((uint64_t)5 * 60 * 1000)

// clang-format off
static const Flag run_flags[] = {
    {"dry-run", 0, NULL, "Only show what would be created, changed and removed"},
    {"yes", 'y', NULL, "Do not ask before removing a policy or enforcing less"},
    {"print", 0, NULL, "Print the manifests instead; needs no cluster"},
    {"print-rbac", 0, NULL, "Print only the ServiceAccounts, their roles and their bindings"},
    {"print-crds", 0, NULL, "Print only minimal CRDs for --adopt and --reports, for 'kubectl create'"},
    {"output", 'o', "yaml|values", "For --print-rbac. values prints the rules that the policies "
                                   "need as values for the Helm chart (default: yaml)"},
    {"timeout", 0, "DURATION", "How long to wait until usher works (default: 5m)"},
    {NULL},
};
// clang-format on

static bool prepare(Arena *arena, const Installation *installation, LoadedPolicies *loaded,
                    const InstallCluster *cluster, InstallPrepared *out, Diag *diag) {
    bool is_prepared = install_prepare(arena, installation, loaded, cluster, out, diag);
    command_warn_all(&loaded->warnings);
    if (!is_prepared)
        return false;
    if (loaded->documents.len == policy_set_skipped(loaded->set)->len &&
        installation->adoption.engines.len == 0)
        command_warn(&(Diag){
            .message = "no policy is chosen, so nothing is enforced until a ConfigMap brings one",
            .fix = "add --pack NAME or --policy PATH"});
    if (installation->replicas == 1)
        command_warn(&(Diag){.message = "while the one replica is away, policies that fail closed "
                                        "refuse all that they match",
                             .fix = "leave out --replicas, for two"});
    return true;
}

static void write_notices(Buf *out, const LoadedPolicies *loaded) {
    for (size_t i = 0; i < loaded->notices.len; i++)
        buf_printf(out, "Notice: %.*s\n", STR_ARG(loaded->notices.items[i]));
}

// For --print and --print-rbac.
static bool print_manifests(Arena *arena, const Installation *installation, LoadedPolicies *loaded,
                            bool only_rbac, Diag *diag) {
    InstallPrepared prepared;
    if (!prepare(arena, installation, loaded, &(InstallCluster){0}, &prepared, diag))
        return false;
    Value manifests = prepared.manifests;
    Buf notices = buf_in(arena), text = buf_in(arena);
    if (!only_rbac)
        write_notices(&notices, loaded);
    fputs(buf_cstr(&notices), stderr);
    manifests_write(&text, only_rbac ? manifests_rbac(arena, manifests) : manifests);
    return command_print(&text, diag);
}

static bool print_rbac_values(Arena *arena, const Installation *installation,
                              LoadedPolicies *loaded, Diag *diag) {
    InstallRights rights;
    if (!install_prepare_rights(arena, installation, loaded, &rights, diag))
        return false;
    command_warn_all(&loaded->warnings);
    Buf text = buf_in(arena);
    yaml_write(&text, rights_as_values(arena, &rights));
    return arena->exhausted ? diag_no_memory(diag) : command_print(&text, diag);
}

static bool print_crds(Arena *arena, const Installation *installation, Diag *diag) {
    Buf text = buf_in(arena);
    manifests_write(&text, crds_for(arena, installation, NULL));
    if (arena->exhausted)
        return diag_no_memory(diag);
    return text.len > 0 ? command_print(&text, diag)
                        : diag_fail(diag, NO_SPAN,
                                    "--print-crds needs --reports, or --adopt with an engine");
}

static bool report_success(const InstallTarget *target, const Installation *installation,
                           const InstallCluster *cluster, Diag *diag) {
    Buf text = buf_in(target->arena);
    buf_printf(&text, "%.*s is installed in %.*s: the API server called it for a dry run.\n",
               STR_ARG(target->id.name), STR_ARG(target->id.namespace_name));
    if (installation->warn_only)
        buf_add_cstr(&text, "It only warns: nothing is denied or changed.\n");
    if (!install_write_covered_namespaces(target, &text, diag))
        return false;
    notices_write_adoption(target->arena, &text, installation, cluster);
    return command_print(&text, diag);
}

// The command repeats the flags that choose the cluster and the installation. Without them, pasting
// it could remove a different installation.
static void write_uninstall_command(Buf *out, const InstallTarget *target) {
    buf_add_cstr(out, "usher uninstall");
    if (target->kubectl_flags.len)
        buf_printf(out, " %.*s", STR_ARG(target->kubectl_flags));
    if (!str_eq(target->id.namespace_name, STR(INSTALL_DEFAULT_NAMESPACE)))
        buf_printf(out, " -n %.*s", STR_ARG(target->id.namespace_name));
    if (!str_eq(target->id.name, STR(INSTALL_DEFAULT_NAME)))
        buf_printf(out, " --name %.*s", STR_ARG(target->id.name));
}

static bool report_failure(const InstallTarget *target, const DoctorReport *failure, Diag *diag) {
    Buf text = buf_in(target->arena);
    doctor_warn_of_leftovers(target->arena, failure->evidence);
    buf_printf(&text, "%.*s was applied in %.*s, but does not work:\n\n", STR_ARG(target->id.name),
               STR_ARG(target->id.namespace_name));
    doctor_write_findings(&text, failure, doctor_text_style());
    buf_add_cstr(&text, "Fix that and run this command again, or remove it:\n  ");
    write_uninstall_command(&text, target);
    buf_add_char(&text, '\n');
    return command_print(&text, diag);
}

// Runs the checks that the packs ask for, such as whether Argo may delete Workflows. Their findings
// are warnings, and do not fail the installation.
static bool report_pack_checks(const InstallTarget *target, const PolicySet *policies, Diag *diag) {
    DoctorReport *report;
    if (!doctor_preinstall_check(target->arena, target->session, policies,
                                 &(DoctorOptions){.kubectl_flags = target->kubectl_flags},
                                 clock_unix_seconds(), &report, diag))
        return false;
    Buf text = buf_in(target->arena);
    doctor_write_findings(&text, report, doctor_text_style());
    doctor_write_unchecked(&text, report, doctor_text_style());
    return command_print(&text, diag);
}

static bool prepare_for(const InstallTarget *target, const Installation *installation,
                        LoadedPolicies *loaded, InstallCluster *cluster, InstallPrepared *out,
                        Diag *diag) {
    if (!install_cluster_read(target, installation, cluster, &loaded->warnings, diag) ||
        !prepare(target->arena, installation, loaded, cluster, out, diag))
        return false;
    const PolicySet *set =
        installation->adoption.engines.len ? out->preflight.after.set : loaded->set;
    DiagVec warnings = {0};
    if (!preflight_warn_of_labels(target, installation, set, &warnings, diag) ||
        !other_plurals_warn(target->arena, set, &target->kinds, &warnings, diag))
        return false;
    command_warn_all(&warnings);
    return true;
}

static bool print_dry_run(const InstallTarget *target, const ApplyPlan *plan,
                          const InstallReview *review, Str notices, Diag *diag) {
    Buf text = buf_in(target->arena);
    buf_add_cstr(&text, "Objects:\n");
    if (!apply_describe(target, plan, &text, diag))
        return false;
    install_review_write(&text, target->arena, review);
    install_review_write_losses(&text, review, STR("\nAfter this install"));
    buf_printf(&text, "\n%.*sThis was a dry run, and changed nothing.\n", STR_ARG(notices));
    return target->arena->exhausted ? diag_no_memory(diag) : command_print(&text, diag);
}

// With no terminal the install goes on, since scripts rely on that.
static bool confirm_losses(const Args *args, const InstallTarget *target,
                           const InstallReview *review, Diag *diag) {
    if (review->losses.len == 0 || args_has(args, "yes") || !terminal_can_ask())
        return true;
    Str context = kube_session_config(target->session)->context;
    Buf text = buf_in(args->arena);
    install_review_write_losses(&text, review,
                                str_format(args->arena, "After this install%s%.*s",
                                           context.len ? ", in the context " : "",
                                           STR_ARG(context)));
    buf_add_cstr(&text, "To change one policy and keep the others, use 'usher policy apply'.\n");
    fputs(buf_cstr(&text), stderr);
    return terminal_confirm("nothing was changed", diag);
}

static bool report_losses(Arena *arena, const InstallReview *review, Diag *diag) {
    Buf text = buf_in(arena);
    install_review_write_losses(&text, review, STR("With this install"));
    return command_print(&text, diag);
}

static bool install(const Args *args, const Installation *installation, LoadedPolicies *loaded,
                    bool *works, Diag *diag) {
    uint64_t timeout = DEFAULT_TIMEOUT_MS;
    InstallTarget target;
    InstallCluster cluster;
    InstallPrepared prepared;
    if (!args_millis(args, "timeout", &timeout, diag) ||
        !install_flags_open_target(args, installation->id, &target, diag) ||
        !prepare_for(&target, installation, loaded, &cluster, &prepared, diag))
        return false;
    timeout = size_min(timeout, UINT64_MAX / 2);
    Buf notices = buf_in(args->arena);
    write_notices(&notices, loaded);
    notices_write_orphans(&notices, &prepared.preflight.before, &prepared.rights);
    ApplyPlan plan;
    InstallReview review;
    if (!apply_plan(&target, prepared.manifests, clock_monotonic_millis() + timeout, &plan, diag))
        return false;
    install_review_make(args->arena, &cluster, &prepared.preflight, &review);
    install_review_add_superseded(args->arena, &review, cluster.config_maps, &plan);
    install_review_keep_rules(&notices, args->arena, &review, &plan);
    if (args->arena->exhausted)
        return diag_no_memory(diag);
    if (args_has(args, "dry-run"))
        return print_dry_run(&target, &plan, &review, buf_str(&notices), diag);
    // The notices and the losses are printed before verifying, since they hold even if that fails.
    if (!command_print(&notices, diag) || !confirm_losses(args, &target, &review, diag) ||
        !apply_begin(&target, &plan, diag) || !report_losses(args->arena, &review, diag))
        return false;
    // Applying hundreds of ConfigMaps takes long, but is not waiting.
    uint64_t deadline = clock_monotonic_millis() + timeout;
    Arena scratch = arena_make(INSTALL_SCRATCH_LIMIT);
    const DoctorReport *failure = NULL;
    bool ok =
        install_verify(&target, &scratch, installation, &prepared, deadline, &failure, diag) &&
        report_pack_checks(&target, loaded->set, diag) &&
        (failure ? report_failure(&target, failure, diag)
                 : apply_finish(&target, &plan, diag) &&
                       report_success(&target, installation, &cluster, diag));
    *works = failure == NULL;
    arena_free(&scratch);
    return ok;
}

static bool read_output_format(const Args *args, bool *as_values, Diag *diag) {
    static const char *const formats[] = {"yaml", "values", NULL};
    size_t format = 0;
    if (!args_choice(args, "output", formats, &format, diag))
        return false;
    *as_values = format == 1;
    // Without this check, a user who meant to print would change the cluster.
    return !args_has(args, "output") || args_has(args, "print-rbac") ||
           diag_fail(diag, NO_SPAN, "--output needs --print-rbac");
}

static ExitStatus run(const Args *args) {
    Installation installation;
    LoadedPolicies loaded;
    bool as_values, works = true, only_rbac = args_has(args, "print-rbac");
    Diag diag = {0};
    if (!read_output_format(args, &as_values, &diag) ||
        !install_flags_read(args, &installation, &diag) ||
        !policy_files_load(args->arena, &installation.policies, &loaded, &diag))
        return command_fail(&diag);
    bool ok;
    if (args_has(args, "print-crds"))
        ok = print_crds(args->arena, &installation, &diag);
    else if (as_values)
        ok = print_rbac_values(args->arena, &installation, &loaded, &diag);
    else if (only_rbac || args_has(args, "print"))
        ok = print_manifests(args->arena, &installation, &loaded, only_rbac, &diag);
    else
        ok = install(args, &installation, &loaded, &works, &diag);
    if (!ok)
        return command_fail(&diag);
    return works ? EXIT_OK : EXIT_FINDINGS;
}

const Command install_command = {
    .name = "install",
    .summary = "Install usher in a cluster, or upgrade it",
    .description =
        "Compiles the policies, applies everything, and verifies with a dry run that the API "
        "server calls usher. If it does not, this says why and exits with status 1.\n\n"
        "Running it again upgrades. Give all the flags each time: a policy that is no longer "
        "chosen is removed. At a terminal it asks before that, and before it enforces less. "
        "Policies that you added with 'usher policy apply' or kubectl are left alone.",
    .examples = "usher install --pack argo-ttl --image registry.example/usher:" USHER_VERSION "\n"
                "usher install --adopt kyverno --mode warn --reports\n"
                "usher install -p policies/ --dry-run\n"
                "usher install -p policies/ --port 8443 --print > usher.yaml\n"
                "usher install -p policies/ --print-rbac -o values > rbac-values.yaml\n",
    .groups = (const FlagGroup[]){{"Policies", policy_flags},
                                  {NULL, adoption_flags},
                                  {NULL, install_policy_flags},
                                  {NULL, workload_flags},
                                  {"Registries", registry_flags},
                                  {NULL, registry_secret_flags},
                                  {"Pods", install_pod_flags},
                                  {"Controller", install_controller_flags},
                                  {"Certificates", install_certificate_flags},
                                  {"Cluster", install_id_flags},
                                  {NULL, cluster_flags},
                                  {NULL, run_flags},
                                  {NULL}},
    .run = run,
};
