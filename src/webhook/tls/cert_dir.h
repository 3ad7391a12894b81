// webhook/tls/cert_dir.h: a folder in which usher keeps a certificate of its own making.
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

// Makes a certificate if there is none, or if usher's own is due or lacks localhost, a loopback
// address, or one of `names` and `addresses`. Somebody else's is left as it is, and must cover
// `names`.
// One that is due but cannot be replaced is logged and stays, until it has ended.
MUST_USE bool cert_dir_prepare(Str folder, const StrVec *names, const StrVec *addresses,
                               int64_t now, Diag *diag);
