// cli/pack.c: `usher pack list` and `usher pack show`.
#include "policy/pack/pack.h"
#include "cli/commands.h"
#include "cli/flags/policy.h"
#include "cli/help/help.h"
#include "policy/policy.h"

#define DESCRIPTION_COLUMN 32

static void write_setting(Buf *out, const PackSetting *setting) {
    size_t start = out->len;
    buf_printf(out, "  %.*s", STR_ARG(setting->name));
    if (setting->required)
        buf_printf(out, " (%s, required)", pack_setting_type_name(setting->type));
    else
        buf_printf(out, "=%.*s (%s)", STR_ARG(value_str(setting->expression.value)),
                   pack_setting_type_name(setting->type));
    help_write_wrapped(out, setting->description, out->len - start, DESCRIPTION_COLUMN);
}

static bool write_pack(Arena *arena, Str name, Buf *out, Diag *diag) {
    Pack pack;
    if (!pack_open(arena, name, &pack, diag))
        return false;
    buf_printf(out, "%s%.*s: %.*s\n", out->len ? "\n" : "", STR_ARG(name), STR_ARG(pack.summary));
    StrVec listed = {0};
    for (size_t i = 0; i < pack.settings.len; i++) {
        const PackSetting *setting = &pack.settings.items[i];
        if (!str_vec_has(&listed, setting->name))
            write_setting(out, setting);
        if (!VEC_PUSH(arena, &listed, setting->name))
            return diag_no_memory(diag);
    }
    if (pack.notice.len)
        help_write_wrapped(out, str_concat(arena, STR("Note: "), pack.notice), 0, 2);
    return true;
}

static bool list_packs(Arena *arena, Diag *diag) {
    StrVec names = {0};
    if (!pack_names(arena, &names))
        return diag_no_memory(diag);
    Buf text = buf_in(arena);
    for (size_t i = 0; i < names.len; i++)
        if (!write_pack(arena, names.items[i], &text, diag))
            return false;
    return command_print(&text, diag);
}

static ExitStatus run_list(const Args *args) {
    Diag diag = {0};
    return list_packs(args->arena, &diag) ? EXIT_OK : command_fail(&diag);
}

// Names the functions that Kubernetes lacks in a YAML comment, so that the note survives copying
// and the output is still valid for `--policy`.
static void write_extensions(Buf *out, const PolicySet *set) {
    for (size_t i = 0; i < policy_set_count(set); i++) {
        const Policy *policy = policy_set_at(set, i);
        if (policy->extension)
            buf_printf(
                out, "# Only usher can run the policy %.*s: it calls %s, which Kubernetes lacks.\n",
                STR_ARG(policy->name), policy->extension);
    }
}

static bool show_pack(const Args *args, Diag *diag) {
    Arena *arena = args->arena;
    PolicyFiles flags;
    Pack pack;
    if (!policy_flags_read(args, &flags, diag) ||
        !pack_open(arena, args->operands.items[0], &pack, diag) ||
        !pack_check_assignments(arena, &flags.settings, &args->operands, diag) ||
        !pack_fill(arena, &pack, &flags.settings, flags.options.release, diag) ||
        !pack_export(arena, &pack, &flags.options, diag))
        return false;
    // Load the pack to find what the chosen release would refuse, before anybody applies the
    // output.
    PolicyOptions options = {.release = flags.options.release};
    const PolicySet *set;
    DiagVec warnings = {0};
    if (!policy_set_load(arena, &pack.documents, &options, &set, &warnings, diag))
        return false;
    command_warn_all(&warnings);
    Buf text = buf_in(arena);
    write_extensions(&text, set);
    buf_add(&text, pack.text);
    return command_print(&text, diag);
}

static ExitStatus run_show(const Args *args) {
    Diag diag = {0};
    return show_pack(args, &diag) ? EXIT_OK : command_fail(&diag);
}

const Command pack_list_command = {
    .name = "pack list",
    .summary = "List the built-in packs and their settings",
    .description = "Lists the built-in packs, each with its settings and their defaults. Choose a "
                   "pack with --pack PACK, and change a setting with --set PACK.KEY=VALUE.",
    .run = run_list,
};

const Command pack_show_command = {
    .name = "pack show",
    .operands = "PACK",
    .summary = "Print a pack as plain policies",
    .description =
        "Prints a pack as the YAML of Kubernetes' own policies, with the settings filled in and "
        "the selectors written into the bindings. Edit it and give it to --policy, or apply it to "
        "a cluster that evaluates such policies itself. --kubernetes-version picks the apiVersion "
        "of that release; without it, that is v1.\n\n"
        "A policy that calls an usher. function cannot move in-tree; the first lines then say so.",
    .examples = "usher pack show argo-ttl --set argo-ttl.default=10h > ttl.yaml\n"
                "usher pack show argo-ttl --kubernetes-version 1.34 | kubectl apply -f -\n",
    .groups = (const FlagGroup[]){{"Flags", PACK_OPTION_FLAGS}, {NULL}},
    .run = run_show,
};
