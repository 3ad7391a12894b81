// controller/manager.h: starts and stops the controllers of `usher serve --register`, which make
// the process one replica of an installation. Start reading here, then controller/controller.h.
//
//   registration/   loads the policies (policies/), and writes the two webhook configurations
//   certs/          keeps the TLS Secret, and gives the server its certificate
//   permissions/    reports the RBAC permissions that the policies need and usher lacks
//
// There is no leader election: every replica runs every controller. That is safe because informers
// only say when to reconcile, and no reconciler reads their caches. A pass reads the webhook
// configurations first, and the policies and the Secret after them, all from the API server. It
// then writes with the resourceVersion that it has read as a precondition. So what a replica writes
// is never older than what it replaces, however far its watches lag.
//
// The controllers run side by side, so each waits for stored state and not for the other. certs/
// serves a new certificate only once the configurations show its CA, and registration/ writes
// nothing until certs/ has a CA to publish.
//
// The manager belongs to the control thread, and runs on that thread's loop.
#pragma once

#include "controller/certs/tls_bundle.h"
#include "facts/resolver.h"
#include "source/usher_config.h"
#include "webhook/server.h"

typedef struct Manager Manager;

// The strings must outlive the manager.
typedef struct {
    Str name, namespace_name; // of the installation
    Str url;                  // at which the API server calls usher; if empty, it calls the Service
    Str cert_secret;          // the user's own Secret; if empty, usher keeps the Secret NAME-tls
    Str client_ca_path;
    CertOptions certs;
    UsherConfigOverlay overlay; // what flags lay over NAME-config
} ManagerOptions;

// What the controllers share with the webhook server.
typedef struct {
    KubeClient *client;
    ControlQueue *queue;
    FactResolver *facts;
    ImageResolver *images;
} ManagerServices;

// NULL if the arena is full. The arena must last until the loop has run after manager_close.
MUST_USE Manager *manager_new(Arena *arena, const ManagerOptions *options,
                              ManagerServices services);

// The manager's readiness check and metrics, for the options of the server.
WebhookComponent manager_component(Manager *manager);

// Starts the controllers. It also gives the server an empty set of policies and a placeholder
// certificate, so that the server can start and answer health checks. The server is not ready until
// the real policies and certificate have been loaded.
MUST_USE bool manager_start(Manager *manager, WebhookServer *server, Diag *diag);

// Reads the file of the clients' CA again.
MUST_USE bool manager_reload_tls(Manager *manager, Diag *diag);

// For a replica that is shutting down, which must not undo an uninstall or its successor's work.
void manager_stop_writing(Manager *manager);

// Call it after the server is freed and the control queue is closed, and before the other services
// are closed. NULL is allowed.
void manager_close(Manager *manager);
