// signature/sigstore/trusted_root.h: the logs and authorities of a Sigstore instance.
#pragma once

#include "signature/crypto/authority.h"
#include "signature/crypto/key.h"

// The first bytes of a log's id, which mark its signature on a checkpoint.
#define KEY_HINT_BYTES 4

// A transparency log: Rekor, or one for certificates.
typedef struct {
    Str name; // its URL without the scheme; empty for a log that is known only by its key
    Str host; // without the port; sigstore-go expects Rekor v2 to sign under this name
    Str id, checkpoint_id; // either may be empty
    EVP_PKEY *key;         // NULL if it is damaged or unsupported, which matters only if it is used
    SignatureScheme scheme;
    Period valid_for;
} TrustedLog;

typedef VEC(TrustedLog) TrustedLogVec;

typedef struct {
    TrustedLogVec logs, ct_logs;
    AuthorityVec authorities, timestamp_authorities;
} TrustedRoot;

// Reads a trusted_root.json. *out lives in the arena, and may point into the text.
MUST_USE bool trusted_root_read(Arena *arena, Str text, TrustedRoot *out, Diag *diag);

// The public instance's trusted_root.json: see public/README.md.
Str trusted_root_public_text(void);

// A log that has this key, at all times.
MUST_USE bool trusted_log_from_pem(Arena *arena, Pem pem, TrustedLog *out, Diag *diag);

// "the log rekor.sigstore.dev".
Str trusted_log_describe(Arena *arena, const TrustedLog *log);

// Fails unless the log's key signed `content`. `what` names the content, as in "the checkpoint".
MUST_USE bool trusted_log_verify(Arena *arena, const TrustedLog *log, Str content, Str signature,
                                 const char *what, Diag *diag);

// Fails unless the log's key was in use at every one of the times.
MUST_USE bool trusted_log_require_valid(Arena *arena, const TrustedLog *log, const MicrosVec *times,
                                        Diag *diag);
