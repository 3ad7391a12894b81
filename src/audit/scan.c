#include "audit/scan.h"

#include "audit/listing.h"
#include "base/hash.h"
#include "host/clock.h"
#include "policy/redact.h"

// For judging one object and printing the result.
#define OBJECT_MEMORY_LIMIT (1024 * MIB)
#define MAX_TROUBLES_TOLD 8

typedef struct {
    const AuditScan *sweep;
    const AuditHandler *handler;
    AuditFixer repairer;
    Arena scratch;
    uint64_t told[MAX_TROUBLES_TOLD]; // hashes of the troubles of this resource
    size_t told_count;
} AuditScanner;

static bool is_due_for_repair(AuditScanner *sweeper, const ScanObject *work) {
    const ScanTally *plan = sweeper->sweep->plan;
    return plan && scan_result_has(&work->result, SCAN_WOULD_CHANGE) && !work->result.excluded &&
           scan_tally_has(plan, &sweeper->scratch, work->target->name, &work->result);
}

// What stands in the way of one object mostly does so for all of its kind. The message may name
// the object, so troubles are told apart by their fix.
static void tell_trouble(AuditScanner *sweeper, const ScanTarget *target, const Diag *trouble) {
    uint64_t hash = hash_str(str_from(trouble->fix));
    for (size_t i = 0; i < sweeper->told_count; i++)
        if (sweeper->told[i] == hash)
            return;
    if (sweeper->told_count == MAX_TROUBLES_TOLD)
        return;
    sweeper->told[sweeper->told_count++] = hash;
    sweeper->handler->error(sweeper->handler->self, target, trouble);
}

static bool visit(AuditScanner *sweeper, const ScanTarget *target, Value object) {
    const AuditScan *sweep = sweeper->sweep;
    const AuditHandler *handler = sweeper->handler;
    Arena *scratch = &sweeper->scratch;
    arena_reset(scratch);
    audit_cluster_next(sweep->cluster, value_text(object, "metadata.namespace"));
    ScanObject work = {scratch, sweep->cluster, target, request_time(clock_unix_nanos())};
    scan_mutate(&work, object);
    if (is_due_for_repair(sweeper, &work))
        audit_fix(&sweeper->repairer, &work, &object);
    if (!value_exists(object))
        return true;
    if (!sweep->mutations_only)
        scan_validate(&work, object);
    audit_hide_secrets(scratch, object, audit_cluster_secrets(sweep->cluster), &work.result);
    for (size_t i = 0; i < work.troubles.len; i++)
        tell_trouble(sweeper, target, &work.troubles.items[i]);
    if (!scratch->exhausted)
        return handler->result(handler->self, scratch, target, &work.result);
    Diag diag = {0};
    diag_set(&diag, NO_SPAN, "cannot check %.*s '%.*s': the memory limit was reached",
             STR_ARG(target->name), STR_ARG(work.result.name));
    handler->error(handler->self, target, &diag);
    return true;
}

static bool is_over(const AuditScanner *sweeper) {
    return *sweeper->sweep->interrupted || audit_fixer_is_disconnected(&sweeper->repairer);
}

static bool sweep_target(AuditScanner *sweeper, const ScanTarget *target) {
    const AuditScan *sweep = sweeper->sweep;
    const AuditHandler *handler = sweeper->handler;
    AuditListing listing = {sweep->cluster->session,
                            {kube_target_of_kind(target->version, sweep->namespace_name, STR("")),
                             target->label_selector, .page_size = sweep->page_size}};
    sweeper->told_count = 0;
    bool goes_on = true;
    while (goes_on) {
        handler->progress(handler->self, target, listing.given, audit_listing_total(&listing));
        Value object;
        Diag diag = {0};
        if (!audit_listing_next(&listing, &object, &diag)) {
            diag_set(&diag, NO_SPAN, "cannot list %s%.*s: %s", listing.given ? "the rest of " : "",
                     STR_ARG(target->name), diag.message);
            handler->error(handler->self, target, &diag);
            break;
        }
        if (!value_exists(object))
            break;
        goes_on = visit(sweeper, target, object) && !is_over(sweeper);
    }
    audit_listing_free(&listing);
    return goes_on;
}

bool audit_scan(const AuditScan *sweep, const AuditHandler *handler) {
    AuditScanner sweeper = {sweep,
                            handler,
                            {{sweep->patches_per_second}, sweep->interrupted},
                            arena_make(OBJECT_MEMORY_LIMIT)};
    bool is_whole = true;
    for (size_t i = 0; is_whole && i < sweep->scope->targets.len; i++) {
        const ScanTarget *target = &sweep->scope->targets.items[i];
        if (target->mutators || !sweep->mutations_only)
            is_whole = !is_over(&sweeper) && sweep_target(&sweeper, target);
    }
    arena_free(&sweeper.scratch);
    return is_whole;
}
