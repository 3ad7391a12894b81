// net/cert.h: making and inspecting X.509 certificates, as PEM in memory.
//
// Results live in the arena. Times are seconds since 1970 and come from the caller, so nothing here
// reads a clock or a file. Safe on any thread.
#pragma once

#include "net/pem.h"

// A new certificate is valid from this long ago, for peers whose clocks are behind.
#define CERT_BACKDATE_SECONDS 3600

typedef struct {
    Str cert, key;
} CertPair;

// Both make a P-256 key. A leaf serves `names`, each a DNS name or an IP address, and ends no later
// than its CA.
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
    bool made_by_usher; // by its own account: for telling whose file it is, never for trust
} CertInfo;

typedef VEC(CertInfo) CertInfoVec;

// False if the arena is full.
MUST_USE bool cert_describe(Arena *arena, X509 *cert, CertInfo *info);

// Appends every certificate in `pem`, in order. Fails if there is none.
MUST_USE bool cert_inspect(Arena *arena, Pem pem, CertInfoVec *out, Diag *diag);

// Whether a subjectAltName covers a DNS name or an IP address, by Go's rules.
bool cert_covers(const CertInfo *cert, Str name);

// Whether it has used up two thirds of its life, or that life has not begun.
bool cert_needs_renewal(const CertInfo *cert, int64_t now);

// Fails unless `key` belongs to the first certificate of `cert`.
MUST_USE bool cert_check_pair(Pem cert, Pem key, Diag *diag);

// Fails, saying why, unless `chain` leads to one of `roots` and is fit for a server at that time.
// As in Go, any certificate may be a root, the leaf itself too. Names are left to cert_covers.
MUST_USE bool cert_verify(Pem chain, Pem roots, int64_t now, Diag *diag);

// The same whatever the dates.
MUST_USE bool cert_verify_signatures(Pem chain, Pem roots, Diag *diag);

// Marks the certificates that usher makes.
#define CERT_ORGANIZATION "usher.internal"
