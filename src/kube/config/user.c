// kube/config/user.c: the `user` entry of a kubeconfig.
#include "base/base64.h"
#include "data/build.h"
#include "kube/config/files.h"

#define PLUGIN_V1 "client.authentication.k8s.io/v1"
#define PLUGIN_V1BETA1 "client.authentication.k8s.io/v1beta1"

static bool add_header(Buf *out, Str name, Str value, Span span, Diag *diag) {
    for (size_t i = 0; i < value.len; i++) {
        if ((unsigned char)value.ptr[i] < ' ' || value.ptr[i] == 0x7f)
            return diag_fail(diag, span, "a name to impersonate holds a control character");
    }
    if (value.len)
        buf_printf(out, "Impersonate-%.*s: %.*s\r\n", STR_ARG(name), STR_ARG(value));
    return true;
}

static bool add_headers(Arena *arena, Buf *out, Str name, Node list, Diag *diag) {
    StrVec values = {0};
    if (!kubeconfig_texts(arena, list, &values, diag))
        return false;
    for (size_t i = 0; i < values.len; i++) {
        if (!add_header(out, name, values.items[i], node_at(list, i).span, diag))
            return false;
    }
    return true;
}

static Str extra_header_name(Arena *arena, Str key) {
    Buf name = buf_in(arena);
    buf_add_cstr(&name, "Extra-");
    for (size_t i = 0; i < key.len; i++) {
        if (key.ptr[i] == ':')
            buf_add_cstr(&name, "%3A");
        else
            url_add_escaped(&name, str_slice(key, i, i + 1));
    }
    return buf_str(&name);
}

static bool read_impersonation(Arena *arena, Node user, Str *out, Diag *diag) {
    Buf headers = buf_in(arena);
    Str name, uid;
    Node extra;
    if (!kubeconfig_text(user, "as", &name, diag) || !kubeconfig_text(user, "as-uid", &uid, diag) ||
        !kubeconfig_field(user, "as-user-extra", VALUE_MAP, &extra, diag) ||
        !add_header(&headers, STR("User"), name, node_field(user, "as").span, diag) ||
        !add_header(&headers, STR("Uid"), uid, node_field(user, "as-uid").span, diag) ||
        !add_headers(arena, &headers, STR("Group"), node_field(user, "as-groups"), diag))
        return false;
    for (size_t i = 0; i < value_member_count(extra.value); i++) {
        Str key = value_str(extra.value.members[i].key);
        if (!add_headers(arena, &headers, extra_header_name(arena, key), node_get(extra, key),
                         diag))
            return false;
    }
    if (headers.len && name.len == 0)
        return diag_fail(diag, user.span, "as-uid, as-groups and as-user-extra need 'as'");
    *out = buf_str(&headers);
    return true;
}

static bool read_interactive_mode(Node exec, KubeExecPlugin *out, Diag *diag) {
    Str mode;
    if (!kubeconfig_text(exec, "interactiveMode", &mode, diag))
        return false;
    if (str_is(mode, "Never"))
        out->interactive = KUBE_INTERACTIVE_NEVER;
    else if (str_is(mode, "Always"))
        out->interactive = KUBE_INTERACTIVE_ALWAYS;
    else if (str_is(mode, "IfAvailable") || (!mode.len && str_is(out->api_version, PLUGIN_V1BETA1)))
        out->interactive = KUBE_INTERACTIVE_IF_AVAILABLE;
    else
        return diag_fail(diag, node_field(exec, "interactiveMode").span,
                         "interactiveMode must be Never, IfAvailable or Always");
    return true;
}

static bool read_plugin_env(Arena *arena, Node exec, StrVec *out, Diag *diag) {
    Node env;
    if (!kubeconfig_field(exec, "env", VALUE_LIST, &env, diag))
        return false;
    for (size_t i = 0; i < value_item_count(env.value); i++) {
        Node item = node_at(env, i);
        Str name, value;
        if (!kubeconfig_text(item, "name", &name, diag) ||
            !kubeconfig_text(item, "value", &value, diag))
            return false;
        if (name.len == 0)
            return diag_fail(diag, item.span, "an environment variable needs a name");
        if (!VEC_PUSH(arena, out, str_format(arena, "%.*s=%.*s", STR_ARG(name), STR_ARG(value))))
            return diag_no_memory(diag);
    }
    return true;
}

static Value cluster_for_plugin(Arena *arena, Value cluster, Str ca) {
    static const char *const copied[] = {"server", "tls-server-name", "insecure-skip-tls-verify",
                                         "proxy-url", "disable-compression"};
    MapBuilder info = {.arena = arena};
    for (size_t i = 0; i < COUNT_OF(copied); i++)
        map_set(&info, copied[i], value_field(cluster, copied[i]));
    map_set(&info, "certificate-authority-data", value_string_or_absent(base64_text(arena, ca)));
    Value extension = value_item_where(value_field(cluster, "extensions"), "name",
                                       STR("client.authentication.k8s.io/exec"));
    map_set(&info, "config", value_field(extension, "extension"));
    return map_finish(&info);
}

static bool read_plugin(Arena *arena, const KubeconfigEntry *user, const KubeconfigEntry *cluster,
                        KubeConfig *config, Diag *diag) {
    KubeExecPlugin *plugin = &config->plugin;
    Node exec;
    Str command;
    bool wants_cluster;
    if (!kubeconfig_field(user->body, "exec", VALUE_MAP, &exec, diag))
        return false;
    if (!value_is_set(exec.value))
        return true;
    if (!kubeconfig_text(exec, "command", &command, diag) ||
        !kubeconfig_text(exec, "apiVersion", &plugin->api_version, diag) ||
        !kubeconfig_text(exec, "installHint", &plugin->install_hint, diag) ||
        !kubeconfig_flag(exec, "provideClusterInfo", &wants_cluster, diag) ||
        !kubeconfig_texts(arena, node_field(exec, "args"), &plugin->args, diag) ||
        !read_plugin_env(arena, exec, &plugin->env, diag))
        return false;
    if (command.len == 0)
        return diag_fail(diag, exec.span, "exec needs a command");
    if (!str_is(plugin->api_version, PLUGIN_V1) && !str_is(plugin->api_version, PLUGIN_V1BETA1)) {
        diag_set_fix(diag, "write the kubeconfig again with a current release of its tool");
        return diag_fail(diag, node_field(exec, "apiVersion").span,
                         "exec's apiVersion must be " PLUGIN_V1 " or " PLUGIN_V1BETA1);
    }
    plugin->command = str_contains(command, STR("/"))
                          ? kubeconfig_resolve_path(arena, user, command)
                          : str_copy(arena, command);
    if (wants_cluster)
        plugin->cluster = cluster_for_plugin(arena, cluster->body.value, config->ca);
    return read_interactive_mode(exec, plugin, diag);
}

// oidc is the only auth provider that is still built into kubectl.
static bool read_auth_provider(Node user, KubeConfig *config, Diag *diag) {
    Node provider = node_field(user, "auth-provider");
    if (!value_is_set(provider.value))
        return true;
    if (config->plugin.command.len)
        return diag_fail(diag, provider.span, "both auth-provider and exec are set");
    Str name = value_text(provider.value, "name");
    if (!str_is(name, "oidc")) {
        diag_set_fix(diag, "use an exec plugin, such as gke-gcloud-auth-plugin or kubelogin");
        return diag_fail(diag, provider.span, "Kubernetes has retired the auth-provider '%.*s'",
                         STR_ARG(name));
    }
    if (config->token.len == 0)
        config->token = value_text(provider.value, "config.id-token");
    if (config->token.len)
        return true;
    diag_set_fix(diag, "run any kubectl command, which fetches one");
    return diag_fail(diag, provider.span, "the oidc auth-provider has no id-token");
}

bool kubeconfig_read_user(Arena *arena, const KubeconfigEntry *user, const KubeconfigEntry *cluster,
                          KubeConfig *config, Diag *diag) {
    Node body = user->body;
    if (!kubeconfig_text(body, "token", &config->token, diag) ||
        !kubeconfig_text(body, "tokenFile", &config->token_path, diag) ||
        !kubeconfig_text(body, "username", &config->username, diag) ||
        !kubeconfig_text(body, "password", &config->password, diag) ||
        !kubeconfig_pem(arena, user, "client-certificate", &config->certificate, diag) ||
        !kubeconfig_pem(arena, user, "client-key", &config->key, diag) ||
        !read_impersonation(arena, body, &config->impersonation, diag) ||
        !read_plugin(arena, user, cluster, config, diag) || !read_auth_provider(body, config, diag))
        return false;
    config->token_path = kubeconfig_resolve_path(arena, user, config->token_path);

    bool has_token = config->token.len || config->token_path.len;
    bool has_password = config->username.len || config->password.len;
    if (has_token && has_password)
        return diag_fail(diag, body.span, "user '%.*s' has both a token and a password",
                         STR_ARG(user->name));
    if (config->certificate.data.len && !config->key.data.len)
        return diag_fail(diag, body.span, "user '%.*s' has a client certificate but no client-key",
                         STR_ARG(user->name));
    // As in kubectl, a token, password or certificate takes precedence over an exec plugin.
    if (has_token || has_password || config->certificate.data.len)
        config->plugin = (KubeExecPlugin){0};
    return true;
}
