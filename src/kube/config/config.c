#include "kube/config/config.h"

#include "host/environment.h"
#include "host/files.h"
#include "kube/config/files.h"
#include "net/proxy.h"

#include <unistd.h>

static bool choose_proxy(Arena *arena, KubeConfig *config, Diag *diag) {
    ProxySettings settings = proxy_settings_from_environment();
    return proxy_choose(arena, &settings, &config->server, &config->proxy, diag);
}

static bool read_url(Arena *arena, Node map, const char *key, const char *default_scheme, Url *out,
                     Diag *diag) {
    Node text;
    if (!kubeconfig_field(map, key, VALUE_STRING, &text, diag))
        return false;
    return value_str(text.value).len == 0 ||
           url_parse(arena, value_str(text.value), default_scheme, out, diag) ||
           diag_fail(diag, text.span, "%s: %s", key, diag->message);
}

static bool read_trust(Arena *arena, const KubeconfigEntry *cluster, KubeConfig *out, Diag *diag) {
    KubePem ca;
    if (!kubeconfig_pem(arena, cluster, "certificate-authority", &ca, diag) ||
        !kubeconfig_flag(cluster->body, "insecure-skip-tls-verify", &out->insecure, diag) ||
        !kubeconfig_text(cluster->body, "tls-server-name", &out->server_name, diag))
        return false;
    out->ca = ca.data;
    out->ca_path = ca.path;
    if ((ca.path.len || ca.data.len) && !str_contains(ca.data, STR("-----BEGIN CERTIFICATE-----")))
        return diag_fail(diag, cluster->body.span,
                         "the certificate authority of cluster '%.*s' holds no PEM certificate",
                         STR_ARG(cluster->name));
    if (out->insecure && out->ca.len) {
        diag_set_fix(diag, "remove insecure-skip-tls-verify");
        return diag_fail(diag, node_field(cluster->body, "insecure-skip-tls-verify").span,
                         "insecure-skip-tls-verify cannot be used with a certificate authority");
    }
    return true;
}

static bool read_address(Arena *arena, const KubeconfigEntry *cluster, KubeConfig *out,
                         Diag *diag) {
    bool implies_tls = out->ca.len || out->insecure || out->certificate.data.len;
    if (!read_url(arena, cluster->body, "server", implies_tls ? "https" : "http", &out->server,
                  diag) ||
        !read_url(arena, cluster->body, "proxy-url", "", &out->proxy, diag))
        return false;
    if (!url_is_https(&out->server) && !str_is(out->server.scheme, "http"))
        return diag_fail(diag, node_field(cluster->body, "server").span,
                         "cluster '%.*s' needs a server, with an https or http URL",
                         STR_ARG(cluster->name));
    Str *prefix = &out->server.path;
    *prefix = str_slice(*prefix, 0, str_find_char(*prefix, '?'));
    while (str_take_suffix(prefix, STR("/"))) {
    }
    return out->proxy.scheme.len || choose_proxy(arena, out, diag);
}

static bool read_context(Arena *arena, const KubeconfigFiles *files, const KubeconfigEntry *context,
                         KubeConfig *out, Diag *diag) {
    Node body = context->body;
    Str cluster_name;
    const KubeconfigEntry *cluster, *user;
    *out = (KubeConfig){.context = context->name};
    if (!kubeconfig_text(body, "cluster", &cluster_name, diag) ||
        !kubeconfig_text(body, "user", &out->user, diag) ||
        !kubeconfig_text(body, "namespace", &out->namespace_name, diag) ||
        !kubeconfig_find(files, KUBECONFIG_CLUSTERS, cluster_name, node_field(body, "cluster").span,
                         &cluster, diag) ||
        !read_trust(arena, cluster, out, diag))
        return false;
    if (out->namespace_name.len == 0)
        out->namespace_name = STR("default");
    if (out->user.len && (!kubeconfig_find(files, KUBECONFIG_USERS, out->user,
                                           node_field(body, "user").span, &user, diag) ||
                          !kubeconfig_read_user(arena, user, cluster, out, diag)))
        return false;
    return read_address(arena, cluster, out, diag);
}

static bool fail_without_context(const KubeconfigFiles *files, Diag *diag) {
    const KubeconfigEntryVec *contexts = &files->sections[KUBECONFIG_CONTEXTS];
    if (contexts->len == 0) {
        diag_set_fix(diag, "name a kubeconfig file with --kubeconfig or KUBECONFIG");
        return diag_fail(diag, NO_SPAN, "no cluster is configured in %.*s",
                         STR_ARG(files->searched));
    }
    diag_set_fix(diag, "choose one, such as: --context %.*s", STR_ARG(contexts->items[0].name));
    return diag_fail(diag, NO_SPAN, "no current-context is set in %.*s", STR_ARG(files->searched));
}

static bool load(Arena *arena, const KubeConfigOverrides *overrides, KubeConfig *out, Diag *diag) {
    KubeconfigFiles files;
    if (!kubeconfig_read_files(arena, overrides->path, &files, diag))
        return false;
    Str name = overrides->context.len ? overrides->context : value_str(files.current_context.value);
    if (name.len == 0 && overrides->path.len == 0 && kube_config_in_pod())
        return kube_config_of_pod(arena, STR(KUBE_SERVICE_ACCOUNT_FOLDER), out, diag);
    if (name.len == 0)
        return fail_without_context(&files, diag);
    const KubeconfigEntry *context;
    Span named_at = overrides->context.len ? NO_SPAN : files.current_context.span;
    return kubeconfig_find(&files, KUBECONFIG_CONTEXTS, name, named_at, &context, diag) &&
           read_context(arena, &files, context, out, diag);
}

bool kube_config_load(Arena *arena, const KubeConfigOverrides *overrides, KubeConfig *out,
                      Diag *diag) {
    if (load(arena, overrides, out, diag))
        return !arena->exhausted || diag_no_memory(diag);
    if (!diag->span.source)
        return false;
    SourcePosition at = span_position(diag->span);
    return diag_fail(diag, NO_SPAN, "%.*s:%zu:%zu: %s", STR_ARG(diag->span.source->name), at.line,
                     at.column, diag->message);
}

bool kube_config_in_pod(void) {
    return environment_get("KUBERNETES_SERVICE_HOST").len &&
           environment_get("KUBERNETES_SERVICE_PORT").len &&
           access(KUBE_SERVICE_ACCOUNT_FOLDER "/token", F_OK) == 0;
}

bool kube_config_of_pod(Arena *arena, Str folder, KubeConfig *out, Diag *diag) {
    Str host = environment_get("KUBERNETES_SERVICE_HOST");
    Str port = environment_get("KUBERNETES_SERVICE_PORT");
    Str address = str_contains(host, STR(":"))
                      ? str_format(arena, "[%.*s]:%.*s", STR_ARG(host), STR_ARG(port))
                      : str_format(arena, "%.*s:%.*s", STR_ARG(host), STR_ARG(port));
    *out = (KubeConfig){.ca_path = str_concat(arena, folder, STR("/ca.crt")),
                        .token_path = str_concat(arena, folder, STR("/token"))};
    if (!url_parse(arena, address, "https", &out->server, diag))
        return diag_fail(diag, NO_SPAN, "KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT: %s",
                         diag->message);
    if (!file_read(arena, out->ca_path, &out->ca, diag) ||
        !file_read(arena, str_concat(arena, folder, STR("/namespace")), &out->namespace_name, diag))
        return false;
    out->namespace_name = str_trim(out->namespace_name);
    return choose_proxy(arena, out, diag);
}
