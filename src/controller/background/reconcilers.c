// The list of reconcilers, and opening, notifying and closing them.
#include "controller/background/internal.h"

#include "controller/cleanup/reconcilers.h"
#include "controller/generate/reconciler.h"
#include "controller/mutate/reconciler.h"
#include "controller/reports/reconciler.h"
#include "controller/status/reconciler.h"

// Ends with NULL.
static const BackgroundReconciler *const all_reconcilers[BACKGROUND_MAX_RECONCILERS + 1] = {
    &status_reconciler,
    &generate_reconciler,
    &reports_reconciler,
    &mutate_reconciler,
    &deleting_reconciler,
    &ttl_reconciler,
    NULL,
};

void background_list_reconcilers(Background *background) {
    for (size_t i = 0; all_reconcilers[i]; i++)
        background->reconcilers[i].type = all_reconcilers[i];
}

void *background_state_of(const Background *background, const BackgroundReconciler *reconciler) {
    const ReconcilerSlot *slot = background->reconcilers;
    while (slot->type && slot->type != reconciler)
        slot++;
    return slot->self;
}

bool background_open_controller(Background *background, Controller *controller,
                                const ControllerOptions *options, void *data) {
    bool is_open = controller_open_blocking(controller, &background->scheduler, background->client,
                                            options, data);
    controller->owner = background->active;
    return is_open;
}

// `open` may block, and the loop's callbacks must not see a reconciler that is half open.
static bool open_reconciler(Background *background, ReconcilerSlot *slot) {
    void *self = NULL;
    Diag diag = {0};
    slot->is_open = slot->type->open(background, &self, &diag);
    if (slot->is_open) {
        slot->self = self;
        slot->open_problem = 0;
        return true;
    }
    if (self)
        slot->type->close(self);
    slot->failed_passes++;
    diag_set(&diag, diag.span, "%s: %s", slot->type->name, diag.message);
    if (!background->is_stopping)
        report_once(&slot->open_problem, LOG_ERROR, "cannot start a reconciler", &diag);
    return false;
}

bool background_update_reconcilers(Background *background, bool has_changed) {
    // All are opened first, so that each can find the others when it is told of the policies.
    bool is_new[BACKGROUND_MAX_RECONCILERS] = {0};
    for (size_t i = 0; background->reconcilers[i].type; i++) {
        ReconcilerSlot *slot = background->active = &background->reconcilers[i];
        is_new[i] = !slot->is_open && open_reconciler(background, slot);
    }
    for (size_t i = 0; background->reconcilers[i].type; i++) {
        ReconcilerSlot *slot = background->active = &background->reconcilers[i];
        if (slot->self && (has_changed || is_new[i]))
            slot->type->on_policies_change(slot->self);
    }
    background->active = NULL;
    return background_are_reconcilers_open(background);
}

bool background_are_reconcilers_open(const Background *background) {
    const ReconcilerSlot *slot = background->reconcilers;
    while (slot->type && slot->is_open)
        slot++;
    return !slot->type;
}

void background_close_reconcilers(Background *background) {
    for (ReconcilerSlot *slot = background->reconcilers; slot->type; slot++) {
        void *self = slot->self;
        slot->self = NULL;
        slot->is_open = false;
        if (self)
            slot->type->close(self);
    }
    activity_clear(&background->activity);
    state_store_free(&background->store); // another leader may change it
}

void background_on_fact_change(void *background, Gvk kind, Str key) {
    for (ReconcilerSlot *slot = ((Background *)background)->reconcilers; slot->type; slot++)
        if (slot->self && slot->type->on_fact_change)
            slot->type->on_fact_change(slot->self, kind, key);
}
