#include "audit/scan.h"

#include "audit/fix.h"
#include "base/hash.h"
#include "host/clock.h"
#include "k8s/object.h"
#include "offline/templates.h"
#include "scan/rollup.h"
#include "source/scan_input.h"

// For scanning one object and printing its result.
#define OBJECT_MEMORY_LIMIT (1024 * MIB)
#define MAX_ERRORS_PER_RESOURCE 8

typedef struct {
    const AuditScan *scan;
    const AuditHandler *handler;
    AuditFixer fixer;
    Arena scratch;
    uint64_t reported[MAX_ERRORS_PER_RESOURCE]; // hashes of the errors reported for this resource
    size_t reported_count;
    ScanRollup rollup;
    bool has_warned_of_defaults;
} AuditScanner;

// ---- Planning ----

bool audit_scan_plan(Arena *arena, AuditScan *scan, const PolicySet *set, const UsherConfig *config,
                     Diag *diag) {
    ScanPlanInput input = {.set = set,
                           .view = &scan->cluster->view,
                           .namespaced_only = scan->namespace_name.len > 0,
                           .evaluates_excluded = scan->evaluates_excluded,
                           .judges_templates = scan->by_workload,
                           .pod_mutators = scan->pod_mutators};
    return scan_input_describe_cluster(arena, &scan->cluster->discovery, config, &input, diag) &&
           scan_plan(arena, &input, &scan->plan, diag);
}

// ---- Scanning ----

static bool should_fix(AuditScanner *scanner, const ScanObject *current) {
    const ScanTally *approved = scanner->scan->approved;
    return approved && scan_result_has(&current->result, SCAN_WOULD_CHANGE) &&
           !current->result.excluded &&
           scan_tally_find(approved, &scanner->scratch, current->target->name, &current->result);
}

// An error for one object, such as a missing permission, usually repeats for the whole resource.
// The message may name the object, so errors count as the same if they suggest the same fix.
static void report_once(AuditScanner *scanner, const ScanTarget *target, const Diag *error) {
    uint64_t hash = hash_str(str_from(error->fix));
    for (size_t i = 0; i < scanner->reported_count; i++)
        if (scanner->reported[i] == hash)
            return;
    if (scanner->reported_count == MAX_ERRORS_PER_RESOURCE)
        return;
    scanner->reported[scanner->reported_count++] = hash;
    scanner->handler->error(scanner->handler->self, target, error);
}

static void warn_of_defaults(AuditScanner *scanner, const ScanTarget *target,
                             const StrVec *unread) {
    const AuditHandler *handler = scanner->handler;
    if (unread->len == 0 || scanner->has_warned_of_defaults)
        return;
    scanner->has_warned_of_defaults = true;
    Diag diag = {.fix = "get the permissions to list limitranges and priorityclasses, and to get "
                        "serviceaccounts"};
    diag_set(&diag, NO_SPAN, "%.*s", STR_ARG(template_unread_text(&scanner->scratch, unread)));
    if (handler->warning)
        handler->warning(handler->self, &diag);
    else
        handler->error(handler->self, target, &diag);
}

// Frees what the last object used, and runs the mutations.
static ScanObject start_object(AuditScanner *scanner, const ScanTarget *target, Value object) {
    FactCluster *cluster = scanner->scan->cluster;
    arena_reset(&scanner->scratch);
    fact_client_trim(cluster->facts, object_namespace(object));
    ScanObject started = {.arena = &scanner->scratch,
                          .cluster = &cluster->for_scan,
                          .target = target,
                          .time = request_time(clock_unix_nanos())};
    scan_mutate(&started, object);
    return started;
}

static bool scan_object(AuditScanner *scanner, const ScanTarget *target, Value object) {
    const AuditScan *scan = scanner->scan;
    const AuditHandler *handler = scanner->handler;
    Arena *scratch = &scanner->scratch;
    ScanObject current = start_object(scanner, target, object);
    if (should_fix(scanner, &current))
        audit_fix(&scanner->fixer, &current, &object);
    if (!value_exists(object) && !scratch->exhausted)
        return true;
    if (!scan->mutations_only && !scratch->exhausted)
        scan_validate(&current, object);
    scan_result_redact(scratch, &current.result, object, fact_client_secrets(scan->cluster->facts));
    for (size_t i = 0; i < current.errors.len; i++)
        report_once(scanner, target, &current.errors.items[i]);
    warn_of_defaults(scanner, target, &current.unread);
    bool is_left = !scan->by_workload || scan->mutations_only || scratch->exhausted ||
                   scan_rollup_add(&scanner->rollup, scratch, object, &current.result);
    if (!scratch->exhausted)
        return !is_left || handler->result(handler->self, scratch, target, &current.result);
    Diag diag = {0};
    diag_set(&diag, NO_SPAN, "cannot check %.*s '%.*s': the memory limit was reached",
             STR_ARG(target->name), STR_ARG(current.result.name));
    handler->error(handler->self, target, &diag);
    return true;
}

static bool should_stop(const AuditScanner *scanner) {
    return *scanner->scan->interrupted || audit_fixer_is_disconnected(&scanner->fixer);
}

// Posts the objects' questions about images and does not wait for them, so that they are fetched
// side by side while the scan goes through those objects.
static void ask_ahead(AuditScanner *scanner, const ScanTarget *target, const Value *objects,
                      size_t count) {
    const AuditScan *scan = scanner->scan;
    fact_client_limit_image_wait(scan->cluster->facts, 0);
    for (size_t i = 0; i < count && !should_stop(scanner); i++) {
        ScanObject ahead = start_object(scanner, target, objects[i]);
        if (!scan->mutations_only && !ahead.arena->exhausted)
            scan_validate(&ahead, objects[i]);
    }
    fact_client_unlimit_image_wait(scan->cluster->facts);
    fact_client_take_image_delay(scan->cluster->facts);
}

static bool scan_target(AuditScanner *scanner, const ScanTarget *target) {
    const AuditScan *scan = scanner->scan;
    const AuditHandler *handler = scanner->handler;
    KubeListPager pager = {
        .options = {.target = kube_target_of_kind(target->version, scan->namespace_name, STR("")),
                    .label_selector = target->label_selector,
                    .page_size = scan->page_size}};
    scanner->reported_count = 0;
    handler->progress(handler->self, target, 0, 0);
    bool keeps_going = true;
    for (size_t done = 0; keeps_going && !pager.finished;) {
        Value page;
        Diag diag = {0};
        if (!kube_session_next_page(scan->cluster->session, &pager, &page, &diag)) {
            diag_set(&diag, NO_SPAN, "cannot list %s%.*s: %s", done ? "the rest of " : "",
                     STR_ARG(target->name), diag.message);
            if (pager.forbidden && target->is_only_for_templates && handler->skip_templates)
                handler->skip_templates(handler->self, target);
            else
                handler->error(handler->self, target, &diag);
            break;
        }
        bool has_asked_ahead = false;
        for (size_t i = 0; keeps_going && i < value_item_count(page); i++) {
            if (fact_client_take_image_delay(scan->cluster->facts).has_waited && !has_asked_ahead) {
                ask_ahead(scanner, target, page.items + i, page.len - i);
                has_asked_ahead = true;
            }
            keeps_going = scan_object(scanner, target, page.items[i]) && !should_stop(scanner);
            handler->progress(handler->self, target, ++done, pager.count + pager.remaining);
        }
    }
    kube_list_pager_reset(&pager);
    return keeps_going;
}

// What was found before an early end is reported too.
static bool report_other_workloads(AuditScanner *scanner) {
    const AuditHandler *handler = scanner->handler;
    for (ScanResult result; scan_rollup_next_left(&scanner->rollup, &result);) {
        arena_reset(&scanner->scratch);
        if (!handler->result(handler->self, &scanner->scratch, NULL, &result))
            return false;
    }
    if (scan_rollup_has_failed(&scanner->rollup))
        handler->error(
            handler->self, &(ScanTarget){.name = STR("pods")},
            &(Diag){.message = "cannot keep the findings of all pods: the memory limit was reached",
                    .fix = "use --workloads off"});
    return true;
}

bool audit_scan(const AuditScan *scan, const AuditHandler *handler) {
    AuditScanner scanner = {
        .scan = scan,
        .handler = handler,
        .fixer = {scan->cluster->session, {scan->patches_per_second}, scan->interrupted},
        .scratch = arena_make(OBJECT_MEMORY_LIMIT),
    };
    bool is_complete = true;
    for (size_t i = 0; is_complete && i < scan->plan.targets.len; i++) {
        const ScanTarget *target = &scan->plan.targets.items[i];
        if (target->mutators.set || !scan->mutations_only)
            is_complete = !should_stop(&scanner) && scan_target(&scanner, target);
    }
    is_complete &= report_other_workloads(&scanner);
    scan_rollup_free(&scanner.rollup);
    arena_free(&scanner.scratch);
    return is_complete;
}
