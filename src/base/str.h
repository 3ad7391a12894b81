// base/str.h: borrowed strings that carry their length.
// Functions that take an arena give an empty string when it is full (see base/arena.h).
#pragma once

#include "base/arena.h"
#include "base/vec.h"

#include <string.h>

typedef struct {
    const char *ptr; // unterminated, may contain NUL; may be NULL when `len` is 0
    size_t len;
} Str;

typedef VEC(Str) StrVec;

// STR_INIT is for static tables, where a compound literal is not a constant.
#define STR_INIT(literal)                                                                          \
    { "" literal, sizeof(literal) - 1 }
#define STR(literal) ((Str)STR_INIT(literal))
// Expands to the two printf arguments that "%.*s" needs.
#define STR_ARG(s) (int)(s).len, str_chars(s)
#define STR_NPOS SIZE_MAX

// The string's bytes. Unlike `s.ptr`, this is never NULL.
static inline const char *str_chars(Str s) {
    return s.ptr ? s.ptr : "";
}

// NULL gives the empty string.
static inline Str str_from(const char *text) {
    return (Str){text, text ? strlen(text) : 0};
}

static inline bool str_eq(Str a, Str b) {
    // NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): `ptr` is NULL only if `len` is 0
    return a.len == b.len && (a.len == 0 || memcmp(a.ptr, b.ptr, a.len) == 0);
}

static inline bool str_is(Str a, const char *text) {
    return str_eq(a, str_from(text));
}

// Both ends are clamped to the string.
static inline Str str_slice(Str s, size_t from, size_t to) {
    to = size_min(to, s.len);
    from = size_min(from, to);
    return (Str){str_chars(s) + from, to - from};
}

static inline Str str_skip(Str s, size_t count) {
    return str_slice(s, count, s.len);
}

static inline bool char_is_digit(int c) {
    return c >= '0' && c <= '9';
}

static inline bool char_is_alpha(int c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

static inline bool char_is_space(int c) {
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static inline char char_lower(char c) {
    return (char)(c >= 'A' && c <= 'Z' ? c + ('a' - 'A') : c);
}

// The value of a hexadecimal digit, or -1 if `c` is not one.
static inline int char_hex_value(int c) {
    if (char_is_digit(c))
        return c - '0';
    if (c >= 'a' && c <= 'f')
        return c - 'a' + 10;
    return c >= 'A' && c <= 'F' ? c - 'A' + 10 : -1;
}

static inline bool str_has_prefix(Str s, Str prefix) {
    return s.len >= prefix.len && str_eq((Str){s.ptr, prefix.len}, prefix);
}

int str_compare(Str a, Str b); // bytewise: -1, 0 or 1
bool str_eq_nocase(Str a, Str b);
bool str_has_suffix(Str s, Str suffix);
bool str_contains(Str s, Str part);

// Whether `s` is one of `words`, which are separated by spaces: str_is_one_of(verb, "get list").
bool str_is_one_of(Str s, const char *words);

// These return a byte offset, or STR_NPOS if nothing is found.
size_t str_find(Str s, Str part);
size_t str_find_char(Str s, char c);
size_t str_find_last_char(Str s, char c);

// These two remove the prefix or suffix from *s if it is there, and return whether it was.
static inline bool str_take_prefix(Str *s, Str prefix) {
    if (!str_has_prefix(*s, prefix))
        return false;
    *s = str_skip(*s, prefix.len);
    return true;
}

bool str_take_suffix(Str *s, Str suffix);

// Removes the decimal digits at the start of *s, at most `most` of them, and returns them.
static inline Str str_take_digits(Str *s, size_t most) {
    size_t count = 0;
    while (count < most && count < s->len && char_is_digit(s->ptr[count]))
        count++;
    Str digits = str_slice(*s, 0, count);
    *s = str_skip(*s, count);
    return digits;
}

// Splits `s` at the first `separator`. If there is no separator, returns false, with all of `s` in
// *before and the empty string in *after.
bool str_cut(Str s, char separator, Str *before, Str *after);

// Iterates: for (Str part; str_next_part(&rest, ',', &part);). An empty string has no parts, and
// a trailing separator adds none.
bool str_next_part(Str *rest, char separator, Str *part);

Str str_trim(Str s); // ASCII white space

// These results are also NUL-terminated, so that `.ptr` can go to a library call.
Str str_copy(Arena *arena, Str s);
Str str_concat(Arena *arena, Str a, Str b);
Str str_lower(Arena *arena, Str s);
Str str_format(Arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);
Str str_join(Arena *arena, const StrVec *parts, const char *separator);

bool str_vec_has(const StrVec *vec, Str s);
void str_sort(Str *items, size_t count);
