// webhook/server.h: the threads that answer on the port.
//
// One thread, the door, accepts connections, shakes hands, and answers health checks and metrics.
// When a connection sends its first review, the door passes it for good to the worker that has the
// fewest. So a costly review never holds up a probe, and a handshake never holds up a review.
//
// The calls below belong to the one thread that controls the server.
#pragma once

#include "policy/admit.h"
#include "webhook/dispatcher.h"
#include "webhook/http/listen.h"
#include "webhook/limits.h"
#include "webhook/snapshot.h"
#include "webhook/view_source.h"

#include <openssl/ssl.h>

typedef struct WebhookServer WebhookServer;

typedef struct {
    size_t threads; // workers
    WebhookLimits limits;
    AdmitOptions admit; // the route sets the phase
    bool needs_client_cert;
    ViewSource view;
    Dispatcher dispatcher; // all zero if there is none; otherwise `admit` above is not used
} WebhookServerOptions;

// It only moves forward.
typedef enum {
    WEBHOOK_SERVING,
    WEBHOOK_TERMINATING, // not ready, and every reply closes its connection
    WEBHOOK_DRAINING,    // also no longer listening, and closing silent connections
    WEBHOOK_STOPPED,     // open requests are dropped and the threads end
} WebhookServerState;

typedef enum {
    RELOAD_POLICIES,
    RELOAD_CERTIFICATE,
    RELOAD_KINDS,
} WebhookReloadKind;

// NULL on failure. It needs policies and a certificate before it is started.
WebhookServer *webhook_server_new(const WebhookServerOptions *options, Diag *diag);

const WebhookLimits *webhook_server_limits(const WebhookServer *server);

// Both take a reference of their own. Open connections keep the certificate that they began with.
void server_set_policies(WebhookServer *server, Snapshot *snapshot);
void webhook_server_set_tls(WebhookServer *server, SSL_CTX *context, int64_t not_after);

// Takes over the sockets, also if it fails.
MUST_USE bool webhook_server_start(WebhookServer *server, const Listeners *listeners, Diag *diag);

// For the metrics.
void webhook_server_count_reload(WebhookServer *server, WebhookReloadKind kind, bool succeeded);

void webhook_server_set_state(WebhookServer *server, WebhookServerState state);

// Listening sockets count too, so this is 0 only once the server has drained.
size_t webhook_server_open_sockets(const WebhookServer *server);

// Stops the threads and waits for them. NULL is allowed.
void webhook_server_free(WebhookServer *server);

// "policies" or "certificate".
const char *webhook_reload_name(WebhookReloadKind kind);
