// base/buf.h: a growable string that remembers its first failure, so that a run of appends needs
// one check at the end.
//
// `Buf buf = {0}` allocates on the heap and needs buf_free. buf_in(arena) allocates in the arena.
#pragma once

#include "base/str.h"

#include <stdarg.h>

typedef struct {
    char *ptr;
    size_t len, cap;
    Arena *arena;
    bool failed; // an append ran out of memory; all later appends are ignored
} Buf;

static inline Buf buf_in(Arena *arena) {
    return (Buf){.arena = arena};
}

// The contents, valid until the next append. Empty if an append has failed.
static inline Str buf_str(const Buf *buf) {
    return buf->failed || !buf->ptr ? STR("") : (Str){buf->ptr, buf->len};
}

// The contents as a C string. `len` does not count the terminating NUL.
const char *buf_cstr(Buf *buf);

void buf_free(Buf *buf);
void buf_clear(Buf *buf); // keeps the memory and resets `failed`

// The slow path of buf_reserve.
MUST_USE char *buf_enlarge(Buf *buf, size_t more);

// Reserves space for `more` bytes and returns where to write them, or NULL if memory has run out.
// The caller then adds the number of bytes that it wrote to `len`.
MUST_USE static inline char *buf_reserve(Buf *buf, size_t more) {
    bool has_room = !buf->failed && buf->ptr && more <= buf->cap - buf->len;
    return has_room ? buf->ptr + buf->len : buf_enlarge(buf, more);
}

static inline void buf_add(Buf *buf, Str s) {
    char *to = s.len ? buf_reserve(buf, s.len) : NULL;
    if (to) {
        memcpy(to, s.ptr, s.len);
        buf->len += s.len;
    }
}

static inline void buf_add_char(Buf *buf, char c) {
    char *to = buf_reserve(buf, 1);
    if (to) {
        *to = c;
        buf->len++;
    }
}

void buf_drop_front(Buf *buf, size_t count);
void buf_add_cstr(Buf *buf, const char *text);
void buf_add_repeat(Buf *buf, char c, size_t count);
void buf_add_int(Buf *buf, int64_t number);
void buf_add_uint(Buf *buf, uint64_t number);
void buf_add_hex(Buf *buf, const unsigned char *bytes, size_t count); // in lower case
void buf_printf(Buf *buf, const char *format, ...) PRINTF_LIKE(2, 3);
void buf_vprintf(Buf *buf, const char *format, va_list args) PRINTF_LIKE(2, 0);
