#include "base/utf8.h"
#include "data/json.h"
#include "data/yaml.h"
#include "data/yaml/scalar.h"

// A parser looks no further than 1024 characters for the colon, and an escape takes up to four.
#define LONGEST_SIMPLE_KEY 250

// Deeper values are written on one line, in flow style. Otherwise the text would grow with the
// square of the depth.
#define DEEPEST_INDENT 200

static bool is_printable(Str text, bool allow_newline) {
    for (size_t at = 0; at < text.len;) {
        uint32_t c = utf8_next(text, &at);
        if (!utf8_is_printable(c) && !(allow_newline && c == '\n'))
            return false;
    }
    return utf8_valid(text);
}

// Other YAML parsers read 1:30 as a number and 2024-05-01 as a date.
static bool looks_like_time(Str text) {
    for (size_t i = 0; i < text.len; i++)
        if (str_find_char(STR("0123456789:-+._ TZtz"), text.ptr[i]) == STR_NPOS)
            return false;
    return str_contains(text, STR(":")) || str_contains(str_skip(text, 1), STR("-"));
}

static bool starts_with_indicator(Str text) {
    if (text.ptr[0] == '-')
        return text.len == 1 || text.ptr[1] == ' ' || str_has_prefix(text, STR("---"));
    return str_find_char(STR(" ?:,[]{}#&*!|>'\"%@`"), text.ptr[0]) != STR_NPOS ||
           str_has_prefix(text, STR("...")) || str_is(text, "<<") || str_is(text, "=");
}

static bool can_be_plain(Str text) {
    return yaml_resolve(text).kind == VALUE_STRING && !starts_with_indicator(text) &&
           !str_has_suffix(text, STR(" ")) && !str_has_suffix(text, STR(":")) &&
           !str_contains(text, STR(": ")) && !str_contains(text, STR(" #")) &&
           !looks_like_time(text) && is_printable(text, false);
}

static bool can_be_block(Str text) {
    return str_contains(text, STR("\n")) && !char_is_space(text.ptr[0]) &&
           !str_has_suffix(text, STR("\n\n")) && is_printable(text, true);
}

// A double-quoted YAML string accepts all of Go's escapes.
static void write_inline_string(Buf *out, Str text) {
    if (can_be_plain(text))
        buf_add(out, text);
    else
        utf8_add_quoted(out, text);
}

static void write_block_string(Buf *out, Str text, size_t indent) {
    buf_add_cstr(out, str_has_suffix(text, STR("\n")) ? "|\n" : "|-\n");
    for (Str line; str_next_part(&text, '\n', &line);) {
        buf_add_repeat(out, ' ', line.len ? size_max(indent, 2) : 0);
        buf_add(out, line);
        buf_add_char(out, '\n');
    }
}

static void write_flow(Buf *out, Value value) {
    if (value.kind == VALUE_STRING) {
        utf8_add_quoted(out, value_str(value));
        return;
    }
    if (!value_is_collection(value)) {
        json_write(out, value, JSON_COMPACT);
        return;
    }
    bool is_map = value.kind == VALUE_MAP;
    buf_add_char(out, is_map ? '{' : '[');
    for (size_t i = 0; i < value.len && !out->failed; i++) {
        buf_add_cstr(out, i > 0 ? ", " : "");
        if (is_map) {
            buf_add_cstr(out, value.members[i].key.len > LONGEST_SIMPLE_KEY ? "? " : "");
            write_flow(out, value.members[i].key);
            buf_add(out, STR(": "));
        }
        write_flow(out, value_child(value, i));
    }
    buf_add_char(out, is_map ? '}' : ']');
}

// How many entries of `value` are written on lines of their own: 0 for a scalar or in flow style.
static size_t block_entries(Value value, size_t indent) {
    return value_is_collection(value) && indent <= DEEPEST_INDENT ? value.len : 0;
}

static void write_value(Buf *out, Value value, size_t indent);

static void write_member(Buf *out, Member member, size_t indent) {
    bool long_key = member.key.len > LONGEST_SIMPLE_KEY;
    buf_add_cstr(out, long_key ? "? " : "");
    write_inline_string(out, value_str(member.key));
    if (long_key) {
        buf_add_char(out, '\n');
        buf_add_repeat(out, ' ', indent);
    }
    // As in kubectl's output, a list is not indented relative to its key.
    size_t inner = value_item_count(member.value) > 0 ? indent : indent + 2;
    bool below = block_entries(member.value, inner) > 0;
    buf_add_cstr(out, below ? ":\n" : ": ");
    buf_add_repeat(out, ' ', below ? inner : 0);
    write_value(out, member.value, inner);
}

// Writes a value whose first line the caller has already indented.
static void write_value(Buf *out, Value value, size_t indent) {
    size_t count = block_entries(value, indent);
    for (size_t i = 0; i < count && !out->failed; i++) {
        buf_add_repeat(out, ' ', i > 0 ? indent : 0);
        if (value.kind == VALUE_MAP) {
            write_member(out, value.members[i], indent);
        } else {
            buf_add(out, STR("- "));
            write_value(out, value.items[i], indent + 2);
        }
    }
    if (count > 0)
        return;
    if (value.kind == VALUE_STRING && can_be_block(value_str(value))) {
        write_block_string(out, value_str(value), indent);
        return;
    }
    if (value.kind == VALUE_STRING)
        write_inline_string(out, value_str(value));
    else
        write_flow(out, value);
    buf_add_char(out, '\n');
}

Str yaml_flow_text(Arena *arena, Value value) {
    Buf out = buf_in(arena);
    write_flow(&out, value);
    return buf_str(&out);
}

void yaml_write(Buf *out, Value value) {
    write_value(out, value, 0);
}
