#include "webhook/handler.h"

#include "offline/templates.h"

#include <stdlib.h>

typedef struct {
    WebhookHandler handler;
    AdmitOptions options;
} PolicyHandler;

void *webhook_handler_new(size_t size, WebhookHandle *handle) {
    WebhookHandler *handler = calloc(1, size);
    if (handler) {
        handler->handle = handle;
        handler->arena = arena_make(WEBHOOK_HANDLER_MAX_MEMORY);
        atomic_init(&handler->references, 1);
    }
    return handler;
}

static WebhookOutcome run_policies(const WebhookHandler *handler, const WebhookReview *review,
                                   Verdict *out, Diag *diag) {
    AdmitOptions options = ((const PolicyHandler *)handler)->options;
    options.phase = review->phase;
    options.observer = review->observer;
    const PolicySet *set = handler->policies.set;
    return admit(review->arena, set, review->request, review->view, &options, out, diag) &&
                   template_admit(review->arena, set, set, review->request, review->view, &options,
                                  out, diag)
               ? WEBHOOK_ANSWERED
               : WEBHOOK_FAILED;
}

WebhookHandler *webhook_handler_for_policies(const AdmitOptions *options) {
    PolicyHandler *plain = webhook_handler_new(sizeof *plain, run_policies);
    if (!plain)
        return NULL;
    plain->options = *options;
    return &plain->handler;
}

WebhookHandler *webhook_handler_retain(WebhookHandler *handler) {
    atomic_fetch_add(&handler->references, 1);
    return handler;
}

void webhook_handler_release(WebhookHandler *handler) {
    if (!handler || atomic_fetch_sub(&handler->references, 1) > 1)
        return;
    arena_free(&handler->arena);
    free(handler);
}
