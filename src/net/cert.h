// net/cert.h: making and inspecting X.509 certificates, as PEM in memory.
//
// Results live in the arena. Times are seconds since 1970 and come from the caller, so nothing here
// reads a clock or a file. Safe on any thread.
#pragma once

#include "data/pem.h"

// A new certificate is backdated by this much, for peers whose clocks are behind.
#define CERT_BACKDATE_SECONDS 3600

typedef struct {
    Str cert, key;
} CertPair;

// Both functions generate a P-256 key. cert_issue makes a serving certificate for `names`, each a
// DNS name or an IP address, that expires no later than its CA.
MUST_USE bool cert_make_ca(Arena *arena, int64_t now, int64_t lifetime, CertPair *out, Diag *diag);
MUST_USE bool cert_issue(Arena *arena, CertPair ca, const StrVec *names, int64_t now,
                         int64_t lifetime, CertPair *out, Diag *diag);

// Fails unless `name` is an IP address or a DNS name, whose first label may be "*".
MUST_USE bool cert_check_name(Str name, Diag *diag);

typedef struct {
    Str pem;             // this certificate alone
    Str subject, issuer; // "CN=localhost,O=usher"
    Str common_name;
    Str fingerprint; // SHA-256, in lower-case hex
    int64_t not_before, not_after;
    StrVec dns_names, ips; // from subjectAltName
    bool is_ca;
    bool made_by_usher; // according to its subject; identifies usher's files, but proves nothing
} CertInfo;

typedef VEC(CertInfo) CertInfoVec;

// Fills in *info from an OpenSSL certificate. Returns false if the arena is full.
MUST_USE bool cert_describe(Arena *arena, X509 *cert, CertInfo *info);

// Appends every certificate in `pem`, in order. Fails if there is none.
MUST_USE bool cert_inspect(Arena *arena, Pem pem, CertInfoVec *out, Diag *diag);

// Whether a subjectAltName covers a DNS name or an IP address, by Go's rules.
bool cert_covers(const CertInfo *cert, Str name);

// Whether two thirds of the certificate's lifetime have passed, or it is not yet valid.
bool cert_needs_renewal(const CertInfo *cert, int64_t now);

// Fails unless `key` belongs to the first certificate of `cert`.
MUST_USE bool cert_check_pair(Pem cert, Pem key, Diag *diag);

// Fails, with the reason, unless `chain` leads to one of `roots` and is valid for a server at the
// time `now`. As in Go, any certificate may be a root, even the leaf. Names are not checked: use
// cert_covers.
MUST_USE bool cert_verify(Pem chain, Pem roots, int64_t now, Diag *diag);

// Like cert_verify, but ignores the validity dates.
MUST_USE bool cert_verify_signatures(Pem chain, Pem roots, Diag *diag);

// The subject's organization in every certificate that usher makes.
#define CERT_ORGANIZATION "usher.internal"
