// Turns the changes of a policy's watched objects into keys of its queue.
#include "controller/mutate/internal.h"

#include "base/number.h"
#include "k8s/object.h"

#define MAX_KEY_MEMORY MIB

// A key is "KIND/UPDATED/NAMESPACE/NAME", where the first two are numbers.
bool mutate_add_change(MutatePolicy *self, const ServedKind *served, Value object,
                       bool is_updated) {
    Arena scratch = arena_make(MAX_KEY_MEMORY);
    Str key = str_format(&scratch, "%td/%d/%.*s/%.*s", served - self->watched->items, is_updated,
                         STR_ARG(object_namespace(object)), STR_ARG(object_name(object)));
    bool is_added =
        !scratch.exhausted &&
        kube_work_queue_add(&self->changed, key, controller_now(&self->owner->controller));
    arena_free(&scratch);
    return is_added;
}

MutateChange mutate_parse_change(const MutatePolicy *self, Str key) {
    MutateChange change = {0};
    Str watch = {0}, is_updated = {0};
    uint64_t index = 0;
    (void)(str_cut(key, '/', &watch, &key) && str_cut(key, '/', &is_updated, &key) &&
           str_cut(key, '/', &change.namespace_name, &change.name) &&
           number_parse_uint(watch, 10, &index));
    change.served = &self->watched->items[index];
    change.is_updated = str_is(is_updated, "1");
    return change;
}

// An object that was created and updated within a second does not show the update. Only a policy
// that ignores creations depends on it, and only that one has its objects' names kept.
static bool needs_names(const MutatePolicy *self) {
    const MatchRules *rules = &self->entry.policy->match.rules;
    bool ignores_creations = false;
    for (size_t i = 0; i < rules->len; i++)
        ignores_creations |= !(rules->items[i].operations & 1u << OPERATION_CREATE);
    return self->has_triggers && ignores_creations;
}

static bool is_update(const MutateWatch *watch, Value object) {
    const KubeStore *store = kube_informer_store(watch->informer);
    Value old =
        store ? kube_store_get(store, object_namespace(object), object_name(object)) : NO_VALUE;
    return value_exists(old) && !value_exists(value_field(object, "status")) &&
           str_eq(value_text(old, "metadata.uid"), value_text(object, "metadata.uid"));
}

// The objects of a list are left to a listing, which does not have to get them one by one.
static bool observe(void *data, KubeObservation what, Value object) {
    MutateWatch *watch = data;
    MutatePolicy *self = watch->policy;
    Controller *controller = &self->owner->controller;
    if (what == KUBE_OBSERVED_LIST_START || what == KUBE_OBSERVED_LIST_END) {
        watch->is_listing = what == KUBE_OBSERVED_LIST_START;
        self->wants_listing |= !watch->is_listing;
    } else if (!watch->is_listing &&
               !mutate_add_change(self, watch->served, object,
                                  what == KUBE_OBSERVED_OBJECT && is_update(watch, object))) {
        return false;
    }
    if (!watch->is_listing && !self->is_waiting)
        controller_enqueue(controller, self->entry.key);
    return true;
}

static void report_watch(const MutateWatch *watch, Str error) {
    const MutatePolicy *self = watch->policy;
    Diag diag = {0};
    diag_set(&diag, NO_SPAN, "cannot watch %.*s: %.*s", STR_ARG(watch->served->kind.resource),
             STR_ARG(error));
    if (error.len > 0)
        background_set_problem(self->owner->background, self->entry.policy, watch->subject,
                               "ListFailed", &diag);
    else
        background_clear_problem(self->owner->background, self->entry.policy, watch->subject);
}

static void on_change(void *data, Str key) {
    const MutateWatch *watch = data;
    if (key.len == 0)
        report_watch(watch, kube_informer_error(watch->informer));
}

void mutate_watches_start(MutatePolicy *self) {
    Arena *arena = &self->entry.arena;
    KubeClient *client = kube_session_client(background_session(self->owner->background));
    self->watches = ARENA_NEW(arena, MutateWatch, self->watched->len);
    for (size_t i = 0; self->watches && i < self->watched->len; i++) {
        const ServedKind *served = &self->watched->items[i];
        MutateWatch *watch = &self->watches[i];
        *watch = (MutateWatch){self, served, str_format(arena, "watch %zu", i)};
        KubeInformerOptions options = {.gvk = served->kind.gvk,
                                       .namespace_name = served->namespace_name,
                                       .label_selector = self->watch_selector,
                                       .on_change = on_change,
                                       .transform = needs_names(self) ? kube_informer_keep_metadata
                                                                      : kube_informer_keep_nothing,
                                       .observe = observe,
                                       .data = watch,
                                       .page_size = SERVED_PAGE_SIZE};
        if (!(watch->informer = kube_informer_start(client, &options)))
            report_watch(watch, STR("memory has run out"));
    }
}

void mutate_watches_stop(MutatePolicy *self) {
    for (size_t i = 0; self->watches && i < self->watched->len; i++) {
        report_watch(&self->watches[i], STR(""));
        if (self->watches[i].informer)
            kube_informer_stop(self->watches[i].informer);
    }
}
