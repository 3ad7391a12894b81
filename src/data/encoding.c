#include "data/encoding.h"

#include "base/utf8.h"

static uint32_t unit_at(Str bytes, size_t at, bool big_endian) {
    if (at + 2 > bytes.len)
        return UTF8_REPLACEMENT;
    uint32_t first = (unsigned char)bytes.ptr[at], second = (unsigned char)bytes.ptr[at + 1];
    return big_endian ? first << 8 | second : second << 8 | first;
}

static void add_utf16(Buf *out, Str bytes, bool big_endian) {
    for (size_t at = 0; at < bytes.len; at += 2) {
        uint32_t c = unit_at(bytes, at, big_endian), next = unit_at(bytes, at + 2, big_endian);
        if ((c & 0xFC00) == 0xD800 && (next & 0xFC00) == 0xDC00) {
            c = 0x10000 + ((c & 0x3FF) << 10 | (next & 0x3FF));
            at += 2;
        }
        utf8_add(out, c);
    }
}

// Converts CRLF and lone CR to LF. A lone CR ends a line in YAML too, but kubectl does not see a
// "---" after one, and loses the documents that follow.
static void unify_line_ends(Buf *text) {
    size_t len = size_min(str_find_char(buf_str(text), '\r'), text->len);
    for (size_t at = len; at < text->len; at++)
        if (text->ptr[at] != '\r')
            text->ptr[len++] = text->ptr[at];
        else if (at + 1 == text->len || text->ptr[at + 1] != '\n')
            text->ptr[len++] = '\n';
    text->len = len;
}

Str encoding_decode(Arena *arena, Str bytes) {
    Buf text = buf_in(arena);
    if (str_take_prefix(&bytes, STR("\xFF\xFE"))) {
        add_utf16(&text, bytes, false);
    } else if (str_take_prefix(&bytes, STR("\xFE\xFF"))) {
        add_utf16(&text, bytes, true);
    } else {
        str_take_prefix(&bytes, STR("\xEF\xBB\xBF"));
        if (utf8_valid(bytes))
            buf_add(&text, bytes);
        else
            utf8_add_repaired(&text, bytes);
    }
    unify_line_ends(&text);
    return buf_str(&text);
}
