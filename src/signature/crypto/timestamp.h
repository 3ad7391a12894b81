// signature/crypto/timestamp.h: RFC 3161 timestamps.
#pragma once

#include "signature/crypto/authority.h"

// OpenSSL decodes every certificate in a timestamp, and that is slow. One with a chain of RSA
// certificates takes about 6 KiB.
#define MAX_TIMESTAMP_BYTES (32 * KIB)

typedef enum {
    TIMESTAMP_RESPONSE, // a TimeStampResp, as in Sigstore
    TIMESTAMP_TOKEN,    // the TimeStampToken alone, as in Notation
} TimestampEncoding;

typedef struct {
    Micros time;
    Micros accuracy; // 0 if the timestamp states none
} Timestamp;

// Checks that the timestamp is about the bytes `covered`, and is signed by a certificate for
// timestamps that chained to one of the authorities at the time that it states.
MUST_USE bool timestamp_verify(Arena *arena, const AuthorityVec *authorities,
                               TimestampEncoding encoding, Str der, Str covered, Timestamp *out,
                               Diag *diag);
