// signature/sigstore/subject.h: whether what was signed is about the artifact.
#pragma once

#include "signature/sigstore/material.h"

// The artifact, known by its digest and perhaps by its content.
MUST_USE bool subject_message(Arena *arena, const SignedSubject *subject, Message *out, Diag *diag);

// Call this only once the signature is verified. Sets the payload, the predicate type and the
// annotations of *out.
MUST_USE bool subject_check(Arena *arena, const Material *material, const SignedSubject *subject,
                            Message *artifact, SignatureCheck *out, Diag *diag);
