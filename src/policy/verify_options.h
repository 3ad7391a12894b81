// policy/verify_options.h: the map that `usher.verifyImage` takes, which names the signer and what
// it must have signed. The settings of a pack can make up such a map too.
#pragma once

#include "k8s/image.h"
#include "signature/claims.h"

typedef struct {
    SignerSpec signer;
    SignatureClaims claims;
    SignatureLocation location;
    bool allows_tag;
} VerifyOptions;

// An empty string stands for an option that is not given. This parses no key: see signer_load.
// *out points into `map`, and a failure has no span.
MUST_USE bool verify_options_read(Arena *arena, Value map, VerifyOptions *out, Diag *diag);
