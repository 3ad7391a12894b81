#include "kube/group.h"

#include "host/loop.h"
#include "net/client.h"

#include <stdlib.h>
#include <sys/queue.h>

typedef struct GroupRequest {
    TAILQ_ENTRY(GroupRequest) link;
    KubeGroup *group;
    KubeRequest request;
    Arena *arena;
    KubeDone *done;
    void *data;
    KubeCall *call; // NULL while it is waiting
    bool is_slow;
} GroupRequest;

struct KubeGroup {
    // Runs `then` when the group is idle, and otherwise marks the requests in flight as slow.
    uv_timer_t timer;
    KubeClient *client;
    KubeGroupOptions options;
    TAILQ_HEAD(, GroupRequest) requests; // those in flight, followed by those that wait
    GroupRequest *first_waiting;
    size_t in_flight, slow, holds, started, ended;
    KubeCallback *then;
    void *then_data;
};

static const KubeReply out_of_memory = {.error.message = "out of memory"};

static bool is_idle(const KubeGroup *group) {
    return TAILQ_EMPTY(&group->requests) && group->holds == 0;
}

static bool has_room(const KubeGroup *group) {
    size_t limit = group->options.max_in_flight;
    return group->in_flight - group->slow < (limit ? limit : HTTP_CLIENT_MAX_CALLS) &&
           group->in_flight < KUBE_GROUP_MAX_IN_FLIGHT;
}

static void finish(GroupRequest *finished, KubeReply reply) {
    KubeGroup *group = finished->group;
    TAILQ_REMOVE(&group->requests, finished, link);
    group->in_flight--;
    group->slow -= finished->is_slow;
    group->ended++;
    if (group->options.filter && finished->request.invalid)
        diag_set(&reply.error, NO_SPAN, "%s", finished->request.invalid);
    finished->done(finished->data, &reply);
    free(finished);
    if (group->options.progress)
        group->options.progress(group->options.data, group->ended, group->started);
}

static void on_reply(void *data, const KubeReply *reply);
static void on_timer(uv_timer_t *timer);

// Sends the waiting requests that there is room for, and sets the timer if it is needed.
static void advance(KubeGroup *group) {
    while (group->first_waiting && has_room(group)) {
        GroupRequest *next = group->first_waiting;
        group->first_waiting = TAILQ_NEXT(next, link);
        group->in_flight++;
        next->call = kube_send(group->client, &next->request, next->arena, on_reply, next);
        if (!next->call)
            finish(next, out_of_memory);
    }
    if (group->then && is_idle(group))
        uv_timer_start(&group->timer, on_timer, 0, 0);
    else if (group->first_waiting && group->options.slow_ms &&
             !uv_is_active((uv_handle_t *)&group->timer))
        uv_timer_start(&group->timer, on_timer, group->options.slow_ms, 0);
}

static void on_reply(void *data, const KubeReply *reply) {
    KubeGroup *group = ((GroupRequest *)data)->group;
    finish(data, *reply);
    advance(group);
}

static void on_timer(uv_timer_t *timer) {
    KubeGroup *group = timer->data;
    KubeCallback *then = group->then;
    if (then && is_idle(group)) {
        group->then = NULL;
        group->started = group->ended = 0;
        then(group->then_data);
        return;
    }
    for (GroupRequest *sent = TAILQ_FIRST(&group->requests);
         group->options.slow_ms && sent != group->first_waiting; sent = TAILQ_NEXT(sent, link)) {
        group->slow += !sent->is_slow;
        sent->is_slow = true;
    }
    advance(group);
}

void kube_group_send(KubeGroup *group, Arena *arena, const KubeRequest *request, KubeDone *done,
                     void *data) {
    const KubeGroupOptions *options = &group->options;
    GroupRequest *added = malloc(sizeof *added);
    if (!added) {
        done(data, &out_of_memory);
        return;
    }
    *added = (GroupRequest){
        .group = group, .request = *request, .arena = arena, .done = done, .data = data};
    if (options->filter && !request->invalid)
        added->request.invalid = options->filter(options->data, request);
    if (options->max_timeout_ms)
        added->request.timeout_ms =
            size_min(request->timeout_ms ? request->timeout_ms : KUBE_DEFAULT_TIMEOUT_MS,
                     options->max_timeout_ms);
    added->request.long_lived |= options->max_in_flight > 0;
    TAILQ_INSERT_TAIL(&group->requests, added, link);
    if (!group->first_waiting)
        group->first_waiting = added;
    group->started++;
    advance(group);
}

void kube_store_reply(void *out, const KubeReply *reply) {
    *(KubeReply *)out = *reply;
}

void kube_group_then(KubeGroup *group, KubeCallback *then, void *data) {
    group->then = then;
    group->then_data = data;
    advance(group);
}

void kube_group_hold(KubeGroup *group) {
    group->holds++;
}

void kube_group_release(KubeGroup *group) {
    group->holds--;
    advance(group);
}

void kube_group_cancel(KubeGroup *group) {
    for (GroupRequest *request = TAILQ_FIRST(&group->requests), *next; request; request = next) {
        next = TAILQ_NEXT(request, link);
        kube_cancel(request->call);
        free(request);
    }
    TAILQ_INIT(&group->requests);
    group->first_waiting = NULL;
    group->in_flight = group->slow = group->started = group->ended = 0;
    group->then = NULL;
    uv_timer_stop(&group->timer);
}

KubeGroup *kube_group_open(KubeClient *client, const KubeGroupOptions *options) {
    KubeGroup *group = malloc(sizeof *group);
    if (!group)
        return NULL;
    *group = (KubeGroup){.client = client, .options = *options};
    TAILQ_INIT(&group->requests);
    loop_timer_init(kube_client_loop(client), &group->timer, group);
    return group;
}

void kube_group_close(KubeGroup *group) {
    if (!group)
        return;
    kube_group_cancel(group);
    group->options.progress = NULL;
    loop_timer_free_owner(&group->timer);
}

const KubeGroupOptions *kube_group_options(const KubeGroup *group) {
    return &group->options;
}

KubeClient *kube_group_client(const KubeGroup *group) {
    return group->client;
}
