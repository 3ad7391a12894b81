// net/client.h: an HTTP/1.1 client for one server, on a libuv loop, with kept-alive connections.
//
// When one of several servers behind an address hangs, its connections stay open but go silent,
// those in the pool too. So a call that times out closes the idle connections. With
// `load_balanced`, a call also opens another connection after each second of silence, up to four in
// all, while it is still connecting or if it `expects_quick_reply` on a reused connection. The
// earlier connections stay open and the first reply wins, so a server that is only slow gets at
// most one extra request, and answers no later for it.
//
// A client and its calls belong to the loop's thread. Handlers run only from the loop, never from
// inside one of these functions, and may themselves call any of them.
#pragma once

#include "net/client_dial.h"
#include "net/http.h"

// The most calls in flight at once. Further calls are queued, and their timeouts include the time
// in the queue.
#define HTTP_CLIENT_MAX_CALLS 64

typedef struct HttpClient HttpClient;
typedef struct HttpCall HttpCall;

typedef struct {
    Url server;      // its path is not used
    Url proxy;       // has no scheme if there is no proxy
    Str server_name; // the name for SNI and verification, if not the server's host
    TlsClientOptions tls;
    Buf *server_chain;  // see DialOptions
    bool load_balanced; // a new connection may reach another server
    // If not NULL, this is used in place of `tls`, for an HTTPS proxy too.
    SSL_CTX *shared_tls;
    AddressGuard *guard; // see DialOptions
} HttpClientOptions;

typedef struct {
    const char *method;
    Str target;  // the path and query, escaped
    Str headers; // whole lines, without Host and Content-Length
    Str body;
    uint64_t timeout_ms;      // for the whole call, from now until the end of the reply
    bool repeatable;          // may be retried if a kept-alive connection turns out to be dead
    bool expects_quick_reply; // has no effect unless the request is `repeatable`
    bool long_lived;          // does not count towards HTTP_CLIENT_MAX_CALLS
} HttpRequest;

typedef struct {
    void (*head)(void *data, const HttpHead *head);
    void (*body)(void *data, Str piece);
    // Always the last handler to run, and the HttpCall must no longer be used. `failure` is NULL if
    // the whole reply was received.
    void (*end)(void *data, const HttpFailure *failure);
} HttpHandlers;

// What `options` points at must outlive the client. Connects to nothing yet.
MUST_USE bool http_client_open(uv_loop_t *loop, const HttpClientOptions *options, HttpClient **out,
                               Diag *diag);

// Cancels all calls. The loop must run once more afterwards.
void http_client_close(HttpClient *client);

// Makes the next calls open new connections. Calls in flight keep theirs.
void http_client_close_idle(HttpClient *client);

// Replaces the CAs and the client certificate for later calls, which therefore use new connections.
// A failure changes nothing. The client keeps no pointer into `tls`.
MUST_USE bool http_client_set_tls(HttpClient *client, const TlsClientOptions *tls, Diag *diag);

// Copies the request, but not `handlers`. NULL if memory has run out.
MUST_USE HttpCall *http_client_send(HttpClient *client, const HttpRequest *request,
                                    const HttpHandlers *handlers, void *data);

// Cancels a call. None of its handlers runs afterwards.
void http_call_cancel(HttpCall *call);
