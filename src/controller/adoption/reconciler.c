#include "controller/adoption/reconciler.h"

#define KEY STR("adopted policies")
#define NOT_LOADED "the adopted policies have not been loaded"

static const char *why_not_ready(void *data) {
    const AdoptionReconciler *self = data;
    return self->is_ready ? NULL : NOT_LOADED;
}

static void add_metrics(void *data, Buf *out) {
    const AdoptionReconciler *self = data;
    report_add_adopted_metric(out, self->invalid_count);
}

WebhookComponent adoption_reconciler_component(AdoptionReconciler *self) {
    return (WebhookComponent){
        .name = "adoption", .self = self, .problem = why_not_ready, .add_metrics = add_metrics};
}

// ---- Loading ----

static void release_handler(void *handler) {
    webhook_handler_release(handler);
}

static const Catalog *load_catalog(const AdoptionReconciler *self, WebhookHandler *handler,
                                   Diag *diag) {
    const LoadedPolicies *files = &self->files->policies;
    CatalogInput input = {.config = self->config,
                          .sources = self->listed.sources,
                          .unread = self->listed.unread,
                          .documents = files->documents,
                          .options = policy_set_options(files->set),
                          .reported = files->warnings,
                          .previous = self->catalog};
    Catalog *catalog = ARENA_NEW(&handler->arena, Catalog, 1);
    if (!catalog ||
        !arena_defer(&handler->arena, release_handler, webhook_handler_retain(self->files))) {
        (void)diag_no_memory(diag);
        return NULL;
    }
    if (!catalog_load(&handler->arena, &input, catalog, diag))
        return NULL;
    handler->policies = *files;
    handler->policies.set = catalog->set;
    return catalog;
}

static bool load(AdoptionReconciler *self) {
    Arena *scratch = &self->controller.arena;
    WebhookServer *server = self->context.server;
    Diag diag = {.message = "out of memory"};
    WebhookHandler *handler = webhook_handler_for_policies(&self->admit);
    const Catalog *catalog =
        handler && !scratch->exhausted ? load_catalog(self, handler, &diag) : NULL;
    if (!catalog || !fact_resolver_set_needs(self->context.services.facts,
                                             policy_set_needs(catalog->set), &diag)) {
        log_diag(LOG_ERROR, "cannot load the policies; the last good ones stay", &diag);
        webhook_server_count_reload(server, RELOAD_POLICIES, false);
        webhook_handler_release(handler);
        return false;
    }
    self->invalid_count = report_count_invalid(scratch, &catalog->problems).adopted;
    report_source_problems(&self->events, scratch, &catalog->problems);
    if (self->current)
        webhook_server_count_reload(server, RELOAD_POLICIES, self->invalid_count == 0);
    if (self->is_ready || !adopted_first_needed(&self->listed.unread)) {
        webhook_server_set_handler(server, handler);
        self->is_ready = true;
        LOG(LOG_INFO, "loaded the policies",
            log_int("count", (int64_t)policy_set_document_count(catalog->set)));
    }
    webhook_handler_release(self->current);
    self->current = handler;
    self->catalog = catalog;
    buf_clear(&self->digest);
    buf_add(&self->digest, self->listed.digest);
    return true;
}

// ---- Passes ----

static ReconcileResult on_listed(void *data) {
    AdoptionReconciler *self = data;
    bool is_current = !self->controller.arena.exhausted && self->digest.len > 0 &&
                      str_eq(buf_str(&self->digest), self->listed.digest);
    bool is_done = (is_current || load(self)) &&
                   adopted_watch_follow(self->watch, &self->list.engines, &self->listed);
    return (ReconcileResult){.failed = !is_done || adopted_first_needed(&self->listed.unread)};
}

static ReconcileResult reconcile(void *data, Str key) {
    (void)key;
    AdoptionReconciler *self = data;
    adopted_list(self->controller.group, &self->controller.arena, &self->list, &self->listed);
    return (ReconcileResult){.next = on_listed};
}

static void enqueue(void *data) {
    controller_enqueue(&((AdoptionReconciler *)data)->controller, KEY);
}

void adoption_reconciler_set_files(AdoptionReconciler *self, WebhookHandler *files) {
    webhook_handler_release(self->files);
    self->files = webhook_handler_retain(files);
    buf_clear(&self->digest);
    enqueue(self);
}

// ---- Opening and closing ----

static WebhookOutcome give_no_verdict(const WebhookHandler *handler, const WebhookReview *review,
                                      Verdict *out, Diag *diag) {
    (void)handler, (void)review, (void)out;
    diag_set(diag, NO_SPAN, NOT_LOADED ", and usher's log says why");
    return WEBHOOK_FAILED;
}

static bool set_first_handler(WebhookServer *server, Diag *diag) {
    WebhookHandler *handler = webhook_handler_new(sizeof *handler, give_no_verdict);
    bool is_made = (handler || diag_no_memory(diag)) &&
                   policy_set_load(&handler->arena, &(NodeVec){0}, &(PolicyOptions){0},
                                   &handler->policies.set, &handler->policies.warnings, diag);
    if (is_made)
        webhook_server_set_handler(server, handler);
    webhook_handler_release(handler);
    return is_made;
}

bool adoption_reconciler_open(AdoptionReconciler *self, Arena *arena,
                              const ControllerContext *context, const AdmitOptions *admit,
                              Diag *diag) {
    static const ControllerOptions options = {
        .reconcile = reconcile,
        .first_backoff_ms = 100,
        .max_backoff_ms = 5000,
        .resync_ms = 60000,     // makes up for a watch that has stalled
        .min_interval_ms = 200, // so that a burst of changes is compiled a few times only
    };
    const ManagerOptions *given = &context->options;
    self->context = *context;
    self->admit = *admit;
    self->events.client = context->services.client;
    if (!usher_config_read(arena, given->name, given->namespace_name,
                           usher_config_overlay(arena, NO_VALUE, &given->overlay), &self->config,
                           diag))
        return false;
    self->list = (AdoptedListOptions){.engines = adopted_engines(arena, &self->config.adoption),
                                      .own_namespace = given->namespace_name,
                                      .adoption = &self->config.adoption};
    self->watch = adopted_watch_open(context->services.client, enqueue, self);
    if (!controller_open(&self->controller, &self->context, &options, self) || !self->watch ||
        arena->exhausted)
        return diag_no_memory(diag);
    return set_first_handler(context->server, diag);
}

void adoption_reconciler_close(AdoptionReconciler *self) {
    adopted_watch_close(self->watch);
    controller_close(&self->controller);
    kube_event_recorder_close(&self->events);
    webhook_handler_release(self->current);
    webhook_handler_release(self->files);
    buf_free(&self->digest);
}
