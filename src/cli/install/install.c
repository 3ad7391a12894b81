// cli/install/install.c: `usher install`.
#include "cli/commands.h"
#include "cli/doctor/output.h"
#include "cli/flags/cluster.h"
#include "cli/flags/policy.h"
#include "cli/install/flags.h"
#include "doctor/preinstall.h"
#include "host/clock.h"
#include "install/apply.h"
#include "install/manifests.h"
#include "install/preflight.h"
#include "install/verify.h"

#include <stdio.h>

#define DEFAULT_TIMEOUT_MS ((uint64_t)5 * 60 * 1000)

// clang-format off
static const Flag run_flags[] = {
    {"print", 0, NULL, "Print the manifests instead; needs no cluster"},
    {"print-rbac", 0, NULL, "Print only the ServiceAccount, its roles and their bindings"},
    {"timeout", 0, "DURATION", "How long to wait for the proof (default: 5m)"},
    {NULL},
};
// clang-format on

static void warn(const char *message, const char *fix) {
    Diag diag = {0};
    diag_set(&diag, NO_SPAN, "%s", message);
    diag_set_fix(&diag, "%s", fix);
    command_warn(&diag);
}

// `present` lists the ConfigMaps in the namespace. It and `known` are empty without a cluster.
static bool make_manifests(Arena *arena, const Installation *installation, LoadedPolicies *loaded,
                           const KindInfoVec *known, Value present, Value *out, Diag *diag) {
    DiagVec *warnings = &loaded->warnings;
    if (!manifests_make(arena, installation, loaded, known, out, warnings, diag) ||
        !preflight_check(arena, installation->id, *out, present, warnings, diag))
        return false;
    for (size_t i = 0; i < warnings->len; i++)
        command_warn(&warnings->items[i]);
    if (loaded->documents.len == 0)
        warn("no policy is chosen, so nothing is enforced until a ConfigMap brings one",
             "add --pack NAME or --policy PATH");
    if (installation->replicas == 1)
        warn("while the one replica is away, policies that fail closed refuse all that they match",
             "leave out --replicas, for two");
    return true;
}

static void write_notices(Buf *out, const LoadedPolicies *loaded) {
    for (size_t i = 0; i < loaded->notices.len; i++)
        buf_printf(out, "Notice: %.*s\n", STR_ARG(loaded->notices.items[i]));
}

static bool print_manifests(Arena *arena, const Installation *installation, LoadedPolicies *loaded,
                            Diag *diag) {
    Value manifests;
    if (!make_manifests(arena, installation, loaded, NULL, NO_VALUE, &manifests, diag))
        return false;
    Buf notices = buf_in(arena), text = buf_in(arena);
    write_notices(&notices, loaded);
    fputs(buf_cstr(&notices), stderr);
    manifests_write(&text, manifests);
    return command_print(&text, diag);
}

static bool print_rights(Arena *arena, const Installation *installation, LoadedPolicies *loaded,
                         Diag *diag) {
    Value manifests;
    if (!make_manifests(arena, installation, loaded, NULL, NO_VALUE, &manifests, diag))
        return false;
    Buf text = buf_in(arena);
    manifests_write(&text, manifests_rbac(arena, manifests));
    return command_print(&text, diag);
}

static bool report_success(const InstallTarget *site, const Installation *installation,
                           Diag *diag) {
    Buf text = buf_in(site->arena);
    buf_printf(&text, "%.*s is installed in %.*s: the API server called it for a dry run.\n",
               STR_ARG(site->id.name), STR_ARG(site->id.namespace_name));
    if (installation->warn_only)
        buf_add_cstr(&text, "It only warns: nothing is denied or changed.\n");
    return install_write_covered_namespaces(site, &text, diag) && command_print(&text, diag);
}

// Pasted without its flags, the command would remove another installation, or one elsewhere.
static void write_uninstall_command(Buf *out, const InstallTarget *site) {
    buf_add_cstr(out, "usher uninstall");
    if (site->kubectl_flags.len)
        buf_printf(out, " %.*s", STR_ARG(site->kubectl_flags));
    if (!str_eq(site->id.namespace_name, STR(INSTALL_DEFAULT_NAMESPACE)))
        buf_printf(out, " -n %.*s", STR_ARG(site->id.namespace_name));
    if (!str_eq(site->id.name, STR(INSTALL_DEFAULT_NAME)))
        buf_printf(out, " --name %.*s", STR_ARG(site->id.name));
}

static bool report_failure(const InstallTarget *site, const DoctorReport *failure, Diag *diag) {
    Buf text = buf_in(site->arena);
    doctor_warn_of_leftovers(site->arena, failure->evidence);
    buf_printf(&text, "%.*s was applied in %.*s, but does not work:\n\n", STR_ARG(site->id.name),
               STR_ARG(site->id.namespace_name));
    doctor_write_findings(&text, failure, doctor_text_style());
    buf_add_cstr(&text, "Mend that and run this command again, or remove it:\n  ");
    write_uninstall_command(&text, site);
    buf_add_char(&text, '\n');
    return command_print(&text, diag);
}

// What would keep a policy from having its effect. It does not fail the installation.
static bool report_foresight(const InstallTarget *site, const PolicySet *policies, Diag *diag) {
    DoctorReport *report;
    if (!doctor_preinstall_check(site->arena, site->session, policies,
                                 &(DoctorOptions){.kubectl_flags = site->kubectl_flags},
                                 clock_unix_seconds(), &report, diag))
        return false;
    Buf text = buf_in(site->arena);
    doctor_write_findings(&text, report, doctor_text_style());
    doctor_write_unchecked(&text, report, doctor_text_style());
    return command_print(&text, diag);
}

static bool manifests_for(const InstallTarget *site, const Installation *installation,
                          LoadedPolicies *loaded, Value *out, Diag *diag) {
    Arena *arena = site->arena;
    KubeTarget config_maps = kube_target("v1", "configmaps", site->id.namespace_name, STR(""));
    Value present, manifests;
    return kube_session_list(site->session, arena, config_maps, STR(""), &present, diag) &&
           make_manifests(arena, installation, loaded, &site->kinds, present, &manifests, diag) &&
           preflight_order(arena, site->id, manifests, present, out, diag);
}

static bool install(const Args *args, const Installation *installation, LoadedPolicies *loaded,
                    bool *works, Diag *diag) {
    uint64_t timeout = DEFAULT_TIMEOUT_MS;
    InstallTarget site;
    Value manifests;
    if (!args_millis(args, "timeout", &timeout, diag) ||
        !install_flags_open_target(args, installation->id, &site, diag) ||
        !manifests_for(&site, installation, loaded, &manifests, diag))
        return false;
    uint64_t deadline = clock_monotonic_millis() + size_min(timeout, UINT64_MAX / 2);
    Buf notices = buf_in(args->arena);
    write_notices(&notices, loaded);
    ApplyPlan plan;
    // The notices come first, since the packs act from then on whether or not the proof succeeds.
    if (!apply_plan(&site, manifests, deadline, &plan, diag) || !command_print(&notices, diag) ||
        !apply_begin(&site, &plan, diag))
        return false;
    Arena scratch = arena_make(INSTALL_SCRATCH_LIMIT);
    const DoctorReport *failure = NULL;
    bool ok =
        install_verify(&site, &scratch, installation, deadline, &failure, diag) &&
        report_foresight(&site, loaded->set, diag) &&
        (failure ? report_failure(&site, failure, diag)
                 : apply_finish(&site, &plan, diag) && report_success(&site, installation, diag));
    *works = failure == NULL;
    arena_free(&scratch);
    return ok;
}

static ExitStatus run(const Args *args) {
    Installation installation;
    LoadedPolicies loaded;
    bool works = true;
    Diag diag = {0};
    if (!install_flags_read(args, &installation, &diag) ||
        !policy_files_load(args->arena, &installation.policies, &loaded, &diag))
        return command_fail(&diag);
    bool is_done =
        args_has(args, "print-rbac") ? print_rights(args->arena, &installation, &loaded, &diag)
        : args_has(args, "print")    ? print_manifests(args->arena, &installation, &loaded, &diag)
                                     : install(args, &installation, &loaded, &works, &diag);
    if (!is_done)
        return command_fail(&diag);
    return works ? EXIT_OK : EXIT_FINDINGS;
}

const Command install_command = {
    .name = "install",
    .summary = "Install usher in a cluster, or upgrade it",
    .description =
        "Compiles the policies, applies everything, and proves with a dry run that the API server "
        "calls usher. If it does not, this says why and exits with status 1.\n\n"
        "Running it again upgrades. Give all the flags each time: a policy that is no longer "
        "chosen is removed. ConfigMaps of policies that you applied yourself are left alone.",
    .examples = "usher install --pack argo-ttl --image registry.example/usher:" USHER_VERSION "\n"
                "usher install -p policies/ --port 8443 --print > usher.yaml\n",
    .groups = (const FlagGroup[]){{"Policies", policy_flags},
                                  {NULL, install_policy_flags},
                                  {"Pods", install_pod_flags},
                                  {"Certificates", install_certificate_flags},
                                  {"Cluster", install_id_flags},
                                  {NULL, cluster_flags},
                                  {NULL, run_flags},
                                  {NULL}},
    .run = run,
};
