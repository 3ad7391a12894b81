// signature/crypto/authority.h: a trusted issuer of certificates or timestamps, and whether a
// certificate chained to it at given times. An authority is immutable, so threads may share it.
#pragma once

#include "signature/crypto/certificate.h"

// The most certificates in a PEM text of roots. The web's whole list has about 150.
#define MAX_AUTHORITY_CERTIFICATES 256

typedef struct {
    CertStack *certificates; // all that were given
    CertStack *anchors;      // those of them at which a chain may end
    // Every chain must include this certificate, unless it is NULL. Otherwise a retired
    // intermediate would stay valid through a later authority that has the same root.
    X509 *required;
    Period valid_for;
} Authority;

typedef VEC(Authority) AuthorityVec;

// For a chain that is not empty and has its root last. False if memory has run out.
MUST_USE bool authority_from_chain(Arena *arena, CertStack *chain, Period valid_for,
                                   Authority *out);

// For certificates in any order. Each one that no other has issued is an anchor.
MUST_USE bool authority_from_pem(Arena *arena, Pem pem, Authority *out, Diag *diag);

typedef struct {
    X509 *leaf;
    const CertStack *untrusted; // may complete the chain, but never ends it; may be NULL
    MicrosVec times;            // not empty; the chain must be valid at every one
    uint32_t usage;             // an XKU_ flag, which no issuer's extended key usage may exclude
} ChainQuery;

typedef enum {
    CHAIN_UNRELATED, // the certificate is not from this authority
    CHAIN_REFUSED,   // it is, but the chain breaks a rule
    CHAIN_VALID,
} ChainOutcome;

// *chain starts with the leaf and ends with an anchor. The leaf's own usages are not checked.
MUST_USE ChainOutcome authority_verify(Arena *arena, const Authority *authority,
                                       const ChainQuery *query, CertStack **chain, Diag *diag);
