// signature/signer.h: whose signature is wanted, and which authorities are trusted to vouch for it.
#pragma once

#include "base/diag.h"
#include "data/scalar/digest.h"
#include "data/value.h"

typedef enum {
    SIGNER_KEY,         // Sigstore, by a public key
    SIGNER_KEYLESS,     // Sigstore, by a certificate of Fulcio's that has one of the identities
    SIGNER_CERTIFICATE, // Sigstore, by a certificate of the user's own, or one from the user's CA
    SIGNER_NOTATION,
} SignerKind;

// The subject and the issuer each need an exact value or a pattern. A pattern has Go's syntax, and
// is not anchored.
typedef struct {
    Str subject, subject_pattern, issuer, issuer_pattern;
} SignerIdentity;

typedef VEC(SignerIdentity) SignerIdentityVec;

// A signer as the user wrote it, with keys and certificates as PEM. What is not given is empty.
typedef struct {
    SignerKind kind;

    Str key;
    Str hash_algorithm; // sha224, sha256, sha384 or sha512; by default it follows from the key

    SignerIdentityVec identities; // any one may match
    // A map from the name of a Fulcio extension, such as sourceRepositoryURI, to the value that the
    // certificate must have.
    Value extensions;

    Str certificate, chain; // for SIGNER_CERTIFICATE: either or both
    Str roots;              // in place of Fulcio's; for Notation, the store `ca`
    Str timestamp_chain;    // requires a timestamp; for Notation, the store `tsa`

    Str trusted_root;        // the text of a trusted_root.json; by default the public instance's
    Str log_key, ct_log_key; // in place of the trusted root's logs
    bool ignores_log, ignores_sct;
} SignerSpec;

// Two specs have the same digest exactly if they are equal. False if the arena is full.
MUST_USE bool signer_spec_digest(Arena *scratch, const SignerSpec *spec, Sha256 *out);

// *out points at nothing outside `arena`. False if that is full.
MUST_USE bool signer_spec_copy(Arena *arena, const SignerSpec *spec, SignerSpec *out);

// A spec with its keys, certificates and patterns parsed. It is immutable.
typedef struct Signer Signer;

// Fails, with no span, if a part is malformed, if a needed part is missing, or if a part is given
// that this kind of signer would not use. *out points into `spec`'s texts, and its OpenSSL objects
// are freed with the arena.
MUST_USE bool signer_load(Arena *arena, const SignerSpec *spec, const Signer **out, Diag *diag);
