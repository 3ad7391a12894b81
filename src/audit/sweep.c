#include "audit/sweep.h"

#include "audit/listing.h"
#include "audit/secrets.h"
#include "host/clock.h"

// For judging one object and printing the result.
#define OBJECT_MEMORY_LIMIT (1024 * MIB)

typedef struct {
    const AuditSweep *sweep;
    const AuditHandler *handler;
    AuditRepairer repairer;
    Arena scratch;
    // What keeps one object from being judged mostly keeps all of its kind, so it is said once.
    bool has_told_trouble;
} Sweeper;

static bool is_due_for_repair(Sweeper *sweeper, const AuditCase *work) {
    const AuditTally *plan = sweeper->sweep->plan;
    return plan && audit_result_has(&work->result, AUDIT_WOULD_CHANGE) && !work->result.excluded &&
           audit_tally_has(plan, &sweeper->scratch, work->target->name, &work->result);
}

static void tell_trouble(Sweeper *sweeper, const AuditCase *work) {
    if (!work->trouble.message[0] || sweeper->has_told_trouble)
        return;
    sweeper->has_told_trouble = true;
    Diag diag = work->trouble;
    diag_set(&diag, NO_SPAN, "cannot %s some %.*s: %s",
             audit_result_has(&work->result, AUDIT_UNCHECKED) ? "check" : "fix",
             STR_ARG(work->target->name), diag.message);
    sweeper->handler->error(sweeper->handler->self, work->target, &diag);
}

static bool visit(Sweeper *sweeper, const AuditTarget *target, Value object) {
    const AuditSweep *sweep = sweeper->sweep;
    const AuditHandler *handler = sweeper->handler;
    Arena *scratch = &sweeper->scratch;
    arena_reset(scratch);
    audit_cluster_next(sweep->cluster, value_text(object, "metadata.namespace"));
    AuditCase work = {scratch, sweep->cluster, target, request_time(clock_unix_nanos())};
    audit_mutate(&work, object);
    if (is_due_for_repair(sweeper, &work))
        audit_repair(&sweeper->repairer, &work, &object);
    if (!value_exists(object))
        return true;
    if (!sweep->mutations_only)
        audit_validate(&work, object);
    audit_hide_secrets(scratch, object, audit_cluster_secrets(sweep->cluster), &work.result);
    tell_trouble(sweeper, &work);
    if (!scratch->exhausted)
        return handler->result(handler->self, scratch, target, &work.result);
    Diag diag = {0};
    diag_set(&diag, NO_SPAN, "cannot check %.*s '%.*s': the memory limit was reached",
             STR_ARG(target->name), STR_ARG(work.result.name));
    handler->error(handler->self, target, &diag);
    return true;
}

static bool is_over(const Sweeper *sweeper) {
    return *sweeper->sweep->interrupted || audit_repairer_is_cut_off(&sweeper->repairer);
}

static bool sweep_target(Sweeper *sweeper, const AuditTarget *target) {
    const AuditSweep *sweep = sweeper->sweep;
    const AuditHandler *handler = sweeper->handler;
    AuditListing listing = {sweep->cluster->session,
                            {kube_target_of_kind(target->version, sweep->namespace_name, STR("")),
                             target->label_selector, .page_size = sweep->page_size}};
    sweeper->has_told_trouble = false;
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

bool audit_sweep(const AuditSweep *sweep, const AuditHandler *handler) {
    Sweeper sweeper = {sweep,
                       handler,
                       {sweep->patches_per_second, sweep->interrupted},
                       arena_make(OBJECT_MEMORY_LIMIT)};
    bool is_whole = true;
    for (size_t i = 0; is_whole && i < sweep->scope->targets.len; i++) {
        const AuditTarget *target = &sweep->scope->targets.items[i];
        if (target->mutators || !sweep->mutations_only)
            is_whole = !is_over(&sweeper) && sweep_target(&sweeper, target);
    }
    arena_free(&sweeper.scratch);
    return is_whole;
}
