// cli/install/install.c: `usher install`.
#include "cli/commands.h"
#include "cli/doctor/output.h"
#include "cli/flags/adoption.h"
#include "cli/flags/cluster.h"
#include "cli/flags/policy.h"
#include "cli/install/flags.h"
#include "data/yaml.h"
#include "doctor/preinstall.h"
#include "host/clock.h"
#include "install/apply.h"
#include "install/exposure.h"
#include "install/manifests.h"
#include "install/other_plurals.h"
#include "install/preflight.h"
#include "install/verify.h"

#include <stdio.h>

#define DEFAULT_TIMEOUT_MS ((uint64_t)5 * 60 * 1000)

// clang-format off
static const Flag run_flags[] = {
    {"print", 0, NULL, "Print the manifests instead; needs no cluster"},
    {"print-rbac", 0, NULL, "Print only the ServiceAccount, its roles and their bindings"},
    {"output", 'o', "yaml|values", "For --print-rbac. values prints the rules that the policies "
                                   "need as values for the Helm chart (default: yaml)"},
    {"timeout", 0, "DURATION", "How long to wait until usher works (default: 5m)"},
    {NULL},
};
// clang-format on

// `present` lists the ConfigMaps in the namespace. Without a cluster it is absent, and `known` is
// NULL.
static bool make_manifests(Arena *arena, const Installation *installation, LoadedPolicies *loaded,
                           const KindInfoVec *known, Value present, Value *out, Diag *diag) {
    DiagVec *warnings = &loaded->warnings;
    if (!manifests_make(arena, installation, loaded, known, out, warnings, diag) ||
        !exposure_warn(arena, installation, loaded->set, warnings, diag) ||
        !preflight_check(arena, installation, *out, present, warnings, diag))
        return false;
    command_warn_all(warnings);
    if (loaded->documents.len == policy_set_skipped(loaded->set)->len)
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
    Value manifests;
    if (!make_manifests(arena, installation, loaded, NULL, NO_VALUE, &manifests, diag))
        return false;
    Buf notices = buf_in(arena), text = buf_in(arena);
    if (!only_rbac)
        write_notices(&notices, loaded);
    fputs(buf_cstr(&notices), stderr);
    manifests_write(&text, only_rbac ? manifests_rbac(arena, manifests) : manifests);
    return command_print(&text, diag);
}

static bool print_rbac_values(Arena *arena, const Installation *installation,
                              LoadedPolicies *loaded, Diag *diag) {
    Value values;
    if (!manifests_rbac_values(arena, loaded->set, &values, &loaded->warnings, diag) ||
        !exposure_warn(arena, installation, loaded->set, &loaded->warnings, diag))
        return false;
    command_warn_all(&loaded->warnings);
    Buf text = buf_in(arena);
    yaml_write(&text, values);
    return command_print(&text, diag);
}

static bool report_success(const InstallTarget *target, const Installation *installation,
                           Diag *diag) {
    Buf text = buf_in(target->arena);
    buf_printf(&text, "%.*s is installed in %.*s: the API server called it for a dry run.\n",
               STR_ARG(target->id.name), STR_ARG(target->id.namespace_name));
    if (installation->warn_only)
        buf_add_cstr(&text, "It only warns: nothing is denied or changed.\n");
    return install_write_covered_namespaces(target, &text, diag) && command_print(&text, diag);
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

static bool manifests_for(const InstallTarget *target, const Installation *installation,
                          LoadedPolicies *loaded, Value *out, Diag *diag) {
    Arena *arena = target->arena;
    KubeTarget config_maps = kube_target("v1", "configmaps", target->id.namespace_name, STR(""));
    Value present, manifests;
    return kube_session_list(target->session, arena, config_maps, STR(""), &present, diag) &&
           preflight_warn_of_labels(target, installation, loaded->set, &loaded->warnings, diag) &&
           other_plurals_warn(arena, loaded->set, &target->kinds, &loaded->warnings, diag) &&
           make_manifests(arena, installation, loaded, &target->kinds, present, &manifests, diag) &&
           preflight_order(arena, target->id, manifests, present, out, diag);
}

static bool install(const Args *args, const Installation *installation, LoadedPolicies *loaded,
                    bool *works, Diag *diag) {
    uint64_t timeout = DEFAULT_TIMEOUT_MS;
    InstallTarget target;
    Value manifests;
    if (!args_millis(args, "timeout", &timeout, diag) ||
        !install_flags_open_target(args, installation->id, &target, diag) ||
        !manifests_for(&target, installation, loaded, &manifests, diag))
        return false;
    timeout = size_min(timeout, UINT64_MAX / 2);
    Buf notices = buf_in(args->arena);
    write_notices(&notices, loaded);
    ApplyPlan plan;
    // The notices are printed before applying, since the packs take effect even if verification
    // fails.
    if (!apply_plan(&target, manifests, clock_monotonic_millis() + timeout, &plan, diag) ||
        !command_print(&notices, diag) || !apply_begin(&target, &plan, diag))
        return false;
    // Applying hundreds of ConfigMaps takes long, but is not waiting.
    uint64_t deadline = clock_monotonic_millis() + timeout;
    Arena scratch = arena_make(INSTALL_SCRATCH_LIMIT);
    const DoctorReport *failure = NULL;
    bool ok =
        install_verify(&target, &scratch, installation, loaded->set, deadline, &failure, diag) &&
        report_pack_checks(&target, loaded->set, diag) &&
        (failure
             ? report_failure(&target, failure, diag)
             : apply_finish(&target, &plan, diag) && report_success(&target, installation, diag));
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
    if (as_values)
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
        "chosen is removed. ConfigMaps of policies that you applied yourself are left alone.",
    .examples = "usher install --pack argo-ttl --image registry.example/usher:" USHER_VERSION "\n"
                "usher install -p policies/ --port 8443 --print > usher.yaml\n"
                "usher install -p policies/ --print-rbac -o values > rbac-values.yaml\n",
    .groups = (const FlagGroup[]){{"Policies", policy_flags},
                                  {NULL, adoption_flags},
                                  {NULL, install_policy_flags},
                                  {"Pods", install_pod_flags},
                                  {"Certificates", install_certificate_flags},
                                  {"Cluster", install_id_flags},
                                  {NULL, cluster_flags},
                                  {NULL, run_flags},
                                  {NULL}},
    .run = run,
};
