#include "report/markup.h"

#include "base/utf8.h"

// A parser would turn a literal CR into LF, and any white space in an attribute into a space.
static const char *reference_for(uint32_t c, bool in_attribute) {
    switch (c) {
    case '&':
        return "&amp;";
    case '<':
        return "&lt;";
    case '>':
        return "&gt;";
    case '\r':
        return "&#13;";
    case '"':
        return in_attribute ? "&quot;" : "\"";
    case '\n':
        return in_attribute ? "&#10;" : "\n";
    case '\t':
        return "&#9;";
    default:
        return NULL;
    }
}

static void add_escaped(Buf *out, Str text, bool in_attribute) {
    for (size_t at = 0; at < text.len;) {
        size_t start = at;
        uint32_t c = utf8_next(text, &at);
        const char *reference = reference_for(c, in_attribute);
        bool is_bad_byte = c == UTF8_REPLACEMENT && at - start == 1;
        if (reference)
            buf_add_cstr(out, reference);
        else if (c < ' ' || is_bad_byte)
            buf_printf(out, "\\x%02x", (unsigned char)text.ptr[start]);
        else if (c == 0xFFFE || c == 0xFFFF)
            buf_printf(out, "\\u%04x", c);
        else if (!utf8_is_printable(c))
            buf_printf(out, "&#x%x;", c);
        else
            buf_add(out, str_slice(text, start, at));
    }
}

void markup_add_text(Buf *out, Str text) {
    add_escaped(out, text, false);
}

void markup_add_attribute(Buf *out, const char *name, Str value) {
    buf_printf(out, " %s=\"", name);
    add_escaped(out, value, true);
    buf_add_char(out, '"');
}
