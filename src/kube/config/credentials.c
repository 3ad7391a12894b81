#include "kube/config/credentials.h"

#include "host/clock.h"
#include "host/files.h"

#define REREAD_MS 60000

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

static bool use_certificate(KubeCredentials *credentials, Pem cert, Pem key, Diag *diag) {
    if (str_eq(cert.text, buf_str(&credentials->certificate)))
        return true;
    if (!http_client_set_identity(credentials->http, cert, cert.text.len ? key : cert, diag))
        return false;
    replace_if_changed(credentials, &credentials->certificate, cert.text);
    return true;
}

static void mark_loaded(KubeCredentials *credentials) {
    credentials->loaded = true;
    credentials->refused = false;
    credentials->loaded_at = uv_now(credentials->loop);
}

static bool load_token(KubeCredentials *credentials, Arena *arena, Diag *diag) {
    const KubeConfig *config = credentials->config;
    if (config->token_path.len == 0)
        return use_token(credentials, config->token, diag);
    Str text;
    if (file_read(arena, config->token_path, &text, diag)) {
        if (str_trim(text).len)
            return use_token(credentials, str_trim(text), diag);
        diag_set(diag, NO_SPAN, "the token file %.*s is empty", STR_ARG(config->token_path));
    }
    return !credentials->loaded && config->token.len && use_token(credentials, config->token, diag);
}

static bool load_pem(Arena *arena, const KubePem *pem, const char *field, Pem *out, Diag *diag) {
    *out = (Pem){pem->path.len ? pem->path : str_from(field), pem->data};
    return pem->path.len == 0 || file_read(arena, pem->path, &out->text, diag);
}

static bool load_certificate(KubeCredentials *credentials, Arena *arena, Diag *diag) {
    const KubeConfig *config = credentials->config;
    Pem cert, key;
    return load_pem(arena, &config->certificate, "client-certificate-data", &cert, diag) &&
           load_pem(arena, &config->key, "client-key-data", &key, diag) &&
           use_certificate(credentials, cert, key, diag);
}

// Credentials that have loaded once stay in use while their file is unreadable or half written.
static bool load_files(KubeCredentials *credentials, Diag *diag) {
    Arena arena = arena_make(16 * MIB);
    Diag ignored = {0};
    Diag *problem = credentials->loaded ? &ignored : diag;
    bool has_token = load_token(credentials, &arena, problem);
    bool has_certificate = load_certificate(credentials, &arena, problem);
    arena_free(&arena);
    if (!credentials->loaded && !(has_token && has_certificate))
        return false;
    mark_loaded(credentials);
    return true;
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
    bool usable = credentials->loaded && !credentials->refused;
    // As in kubectl, credentials are never sent over plain HTTP.
    if (!url_is_https(&config->server))
        return KUBE_CREDENTIALS_READY;
    if (config->plugin.command.len == 0) {
        bool is_recent = usable && uv_now(credentials->loop) - credentials->loaded_at < REREAD_MS;
        return is_recent || load_files(credentials, diag) ? KUBE_CREDENTIALS_READY
                                                          : KUBE_CREDENTIALS_FAILED;
    }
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
    buf_free(&credentials->certificate);
}
