// cli/verify/artifact.h: the file, or the digest, that a bundle must be about.
#pragma once

#include "signature/verify.h"

// `operand` is a path, "-" for standard input, or sha256:HEX if no file has that name. A file may
// have any size: a regular one is mapped, and a pipe is kept in memory only up to a limit.
// *out lasts as long as `arena`.
MUST_USE bool artifact_read(Arena *arena, Str operand, SignedSubject *out, Diag *diag);
