#include "kube/update.h"

#include "data/build.h"

struct KubeUpdate {
    KubeClient *client;
    Arena *arena;
    KubeTarget target;
    KubeChange *change;
    KubeDone *done;
    void *data;
    KubeCall *call;
    int tries;
};

static void on_read(void *data, const KubeReply *reply);

static bool send_request(KubeUpdate *update, KubeRequest request, KubeDone *done) {
    update->call = kube_send(update->client, &request, update->arena, done, update);
    return update->call != NULL;
}

static void on_written(void *data, const KubeReply *reply) {
    KubeUpdate *update = data;
    update->call = NULL;
    if (!kube_is_conflict(reply) || ++update->tries == KUBE_UPDATE_TRIES ||
        !send_request(update, kube_get(update->arena, update->target), on_read))
        update->done(update->data, reply);
}

static void on_read(void *data, const KubeReply *reply) {
    KubeUpdate *update = data;
    Arena *arena = update->arena;
    KubeReply failure = {0};
    Value patch = NO_VALUE;
    update->call = NULL;
    if (reply->ok && !update->change(update->data, arena, reply->json, &patch, &failure.error)) {
        update->done(update->data, &failure);
        return;
    }
    if (!reply->ok || (!value_exists(patch) && !arena->exhausted)) {
        update->done(update->data, reply);
        return;
    }
    patch = value_with_path(arena, patch, "metadata.resourceVersion",
                            value_path(reply->json, "metadata.resourceVersion"));
    if (!send_request(update, kube_merge_patch(arena, update->target, patch), on_written)) {
        (void)diag_no_memory(&failure.error);
        update->done(update->data, &failure);
    }
}

KubeUpdate *kube_update(KubeClient *client, Arena *arena, KubeTarget target, KubeChange *change,
                        KubeDone *done, void *data) {
    KubeUpdate *update = ARENA_NEW(arena, KubeUpdate, 1);
    if (!update)
        return NULL;
    *update = (KubeUpdate){client, arena, target, change, done, data};
    return send_request(update, kube_get(arena, target), on_read) ? update : NULL;
}

void kube_update_cancel(KubeUpdate *update) {
    kube_cancel(update->call);
    update->call = NULL;
}
