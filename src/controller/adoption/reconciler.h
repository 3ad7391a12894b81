// controller/adoption/reconciler.h: the policies of `usher serve --adopt` without --register. Each
// pass lists the adopted objects, loads them together with the policies from flags, and gives the
// server a handler for all of them.
//
// Until every kind that usher would enforce has been listed once, the server is not ready and gives
// no verdict. After that, a kind that cannot be listed keeps its last good policies.
#pragma once

#include "controller/report.h"
#include "source/adopted_watch.h"
#include "source/catalog.h"

typedef struct {
    Controller controller;
    ControllerContext context;
    AdmitOptions admit;
    AdoptedWatch *watch;
    KubeEventRecorder events;

    WebhookHandler *files;   // owns the policies from flags
    WebhookHandler *current; // owns `catalog`; NULL before the first load
    const Catalog *catalog;
    Buf digest; // of the adopted objects in `catalog`; empty if the files have changed since
    UsherConfig config;
    AdoptedListOptions list;
    AdoptedObjects listed; // lasts for one pass

    atomic_bool is_ready;
    atomic_size_t invalid_count;
} AdoptionReconciler;

// The readiness check and the metric, for the options of the server. `self` may still be all zero.
WebhookComponent adoption_reconciler_component(AdoptionReconciler *self);

// Of the context's options, only the namespace and the overlay count. The arena must outlive the
// reconciler.
MUST_USE bool adoption_reconciler_open(AdoptionReconciler *self, Arena *arena,
                                       const ControllerContext *context, const AdmitOptions *admit,
                                       Diag *diag);

// Takes a reference to a handler whose policies were loaded from flags with `is_partial`. Nothing
// is listed before the first call.
void adoption_reconciler_set_files(AdoptionReconciler *self, WebhookHandler *files);

// `self` may be all zero. The loop must run once more afterwards.
void adoption_reconciler_close(AdoptionReconciler *self);
