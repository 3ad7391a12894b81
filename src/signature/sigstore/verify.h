// signature/sigstore/verify.h: the steps of verifying a bundle, or a layer of cosign's legacy
// layout.
#pragma once

#include "signature/verify.h"

// Sets out->step as it goes, so that a failure leaves the step that failed, with its reason in
// `diag`. *out lives in the arena. No outcome counts if the arena is then exhausted.
MUST_USE bool sigstore_verify(Arena *arena, const Signer *signer, const Signature *signature,
                              const SignedSubject *subject, int64_t now, SignatureCheck *out,
                              Diag *diag);
