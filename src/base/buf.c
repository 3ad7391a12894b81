#include "base/buf.h"

#include <stdio.h>
#include <stdlib.h>

static bool grow(Buf *buf, size_t more) {
    if (more > SIZE_MAX / 4 - buf->len)
        return false;
    size_t cap = size_max(size_max(buf->cap * 2, 64), buf->len + more);
    char *ptr =
        buf->arena ? arena_grow(buf->arena, buf->ptr, buf->cap, cap) : realloc(buf->ptr, cap);
    if (!ptr)
        return false;
    buf->ptr = ptr;
    buf->cap = cap;
    return true;
}

char *buf_enlarge(Buf *buf, size_t more) {
    buf->failed = buf->failed || !grow(buf, more);
    return buf->failed ? NULL : buf->ptr + buf->len;
}

const char *buf_cstr(Buf *buf) {
    char *end = buf_reserve(buf, 1);
    if (!end)
        return "";
    *end = '\0';
    return buf->ptr;
}

void buf_free(Buf *buf) {
    if (!buf->arena)
        free(buf->ptr);
    *buf = (Buf){.arena = buf->arena};
}

void buf_clear(Buf *buf) {
    buf->len = 0;
    buf->failed = false;
}

void buf_drop_front(Buf *buf, size_t count) {
    count = size_min(count, buf->len);
    buf->len -= count;
    if (count && buf->len)
        memmove(buf->ptr, buf->ptr + count, buf->len);
}

void buf_add_cstr(Buf *buf, const char *text) {
    buf_add(buf, str_from(text));
}

void buf_add_repeat(Buf *buf, char c, size_t count) {
    char *to = buf_reserve(buf, count);
    if (to) {
        memset(to, c, count);
        buf->len += count;
    }
}

void buf_add_uint(Buf *buf, uint64_t number) {
    char digits[20];
    size_t start = sizeof digits;
    do {
        digits[--start] = (char)('0' + number % 10);
        number /= 10;
    } while (number);
    buf_add(buf, (Str){digits + start, sizeof digits - start});
}

void buf_add_int(Buf *buf, int64_t number) {
    if (number < 0)
        buf_add_char(buf, '-');
    buf_add_uint(buf, number < 0 ? 0 - (uint64_t)number : (uint64_t)number);
}

void buf_add_hex(Buf *buf, const unsigned char *bytes, size_t count) {
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < count; i++)
        buf_add(buf, (Str){(char[]){digits[bytes[i] >> 4], digits[bytes[i] & 15]}, 2});
}

void buf_vprintf(Buf *buf, const char *format, va_list args) {
    char small[256];
    va_list again;
    va_copy(again, args);
    int len = vsnprintf(small, sizeof small, format, args);
    if (len < 0) {
        buf->failed = true;
    } else if ((size_t)len < sizeof small) {
        buf_add(buf, (Str){small, (size_t)len});
    } else {
        char *to = buf_reserve(buf, (size_t)len + 1);
        if (to && vsnprintf(to, (size_t)len + 1, format, again) == len)
            buf->len += (size_t)len;
    }
    va_end(again);
}

void buf_printf(Buf *buf, const char *format, ...) {
    va_list args;
    va_start(args, format);
    buf_vprintf(buf, format, args);
    va_end(args);
}
