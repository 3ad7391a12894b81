// net/client_dial.h: makes one connection that is ready for a request: looks the name up, tries
// each address, passes through an HTTP, HTTPS or SOCKS5 proxy, and shakes hands.
// It has no overall deadline: its owner cancels it.
#pragma once

#include "net/stream.h"
#include "net/url.h"

typedef enum {
    HTTP_FAILED_LOOKUP,
    HTTP_FAILED_CONNECT,
    HTTP_FAILED_PROXY,
    HTTP_FAILED_TLS,
    HTTP_FAILED_TIMEOUT,
    HTTP_FAILED_BROKEN, // the connection ended before the reply did
    HTTP_FAILED_REPLY,  // what came is not HTTP
} HttpFailureKind;

typedef struct {
    HttpFailureKind kind;
    Diag diag; // names the proxy if that is the place, but never the server: the caller knows it
} HttpFailure;

typedef struct {
    Url server, proxy;
    Str server_name;
    SSL_CTX *server_tls, *proxy_tls; // each only for https
    Buf *server_chain; // may be NULL; gets the PEM that the server last showed, trusted or not
} DialOptions;

typedef struct Dial Dial;

// Given a stream, whose handler it must set, or else a failure. The dial is gone by then.
typedef void DialDone(void *data, Stream *stream, const HttpFailure *failure);

// `route` must outlive the dial. `done` runs only from the loop. NULL if memory has run out.
MUST_USE Dial *dial_start(uv_loop_t *loop, const DialOptions *route, DialDone *done, void *data);
void dial_cancel(Dial *dial);

// What it is waiting for, to end "timed out while ...".
const char *dial_stage(const Dial *dial);

// Appends a Proxy-Authorization line, if the proxy's URL has a user.
void dial_add_proxy_authorization(Buf *out, const Url *proxy);
