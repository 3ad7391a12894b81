// controller/certs/rotation.h: what the Secret of certificates holds, and what it is to hold next.
//
// ca.key belongs to the first certificate of ca.crt. A rotation takes two writes: the first puts a
// new CA in front, and the second, once that is published, has it sign the leaf and drops the old.
// So the Secret's leaf is always one that the API server accepts. Pure; times are seconds.
#pragma once

#include "controller/certs/ca_bundle.h"
#include "controller/certs/tls_bundle.h"

typedef struct {
    Str host; // that the API server verifies
    int64_t leaf_lifetime, ca_lifetime;
    int64_t overlap; // how long an old CA stays published
} CertOptions;

// Less than these would leave no time between the steps of a renewal or a rotation.
#define CERT_MIN_LEAF_LIFETIME 6
#define CERT_MIN_CA_LIFETIME 15
#define CERT_MIN_OVERLAP 4

// How long a CA must have been published before its certificates are served.
int64_t secret_settling_time(const CertOptions *rules);

typedef struct {
    TlsBundle stored; // empty if there is no Secret
    TlsBundle held;   // the last good one that this replica saw, or empty
    bool wants_rotation;
    const Trust *trust;
    int64_t now;
} SecretState;

typedef struct {
    TlsBundle material;
    const char *change; // for the log; NULL if the Secret is right as it is
    bool is_repair;
    int64_t wake_at; // when to look again
} SecretStep;

MUST_USE bool secret_next(Arena *arena, const CertOptions *rules, const SecretState *state,
                          SecretStep *out, Diag *diag);
