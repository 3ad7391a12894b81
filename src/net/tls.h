// net/tls.h: TLS settings for a server or a client, from PEM in memory: TLS 1.2 or newer, HTTP/1.1.
//
// A context never changes once made, so threads share it. It is reference-counted, and each stream
// holds its own reference, so its creator may call SSL_CTX_free as soon as it has a newer context.
#pragma once

#include "net/pem.h"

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
