#include "net/tls.h"

#include "net/roots.h"

#include <openssl/err.h>

// The ALPN wire format: each protocol name is preceded by its length.
static const unsigned char protocols[] = "\x08http/1.1\x08http/1.0";
#define HTTP11_LENGTH 9

// For TLS 1.2: forward secrecy and authenticated encryption only.
#define CIPHERS "ECDHE+AESGCM:ECDHE+CHACHA20"

static SSL_CTX *new_context(const SSL_METHOD *method, Diag *diag) {
    SSL_CTX *context = SSL_CTX_new(method);
    if (!context || !SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION)) {
        SSL_CTX_free(context);
        diag_set(diag, NO_SPAN, "cannot set up TLS: %s", openssl_reason());
        return NULL;
    }
    // Many peers close without a close_notify. That is safe to ignore, because HTTP frames its own
    // messages.
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF);
    // An idle connection holds no buffers, and a record costs one system call, not two.
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
    SSL_CTX_set_read_ahead(context, 1);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    return context;
}

static bool use_pair(SSL_CTX *context, Pem cert, Pem key, Diag *diag) {
    CertStack *chain = NULL;
    EVP_PKEY *private_key = NULL;
    if (!pem_read_pair(cert, key, &chain, &private_key, diag))
        return false;
    X509 *leaf = sk_X509_shift(chain);
    bool used = SSL_CTX_use_cert_and_key(context, leaf, private_key, chain, 1) == 1;
    X509_free(leaf);
    pem_free_certs(chain);
    EVP_PKEY_free(private_key);
    return used || diag_fail(diag, NO_SPAN, "cannot use the certificate in %.*s: %s",
                             STR_ARG(cert.name), openssl_reason());
}

static bool trust(SSL_CTX *context, Pem ca, Diag *diag) {
    CertStack *certs = NULL;
    if (!pem_read_certs(ca, &certs, diag))
        return false;
    X509_STORE *store = SSL_CTX_get_cert_store(context);
    // As in Go, a chain may end at any trusted certificate, self-signed or not.
    bool added = X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);
    for (int i = 0; added && i < sk_X509_num(certs); i++)
        added = X509_STORE_add_cert(store, sk_X509_value(certs, i));
    pem_free_certs(certs);
    return added ||
           diag_fail(diag, NO_SPAN, "cannot trust %.*s: %s", STR_ARG(ca.name), openssl_reason());
}

static bool trust_system(SSL_CTX *context, Diag *diag) {
    const char *file = roots_file();
    if (!SSL_CTX_set_default_verify_dir(context))
        return diag_fail(diag, NO_SPAN, "cannot read the system's roots: %s", openssl_reason());
    if (file && !SSL_CTX_load_verify_file(context, file))
        ERR_clear_error();
    return true;
}

static int choose_protocol(SSL *ssl, const unsigned char **out, unsigned char *out_length,
                           const unsigned char *offered, unsigned offered_length, void *data) {
    (void)ssl, (void)data;
    unsigned char *chosen = NULL;
    if (SSL_select_next_proto(&chosen, out_length, protocols, sizeof protocols - 1, offered,
                              offered_length) != OPENSSL_NPN_NEGOTIATED)
        return SSL_TLSEXT_ERR_ALERT_FATAL;
    *out = chosen;
    return SSL_TLSEXT_ERR_OK;
}

// Lets the handshake continue whatever the verification result. OpenSSL still records the result,
// for stream_verify_error.
static int accept_any_certificate(int verified, X509_STORE_CTX *store) {
    (void)verified, (void)store;
    return 1;
}

static bool set_up_server(SSL_CTX *context, const TlsServerOptions *options, Diag *diag) {
    // The API server never resumes a session, so tickets would be wasted work.
    SSL_CTX_set_options(context, SSL_OP_NO_TICKET);
    SSL_CTX_set_num_tickets(context, 0);
    SSL_CTX_set_alpn_select_cb(context, choose_protocol, NULL);
    if (!SSL_CTX_set_cipher_list(context, CIPHERS))
        return diag_fail(diag, NO_SPAN, "cannot set up TLS: %s", openssl_reason());
    if (!use_pair(context, options->cert, options->key, diag))
        return false;
    if (options->client_ca.name.len == 0)
        return true;
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, accept_any_certificate);
    return trust(context, options->client_ca, diag);
}

static SSL_CTX *new_client_context(bool insecure, Diag *diag) {
    SSL_CTX *context = new_context(TLS_client_method(), diag);
    if (!context)
        return NULL;
    SSL_CTX_set_verify(context, insecure ? SSL_VERIFY_NONE : SSL_VERIFY_PEER, NULL);
    if (SSL_CTX_set_alpn_protos(context, protocols, HTTP11_LENGTH) == 0)
        return context;
    SSL_CTX_free(context);
    (void)diag_no_memory(diag);
    return NULL;
}

static bool set_up_client(SSL_CTX *context, const TlsClientOptions *options, Diag *diag) {
    if ((options->cert.text.len > 0 || options->key.text.len > 0) &&
        !use_pair(context, options->cert, options->key, diag))
        return false;
    if (options->ca.text.len > 0)
        return trust(context, options->ca, diag);
    return trust_system(context, diag);
}

static bool return_or_free(SSL_CTX *context, bool ready, SSL_CTX **out) {
    if (ready)
        *out = context;
    else
        SSL_CTX_free(context);
    return ready;
}

bool tls_server_context(const TlsServerOptions *options, SSL_CTX **out, Diag *diag) {
    SSL_CTX *context = new_context(TLS_server_method(), diag);
    return return_or_free(context, context && set_up_server(context, options, diag), out);
}

bool tls_client_context(const TlsClientOptions *options, SSL_CTX **out, Diag *diag) {
    SSL_CTX *context = new_client_context(options->insecure, diag);
    return return_or_free(context, context && set_up_client(context, options, diag), out);
}

bool tls_is_unknown_issuer(long verify_error) {
    return verify_error == X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT ||
           verify_error == X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN ||
           verify_error == X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT ||
           verify_error == X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY;
}

bool tls_public_client_context(Arena *arena, Pem ca, SSL_CTX **out, Diag *diag) {
    SSL_CTX *context = new_client_context(false, diag);
    bool ready = context && (ca.text.len == 0 || trust(context, ca, diag)) &&
                 roots_trust_on_demand(arena, context, diag);
    return return_or_free(context, ready, out);
}
