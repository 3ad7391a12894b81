#include "base/base64.h"

static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

void base64_encode(Buf *out, Str bytes) {
    size_t len = (bytes.len + 2) / 3 * 4;
    char *to = buf_reserve(out, len);
    if (!to)
        return;
    for (size_t at = 0; at < bytes.len; at += 3, to += 4) {
        size_t count = size_min(3, bytes.len - at);
        uint32_t group = 0;
        for (size_t i = 0; i < count; i++)
            group |= (uint32_t)(unsigned char)bytes.ptr[at + i] << (16 - 8 * i);
        for (size_t i = 0; i < 4; i++)
            to[i] = (char)(i <= count ? alphabet[group >> (18 - 6 * i) & 63] : '=');
    }
    out->len += len;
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
