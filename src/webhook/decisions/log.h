// webhook/decisions/log.h: `--log-decisions`, which writes a line for each decision.
//
// These lines are a record, so neither the log level nor the rate limit applies to them. For the
// same reason there can be many, and no thread may wait for a slow reader of the log. A line that
// standard error cannot take at once goes to a backlog. If that is full the line is dropped, and
// the number of such lines is logged once there is room.
#pragma once

#include "webhook/decisions/decision.h"

#include <uv.h>

#define DECISION_LOG_MAX_BACKLOG MIB

typedef struct DecisionLog DecisionLog;

// On the loop's thread, which writes the backlog. NULL if memory has run out.
MUST_USE DecisionLog *decision_log_open(uv_loop_t *loop);

// Call it once no thread can write. The loop must run once more. NULL is allowed.
void decision_log_close(DecisionLog *log);

// From any thread.
void decision_log_write(DecisionLog *log, const char *route, const ReviewDecisions *review);
void decision_log_add_metrics(DecisionLog *log, Buf *out);
