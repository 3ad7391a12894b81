#include "controller/registration/connectivity.h"

#include "base/hash.h"
#include "data/build.h"
#include "host/log.h"
#include "source/well_known.h"

#define VERIFIED_FOR_MS 10000
#define FIRST_PROBE_WAIT_MS 500
// A new pod's probes fail until it is among the Service's endpoints, which deserves no warning.
#define WARN_AFTER_MS 15000

static ReconcileResult on_reply(void *data) {
    ConnectivityProbe *self = data;
    uint64_t now = controller_now(&self->controller);
    if (!self->wanted_since)
        return RECONCILE_DONE;
    if (str_vec_has(&self->reply.warnings,
                    usher_probe_warning(&self->controller.arena, self->token))) {
        LOG(LOG_INFO, "the API server has reached usher", LOG_NO_FIELDS);
        self->wanted_since = 0;
        self->succeeded_at = now;
        controller_enqueue_installation(self->registration);
        return RECONCILE_DONE;
    }
    if (!self->has_warned && now - self->wanted_since >= WARN_AFTER_MS) {
        self->has_warned = true;
        LOG(LOG_WARN, "the API server has not reached usher, so fail-closed policies fail open",
            log_cstr("error", self->reply.ok ? "" : self->reply.error.message),
            log_cstr("fix", "let the control plane reach the pods' port through any firewall and "
                            "NetworkPolicy"));
    }
    if (!self->has_failed)
        controller_enqueue_installation(self->registration);
    self->has_failed = true;
    return RECONCILE_FAILED;
}

// The Event has the label of policy ConfigMaps, to match the policy validator's objectSelector.
static Value probe_event(Arena *arena, Str namespace_name, Str token) {
    Value where = value_string(namespace_name);
    Value metadata = MAP_OF(
        arena, FIELD("generateName", value_cstr("usher-probe-")), FIELD("namespace", where),
        FIELD("labels", MAP_OF(arena, FIELD(USHER_POLICY_LABEL, value_cstr("probe")))),
        FIELD("annotations", MAP_OF(arena, FIELD(USHER_PROBE_ANNOTATION, value_string(token)))));
    return MAP_OF(arena, FIELD("apiVersion", value_cstr("v1")), FIELD("kind", value_cstr("Event")),
                  FIELD("metadata", metadata),
                  FIELD("involvedObject", MAP_OF(arena, FIELD("namespace", where))));
}

static ReconcileResult reconcile(void *data, Str installation) {
    ConnectivityProbe *self = data;
    if (!self->wanted_since)
        return RECONCILE_DONE;
    Arena *arena = &self->controller.arena;
    Str namespace_name = self->controller.context->options.namespace_name;
    self->token = str_format(arena, "%016llx",
                             (unsigned long long)hash_combine(hash_str(installation), uv_hrtime()));
    KubeRequest request = kube_create(arena, kube_target("v1", "events", namespace_name, STR("")),
                                      probe_event(arena, namespace_name, self->token));
    kube_dry_run(arena, &request);
    controller_send(&self->controller, &request, &self->reply);
    return (ReconcileResult){.next = on_reply};
}

bool connectivity_open(ConnectivityProbe *self, const ControllerContext *context,
                       Controller *registration) {
    static const ControllerOptions options = {
        .reconcile = reconcile, .first_backoff_ms = 50, .max_backoff_ms = 2000};
    self->registration = registration;
    return controller_open(&self->controller, context, &options, self);
}

void connectivity_want(ConnectivityProbe *self, bool is_wanted) {
    if (is_wanted == (self->wanted_since != 0))
        return;
    self->wanted_since = is_wanted ? controller_now(&self->controller) : 0;
    self->has_failed = self->has_warned = false;
    // A pass that finds the probe unwanted succeeds, and so resets the back-off.
    controller_enqueue_installation(&self->controller);
}

bool connectivity_is_verified(const ConnectivityProbe *self) {
    return self->succeeded_at &&
           controller_now(&self->controller) - self->succeeded_at < VERIFIED_FOR_MS;
}

uint64_t connectivity_wait_ms(const ConnectivityProbe *self) {
    uint64_t waited = controller_now(&self->controller) - self->wanted_since;
    bool is_first = self->wanted_since && !self->has_failed;
    return is_first && waited < FIRST_PROBE_WAIT_MS ? FIRST_PROBE_WAIT_MS - waited : 0;
}
