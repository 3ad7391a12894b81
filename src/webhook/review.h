// webhook/review.h: one run of one review: its bytes in, the reply's out. It counts and logs the
// verdict, and knows nothing of HTTP's framing.
#pragma once

#include "webhook/http/worker.h"

typedef enum {
    JUDGED,
    JUDGE_PENDING,    // run it again when its waker is called
    JUDGE_NOT_REVIEW, // the Diag says why
    JUDGE_NO_GROUP,
    JUDGE_FAILED, // there is no verdict: the Diag says why
} Judgement;

// Appends to `reply`, and uses the worker's arena, which the caller resets afterwards.
// The Diag may quote the body, so it is for the client and never for the log.
Judgement judge_review(Worker *worker, WebhookRouteKind route, Str group, Str body, Ticket *ticket,
                       Buf *reply, Diag *diag);
