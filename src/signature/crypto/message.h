// signature/crypto/message.h: the SHA-2 hashes, and the message that a signature covers, which may
// be known only by a digest.
#pragma once

#include "signature/crypto/bytes.h"

#include <openssl/evp.h>

typedef enum {
    HASH_NONE,
    HASH_SHA224,
    HASH_SHA256,
    HASH_SHA384,
    HASH_SHA512,
    HASH_KIND_COUNT,
} HashKind;

// These two give HASH_NONE for any other hash. A name is "sha256", or protobuf's "SHA2_256".
HashKind hash_from_name(Str name);
HashKind hash_from_nid(int nid);

const char *hash_name(HashKind hash);     // "sha256"
const EVP_MD *hash_method(HashKind hash); // NULL for HASH_NONE

// A message remembers each digest that has been computed of it.
typedef struct {
    bool has_content;
    Str content;
    Str digests[HASH_KIND_COUNT];
} Message;

static inline Message message_of(Str content) {
    return (Message){.has_content = true, .content = content};
}

// Empty if the digest cannot be known.
Str message_digest(Arena *arena, Message *message, HashKind hash);

// False if the digest cannot be known.
bool message_has_digest(Arena *arena, Message *message, HashKind hash, Str digest);
