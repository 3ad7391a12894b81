// signature/sigstore/sct.h: the signed certificate timestamps (SCTs) in a certificate, by which a
// certificate transparency log promises to publish it.
#pragma once

#include "signature/sigstore/trusted_root.h"

// Fails unless one SCT of the chain's first certificate is from one of the logs. The chain must
// have been verified.
MUST_USE bool sct_check(Arena *arena, const TrustedLogVec *logs, const CertStack *chain,
                        Diag *diag);
