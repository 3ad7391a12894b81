// controller/certs/tls_bundle.h: the contents of usher's TLS Secret: a certificate, its key and its
// CA. Pure; results live in the arena, which the caller checks. Times are seconds since 1970.
#pragma once

#include "data/value.h"
#include "net/cert.h"

// All four are PEM. `ca_key` is the key of the first certificate in `ca`. A user's Secret lacks it.
typedef struct {
    Str cert, key, ca, ca_key;
} TlsBundle;

// The flags for usher's own certificates. Durations are in seconds.
typedef struct {
    Str host; // the name that the API server verifies
    int64_t leaf_lifetime, ca_lifetime;
    int64_t overlap; // how long a replaced CA stays published
} CertOptions;

// Shorter durations would leave no time between the steps of a renewal or a rotation.
#define CERT_MIN_LEAF_LIFETIME 6
#define CERT_MIN_CA_LIFETIME 15
#define CERT_MIN_OVERLAP 4

// A key that is missing, or is not base64, gives an empty member.
TlsBundle tls_bundle_read(Arena *arena, Value secret);
Value tls_bundle_secret_data(Arena *arena, TlsBundle bundle);
TlsBundle tls_bundle_copy(Arena *arena, TlsBundle bundle);

// Fails, and says why, unless an API server that trusts the CA would accept the certificate now.
MUST_USE bool tls_bundle_check(Arena *arena, TlsBundle bundle, Str host, int64_t now, Diag *diag);

// Whether all four parts are there and belong together, whatever their dates.
bool tls_bundle_is_intact(TlsBundle bundle);
bool tls_bundle_has_ca_key(TlsBundle bundle);

// The first certificate in a PEM text, or all zero if there is none.
CertInfo tls_first_cert(Arena *arena, Str pem);
