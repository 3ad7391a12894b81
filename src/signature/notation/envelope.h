// signature/notation/envelope.h: reads Notation's two envelopes, JWS and COSE, into one form.
// Reading verifies nothing.
#pragma once

#include "signature/crypto/certificate.h"
#include "signature/verify.h"

// A chain of RSA certificates with a timestamp takes about 20 KiB.
#define MAX_ENVELOPE_BYTES (256 * KIB)

typedef struct {
    Str signed_bytes, signature;
    CertStack *chain; // not empty, and starts with the signer's certificate
    Str timestamp;    // an RFC 3161 token; may be empty

    // These are among the signed bytes.
    Str payload;
    Str algorithm; // as JWS names it, such as PS256
    bool has_expiry;
    Micros expiry;
} Envelope;

// Fails too if the envelope has a critical header or a signing scheme that usher cannot honour.
// *out lives in the arena, and may point into the signature.
MUST_USE bool envelope_read(Arena *arena, const Signature *signature, Envelope *out, Diag *diag);
