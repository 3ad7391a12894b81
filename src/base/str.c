#include "base/str.h"

#include "base/buf.h"

#include <stdlib.h>

int str_compare(Str a, Str b) {
    int order = memcmp(str_chars(a), str_chars(b), size_min(a.len, b.len));
    if (order != 0)
        return order < 0 ? -1 : 1;
    return (a.len > b.len) - (a.len < b.len);
}

bool str_eq_nocase(Str a, Str b) {
    if (a.len != b.len)
        return false;
    for (size_t i = 0; i < a.len; i++)
        if (char_lower(a.ptr[i]) != char_lower(b.ptr[i]))
            return false;
    return true;
}

bool str_has_suffix(Str s, Str suffix) {
    return s.len >= suffix.len && str_eq(str_skip(s, s.len - suffix.len), suffix);
}

static size_t offset_in(Str s, const char *found) {
    return found ? (size_t)(found - str_chars(s)) : STR_NPOS;
}

size_t str_find(Str s, Str part) {
    return part.len ? offset_in(s, memmem(str_chars(s), s.len, part.ptr, part.len)) : 0;
}

bool str_contains(Str s, Str part) {
    return str_find(s, part) != STR_NPOS;
}

size_t str_find_char(Str s, char c) {
    return s.len ? offset_in(s, memchr(s.ptr, c, s.len)) : STR_NPOS;
}

size_t str_find_last_char(Str s, char c) {
    return s.len ? offset_in(s, memrchr(s.ptr, c, s.len)) : STR_NPOS;
}

bool str_take_suffix(Str *s, Str suffix) {
    if (!str_has_suffix(*s, suffix))
        return false;
    s->len -= suffix.len;
    return true;
}

bool str_cut(Str s, char separator, Str *before, Str *after) {
    size_t at = str_find_char(s, separator);
    *before = str_slice(s, 0, at);
    *after = str_skip(s, before->len + 1);
    return at != STR_NPOS;
}

bool str_next_part(Str *rest, char separator, Str *part) {
    if (rest->len == 0)
        return false;
    str_cut(*rest, separator, part, rest);
    return true;
}

Str str_trim(Str s) {
    size_t from = 0, to = s.len;
    while (from < to && char_is_space(s.ptr[from]))
        from++;
    while (from < to && char_is_space(s.ptr[to - 1]))
        to--;
    return str_slice(s, from, to);
}

Str str_concat(Arena *arena, Str a, Str b) {
    char *chars = ARENA_RAW(arena, char, a.len + b.len + 1);
    if (!chars)
        return STR("");
    memcpy(chars, str_chars(a), a.len);
    memcpy(chars + a.len, str_chars(b), b.len);
    chars[a.len + b.len] = '\0';
    return (Str){chars, a.len + b.len};
}

Str str_copy(Arena *arena, Str s) {
    return str_concat(arena, s, STR(""));
}

Str str_lower(Arena *arena, Str s) {
    char *chars = ARENA_RAW(arena, char, s.len + 1);
    if (!chars)
        return STR("");
    for (size_t i = 0; i < s.len; i++)
        chars[i] = char_lower(s.ptr[i]);
    chars[s.len] = '\0';
    return (Str){chars, s.len};
}

Str str_format(Arena *arena, const char *format, ...) {
    Buf buf = buf_in(arena);
    va_list args;
    va_start(args, format);
    buf_vprintf(&buf, format, args);
    va_end(args);
    buf_cstr(&buf);
    return buf_str(&buf);
}

Str str_join(Arena *arena, const StrVec *parts, const char *separator) {
    Buf buf = buf_in(arena);
    for (size_t i = 0; i < parts->len; i++) {
        buf_add_cstr(&buf, i ? separator : "");
        buf_add(&buf, parts->items[i]);
    }
    buf_cstr(&buf);
    return buf_str(&buf);
}

bool str_is_one_of(Str s, const char *words) {
    for (Str rest = str_from(words), word; str_next_part(&rest, ' ', &word);)
        if (str_eq(word, s))
            return true;
    return false;
}

bool str_vec_has(const StrVec *vec, Str s) {
    for (size_t i = 0; i < vec->len; i++)
        if (str_eq(vec->items[i], s))
            return true;
    return false;
}

static int compare_items(const void *a, const void *b) {
    return str_compare(*(const Str *)a, *(const Str *)b);
}

void str_sort(Str *items, size_t count) {
    if (count > 1)
        qsort(items, count, sizeof *items, compare_items);
}
