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
#include "webhook/limits.h"
#include "webhook/listen.h"
#include "webhook/snapshot.h"
#include "webhook/view_source.h"

#include <openssl/ssl.h>

typedef struct Server Server;

typedef struct {
    size_t threads; // workers
    ServerLimits limits;
    AdmitOptions admit; // the route sets the phase
    bool needs_client_cert;
    ViewSource view;
    Dispatcher dispatcher; // all zero if there is none; otherwise `admit` above is not used
} ServerOptions;

// It only moves forward.
typedef enum {
    STAGE_SERVING,
    STAGE_LEAVING,  // not ready, and every reply closes its connection
    STAGE_DRAINING, // also no longer listening, and closing silent connections
    STAGE_STOPPED,  // open requests are dropped and the threads end
} Stage;

typedef enum {
    RELOAD_POLICIES,
    RELOAD_CERTIFICATE,
    RELOAD_KINDS,
} ReloadKind;

// NULL on failure. It needs policies and a certificate before it is started.
Server *server_new(const ServerOptions *options, Diag *diag);

const ServerLimits *server_limits(const Server *server);

// Both take a reference of their own. Open connections keep the certificate that they began with.
void server_set_policies(Server *server, Snapshot *snapshot);
void server_set_tls(Server *server, SSL_CTX *context, int64_t not_after);

// Takes over the sockets, also if it fails.
MUST_USE bool server_start(Server *server, const Listeners *listeners, Diag *diag);

// For the metrics.
void server_count_reload(Server *server, ReloadKind kind, bool succeeded);

void server_enter(Server *server, Stage stage);

// Listening sockets count too, so this is 0 only once the server has drained.
size_t server_open_sockets(const Server *server);

// Stops the threads and waits for them. NULL is allowed.
void server_free(Server *server);

// "policies" or "certificate".
const char *server_reload_name(ReloadKind kind);
