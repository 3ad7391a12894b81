// webhook/server.h: the HTTPS server. It knows nothing of where policies come from: it passes each
// AdmissionReview to a handler (webhook/handler.h).
//
// One thread, the acceptor, accepts connections, does their TLS handshakes, and answers health
// checks and metrics. When a connection sends its first review, the acceptor hands it over for good
// to the worker thread that has the fewest connections. So a costly review never holds up a kubelet
// probe, and a handshake never holds up a review.
//
// A review passes through http/connection.c (reading and timeouts), http/request.c (routing and
// framing) and review.c (parsing, the handler, and the reply).
//
// Only the control thread may call the functions below.
#pragma once

#include "facts/images/resolver.h"
#include "facts/resolver.h"
#include "webhook/decisions/recorder.h"
#include "webhook/handler.h"
#include "webhook/http/listen.h"
#include "webhook/limits.h"

#include <openssl/ssl.h>

typedef struct WebhookServer WebhookServer;

// Another part of the process, which has a check of /readyz and metrics of its own. Any thread may
// call these.
typedef struct {
    const char *name; // of the check; NULL if there is no such part
    void *self;
    const char *(*problem)(void *self); // why it is not ready, as a constant, or NULL
    void (*add_metrics)(void *self, Buf *out);
    bool (*is_stuck)(void *self); // fails the check `threads`; may be NULL
} WebhookComponent;

typedef struct {
    size_t threads; // the number of workers; with none, it serves only health checks and metrics
    WebhookLimits limits;
    bool needs_client_cert;
    bool has_groups; // the handlers take paths of the form /validate/GROUP
    // The resolver needs a reader for each worker and one for the acceptor. If it is NULL, policies
    // see only the objects that were loaded with them.
    FactResolver *facts;
    ImageResolver *images; // may be NULL
    WebhookComponent component;
    DecisionRecorder decisions;
} WebhookServerOptions;

// The server goes through these states in order.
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

// NULL on failure. Give the server a handler and a certificate before starting it.
WebhookServer *webhook_server_new(const WebhookServerOptions *options, Diag *diag);

const WebhookLimits *webhook_server_limits(const WebhookServer *server);

// Each takes its own reference. Open connections keep the certificate that they began with.
void webhook_server_set_handler(WebhookServer *server, WebhookHandler *handler);
void webhook_server_set_tls(WebhookServer *server, SSL_CTX *context, int64_t not_after);

// Takes over the sockets, also if it fails.
MUST_USE bool webhook_server_start(WebhookServer *server, const Listeners *listeners, Diag *diag);

// Records an attempt to reload, for the metrics.
void webhook_server_count_reload(WebhookServer *server, WebhookReloadKind kind, bool succeeded);

void webhook_server_set_state(WebhookServer *server, WebhookServerState state);

// While this is on, every reply closes its connection. The API server keeps its connections to a
// pod that is not ready, so only that makes it turn to another replica.
void webhook_server_close_connections(WebhookServer *server, bool is_on);

// Listening sockets count too, so this is 0 only once the server has drained.
size_t webhook_server_open_sockets(const WebhookServer *server);

// Stops the threads and waits for them. NULL is allowed.
void webhook_server_free(WebhookServer *server);

// "policies" or "certificate".
const char *webhook_reload_name(WebhookReloadKind kind);
