// controller/manager.h: one replica of an installation, as `serve --register` runs it. It takes
// its policies from ConfigMaps and its certificate from a Secret, and keeps the two webhook
// configurations in step with both.
//
// There is no leader. Watches only say when to look. Each round reads the configurations first and
// the ConfigMaps and the Secret after them, all from the API server itself, and then writes on
// condition that the configurations have not changed. So what it writes is never older than what it
// replaces, however far its watches lag.
//
// It belongs to the controlling thread, whose loop it runs on.
#pragma once

#include "controller/certs/rotation.h"
#include "webhook/server.h"

typedef struct Manager Manager;

// The strings must outlive the replica.
typedef struct {
    Str name, namespace_name;
    Str url;         // under which the API server is to call it; if empty, the Service
    Str cert_secret; // the user's; if empty, it keeps NAME-tls
    Str client_ca_path;
    CertOptions certs;
} ManagerOptions;

// *out lives in `arena`, which must last until the loop has run again after manager_close.
MUST_USE bool manager_open(Arena *arena, KubeClient *client, ControlQueue *queue,
                           FactResolver *facts, const ManagerOptions *options, Manager **out,
                           Diag *diag);

// For the options of the server that manager_start is then given.
WebhookComponent manager_component(Manager *replica);

// Gives the server what it needs to start: no policies, and a certificate that nobody trusts, so
// that its health can be seen. It is not ready until the real ones have come.
MUST_USE bool manager_start(Manager *replica, WebhookServer *server, Diag *diag);

// Reads the file of the clients' CA again.
MUST_USE bool manager_reload_tls(Manager *replica, Diag *diag);

// From now on it only reads, so that it cannot undo an uninstall or its successor's work.
void manager_stop_writing(Manager *replica);

// After the server has been freed, and before the source is closed. NULL is allowed.
void manager_close(Manager *replica);
