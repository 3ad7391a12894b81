// cli/install/uninstall.c: `usher uninstall`.
#include "cli/commands.h"
#include "cli/flags/cluster.h"
#include "cli/install/flags.h"
#include "cli/terminal.h"
#include "install/removal.h"

static const Flag uninstall_flags[] = {
    {"yes", 'y', NULL, "Do not ask first"},
    {NULL},
};

static bool confirm(const Site *site, const Removal *removal, Diag *diag) {
    Str context = kube_client_config(kube_session_client(site->session))->context;
    site_say(site, "This deletes%s%.*s:", context.len ? ", in the context " : "", STR_ARG(context));
    for (size_t i = 0; i < value_item_count(removal->objects); i++)
        site_say(site, "  %.*s",
                 STR_ARG(install_describe(site->arena, site->id, removal->objects.items[i])));
    if (value_exists(removal->namespace_object))
        site_say(site, "  Namespace %.*s", STR_ARG(site->id.namespace_name));
    return terminal_confirm("nothing was deleted", diag);
}

static bool uninstall(const Args *args, Diag *diag) {
    InstallId id;
    Site site;
    Removal removal;
    if (!install_flags_read_id(args, &id, diag) ||
        !install_flags_open_site(args, id, &site, diag) || !removal_plan(&site, &removal, diag))
        return false;
    bool found = value_item_count(removal.objects) || value_exists(removal.namespace_object);
    if (found && !args_has(args, "yes")) {
        // The namespace may have gained something of the user's while the question stood.
        if (!confirm(&site, &removal, diag) || !removal_plan(&site, &removal, diag))
            return false;
    }
    if (found && !removal_run(&site, &removal, diag))
        return false;
    Buf text = buf_in(args->arena);
    buf_printf(&text, found ? "%.*s is removed from %.*s.\n" : "%.*s is not installed in %.*s.\n",
               STR_ARG(id.name), STR_ARG(id.namespace_name));
    if (removal.why_kept.len)
        buf_printf(&text, "The namespace stays, because %.*s.\n", STR_ARG(removal.why_kept));
    return command_print(&text, diag);
}

static ExitStatus run(const Args *args) {
    Diag diag = {0};
    return uninstall(args, &diag) ? EXIT_FINE : command_fail(&diag);
}

const Command uninstall_command = {
    .name = "uninstall",
    .summary = "Remove usher from a cluster",
    .description =
        "Deletes the webhook configurations, and then all else that 'usher install' and the server "
        "made. It works with the pods dead. The namespace goes too if usher made it and nothing "
        "of yours is in it.",
    .examples = "usher uninstall\n"
                "usher uninstall -n admission --yes\n",
    .groups = (const FlagGroup[]){{"Flags", uninstall_flags},
                                  {"Cluster", install_id_flags},
                                  {NULL, cluster_flags},
                                  {NULL}},
    .run = run,
};
