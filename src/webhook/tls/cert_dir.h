// webhook/tls/cert_dir.h: a folder in which usher keeps its self-made serving certificate.
//
// It holds tls.crt and tls.key, ca.crt for clients, and ca.key, so that a new certificate verifies
// against the CA that clients already have. A file that usher did not make is never replaced.
// Several servers may share a folder.
#pragma once

#include "net/cert.h"

#define CERT_DIR_CA_DAYS 3650
#define CERT_DIR_LEAF_DAYS 365

// $XDG_STATE_HOME/usher, or ~/.local/state/usher.
MUST_USE bool cert_dir_default(Arena *arena, Str *out, Diag *diag);

Str cert_dir_path(Arena *arena, Str folder, const char *file);

// Makes a certificate if there is none. Reissues usher's own certificate if it is due for renewal,
// or lacks localhost, a loopback address, or one of `names` and `addresses`. If a renewal fails,
// that is logged, and the old certificate stays until it expires. A certificate that usher did not
// make is left as it is, and must cover `names`.
MUST_USE bool cert_dir_prepare(Str folder, const StrVec *names, const StrVec *addresses,
                               int64_t now, Diag *diag);
