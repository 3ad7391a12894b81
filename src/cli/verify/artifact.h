// cli/verify/artifact.h: the file, or the digest, that a bundle must be about.
#pragma once

#include "signature/verify.h"

// `operand` is a path, "-" for standard input, or sha256:HEX if no file has that name. A file may
// have any size, and is never held in memory whole. *out lasts as long as `arena`.
MUST_USE bool artifact_read(Arena *arena, Str operand, SignedSubject *out, Diag *diag);
