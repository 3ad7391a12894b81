#include "controller/certs/reconciler.h"

#include "base/hash.h"
#include "data/build.h"
#include "host/clock.h"
#include "k8s/object.h"
#include "source/well_known.h"
#include "webhook/tls/serving_cert.h"

#define MAX_BUNDLE_MEMORY (16 * MIB)

// ---- Serving ----

static bool is_same(TlsBundle a, TlsBundle b) {
    return str_eq(a.cert, b.cert) && str_eq(a.key, b.key) && str_eq(a.ca, b.ca) &&
           str_eq(a.ca_key, b.ca_key);
}

static void store(CertReconciler *self, OwnedTlsBundle *owned, TlsBundle bundle) {
    if (is_same(owned->bundle, bundle))
        return;
    arena_free(&owned->arena);
    owned->arena = arena_make(MAX_BUNDLE_MEMORY);
    owned->bundle = tls_bundle_copy(&owned->arena, bundle);
    controller_enqueue_installation(self->registration);
}

static bool present(const ControllerContext *context, Str name, TlsBundle bundle, Diag *diag) {
    return serving_cert_set((Pem){name, bundle.cert}, (Pem){STR("tls.key"), bundle.key},
                            context->options.client_ca_path, context->server, diag);
}

static bool is_usable(const CertReconciler *self, Arena *arena, TlsBundle bundle, Diag *diag) {
    return tls_bundle_check(arena, bundle, self->controller.context->options.certs.host,
                            clock_unix_seconds(), diag);
}

// While the old certificate is usable, it stays until the API server has had time to learn the CA
// of the new one.
static bool may_switch(CertReconciler *self) {
    Arena *arena = &self->controller.arena;
    const CertOptions *options = &self->controller.context->options.certs;
    return !is_usable(self, arena, self->served.bundle, &(Diag){0}) ||
           configurations_trust(arena, self->pass.configurations, self->accepted.bundle.cert,
                                clock_unix_seconds() - rotation_propagation_time(options));
}

// The last step of a pass.
static ReconcileResult update_server(CertReconciler *self) {
    const ControllerContext *context = self->controller.context;
    TlsBundle accepted = self->accepted.bundle;
    bool is_new = !str_eq(accepted.cert, self->served.bundle.cert);
    bool must_wait = is_new && !may_switch(self);
    if (!must_wait) {
        Diag diag = {0};
        bool is_served = !is_new || present(context, context->secret_name, accepted, &diag);
        if (is_new && self->served.bundle.cert.len > 0)
            webhook_server_count_reload(context->server, RELOAD_CERTIFICATE, is_served);
        if (is_served)
            store(self, &self->served, accepted);
        else
            log_diag(LOG_ERROR, "cannot serve the Secret's certificate", &diag);
    }
    // Readiness is never withdrawn. If a wiped caBundle made every replica unready, the Service
    // would have no endpoints, and the connectivity probe could not succeed.
    if (!self->is_ready && self->served.bundle.cert.len > 0)
        self->is_ready = configurations_trust(&self->controller.arena, self->pass.configurations,
                                              self->served.bundle.cert, INT64_MAX);
    return (ReconcileResult){.requeue_after_ms = must_wait ? 1000 : 0};
}

static void report_unusable(CertReconciler *self, Diag diag) {
    const ControllerContext *context = self->controller.context;
    diag_set(&diag, NO_SPAN, "the Secret %.*s/%.*s: %s", STR_ARG(context->options.namespace_name),
             STR_ARG(context->secret_name), diag.message);
    if (report_once(&self->secret_problem, LOG_ERROR,
                    "cannot use the Secret; any last good certificate stays", &diag))
        webhook_server_count_reload(context->server, RELOAD_CERTIFICATE, false);
}

static void accept_bundle(CertReconciler *self, TlsBundle bundle) {
    Diag diag = {0};
    if (!is_usable(self, &self->controller.arena, bundle, &diag)) {
        report_unusable(self, diag);
        return;
    }
    if (self->secret_problem)
        webhook_server_count_reload(self->controller.context->server, RELOAD_CERTIFICATE, true);
    self->secret_problem = 0;
    store(self, &self->accepted, bundle);
}

// ---- Writing usher's own Secret ----

// The two webhook configurations own the Secret, so that it is garbage-collected when both are
// gone. Returns the new ownerReferences, or absent if they need no change or cannot be changed.
static Value updated_owners(CertReconciler *self) {
    Arena *arena = &self->controller.arena;
    Value existing = value_path(self->pass.secret.value, "metadata.ownerReferences");
    ListBuilder owners = {.arena = arena};
    list_add_all(&owners, existing);
    for (size_t phase = 0; phase < ADMISSION_PHASE_COUNT && !self->cannot_set_owners; phase++) {
        Value owner = self->pass.configurations[phase].object;
        Value uid = value_path(owner, "metadata.uid");
        if (value_exists(uid) && !value_exists(value_item_where(existing, "uid", value_str(uid))))
            list_add(&owners,
                     MAP_OF(arena, FIELD("apiVersion", value_field(owner, "apiVersion")),
                            FIELD("kind", value_field(owner, "kind")),
                            FIELD("name", value_path(owner, "metadata.name")), FIELD("uid", uid)));
    }
    return owners.len > value_item_count(existing) ? list_finish(&owners) : NO_VALUE;
}

// RBAC cannot limit a plain create to one name, but it can limit a server-side apply. With a field
// manager that is unique and no force, the apply is refused if another replica got there first.
static KubeRequest create_request(Arena *arena, const ControllerContext *context, Value data,
                                  Value owners) {
    Value labels = MAP_OF(arena, FIELD("app.kubernetes.io/name", value_cstr("usher")),
                          FIELD("app.kubernetes.io/instance", value_string(context->options.name)));
    Value metadata = MAP_OF(arena, FIELD("name", value_string(context->secret_name)),
                            FIELD("labels", labels), FIELD("ownerReferences", owners));
    Value secret = MAP_OF(arena, FIELD("apiVersion", value_cstr("v1")),
                          FIELD("kind", value_cstr("Secret")), FIELD("metadata", metadata),
                          FIELD("type", value_cstr("kubernetes.io/tls")), FIELD("data", data));
    uint64_t unique = hash_combine(hash_str(context->secret_name), uv_hrtime());
    Str field_manager = str_format(arena, "usher-%016llx", (unsigned long long)unique);
    return kube_apply(arena, cert_reconciler_secret(context), secret, str_chars(field_manager),
                      false);
}

static KubeRequest patch_request(Arena *arena, const ControllerContext *context, Value secret,
                                 Value data, Value owners) {
    Value metadata =
        MAP_OF(arena, FIELD("resourceVersion", value_path(secret, "metadata.resourceVersion")),
               FIELD("annotations", MAP_OF(arena, FIELD(USHER_ROTATE_ANNOTATION, value_null()))),
               FIELD("ownerReferences", owners));
    return kube_merge_patch(arena, cert_reconciler_secret(context),
                            MAP_OF(arena, FIELD("metadata", metadata), FIELD("data", data)));
}

static ReconcileResult on_secret_written(void *data) {
    CertReconciler *self = data;
    const KubeReply *reply = &self->pass.write_reply;
    ReconcileResult result = RECONCILE_REQUEUE;
    if (reply->ok) {
        self->has_seen_damage = false;
        if (self->pass.step.change)
            LOG(LOG_INFO, "wrote the Secret",
                log_str("secret", self->controller.context->secret_name),
                log_cstr("change", self->pass.step.change));
        accept_bundle(self, self->pass.step.bundle);
    } else if (reply->status == 403 && str_contains(reply->message, STR("ownerRef")) &&
               !self->cannot_set_owners) {
        // The admission plugin OwnerReferencesPermissionEnforcement lets only those who may delete
        // an object change its owners.
        self->cannot_set_owners = true;
    } else {
        result = report_failed_write(&self->secret_problem, "cannot write the Secret", reply);
    }
    // A conflict shows that the Secret has changed, so what this pass has read must not be served.
    return reply->status == 409 ? result : reconcile_merge(result, update_server(self));
}

static ReconcileResult write_secret(CertReconciler *self) {
    Controller *controller = &self->controller;
    const RotationStep *step = &self->pass.step;
    const WebhookConfiguration *both = self->pass.configurations;
    Value secret = self->pass.secret.value, owners = updated_owners(self);
    // Once both configurations are gone, usher is being uninstalled and must leave nothing behind.
    bool is_installed = value_exists(both[ADMISSION_VALIDATING].object) ||
                        value_exists(both[ADMISSION_MUTATING].object);
    if ((!step->change && !value_exists(owners)) || controller->context->is_shutting_down ||
        (step->is_repair && !is_installed))
        return update_server(self);
    if (step->is_repair) {
        uint64_t delay = repair_limiter_delay(&self->repairs, controller_now(controller));
        if (delay > 0)
            return reconcile_merge((ReconcileResult){.requeue_after_ms = delay},
                                   update_server(self));
        repair_limiter_count(&self->repairs, controller_now(controller));
    }
    Arena *arena = &controller->arena;
    Value data = tls_bundle_secret_data(arena, step->bundle);
    KubeRequest request = value_exists(secret)
                              ? patch_request(arena, controller->context, secret, data, owners)
                              : create_request(arena, controller->context, data, owners);
    controller_send(controller, &request, &self->pass.write_reply);
    return (ReconcileResult){.next = on_secret_written};
}

static ReconcileResult reconcile_own_secret(CertReconciler *self) {
    Arena *arena = &self->controller.arena;
    Value secret = self->pass.secret.value;
    RotationInput input = {
        .stored = tls_bundle_read(arena, secret),
        .last_good = self->accepted.bundle,
        .wants_new_ca = value_exists(object_annotation(secret, USHER_ROTATE_ANNOTATION)),
        .configurations = self->pass.configurations,
        .now = clock_unix_seconds(),
    };
    RotationStep *step = &self->pass.step;
    Diag diag = {0};
    if (!rotation_next(arena, &self->controller.context->options.certs, &input, step, &diag)) {
        report_unusable(self, diag);
        return reconcile_merge(RECONCILE_FAILED, update_server(self));
    }
    // An uninstall deletes the configurations and then the Secret, perhaps between this pass's two
    // reads. So a repair is left to the next pass, which reads the configurations afresh.
    bool is_new_damage = step->is_repair && !self->has_seen_damage;
    self->has_seen_damage = step->is_repair;
    if (is_new_damage)
        return reconcile_merge(RECONCILE_REQUEUE, update_server(self));
    // Accept the stored bundle before writing, so that it is served even if the write fails.
    if (!step->change || (!step->is_repair && is_usable(self, arena, input.stored, &diag)))
        accept_bundle(self, input.stored);
    return reconcile_merge(
        reconcile_requeue_at(step->wake_at, clock_unix_nanos() / NANOS_PER_MILLI),
        write_secret(self));
}

// ---- The start of a pass ----

static ReconcileResult on_secret(void *data) {
    CertReconciler *self = data;
    const KubeFetched *secret = &self->pass.secret;
    bool is_answered = kube_fetch_answered(secret->fetch);
    if (is_answered && self->controller.context->options.cert_secret.len == 0)
        return reconcile_own_secret(self);
    if (value_exists(secret->value))
        accept_bundle(self, tls_bundle_read(&self->controller.arena, secret->value));
    else
        report_unusable(self, *secret->error);
    return reconcile_merge((ReconcileResult){.failed = !is_answered}, update_server(self));
}

static ReconcileResult on_configurations(void *data) {
    CertReconciler *self = data;
    // A failure is not logged here, because the registration reconciler sends the same requests.
    if (!configurations_take(&self->controller.arena, self->pass.fetched, NULL,
                             self->pass.configurations))
        return RECONCILE_FAILED;
    controller_get(&self->controller, cert_reconciler_secret(self->controller.context),
                   &self->pass.secret);
    return (ReconcileResult){.next = on_secret};
}

static ReconcileResult reconcile(void *data, Str installation) {
    CertReconciler *self = data;
    configurations_get(&self->controller, installation, self->pass.fetched);
    return (ReconcileResult){.next = on_configurations};
}

// ---- For the manager and the registration reconciler ----

KubeTarget cert_reconciler_secret(const ControllerContext *context) {
    return kube_target("v1", "secrets", context->options.namespace_name, context->secret_name);
}

Str cert_reconciler_required_cas(const CertReconciler *self, Arena *arena, Value secret) {
    TlsBundle accepted = self->accepted.bundle, served = self->served.bundle;
    if (accepted.ca.len == 0)
        return STR("");
    TlsBundle stored = tls_bundle_read(arena, secret);
    bool is_users = self->controller.context->options.cert_secret.len > 0;
    if (!is_same(stored, accepted) && is_usable(self, arena, stored, &(Diag){0}) &&
        (is_users || !rotation_needs_repair(stored, accepted)))
        accepted = stored;
    // The CA of the certificate that this replica still serves stays too, whatever the Secret says.
    bool serves_another = !str_eq(served.cert, accepted.cert);
    return str_format(arena, "%.*s\n%.*s", STR_ARG(accepted.ca),
                      STR_ARG(serves_another ? served.ca : STR("")));
}

bool cert_reconciler_reload(const CertReconciler *self, Diag *diag) {
    const ControllerContext *context = self->controller.context;
    return self->served.bundle.cert.len == 0 ||
           present(context, context->secret_name, self->served.bundle, diag);
}

bool cert_reconciler_open(CertReconciler *self, const ControllerContext *context,
                          Controller *registration, Diag *diag) {
    static const ControllerOptions options = {.reconcile = reconcile,
                                              .first_backoff_ms = 100,
                                              .max_backoff_ms = 5000,
                                              .resync_ms = 60000, // in case a watch has stalled
                                              .min_interval_ms = 25};
    self->registration = registration;
    return (controller_open(&self->controller, context, &options, self) || diag_no_memory(diag)) &&
           serving_cert_set_placeholder(context->options.certs.host, SECONDS_PER_DAY,
                                        context->options.client_ca_path, context->server, diag);
}

void cert_reconciler_close(CertReconciler *self) {
    controller_close(&self->controller);
    arena_free(&self->accepted.arena);
    arena_free(&self->served.arena);
}
