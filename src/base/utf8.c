#include "base/utf8.h"

static bool is_surrogate(uint32_t c) {
    return c >= 0xD800 && c <= 0xDFFF;
}

uint32_t utf8_next(Str s, size_t *at) {
    static const uint32_t smallest[] = {0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)s.ptr + *at;
    size_t left = s.len - (*at)++;
    if (bytes[0] < 0x80)
        return bytes[0];
    size_t more = bytes[0] >= 0xF0 ? 3 : bytes[0] >= 0xE0 ? 2 : 1;
    if (bytes[0] < 0xC2 || bytes[0] > 0xF4 || more >= left)
        return UTF8_REPLACEMENT;
    uint32_t c = bytes[0] & (0x3Fu >> more);
    for (size_t i = 1; i <= more; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return UTF8_REPLACEMENT;
        c = c << 6 | (bytes[i] & 0x3Fu);
    }
    if (c < smallest[more] || c > 0x10FFFF || is_surrogate(c))
        return UTF8_REPLACEMENT;
    *at += more;
    return c;
}

// The length of the ASCII prefix, which is nearly always the whole string.
static size_t ascii_prefix(Str s) {
    size_t at = 0;
    for (uint64_t word; at + sizeof word <= s.len; at += sizeof word) {
        memcpy(&word, s.ptr + at, sizeof word);
        if (word & 0x8080808080808080u)
            break;
    }
    while (at < s.len && (unsigned char)s.ptr[at] < 0x80)
        at++;
    return at;
}

bool utf8_valid(Str s) {
    for (size_t at = ascii_prefix(s); at < s.len;) {
        size_t start = at;
        if (utf8_next(s, &at) == UTF8_REPLACEMENT && at == start + 1)
            return false;
    }
    return true;
}

size_t utf8_count(Str s) {
    size_t at = ascii_prefix(s), count = at;
    for (; at < s.len; count++)
        utf8_next(s, &at);
    return count;
}

size_t utf8_offset(Str s, size_t index) {
    size_t at = ascii_prefix(str_slice(s, 0, index));
    for (size_t count = at; count < index && at < s.len; count++)
        utf8_next(s, &at);
    return at;
}

void utf8_add(Buf *buf, uint32_t c) {
    static const unsigned char lead[] = {0, 0xC0, 0xE0, 0xF0};
    if (c > 0x10FFFF || is_surrogate(c))
        c = UTF8_REPLACEMENT;
    size_t more = c < 0x80 ? 0 : c < 0x800 ? 1 : c < 0x10000 ? 2 : 3;
    char bytes[4];
    for (size_t i = more; i > 0; i--, c >>= 6)
        bytes[i] = (char)(0x80 | (c & 0x3F));
    bytes[0] = (char)(lead[more] | c);
    buf_add(buf, (Str){bytes, more + 1});
}

void utf8_add_repaired(Buf *buf, Str s) {
    for (size_t at = 0; at < s.len;)
        utf8_add(buf, utf8_next(s, &at));
}

static bool is_space(uint32_t c) {
    if (c < 0x80)
        return char_is_space((int)c);
    return c == 0x85 || c == 0xA0 || c == 0x1680 || (c >= 0x2000 && c <= 0x200A) || c == 0x2028 ||
           c == 0x2029 || c == 0x202F || c == 0x205F || c == 0x3000;
}

Str utf8_trim(Str s) {
    size_t from = s.len, to = 0;
    for (size_t at = 0; at < s.len;) {
        size_t start = at;
        if (!is_space(utf8_next(s, &at))) {
            from = size_min(from, start);
            to = at;
        }
    }
    return str_slice(s, from, to);
}

// Go also treats unassigned code points as unprintable. Doing the same would need Unicode's tables.
bool utf8_is_printable(uint32_t c) {
    static const uint32_t hidden[][2] = {
        {0x00, 0x1F},       {0x7F, 0xA0},       {0xAD, 0xAD},        {0x600, 0x605},
        {0x61C, 0x61C},     {0x6DD, 0x6DD},     {0x70F, 0x70F},      {0x890, 0x891},
        {0x8E2, 0x8E2},     {0x1680, 0x1680},   {0x180E, 0x180E},    {0x2000, 0x200F},
        {0x2028, 0x202F},   {0x205F, 0x206F},   {0x3000, 0x3000},    {0xD800, 0xF8FF},
        {0xFDD0, 0xFDEF},   {0xFEFF, 0xFEFF},   {0xFFF0, 0xFFFB},    {0xFFFE, 0xFFFF},
        {0x110BD, 0x110BD}, {0x110CD, 0x110CD}, {0x13430, 0x1343F},  {0x1BCA0, 0x1BCA3},
        {0x1D173, 0x1D17A}, {0x323B0, 0xE00FF}, {0xE01F0, 0x10FFFF},
    };
    if (c < 0x7F)
        return c >= ' ';
    for (size_t low = 0, high = COUNT_OF(hidden); low < high;) {
        size_t middle = (low + high) / 2;
        if (c < hidden[middle][0])
            high = middle;
        else if (c > hidden[middle][1])
            low = middle + 1;
        else
            return false;
    }
    return true;
}

static void add_escape(Buf *buf, uint32_t c) {
    if (c >= '\a' && c <= '\r')
        buf_printf(buf, "\\%c", "abtnvfr"[c - '\a']);
    else if (c < 0x80)
        buf_printf(buf, "\\x%02x", c);
    else if (c < 0x10000)
        buf_printf(buf, "\\u%04x", c);
    else
        buf_printf(buf, "\\U%08x", c);
}

static void add_escaped(Buf *buf, Str s, bool in_quotes) {
    for (size_t at = 0; at < s.len;) {
        size_t start = at;
        uint32_t c = utf8_next(s, &at);
        if (c == UTF8_REPLACEMENT && at == start + 1)
            buf_printf(buf, "\\x%02x", (unsigned char)s.ptr[start]);
        else if (!utf8_is_printable(c))
            add_escape(buf, c);
        else if (in_quotes && (c == '"' || c == '\\'))
            buf_printf(buf, "\\%c", (char)c);
        else
            buf_add(buf, str_slice(s, start, at));
    }
}

void utf8_add_printable(Buf *buf, Str s) {
    add_escaped(buf, s, false);
}

void utf8_add_quoted(Buf *buf, Str s) {
    buf_add_char(buf, '"');
    add_escaped(buf, s, true);
    buf_add_char(buf, '"');
}

Str utf8_quoted(Arena *arena, Str s) {
    Buf buf = buf_in(arena);
    utf8_add_quoted(&buf, s);
    buf_cstr(&buf);
    return buf_str(&buf);
}
