// net/client_dial.h: opens one connection that is ready for an HTTP request. It resolves the host
// name, tries each address, goes through an HTTP, HTTPS or SOCKS5 proxy if there is one, and does
// the TLS handshake. A dial has no overall deadline: its owner cancels it.
#pragma once

#include "net/address_class.h"
#include "net/stream.h"
#include "net/url.h"

typedef enum {
    HTTP_FAILED_LOOKUP,
    HTTP_FAILED_CONNECT,
    HTTP_FAILED_PROXY,
    HTTP_FAILED_TLS,
    HTTP_FAILED_TIMEOUT,
    HTTP_FAILED_BROKEN, // the connection ended before the reply did
    HTTP_FAILED_REPLY,  // the reply is not HTTP
} HttpFailureKind;

typedef struct {
    HttpFailureKind kind;
    Diag diag;         // names the proxy if it failed, but never the server, which the caller knows
    StreamCause cause; // set if the connection itself failed, whether to the server or the proxy
    bool timed_out_connecting; // no proxy is used, and the server never accepted the connection
    bool reply_started;        // some bytes of the reply had arrived
    bool address_refused;      // the AddressGuard allowed none of the server's addresses
} HttpFailure;

// Limits the addresses at which a server may be. Each address is judged just before it is dialled,
// so no answer from DNS gets round that. A proxy resolves names itself, so behind one only an
// address that is written out, or a name under `localhost`, is judged. Other names count as public.
typedef struct {
    AddressClassSet allowed;
    AddressClass reached; // each dial that succeeds sets this
} AddressGuard;

typedef struct {
    Url server, proxy;
    Str server_name;
    SSL_CTX *server_tls, *proxy_tls; // each is needed only if that URL is https
    // If not NULL, receives the server's latest certificate chain as PEM, whether or not it was
    // trusted.
    Buf *server_chain;
    AddressGuard *guard; // may be NULL
} DialOptions;

// The stages of a dial, in order. The two proxy stages are skipped where they do not apply.
typedef enum {
    DIAL_LOOKING_UP,
    DIAL_CONNECTING, // to the proxy if there is one, else to the server
    DIAL_PROXY_HANDSHAKE,
    DIAL_OPENING_TUNNEL,
    DIAL_SERVER_HANDSHAKE,
} DialStage;

typedef struct Dial Dial;

// Receives either a stream, whose handler it must set, or a failure. The Dial must no longer be
// used.
typedef void DialDone(void *data, Stream *stream, const HttpFailure *failure);

// `options` must outlive the dial. `done` runs only from the loop. NULL if memory has run out.
MUST_USE Dial *dial_start(uv_loop_t *loop, const DialOptions *options, DialDone *done, void *data);
void dial_cancel(Dial *dial);

DialStage dial_current_stage(const Dial *dial);

// What the dial is waiting for, worded to complete "timed out while ...".
const char *dial_stage_text(const Dial *dial);
