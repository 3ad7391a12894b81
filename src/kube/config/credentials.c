#include "kube/config/credentials.h"

#include "host/clock.h"
#include "host/files.h"
#include "host/log.h"

#define REREAD_MS 1000
#define MAX_FILES_BYTES (16 * MIB)

static bool make_header(Buf *out, const KubeConfig *config, Str token, Diag *diag) {
    if (!http_is_field_value(token))
        return diag_fail(diag, NO_SPAN, "the token holds a line break or a control character");
    if (token.len)
        buf_printf(out, "Authorization: Bearer %.*s\r\n", STR_ARG(token));
    else
        http_add_basic_auth(out, "Authorization", config->username, config->password);
    return !out->failed || diag_no_memory(diag);
}

static void replace_if_changed(KubeCredentials *credentials, Buf *kept, Str text) {
    if (str_eq(buf_str(kept), text))
        return;
    buf_clear(kept);
    buf_add(kept, text);
    credentials->serial++;
}

static bool use_token(KubeCredentials *credentials, Str token, Diag *diag) {
    Buf header = {0};
    bool made = make_header(&header, credentials->config, token, diag);
    if (made)
        replace_if_changed(credentials, &credentials->header, buf_str(&header));
    buf_free(&header);
    return made;
}

static TlsClientOptions tls_in_use(const KubeCredentials *credentials) {
    const KubeConfig *config = credentials->config;
    Str ca = credentials->ca.len ? buf_str(&credentials->ca) : config->ca;
    return (TlsClientOptions){
        .ca = {config->ca_path, ca},
        .cert = {STR("the client certificate"), buf_str(&credentials->certificate)},
        .key = {STR("the client key"), buf_str(&credentials->key)},
        .insecure = config->insecure};
}

static bool use_certificate(KubeCredentials *credentials, Pem cert, Pem key, Diag *diag) {
    TlsClientOptions tls = tls_in_use(credentials);
    if (str_eq(cert.text, tls.cert.text))
        return true;
    tls.cert = cert;
    tls.key = cert.text.len ? key : cert;
    if (!http_client_set_tls(credentials->http, &tls, diag))
        return false;
    replace_if_changed(credentials, &credentials->certificate, tls.cert.text);
    replace_if_changed(credentials, &credentials->key, tls.key.text);
    return true;
}

static void mark_loaded(KubeCredentials *credentials) {
    credentials->loaded = true;
    credentials->refused = false;
}

static bool load_token_file(KubeCredentials *credentials, Arena *arena, Diag *diag) {
    Str path = credentials->config->token_path, text;
    if (!file_read(arena, path, &text, diag))
        return false;
    if (str_trim(text).len == 0)
        return diag_fail(diag, NO_SPAN, "the token file %.*s is empty", STR_ARG(path));
    return use_token(credentials, str_trim(text), diag) ||
           diag_fail(diag, NO_SPAN, "%.*s: %s", STR_ARG(path), diag->message);
}

static bool load_pem(Arena *arena, const KubePem *pem, const char *field, Pem *out, Diag *diag) {
    *out = (Pem){pem->path.len ? pem->path : str_from(field), pem->data};
    return pem->path.len == 0 || file_read(arena, pem->path, &out->text, diag);
}

static bool load_certificate(KubeCredentials *credentials, Arena *arena, Diag *diag) {
    const KubeConfig *config = credentials->config;
    Pem cert, key;
    if (!load_pem(arena, &config->certificate, "client-certificate-data", &cert, diag) ||
        !load_pem(arena, &config->key, "client-key-data", &key, diag))
        return false;
    // Using an empty certificate would make the client anonymous.
    if (cert.text.len == 0 && credentials->certificate.len)
        return diag_fail(diag, NO_SPAN, "%.*s is empty", STR_ARG(cert.name));
    return use_certificate(credentials, cert, key, diag);
}

static bool load_ca_file(KubeCredentials *credentials, Arena *arena, Diag *diag) {
    TlsClientOptions tls = tls_in_use(credentials);
    Str path = credentials->config->ca_path, text;
    if (!file_read(arena, path, &text, diag))
        return false;
    if (str_eq(text, tls.ca.text))
        return true;
    // Using an empty text would make the client trust the system's roots.
    if (text.len == 0)
        return diag_fail(diag, NO_SPAN, "%.*s is empty", STR_ARG(path));
    tls.ca.text = text;
    if (!http_client_set_tls(credentials->http, &tls, diag))
        return false;
    replace_if_changed(credentials, &credentials->ca, text);
    LOG(LOG_INFO, "loaded the cluster's new certificate authority", log_str("path", path));
    return true;
}

static bool load_token(KubeCredentials *credentials, Arena *arena, Diag *diag) {
    const KubeConfig *config = credentials->config;
    if (config->token_path.len == 0)
        return use_token(credentials, config->token, diag);
    Diag problem = {0};
    if (load_token_file(credentials, arena, config->token.len ? &problem : diag))
        return true;
    // A kubeconfig may give a token for when the file is missing, and that needs no warning.
    buf_clear(&credentials->token_problem);
    buf_add_cstr(&credentials->token_problem, problem.message);
    return config->token.len && use_token(credentials, config->token, diag);
}

static bool load_first(KubeCredentials *credentials, Diag *diag) {
    Arena arena = arena_make(MAX_FILES_BYTES);
    if (load_token(credentials, &arena, diag) && load_certificate(credentials, &arena, diag))
        mark_loaded(credentials);
    arena_free(&arena);
    return credentials->loaded;
}

// A pipe can be read only once, and opening it again could block the loop.
static bool is_pipe(Str path) {
    struct stat info;
    return path.len && file_stat(path, &info) && S_ISFIFO(info.st_mode);
}

static void reload(KubeCredentials *credentials, bool (*load)(KubeCredentials *, Arena *, Diag *),
                   Buf *logged, const char *warning) {
    Arena arena = arena_make(MAX_FILES_BYTES);
    Diag problem = {0};
    bool loaded = load(credentials, &arena, &problem);
    if (!loaded && !str_is(buf_str(logged), problem.message))
        log_diag(LOG_WARN, warning, &problem);
    buf_clear(logged);
    buf_add_cstr(logged, loaded ? "" : problem.message);
    arena_free(&arena);
}

void kube_credentials_reread(KubeCredentials *credentials) {
    const KubeConfig *config = credentials->config;
    Str cert_path = config->certificate.path;
    credentials->files_read_at = uv_now(credentials->loop);
    if (config->ca_path.len && !is_pipe(config->ca_path))
        reload(credentials, load_ca_file, &credentials->ca_problem,
               "keeping the last good certificate authority");
    if (config->plugin.command.len || !credentials->loaded)
        return;
    if (config->token_path.len && !is_pipe(config->token_path))
        reload(credentials, load_token_file, &credentials->token_problem,
               "keeping the last good token");
    if (cert_path.len && !is_pipe(cert_path) && !is_pipe(config->key.path))
        reload(credentials, load_certificate, &credentials->certificate_problem,
               "keeping the last good client certificate");
    credentials->refused = false;
}

static void on_plugin_done(void *data, const KubeExecCredential *issued, const Diag *error) {
    KubeCredentials *credentials = data;
    Diag unusable = {0};
    credentials->run = NULL;
    if (issued) {
        Pem cert = {STR("the plugin's clientCertificateData"), issued->certificate};
        Pem key = {STR("the plugin's clientKeyData"), issued->key};
        credentials->expires_at = issued->expires_at;
        credentials->loaded = false;
        if (use_token(credentials, issued->token, &unusable) &&
            use_certificate(credentials, cert, key, &unusable))
            mark_loaded(credentials);
        else
            error = &unusable;
    }
    credentials->ready(credentials->data, error);
}

KubeCredentialsState kube_credentials_refresh(KubeCredentials *credentials, Diag *diag) {
    const KubeConfig *config = credentials->config;
    // As in kubectl, credentials are never sent over plain HTTP.
    if (!url_is_https(&config->server))
        return KUBE_CREDENTIALS_READY;
    bool has_plugin = config->plugin.command.len > 0;
    if (uv_now(credentials->loop) - credentials->files_read_at >= REREAD_MS ||
        (credentials->refused && !has_plugin))
        kube_credentials_reread(credentials);
    if (!has_plugin)
        return credentials->loaded || load_first(credentials, diag) ? KUBE_CREDENTIALS_READY
                                                                    : KUBE_CREDENTIALS_FAILED;
    bool usable = credentials->loaded && !credentials->refused;
    if (usable && (credentials->expires_at == 0 || clock_unix_seconds() < credentials->expires_at))
        return KUBE_CREDENTIALS_READY;
    if (!credentials->run)
        credentials->run =
            kube_exec_run(credentials->loop, config, on_plugin_done, credentials, diag);
    return credentials->run ? KUBE_CREDENTIALS_PENDING : KUBE_CREDENTIALS_FAILED;
}

void kube_credentials_refused(KubeCredentials *credentials, unsigned serial) {
    if (serial == credentials->serial)
        credentials->refused = true;
}

void kube_credentials_free(KubeCredentials *credentials) {
    if (credentials->run)
        kube_exec_cancel(credentials->run);
    buf_free(&credentials->header);
    buf_free(&credentials->ca);
    buf_free(&credentials->certificate);
    buf_free(&credentials->key);
    buf_free(&credentials->ca_problem);
    buf_free(&credentials->token_problem);
    buf_free(&credentials->certificate_problem);
}
