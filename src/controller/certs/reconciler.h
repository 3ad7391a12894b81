// controller/certs/reconciler.h: keeps usher's TLS Secret up to date, or follows the user's Secret,
// and gives the server the certificate to present.
//
// A pass reads the webhook configurations, which say what CAs the API server trusts, and then the
// Secret. It never writes the configurations: the registration reconciler asks it which CAs to
// publish there. The server changes to a new certificate only once its CA has been published.
#pragma once

#include "controller/certs/rotation.h"
#include "controller/repair_limiter.h"

// A bundle that outlives a pass.
typedef struct {
    Arena arena;
    TlsBundle bundle;
} OwnedTlsBundle;

typedef struct {
    Controller controller;
    Controller *registration; // is enqueued when the CAs to publish may have changed

    OwnedTlsBundle accepted; // the last usable contents of the Secret
    OwnedTlsBundle served;   // what the server presents; lags `accepted` until the CA is published
    bool cannot_set_owners;
    bool has_seen_damage; // the last pass found that the Secret needs a repair
    RepairLimiter repairs;
    LoggedProblem secret_problem;
    atomic_bool is_ready; // the API server has trusted the served certificate at some time

    struct {
        KubeFetched fetched[ADMISSION_PHASE_COUNT], secret;
        WebhookConfiguration configurations[ADMISSION_PHASE_COUNT];
        RotationStep step;
        KubeReply write_reply;
    } pass;
} CertReconciler;

// Also gives the server a placeholder certificate that nobody trusts.
MUST_USE bool cert_reconciler_open(CertReconciler *self, const ControllerContext *context,
                                   Controller *registration, Diag *diag);
void cert_reconciler_close(CertReconciler *self);

// Gives the server its certificate again, which makes it read the file of the clients' CA again.
MUST_USE bool cert_reconciler_reload(const CertReconciler *self, Diag *diag);

KubeTarget cert_reconciler_secret(const ControllerContext *context);

// The CAs that the webhook configurations must publish, as PEM. Empty until a pass has found a
// usable Secret. The caller passes the Secret, or absent, as it has read it after the
// configurations, because what this reconciler last read may be older than those.
Str cert_reconciler_required_cas(const CertReconciler *self, Arena *arena, Value secret);
