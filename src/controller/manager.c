#include "controller/manager.h"

#include "controller/permissions/reconciler.h"
#include "controller/registration/reconciler.h"
#include "host/prometheus.h"
#include "kube/informer.h"
#include "source/well_known.h"

#define INFORMER_COUNT 5

struct Manager {
    ControllerContext context;
    KubeInformer *informers[INFORMER_COUNT];
    PolicyLoader policies;
    RegistrationReconciler registration;
    CertReconciler certs;
    PermissionReconciler permissions;
};

// ---- Readiness and metrics. The server's threads call these, so they read only atomics. ----

static const char *why_not_ready(void *data) {
    const Manager *manager = data;
    return !manager->policies.is_ready       ? "the policies have not been loaded"
           : !manager->policies.has_read_all ? "a kind of adopted policies cannot be listed"
           : !manager->certs.is_ready        ? "there is no certificate that the API server trusts"
           : review_jobs_keep_unready(&manager->policies.jobs)
               ? "policies are registered that this replica cannot read"
               : NULL;
}

static void add_metrics(void *data, Buf *out) {
    const Manager *manager = data;
    const RegistrationReconciler *registration = &manager->registration;
    prometheus_add_gauge(out, "usher_broken_configmaps", "ConfigMaps that have an error.",
                         (int64_t)manager->policies.invalid_count);
    report_add_adopted_metric(out, manager->policies.invalid_adopted_count);
    prometheus_add_gauge(out, "usher_replica_behind",
                         "1 while policies are registered that this replica cannot read.",
                         manager->policies.jobs.unready_until != 0);
    prometheus_add_gauge(out, "usher_registration_complete",
                         "1 while both webhook configurations hold all that they should.",
                         registration->is_complete);
    prometheus_add_heading(out, "usher_registration_entries", "gauge",
                           "Entries in a webhook configuration.");
    uint64_t repairs = manager->certs.repairs.total;
    for (AdmissionPhase phase = 0; phase < ADMISSION_PHASE_COUNT; phase++) {
        buf_printf(out, "usher_registration_entries{route=\"%s\"} %zu\n",
                   admission_phases[phase].verb,
                   (size_t)registration->statuses[phase].webhook_count);
        repairs += registration->statuses[phase].repairs.total;
    }
    prometheus_add_counter(out, "usher_registration_writes_total",
                           "Writes to the webhook configurations.", registration->write_count);
    prometheus_add_counter(
        out, "usher_repairs_total",
        "Attempts to put back what another writer changed in those or in the Secret.", repairs);
    uint64_t silent = 0;
    for (size_t i = 0; i < INFORMER_COUNT; i++)
        silent += kube_informer_silent_count(manager->informers[i]);
    prometheus_add_counter(
        out, "usher_registration_silent_watches_total",
        "Watches of usher's own objects that were replaced because they had gone silent.", silent);
}

WebhookComponent manager_component(Manager *manager) {
    return (WebhookComponent){
        .name = "replica", .self = manager, .problem = why_not_ready, .add_metrics = add_metrics};
}

// ---- Informers. Each maps the keys of its objects to the key of the installation. ----

static void on_config_map_change(void *data, Str key) {
    (void)key;
    controller_enqueue_installation(&((Manager *)data)->registration.controller);
}

static void on_configuration_or_secret_change(void *data, Str key) {
    (void)key;
    Manager *manager = data;
    controller_enqueue_installation(&manager->certs.controller);
    controller_enqueue_installation(&manager->registration.controller);
}

static bool start_informers(Manager *manager, Arena *arena) {
    const ControllerContext *context = &manager->context;
    const Str admission = STR("admissionregistration.k8s.io"), v1 = STR("v1");
    const Str own_namespace = context->options.namespace_name, named = STR("metadata.name=");
    KubeInformerOptions all[INFORMER_COUNT] = {
        {.gvk = {admission, v1, STR("ValidatingWebhookConfiguration")},
         .field_selector = str_concat(arena, named, context->options.name),
         .on_change = on_configuration_or_secret_change},
        {.gvk = {admission, v1, STR("MutatingWebhookConfiguration")},
         .field_selector = str_concat(arena, named, context->options.name),
         .on_change = on_configuration_or_secret_change},
        {.gvk = {STR(""), v1, STR("ConfigMap")},
         .namespace_name = own_namespace,
         .label_selector = STR(USHER_POLICY_LABEL),
         .is_always_checked = true,
         .on_change = on_config_map_change},
        {.gvk = {STR(""), v1, STR("ConfigMap")},
         .namespace_name = own_namespace,
         .field_selector = str_concat(arena, named, context->config_name),
         .is_always_checked = true,
         .on_change = on_config_map_change},
        {.gvk = {STR(""), v1, STR("Secret")},
         .namespace_name = own_namespace,
         .field_selector = str_concat(arena, named, context->secret_name),
         .on_change = on_configuration_or_secret_change},
    };
    for (size_t i = 0; i < INFORMER_COUNT && !arena->exhausted; i++) {
        all[i].data = manager;
        manager->informers[i] = kube_informer_start(context->services.client, &all[i]);
        if (!manager->informers[i])
            return false;
    }
    return !arena->exhausted;
}

// ---- Starting and stopping ----

Manager *manager_new(Arena *arena, const ManagerOptions *options, ManagerServices services) {
    Manager *manager = ARENA_NEW(arena, Manager, 1);
    Str own_secret = str_concat(arena, options->name, STR(USHER_SECRET_SUFFIX));
    Str config_name = str_concat(arena, options->name, STR(USHER_CONFIG_SUFFIX));
    if (!manager || arena->exhausted)
        return NULL;
    manager->context = (ControllerContext){
        .options = *options,
        .services = services,
        .config_name = config_name,
        .secret_name = options->cert_secret.len ? options->cert_secret : own_secret,
    };
    return manager;
}

bool manager_start(Manager *manager, WebhookServer *server, Diag *diag) {
    ControllerContext *context = &manager->context;
    Controller *registration = &manager->registration.controller;
    context->server = server;
    Arena scratch = arena_make(MIB);
    bool started =
        policy_loader_open(&manager->policies, context, registration,
                           &manager->permissions.controller, diag) &&
        cert_reconciler_open(&manager->certs, context, registration, diag) &&
        ((registration_reconciler_open(&manager->registration, context, &manager->policies,
                                       &manager->certs) &&
          permission_reconciler_open(&manager->permissions, context, &manager->policies) &&
          start_informers(manager, &scratch)) ||
         diag_no_memory(diag));
    arena_free(&scratch);
    if (started)
        on_configuration_or_secret_change(manager, STR("")); // do not wait for the informers
    return started;
}

bool manager_reload_tls(Manager *manager, Diag *diag) {
    return cert_reconciler_reload(&manager->certs, diag);
}

void manager_stop_writing(Manager *manager) {
    manager->context.is_shutting_down = true;
}

void manager_close(Manager *manager) {
    if (!manager)
        return;
    for (size_t i = 0; i < INFORMER_COUNT; i++)
        if (manager->informers[i])
            kube_informer_stop(manager->informers[i]);
    permission_reconciler_close(&manager->permissions);
    registration_reconciler_close(&manager->registration);
    cert_reconciler_close(&manager->certs);
    policy_loader_close(&manager->policies);
}
