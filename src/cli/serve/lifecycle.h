// cli/serve/lifecycle.h: start-up, reloading, signals and shutdown of `usher serve`.
//
// The calling thread becomes the control thread, and runs an event loop of its own. That thread
// answers no request, so reading files and compiling policies there delays no review.
#pragma once

#include "controller/manager.h"
#include "kube/config/config.h"
#include "webhook/tls/serving_cert.h"

typedef struct {
    PolicyFiles policies;
    const KubeConfig *cluster; // may be NULL
    // Without --register it has no name, and only its namespace and overlay count, for --adopt.
    ManagerOptions manager;
    ServingCertOptions tls;
    AdmitOptions admit;
    ListenOptions listen;
    WebhookServerOptions server;
    uint64_t shutdown_delay_millis;
    bool logs_decisions, writes_decision_events;
    // Tells the user why the server cannot start. It is a callback because the source text that the
    // Diag points at is freed before serve_run returns.
    void (*report)(const Diag *diag);
} ServeOptions;

// Serves until SIGTERM or SIGINT. Returns false, after calling `report`, if it could not start.
MUST_USE bool serve_run(const ServeOptions *options);
