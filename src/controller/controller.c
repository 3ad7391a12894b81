#include "controller/controller.h"

#include "host/heap.h"
#include "host/log.h"
#include "host/loop.h"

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
    return uv_now(controller->loop);
}

uint64_t controller_next_due(const Controller *controller) {
    uint64_t due_at = kube_work_queue_next_due(&controller->queue);
    if (controller->item || due_at == KUBE_WORK_NEVER)
        return KUBE_WORK_NEVER;
    return size_max(due_at, controller->pass_started_at + controller->options->min_interval_ms);
}

static void on_pass_due(uv_timer_t *timer);

static void schedule_pass(Controller *controller) {
    uint64_t due_at = controller_next_due(controller), now = controller_now(controller);
    if (controller->scheduler)
        controller->scheduler->has_new_work = true;
    else if (due_at != KUBE_WORK_NEVER)
        uv_timer_start(&controller->timer, on_pass_due, due_at > now ? due_at - now : 0, 0);
}

static void run_first_step(Controller *controller) {
    controller->pass_started_at = controller_now(controller);
    controller->item = kube_work_queue_take(&controller->queue, controller->pass_started_at);
    controller->arena = arena_make(MAX_PASS_MEMORY);
    controller->result =
        reconcile_merge((ReconcileResult){.requeue_after_ms = controller->options->resync_ms},
                        controller->options->reconcile(controller->data, controller->item->key));
}

static void run_next_step(Controller *controller) {
    controller->result =
        reconcile_merge(controller->result, controller->result.next(controller->data));
}

static void end_pass(Controller *controller) {
    ReconcileResult result = controller->result;
    kube_group_cancel(controller->group);
    bool was_large = controller->arena.reserved >= LARGE_PASS_MEMORY;
    arena_free(&controller->arena);
    // Policies that the pass has compiled lie above its arena, so the heap cannot shrink by itself.
    if (was_large)
        heap_trim();
    uv_update_time(controller->loop); // compiling policies may have taken a while
    uint64_t now = controller_now(controller);
    kube_work_queue_done(&controller->queue, controller->item, result.failed, now,
                         result.requeue_after_ms ? now + result.requeue_after_ms : KUBE_WORK_NEVER);
    controller->item = NULL;
    schedule_pass(controller);
}

static void on_step_due(void *data);

static void end_step(Controller *controller) {
    if (controller->result.next)
        kube_group_then(controller->group, on_step_due, controller);
    else
        end_pass(controller);
}

static void on_step_due(void *data) {
    run_next_step(data);
    end_step(data);
}

static void on_pass_due(uv_timer_t *timer) {
    run_first_step(timer->data);
    end_step(timer->data);
}

bool controller_run_pass(Controller *controller, KubeSession *session) {
    linked_list_append(&controller->scheduler->controllers, &controller->link);
    for (run_first_step(controller); controller->result.next; run_next_step(controller))
        kube_session_wait_group(session, controller->group);
    end_pass(controller);
    return !controller->result.failed;
}

void controller_enqueue_after(Controller *controller, Str key, uint64_t delay_ms) {
    if (!kube_work_queue_add(&controller->queue, key, controller_now(controller) + delay_ms))
        LOG(LOG_ERROR, "cannot queue a change, since memory has run out", log_str("key", key));
    schedule_pass(controller);
}

void controller_enqueue(Controller *controller, Str key) {
    controller_enqueue_after(controller, key, 0);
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

static void init(Controller *controller, KubeClient *client, const ControllerOptions *options,
                 void *data) {
    *controller = (Controller){
        .group = kube_group_open(client, &(KubeGroupOptions){.max_timeout_ms = REQUEST_TIMEOUT_MS}),
        .options = options,
        .data = data,
        .queue = {options->first_backoff_ms, options->max_backoff_ms},
        .loop = kube_client_loop(client),
    };
}

bool controller_open(Controller *controller, const ControllerContext *context,
                     const ControllerOptions *options, void *data) {
    init(controller, context->services.client, options, data);
    controller->context = context;
    loop_timer_init(controller->loop, &controller->timer, controller);
    return controller->group != NULL;
}

bool controller_open_blocking(Controller *controller, ControllerScheduler *scheduler,
                              KubeClient *client, const ControllerOptions *options, void *data) {
    init(controller, client, options, data);
    controller->scheduler = scheduler;
    linked_list_init(&controller->link);
    linked_list_append(&scheduler->controllers, &controller->link);
    return controller->group != NULL;
}

void controller_close(Controller *controller) {
    if (!controller->loop)
        return;
    kube_group_close(controller->group);
    arena_free(&controller->arena);
    kube_work_queue_free(&controller->queue);
    if (controller->scheduler)
        linked_list_remove(&controller->link);
    else
        uv_close((uv_handle_t *)&controller->timer, NULL);
}
