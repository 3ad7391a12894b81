// net/tls.h: TLS settings for a server or a client, from PEM in memory: TLS 1.2 or newer, HTTP/1.1.
//
// A context never changes once made, so threads share it. It is reference-counted, and each stream
// holds its own reference, so its creator may call SSL_CTX_free as soon as it has a newer context.
#pragma once

#include "data/pem.h"

#include <openssl/ssl.h>

typedef struct {
    Pem cert, key; // the certificate may be followed by its chain
    // If this has a name, clients are asked for a certificate. The handshake succeeds even without
    // a valid certificate, so that each HTTP route can decide for itself: see stream_verify_error.
    Pem client_ca;
} TlsServerOptions;

typedef struct {
    Pem ca;        // trust anchors, self-signed or not; the system's roots if it has no text
    Pem cert, key; // the client certificate; none is sent if it has no text
    bool insecure; // do not verify the server's certificate
} TlsClientOptions;

MUST_USE bool tls_server_context(const TlsServerOptions *options, SSL_CTX **out, Diag *diag);
MUST_USE bool tls_client_context(const TlsClientOptions *options, SSL_CTX **out, Diag *diag);

// Whether an X509_V_ERR_ code says that a chain leads to no trusted certificate.
bool tls_is_unknown_issuer(long verify_error);

// A client's context that trusts the system's roots, and `ca` if that has text. Unlike the others,
// it belongs to one thread, and can verify only while `arena` lives: see net/roots.h.
MUST_USE bool tls_public_client_context(Arena *arena, Pem ca, SSL_CTX **out, Diag *diag);
