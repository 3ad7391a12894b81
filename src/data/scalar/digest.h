// data/scalar/digest.h: SHA-256, and the digests that name content in a registry, ALGORITHM:HEX.
#pragma once

#include "base/str.h"

typedef struct {
    unsigned char bytes[32];
} Sha256;

// Takes no lock and allocates nothing, so it suits a request's thread.
Sha256 sha256_of(Str bytes);

static inline Str sha256_str(const Sha256 *hash) {
    return (Str){(const char *)hash->bytes, sizeof hash->bytes};
}

// "sha256:" and 64 hex digits. Empty if the arena is full.
Str content_digest(Arena *arena, Str bytes);

// Whether `digest`, of the algorithm sha256, sha384 or sha512, is that of the bytes.
bool content_digest_matches(Str digest, Str bytes);
