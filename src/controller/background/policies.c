// Puts the loaded policies, discovery and the modes together, and gives them to the reconcilers.
// A standby loads the policies too, so that it has their last good versions when it takes over.
#include "controller/background/internal.h"

#include "policy/background.h"
#include "policy/needs.h"
#include "source/image_settings.h"

#include <stdlib.h>

#define MAX_MEMORY (512 * MIB)
// An API server that is starting answers discovery before it has read the CRDs. So for this long
// after it could not be reached, no kind counts as gone.
#define STARTUP_MS 15000
#define STARTUP_POLL_MS 1000

const BackgroundPolicies *background_policies(const Background *background) {
    return &background->policies;
}

ImageResolver *background_images(const Background *background) {
    return background->given->images;
}

void background_refresh_discovery(Background *background) {
    fact_resolver_refresh_discovery(fact_client_resolver(background->cluster.facts));
}

// ---- Modes ----

static const CatalogSource *source_of(const Background *background, Node document) {
    Arena scratch = arena_make(MIB);
    const CatalogSource *found =
        catalog_source_of(&scratch, background->policies.catalog, document);
    arena_free(&scratch);
    return found;
}

KubeObjectRef background_policy_source(const Background *background, const Policy *policy) {
    const CatalogSource *found = source_of(background, policy->document);
    return found ? found->source.ref : (KubeObjectRef){0};
}

BackgroundMode background_engine_mode(const Background *background, const PolicyEngine *engine) {
    const OldEngines *old = &background->old_engines;
    if (!background->are_policies_current)
        return BACKGROUND_LEAVE;
    for (size_t i = 0; policy_engines[i]; i++)
        if (policy_engines[i] == engine && ((old->running | old->unknown) & 1u << i))
            return BACKGROUND_LEAVE;
    return background->policies.config->warn_only ? BACKGROUND_WARN : BACKGROUND_ACT;
}

// A policy whose kind cannot be listed may have been changed or deleted.
BackgroundMode background_mode(const Background *background, BoundPolicy bound) {
    const CatalogSource *found = source_of(background, bound.policy->document);
    if (!found || found->is_unread)
        return BACKGROUND_LEAVE;
    const PolicyEngine *engine = source_is_adopted(found->source.ref)
                                     ? policy_engine_of(gvk_of(bound.policy->document.value))
                                     : NULL;
    BackgroundMode mode = background_engine_mode(background, engine);
    return mode == BACKGROUND_ACT && bound.binding && bound.binding->warn_only ? BACKGROUND_WARN
                                                                               : mode;
}

// ---- Facts ----

static bool add_needs(MapBuilder *known, PolicyNeeds *needs, const PolicySet *set, bool needs_all) {
    for (size_t i = 0; set && i < policy_set_count(set); i++) {
        const Policy *policy = policy_set_at(set, i);
        if ((needs_all || policy->background) &&
            !policy_add_background_needs(known, needs, set, policy))
            return false;
        if (needs_all && !policy_needs_add_templates(known, needs, policy))
            return false;
        if (policy->background)
            needs->namespaces = policy->name;
    }
    return true;
}

bool background_watch_facts(Background *background) {
    Arena scratch = arena_make(MAX_MEMORY);
    MapBuilder known = {.arena = &scratch};
    PolicyNeeds needs = {0};
    const BackgroundPolicies *policies = &background->policies;
    bool audits = background->options.writes_reports;
    bool is_watching =
        (background->term == 0 || (add_needs(&known, &needs, policies->set, audits) &&
                                   add_needs(&known, &needs, policies->native, audits))) &&
        fact_resolver_set_needs(fact_client_resolver(background->cluster.facts), &needs,
                                &(Diag){0});
    arena_free(&scratch);
    return is_watching;
}

// ---- Publishing ----

static void free_discovery(Arena *arena) {
    if (arena)
        arena_free(arena);
    free(arena);
}

static bool may_be_incomplete(const Background *background, const KubeDiscovery *newest) {
    const KubeDiscovery *known = background->policies.discovery;
    uint64_t down_at = kube_client_unreachable_at(background->client);
    if (!known || !down_at || controller_now(&background->loader) - down_at >= STARTUP_MS)
        return false;
    for (size_t i = 0; i < known->resources.len; i++)
        if (!kube_discovery_kind(newest, known->resources.items[i].info.gvk))
            return true;
    return false;
}

// The resolver replaces its discovery whenever the loop runs, so the reconcilers get a copy.
// Returns false if memory has run out.
static bool copy_discovery(Background *background) {
    const KubeDiscovery *newest =
        fact_resolver_discovery(fact_client_resolver(background->cluster.facts));
    const KubeDiscovery *known = background->policies.discovery;
    if (!newest || (known && kube_discovery_equal(known, newest)))
        return true;
    if (may_be_incomplete(background, newest)) {
        background_refresh_discovery(background);
        controller_enqueue_after(&background->loader, LOADER_PUBLISH, STARTUP_POLL_MS);
        return true;
    }
    Arena *arena = malloc(sizeof *arena);
    if (!arena)
        return false;
    *arena = arena_make(MAX_MEMORY);
    KubeDiscovery *copy = ARENA_NEW(arena, KubeDiscovery, 1);
    if (copy)
        *copy = kube_discovery_copy(arena, newest);
    if (arena->exhausted) {
        free_discovery(arena);
        return false;
    }
    background->discovery_arena = arena;
    background->policies.discovery = copy;
    return true;
}

static void use_catalogs(Background *background) {
    const PolicyFollower *sources = &background->sources;
    const InstalledPolicies *loaded = &sources->catalogs->policies;
    const LoadedPolicies *files = &sources->catalog_files->loaded;
    fact_cluster_set_files(&background->cluster, files->objects.len ? files->cluster : NULL);
    background->policies =
        (BackgroundPolicies){.config = &loaded->catalog.config,
                             .set = loaded->catalog.set,
                             .native = loaded->native ? loaded->native->set : NULL,
                             .catalog = &loaded->catalog,
                             .native_catalog = loaded->native,
                             .is_from_flags = sources->origin == POLICIES_FROM_FLAGS,
                             .file_objects = files->objects,
                             .discovery = background->policies.discovery,
                             .cluster = &background->cluster.for_scan,
                             .facts = background->cluster.facts};
    activity_follow(&background->activity, loaded->catalog.set);
}

// Returns false if it has to be repeated.
static bool publish(Background *background, bool has_changed) {
    if (background->policies.catalog != &background->sources.catalogs->policies.catalog) {
        use_catalogs(background);
        // A policy often comes with the CRD of a kind that it names.
        background_refresh_discovery(background);
        has_changed = true;
    }
    bool has_settings = background->policies.is_from_flags ||
                        image_resolver_use_installation(background->given->images,
                                                        background->policies.config, &(Diag){0});
    has_changed |= background->policies.has_config != background->sources.has_seen_config;
    background->policies.has_config = background->sources.has_seen_config;
    bool is_current = !background->sources.failure.message[0];
    has_changed |= is_current != background->are_policies_current;
    background->are_policies_current = is_current;
    has_changed |= background_update_old_engines(background);

    Arena *old_discovery = background->discovery_arena;
    bool is_complete = copy_discovery(background) && has_settings;
    bool has_new_kinds = background->discovery_arena != old_discovery;
    if (has_new_kinds)
        fact_cluster_expire_schemas(&background->cluster, 0);
    // A new leader must not act on what it read as a standby, whose watches may have lagged.
    if (background->term > 0 && background->read_in_term == background->term &&
        background->policies.discovery) {
        is_complete &= background_watch_facts(background);
        is_complete &= background_update_reconcilers(background, has_changed || has_new_kinds);
    }
    if (has_new_kinds)
        free_discovery(old_discovery);
    return is_complete;
}

static ReconcileResult reconcile(void *data, Str key) {
    Background *background = data;
    ReplacedPolicies replaced = {0};
    bool has_succeeded = true;
    if (str_eq(key, LOADER_FILES)) {
        background_reload_files(background);
        controller_enqueue(&background->loader, LOADER_READ);
        return RECONCILE_DONE;
    }
    if (str_eq(key, LOADER_READ)) {
        background->read_in_term = background->term;
        has_succeeded = background_load_sources(background, &background->loader.arena, &replaced);
    }
    if (background->sources.catalogs) {
        background_start_election(background);
        has_succeeded &= publish(background, str_eq(key, LOADER_ANNOUNCE));
    }
    background_free_replaced(replaced);
    return (ReconcileResult){.failed = !has_succeeded};
}

bool background_open_policies(Background *background) {
    static const ControllerOptions options = {.reconcile = reconcile,
                                              .first_backoff_ms = 200,
                                              .max_backoff_ms = 5000,
                                              .min_interval_ms = 25};
    if (!background_open_controller(background, &background->loader, &options, background) ||
        !background_watch_facts(background)) {
        background->given->report(&(Diag){.message = "out of memory"});
        return false;
    }
    controller_enqueue(&background->loader, LOADER_READ);
    return background_open_sources(background);
}

void background_close_policies(Background *background) {
    background_close_old_engines(background);
    background_close_sources(background);
    controller_close(&background->loader);
    free_discovery(background->discovery_arena);
}
