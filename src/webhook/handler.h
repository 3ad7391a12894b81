// webhook/handler.h: what the server calls to decide an AdmissionReview, as in controller-runtime.
// A handler never sees HTTP.
//
// A handler is one loading of the policies, and never changes once the server has it. A reload
// makes a new handler. Each thread takes a reference when the handler is published, not for each
// request, and whichever thread lets go of it last frees it.
#pragma once

#include "facts/resolver.h"
#include "policy/admit.h"
#include "source/files.h"

#define WEBHOOK_HANDLER_MAX_MEMORY (1024 * MIB)

// The longest name of a group of policies, as in the path /validate/GROUP.
#define WEBHOOK_MAX_GROUP 48

// One run of one review. A review that ends a run as pending is run again from its bytes.
typedef struct {
    Arena *arena;
    AdmitPhases phase;
    Str group; // empty for all the policies
    const AdmissionRequest *request;
    const ClusterView *view;
    FactView *facts;       // the state behind `view`, or NULL if there is no cluster
    ControlCaller *caller; // for jobs that the handler posts to the control thread
    const struct PolicyObserver *observer; // for AdmitOptions; may be NULL
} WebhookReview;

// The outcome is ignored if the run is pending.
typedef enum {
    WEBHOOK_ANSWERED,      // 200: there is a verdict, which may be a denial
    WEBHOOK_BAD_REQUEST,   // 400: the Diag says why
    WEBHOOK_FAILED,        // 500: likewise
    WEBHOOK_UNKNOWN_GROUP, // 503
} WebhookOutcome;

typedef struct WebhookHandler WebhookHandler;

// Several threads call it at the same time.
typedef WebhookOutcome WebhookHandle(const WebhookHandler *handler, const WebhookReview *review,
                                     Verdict *out, Diag *diag);

// The first member of a larger struct, which holds whatever else `handle` needs.
struct WebhookHandler {
    WebhookHandle *handle;
    LoadedPolicies policies; // the objects beside the policies are laid over the cluster's
    Arena arena;
    atomic_size_t references;
};

// A zeroed struct of `size` bytes that starts with a WebhookHandler and has one reference. Fill it
// from its arena. NULL if memory has run out.
MUST_USE void *webhook_handler_new(size_t size, WebhookHandle *handle);

// The plain handler: it runs every one of its `policies`, which the caller is to load. The route
// replaces the phase in `options`. NULL if memory has run out.
MUST_USE WebhookHandler *webhook_handler_for_policies(const AdmitOptions *options);

WebhookHandler *webhook_handler_retain(WebhookHandler *handler);

// NULL is allowed. A Diag about the policies points into the arena, so render it first.
void webhook_handler_release(WebhookHandler *handler);
