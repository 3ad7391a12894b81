#include "base/number.h"
#include "base/utf8.h"
#include "data/json.h"

#include <math.h>
#include <stdlib.h>

// Past this depth lines are indented no further, or the text would grow with the depth squared.
#define DEEPEST_INDENT 100

static inline bool is_plain(unsigned char c, bool as_go) {
    if (c < ' ' || c >= 0x80 || c == '"' || c == '\\')
        return false;
    return !as_go || (c != '<' && c != '>' && c != '&');
}

static void write_special(Buf *out, uint32_t c) {
    size_t which = c < 0x80 ? str_find_char(STR("\"\\\b\f\n\r\t"), (char)c) : STR_NPOS;
    if (which != STR_NPOS)
        buf_add(out, (Str){(char[]){'\\', "\"\\bfnrt"[which]}, 2});
    else if (c < 0x80 || c == 0x2028 || c == 0x2029)
        buf_printf(out, "\\u%04x", c);
    else
        utf8_add(out, c);
}

static void write_string(Buf *out, Str text, bool as_go) {
    buf_add_char(out, '"');
    for (size_t at = 0; at < text.len;) {
        size_t start = at;
        while (at < text.len && is_plain((unsigned char)text.ptr[at], as_go))
            at++;
        buf_add(out, str_slice(text, start, at));
        if (at < text.len)
            write_special(out, utf8_next(text, &at));
    }
    buf_add_char(out, '"');
}

void json_write_string(Buf *out, Str text) {
    write_string(out, text, false);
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
            write_string(out, value_str(value.members[i].key), style & JSON_GO);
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
        write_string(out, value_str(value), style & JSON_GO);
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
    json_write(&out, value, JSON_COMPACT);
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
