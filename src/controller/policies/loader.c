#include "controller/policies/loader.h"

#include "data/build.h"
#include "data/value_digest.h"
#include "source/config_map.h"
#include "source/image_settings.h"

#define DIGEST_DIGITS 32

static bool read_config(const PolicyLoader *self, Arena *arena, Value data, UsherConfig *out,
                        Diag *diag) {
    const ManagerOptions *options = &self->context->options;
    return usher_config_read(arena, options->name, options->namespace_name, data, out, diag);
}

// If NAME-config is invalid, the first choice is the config in the registration state, because all
// replicas see the same one there. Next come this replica's own last config, and the defaults.
static bool choose_config(const PolicyLoader *self, Arena *arena, const PolicyLoaderInput *input,
                          UsherConfig *out, SourceProblemVec *problems, Diag *diag) {
    SourceProblem problem = {config_map_ref(input->config_map)};
    const UsherConfigOverlay *overlay = &self->context->options.overlay;
    Value data = usher_config_overlay(arena, value_field(input->config_map, "data"), overlay);
    problem.is_error = !read_config(self, arena, data, out, &problem.diag);
    if (!problem.is_error && out->unknown_key.len == 0)
        return true;
    if (!problem.is_error)
        diag_set(&problem.diag, NO_SPAN, "this release of usher ignores the key '%.*s'",
                 STR_ARG(out->unknown_key));
    if (!VEC_PUSH(arena, problems, problem))
        return diag_no_memory(diag);
    return !problem.is_error ||
           (input->state->has_groups &&
            read_config(self, arena, input->state->config, out, diag)) ||
           (self->current &&
            read_config(self, arena, self->current->catalog.config.data, out, diag)) ||
           read_config(self, arena, usher_config_overlay(arena, NO_VALUE, overlay), out, diag);
}

bool policy_loader_has_loaded(const PolicyLoader *self, const PolicyLoaderInput *input) {
    return str_eq(input->sources_digest, buf_str(&self->sources_digest)) &&
           str_eq(input->adopted->digest, buf_str(&self->adopted_digest));
}

// The uids count because a source that is deleted and created again is younger than it was, and so
// may lose a policy name to another source.
static Str input_digest(Arena *arena, const PolicyLoaderInput *input, const UsherConfig *config) {
    ListBuilder parts = {.arena = arena};
    list_add(&parts, value_string(input->sources_digest));
    list_add(&parts, value_string(input->adopted->digest));
    list_add(&parts, config->data);
    list_add(&parts, value_path(input->config_map, "metadata.uid"));
    for (size_t i = 0; i < input->sources.len; i++)
        list_add(&parts, value_string(input->sources.items[i].ref.uid));
    return value_digest(arena, list_finish(&parts), DIGEST_DIGITS);
}

// `problems` has those of NAME-config, and gets those of the catalog added.
static void report_load(PolicyLoader *self, Arena *arena, SourceProblemVec problems, Str digest,
                        bool is_first) {
    const Catalog *catalog = &self->current->catalog;
    for (size_t i = 0; i < catalog->problems.len; i++)
        (void)VEC_PUSH(arena, &problems, catalog->problems.items[i]);
    InvalidCounts invalid = report_count_invalid(arena, &problems);
    report_source_problems(&self->events, arena, &problems);
    self->invalid_count = invalid.config_maps;
    self->invalid_adopted_count = invalid.adopted;
    // A tenant's mistake must not raise the alert on failed reloads.
    bool has_failed = invalid.config_maps + invalid.adopted > invalid.namespaced;
    if (!is_first || has_failed)
        webhook_server_count_reload(self->context->server, RELOAD_POLICIES, !has_failed);
    LOG(LOG_INFO, "loaded the policies",
        log_int("count", (int64_t)policy_set_document_count(catalog->set)),
        log_cstr("mode", catalog->config.warn_only ? "warn" : "enforce"),
        log_str("sources", digest));
}

static bool load(PolicyLoader *self, Arena *arena, const PolicyLoaderInput *input, Diag *diag) {
    CatalogInput catalog_input = {.sources = input->sources,
                                  .unread = input->adopted->unread,
                                  .previous = self->current ? &self->current->catalog : NULL};
    SourceProblemVec problems = {0};
    if (!choose_config(self, arena, input, &catalog_input.config, &problems, diag))
        return false;
    Str digest = input_digest(arena, input, &catalog_input.config);
    if (arena->exhausted)
        return diag_no_memory(diag);
    if (str_eq(digest, buf_str(&self->current_digest)))
        return true;
    SharedCatalog *loaded = shared_catalog_load(&catalog_input, diag);
    const ManagerServices *services = &self->context->services;
    if (!loaded ||
        !fact_resolver_set_needs(services->facts, policy_set_needs(loaded->catalog.set), diag) ||
        !image_resolver_use_installation(services->images, &loaded->catalog.config, diag)) {
        shared_catalog_release(loaded);
        return false;
    }
    bool is_first = !self->current;
    shared_catalog_release(self->current);
    self->current = loaded;
    buf_clear(&self->current_digest);
    buf_add(&self->current_digest, digest);
    buf_clear(&self->sources_digest);
    buf_add(&self->sources_digest, input->sources_digest);
    buf_clear(&self->adopted_digest);
    buf_add(&self->adopted_digest, input->adopted->digest);
    report_load(self, arena, problems, input->sources_digest, is_first);
    controller_enqueue_installation(self->permissions);
    return true;
}

static bool report_failure(const PolicyLoader *self, const Diag *diag) {
    log_diag(LOG_ERROR, "cannot load the policies; the last good ones stay", diag);
    webhook_server_count_reload(self->context->server, RELOAD_POLICIES, false);
    return false;
}

bool policy_loader_config(const PolicyLoader *self, Arena *arena, const PolicyLoaderInput *input,
                          UsherConfig *out) {
    return (choose_config(self, arena, input, out, &(SourceProblemVec){0}, &(Diag){0}) &&
            !arena->exhausted) ||
           report_failure(self, &(Diag){.message = "out of memory"});
}

bool policy_loader_load(PolicyLoader *self, Arena *scratch, const PolicyLoaderInput *input) {
    Diag diag = {0};
    return load(self, scratch, input, &diag) || report_failure(self, &diag);
}

static bool set_handler(PolicyLoader *self, const GroupTableInput *groups) {
    GroupHandler *handler = group_handler_new(&self->jobs, groups);
    if (!handler)
        return false;
    webhook_server_set_handler(self->context->server, &handler->base);
    webhook_handler_release((WebhookHandler *)self->handler);
    self->handler = handler;
    return true;
}

bool policy_loader_publish(PolicyLoader *self, const Arena *scratch,
                           const GroupTableInput *groups) {
    if (scratch->exhausted || !set_handler(self, groups))
        return report_failure(self, &(Diag){.message = "out of memory"});
    self->is_ready = true;
    if (!self->current->catalog.lacks_a_kind)
        self->has_read_all = true;
    return true;
}

bool policy_loader_open(PolicyLoader *self, const ControllerContext *context,
                        Controller *registration, Controller *permissions, Diag *diag) {
    self->context = context;
    self->permissions = permissions;
    self->events.client = context->services.client;
    review_jobs_open(&self->jobs, context, registration);
    return set_handler(self, NULL) || diag_no_memory(diag);
}

void policy_loader_close(PolicyLoader *self) {
    review_jobs_close(&self->jobs);
    kube_event_recorder_close(&self->events);
    webhook_handler_release((WebhookHandler *)self->handler);
    shared_catalog_release(self->current);
    buf_free(&self->current_digest);
    buf_free(&self->sources_digest);
    buf_free(&self->adopted_digest);
}
