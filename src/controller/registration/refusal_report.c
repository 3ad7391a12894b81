#include "controller/registration/refusal_report.h"

#include "source/config_map.h"

#define MAX_NAMED 3
#define MAX_EVENTS 64

typedef VEC(KubeEvent) KubeEventVec;

RegistrationRefusal refusal_summary(Arena *arena, const RefusedWrite *refused) {
    size_t count = refused->changes.len;
    if (count == 0)
        return (RegistrationRefusal){0};
    Buf subject = buf_in(arena);
    for (size_t i = 0; i < size_min(count, MAX_NAMED); i++) {
        Str one = catalog_describe_id(arena, refused->changes.items[i].wanted.id);
        buf_printf(&subject, "%s%.*s", i > 0 ? ", " : "", STR_ARG(one));
    }
    if (count > MAX_NAMED)
        buf_printf(&subject, " and %zu more", count - MAX_NAMED);
    return (RegistrationRefusal){buf_str(&subject),
                                 str_copy(arena, refused->changes.items[0].error)};
}

static KubeObjectRef config_ref(const RegistrationReconciler *self) {
    const ControllerContext *context = self->controller.context;
    KubeObjectRef ref = config_map_ref(self->pass.config.value);
    ref.namespace_name = context->options.namespace_name;
    ref.name = context->config_name;
    return ref;
}

static KubeObjectRef source_ref(RegistrationReconciler *self, Str key) {
    const PolicySourceVec *sources = &self->pass.input.sources;
    for (size_t i = 0; i < sources->len; i++)
        if (str_eq(source_key(&self->controller.arena, sources->items[i].ref), key))
            return sources->items[i].ref;
    return config_ref(self);
}

// An error may differ each time, as by a request's id. So a refusal gets one Event for each
// `version` of what was refused, whatever the error.
static KubeEvent refusal_event(Arena *arena, KubeObjectRef object, Str what, Str error,
                               Str version) {
    return (KubeEvent){object, "Refused",
                       str_format(arena, "%.*s: %.*s", STR_ARG(what), STR_ARG(error)),
                       .identity = str_concat(arena, what, version)};
}

static void add_events(RegistrationReconciler *self, AdmissionPhase phase, KubeEventVec *out) {
    Arena *arena = &self->controller.arena;
    const ConfigurationStatus *status = &self->statuses[phase];
    const RegistrationRefusal *whole = &self->pass.registration.refusals[phase];
    if (status->is_stuck && whole->subject.len > 0) {
        Str what =
            str_concat(arena, whole->subject,
                       STR(" cannot be written, so no change of its policies is registered"));
        (void)VEC_PUSH(arena, out,
                       refusal_event(arena, config_ref(self), what, whole->error,
                                     self->pass.registration.sources_digest));
    }
    for (size_t i = 0; i < size_min(status->refused.changes.len, MAX_EVENTS); i++) {
        const RefusalChange *change = &status->refused.changes.items[i];
        Str subject = catalog_describe_id(arena, change->wanted.id);
        Str what = str_format(arena, "%.*s %s, because its webhook was refused", STR_ARG(subject),
                              value_exists(change->accepted.rules)
                                  ? "is still registered with its old rules and selectors"
                                  : "is not enforced");
        (void)VEC_PUSH(arena, out,
                       refusal_event(arena, source_ref(self, change->wanted.binding_source), what,
                                     change->error, change->wanted.revision));
    }
}

void refusal_report(RegistrationReconciler *self) {
    KubeEventVec events = {0};
    for (AdmissionPhase phase = 0; phase < ADMISSION_PHASE_COUNT; phase++)
        add_events(self, phase, &events);
    const RegistrationRefusal *unread = &self->pass.registration.unread;
    Arena *arena = &self->controller.arena;
    if (unread->subject.len > 0)
        (void)VEC_PUSH(
            arena, &events,
            refusal_event(arena, config_ref(self),
                          str_concat(arena, STR("no change is registered to "), unread->subject),
                          unread->error, STR("")));
    kube_event_recorder_report(&self->events, events.items, events.len);
    for (size_t i = 0; i < events.len; i++)
        if (events.items[i].is_new)
            LOG(LOG_ERROR, "a policy is not registered",
                log_str("configmap", events.items[i].object.name),
                log_str("problem", events.items[i].message));
}
