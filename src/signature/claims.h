// signature/claims.h: whether an image's signatures, each already checked, say what is required.
// This does no cryptography, so it can run again for each request over checks from a cache.
#pragma once

#include "signature/verify.h"

typedef struct {
    // If this is not empty, an attestation of this type is required: a URI, or one of cosign's
    // short names. Otherwise any bundle, legacy signature or Notation signature will do.
    Str predicate_type;
    Value annotations; // a map of strings that one signature must all have; may be absent
} SignatureClaims;

typedef enum {
    CLAIMS_UNKNOWN, // no signature meets the claims, but not all could be fetched
    CLAIMS_UNMET,
    CLAIMS_MET,
} ClaimsOutcome;

typedef struct {
    ClaimsOutcome outcome;
    const SignatureCheck *match; // the last that meets the claims, or NULL
    // Unless they are met: on one line, what was found and which step failed, or why that is not
    // known. It does not name the image.
    Str reason;
} ClaimsResult;

// `unfetched` says why some signatures could not be fetched, and is empty if all were.
ClaimsResult claims_check(Arena *arena, const SignatureCheckVec *checks, Str unfetched,
                          const SignatureClaims *claims);
