// signature/sigstore/log_body.h: whether a log entry is about the signature that is being verified.
// Anybody can copy a genuine entry, so one that records something else proves nothing.
#pragma once

#include "signature/sigstore/material.h"

// A signature that has been verified.
typedef struct {
    const Material *material;
    Message *message; // what the signature covers
    // The signer's own key. If this is NULL, the material's certificate verified the signature.
    const EVP_PKEY *key;
} LoggedSignature;

// Checks the hash, the signature, and the certificate or key in the entry's body. Sets
// *is_rekor_v2 from the body's kind.
MUST_USE bool log_body_check(Arena *arena, const LogEntry *entry, const LoggedSignature *logged,
                             bool *is_rekor_v2, Diag *diag);
