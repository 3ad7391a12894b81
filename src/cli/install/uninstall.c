// cli/install/uninstall.c: `usher uninstall`.
#include "install/uninstall.h"
#include "base/printable.h"
#include "cli/commands.h"
#include "cli/flags/cluster.h"
#include "cli/install/flags.h"
#include "cli/terminal.h"
#include "install/controller_objects.h"

static const Flag uninstall_flags[] = {
    {"yes", 'y', NULL, "Do not ask first"},
    {NULL},
};

static bool confirm(const InstallTarget *target, const UninstallPlan *plan, Diag *diag) {
    Arena *arena = target->arena;
    Str context = kube_session_config(target->session)->context;
    target->progress(str_format(
        arena, "This deletes%s%.*s:", context.len ? ", in the context " : "", STR_ARG(context)));
    for (size_t i = 0; i < value_item_count(plan->objects); i++)
        target->progress(str_format(
            arena, "  %.*s", STR_ARG(install_describe(arena, target->id, plan->objects.items[i]))));
    if (value_exists(plan->namespace_object))
        target->progress(str_format(arena, "  Namespace %.*s", STR_ARG(target->id.namespace_name)));
    return terminal_confirm("nothing was deleted", diag);
}

static bool uninstall(const Args *args, Diag *diag) {
    InstallId id;
    InstallTarget target;
    UninstallPlan plan;
    if (!install_flags_read_id(args, &id, diag) ||
        !install_flags_open_target(args, id, &target, diag) ||
        !uninstall_plan(&target, &plan, diag))
        return false;
    bool found = value_item_count(plan.objects) || value_exists(plan.namespace_object);
    if (found && !args_has(args, "yes")) {
        // Plan again, since the installation may have changed while the prompt waited.
        UninstallPlan shown = plan;
        if (!confirm(&target, &plan, diag) || !uninstall_plan(&target, &plan, diag))
            return false;
        if (value_exists(plan.namespace_object) && !value_exists(shown.namespace_object)) {
            plan.namespace_object = NO_VALUE;
            plan.keep_reason = STR("it was not in the list that you agreed to");
        }
    }
    if (found && !uninstall_run(&target, &plan, diag))
        return false;
    Buf text = buf_in(args->arena);
    buf_printf(&text, found ? "%.*s is removed from %.*s.\n" : "%.*s is not installed in %.*s.\n",
               STR_ARG(id.name), STR_ARG(id.namespace_name));
    if (controller_objects_any(id, plan.objects))
        buf_add_cstr(&text, "Generated objects, adopted policies and CRDs stay.\n");
    if (plan.keep_reason.len)
        buf_printf(&text, "The namespace stays, because %.*s.\n",
                   STR_ARG(str_printable(args->arena, plan.keep_reason)));
    return command_print(&text, diag);
}

static ExitStatus run(const Args *args) {
    Diag diag = {0};
    return uninstall(args, &diag) ? EXIT_OK : command_fail(&diag);
}

const Command uninstall_command = {
    .name = "uninstall",
    .summary = "Remove usher from a cluster",
    .description =
        "Deletes the webhook configurations, the controller with its reports, and then all else "
        "that 'usher install' and the server made. It works with the pods dead. Generated objects "
        "and CRDs stay. The namespace goes too if usher made it and nothing of yours is in it.",
    .examples = "usher uninstall\n"
                "usher uninstall -n admission --yes\n",
    .groups = (const FlagGroup[]){{"Flags", uninstall_flags},
                                  {"Cluster", install_id_flags},
                                  {NULL, cluster_flags},
                                  {NULL}},
    .run = run,
};
