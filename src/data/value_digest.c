#include "data/value_digest.h"

#include "data/json.h"
#include "data/scalar/digest.h"

Str value_digest(Arena *arena, Value value, size_t digits) {
    Buf text = buf_in(arena);
    json_write(&text, value, JSON_GO);
    Sha256 digest = sha256_of(buf_str(&text));
    Buf hex = buf_in(arena);
    buf_add_hex(&hex, digest.bytes, sizeof digest.bytes);
    return str_slice(buf_str(&hex), 0, digits);
}
