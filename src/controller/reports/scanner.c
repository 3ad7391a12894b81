// Keeps the findings up to date. Each pass does a little of what is waiting: it evaluates objects
// that the watches have delivered, or else fetches a page of those that are outdated.
#include "controller/reports/internal.h"

#include "host/clock.h"
#include "host/heap.h"
#include "host/log.h"

#include <stdlib.h>

#define PASS_MS 100
#define IDLE_PASS_INTERVAL_MS 500
// Changes of facts are gathered for this long. After a costly round of evaluations the pause is
// twice as long as that round, so facts that never stop changing cannot keep the API server busy.
#define SHORTEST_FACT_PAUSE_MS 500
#define LONGEST_FACT_PAUSE_MS 30000
#define FIRST_RETRY_MS 2000
#define LONGEST_RETRY_MS 600000
// An object that waits for a registry has to be fetched again for each attempt.
#define FIRST_RESUME_MS 250
#define LONGEST_RESUME_MS 8000
// A policy may read the time, and a schema may change, and no watch tells of either.
#define RESCAN_INTERVAL_MS 3600000

void reports_wake_scanner(Reports *reports) {
    controller_enqueue(&reports->scanner, STR("objects"));
}

// ---- Finding what is outdated ----

static void outdate_readers(const FactChanges *changes, ScanCacheNamespace *space) {
    for (ListLink *link = space->entries.next; link != &space->entries; link = link->next) {
        ScanCacheEntry *entry = SCAN_CACHE_ENTRY(link, in_namespace);
        if ((entry->state == SCAN_CACHE_CURRENT || entry->state == SCAN_CACHE_UNCHECKED) &&
            fact_changes_affect(changes, entry->reads, entry->read_at))
            scan_cache_set_state(entry, SCAN_CACHE_OUTDATED);
    }
}

static void apply_fact_changes(Reports *reports, uint64_t now) {
    if (fact_changes_is_empty(&reports->fact_changes) || reports->busy_since ||
        now < reports->next_fact_check_at)
        return;
    ListLink *namespaces = &reports->cache.namespaces;
    for (ListLink *link = namespaces->next; link != namespaces; link = link->next)
        outdate_readers(&reports->fact_changes, LINKED_LIST_ITEM(link, ScanCacheNamespace, link));
    fact_changes_clear(&reports->fact_changes);
    reports->busy_since = now;
}

static void end_fact_round(Reports *reports, uint64_t now) {
    if (!reports->busy_since)
        return;
    uint64_t pause = size_min(2 * (now - reports->busy_since), LONGEST_FACT_PAUSE_MS);
    reports->next_fact_check_at = now + size_max(pause, SHORTEST_FACT_PAUSE_MS);
    reports->busy_since = 0;
}

static void retry_failures(AuditedKind *kind, uint64_t now) {
    ScanCacheKind *objects = &kind->objects;
    if (objects->counts[SCAN_CACHE_CURRENT] == scan_cache_count(objects)) {
        kind->retry_at = kind->retry_pause_ms = 0;
        buf_clear(&kind->fetch_error);
    } else if (kind->retry_at && now >= kind->retry_at) {
        kind->retry_at = 0;
        scan_cache_move_all(objects, SCAN_CACHE_UNCHECKED, SCAN_CACHE_OUTDATED);
        scan_cache_move_all(objects, SCAN_CACHE_MISSED, SCAN_CACHE_OUTDATED);
    } else if (!kind->retry_at &&
               objects->counts[SCAN_CACHE_UNCHECKED] + objects->counts[SCAN_CACHE_MISSED] > 0) {
        kind->retry_pause_ms =
            size_min(size_max(kind->retry_pause_ms * 2, FIRST_RETRY_MS), LONGEST_RETRY_MS);
        kind->retry_at = now + kind->retry_pause_ms;
    }
}

static void resume_waiting(AuditedKind *kind, uint64_t now) {
    ScanCacheKind *objects = &kind->objects;
    const size_t *counts = objects->counts;
    if (counts[SCAN_CACHE_WAITING] == 0) {
        kind->resume_at = 0;
        if (counts[SCAN_CACHE_OUTDATED] + counts[SCAN_CACHE_FETCHING] == 0)
            kind->resume_pause_ms = 0;
    } else if (!kind->resume_at) {
        kind->resume_pause_ms =
            size_min(size_max(kind->resume_pause_ms * 2, FIRST_RESUME_MS), LONGEST_RESUME_MS);
        kind->resume_at = now + kind->resume_pause_ms;
    } else if (now >= kind->resume_at) {
        kind->resume_at = 0;
        scan_cache_move_all(objects, SCAN_CACHE_WAITING, SCAN_CACHE_OUTDATED);
    }
}

static void find_outdated(Reports *reports, uint64_t now) {
    if (clock_unix_seconds() >= reports->next_expiry)
        reports_check_fingerprints(reports);
    apply_fact_changes(reports, now);
    bool is_rescan_due = now >= reports->next_rescan_at;
    if (is_rescan_due)
        reports->next_rescan_at = now + RESCAN_INTERVAL_MS;
    FOR_EACH_KIND(reports, kind) {
        retry_failures(kind, now);
        resume_waiting(kind, now);
        if (is_rescan_due)
            scan_cache_outdate_kind(&kind->objects);
    }
}

// ---- Evaluating ----

// The kinds take turns, so that a busy one keeps no other waiting.
static bool evaluate_one_of_each_kind(Reports *reports) {
    bool has_evaluated = false;
    FOR_EACH_KIND(reports, kind) {
        ScanCacheEntry *entry = scan_cache_first(&kind->objects, SCAN_CACHE_HELD);
        if (!entry)
            continue;
        Value *object = scan_cache_take_object(&reports->cache, entry);
        reports_evaluate(reports, kind, *object);
        free(object);
        has_evaluated = true;
    }
    return has_evaluated;
}

static void check_readiness(Reports *reports) {
    bool is_ready = true;
    size_t count = 0;
    FOR_EACH_KIND(reports, kind) {
        if (!kind->is_complete && kind->has_listed && kind->objects.unevaluated_count == 0) {
            kind->is_complete = true;
            reports->generation++;
        }
        reports_check_kind(reports, kind);
        is_ready &= kind->is_complete || kind->problem.len > 0;
        count += scan_cache_count(&kind->objects);
    }
    bool was_ready = reports->is_ready;
    reports->is_ready = is_ready;
    if (!is_ready || was_ready)
        return;
    heap_trim();
    LOG(LOG_INFO, "the objects to report on are known", log_int("objects", (int64_t)count));
    reports_note_all(reports);
}

static ReconcileResult reconcile(void *data, Str key) {
    (void)key;
    Reports *reports = data;
    if (!reports->has_plan)
        reports_plan(reports);
    if (!reports->has_plan)
        return RECONCILE_FAILED;
    find_outdated(reports, controller_now(&reports->scanner));
    uint64_t deadline = clock_monotonic_millis() + PASS_MS;
    bool has_held;
    do
        has_held = evaluate_one_of_each_kind(reports);
    while (has_held && clock_monotonic_millis() < deadline);
    if (!has_held) {
        FOR_EACH_KIND(reports, kind) {
            kube_informer_pause_list(kind->informer, false);
        }
    }
    bool has_fetched = reports_fetch_page(reports);
    if (!has_fetched)
        end_fact_round(reports, controller_now(&reports->scanner));
    check_readiness(reports);
    return has_held || has_fetched ? RECONCILE_REQUEUE : RECONCILE_DONE;
}

bool reports_open_scanner(Reports *reports) {
    static const ControllerOptions options = {.reconcile = reconcile,
                                              .first_backoff_ms = FIRST_RETRY_MS,
                                              .max_backoff_ms = LONGEST_RETRY_MS,
                                              .resync_ms = IDLE_PASS_INTERVAL_MS};
    return background_open_controller(reports->background, &reports->scanner, &options, reports);
}
