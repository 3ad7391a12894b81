// cli/verify/flags.h: the flags of `usher verify` that say who must have signed, and what.
#pragma once

#include "cli/command.h"
#include "signature/claims.h"

extern const Flag verify_signer_flags[];
extern const Flag verify_claim_flags[];

// Fails if flags are missing or do not go together, or if a file cannot be read.
MUST_USE bool verify_flags_read_signer(const Args *args, SignerSpec *out, Diag *diag);

// Fails if one of those files is malformed, and so verifies nothing.
MUST_USE bool verify_flags_load_signer(const Args *args, const SignerSpec *spec, const Signer **out,
                                       Diag *diag);

MUST_USE bool verify_flags_read_claims(const Args *args, SignatureClaims *out, Diag *diag);
