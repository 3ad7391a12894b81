// signature/sigstore/log.h: whether a trusted Rekor log, of version 1 or 2, holds a signature.
#pragma once

#include "signature/sigstore/log_body.h"
#include "signature/sigstore/trusted_root.h"

// Fails unless one of the material's entries is valid, and appends to *promised the time of each
// valid entry that has a promise. An entry without a promise has no time of its own, so the log's
// key must have been in use at each of the verified `timestamps`.
MUST_USE bool log_check(Arena *arena, const TrustedLogVec *logs, const LoggedSignature *logged,
                        const MicrosVec *timestamps, MicrosVec *promised, Diag *diag);
