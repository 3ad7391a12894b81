// cli/policy/list.c: `usher policy list`.
#include "cli/commands.h"
#include "cli/flags/cluster.h"
#include "cli/install/flags.h"
#include "data/json.h"
#include "rollout/listing.h"

static const Flag list_flags[] = {
    {"output", 'o', "text|json", "The format (default: text)"},
    {NULL},
};

static bool list(const Args *args, Diag *diag) {
    static const char *const formats[] = {"text", "json", NULL};
    size_t format = 0;
    InstallId id;
    InstallTarget target;
    Snapshot snapshot;
    Value listing;
    DiagVec warnings = {0};
    if (!args_choice(args, "output", formats, &format, diag) ||
        !install_flags_read_id(args, &id, diag) ||
        !install_flags_open_target(args, id, &target, diag) ||
        !snapshot_read(&target, &snapshot, diag) ||
        !listing_make(&target, &snapshot, &listing, &warnings, diag))
        return false;
    command_warn_all(&warnings);
    Buf text = buf_in(args->arena);
    if (format == 0) {
        listing_write(&text, args->arena, listing);
    } else {
        json_write(&text, listing, JSON_PRETTY);
        buf_add_char(&text, '\n');
    }
    return command_print(&text, diag);
}

static ExitStatus run(const Args *args) {
    Diag diag = {0};
    return list(args, &diag) ? EXIT_OK : command_fail(&diag);
}

const Command policy_list_command = {
    .name = "policy list",
    .summary = "List the installed policies, with their state and problems",
    .description =
        "Lists the policies, bindings and exceptions of an installation: from packs, "
        "from ConfigMaps and adopted. For each it shows the dialect, the source, what it "
        "does, its mode and whether it is registered. Their problems follow.",
    .examples = "usher policy list\n"
                "usher policy list -o json\n",
    .groups =
        (const FlagGroup[]){
            {"Flags", list_flags}, {"Cluster", install_id_flags}, {NULL, cluster_flags}, {NULL}},
    .run = run,
};
