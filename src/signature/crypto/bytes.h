// signature/crypto/bytes.h: bytes between Str, hex and OpenSSL.
#pragma once

#include "base/str.h"

#include <openssl/asn1.h>

static inline const unsigned char *str_bytes(Str s) {
    return (const unsigned char *)str_chars(s);
}

static inline Str asn1_str(const ASN1_STRING *string) {
    return (Str){(const char *)ASN1_STRING_get0_data(string), (size_t)ASN1_STRING_length(string)};
}

// Moves what an i2d function has allocated into the arena. Such a function fails only for want of
// memory, so a length that is not positive marks the arena as exhausted.
Str der_take(Arena *arena, unsigned char *der, int length);

Str hex_encode(Arena *arena, Str bytes);

// Empty unless the text is pairs of hex digits.
Str hex_decode(Arena *arena, Str text);
