#include "host/log.h"

#include "base/utf8.h"
#include "data/json.h"
#include "host/clock.h"

#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

const char *const log_level_names[] = {"debug", "info", "warn", "error", NULL};
const char *const log_format_names[] = {"text", "json", NULL};

static LogFormat chosen_format = LOG_TEXT;
static LogLevel least_level = LOG_INFO;
static pthread_mutex_t stream_lock = PTHREAD_MUTEX_INITIALIZER;

void log_configure(LogFormat format, LogLevel least) {
    chosen_format = format;
    least_level = least;
}

bool log_enabled(LogLevel level) {
    return level >= least_level;
}

static bool needs_quotes(Str text) {
    for (size_t i = 0; i < text.len; i++) {
        unsigned char c = (unsigned char)text.ptr[i];
        if (c <= ' ' || c > '~' || c == '"' || c == '\\' || c == '=')
            return true;
    }
    return false;
}

static void add_text(Buf *out, LogFormat format, Str text, size_t limit) {
    // Re-encoding the text replaces invalid UTF-8, which a JSON parser would reject.
    Buf clean = {0};
    size_t at = 0;
    while (at < text.len && at < limit)
        utf8_add(&clean, utf8_next(text, &at));
    if (at < text.len)
        buf_add_cstr(&clean, "...");

    if (format == LOG_JSON)
        json_write_string(out, buf_str(&clean));
    else if (needs_quotes(buf_str(&clean)))
        utf8_add_quoted(out, buf_str(&clean));
    else
        buf_add(out, buf_str(&clean));
    buf_free(&clean);
}

static void render(Buf *out, LogFormat format, int64_t unix_nanos, LogLevel level,
                   const char *message, const LogField *fields, size_t count, size_t value_limit) {
    bool json = format == LOG_JSON;
    buf_add_cstr(out, json ? "{\"time\":\"" : "");
    clock_add_date_millis(out, unix_nanos);
    if (json) {
        buf_printf(out, "\",\"level\":\"%s\",\"msg\":", log_level_names[level]);
        json_write_string(out, str_from(message));
    } else {
        buf_printf(out, " %-5s %s", log_level_names[level], message);
    }
    for (const LogField *field = fields; field < fields + count; field++) {
        if (!field->is_number && field->text.len == 0)
            continue;
        buf_printf(out, json ? ",\"%s\":" : " %s=", field->key);
        if (field->is_number)
            buf_add_int(out, field->number);
        else if (field->is_literal)
            buf_add(out, field->text);
        else
            add_text(out, format, field->text, value_limit);
    }
    buf_add_cstr(out, json ? "}\n" : "\n");
}

void log_render(Buf *out, LogFormat format, int64_t unix_nanos, LogLevel level, const char *message,
                const LogField *fields, size_t count) {
    render(out, format, unix_nanos, level, message, fields, count, LOG_MAX_VALUE);
}

void log_render_short(Buf *out, LogLevel level, const char *message, const LogField *fields,
                      size_t count) {
    size_t start = out->len;
    for (size_t limit = LOG_MAX_VALUE; limit > 0; limit /= 2) {
        render(out, chosen_format, clock_unix_nanos(), level, message, fields, count, limit);
        if (out->len - start <= LOG_SHORT_LINE)
            return;
        out->len = start;
    }
}

static bool stream_is_ready(int timeout_millis) {
    struct pollfd stream = {.fd = STDERR_FILENO, .events = POLLOUT};
    return poll(&stream, 1, timeout_millis) > 0;
}

bool log_try_write(Str lines) {
    if (pthread_mutex_trylock(&stream_lock) != 0)
        return false;
    bool is_written = stream_is_ready(0) && fwrite(lines.ptr, 1, lines.len, stderr) == lines.len;
    pthread_mutex_unlock(&stream_lock);
    return is_written;
}

static void write_line(LogLevel level, const char *message, const LogField *fields, size_t count) {
    Buf line = {0};
    log_render(&line, chosen_format, clock_unix_nanos(), level, message, fields, count);
    Str text = buf_str(&line);
    fwrite(text.ptr, 1, text.len, stderr);
    buf_free(&line);
}

void log_write(LogLevel level, const char *message, const LogField *fields, size_t count) {
    static int64_t lost;
    if (!log_enabled(level))
        return;
    pthread_mutex_lock(&stream_lock);
    if (!stream_is_ready(lost > 0 ? 0 : LOG_WRITE_TIMEOUT_MILLIS)) {
        lost++;
    } else {
        LogField how_many = log_int("dropped", lost);
        if (lost > 0)
            write_line(LOG_WARN, "standard error was not being read", &how_many, 1);
        lost = 0;
        write_line(level, message, fields, count);
    }
    pthread_mutex_unlock(&stream_lock);
}

void log_diag(LogLevel level, const char *message, const Diag *diag) {
    Buf place = {0};
    if (diag->span.source) {
        SourcePosition position = span_position(diag->span);
        buf_printf(&place, "%.*s:%zu:%zu", STR_ARG(diag->span.source->name), position.line,
                   position.column);
    }
    LOG(level, message, log_str("position", buf_str(&place)), log_cstr("error", diag->message),
        log_cstr("fix", diag->fix));
    buf_free(&place);
}

void log_limit_report(LogLimit *limit, uint64_t monotonic_millis) {
    uint64_t second = monotonic_millis / 1000;
    if (second == limit->second)
        return;
    if (limit->dropped > 0)
        LOG(LOG_WARN, "too many events to log", log_int("dropped", limit->dropped));
    *limit = (LogLimit){.second = second};
}

bool log_limit_allows(LogLimit *limit, uint64_t monotonic_millis) {
    log_limit_report(limit, monotonic_millis);
    if (limit->written == LOG_LINES_PER_SECOND) {
        limit->dropped++;
        return false;
    }
    limit->written++;
    return true;
}
