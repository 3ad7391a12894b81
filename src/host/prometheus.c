#include "host/prometheus.h"

#include "base/utf8.h"

void prometheus_add_heading(Buf *out, const char *name, const char *type, const char *help) {
    buf_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

void prometheus_add_gauge(Buf *out, const char *name, const char *help, int64_t value) {
    prometheus_add_heading(out, name, "gauge", help);
    buf_printf(out, "%s %lld\n", name, (long long)value);
}

void prometheus_add_counter(Buf *out, const char *name, const char *help, uint64_t value) {
    prometheus_add_heading(out, name, "counter", help);
    buf_printf(out, "%s %llu\n", name, (unsigned long long)value);
}

void prometheus_add_sample(Buf *out, const char *name, const char *label, const char *label_value,
                           uint64_t value) {
    buf_printf(out, "%s{%s=\"%s\"} %llu\n", name, label, label_value, (unsigned long long)value);
}

static bool starts_with_escape_letter(Str text) {
    return text.len > 0 && str_find_char(STR("xuU"), text.ptr[0]) != STR_NPOS;
}

void prometheus_add_label(Buf *out, const char *name, Str value) {
    buf_printf(out, "%s=\"", name);
    for (size_t at = 0; at < value.len;) {
        size_t start = at;
        uint32_t c = utf8_next(value, &at);
        bool is_bad_byte = c == UTF8_REPLACEMENT && at == start + 1;
        if (is_bad_byte || (c == '\\' && starts_with_escape_letter(str_skip(value, at))))
            buf_printf(out, "\\\\x%02x", (unsigned char)value.ptr[start]);
        else if (c == '"' || c == '\\' || c == '\n')
            buf_printf(out, "\\%c", c == '\n' ? 'n' : (char)c);
        else if (utf8_is_printable(c))
            utf8_add(out, c);
        else
            buf_printf(out, c <= 0xFFFF ? "\\\\u%04x" : "\\\\U%08x", c);
    }
    buf_add_char(out, '"');
}
