#include "signature/crypto/message.h"

static const struct {
    const char *name, *protobuf_name;
    int nid;
    const EVP_MD *(*method)(void);
} hashes[HASH_KIND_COUNT] = {
    [HASH_NONE] = {"no hash"},
    [HASH_SHA224] = {"sha224", "SHA2_224", NID_sha224, EVP_sha224},
    [HASH_SHA256] = {"sha256", "SHA2_256", NID_sha256, EVP_sha256},
    [HASH_SHA384] = {"sha384", "SHA2_384", NID_sha384, EVP_sha384},
    [HASH_SHA512] = {"sha512", "SHA2_512", NID_sha512, EVP_sha512},
};

HashKind hash_from_name(Str name) {
    for (HashKind hash = HASH_SHA224; hash < HASH_KIND_COUNT; hash++)
        if (str_is(name, hashes[hash].name) || str_is(name, hashes[hash].protobuf_name))
            return hash;
    return HASH_NONE;
}

HashKind hash_from_nid(int nid) {
    for (HashKind hash = HASH_SHA224; hash < HASH_KIND_COUNT; hash++)
        if (nid == hashes[hash].nid)
            return hash;
    return HASH_NONE;
}

const char *hash_name(HashKind hash) {
    return hashes[hash].name;
}

const EVP_MD *hash_method(HashKind hash) {
    return hash == HASH_NONE ? NULL : hashes[hash].method();
}

Str message_digest(Arena *arena, Message *message, HashKind hash) {
    if (hash == HASH_NONE)
        return STR("");
    if (message->digests[hash].len || !message->has_content)
        return message->digests[hash];
    unsigned char digest[EVP_MAX_MD_SIZE];
    unsigned size = 0;
    Str content = message->content;
    if (EVP_Digest(str_chars(content), content.len, digest, &size, hash_method(hash), NULL) == 1)
        message->digests[hash] = str_copy(arena, (Str){(const char *)digest, size});
    else
        arena->exhausted = true;
    return message->digests[hash];
}

bool message_has_digest(Arena *arena, Message *message, HashKind hash, Str digest) {
    return digest.len && str_eq(message_digest(arena, message, hash), digest);
}
