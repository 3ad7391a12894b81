#include "cli/flags/policy.h"

#include "data/scalar/names.h"
#include "k8s/release.h"

// The tails that the header names depend on this order.
// clang-format off
const Flag policy_flags[] = {
    {"policy", 'p', "PATH", "A file or folder of policies, bindings and their params", .repeats = true},
    {"skip-unsupported", 0, NULL, "Leave out, with a warning, each policy of another engine that "
                                  "usher cannot run"},
    {"pack", 0, "PACK", "A built-in pack; see 'usher pack list'", .repeats = true},
    {"set", 0, "PACK.KEY=VALUE", "A setting of a pack. VALUE is YAML; seconds may be written 90m, "
                                 "24h or 7d", .repeats = true},
    {"namespace-selector", 0, "SELECTOR", "Act only in namespaces with these labels, as in "
                                          "'mutateme=enabled'"},
    {"object-selector", 0, "SELECTOR", "Act only on objects with these labels"},
    {"exclude-namespace", 0, "NAME", "Enforce nothing in this namespace", .repeats = true},
    {"kubernetes-version", 0, "VERSION", "Refuse what this release, such as 1.34, would refuse "
                                         "(default: accept all that is known)"},
    {NULL},
};

const Flag with_flags[] = {
    {"with", 0, "PATH", "A file or folder of objects that stand in for the cluster: Namespaces, "
                        "params, CRDs, RBAC", .repeats = true},
    {NULL},
};
// clang-format on

static bool read_release(const Args *args, int *out, Diag *diag) {
    return !args_has(args, "kubernetes-version") ||
           release_parse(args_text(args, "kubernetes-version", ""), out, diag) ||
           diag_fail(diag, NO_SPAN, "--kubernetes-version %s", diag->message);
}

// A name that no Namespace can have would exclude nothing, and nobody would notice.
static bool check_namespace_name(Str name, Diag *diag) {
    if (!names_problem(NAME_DNS_LABEL, name))
        return true;
    if (str_find_char(name, ',') != STR_NPOS)
        diag_set_fix(diag, "repeat the flag for each namespace");
    return diag_fail(diag, NO_SPAN, "--exclude-namespace: '%.*s' is not the name of a namespace",
                     STR_ARG(name));
}

bool policy_flags_read(const Args *args, PolicyFiles *out, Diag *diag) {
    *out = (PolicyFiles){
        .policy_paths = args_all(args, "policy"),
        .packs = args_all(args, "pack"),
        .settings = args_all(args, "set"),
        .with_paths = args_all(args, "with"),
        .options.namespace_selector = args_text(args, "namespace-selector", ""),
        .options.object_selector = args_text(args, "object-selector", ""),
        .options.excluded_namespaces = args_all(args, "exclude-namespace"),
        .options.skipping =
            args_has(args, "skip-unsupported") ? POLICY_SKIP_UNSUPPORTED : POLICY_SKIP_NOTHING,
    };
    if (args->arena->exhausted)
        return diag_no_memory(diag);
    for (size_t i = 0; i < out->options.excluded_namespaces.len; i++)
        if (!check_namespace_name(out->options.excluded_namespaces.items[i], diag))
            return false;
    return read_release(args, &out->options.release, diag);
}

bool mode_flag_read(const Args *args, bool *warn_only, Diag *diag) {
    static const char *const modes[] = {"enforce", "warn", NULL};
    size_t mode = 0;
    if (!args_choice(args, "mode", modes, &mode, diag))
        return false;
    *warn_only = mode == 1;
    return true;
}
