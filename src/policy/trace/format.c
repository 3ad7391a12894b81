#include "policy/trace/format.h"

#include "base/utf8.h"
#include "cel/lib/mutation.h"

// The lengths are in code points. A list or map ends at the first entry past its limit, and its
// brackets are still closed.
#define MAX_VALUE_LENGTH 80
#define MAX_STRING_LENGTH 80
#define MAX_TEXT_LENGTH 120
#define MAX_KEYS 16

static void write_value(Buf *out, Value value, Secrecy secrecy);

static void write_string(Buf *out, Str text) {
    size_t cut = utf8_offset(text, MAX_STRING_LENGTH);
    utf8_add_quoted(out, str_slice(text, 0, cut));
    if (cut < text.len)
        buf_printf(out, "... (%zu bytes)", text.len);
}

// Writes what goes before entry number `at`. False if there is no room for the entry.
static bool start_entry(Buf *out, size_t at, size_t count) {
    buf_add_cstr(out, at ? ", " : "");
    bool has_room = !out->failed && utf8_count(buf_str(out)) < MAX_VALUE_LENGTH;
    if (!has_room)
        buf_printf(out, "... %zu more", count - at);
    return has_room;
}

static void write_list(Buf *out, Value list, Secrecy secrecy) {
    buf_add_char(out, '[');
    for (size_t i = 0; i < list.len && start_entry(out, i, list.len); i++)
        write_value(out, list.items[i], secrecy);
    buf_add_char(out, ']');
}

// The member `name` comes first, because it best identifies an item of a list.
static void write_map(Buf *out, Value map, Secrecy secrecy) {
    size_t name = 0;
    for (size_t i = 0; i < map.len; i++)
        name = str_is(value_str(map.members[i].key), "name") ? i : name;
    buf_add_char(out, '{');
    for (size_t i = 0; i < map.len && start_entry(out, i, map.len); i++) {
        Member member = map.members[i == 0 ? name : i <= name ? i - 1 : i];
        write_value(out, member.key, SECRECY_NONE);
        buf_add(out, STR(": "));
        write_value(out, member.value, secrecy_of_member(secrecy, member.key));
    }
    buf_add_char(out, '}');
}

static void write_scalar(Buf *out, Value value) {
    if (value.kind == VALUE_STRING || value.kind == VALUE_BYTES) {
        buf_add_cstr(out, value.kind == VALUE_BYTES ? "b" : "");
        write_string(out, value_str(value));
        return;
    }
    bool has_text = value.kind == VALUE_DURATION || value.kind == VALUE_TIMESTAMP;
    Str text = has_text ? value_str(cel_to_string(&(CelEval){out->arena}, value))
                        : cel_go_text(out->arena, value);
    buf_add(out, trace_format_text(out->arena, text));
    if (value.kind == VALUE_UINT)
        buf_add_char(out, 'u');
    // Show the ".0", because many expressions fail by taking a double for an int.
    if (value.kind == VALUE_DOUBLE &&
        strspn(str_chars(str_copy(out->arena, text)), "-0123456789") == text.len)
        buf_add(out, STR(".0"));
}

static void write_value(Buf *out, Value value, Secrecy secrecy) {
    const CelStruct *built = cel_as_struct(value);
    if (value.kind == VALUE_NULL) {
        buf_add(out, STR("null"));
    } else if (value.kind == VALUE_OPTIONAL) {
        buf_add_cstr(out, value.items ? "optional.of(" : "optional.none(");
        if (value.items && start_entry(out, 0, 1))
            write_value(out, *value.items, secrecy);
        buf_add_char(out, ')');
    } else if (secrecy == SECRECY_ALL && value.kind != VALUE_BOOL) {
        buf_add(out, STR(REDACTED_IN_TRACE));
    } else if (value.kind == VALUE_LIST) {
        write_list(out, value, secrecy);
    } else if (value.kind == VALUE_MAP || built) {
        buf_add_cstr(out, built ? built->type->name : "");
        write_map(out, built ? built->fields : value, secrecy);
    } else {
        write_scalar(out, value);
    }
}

Str trace_format_value(Arena *arena, Value value, Secrecy secrecy) {
    Buf out = buf_in(arena);
    write_value(&out, value, secrecy);
    return buf_str(&out);
}

Str trace_format_keys(Arena *arena, Value map) {
    Buf out = buf_in(arena);
    for (size_t i = 0; i < size_min(map.len, MAX_KEYS); i++) {
        buf_add_cstr(&out, i ? ", " : "");
        buf_add(&out, trace_format_text(arena, cel_go_text(arena, map.members[i].key)));
    }
    if (map.len > MAX_KEYS)
        buf_printf(&out, " and %zu more", (size_t)map.len - MAX_KEYS);
    return buf_str(&out);
}

Str trace_format_text(Arena *arena, Str text) {
    Buf out = buf_in(arena);
    size_t length = utf8_count(text);
    if (length > MAX_TEXT_LENGTH) {
        size_t head = MAX_TEXT_LENGTH * 2 / 3, tail = MAX_TEXT_LENGTH / 4;
        utf8_add_printable(&out, str_slice(text, 0, utf8_offset(text, head)));
        buf_add(&out, STR(" ... "));
        text = str_skip(text, utf8_offset(text, length - tail));
    }
    utf8_add_printable(&out, text);
    return buf_str(&out);
}

Value trace_format_location(Arena *arena, Span span) {
    if (!span.source)
        return NO_VALUE;
    return value_string(
        str_format(arena, "%.*s:%zu", STR_ARG(span.source->name), span_position(span).line));
}
