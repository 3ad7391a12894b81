#include "data/value_digest.h"

#include "data/json.h"

#include <openssl/sha.h>

Str value_digest(Arena *arena, Value value, size_t digits) {
    Buf text = buf_in(arena);
    json_write(&text, value, JSON_GO);
    Str bytes = buf_str(&text);
    unsigned char digest[SHA256_DIGEST_LENGTH] = {0};
    SHA256((const unsigned char *)bytes.ptr, bytes.len, digest);
    Buf hex = buf_in(arena);
    buf_add_hex(&hex, digest, sizeof digest);
    return str_slice(buf_str(&hex), 0, digits);
}
