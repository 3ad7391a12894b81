#include "base/number.h"
#include "base/utf8.h"
#include "data/json.h"

#include <math.h>
#include <stdlib.h>

// Past this depth lines are indented no further, or the text would grow with the depth squared.
#define DEEPEST_INDENT 100

// The style of json_text, which only programs read. It is not one of the flags that callers choose.
#define JSON_VERBATIM 4

static inline bool is_plain(unsigned char c, bool as_go) {
    if (c < ' ' || c >= 0x7F || c == '"' || c == '\\')
        return false;
    return !as_go || (c != '<' && c != '>' && c != '&');
}

// Whether a code point that is not plain needs an escape. Go escapes only two beyond ASCII.
static bool needs_escape(uint32_t c, unsigned style) {
    if (c < 0x7F)
        return true;
    return style & (JSON_GO | JSON_VERBATIM) ? c == 0x2028 || c == 0x2029 : !utf8_is_printable(c);
}

static void write_utf16_escape(Buf *out, uint32_t unit) {
    static const char hex[] = "0123456789abcdef";
    char text[] = {'\\',          'u', hex[unit >> 12], hex[unit >> 8 & 15], hex[unit >> 4 & 15],
                   hex[unit & 15]};
    buf_add(out, (Str){text, sizeof text});
}

static void write_escape(Buf *out, uint32_t c) {
    size_t which = c < 0x80 ? str_find_char(STR("\"\\\b\f\n\r\t"), (char)c) : STR_NPOS;
    if (which != STR_NPOS) {
        buf_add(out, (Str){(char[]){'\\', "\"\\bfnrt"[which]}, 2});
    } else if (c <= 0xFFFF) {
        write_utf16_escape(out, c);
    } else {
        write_utf16_escape(out, 0xD800 + ((c - 0x10000) >> 10));
        write_utf16_escape(out, 0xDC00 + (c & 0x3FF));
    }
}

static void write_string(Buf *out, Str text, unsigned style) {
    bool as_go = style & JSON_GO;
    size_t written = 0;
    buf_add_char(out, '"');
    for (size_t at = 0; at < text.len;) {
        if (is_plain((unsigned char)text.ptr[at], as_go)) {
            at++;
            continue;
        }
        size_t next = at;
        uint32_t c = utf8_next(text, &next);
        bool is_bad_byte = c == UTF8_REPLACEMENT && next == at + 1;
        if (is_bad_byte || needs_escape(c, style)) {
            buf_add(out, str_slice(text, written, at));
            (is_bad_byte ? utf8_add : write_escape)(out, c);
            written = next;
        }
        at = next;
    }
    buf_add(out, str_skip(text, written));
    buf_add_char(out, '"');
}

void json_write_string(Buf *out, Str text) {
    write_string(out, text, JSON_COMPACT);
}

static void write_double(Buf *out, Value value, unsigned style) {
    double number = value_as_double(value);
    if (value.len && !((style & JSON_GO) && isfinite(number)))
        buf_add(out, (Str){value.double_with_text->text, value.len});
    else if (isfinite(number))
        number_add_double_json(out, number);
    else
        buf_add(out, STR("null"));
}

static void write_break(Buf *out, unsigned style, size_t depth) {
    if (style & JSON_PRETTY) {
        buf_add_char(out, '\n');
        buf_add_repeat(out, ' ', 2 * size_min(depth, DEEPEST_INDENT));
    }
}

static void write_value(Buf *out, Value value, unsigned style, size_t depth);

// Writes a list, or a map in the order of its members.
static void write_collection(Buf *out, Value value, unsigned style, size_t depth) {
    bool is_map = value.kind == VALUE_MAP;
    buf_add_char(out, is_map ? '{' : '[');
    for (size_t i = 0; i < value.len && !out->failed; i++) {
        if (i > 0)
            buf_add_char(out, ',');
        write_break(out, style, depth + 1);
        if (is_map) {
            write_string(out, value_str(value.members[i].key), style);
            buf_add(out, style & JSON_PRETTY ? STR(": ") : STR(":"));
        }
        write_value(out, value_child(value, i), style, depth + 1);
    }
    if (value.len > 0)
        write_break(out, style, depth);
    buf_add_char(out, is_map ? '}' : ']');
}

static void write_sorted_map(Buf *out, Value map, unsigned style, size_t depth) {
    Member *sorted =
        out->arena ? ARENA_RAW(out->arena, Member, map.len) : malloc(map.len * sizeof *sorted);
    if (!sorted) {
        out->failed = true;
        return;
    }
    bool on_heap = !out->arena;
    memcpy(sorted, map.members, map.len * sizeof *sorted);
    qsort(sorted, map.len, sizeof *sorted, member_compare_keys);
    map.members = sorted; // it has no hash index, so nothing may be looked up in it
    write_collection(out, map, style, depth);
    if (on_heap)
        free(sorted);
}

static void write_value(Buf *out, Value value, unsigned style, size_t depth) {
    switch (value.kind) {
    case VALUE_BOOL:
        buf_add(out, value.boolean ? STR("true") : STR("false"));
        break;
    case VALUE_INT:
        buf_add_int(out, value.integer);
        break;
    case VALUE_UINT:
        buf_add_uint(out, value.uinteger);
        break;
    case VALUE_DOUBLE:
        write_double(out, value, style);
        break;
    case VALUE_STRING:
        write_string(out, value_str(value), style);
        break;
    case VALUE_LIST:
    case VALUE_MAP:
        if (value.kind == VALUE_MAP && (style & JSON_GO) && value.len > 1)
            write_sorted_map(out, value, style, depth);
        else
            write_collection(out, value, style, depth);
        break;
    default:
        buf_add(out, STR("null"));
    }
}

void json_write(Buf *out, Value value, unsigned style) {
    write_value(out, value, style, 0);
}

Str json_text(Arena *arena, Value value) {
    Buf out = buf_in(arena);
    json_write(&out, value, JSON_VERBATIM);
    buf_cstr(&out);
    return buf_str(&out);
}

Value json_normalize_number(Value number) {
    if (number.kind != VALUE_DOUBLE || !(fabs(value_as_double(number)) <= 0x1p63) ||
        value_as_double(number) != trunc(value_as_double(number)))
        return number;
    // Convert through the shortest digits, as Go writes them. Above 2^53 that differs from a cast.
    char chars[32];
    Buf text = {.ptr = chars, .cap = sizeof chars};
    number_add_double_plain(&text, value_as_double(number));
    int64_t integer;
    return number_parse_int(buf_str(&text), 10, &integer) ? value_int(integer) : number;
}
