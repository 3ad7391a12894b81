#include "webhook/decisions/log.h"

#include "host/clock.h"
#include "host/log.h"
#include "host/loop.h"
#include "host/prometheus.h"

#include <pthread.h>
#include <stdlib.h>

#define FLUSH_MILLIS 100
// How long the backlog may delay the end of the process.
#define CLOSE_MILLIS 1000
#define CLOSE_RETRY_MILLIS 10

struct DecisionLog {
    uv_timer_t timer;
    pthread_mutex_t lock; // for all that follows
    Buf backlog;          // whole lines
    size_t written;       // the bytes at the start of the backlog that are no longer needed
    int64_t unreported, dropped;
};

// ---- With the lock held ----

static bool append(DecisionLog *log, Str line) {
    if (log->backlog.len + line.len > DECISION_LOG_MAX_BACKLOG && log->written > 0) {
        buf_drop_front(&log->backlog, log->written);
        log->written = 0;
    }
    if (line.len == 0 || log->backlog.len + line.len > DECISION_LOG_MAX_BACKLOG)
        return false;
    buf_add(&log->backlog, line);
    bool is_added = !log->backlog.failed;
    log->backlog.failed = false; // the lines that it has are intact
    return is_added;
}

static void append_drop_report(DecisionLog *log) {
    if (log->unreported == 0)
        return;
    Buf line = {0};
    LogField count = log_int("dropped", log->unreported);
    log_render_short(&line, LOG_WARN, "decisions were not logged, since the log was not being read",
                     &count, 1);
    if (append(log, buf_str(&line)))
        log->unreported = 0;
    buf_free(&line);
}

// Writes as many lines as fit in one write. False if it wrote none.
static bool write_some(DecisionLog *log) {
    Str lines = str_slice(buf_str(&log->backlog), log->written, log->written + LOG_SHORT_LINE);
    if (lines.len == 0)
        return false;
    lines.len = str_find_last_char(lines, '\n') + 1;
    if (!log_try_write(lines))
        return false;
    log->written += lines.len;
    if (log->written == log->backlog.len) {
        buf_free(&log->backlog);
        log->written = 0;
    }
    append_drop_report(log);
    return true;
}

// ---- On the loop's thread ----

// The lock is released between writes, so that a long backlog holds up no review. Returns whether
// the backlog is empty.
static bool flush(DecisionLog *log) {
    bool has_written = true, is_empty = false;
    for (size_t i = 0; has_written && i <= DECISION_LOG_MAX_BACKLOG / LOG_SHORT_LINE; i++) {
        pthread_mutex_lock(&log->lock);
        has_written = write_some(log);
        is_empty = log->backlog.len == 0;
        pthread_mutex_unlock(&log->lock);
    }
    return is_empty;
}

static void on_timer(uv_timer_t *timer) {
    flush(timer->data);
}

DecisionLog *decision_log_open(uv_loop_t *loop) {
    DecisionLog *log = calloc(1, sizeof *log);
    if (!log)
        return NULL;
    pthread_mutex_init(&log->lock, NULL);
    loop_timer_init(loop, &log->timer, log);
    uv_timer_start(&log->timer, on_timer, FLUSH_MILLIS, FLUSH_MILLIS);
    return log;
}

void decision_log_close(DecisionLog *log) {
    if (!log)
        return;
    uint64_t deadline = clock_monotonic_millis() + CLOSE_MILLIS;
    while (!flush(log) && clock_monotonic_millis() < deadline)
        uv_sleep(CLOSE_RETRY_MILLIS);
    for (size_t i = log->written; i < log->backlog.len; i++)
        log->unreported += log->backlog.ptr[i] == '\n';
    if (log->unreported > 0)
        LOG(LOG_ERROR, "decisions were not logged before the end",
            log_int("dropped", log->unreported));
    buf_free(&log->backlog);
    pthread_mutex_destroy(&log->lock);
    loop_timer_free_owner(&log->timer);
}

// ---- On any thread ----

// The first eight fields are those of the line that a denial has without --log-decisions.
static void render(Buf *out, const char *route, const ReviewDecisions *review, Str workload,
                   const Decision *decision) {
    const AdmissionRequest *request = review->request;
    const DecisionNames *names = &decision_names[decision->type];
    const LogField fields[] = {
        log_cstr("route", route),
        log_str("policy", decision->policy),
        log_str("binding", decision->binding),
        log_str("operation", operation_name(request->operation)),
        log_str("kind", request->kind.kind),
        log_str("namespace", request->namespace_name),
        log_str("name", review->name),
        log_str("uid", request->uid),
        log_cstr("decision", names->name),
        log_str("policy_kind", decision->policy_kind),
        log_str("group", request->kind.group),
        log_str("subresource", request->subresource),
        log_str("generate_name", review->generate_name),
        log_str("workload", workload),
        log_cstr("template", decision->template_path),
        log_str("user", value_text(request->user_info, "username")),
        log_flag("dry_run", request->dry_run),
        log_str("paths", decision->paths),
        log_str("message", decision->message),
    };
    log_render_short(out, LOG_INFO, names->phrase, fields, COUNT_OF(fields));
}

void decision_log_write(DecisionLog *log, const char *route, const ReviewDecisions *review) {
    WorkloadRef ref = review->workload;
    if (ref.kind.len == 0 && review->name.len > 0 && workload_kind_of(review->kind))
        ref = (WorkloadRef){.kind = review->kind.kind, .name = review->name};
    Arena arena = arena_make(SIZE_MAX);
    Str workload = workload_ref_text(&arena, ref);
    Buf line = {0};
    for (size_t i = 0; i < review->decisions.len; i++) {
        buf_clear(&line);
        render(&line, route, review, workload, &review->decisions.items[i]);
        pthread_mutex_lock(&log->lock);
        if (!append(log, buf_str(&line))) {
            log->unreported++;
            log->dropped++;
        }
        write_some(log);
        pthread_mutex_unlock(&log->lock);
    }
    buf_free(&line);
    arena_free(&arena);
}

void decision_log_add_metrics(DecisionLog *log, Buf *out) {
    pthread_mutex_lock(&log->lock);
    int64_t dropped = log->dropped;
    pthread_mutex_unlock(&log->lock);
    prometheus_add_counter(out, "usher_decision_lines_dropped_total",
                           "Decisions that were not logged, since the log was not being read.",
                           (uint64_t)dropped);
}
