// The passes over a whole policy that is loaded.
#include "controller/generate/internal.h"

#include "controller/reports/previews.h"
#include "host/clock.h"
#include "host/log.h"
#include "k8s/object.h"

#define SWEEP_EVERY_MS 3600000 // for the expressions that read the clock
#define MAX_REST_MS 2000       // after a sweep, so that a busy lookup cannot take all the time

// ---- When the policy was written ----

// A policy in a file is as old as the moment at which the controller first loads it.
static bool find_present(GenerateRunner *runner, Arena *arena, Diag *diag) {
    int64_t now = clock_unix_seconds();
    KubeFetched list = kube_session_fetch_list(
        generator_session(runner->generator), arena,
        &(KubeListOptions){.target = kube_target("v1", "namespaces", STR(""), STR("")),
                           .page_size = 1,
                           .limit = 1});
    if (list.fetch.state != KUBE_FETCH_OK) {
        *diag = *list.error;
        return false;
    }
    Value metadata = MAP_OF(arena, FIELD("resourceVersion", value_string(list.resource_version)));
    runner->written =
        (GenerateMoment){now, generate_revision_of(MAP_OF(arena, FIELD("metadata", metadata)))};
    return true;
}

// The controller may list its sources, but need not have the permission to get one.
bool generate_read_source(GenerateRunner *runner, Arena *arena, KubeObjectRef source, Diag *diag) {
    const KindInfo *kind = generate_find_kind(
        runner->generator, gvk_make(source.api_version, source.kind).group, source.kind);
    if (!kind)
        return diag_fail(diag, NO_SPAN, "the cluster does not serve %.*s", STR_ARG(source.kind));
    KubeFetched list = kube_session_fetch_list(
        generator_session(runner->generator), arena,
        &(KubeListOptions){.target = kube_target_of_kind(kind, source.namespace_name, STR("")),
                           .field_selector =
                               str_concat(arena, STR("metadata.name="), source.name)});
    if (list.fetch.state != KUBE_FETCH_OK) {
        *diag = *list.error;
        return false;
    }
    runner->written = generate_written_at(value_at(list.value, 0));
    return value_item_count(list.value) > 0 ||
           diag_fail(diag, NO_SPAN, "its %.*s has been deleted", STR_ARG(source.kind));
}

bool generate_find_when_written(GenerateRunner *runner, Arena *arena, Diag *diag) {
    KubeObjectRef source = background_policy_source(runner->generator->background, runner->policy);
    if (!runner->knows_when_written)
        runner->knows_when_written = source.kind.len
                                         ? generate_read_source(runner, arena, source, diag)
                                         : find_present(runner, arena, diag);
    return runner->knows_when_written ||
           diag_fail(diag, NO_SPAN, "cannot tell when the policy was written: %s", diag->message);
}

// ---- The record ----

static Value cached_list(Arena *arena, const GenerateWatch *watch) {
    const KubeStore *store = kube_informer_store(watch->informer);
    return store ? kube_store_list(store, arena, STR("")) : NO_VALUE;
}

// If objects have the policy's labels already, another controller has run it, at least until the
// last of them was made. What an earlier trigger lacks was deleted by a user, and is to stay so.
void generate_note_earlier_object(const Policy *policy, Value object,
                                  GeneratePolicyRecord *record) {
    int64_t made = generate_seconds_of(value_path(object, "metadata.creationTimestamp"));
    record->first_revision = size_max(record->first_revision, generate_revision_of(object));
    if (!policy->background->synchronizes && made > record->written.seconds)
        record->written = (GenerateMoment){made};
}

static void start_record(const GenerateRunner *runner, Arena *arena, GeneratePolicyRecord *record) {
    record->written = runner->written;
    for (size_t i = 0; i < runner->outputs.len; i++) {
        Value objects = cached_list(arena, runner->outputs.items[i]);
        for (size_t j = 0; j < value_item_count(objects); j++)
            generate_note_earlier_object(runner->policy, objects.items[j], record);
    }
}

static bool is_former_kind_done(const GenerateWatch *watch) {
    if (kube_informer_state(watch->informer) != KUBE_INFORMER_FORBIDDEN)
        return generate_watch_is_current(watch) &&
               kube_store_count(kube_informer_store(watch->informer)) == 0;
    LOG(LOG_WARN,
        "a policy no longer generates a kind, and usher may not list that kind, so any such "
        "objects stay",
        log_str("policy", watch->owner->policy->name), log_str("kind", watch->kind.gvk.kind));
    return true;
}

static Value kinds_to_record(const GenerateRunner *runner, Arena *arena) {
    ListBuilder kinds = {.arena = arena};
    for (size_t i = 0; runner->policy->background->synchronizes && i < runner->outputs.len; i++) {
        const GenerateWatch *watch = runner->outputs.items[i];
        if (watch->is_former && is_former_kind_done(watch))
            continue;
        list_add(&kinds,
                 value_copy(arena,
                            LIST_OF(arena, value_string(watch->kind.gvk.group),
                                    value_string(watch->kind.gvk.kind),
                                    value_string(
                                        kube_informer_options(watch->informer)->namespace_name))));
    }
    return list_finish(&kinds);
}

// The record is saved before any object is written, so that a crash cannot leave objects of which
// the next controller knows nothing. A failure with no message waits for a watch.
static bool prepare(GenerateRunner *runner, Arena *arena, Diag *diag) {
    GeneratePolicyRecord record = generate_read_policy(runner->generator, arena, runner->key);
    if (!generate_watch(runner, record.kinds))
        return diag_no_memory(diag);
    if ((!record.exists && !generate_find_when_written(runner, arena, diag)) ||
        !generate_knows_outputs(runner, diag))
        return false;
    if (!record.exists)
        start_record(runner, arena, &record);
    generate_describe_policy(runner, arena, &record);
    record.kinds = kinds_to_record(runner, arena);
    runner->written = record.written;
    runner->first_revision = record.first_revision;
    return generate_write_policy(runner, arena, &record, diag) &&
           (runner->is_ready || state_store_save(runner->generator->background, diag)) &&
           (generate_watch(runner, record.kinds) || diag_no_memory(diag));
}

// ---- Sweeping ----

// Whether every trigger is cached. If not, *diag may say why.
static bool knows_triggers(const GenerateRunner *runner, Diag *diag) {
    bool knows = runner->unserved.len == 0;
    if (!knows) {
        diag_set(diag, NO_SPAN, "the cluster does not serve its trigger %.*s",
                 STR_ARG(runner->unserved));
        diag_set_fix(diag, "install its CRD, or correct the policy's matchConstraints");
    }
    for (size_t i = 0; i < runner->triggers.len; i++) {
        const GenerateWatch *watch = runner->triggers.items[i];
        Str error = kube_informer_error(watch->informer);
        knows = knows && generate_watch_is_current(watch);
        if (error.len > 0) {
            *diag = (Diag){0};
            diag_set(diag, NO_SPAN, "cannot watch the %.*s that trigger it: %.*s",
                     STR_ARG(watch->kind.resource), STR_ARG(error));
        }
    }
    return knows;
}

// The keys of the cached triggers, and of those that generated objects name.
static Value all_triggers(const GenerateRunner *runner, Arena *arena) {
    MapBuilder keys = {.arena = arena};
    for (size_t i = 0; i < runner->triggers.len; i++) {
        Value triggers = cached_list(arena, runner->triggers.items[i]);
        for (size_t j = 0; j < value_item_count(triggers); j++)
            map_put(&keys, value_string(generate_object_id(arena, triggers.items[j])),
                    value_null());
    }
    for (size_t i = 0; i < runner->outputs.len; i++) {
        Value objects = cached_list(arena, runner->outputs.items[i]);
        for (size_t j = 0; j < value_item_count(objects); j++)
            map_put(&keys, value_field(objects.items[j], CACHED_TRIGGER), value_null());
    }
    return map_finish(&keys);
}

static bool sweep(GenerateRunner *runner, Arena *arena, bool forgets_others) {
    Value keys = all_triggers(runner, arena);
    Str end = str_concat(arena, runner->key, STR("/"));
    if (arena->exhausted)
        return false;
    if (forgets_others)
        generate_forget_triggers(runner, arena, keys);
    for (size_t i = 0; i < value_member_count(keys); i++)
        generate_enqueue(runner, value_str(keys.members[i].key));
    controller_enqueue(&runner->generator->controller, end);
    runner->is_sweeping = true;
    runner->wants_sweep = runner->is_waiting = false;
    runner->sweep_started_at = clock_monotonic_millis();
    return true;
}

static ReconcileResult next_sweep(const Policy *policy) {
    ReconcileResult result = {.requeue_after_ms = SWEEP_EVERY_MS};
    int64_t now_ms = clock_unix_nanos() / NANOS_PER_MILLI;
    for (size_t i = 0; i < policy->bindings->exceptions.len; i++) {
        Value end = policy->bindings->exceptions.items[i]->expires_at;
        if (value_exists(end) && end.integer >= now_ms / 1000)
            result = reconcile_merge(result, reconcile_requeue_at(end.integer + 1, now_ms));
    }
    return result;
}

ReconcileResult generate_reconcile_policy(GenerateRunner *runner, Arena *arena) {
    Diag diag = {0};
    runner->is_ready = prepare(runner, arena, &diag);
    bool knows_all = runner->is_ready && knows_triggers(runner, &diag);
    generate_report(runner, STR("policy"), GENERATE_FAILED, diag.message[0] ? &diag : NULL);
    if (!runner->is_ready)
        return diag.message[0] ? RECONCILE_FAILED : RECONCILE_DONE;
    runner->wants_sweep = true;
    uint64_t now = clock_monotonic_millis();
    if (runner->is_sweeping)
        return RECONCILE_DONE;
    if (now < runner->next_sweep_at)
        return (ReconcileResult){.requeue_after_ms = runner->next_sweep_at - now};
    return sweep(runner, arena, knows_all) ? next_sweep(runner->policy) : RECONCILE_FAILED;
}

ReconcileResult generate_end_sweep(GenerateRunner *runner) {
    uint64_t now = clock_monotonic_millis();
    runner->is_sweeping = false;
    runner->next_sweep_at = now + size_min(now - runner->sweep_started_at, MAX_REST_MS);
    if (runner->wants_sweep)
        generate_enqueue(runner, STR(""));
    else if (runner->is_ready && knows_triggers(runner, &(Diag){0}))
        reports_sweep_previews(runner->generator->background, runner->policy);
    return RECONCILE_DONE;
}
