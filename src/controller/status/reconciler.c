#include "controller/status/reconciler.h"

#include "controller/status/internal.h"

#include <stdlib.h>

#define SETTLE_MS 5000

uint64_t status_time_to_settle(const Status *status) {
    uint64_t now = controller_now(&status->summary);
    return status->settled_at > now ? status->settled_at - now : 0;
}

static void on_activity(void *data, const PolicyActivity *activity, bool concerns_source) {
    status_note_summary(data);
    if (concerns_source)
        status_note_policy(data, activity->key);
}

static bool open_status(Background *background, void **self, Diag *diag) {
    Status *status = *self = calloc(1, sizeof *status);
    if (!status)
        return diag_no_memory(diag);
    status->background = background;
    status->source_events.client = status->problem_events.client = background->client;
    if (!status_open_objects(status) || !status_open_summary(status))
        return diag_no_memory(diag);
    status->settled_at = controller_now(&status->summary) + SETTLE_MS;
    background->on_activity = on_activity;
    background->activity_data = status;
    return true;
}

static void on_policies_change(void *self) {
    status_report_sources(self);
    status_follow_objects(self);
    status_follow_summary(self);
}

static void close_status(void *self) {
    Status *status = self;
    status->background->on_activity = NULL;
    status_close_objects(status);
    controller_close(&status->summary);
    arena_free(&status->stored_arena);
    kube_event_recorder_close(&status->source_events);
    kube_event_recorder_close(&status->problem_events);
    free(status);
}

const BackgroundReconciler status_reconciler = {.name = "status",
                                                .open = open_status,
                                                .on_policies_change = on_policies_change,
                                                .close = close_status};
