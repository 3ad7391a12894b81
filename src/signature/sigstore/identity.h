// signature/sigstore/identity.h: to whom Fulcio issued a certificate, and whether that is the
// signer who is wanted.
#pragma once

#include "cel/lib/regex/engine.h"
#include "signature/crypto/certificate.h"
#include "signature/signer.h"

// A text must meet each part that is given, and one always is.
typedef struct {
    Str exact;
    const Regex *pattern;
} TextRule;

typedef struct {
    TextRule subject, issuer;
} IdentityRule;

typedef struct {
    unsigned number; // the last of its object identifier
    Str value;
} ExtensionRule;

typedef struct {
    VEC(IdentityRule) identities;  // any one must match
    VEC(ExtensionRule) extensions; // all must match
    Str description;               // of the identities, as in Signer.description
} IdentityPolicy;

// Fails on an identity that would match anybody because a field is empty, and on an unknown
// extension.
MUST_USE bool identity_policy_load(Arena *arena, const SignerSpec *spec, IdentityPolicy *out,
                                   Diag *diag);

// Sets *signed_by to "SUBJECT, issued by ISSUER". The certificate must have been verified.
MUST_USE bool identity_check(Arena *arena, const IdentityPolicy *policy, const X509 *certificate,
                             Str *signed_by, Diag *diag);

// For messages: the identity in a certificate, or else "the certificate of NAME".
Str identity_describe(Arena *arena, const X509 *certificate);
