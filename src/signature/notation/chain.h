// signature/notation/chain.h: Notation's rules for the certificates that come with a signature.
// They are stricter than those of X.509, and the chain is given whole, so none has to be built.
#pragma once

#include "signature/crypto/certificate.h"

// Checks all but the dates. One certificate of the chain, which is not empty, must be `trusted`.
MUST_USE bool notation_chain_check(Arena *arena, const CertStack *chain, const CertStack *trusted,
                                   Diag *diag);
