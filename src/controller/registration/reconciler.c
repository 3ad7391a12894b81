// The steps of a pass come in reverse order, so read this file from `reconcile` upwards.
#include "controller/registration/reconciler.h"

#include "data/build.h"
#include "host/clock.h"
#include "source/config_map.h"
#include "source/well_known.h"

// ---- 4. Writing the configurations ----

static ReconcileResult write_configuration(RegistrationReconciler *self);

static ReconcileResult fail_write(RegistrationReconciler *self, const char *message) {
    self->is_complete = false;
    return report_failed_write(&self->statuses[self->pass.phase].write_problem, message,
                               &self->pass.reply);
}

static ReconcileResult next_configuration(RegistrationReconciler *self) {
    RegistrationPass *pass = &self->pass;
    const WebhookConfiguration *configuration = &pass->registration.configurations[pass->phase];
    self->statuses[pass->phase].webhook_count = value_item_count(configuration->own_webhooks);
    if (pass->phase == ADMISSION_MUTATING) {
        pass->phase = ADMISSION_VALIDATING;
        return write_configuration(self);
    }
    self->is_complete = value_exists(configuration->object) && !pass->is_throttled &&
                        registration_progress(&pass->registration) == REGISTRATION_COMPLETE;
    return RECONCILE_DONE;
}

static ReconcileResult note_applied(RegistrationReconciler *self) {
    self->statuses[self->pass.phase].applied_hash = self->pass.decision.desired_hash;
    self->statuses[self->pass.phase].write_problem = 0;
    return next_configuration(self);
}

static ReconcileResult on_written(void *data) {
    RegistrationReconciler *self = data;
    RegistrationPass *pass = &self->pass;
    if (!pass->reply.ok)
        return fail_write(self, "cannot register");
    WebhookConfiguration *written = &pass->registration.configurations[pass->phase];
    *written = configuration_read(&self->controller.arena, pass->reply.json);
    self->write_count++;
    LOG(LOG_INFO, "registered", log_cstr("kind", admission_phases[pass->phase].configuration_kind),
        log_int("entries", (int64_t)value_item_count(written->own_webhooks)),
        log_cstr("state", registration_progress_names[registration_progress(&pass->registration)]));
    // The write may have published a CA, and the informer says so only if its watch works.
    controller_enqueue_installation(&self->certs->controller);
    return note_applied(self);
}

static ReconcileResult on_api_groups(void *data) {
    RegistrationReconciler *self = data;
    if (!self->pass.reply.ok)
        return fail_write(self, "cannot list the API groups");
    self->pass.registration.plans[self->pass.phase].api_groups = self->pass.reply.json;
    return write_configuration(self);
}

static ReconcileResult on_dry_run(void *data) {
    RegistrationReconciler *self = data;
    RegistrationPass *pass = &self->pass;
    DryRunOutcome outcome =
        registration_take_dry_run(&pass->registration, pass->phase, &pass->reply);
    if (outcome == DRY_RUN_FAILED)
        return fail_write(self, "cannot register");
    if (outcome == DRY_RUN_DECIDE_AGAIN)
        return write_configuration(self);
    controller_send(&self->controller, &(KubeRequest){.path = STR("/apis")}, &pass->reply);
    return (ReconcileResult){.next = on_api_groups};
}

static ReconcileResult send_patch(RegistrationReconciler *self) {
    Controller *controller = &self->controller;
    RegistrationPass *pass = &self->pass;
    bool is_dry_run = pass->decision.action == REGISTRATION_DRY_RUN;
    KubeRequest request = kube_merge_patch(
        &controller->arena, configuration_target(pass->phase, controller->context->options.name),
        pass->decision.patch);
    kube_query(&controller->arena, &request, "fieldManager", STR("usher"));
    if (is_dry_run)
        kube_dry_run(&controller->arena, &request);
    if (pass->decision.action == REGISTRATION_REPAIR)
        repair_limiter_count(&self->statuses[pass->phase].repairs, controller_now(controller));
    controller_send(controller, &request, &pass->reply);
    return (ReconcileResult){.next = is_dry_run ? on_dry_run : on_written};
}

static void report_narrowing(ConfigurationStatus *status, Str webhook) {
    Diag diag = {.fix = "on AKS, set the annotation admissions.enforcer/disabled to \"true\"; then "
                        "remove the terms"};
    diag_set(&diag, NO_SPAN, "the selectors of %.*s have terms that are not usher's",
             STR_ARG(webhook));
    if (webhook.len == 0)
        status->narrowing_problem = 0;
    else
        report_once(&status->narrowing_problem, LOG_WARN, "another writer has narrowed an entry",
                    &diag);
}

static void report_missing(RegistrationReconciler *self) {
    Diag diag = {.fix = "install usher again: it never creates its own configurations"};
    diag_set(&diag, NO_SPAN, "there is no %s '%.*s'",
             admission_phases[self->pass.phase].configuration_kind,
             STR_ARG(self->controller.context->options.name));
    report_once(&self->statuses[self->pass.phase].write_problem, LOG_WARN, "cannot register",
                &diag);
}

static ReconcileResult write_configuration(RegistrationReconciler *self) {
    RegistrationPass *pass = &self->pass;
    ConfigurationStatus *status = &self->statuses[pass->phase];
    RegistrationHistory history = {
        status->applied_hash,
        repair_limiter_delay(&status->repairs, controller_now(&self->controller))};
    pass->decision = registration_decide(&self->controller.arena, &pass->registration, pass->phase,
                                         history, clock_unix_nanos() / NANOS_PER_MILLI);
    if (self->controller.arena.exhausted)
        return RECONCILE_FAILED;
    report_narrowing(status, pass->decision.narrowed_webhook);
    ReconcileResult requeue = pass->decision.requeue;
    switch (pass->decision.action) {
    case REGISTRATION_MISSING:
        report_missing(self);
        return next_configuration(self);
    case REGISTRATION_THROTTLED:
        pass->is_throttled = true;
        return reconcile_merge(requeue, next_configuration(self));
    case REGISTRATION_UP_TO_DATE:
        return reconcile_merge(requeue, note_applied(self));
    default:
        return reconcile_merge(requeue, send_patch(self));
    }
}

static ReconcileResult start_writing(RegistrationReconciler *self) {
    Registration *registration = &self->pass.registration;
    registration->required_cas =
        cert_reconciler_required_cas(self->certs, &self->controller.arena, self->pass.secret.value);
    bool can_write =
        !self->controller.context->is_shutting_down && registration->required_cas.len > 0;
    // The probe needs the policy validator's webhook, which is in the validating configuration.
    connectivity_want(&self->connectivity,
                      can_write && registration_progress(registration) == REGISTRATION_PROBING &&
                          value_exists(registration->configurations[ADMISSION_VALIDATING].object));
    uint64_t wait_ms = connectivity_wait_ms(&self->connectivity);
    if (wait_ms > 0 || !can_write)
        return (ReconcileResult){.requeue_after_ms = wait_ms};
    self->pass.phase = ADMISSION_MUTATING;
    return write_configuration(self);
}

// ---- 3. Giving the server its groups ----

static ReconcileResult publish_groups(RegistrationReconciler *self);

// Ends a pass that could not read or load the policies, and releases the reviews that wait for it.
static ReconcileResult fail_loading(RegistrationReconciler *self) {
    review_jobs_answer(&self->policies->jobs, NULL, NULL);
    return RECONCILE_FAILED;
}

// With an empty `version`, lists the ConfigMaps as they are now.
static void list_policies(Controller *controller, Str version, KubeFetched *out) {
    KubeListOptions options = {
        .target =
            kube_target("v1", "configmaps", controller->context->options.namespace_name, STR("")),
        .label_selector = STR(USHER_POLICY_LABEL),
        .one_snapshot = true,
        .resource_version = version,
        .once = version.len > 0,
    };
    kube_fetch_list(controller->group, &controller->arena, &options, out, NULL, NULL);
}

static ReconcileResult on_past_policies(void *data) {
    RegistrationReconciler *self = data;
    Arena *arena = &self->controller.arena;
    Value config_maps = self->pass.past_policies.value;
    GroupTableInput *groups = &self->pass.groups;
    const Catalog *current = self->pass.registration.catalog;
    CatalogInput input = {current->config,
                          config_map_sources(arena, current->config.name, config_maps), current};
    SharedCatalog *past =
        value_exists(config_maps) ? shared_catalog_load(&input, &(Diag){0}) : NULL;
    if (past && arena_defer(arena, shared_catalog_release, past))
        groups->pasts[groups->past_count - 1].catalog = past;
    return publish_groups(self);
}

static ReconcileResult publish_groups(RegistrationReconciler *self) {
    RegistrationPass *pass = &self->pass;
    Arena *arena = &self->controller.arena;
    Str version = group_table_missing_version(arena, &pass->groups);
    if (version.len > 0 && pass->groups.past_count < GROUP_TABLE_MAX_PASTS) {
        // The API server keeps the history of the last few minutes.
        pass->groups.pasts[pass->groups.past_count++].version = version;
        list_policies(&self->controller, version, &pass->past_policies);
        return (ReconcileResult){.next = on_past_policies};
    }
    if (!policy_loader_publish(self->policies, arena, &pass->groups))
        return fail_loading(self);
    review_jobs_answer(&self->policies->jobs, pass->registration.catalog, &pass->sources);
    return start_writing(self);
}

// ---- 2. Loading and planning ----

static Str sources_digest(Arena *arena, Str name, const RegistrationPass *pass) {
    ListBuilder all = {.arena = arena};
    list_add_all(&all, pass->policies.value);
    list_add(&all, pass->config.value);
    return config_map_digest(arena, name, list_finish(&all));
}

static ReconcileResult on_sources(void *data) {
    RegistrationReconciler *self = data;
    RegistrationPass *pass = &self->pass;
    Registration *registration = &pass->registration;
    Arena *arena = &self->controller.arena;
    const ManagerOptions *options = &self->controller.context->options;
    if (!report_was_read(&self->read_problem, &pass->policies) ||
        !report_was_read(&self->read_problem, &pass->config))
        return fail_loading(self);
    self->read_problem = 0;

    pass->sources = config_map_sources(arena, options->name, pass->policies.value);
    PolicyLoaderInput input = {
        .sources = pass->sources,
        .config_map = pass->config.value,
        .sources_digest = sources_digest(arena, options->name, pass),
        .state = &registration->configurations[ADMISSION_VALIDATING].state,
    };
    if (!policy_loader_load(self->policies, arena, &input))
        return fail_loading(self);

    registration->catalog = &self->policies->current->catalog;
    registration->has_invalid_sources = self->policies->invalid_count > 0;
    registration->sources_digest = input.sources_digest;
    registration->sources_version = pass->policies.resource_version;
    registration->url = options->url;
    registration->is_reachable = connectivity_is_verified(&self->connectivity);
    registration->ca_overlap = options->certs.overlap;
    registration_plan(arena, registration);

    pass->groups = (GroupTableInput){.catalog = self->policies->current,
                                     .previous = self->policies->handler->groups,
                                     .now = clock_unix_seconds()};
    for (AdmissionPhase phase = 0; phase < ADMISSION_PHASE_COUNT; phase++) {
        pass->groups.planned[phase] = &registration->plans[phase].groups;
        pass->groups.states[phase] = &registration->configurations[phase].state;
    }
    return publish_groups(self);
}

// ---- 1. Reading ----

static ReconcileResult on_configurations(void *data) {
    RegistrationReconciler *self = data;
    RegistrationPass *pass = &self->pass;
    Controller *controller = &self->controller;
    const ControllerContext *context = controller->context;
    if (!configurations_take(&controller->arena, pass->fetched, &self->read_problem,
                             pass->registration.configurations))
        return fail_loading(self);
    list_policies(controller, STR(""), &pass->policies);
    controller_get(
        controller,
        kube_target("v1", "configmaps", context->options.namespace_name, context->config_name),
        &pass->config);
    controller_get(controller, cert_reconciler_secret(context), &pass->secret);
    return (ReconcileResult){.next = on_sources};
}

static ReconcileResult reconcile(void *data, Str installation) {
    RegistrationReconciler *self = data;
    self->pass = (RegistrationPass){0};
    review_jobs_begin_pass(&self->policies->jobs);
    configurations_get(&self->controller, installation, self->pass.fetched);
    return (ReconcileResult){.next = on_configurations};
}

bool registration_reconciler_open(RegistrationReconciler *self, const ControllerContext *context,
                                  PolicyLoader *policies, CertReconciler *certs) {
    static const ControllerOptions options = {
        .reconcile = reconcile,
        .first_backoff_ms = 100,
        .max_backoff_ms = 5000,
        .resync_ms = 60000,    // frees expired groups, and makes up for a watch that has stalled
        .min_interval_ms = 25, // any client can cause a pass, by calling an unknown group
    };
    self->policies = policies;
    self->certs = certs;
    return controller_open(&self->controller, context, &options, self) &&
           connectivity_open(&self->connectivity, context, &self->controller);
}

void registration_reconciler_close(RegistrationReconciler *self) {
    controller_close(&self->connectivity.controller);
    controller_close(&self->controller);
}
