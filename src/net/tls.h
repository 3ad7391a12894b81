// net/tls.h: TLS settings for a server or a client, from PEM in memory: TLS 1.2 or newer, HTTP/1.1.
//
// A context never changes once made, so threads share it. It is counted: a stream holds its own
// reference, so the maker may call SSL_CTX_free as soon as it has a newer one.
#pragma once

#include "net/pem.h"

#include <openssl/ssl.h>

typedef struct {
    Pem cert, key; // the certificate may be followed by its chain
    // If this has a name, clients are asked for a certificate. The handshake succeeds without a
    // good one, so that each route can decide: see stream_verify_error.
    Pem client_ca;
} TlsServerOptions;

typedef struct {
    Pem ca;        // with no text, the system's roots. Any certificate in it is a trust anchor
    Pem cert, key; // with no text, none is offered
    bool insecure; // the handshake succeeds whatever the server shows
} TlsClientOptions;

MUST_USE bool tls_server_context(const TlsServerOptions *options, SSL_CTX **out, Diag *diag);
MUST_USE bool tls_client_context(const TlsClientOptions *options, SSL_CTX **out, Diag *diag);
