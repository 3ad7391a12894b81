// controller/controller.h: runs one reconciler from a work queue, as controller-runtime does.
//
// Informers and other controllers enqueue keys. The controller takes one key at a time and calls
// the reconciler, which looks at the state that it finds, and never at what has changed.
//
// Nothing on the control thread may block, so a reconcile pass is a chain of steps. A step that
// needs the API server adds its requests to the controller's group and returns the next step, which
// runs when all of them are answered:
//
//     static ReconcileResult reconcile(void *data, Str key) {
//         Widgets *self = data;
//         controller_get(&self->controller, kube_target("v1", "widgets", ns, key), &self->widget);
//         return (ReconcileResult){.next = on_widget};
//     }
//
// The controllers of `usher controller` differ: their passes may block, and a ControllerScheduler
// runs them. See controller/background/background.h.
//
// To add one to `serve`, give it a folder, put a Controller into the struct that holds its state,
// and open it, watch for it and close it in controller/manager.c.
// controller/permissions/reconciler.c is the shortest example. Everything here belongs to the
// control thread.
#pragma once

#include "controller/manager.h"
#include "kube/session.h"
#include "kube/work_queue.h"

// What all controllers share. The manager owns it.
typedef struct {
    ManagerOptions options;
    ManagerServices services;
    WebhookServer *server;
    Str config_name, secret_name; // NAME-config, and NAME-tls or the user's Secret
    bool is_shutting_down;        // the webhook configurations and the Secret must not be written
} ControllerContext;

// All zero means that the pass has succeeded. The results of a pass's steps add up: the pass has
// failed if any step has, and the shortest `requeue_after_ms` counts.
typedef struct ReconcileResult ReconcileResult;
struct ReconcileResult {
    ReconcileResult (*next)(void *data); // NULL ends the pass
    bool failed;                         // requeue the key with back-off
    uint64_t requeue_after_ms;           // 0: no need to
};

#define RECONCILE_DONE ((ReconcileResult){0})
#define RECONCILE_FAILED ((ReconcileResult){.failed = true})
#define RECONCILE_REQUEUE ((ReconcileResult){.requeue_after_ms = 1})

// Adds up two results. The next step is that of `later`.
ReconcileResult reconcile_merge(ReconcileResult earlier, ReconcileResult later);

// Asks for a pass at a time in seconds since 1970. INT64_MAX means never.
ReconcileResult reconcile_requeue_at(int64_t unix_seconds, int64_t now_unix_ms);

typedef struct {
    ReconcileResult (*reconcile)(void *data, Str key); // the key stays valid for the whole pass
    uint64_t first_backoff_ms, max_backoff_ms;
    uint64_t resync_ms;       // reconcile each key at least this often; 0: only when it is enqueued
    uint64_t min_interval_ms; // between the starts of two passes, so that a burst becomes one pass
} ControllerOptions;

// Controllers whose passes may block. No timer starts those passes: the scheduler's owner runs them
// one at a time, from outside the loop. Call linked_list_init on `controllers` first.
typedef struct {
    ListLink controllers; // the one that has gone longest without a pass comes first
    bool has_new_work;    // is set whenever a key is enqueued
} ControllerScheduler;

typedef struct {
    const ControllerContext *context; // NULL for a controller of a scheduler
    Arena arena;                      // lasts for one pass
    KubeGroup *group;                 // the requests that the next step waits for

    // Private.
    const ControllerOptions *options;
    void *data;
    KubeWorkQueue queue;
    uv_loop_t *loop;
    uv_timer_t timer; // unused with a scheduler
    ControllerScheduler *scheduler;
    ListLink link;      // among the scheduler's controllers
    void *owner;        // for the owner of the scheduler
    KubeWorkItem *item; // NULL between passes
    ReconcileResult result;
    uint64_t pass_started_at;
} Controller;

// `context` and `options` must outlive the controller. `data` is passed to every step.
// Returns false if memory has run out.
MUST_USE bool controller_open(Controller *controller, const ControllerContext *context,
                              const ControllerOptions *options, void *data);

// Abandons any pass. The controller may be all zero. The loop must run once more before its memory
// is freed, unless it has a scheduler. Such a controller must not be closed during its own pass.
void controller_close(Controller *controller);

// Asks for a pass over `key`, which starts from the loop, after any pass that is under way.
void controller_enqueue(Controller *controller, Str key);

// The same, but not before `delay_ms` has passed, unless the key is enqueued for an earlier time.
void controller_enqueue_after(Controller *controller, Str key, uint64_t delay_ms);

// For a controller that reconciles the installation as a whole, whose one key is its name.
void controller_enqueue_installation(Controller *controller);

// Both store the outcome in *out before the next step runs.
void controller_get(Controller *controller, KubeTarget target, KubeFetched *out);
void controller_send(Controller *controller, const KubeRequest *request, KubeReply *out);

// The loop's monotonic clock, in milliseconds.
uint64_t controller_now(const Controller *controller);

// ---- Controllers whose passes may block ----

MUST_USE bool controller_open_blocking(Controller *controller, ControllerScheduler *scheduler,
                                       KubeClient *client, const ControllerOptions *options,
                                       void *data);

// When the controller's next pass may start, or KUBE_WORK_NEVER.
uint64_t controller_next_due(const Controller *controller);

// Runs a pass that is due to its end, and puts the controller last in its scheduler's list. Returns
// whether the pass has succeeded.
bool controller_run_pass(Controller *controller, KubeSession *session);

static inline Controller *controller_of_link(ListLink *link) {
    return LINKED_LIST_ITEM(link, Controller, link);
}
