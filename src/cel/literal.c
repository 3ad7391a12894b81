#include "cel/literal.h"

#include "base/number.h"
#include "base/utf8.h"

#include <inttypes.h>

static void add_string(Buf *out, Str text) {
    buf_add_char(out, '"');
    for (size_t at = 0; at < text.len;) {
        uint32_t c = utf8_next(text, &at);
        if (c == '"' || c == '\\')
            buf_printf(out, "\\%c", (char)c);
        else if (c >= ' ' && c <= '~')
            buf_add_char(out, (char)c);
        else
            buf_printf(out, c > 0xFFFF ? "\\U%08" PRIx32 : "\\u%04" PRIx32, c);
    }
    buf_add_char(out, '"');
}

// Kubernetes refuses a list or map literal of mixed types, unless each part is made dyn.
static bool holds_only_strings(Value parent) {
    for (size_t i = 0; i < parent.len; i++)
        if (value_child(parent, i).kind != VALUE_STRING)
            return false;
    return true;
}

static void add_children(Buf *out, Value parent) {
    bool is_map = parent.kind == VALUE_MAP, mixed = !holds_only_strings(parent);
    buf_add_char(out, is_map ? '{' : '[');
    for (size_t i = 0; i < parent.len; i++) {
        buf_add_cstr(out, i ? ", " : "");
        if (is_map) {
            add_string(out, value_str(parent.members[i].key));
            buf_add_cstr(out, ": ");
        }
        cel_literal_write(out, value_child(parent, i), mixed);
    }
    buf_add_char(out, is_map ? '}' : ']');
}

static void add_double(Buf *out, double number) {
    size_t start = out->len;
    number_add_double_plain(out, number);
    if (str_find_char(str_skip(buf_str(out), start), '.') == STR_NPOS)
        buf_add_cstr(out, ".0");
}

void cel_literal_write(Buf *out, Value value, bool as_dyn) {
    buf_add_cstr(out, as_dyn ? "dyn(" : "");
    if (value_is_collection(value))
        add_children(out, value);
    else if (value.kind == VALUE_STRING)
        add_string(out, value_str(value));
    else if (value.kind == VALUE_INT)
        buf_add_int(out, value.integer);
    else if (value.kind == VALUE_DOUBLE)
        add_double(out, value_as_double(value));
    else
        buf_add_cstr(out, value.kind == VALUE_NULL ? "null" : value.boolean ? "true" : "false");
    buf_add_cstr(out, as_dyn ? ")" : "");
}
