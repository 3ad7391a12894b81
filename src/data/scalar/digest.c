// SHA256_Init and the related functions are deprecated, but unlike their EVP replacements they take
// no lock and cannot fail.
#define OPENSSL_SUPPRESS_DEPRECATED

#include "data/scalar/digest.h"

#include "base/buf.h"

#include <openssl/sha.h>

Sha256 sha256_of(Str bytes) {
    Sha256 hash;
    SHA256_CTX state;
    SHA256_Init(&state);
    SHA256_Update(&state, bytes.ptr, bytes.len);
    SHA256_Final(hash.bytes, &state);
    return hash;
}

Str content_digest(Arena *arena, Str bytes) {
    Sha256 hash = sha256_of(bytes);
    Buf text = buf_in(arena);
    buf_add_cstr(&text, "sha256:");
    buf_add_hex(&text, hash.bytes, sizeof hash.bytes);
    return text.failed ? STR("") : buf_str(&text);
}

// Returns the size of the hash, or 0 if the algorithm is unknown.
static size_t hash_by_name(Str algorithm, Str bytes, unsigned char out[SHA512_DIGEST_LENGTH]) {
    if (str_is(algorithm, "sha256")) {
        Sha256 hash = sha256_of(bytes);
        memcpy(out, hash.bytes, sizeof hash.bytes);
        return sizeof hash.bytes;
    }
    const unsigned char *data = (const unsigned char *)bytes.ptr;
    if (str_is(algorithm, "sha384"))
        return SHA384(data, bytes.len, out) ? SHA384_DIGEST_LENGTH : 0;
    if (str_is(algorithm, "sha512"))
        return SHA512(data, bytes.len, out) ? SHA512_DIGEST_LENGTH : 0;
    return 0;
}

bool content_digest_matches(Str digest, Str bytes) {
    static const char digits[] = "0123456789abcdef";
    Str algorithm, hex;
    str_cut(digest, ':', &algorithm, &hex);
    unsigned char hash[SHA512_DIGEST_LENGTH] = {0};
    size_t size = hash_by_name(algorithm, bytes, hash);
    if (size == 0 || hex.len != 2 * size)
        return false;
    for (size_t i = 0; i < size; i++)
        if (hex.ptr[2 * i] != digits[hash[i] >> 4] || hex.ptr[2 * i + 1] != digits[hash[i] & 15])
            return false;
    return true;
}
