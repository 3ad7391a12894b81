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
