#include "controller/permissions/reconciler.h"

#define DISCOVERY_POLL_MS 500

static bool has_permission(const PermissionVec *all, const Permission *one) {
    for (size_t i = 0; i < all->len; i++)
        if (str_eq(all->items[i].namespace_name, one->namespace_name) &&
            value_equal(all->items[i].rule, one->rule))
            return true;
    return false;
}

// Appends a warning for each permission in `denied` that this bound policy needs.
static void add_warnings(PermissionReconciler *self, BoundPolicy bound, const PermissionVec *denied,
                         SourceProblemVec *out) {
    Arena *arena = &self->controller.arena;
    const Catalog *catalog = &self->policies->current->catalog;
    const CatalogSource *source = catalog_source_of(arena, catalog, bound.binding->document);
    const PolicySet *alone;
    if (!source || !policy_set_subset(arena, catalog->set, &(BoundPolicyVec){&bound, 1, 1}, &alone))
        return;
    PermissionVec needed = permissions_needed(arena, self->controller.context->services.facts,
                                              policy_set_needs(alone), &catalog->config);
    for (size_t i = 0; i < needed.len; i++) {
        if (!has_permission(denied, &needed.items[i]))
            continue;
        SourceProblem problem = {source->source.ref};
        Str warning = permission_warning(arena, &needed.items[i]);
        diag_set(&problem.diag, NO_SPAN, "%.*s", STR_ARG(warning));
        (void)VEC_PUSH(arena, out, problem);
    }
}

static ReconcileResult on_reviewed(void *data) {
    PermissionReconciler *self = data;
    Arena *arena = &self->controller.arena;
    PermissionVec denied = {0};
    for (size_t i = 0; i < self->needed.len; i++) {
        if (self->needed.items[i].is_unknown)
            return RECONCILE_FAILED;
        if (self->needed.items[i].is_denied)
            (void)VEC_PUSH(arena, &denied, self->needed.items[i]);
    }
    const BoundPolicyVec *bound = &self->policies->current->catalog.bound;
    SourceProblemVec problems = {0};
    for (size_t i = 0; denied.len > 0 && i < bound->len; i++)
        add_warnings(self, bound->items[i], &denied, &problems);
    report_source_problems(&self->events, arena, &problems);
    return (ReconcileResult){.failed = arena->exhausted};
}

static ReconcileResult reconcile(void *data, Str installation) {
    (void)installation;
    PermissionReconciler *self = data;
    Controller *controller = &self->controller;
    const FactResolver *facts = controller->context->services.facts;
    const Catalog *catalog = &self->policies->current->catalog;
    const PolicyNeeds *needs = policy_set_needs(catalog->set);
    // Until discovery has been read, the resource name of a custom kind would be a guess.
    if (needs->watches.len > 0 && !fact_resolver_discovery(facts))
        return (ReconcileResult){.requeue_after_ms = DISCOVERY_POLL_MS};
    self->needed = permissions_needed(&controller->arena, facts, needs, &catalog->config);
    permissions_review(controller->group, &controller->arena, NO_VALUE, &self->needed);
    return (ReconcileResult){.next = on_reviewed};
}

bool permission_reconciler_open(PermissionReconciler *self, const ControllerContext *context,
                                const PolicyLoader *policies) {
    static const ControllerOptions options = {
        .reconcile = reconcile, .first_backoff_ms = 1000, .max_backoff_ms = 60000};
    self->policies = policies;
    self->events.client = context->services.client;
    return controller_open(&self->controller, context, &options, self);
}

void permission_reconciler_close(PermissionReconciler *self) {
    controller_close(&self->controller);
    kube_event_recorder_close(&self->events);
}
