// The steps of a pass come in reverse order, so read this file from `reconcile` upwards.
#include "controller/registration/reconciler.h"

#include "controller/registration/writer.h"
#include "data/build.h"
#include "host/clock.h"
#include "source/config_map.h"
#include "source/well_known.h"

// The time between two loads, as a multiple of the time that the first took, and at most.
#define LOAD_INTERVAL_FACTOR 10
#define MAX_LOAD_INTERVAL_MS 2000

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
        .max_memory = controller->arena.limit,
        .one_snapshot = true,
        .resource_version = version,
        .once = version.len > 0,
    };
    kube_fetch_list(controller->group, &controller->arena, &options, out, NULL, NULL);
}

// Likewise for the adopted objects.
static void list_adopted(RegistrationReconciler *self, Str version, AdoptedObjects *out) {
    Controller *controller = &self->controller;
    AdoptedListOptions options = {.engines = self->pass.engines,
                                  .own_namespace = controller->context->options.namespace_name,
                                  .adoption = &self->pass.adoption,
                                  .resource_version = version};
    adopted_list(controller->group, &controller->arena, &options, out);
}

static PolicySourceVec all_sources(Arena *arena, Str name, Value config_maps,
                                   const AdoptedObjects *adopted) {
    PolicySourceVec sources = config_map_sources(arena, name, config_maps);
    for (size_t i = 0; i < adopted->sources.len; i++)
        (void)VEC_PUSH(arena, &sources, adopted->sources.items[i]);
    return sources;
}

static ReconcileResult on_past_policies(void *data) {
    RegistrationReconciler *self = data;
    Arena *arena = &self->controller.arena;
    Value config_maps = self->pass.past_policies.value;
    const AdoptedObjects *adopted = &self->pass.past_adopted;
    GroupTableInput *groups = &self->pass.groups;
    const Catalog *current = self->pass.registration.catalog;
    CatalogInput input = {.config = current->config,
                          .sources = all_sources(arena, current->config.name, config_maps, adopted),
                          .unread = adopted->unread,
                          .previous = current};
    SharedCatalog *past = value_exists(config_maps) && !arena->exhausted
                              ? shared_catalog_load(&input, &(Diag){0})
                              : NULL;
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
        list_adopted(self, version, &pass->past_adopted);
        return (ReconcileResult){.next = on_past_policies};
    }
    if (!policy_loader_publish(self->policies, arena, &pass->groups))
        return fail_loading(self);
    review_jobs_answer(&self->policies->jobs, pass->registration.catalog, &pass->input.sources);
    return registration_write(self);
}

// ---- 2. Loading and planning ----

static Str sources_digest(Arena *arena, Str name, const RegistrationPass *pass) {
    ListBuilder all = {.arena = arena};
    list_add_all(&all, pass->policies.value);
    list_add(&all, pass->config.value);
    return config_map_digest(arena, name, list_finish(&all));
}

static RegistrationRefusal unread_summary(Arena *arena, const AdoptedObjects *adopted) {
    const UnreadKind *unread = adopted_first_needed(&adopted->unread);
    if (!unread)
        return (RegistrationRefusal){0};
    Buf error = buf_in(arena);
    diag_render_brief(&error, &unread->error);
    return (RegistrationRefusal){str_format(arena, "the policies of %.*s%s%.*s",
                                            STR_ARG(unread->kind), unread->kind.len ? "." : "",
                                            STR_ARG(unread->group)),
                                 buf_str(&error)};
}

static ReconcileResult load_and_plan(RegistrationReconciler *self) {
    RegistrationPass *pass = &self->pass;
    Registration *registration = &pass->registration;
    Arena *arena = &self->controller.arena;
    const ManagerOptions *options = &self->controller.context->options;
    if (!policy_loader_load(self->policies, arena, &pass->input))
        return fail_loading(self);

    registration->catalog = &self->policies->current->catalog;
    registration->has_invalid_config_maps = self->policies->invalid_count > 0;
    registration->sources_digest = pass->input.sources_digest;
    registration->adopted_digest = pass->adopted.digest;
    registration->unread = unread_summary(arena, &pass->adopted);
    registration->sources_version = pass->policies.resource_version;
    registration->url = options->url;
    registration->is_reachable = connectivity_is_verified(&self->connectivity);
    registration->required_cas =
        cert_reconciler_required_cas(self->certs, arena, pass->secret.value);
    registration->ca_overlap = options->certs.overlap;
    registration_recall_refusals(self);
    registration_plan(arena, registration);

    pass->groups = (GroupTableInput){.catalog = self->policies->current,
                                     .previous = self->policies->handler->groups,
                                     .now = clock_unix_seconds()};
    for (AdmissionPhase phase = 0; phase < ADMISSION_PHASE_COUNT; phase++) {
        pass->groups.planned[phase] = &registration->plans[phase].groups;
        pass->groups.states[phase] = &registration->configurations[phase].state;
        pass->groups.registered[phase] = &registration->plans[phase].input.registered_groups;
        pass->groups.is_stuck[phase] =
            registration->is_frozen[phase] || self->statuses[phase].is_stuck;
    }
    return publish_groups(self);
}

static ReconcileResult await_next_load(const RegistrationReconciler *self) {
    uint64_t now = controller_now(&self->controller);
    return (ReconcileResult){.requeue_after_ms =
                                 self->next_load_at > now ? self->next_load_at - now : 1};
}

// A policy is checked under the config of the loaded policies, so that must be the current one.
static bool may_postpone_load(const RegistrationReconciler *self, const UsherConfig *config) {
    const PolicyLoader *loader = self->policies;
    return controller_now(&self->controller) < self->next_load_at && loader->is_ready &&
           !review_jobs_need_groups(&loader->jobs) &&
           value_equal(config->data, loader->current->catalog.config.data) &&
           (review_jobs_are_in_pass(&loader->jobs) ||
            !policy_loader_has_loaded(loader, &self->pass.input));
}

static ReconcileResult load_or_postpone(RegistrationReconciler *self, const UsherConfig *config) {
    self->is_load_postponed = may_postpone_load(self, config);
    if (self->is_load_postponed) {
        review_jobs_answer(&self->policies->jobs, &self->policies->current->catalog,
                           &self->pass.input.sources);
        return await_next_load(self);
    }
    uint64_t started_at = clock_monotonic_millis();
    ReconcileResult result = load_and_plan(self);
    uint64_t took = clock_monotonic_millis() - started_at;
    self->next_load_at = size_max(self->next_load_at,
                                  controller_now(&self->controller) + took +
                                      size_min(took * LOAD_INTERVAL_FACTOR, MAX_LOAD_INTERVAL_MS));
    return result;
}

// ---- 1. Reading ----

static ReconcileResult read_sources(RegistrationReconciler *self, const Adoption *adoption);

static void on_adopted_change(void *data) {
    controller_enqueue_installation(&((RegistrationReconciler *)data)->controller);
}

// Returns false if no watch will say when to list again.
static bool watch_adopted(RegistrationReconciler *self) {
    const RegistrationPass *pass = &self->pass;
    if (!self->watch && pass->engines.len == 0)
        return true;
    if (!self->watch)
        self->watch =
            adopted_watch_open(self->controller.context->services.client, on_adopted_change, self);
    return self->watch && adopted_watch_follow(self->watch, &pass->engines, &pass->adopted) &&
           !adopted_first_needed(&pass->adopted.unread);
}

static ReconcileResult on_sources(void *data) {
    RegistrationReconciler *self = data;
    RegistrationPass *pass = &self->pass;
    Arena *arena = &self->controller.arena;
    Str name = self->controller.context->options.name;
    if (!report_was_read(&self->read_problem, &pass->policies) ||
        !report_was_read(&self->read_problem, &pass->config))
        return fail_loading(self);
    self->read_problem = 0;

    pass->input = (PolicyLoaderInput){
        .sources = all_sources(arena, name, pass->policies.value, &pass->adopted),
        .adopted = &pass->adopted,
        .config_map = pass->config.value,
        .sources_digest = sources_digest(arena, name, pass),
        .state = &pass->registration.configurations[ADMISSION_VALIDATING].state,
    };
    UsherConfig config;
    if (!policy_loader_config(self->policies, arena, &pass->input, &config))
        return fail_loading(self);
    if (!adoption_takes_same(&config.adoption, &pass->adoption))
        return read_sources(self, &config.adoption);
    ReconcileResult watched = {.failed = !watch_adopted(self)};
    return reconcile_merge(watched, load_or_postpone(self, &config));
}

static ReconcileResult on_adopted(void *data) {
    RegistrationReconciler *self = data;
    RegistrationPass *pass = &self->pass;
    Controller *controller = &self->controller;
    const ControllerContext *context = controller->context;
    list_policies(controller, STR(""), &pass->policies);
    controller_get(
        controller,
        kube_target("v1", "configmaps", context->options.namespace_name, context->config_name),
        &pass->config);
    controller_get(controller, cert_reconciler_secret(context), &pass->secret);
    return (ReconcileResult){.next = on_sources};
}

// NAME-config says what is adopted, but is read afterwards. If it has changed, this runs again.
static ReconcileResult read_sources(RegistrationReconciler *self, const Adoption *adoption) {
    RegistrationPass *pass = &self->pass;
    Arena *arena = &self->controller.arena;
    pass->adoption = adoption_copy(arena, adoption);
    pass->engines = adopted_engines(arena, adoption);
    list_adopted(self, STR(""), &pass->adopted);
    return pass->engines.len > 0 ? (ReconcileResult){.next = on_adopted} : on_adopted(self);
}

static ReconcileResult on_configurations(void *data) {
    RegistrationReconciler *self = data;
    const SharedCatalog *current = self->policies->current;
    if (!configurations_take(&self->controller.arena, self->pass.fetched, &self->read_problem,
                             self->pass.registration.configurations))
        return fail_loading(self);
    return read_sources(self, current ? &current->catalog.config.adoption : &(Adoption){0});
}

static ReconcileResult reconcile(void *data, Str installation) {
    RegistrationReconciler *self = data;
    arena_free(&self->pass.dry_run_arena);
    self->pass = (RegistrationPass){0};
    review_jobs_begin_pass(&self->policies->jobs);
    if (self->is_load_postponed && controller_now(&self->controller) < self->next_load_at &&
        !review_jobs_are_in_pass(&self->policies->jobs))
        return await_next_load(self);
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
    self->events.client = context->services.client;
    return controller_open(&self->controller, context, &options, self) &&
           connectivity_open(&self->connectivity, context, &self->controller);
}

void registration_reconciler_close(RegistrationReconciler *self) {
    adopted_watch_close(self->watch);
    controller_close(&self->connectivity.controller);
    controller_close(&self->controller);
    kube_event_recorder_close(&self->events);
    arena_free(&self->pass.dry_run_arena);
    for (AdmissionPhase phase = 0; phase < ADMISSION_PHASE_COUNT; phase++)
        refused_write_forget(&self->statuses[phase].refused);
}
