// Evaluates one object, with the same calls as `usher audit`.
#include "controller/reports/internal.h"

#include "host/clock.h"

#define MAX_OBJECT_MEMORY (256 * MIB)

static void note_read(void *reads, Gvk kind, Str namespace_name, Str name) {
    fact_reads_add(reads, kind, namespace_name, name);
}

static void add_findings(const Reports *reports, const ScanTarget *target, ReportsSet which,
                         Value object, ListBuilder *out) {
    const BackgroundPolicies *policies = background_policies(reports->background);
    ScanObject scan = {.arena = out->arena,
                       .cluster = policies->cluster,
                       .target = target,
                       .time = request_time(clock_unix_nanos())};
    fact_client_trim(policies->facts, object_namespace(object));
    scan_mutate(&scan, object);
    scan_validate(&scan, object);
    bool is_native = which == REPORTS_SET_NATIVE;
    FindingContext context = {.is_native = is_native,
                              .is_enforced = is_native || !policies->config->warn_only,
                              .secrets = fact_client_secrets(policies->facts),
                              .sources = reports->sources,
                              .found_in =
                                  scan.result.workload.kind.len ? scan.result.kind.kind : STR("")};
    if (!out->arena->exhausted)
        findings_add_scan(&scan, object, &context, out);
}

// *reads receives what the policies have read.
static Value find(const Reports *reports, const AuditedKind *kind, Arena *arena, Value object,
                  Value *reads) {
    FactClient *facts = background_policies(reports->background)->facts;
    MapBuilder read = {.arena = arena};
    ListBuilder findings = {.arena = arena};
    fact_client_observe_reads(facts, (FactReadObserver){note_read, &read});
    for (ReportsSet which = 0; which < REPORTS_SET_COUNT; which++)
        if (kind->targets[which])
            add_findings(reports, kind->targets[which], which, object, &findings);
    fact_client_observe_reads(facts, (FactReadObserver){0});
    *reads = fact_reads_finish(&read);
    if (!arena->exhausted)
        return list_finish(&findings);
    arena_reset(arena);
    *reads = NO_VALUE;
    findings = (ListBuilder){.arena = arena};
    reports_add_not_checked(kind, STR("the memory limit was reached"), &findings);
    return list_finish(&findings);
}

static bool has_unchecked(Value findings) {
    for (size_t i = 0; i < value_item_count(findings); i++)
        if (finding_is_not_checked(findings.items[i]))
            return true;
    return false;
}

// No evaluation waits for a registry. So the images of many objects are fetched side by side, and a
// slow registry holds up neither the other objects nor the other reconcilers.
void reports_evaluate(Reports *reports, AuditedKind *kind, Value object) {
    FactClient *facts = background_policies(reports->background)->facts;
    fact_client_limit_image_wait(facts, 0);
    fact_client_take_image_delay(facts);
    Arena arena = arena_make(MAX_OBJECT_MEMORY);
    uint64_t read_at = reports->fact_changes.sequence;
    Value reads, findings = find(reports, kind, &arena, object, &reads);
    Value subject = policy_report_subject(&arena, object);
    findings = policy_report_split_messages(&arena, findings);
    reports->evaluations++;
    // The evaluation may have blocked, and the watch may meanwhile have changed or removed the
    // entry.
    ScanCacheEntry *entry = scan_cache_find(&reports->cache, &kind->objects,
                                            object_namespace(object), object_name(object));
    bool is_waiting = fact_client_take_image_delay(facts).lacks_answer;
    if (entry && is_waiting && entry->state == SCAN_CACHE_CURRENT)
        scan_cache_set_state(entry, SCAN_CACHE_WAITING);
    // With no earlier findings, an object that waits counts as not checked for now, because no
    // report at all is written until every object has findings.
    if (entry && !(is_waiting && value_exists(entry->findings))) {
        bool is_stored = !arena.exhausted &&
                         scan_cache_set_findings(&reports->cache, entry, subject, findings, reads);
        entry->read_at = read_at;
        if (entry->state == SCAN_CACHE_CURRENT && (!is_stored || has_unchecked(findings)))
            scan_cache_set_state(entry, SCAN_CACHE_UNCHECKED);
    }
    arena_free(&arena);
}
