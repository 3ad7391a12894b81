// The watches of triggers and of generated objects. Neither keeps more than a few KB of an object,
// so that thousands of copies of a large Secret take little memory.
#include "controller/generate/internal.h"

#include "data/value_compact.h"
#include "data/value_digest.h"
#include "host/log.h"
#include "k8s/object.h"
#include "policy/dialect/dialect.h"
#include "scan/generate/merge.h"

#include <stdlib.h>

#define PAGE_SIZE 50
#define MAX_WHOLE_TRIGGER (4 * KIB) // a larger one is read from the API server when it is needed
#define DIGEST_DIGITS 24
#define MAX_MEMORY (256 * MIB)

Str generate_digest(Arena *arena, Value object) {
    return value_digest(arena, generate_content(arena, object), DIGEST_DIGITS);
}

static MapBuilder start_cached(Arena *arena, Value object) {
    static const char *const kept[] = {"name",
                                       "namespace",
                                       "uid",
                                       "resourceVersion",
                                       "generation",
                                       "creationTimestamp",
                                       "deletionTimestamp"};
    MapBuilder metadata = {.arena = arena}, cached = {.arena = arena};
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        map_set(&metadata, kept[i], value_field(value_field(object, "metadata"), kept[i]));
    map_set(&cached, "apiVersion", value_field(object, "apiVersion"));
    map_set(&cached, "kind", value_field(object, "kind"));
    map_set(&cached, "metadata", map_finish(&metadata));
    return cached;
}

static bool has_watch(const GenerateWatchVec *watches, const GenerateWatch *watch) {
    for (size_t i = 0; i < watches->len; i++)
        if (watches->items[i] == watch)
            return true;
    return false;
}

static Value get_by_key(const GenerateWatch *watch, Str key) {
    Str namespace_name, name;
    const KubeStore *store = kube_informer_store(watch->informer);
    if (!store)
        return NO_VALUE;
    return str_cut(key, '/', &namespace_name, &name) ? kube_store_get(store, namespace_name, name)
                                                     : kube_store_get(store, STR(""), key);
}

// ---- Triggers ----

static Value keep_trigger(void *data, Arena *arena, Value object) {
    const GenerateWatch *watch = data;
    Value writes = value_path(object, "metadata.managedFields");
    ListBuilder times = {.arena = arena};
    for (size_t i = 0; i < value_item_count(writes); i++)
        if (value_text(writes.items[i], "subresource").len == 0)
            list_add(&times, MAP_OF(arena, FIELD("time", value_field(writes.items[i], "time"))));
    Value whole = value_with_path(arena, object, "metadata.managedFields", list_finish(&times));
    if (selector_matches(watch->selector, object_labels(object)) &&
        value_compact_size(whole) <= MAX_WHOLE_TRIGGER)
        return whole;
    MapBuilder cached = start_cached(arena, object);
    map_set(&cached, CACHED_IS_PARTIAL, value_bool(true));
    return value_with_path(
        arena,
        value_with_path(arena, map_finish(&cached), "metadata.labels", object_labels(object)),
        "metadata.managedFields", list_finish(&times));
}

static void on_trigger_change(void *data, Str key) {
    GenerateWatch *watch = data;
    GenerateTrigger trigger = {watch->kind.gvk.group, watch->kind.gvk.kind};
    if (!str_cut(key, '/', &trigger.namespace_name, &trigger.name))
        trigger = (GenerateTrigger){trigger.group, trigger.kind, .name = key};
    Arena scratch = arena_make(MAX_MEMORY);
    Str trigger_key = key.len ? generate_trigger_key(&scratch, trigger) : STR("");
    FOR_EACH_RUNNER(runner, watch->generator) {
        if (has_watch(&runner->triggers, watch))
            generate_enqueue(runner, trigger_key);
    }
    arena_free(&scratch);
}

// ---- Generated objects ----

Value generate_cache_object(Arena *arena, const GeneratedLabels *labels, Value object) {
    GenerateTrigger trigger = generate_labelled_trigger(arena, labels, object);
    MapBuilder cached = start_cached(arena, object);
    map_set(&cached, CACHED_TRIGGER, value_string(generate_trigger_key(arena, trigger)));
    map_set(&cached, CACHED_TRIGGER_UID, value_field(object_labels(object), labels->trigger_uid));
    map_set(&cached, CACHED_SOURCE_UID, value_field(object_labels(object), labels->source_uid));
    map_set(&cached, CACHED_DIGEST, value_string(generate_digest(arena, object)));
    map_set(&cached, CACHED_IS_OWN,
            value_bool(value_exists(generate_own_fields(arena, labels, object))));
    return map_finish(&cached);
}

static Value keep_output(void *data, Arena *arena, Value object) {
    return generate_cache_object(arena, ((const GenerateWatch *)data)->owner->owner.labels, object);
}

static Str object_key(Arena *arena, Value object) {
    Str namespace_name = object_namespace(object);
    return str_format(arena, "%.*s%s%.*s", STR_ARG(namespace_name), namespace_name.len ? "/" : "",
                      STR_ARG(object_name(object)));
}

// An object that is missing here is read from the API server if it is desired, and is never
// deleted.
static void add_to_index(GenerateWatch *watch, Arena *arena, Value cached) {
    Value entry =
        MAP_OF(arena, FIELD("metadata",
                            MAP_OF(arena, FIELD("namespace", value_field(cached, CACHED_TRIGGER)),
                                   FIELD("name", value_string(object_key(arena, cached))))));
    if (arena->exhausted || !watch->by_trigger || !kube_store_put(watch->by_trigger, entry))
        LOG(LOG_ERROR, "cannot keep track of a generated object, since memory has run out",
            log_str("name", object_name(cached)));
}

static void rebuild_index(GenerateWatch *watch, Arena *arena) {
    const KubeStore *store = kube_informer_store(watch->informer);
    Value all = store ? kube_store_list(store, arena, STR("")) : NO_VALUE;
    if (watch->by_trigger)
        kube_store_free(watch->by_trigger);
    watch->by_trigger = kube_store_new(NULL);
    for (size_t i = 0; i < value_item_count(all); i++)
        add_to_index(watch, arena, all.items[i]);
}

// The informer's store still has the object as it was, when its labels may have named another
// trigger.
static bool observe_output(void *data, KubeObservation what, Value object) {
    GenerateWatch *watch = data;
    if (what == KUBE_OBSERVED_LIST_START || what == KUBE_OBSERVED_LIST_END)
        watch->is_listing = what == KUBE_OBSERVED_LIST_START;
    if (watch->is_listing || !value_exists(object) || !watch->by_trigger)
        return true;
    Arena scratch = arena_make(MAX_MEMORY);
    Str key = object_key(&scratch, object);
    Str trigger = value_text(get_by_key(watch, key), CACHED_TRIGGER);
    if (trigger.len > 0) {
        kube_store_remove(watch->by_trigger, trigger, key);
        generate_enqueue(watch->owner, trigger);
    }
    if (what == KUBE_OBSERVED_DELETION && watch->owner->is_waiting)
        generate_enqueue(watch->owner, STR(""));
    arena_free(&scratch);
    return true;
}

static void on_output_change(void *data, Str key) {
    GenerateWatch *watch = data;
    Arena scratch = arena_make(MAX_MEMORY);
    Value cached = key.len ? get_by_key(watch, key) : NO_VALUE;
    if (key.len == 0)
        rebuild_index(watch, &scratch);
    else if (value_exists(cached))
        add_to_index(watch, &scratch, cached);
    if (key.len == 0 || value_exists(cached))
        generate_enqueue(watch->owner, value_text(cached, CACHED_TRIGGER));
    arena_free(&scratch);
}

MapBuilder generate_cached_objects(const GenerateRunner *runner, Arena *arena, Str trigger) {
    MapBuilder objects = {.arena = arena};
    for (size_t i = 0; i < runner->outputs.len; i++) {
        const GenerateWatch *watch = runner->outputs.items[i];
        Value entries =
            watch->by_trigger ? kube_store_list(watch->by_trigger, arena, trigger) : NO_VALUE;
        for (size_t j = 0; j < value_item_count(entries); j++) {
            Value cached = get_by_key(watch, object_name(entries.items[j]));
            if (str_eq(value_text(cached, CACHED_TRIGGER), trigger))
                map_put(&objects, value_string(generate_object_id(arena, cached)),
                        value_copy(arena, cached));
        }
    }
    return objects;
}

// ---- The state of the watches ----

bool generate_watch_is_current(const GenerateWatch *watch) {
    return kube_informer_state(watch->informer) == KUBE_INFORMER_CURRENT &&
           kube_informer_store(watch->informer);
}

bool generate_knows_outputs(const GenerateRunner *runner, Diag *diag) {
    for (size_t i = 0; i < runner->outputs.len; i++) {
        const GenerateWatch *watch = runner->outputs.items[i];
        KubeInformerState state = kube_informer_state(watch->informer);
        if (generate_watch_is_current(watch) || state == KUBE_INFORMER_NOT_SERVED ||
            (runner->policy && watch->is_former && state == KUBE_INFORMER_FORBIDDEN))
            continue;
        Str error = kube_informer_error(watch->informer);
        if (error.len > 0)
            diag_set(diag, NO_SPAN, "cannot watch the generated %.*s: %.*s",
                     STR_ARG(watch->kind.resource), STR_ARG(error));
        return false;
    }
    return true;
}

// ---- Starting and stopping ----

static void release(GenerateWatch *watch) {
    if (--watch->users > 0)
        return;
    if (watch->informer)
        kube_informer_stop(watch->informer);
    if (watch->by_trigger)
        kube_store_free(watch->by_trigger);
    linked_list_remove(&watch->link);
    arena_free(&watch->arena);
    free(watch);
}

static GenerateWatch *start_watch(const GenerateWatch *wanted, KubeInformerOptions options) {
    GenerateWatch *watch = calloc(1, sizeof *watch);
    if (!watch)
        return NULL;
    *watch = *wanted;
    watch->arena = arena_make(MAX_MEMORY);
    watch->users = 1;
    watch->selector = value_copy(&watch->arena, wanted->selector);
    watch->kind = kind_info_copy(&watch->arena, wanted->kind);
    watch->selector_text = str_copy(&watch->arena, wanted->selector_text);
    linked_list_init(&watch->link);
    linked_list_append(&watch->generator->watches, &watch->link);
    options.gvk = watch->kind.gvk;
    options.keeps_managed_fields = options.is_always_checked = true;
    options.page_size = PAGE_SIZE;
    options.data = watch;
    KubeClient *client = kube_session_client(background_session(watch->generator->background));
    if (!watch->arena.exhausted && (watch->informer = kube_informer_start(client, &options)))
        return watch;
    release(watch);
    return NULL;
}

static GenerateWatch *acquire(const GenerateWatch *wanted, const KubeInformerOptions *options) {
    ListLink *watches = &wanted->generator->watches;
    for (ListLink *link = watches->next; link != watches; link = link->next) {
        GenerateWatch *watch = LINKED_LIST_ITEM(link, GenerateWatch, link);
        const KubeInformerOptions *has = kube_informer_options(watch->informer);
        if (watch->owner == wanted->owner && gvk_eq(watch->kind.gvk, wanted->kind.gvk) &&
            str_eq(watch->selector_text, wanted->selector_text) &&
            str_eq(has->namespace_name, options->namespace_name) &&
            str_eq(has->label_selector, options->label_selector)) {
            watch->users++;
            watch->is_former = wanted->is_former;
            return watch;
        }
    }
    return start_watch(wanted, *options);
}

// One version of a resource is enough.
static bool is_covered(const GenerateWatchVec *watches, const KindInfo *kind, Str namespace_name) {
    for (size_t i = 0; i < watches->len; i++) {
        const GenerateWatch *watch = watches->items[i];
        Str watched = kube_informer_options(watch->informer)->namespace_name;
        if (str_eq(watch->kind.gvk.group, kind->gvk.group) &&
            str_eq(watch->kind.resource, kind->resource) &&
            (watched.len == 0 || str_eq(watched, namespace_name)))
            return true;
    }
    return false;
}

static bool add_watch(GenerateRunner *runner, GenerateWatchVec *watches,
                      const GenerateWatch *wanted, KubeInformerOptions options) {
    if (!wanted->kind.namespaced)
        options.namespace_name = STR("");
    if (is_covered(watches, &wanted->kind, options.namespace_name))
        return true;
    GenerateWatch *watch = acquire(wanted, &options);
    if (watch && VEC_PUSH(&runner->watch_arena, watches, watch))
        return true;
    if (watch)
        release(watch);
    return false;
}

static bool watch_output(GenerateRunner *runner, const KindInfo *kind, Str namespace_name,
                         bool is_former) {
    return add_watch(
        runner, &runner->outputs,
        &(GenerateWatch){
            .generator = runner->generator, .kind = *kind, .owner = runner, .is_former = is_former},
        (KubeInformerOptions){.namespace_name = namespace_name,
                              .label_selector =
                                  generate_owner_selector(&runner->watch_arena, runner->owner),
                              .on_change = on_output_change,
                              .transform = keep_output,
                              .observe = observe_output});
}

// A policy that does not synchronize must tell a trigger that has lost a label from one that is
// gone, because it remembers what it made for the first.
static bool watch_trigger(GenerateRunner *runner, const KindInfo *kind) {
    Value selector = runner->policy->match.object_selector;
    Str text = served_selector(&runner->watch_arena, &runner->policy->match);
    bool synchronizes = runner->policy->background->synchronizes;
    return add_watch(runner, &runner->triggers,
                     &(GenerateWatch){.generator = runner->generator,
                                      .kind = *kind,
                                      .selector = selector,
                                      .selector_text = text},
                     (KubeInformerOptions){.namespace_name = runner->namespace_name,
                                           .label_selector = synchronizes ? text : STR(""),
                                           .on_change = on_trigger_change,
                                           .transform = keep_trigger});
}

ServedKindVec generate_served_kinds(const GenerateRunner *runner, Arena *arena,
                                    const UsherConfig *config, PolicyAccessRole role) {
    const KubeDiscovery *discovery = generator_discovery(runner->generator);
    ServedKindVec kinds = served_kinds(arena, discovery, config, runner->policy, role);
    size_t kept = 0;
    for (size_t i = 0; i < kinds.len; i++) {
        const KindInfo *kind = &kinds.items[i].kind;
        const KubeResource *resource = kube_discovery_kind(discovery, kind->gvk);
        if (resource && kube_resource_has_verb(resource, "watch") &&
            !left_alone_reason(runner->input.left_alone, kind, STR(""), STR("")))
            kinds.items[kept++] = kinds.items[i];
    }
    kinds.len = kept;
    return kinds;
}

// A rule stands for every combination of its groups, versions and resources, most of which need not
// exist. So it is enough that each resource is served in one of them.
Str generate_find_unserved(const GenerateRunner *runner, Arena *arena) {
    const KubeDiscovery *discovery = generator_discovery(runner->generator);
    const PolicyAccessVec *accesses = &runner->policy->background->accesses;
    MapBuilder served = {.arena = arena};
    for (size_t i = 0; i < accesses->len; i++) {
        const PolicyAccess *access = &accesses->items[i];
        for (size_t j = 0; access->role == ACCESS_TRIGGER && j < discovery->resources.len; j++) {
            const KindInfo *kind = &discovery->resources.items[j].info;
            if (!policy_access_has_kind(access, kind))
                continue;
            // An access names a kind, a resource or "*".
            map_put(&served, value_string(kind->gvk.kind), value_null());
            map_put(&served, value_string(kind->resource), value_null());
            map_put(&served, value_string(access->gvk.kind), value_null());
        }
    }
    for (size_t i = 0; i < accesses->len; i++) {
        Gvk gvk = accesses->items[i].gvk;
        if (accesses->items[i].role == ACCESS_TRIGGER &&
            !value_exists(map_find(&served, value_string(gvk.kind))))
            return str_format(arena, "%.*s %.*s", STR_ARG(gvk_api_version(arena, gvk)),
                              STR_ARG(gvk.kind));
    }
    return STR("");
}

// The watches of all namespaces come first, since they cover the others.
static bool watch_policy(GenerateRunner *runner) {
    Arena *arena = &runner->watch_arena;
    const UsherConfig *config = background_policies(runner->generator->background)->config;
    ServedKindVec triggers = generate_served_kinds(runner, arena, config, ACCESS_TRIGGER);
    ServedKindVec outputs = generate_served_kinds(runner, arena, config, ACCESS_GENERATED);
    runner->unserved = generate_find_unserved(runner, arena);
    for (size_t i = 0; i < triggers.len; i++)
        if (!watch_trigger(runner, &triggers.items[i].kind))
            return false;
    for (size_t i = 0; i < 2 * outputs.len; i++) {
        const ServedKind *output = &outputs.items[i % outputs.len];
        if ((output->namespace_name.len == 0) == (i < outputs.len) &&
            !watch_output(runner, &output->kind, output->namespace_name, false))
            return false;
    }
    return true;
}

const KindInfo *generate_find_kind(const Generator *generator, Str group, Str kind) {
    const KubeDiscovery *discovery = generator_discovery(generator);
    for (size_t i = 0; i < discovery->resources.len; i++) {
        const KindInfo *info = &discovery->resources.items[i].info;
        if (str_eq(info->gvk.kind, kind) && str_eq(info->gvk.group, group))
            return info;
    }
    return NULL;
}

bool generate_watch(GenerateRunner *runner, Value former_kinds) {
    Arena old_arena = runner->watch_arena;
    GenerateWatchVec old[] = {runner->triggers, runner->outputs};
    runner->watch_arena = arena_make(MAX_MEMORY);
    runner->triggers = runner->outputs = (GenerateWatchVec){0};
    runner->unserved = STR("");
    bool has_room = !runner->policy || watch_policy(runner);
    for (size_t i = 0; has_room && i < value_item_count(former_kinds); i++) {
        Value row = former_kinds.items[i];
        const KindInfo *kind = generate_find_kind(runner->generator, value_str(value_at(row, 0)),
                                                  value_str(value_at(row, 1)));
        has_room = !kind || watch_output(runner, kind, value_str(value_at(row, 2)), true);
    }
    for (size_t i = 0; i < COUNT_OF(old); i++)
        for (size_t j = 0; j < old[i].len; j++)
            release(old[i].items[j]);
    arena_free(&old_arena);
    return has_room && !runner->watch_arena.exhausted;
}
