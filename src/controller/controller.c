#include "controller/controller.h"

#include "host/heap.h"
#include "host/log.h"

#define MAX_PASS_MEMORY (1024 * MIB)
#define LARGE_PASS_MEMORY (2 * MIB)
#define REQUEST_TIMEOUT_MS 10000

ReconcileResult reconcile_merge(ReconcileResult earlier, ReconcileResult later) {
    later.failed |= earlier.failed;
    if (earlier.requeue_after_ms &&
        (!later.requeue_after_ms || earlier.requeue_after_ms < later.requeue_after_ms))
        later.requeue_after_ms = earlier.requeue_after_ms;
    return later;
}

ReconcileResult reconcile_requeue_at(int64_t unix_seconds, int64_t now_unix_ms) {
    if (unix_seconds >= INT64_MAX / 1000)
        return RECONCILE_DONE;
    if (unix_seconds <= now_unix_ms / 1000)
        return RECONCILE_REQUEUE;
    return (ReconcileResult){.requeue_after_ms = (uint64_t)(unix_seconds * 1000 - now_unix_ms)};
}

uint64_t controller_now(const Controller *controller) {
    return uv_now(controller->timer.loop);
}

static void start_pass(uv_timer_t *timer);
static void run_next_step(void *data);

static void schedule_pass(Controller *controller) {
    uint64_t due_at = kube_work_queue_next_due(&controller->queue),
             now = controller_now(controller);
    if (controller->item || due_at == KUBE_WORK_NEVER)
        return;
    due_at = size_max(due_at, controller->pass_started_at + controller->options->min_interval_ms);
    uv_timer_start(&controller->timer, start_pass, due_at > now ? due_at - now : 0, 0);
}

static void end_step(Controller *controller, ReconcileResult result) {
    result = controller->result = reconcile_merge(controller->result, result);
    if (result.next) {
        kube_group_then(controller->group, run_next_step, controller);
        return;
    }
    kube_group_cancel(controller->group);
    bool was_large = controller->arena.reserved >= LARGE_PASS_MEMORY;
    arena_free(&controller->arena);
    // Policies that the pass has compiled lie above its arena, so the heap cannot shrink by itself.
    if (was_large)
        heap_trim();
    uv_update_time(controller->timer.loop); // compiling policies may have taken a while
    uint64_t now = controller_now(controller);
    kube_work_queue_done(&controller->queue, controller->item, result.failed, now,
                         result.requeue_after_ms ? now + result.requeue_after_ms : KUBE_WORK_NEVER);
    controller->item = NULL;
    schedule_pass(controller);
}

static void run_next_step(void *data) {
    Controller *controller = data;
    end_step(controller, controller->result.next(controller->data));
}

static void start_pass(uv_timer_t *timer) {
    Controller *controller = timer->data;
    controller->pass_started_at = controller_now(controller);
    controller->item = kube_work_queue_take(&controller->queue, controller->pass_started_at);
    controller->arena = arena_make(MAX_PASS_MEMORY);
    controller->result = (ReconcileResult){.requeue_after_ms = controller->options->resync_ms};
    end_step(controller, controller->options->reconcile(controller->data, controller->item->key));
}

void controller_enqueue(Controller *controller, Str key) {
    if (!kube_work_queue_add(&controller->queue, key, controller_now(controller)))
        LOG(LOG_ERROR, "cannot queue a change, since memory has run out", log_str("key", key));
    schedule_pass(controller);
}

void controller_enqueue_installation(Controller *controller) {
    controller_enqueue(controller, controller->context->options.name);
}

void controller_get(Controller *controller, KubeTarget target, KubeFetched *out) {
    kube_fetch(controller->group, &controller->arena, target, out, NULL, NULL);
}

void controller_send(Controller *controller, const KubeRequest *request, KubeReply *out) {
    kube_group_send(controller->group, &controller->arena, request, kube_store_reply, out);
}

bool controller_open(Controller *controller, const ControllerContext *context,
                     const ControllerOptions *options, void *data) {
    KubeClient *client = context->services.client;
    *controller = (Controller){
        .context = context,
        .group = kube_group_open(client, &(KubeGroupOptions){.max_timeout_ms = REQUEST_TIMEOUT_MS}),
        .options = options,
        .data = data,
        .queue = {options->first_backoff_ms, options->max_backoff_ms},
    };
    uv_timer_init(kube_client_loop(client), &controller->timer);
    controller->timer.data = controller;
    return controller->group != NULL;
}

void controller_close(Controller *controller) {
    if (!controller->context)
        return;
    kube_group_close(controller->group);
    arena_free(&controller->arena);
    kube_work_queue_free(&controller->queue);
    uv_close((uv_handle_t *)&controller->timer, NULL);
}
