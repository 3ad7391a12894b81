// cli/verify/output.h: what `usher verify` prints.
#pragma once

#include "signature/claims.h"

typedef struct {
    Str subject;    // the image or the artifact, as it was given
    Str repository; // the image's; empty for an artifact
    Str digest;     // empty if the work ended before that was known
    SignatureClaims claims;
    SignatureCheckVec checks;
    Str unfetched;
    ClaimsResult result;
} Verification;

void verify_write_text(Buf *out, Arena *arena, const Verification *verification);
void verify_write_json(Buf *out, Arena *arena, const Verification *verification);

// The payload of each signature that meets the claims, one on a line, with the newest last.
void verify_write_payloads(Buf *out, Arena *arena, const Verification *verification);
