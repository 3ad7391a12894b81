// facts/images/client.h: one review of images at a time, for code that may block.
#pragma once

#include "facts/images/review.h"
#include "kube/session.h"
#include "offline/preview.h"

#define IMAGE_NO_WAIT_LIMIT UINT64_MAX

typedef struct {
    ImageView view;       // of the current run
    ControlCaller caller; // says whether that run is pending
    bool waits;           // for each answer in turn, so that no run is pending
    // How much longer it may wait, in all. Then an open question fails, and is answered in the
    // background. Only a client with a session can have a limit.
    uint64_t wait_left_ms;
    bool has_waited; // the client only ever sets this

    // Private.
    ImageReview *review;
    KubeSession *session;
    uv_sem_t answered; // is used if there is no session, and the next three if there is one
    uv_async_t wakeup;
    uv_timer_t timer;
    bool is_woken;
} ImageClient;

// While the client waits it runs the loop of `session`, unless that is NULL. It starts with `waits`
// set, and with no limit. It is closed when `arena` is reset or freed.
MUST_USE bool image_client_open(Arena *arena, ImageResolver *resolver, KubeSession *session,
                                ImageClient **out, Diag *diag);

// Points at the client.
ImageSource image_client_source(ImageClient *client);

// Starts another run of the same review.
void image_client_start_run(ImageClient *client);

// Waits until every question is answered. If the limit comes first, the next runs are overdue.
void image_client_wait(ImageClient *client);

// Frees the answers that have been given, and starts a new review.
void image_client_end_review(ImageClient *client);

// For previews that are to ask registries.
PreviewRegistries image_resolver_for_previews(ImageResolver *resolver);
