// host/log.h: structured logging to standard error, one line for each event, as text or JSON.
//
//     LOG(LOG_WARN, "cannot read a file", log_str("path", path), log_int("attempt", 3));
//
// The message is a constant, and everything that varies goes in fields. Fields are truncated and
// escaped, so untrusted text cannot forge a log line. Never log an object's contents, or an
// evaluation error, which may quote them. Any thread may log, but call log_configure before
// starting threads.
#pragma once

#include "base/diag.h"

#define LOG_MAX_VALUE (2 * KIB)

// If standard error is blocked for this long, lines are dropped, and their number is logged later.
// A stalled log reader must not stall the cluster's writes.
#define LOG_WRITE_TIMEOUT_MILLIS 200

typedef enum {
    LOG_DEBUG,
    LOG_INFO,
    LOG_WARN,
    LOG_ERROR,
} LogLevel;

typedef enum {
    LOG_TEXT,
    LOG_JSON,
} LogFormat;

// In the order of the enums, ended by NULL.
extern const char *const log_level_names[];
extern const char *const log_format_names[];

// A field whose text is empty is left out of the line.
typedef struct {
    const char *key;
    Str text;
    bool is_number;
    bool is_literal; // `text` is written without quotes, in JSON too
    int64_t number;
} LogField;

#define LOG_NO_FIELDS ((LogField){0})

static inline LogField log_str(const char *key, Str text) {
    return (LogField){.key = key, .text = text};
}

static inline LogField log_cstr(const char *key, const char *text) {
    return log_str(key, str_from(text));
}

static inline LogField log_int(const char *key, int64_t number) {
    return (LogField){.key = key, .is_number = true, .number = number};
}

// The field is left out unless the flag is set.
static inline LogField log_flag(const char *key, bool is_set) {
    return (LogField){.key = key, .text = str_from(is_set ? "true" : ""), .is_literal = true};
}

// The defaults are LOG_TEXT and LOG_INFO.
void log_configure(LogFormat format, LogLevel least);
bool log_enabled(LogLevel level);

void log_write(LogLevel level, const char *message, const LogField *fields, size_t count);

#define LOG(level, message, ...)                                                                   \
    log_write((level), (message), (const LogField[]){__VA_ARGS__},                                 \
              sizeof((const LogField[]){__VA_ARGS__}) / sizeof(LogField))

// Logs with the fields `position` (file:line:column), `error` and `fix`, and no source text.
void log_diag(LogLevel level, const char *message, const Diag *diag);

// Appends the line that log_write would write, with its newline.
void log_render(Buf *out, LogFormat format, int64_t unix_nanos, LogLevel level, const char *message,
                const LogField *fields, size_t count);

// A pipe that is ready takes this many bytes at once, and without blocking.
#define LOG_SHORT_LINE 4096

// Appends a line of at most LOG_SHORT_LINE bytes, whatever the log level. To make it fit, the
// longest values are cut further.
void log_render_short(Buf *out, LogLevel level, const char *message, const LogField *fields,
                      size_t count);

// Writes whole lines, of at most LOG_SHORT_LINE bytes together, unless that would mean waiting.
MUST_USE bool log_try_write(Str lines);

// A rate limit that keeps events caused by untrusted clients from flooding the log. Initialise with
// {0}. Each thread needs its own.
typedef struct {
    uint64_t second;
    unsigned written;
    int64_t dropped;
} LogLimit;

#define LOG_LINES_PER_SECOND 50

// Whether one more line may be written.
bool log_limit_allows(LogLimit *limit, uint64_t monotonic_millis);

// Logs how many lines were dropped in an earlier second, if any. Call it periodically.
void log_limit_report(LogLimit *limit, uint64_t monotonic_millis);
