#include "host/prometheus.h"

#include "base/utf8.h"

void prometheus_add_heading(Buf *out, const char *name, const char *type, const char *help) {
    buf_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

void prometheus_add_gauge(Buf *out, const char *name, const char *help, int64_t value) {
    prometheus_add_heading(out, name, "gauge", help);
    buf_printf(out, "%s %lld\n", name, (long long)value);
}

void prometheus_add_label(Buf *out, const char *name, Str value) {
    buf_printf(out, "%s=\"", name);
    for (size_t at = 0; at < value.len;) {
        uint32_t c = utf8_next(value, &at);
        if (c == '"' || c == '\\' || c == '\n')
            buf_printf(out, "\\%c", c == '\n' ? 'n' : (char)c);
        else
            utf8_add(out, c < ' ' ? UTF8_REPLACEMENT : c);
    }
    buf_add_char(out, '"');
}
