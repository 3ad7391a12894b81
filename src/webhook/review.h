// webhook/review.h: one run of one review, from the bytes of its body to those of its reply. It
// parses the review, calls the worker's handler, and counts and logs the verdict. It knows nothing
// of HTTP's framing.
#pragma once

#include "facts/images/review.h"
#include "webhook/http/worker.h"

// The same for every run of a review.
typedef struct {
    WebhookRouteKind route;
    Str group, body;
    int64_t unix_nanos; // the time that policies see
    ControlCaller *caller;
    ImageReview **images; // as in ImageView
} ReviewInput;

typedef struct {
    // What the reply should do so that the API server turns to a replica that is not cut off from
    // it.
    bool closes_connection;
    bool asks_for_retry; // applies only if there is no verdict

    bool waits_for_registry; // applies only if the run is pending
} ReviewAdvice;

// Appends to `reply`, and uses the worker's arena, which the caller resets afterwards. If the run
// leaves `caller->pending` set, ignore the outcome, and run it again when its jobs are finished.
// The Diag may quote the body, so it is for the client and never for the log.
WebhookOutcome webhook_review_run(Worker *worker, const ReviewInput *input, Buf *reply,
                                  ReviewAdvice *advice, Diag *diag);
