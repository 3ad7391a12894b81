#include "base/base64.h"

static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

static inline void encode_group(char *to, const unsigned char from[3]) {
    uint32_t group = (uint32_t)(from[0] << 16 | from[1] << 8 | from[2]);
    to[0] = alphabet[group >> 18];
    to[1] = alphabet[group >> 12 & 63];
    to[2] = alphabet[group >> 6 & 63];
    to[3] = alphabet[group & 63];
}

void base64_encode(Buf *out, Str bytes) {
    size_t len = (bytes.len + 2) / 3 * 4, at = 0;
    char *to = buf_reserve(out, len);
    if (!to)
        return;
    for (; at + 3 <= bytes.len; at += 3, to += 4)
        encode_group(to, (const unsigned char *)bytes.ptr + at);
    if (at < bytes.len) {
        unsigned char last[3] = {0};
        size_t count = bytes.len - at;
        memcpy(last, bytes.ptr + at, count);
        encode_group(to, last);
        memset(to + count + 1, '=', 3 - count);
    }
    out->len += len;
}

Str base64_text(Arena *arena, Str bytes) {
    Buf text = buf_in(arena);
    base64_encode(&text, bytes);
    return buf_str(&text);
}

static int digit_value(char c) {
    if (char_is_alpha(c))
        return c <= 'Z' ? c - 'A' : c - 'a' + 26;
    if (char_is_digit(c))
        return c - '0' + 52;
    return c == '+' ? 62 : c == '/' ? 63 : -1;
}

bool base64_decode(Buf *out, Str text) {
    uint32_t bits = 0;
    size_t digits = 0, padding = 0;
    for (size_t i = 0; i < text.len; i++) {
        char c = text.ptr[i];
        padding += c == '=';
        if (c == '\n' || c == '\r' || c == '=')
            continue;
        int digit = digit_value(c);
        if (digit < 0 || padding)
            return false;
        bits = bits << 6 | (uint32_t)digit;
        size_t place = digits++ % 4;
        if (place > 0)
            buf_add_char(out, (char)(bits >> (6 - 2 * place)));
    }
    return padding <= 2 && (digits + padding) % 4 == 0 && !out->failed;
}
