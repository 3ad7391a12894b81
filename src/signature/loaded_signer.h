// signature/loaded_signer.h: what signer_load makes of a spec, for the verifiers in this layer.
#pragma once

#include "signature/sigstore/identity.h"
#include "signature/sigstore/trusted_root.h"

struct Signer {
    SignerKind kind;
    // Completes "expected ...", as in "the key SHA256:1a2b3c4d" or "a@example.com, issued by URL".
    Str description;

    // The key that must have signed, or NULL if that is the key of the signature's certificate.
    EVP_PKEY *key;
    HashKind hash;     // HASH_NONE if it follows from the key
    X509 *certificate; // the one that `key` came from, if any

    // For Notation, `authorities` holds the store `ca`, and `timestamp_authorities` the store `tsa`
    // or nothing. Each store is one Authority.
    TrustedRoot trust;
    CertStack *intermediates; // untrusted; may be NULL
    IdentityPolicy identities;

    // The steps that Sigstore adds to the signature and the subject.
    bool needs_log, needs_timestamp, needs_chain, needs_sct;
};
