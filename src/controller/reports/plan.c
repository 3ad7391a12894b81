// Works out which kinds to watch, and which objects a change of the policies concerns.
#include "controller/reports/internal.h"

#include "base/hash.h"
#include "base/printable.h"
#include "host/clock.h"
#include "host/log.h"
#include "source/scan_input.h"

#include <stdlib.h>

#define MAX_PLAN_MEMORY (256 * MIB)
// Lists are paused while this much waits to be evaluated.
#define PAUSE_BYTES MIB

// ---- Watching a kind ----

static bool observe(void *data, KubeObservation what, Value object) {
    AuditedKind *kind = data;
    ScanCache *cache = &kind->reports->cache;
    ScanCacheEntry *entry;
    switch (what) {
    case KUBE_OBSERVED_LIST_START:
        scan_cache_start_sweep(&kind->objects);
        kind->is_listing = true;
        kind->listed_count = 0;
        return true;
    case KUBE_OBSERVED_LIST_END:
        scan_cache_finish_sweep(cache, &kind->objects);
        kind->has_listed = true;
        kind->is_listing = false;
        break;
    case KUBE_OBSERVED_DELETION:
        entry =
            scan_cache_find(cache, &kind->objects, object_namespace(object), object_name(object));
        if (entry)
            scan_cache_remove(cache, entry);
        return true;
    case KUBE_OBSERVED_OBJECT:
        if (!scan_cache_note_object(cache, &kind->objects, object))
            return false;
        // The informer keeps its last error until a list has ended, however well the list goes.
        if (kind->is_listing && ++kind->listed_count > kind->most_listed) {
            kind->most_listed = kind->listed_count;
            kind->failing_since = 0;
        }
        if (cache->held_bytes >= PAUSE_BYTES)
            kube_informer_pause_list(kind->informer, true);
        break;
    }
    reports_wake_scanner(kind->reports);
    return true;
}

// Both sets of policies are served by one watch, so it may filter only what neither matches.
static Str selector_of(const AuditedKind *kind) {
    const ScanTarget *own = kind->targets[REPORTS_SET_OWN];
    const ScanTarget *native = kind->targets[REPORTS_SET_NATIVE];
    if (own && native && !str_eq(own->label_selector, native->label_selector))
        return STR("");
    return (own ? own : native)->label_selector;
}

static bool watch_kind(AuditedKind *kind) {
    Str selector = selector_of(kind);
    if (kind->informer && str_eq(kube_informer_options(kind->informer)->label_selector, selector))
        return true;
    if (kind->informer)
        kube_informer_stop(kind->informer);
    kind->has_listed = kind->is_complete = false;
    kind->reports->is_ready = false;
    KubeInformerOptions options = {.gvk = kind->info.gvk,
                                   .label_selector = selector,
                                   .transform = kube_informer_keep_nothing,
                                   .observe = observe,
                                   .data = kind,
                                   .page_size = REPORTS_PAGE_SIZE};
    KubeSession *session = background_session(kind->reports->background);
    kind->informer = kube_informer_start(kube_session_client(session), &options);
    return kind->informer != NULL;
}

static void free_kind(AuditedKind *kind) {
    if (kind->informer)
        kube_informer_stop(kind->informer);
    linked_list_remove(&kind->link);
    arena_free(&kind->arena);
    buf_free(&kind->fetch_error);
    buf_free(&kind->problem);
    free(kind);
}

void reports_close_kinds(Reports *reports) {
    for (AuditedKind *kind = reports_next_kind(reports, NULL), *next; kind; kind = next) {
        next = reports_next_kind(reports, kind);
        free_kind(kind);
    }
}

static AuditedKind *kind_of_target(Reports *reports, const ScanTarget *target) {
    FOR_EACH_KIND(reports, known) {
        if (gvk_eq(known->info.gvk, target->version->gvk))
            return known;
    }
    AuditedKind *kind = malloc(sizeof *kind);
    if (!kind)
        return NULL;
    *kind = (AuditedKind){.reports = reports,
                          .arena = arena_make(MIB),
                          .info = *target->version,
                          .name = target->name};
    Str *const texts[] = {&kind->info.gvk.group, &kind->info.gvk.version, &kind->info.gvk.kind,
                          &kind->info.resource, &kind->name};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = str_copy(&kind->arena, *texts[i]);
    scan_cache_kind_init(&kind->objects);
    linked_list_init(&kind->link);
    if (kind->arena.exhausted) {
        free_kind(kind);
        return NULL;
    }
    linked_list_append(&reports->kinds, &kind->link);
    return kind;
}

// ---- Fingerprints ----

static void add_members(Arena *arena, const ScanBatch *batch, BoundPolicyVec *out) {
    for (size_t i = 0; i < batch->members.len; i++)
        (void)VEC_PUSH(arena, out, batch->members.items[i]);
}

BoundPolicyVec reports_target_members(Arena *arena, const ScanTarget *target) {
    BoundPolicyVec members = {0};
    if (!target)
        return members;
    add_members(arena, &target->mutators, &members);
    for (size_t i = 0; i < target->validators.len; i++)
        add_members(arena, &target->validators.items[i], &members);
    add_members(arena, &target->pod_validators, &members);
    return members;
}

static uint64_t hash_member(Reports *reports, BoundPolicy bound, Value now) {
    uint64_t hash = hash_combine(value_hash(bound.policy->document.value),
                                 value_hash(bound.binding->document.value));
    for (size_t i = 0; i < bound.binding->exceptions.len; i++) {
        const PolicyException *exception = bound.binding->exceptions.items[i];
        if (policy_exception_has_expired(exception, now))
            continue;
        hash = hash_combine(hash, value_hash(exception->own.document.value));
        Value end = exception->expires_at;
        if (value_exists(end) && end.integer + (end.len > 0) < reports->next_expiry)
            reports->next_expiry = end.integer + (end.len > 0);
    }
    return hash;
}

static uint64_t hash_target(Reports *reports, const ScanTarget *target, ReportsSet which,
                            Value now) {
    Arena scratch = arena_make(MAX_PLAN_MEMORY);
    BoundPolicyVec members = reports_target_members(&scratch, target);
    if (target)
        add_members(&scratch, &target->pod_mutators, &members);
    uint64_t hash = scratch.exhausted ? clock_monotonic_nanos() : 0;
    for (size_t i = 0; i < members.len; i++) {
        BoundPolicy bound = members.items[i];
        Value id = finding_id_of_binding(bound, which == REPORTS_SET_NATIVE,
                                         scan_policy_name(target->shared_names, bound.policy));
        hash = hash_combine(hash, id.uinteger + value_hash(value_find(reports->sources, id)));
        hash = hash_combine(hash, hash_member(reports, bound, now));
    }
    arena_free(&scratch);
    return hash;
}

// What any policy may depend on, and no watch tells of: the config, and params that are in files.
static uint64_t hash_settings(const BackgroundPolicies *policies) {
    uint64_t hash = value_hash(policies->config->data);
    for (size_t i = 0; i < policies->file_objects.len; i++)
        hash = hash_combine(hash, value_hash(policies->file_objects.items[i].value));
    return hash;
}

void reports_check_fingerprints(Reports *reports) {
    Value now = request_time(clock_unix_nanos());
    uint64_t settings = hash_settings(background_policies(reports->background));
    reports->next_expiry = INT64_MAX;
    FOR_EACH_KIND(reports, kind) {
        uint64_t fingerprint = settings;
        for (ReportsSet which = 0; which < REPORTS_SET_COUNT; which++)
            fingerprint =
                hash_combine(fingerprint, hash_target(reports, kind->targets[which], which, now));
        if (fingerprint != kind->fingerprint) {
            kind->retry_at = kind->retry_pause_ms = 0;
            scan_cache_outdate_kind(&kind->objects);
        }
        kind->fingerprint = fingerprint;
    }
}

// ---- Planning ----

const Catalog *reports_catalog(const Reports *reports, ReportsSet which) {
    const BackgroundPolicies *policies = background_policies(reports->background);
    return which == REPORTS_SET_OWN ? policies->catalog : policies->native_catalog;
}

static bool plan_set(Reports *reports, ReportsSet which, Diag *diag) {
    Arena *arena = &reports->plan_arena;
    const BackgroundPolicies *policies = background_policies(reports->background);
    const Catalog *catalog = reports_catalog(reports, which);
    if (!catalog)
        return true;
    ScanPlanInput input = {
        .set = catalog->set, .view = policies->cluster->view, .judges_templates = true};
    return scan_input_describe_cluster(arena, policies->discovery,
                                       which == REPORTS_SET_OWN ? policies->config : NULL, &input,
                                       diag) &&
           scan_plan(arena, &input, &reports->plans[which], diag);
}

static bool has_warn_mode(const Reports *reports, const Policy *policy) {
    for (size_t i = 0; policy->background && i < policy->binding_count; i++)
        if (background_mode(reports->background, (BoundPolicy){policy, &policy->bindings[i]}) !=
            BACKGROUND_ACT)
            return true;
    return false;
}

// The keys of the sources of the binding and of its policy. Empty for policies from flags.
static Str name_sources(Arena *arena, const Catalog *catalog, BoundPolicy bound) {
    StrVec keys = {0};
    str_vec_add_unique(arena, &keys, catalog_source_key(arena, catalog, bound.policy->document));
    str_vec_add_unique(arena, &keys, catalog_source_key(arena, catalog, bound.binding->document));
    return str_join(arena, &keys, ",");
}

static void index_policies(Reports *reports) {
    Arena *arena = &reports->plan_arena;
    MapBuilder all = {.arena = arena}, warning = {.arena = arena}, sources = {.arena = arena};
    for (ReportsSet which = 0; which < REPORTS_SET_COUNT; which++) {
        const Catalog *catalog = reports_catalog(reports, which);
        bool is_native = which == REPORTS_SET_NATIVE;
        for (size_t i = 0; catalog && i < policy_set_count(catalog->set); i++) {
            const Policy *policy = policy_set_at(catalog->set, i);
            Str name = scan_policy_name(reports->plans[which].shared_names, policy);
            Value id = finding_id_of_policy(policy, is_native, name);
            bool is_reported = !policy_report_fields((BoundPolicy){policy}, is_native).is_left_out;
            map_put(&all, id, value_bool(is_reported));
            if (is_reported && !is_native && has_warn_mode(reports, policy))
                map_put(&warning, id, value_int((int64_t)reports_preview_version(policy)));
            for (size_t j = 0; j < policy->binding_count; j++) {
                BoundPolicy bound = {policy, &policy->bindings[j]};
                map_put(&sources, finding_id_of_binding(bound, is_native, name),
                        value_string(name_sources(arena, catalog, bound)));
            }
        }
    }
    reports->policies = map_finish(&all);
    reports->warn_policies = map_finish(&warning);
    reports->sources = map_finish(&sources);
}

// A report about reports would change itself.
static bool is_worth_watching(Reports *reports, const ScanTarget *target, ReportsSet which) {
    BoundPolicyVec members = reports_target_members(&reports->plan_arena, target);
    for (size_t i = 0; !report_kinds_has(target->version->gvk) && i < members.len; i++)
        if (!policy_report_fields(members.items[i], which == REPORTS_SET_NATIVE).is_left_out)
            return true;
    return false;
}

static bool assign_targets(Reports *reports, ReportsSet which) {
    const ScanPlan *plan = &reports->plans[which];
    for (size_t i = 0; i < plan->targets.len; i++) {
        const ScanTarget *target = &plan->targets.items[i];
        if (!is_worth_watching(reports, target, which))
            continue;
        AuditedKind *kind = kind_of_target(reports, target);
        if (!kind)
            return false;
        kind->targets[which] = target;
    }
    return !reports->plan_arena.exhausted;
}

static bool follow_kinds(Reports *reports) {
    if (!assign_targets(reports, REPORTS_SET_OWN) || !assign_targets(reports, REPORTS_SET_NATIVE))
        return false;
    for (AuditedKind *kind = reports_next_kind(reports, NULL), *next; kind; kind = next) {
        next = reports_next_kind(reports, kind);
        if (kind->targets[REPORTS_SET_OWN] || kind->targets[REPORTS_SET_NATIVE]) {
            if (!watch_kind(kind))
                return false;
            continue;
        }
        if (reports->fetching == kind)
            reports_end_fetch(reports);
        background_clear_problem(reports->background, NULL, kind->name);
        scan_cache_remove_kind(&reports->cache, &kind->objects);
        free_kind(kind);
    }
    return true;
}

void reports_plan(Reports *reports) {
    reports->has_plan = false;
    reports->policies = reports->warn_policies = reports->sources = NO_VALUE;
    memset(reports->plans, 0, sizeof reports->plans);
    FOR_EACH_KIND(reports, kind) {
        memset(kind->targets, 0, sizeof kind->targets);
    }
    arena_free(&reports->plan_arena);
    reports->plan_arena = arena_make(MAX_PLAN_MEMORY);
    Diag diag = {0};
    if (plan_set(reports, REPORTS_SET_OWN, &diag) && plan_set(reports, REPORTS_SET_NATIVE, &diag)) {
        index_policies(reports);
        reports_follow_apis(reports);
        reports->has_plan = follow_kinds(reports) || diag_no_memory(&diag);
    }
    if (!reports->has_plan) {
        log_diag(LOG_ERROR, "cannot plan the reports", &diag);
        return;
    }
    reports_check_fingerprints(reports);
    reports_prune_previews(reports);
    reports->generation++;
    reports_note_all(reports);
}
