// cli/serve/lifecycle.h: the life of `usher serve`: starting, reloading, signals and shutting down.
//
// It runs on the caller's thread, with an event loop of its own. It answers no request, so it may
// take its time over files and compiling.
#pragma once

#include "controller/manager.h"
#include "kube/config/config.h"
#include "webhook/tls/serving_cert.h"

typedef struct {
    PolicyFiles policies;
    const KubeConfig *cluster;     // may be NULL
    const ManagerOptions *replica; // if set, policies and certificate come from that cluster
    ServingCertOptions credentials;
    AdmitOptions admit;
    ListenOptions listen;
    WebhookServerOptions server;
    uint64_t shutdown_delay_millis;
    // Tells the user why the server cannot start, while the text that the Diag points at exists.
    void (*report)(const Diag *diag);
} ServeOptions;

// Serves until SIGTERM or SIGINT. False, after a report, if it could not start.
MUST_USE bool serve_run(const ServeOptions *options);
