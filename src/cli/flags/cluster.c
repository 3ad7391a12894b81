#include "cli/flags/cluster.h"

#include "base/printable.h"

const Flag cluster_flags[] = {
    {"kubeconfig", 0, "FILE", "The kubeconfig file that names the cluster and the credentials"},
    {"context", 0, "NAME", "The context of the kubeconfig to use, in place of the current one"},
    {NULL},
};

bool cluster_flags_read(const Args *args, KubeConfig *out, Diag *diag) {
    KubeConfigOverrides overrides = {args_text(args, "kubeconfig", ""),
                                     args_text(args, "context", "")};
    return kube_config_load(args->arena, &overrides, out, diag);
}

bool cluster_flags_open(const Args *args, KubeSession **out, Diag *diag) {
    KubeConfig config;
    return cluster_flags_read(args, &config, diag) &&
           kube_session_open(args->arena, &config, out, diag);
}

bool cluster_flags_read_explicit(const Args *args, const KubeConfig **out, Diag *diag) {
    bool has_file = args_text(args, "kubeconfig", "").len > 0;
    *out = NULL;
    if (!has_file && args_has(args, "context")) {
        diag_set_fix(diag, "add --kubeconfig ~/.kube/config");
        return diag_fail(diag, NO_SPAN, "--context needs --kubeconfig here");
    }
    if (!has_file && !kube_config_in_pod())
        return true;
    KubeConfig *config = ARENA_NEW(args->arena, KubeConfig, 1);
    if (!config)
        return diag_no_memory(diag);
    *out = config;
    if (has_file)
        return cluster_flags_read(args, config, diag);
    return kube_config_of_pod(args->arena, STR(KUBE_SERVICE_ACCOUNT_FOLDER), config, diag);
}

Str cluster_flags_for_kubectl(const Args *args) {
    Buf flags = buf_in(args->arena);
    for (const Flag *flag = cluster_flags; flag->name; flag++) {
        Str value = args_text(args, flag->name, "");
        if (value.len) {
            buf_printf(&flags, "%s--%s ", flags.len ? " " : "", flag->name);
            shell_add_word(&flags, value);
        }
    }
    return buf_str(&flags);
}
