#include "signature/crypto/bytes.h"

#include "base/buf.h"

Str der_take(Arena *arena, unsigned char *der, int length) {
    arena->exhausted |= length <= 0;
    Str copy = length > 0 ? str_copy(arena, (Str){(const char *)der, (size_t)length}) : STR("");
    OPENSSL_free(der);
    return copy;
}

Str hex_encode(Arena *arena, Str bytes) {
    Buf text = buf_in(arena);
    buf_add_hex(&text, str_bytes(bytes), bytes.len);
    return buf_str(&text);
}

Str hex_decode(Arena *arena, Str text) {
    Buf bytes = buf_in(arena);
    for (size_t i = 0; i < text.len; i += 2) {
        int high = char_hex_value(text.ptr[i]);
        int low = i + 1 < text.len ? char_hex_value(text.ptr[i + 1]) : -1;
        if (high < 0 || low < 0)
            return STR("");
        buf_add_char(&bytes, (char)(high << 4 | low));
    }
    return buf_str(&bytes);
}
