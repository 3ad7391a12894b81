// signature/notation/verify.h: the steps of verifying a signature of Notation's, at its level
// `strict`, for any identity, and without revocation.
#pragma once

#include "signature/verify.h"

// As sigstore_verify, in signature/sigstore/verify.h.
MUST_USE bool notation_verify(Arena *arena, const Signer *signer, const Signature *signature,
                              const SignedSubject *subject, int64_t now, SignatureCheck *out,
                              Diag *diag);
