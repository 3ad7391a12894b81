// Reads the policies from files, from the installation and from adopted objects, and follows all of
// those. Watches only say when to read: each read goes to the API server.
#include "controller/background/internal.h"

#include "policy/dialect/status.h"
#include "source/well_known.h"

#include <stdlib.h>

#define MAX_POLICY_MEMORY (1024 * MIB)
#define MAX_MISSING_MEMORY (16 * MIB)
// In case a watch has stalled.
#define RESYNC_MS 300000

static void on_change(void *data) {
    controller_enqueue(&((Background *)data)->loader, LOADER_READ);
}

// ---- Files ----

static void free_files(LoadedFiles *files) {
    if (files)
        arena_free(&files->arena);
    free(files);
}

static void log_files(const LoadedPolicies *loaded, bool is_first) {
    for (size_t i = 0; i < loaded->warnings.len; i++)
        log_diag(LOG_WARN, "a policy may not do what is meant", &loaded->warnings.items[i]);
    for (size_t i = 0; i < loaded->notices.len && is_first; i++)
        LOG(LOG_INFO, "a pack has a notice", log_str("notice", str_trim(loaded->notices.items[i])));
}

static bool load_files(Background *background) {
    PolicyFollower *sources = &background->sources;
    LoadedFiles *files = malloc(sizeof *files);
    if (files)
        files->arena = arena_make(MAX_POLICY_MEMORY);
    file_watch_mark(&sources->file_watch);
    Diag diag = {0};
    sources->has_broken_files =
        files ? !policy_files_load(&files->arena, &background->given->files, &files->loaded, &diag)
              : !diag_no_memory(&diag);
    if (sources->has_broken_files) {
        if (sources->files)
            log_diag(LOG_ERROR, "cannot reload the policies; the last good ones stay", &diag);
        else
            background->given->report(&diag);
        free_files(files);
        return false;
    }
    log_files(&files->loaded, !sources->files);
    if (sources->files != sources->catalog_files)
        free_files(sources->files);
    sources->files = files;
    return true;
}

void background_reload_files(Background *background) {
    const FileWatch *watch = &background->sources.file_watch;
    Str stream = file_watch_find_stream(watch);
    if (stream.len > 0)
        LOG(LOG_WARN, "cannot reload what came through a pipe", log_str("file", stream));
    else if (watch->paths.len > 0)
        load_files(background);
}

static void on_file_poll(uv_timer_t *timer) {
    Background *background = timer->data;
    FileChange change = file_watch_poll(&background->sources.file_watch);
    if (change == FILES_CHANGED)
        controller_enqueue(&background->loader, LOADER_FILES);
    uv_timer_start(timer, on_file_poll,
                   change == FILES_CHANGING ? FILE_WATCH_SETTLE_MILLIS : FILE_WATCH_MILLIS, 0);
}

// ---- The installation ----

static void on_config_map_change(void *data, Str key) {
    (void)key;
    on_change(data);
}

static bool watch_config_maps(Background *background, Arena *scratch) {
    Str config = str_format(scratch, "metadata.name=%.*s" USHER_CONFIG_SUFFIX,
                            STR_ARG(background->options.name));
    KubeInformer **informers = background->sources.informers;
    for (size_t i = 0; i < 2 && !scratch->exhausted; i++) {
        KubeInformerOptions options = {.gvk = {STR(""), STR("v1"), STR("ConfigMap")},
                                       .namespace_name = background->given->usher_namespace,
                                       .label_selector = i == 0 ? STR(USHER_POLICY_LABEL) : STR(""),
                                       .field_selector = i == 0 ? STR("") : config,
                                       .on_change = on_config_map_change,
                                       .transform = kube_informer_keep_nothing,
                                       .data = background,
                                       .is_always_checked = true};
        if (!informers[i])
            informers[i] = kube_informer_start(background->client, &options);
    }
    return informers[0] && informers[1];
}

// Without its config, an installation that is being removed would leave warn mode and lose its
// exclusions.
bool background_read_sources(Background *background, Arena *arena, InstalledSources *out,
                             Diag *diag) {
    const BackgroundManagerOptions *given = background->given;
    PolicyFollower *sources = &background->sources;
    const InstalledPolicies *previous = sources->catalogs ? &sources->catalogs->policies : NULL;
    InstalledOptions options = {
        .name = background->options.name,
        .namespace_name = given->usher_namespace,
        .overlay = given->overlay,
        .files = sources->origin == POLICIES_FROM_FLAGS ? &sources->files->loaded : NULL,
        .previous = previous ? &previous->catalog : NULL,
        .previous_native = previous ? previous->native : NULL};
    if (!installed_read(arena, background->session, &options, out, diag))
        return false;
    sources->has_seen_config |= value_exists(out->config_map);
    if (!sources->has_seen_config || value_exists(out->config_map))
        return true;
    diag_set_fix(diag, "install usher again, unless it is being uninstalled");
    return diag_fail(diag, NO_SPAN, "the ConfigMap %.*s/%.*s" USHER_CONFIG_SUFFIX " has gone",
                     STR_ARG(options.namespace_name), STR_ARG(options.name));
}

static void set_origin(Background *background, PolicyOrigin origin) {
    BackgroundOptions *options = &background->options;
    background->sources.origin = origin;
    if (origin == POLICIES_FROM_INSTALLATION)
        options->namespace_name = background->given->usher_namespace;
    LOG(LOG_INFO, "keeping the Lease and the state", log_str("namespace", options->namespace_name),
        log_str("name", options->name));
}

static bool has_work_of_its_own(const BackgroundManagerOptions *given) {
    const Adoption *adoption = &given->overlay.adoption;
    return adoption->engines.len > 0 || adoption->has_native ||
           given->reconcilers.ttl_resources.len > 0;
}

// The first read, which decides whether there is an installation. One that is made later is
// followed only if it would use the same Lease.
static bool find_installation(Background *background, Arena *arena, InstalledSources *out,
                              Diag *diag) {
    const BackgroundManagerOptions *given = background->given;
    bool is_read = background_read_sources(background, arena, out, diag);
    bool is_hidden = out->is_forbidden && !given->names_installation && has_work_of_its_own(given);
    if (!is_read && !is_hidden)
        return false;
    if (is_hidden) {
        log_diag(LOG_WARN, "cannot tell whether usher is installed, so only the flags count", diag);
        *diag = (Diag){0};
    } else if (!installed_exists(out) && !has_work_of_its_own(given)) {
        diag_set_fix(diag, "name some with --policy PATH, --pack NAME or --adopt ENGINE, or say "
                           "where usher is installed with --usher-namespace and --name");
        diag_set(diag, NO_SPAN, "no policies were chosen, and none are installed in %.*s",
                 STR_ARG(given->usher_namespace));
        background_fail_to_start(background, diag);
        return false;
    } else if (installed_exists(out) ||
               str_eq(given->usher_namespace, background->options.namespace_name)) {
        set_origin(background, POLICIES_FROM_INSTALLATION);
        return true;
    }
    set_origin(background, POLICIES_FROM_FLAGS);
    return background_read_sources(background, arena, out, diag);
}

// ---- Loading ----

static void free_catalogs(LoadedCatalogs *catalogs) {
    if (catalogs)
        arena_free(&catalogs->arena);
    free(catalogs);
}

void background_free_replaced(ReplacedPolicies replaced) {
    free_catalogs(replaced.catalogs);
    free_files(replaced.files);
}

static void log_catalogs(const InstalledPolicies *loaded) {
    size_t count = policy_set_document_count(loaded->catalog.set) +
                   (loaded->native ? policy_set_document_count(loaded->native->set) : 0);
    LOG(LOG_INFO, "loaded the policies", log_int("count", (int64_t)count),
        log_cstr("mode", loaded->catalog.config.warn_only ? "warn" : "enforce"));
}

// A policy that has come back starts anew if it is missed again.
static void forget_returned_policies(PolicyFollower *sources, const PolicySet *set) {
    for (size_t i = 0; sources->missing_since.len > 0 && i < policy_set_count(set); i++) {
        Value key = value_string(policy_set_at(set, i)->key);
        if (value_exists(map_find(&sources->missing_since, key)))
            map_put(&sources->missing_since, key, value_null());
    }
}

static AdoptedVersionVec adopted_versions(Arena *arena, const PolicySourceVec *sources) {
    AdoptedVersionVec versions = {0};
    for (size_t i = 0; i < sources->len; i++) {
        const PolicySource *source = &sources->items[i];
        if (!source_is_adopted(source->ref))
            continue;
        AdoptedVersion version = {kube_object_ref_copy(arena, source->ref),
                                  adopted_version_hash(source->ref.uid, source->content),
                                  gvk_copy(arena, policy_template_kind(source->content))};
        (void)VEC_PUSH(arena, &versions, version);
    }
    return versions;
}

static bool load_if_changed(Background *background, const InstalledSources *read,
                            ReplacedPolicies *out, Diag *diag) {
    PolicyFollower *sources = &background->sources;
    if (sources->catalogs && sources->files == sources->catalog_files &&
        str_eq(sources->catalogs->digest, read->digest))
        return true;
    LoadedCatalogs *next = malloc(sizeof *next);
    if (!next)
        return diag_no_memory(diag);
    next->arena = arena_make(MAX_POLICY_MEMORY);
    next->digest = str_copy(&next->arena, read->digest);
    next->adopted = adopted_versions(&next->arena, &read->input.sources);
    if (!installed_load(&next->arena, read, &next->policies, diag)) {
        free_catalogs(next);
        return false;
    }
    out->catalogs = sources->catalogs;
    out->files = sources->catalog_files == sources->files ? NULL : sources->catalog_files;
    sources->catalogs = next;
    sources->catalog_files = sources->files;
    forget_returned_policies(sources, next->policies.catalog.set);
    log_catalogs(&next->policies);
    return true;
}

bool background_load_sources(Background *background, Arena *scratch, ReplacedPolicies *out) {
    PolicyFollower *sources = &background->sources;
    InstalledSources read;
    Diag diag = {0};
    bool is_loaded = (sources->origin == POLICIES_UNDECIDED
                          ? find_installation(background, scratch, &read, &diag)
                          : background_read_sources(background, scratch, &read, &diag)) &&
                     load_if_changed(background, &read, out, &diag);
    if (background->is_stopping)
        return true;
    if (!is_loaded) {
        sources->failure = diag;
        report_once(&sources->logged_failure, LOG_ERROR,
                    sources->catalogs ? "cannot read the policies, so no object is written for them"
                                      : "cannot read the policies",
                    &diag);
        return false;
    }
    sources->failure = (Diag){0};
    sources->logged_failure = 0;
    controller_enqueue_after(&background->loader, LOADER_READ, RESYNC_MS);
    return adopted_watch_follow(sources->adopted, &read.engines, &read.adopted) &&
           (sources->origin == POLICIES_FROM_FLAGS || watch_config_maps(background, scratch)) &&
           !adopted_first_needed(&read.adopted.unread);
}

bool background_open_sources(Background *background) {
    PolicyFollower *sources = &background->sources;
    const PolicyFiles *files = &background->given->files;
    sources->missing_arena = arena_make(MAX_MISSING_MEMORY);
    sources->missing_since.arena = &sources->missing_arena;
    sources->file_watch.paths = files->policy_paths;
    sources->adopted = adopted_watch_open(background->client, on_change, background);
    if (!sources->adopted) {
        background->given->report(&(Diag){.message = "out of memory"});
        return false;
    }
    if (!load_files(background))
        return false;
    if (files->policy_paths.len > 0 || files->packs.len > 0)
        set_origin(background, POLICIES_FROM_FLAGS);
    loop_timer_init(kube_client_loop(background->client), &sources->poll_timer, background);
    if (files->policy_paths.len > 0 && file_watch_find_stream(&sources->file_watch).len == 0)
        uv_timer_start(&sources->poll_timer, on_file_poll, FILE_WATCH_MILLIS, 0);
    return true;
}

void background_close_sources(Background *background) {
    PolicyFollower *sources = &background->sources;
    for (size_t i = 0; i < COUNT_OF(sources->informers); i++)
        if (sources->informers[i])
            kube_informer_stop(sources->informers[i]);
    adopted_watch_close(sources->adopted);
    if (sources->files != sources->catalog_files)
        free_files(sources->files);
    background_free_replaced((ReplacedPolicies){sources->catalogs, sources->catalog_files});
    arena_free(&sources->missing_arena);
}
