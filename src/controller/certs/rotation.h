// controller/certs/rotation.h: decides what usher's own TLS Secret should hold next: whether to
// create, repair or renew the certificate, or to rotate the CA.
//
// A CA rotation takes two writes of the Secret. The first puts a new CA in front of the old one in
// ca.crt. The second comes once the webhook configurations have published the new CA: it replaces
// the certificate with one that the new CA has signed, and drops the old CA. So the API server
// accepts the Secret's certificate at every moment.
//
// Pure; results live in the arena. Times are seconds since 1970.
#pragma once

#include "controller/certs/tls_bundle.h"
#include "controller/configuration.h"

// How long a CA must have been published before a certificate that it has signed is served.
int64_t rotation_propagation_time(const CertOptions *options);

// Whether the Secret has been deleted or damaged, and `last_good` can be put back.
bool rotation_needs_repair(TlsBundle stored, TlsBundle last_good);

typedef struct {
    TlsBundle stored;    // empty if there is no Secret
    TlsBundle last_good; // the last usable bundle that this replica saw, or empty
    bool wants_new_ca;   // the Secret has USHER_ROTATE_ANNOTATION
    const WebhookConfiguration *configurations; // both
    int64_t now;
} RotationInput;

typedef struct {
    TlsBundle bundle;
    const char *change; // for the log; NULL if the Secret needs no change
    bool is_repair;
    int64_t wake_at; // when to decide again
} RotationStep;

MUST_USE bool rotation_next(Arena *arena, const CertOptions *options, const RotationInput *input,
                            RotationStep *out, Diag *diag);
