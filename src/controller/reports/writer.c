// Brings the report of one namespace up to date. The key is the namespace's name, and the empty key
// stands for the cluster's report.
//
// A report is built from the cache and compared with the hash that the watch has. Only if they
// differ is the stored report read, to take over its timestamps and to compare again. So neither a
// restart nor a watch that lags leads to a second write of the same content.
#include "controller/reports/internal.h"

#include "base/hash.h"
#include "host/clock.h"
#include "host/log.h"
#include "kube/permissions.h"
#include "source/well_known.h"

// Changes are gathered for this long before a report is built.
#define GATHER_MS 500
// A report waits this long for its objects to be evaluated again, so that one change of a policy is
// one write. The second limit lets a failed evaluation be tried again before it is reported.
#define MAX_WAIT_FOR_OUTDATED_MS 30000
#define MAX_WAIT_FOR_UNCHECKED_MS 4000
// After an outage the watches and the policies come back one by one, each within this time. Until
// then a report would say that they cannot be read. Such a wait has the first limit above.
#define RECOVERY_MS 6000
// etcd keeps every version of an object until it is compacted, so the bytes written are limited:
// for one report, and for all reports together after a burst.
#define REPORT_BYTES_PER_SECOND (64 * KIB)
#define TOTAL_BYTES_PER_SECOND (256 * KIB)
#define BURST_BYTES (32 * MIB)
#define BURST_MS (BURST_BYTES / TOTAL_BYTES_PER_SECOND * 1000)

typedef struct {
    Reports *reports;
    Arena *arena;
    ScanCacheNamespace *space;
    const ReportKind *kind;
} ReportPass;

// ---- When to write ----

void reports_note_change(void *reports, ScanCacheNamespace *space) {
    Controller *writer = &((Reports *)reports)->writer;
    if (space->changed_at)
        return;
    space->changed_at = controller_now(writer);
    controller_enqueue(writer, space->name);
}

void reports_note_namespace(Reports *reports, Str name) {
    ScanCacheNamespace *space = scan_cache_namespace(&reports->cache, name);
    if (space)
        reports_note_change(reports, space);
    else
        controller_enqueue(&reports->writer, name);
}

void reports_note_all(Reports *reports) {
    reports_note_namespace(reports, STR(""));
    ListLink *namespaces = &reports->cache.namespaces;
    for (ListLink *link = namespaces->next; link != namespaces; link = link->next) {
        ScanCacheNamespace *space = LINKED_LIST_ITEM(link, ScanCacheNamespace, link);
        reports_note_change(reports, space);
        controller_enqueue(&reports->writer, space->name);
    }
}

static uint64_t longest_wait_ms(const ScanCacheNamespace *space) {
    uint64_t wait = 0;
    for (ListLink *link = space->entries.next; link != &space->entries; link = link->next) {
        ScanCacheState state = SCAN_CACHE_ENTRY(link, in_namespace)->state;
        if (state == SCAN_CACHE_OUTDATED || state == SCAN_CACHE_FETCHING ||
            state == SCAN_CACHE_WAITING)
            return MAX_WAIT_FOR_OUTDATED_MS;
        if (state == SCAN_CACHE_UNCHECKED || state == SCAN_CACHE_MISSED)
            wait = MAX_WAIT_FOR_UNCHECKED_MS;
    }
    return wait;
}

// 0 if the report may be written now.
static uint64_t pause_before_writing(const Reports *reports, const ScanCacheNamespace *space) {
    uint64_t now = controller_now(&reports->writer);
    uint64_t due_at = size_max(space->changed_at + GATHER_MS, space->next_write_at);
    if (reports->budget_spent_at > BURST_MS)
        due_at = size_max(due_at, reports->budget_spent_at - BURST_MS);
    if (now < due_at)
        return due_at - now;
    KubeClient *client = kube_session_client(background_session(reports->background));
    uint64_t down_at = kube_client_unreachable_at(client);
    bool is_recovering = down_at && now < down_at + RECOVERY_MS;
    uint64_t wait = is_recovering ? MAX_WAIT_FOR_OUTDATED_MS : longest_wait_ms(space);
    return now < space->changed_at + wait ? GATHER_MS : 0;
}

static void charge(const ReportPass *pass, size_t bytes) {
    Reports *reports = pass->reports;
    uint64_t now = controller_now(&reports->writer);
    pass->space->next_write_at = now + GATHER_MS + bytes * 1000 / REPORT_BYTES_PER_SECOND;
    reports->budget_spent_at =
        size_max(reports->budget_spent_at, now) + bytes * 1000 / TOTAL_BYTES_PER_SECOND;
}

// ---- Building ----

// The report points into the cache, so it is valid only until the pass next blocks.
static bool build(const ReportPass *pass, Value stored, Value *report, PolicyReportCounts *counts) {
    const Reports *reports = pass->reports;
    Arena *arena = pass->arena;
    const ScanCacheNamespace *space = pass->space;
    PolicyReportInput input = {.namespace_name = space->name,
                               .notes = space->name.len ? NO_VALUE : reports_notes(reports, arena),
                               .policies = reports->policies,
                               .now = clock_unix_seconds(),
                               .stored = value_field(stored, "results"),
                               .unloaded =
                                   reports_unloaded(reports, arena, value_field(stored, "results")),
                               .unlisted = reports_unlisted(reports, arena)};
    for (ListLink *link = space->entries.next; link != &space->entries; link = link->next) {
        const ScanCacheEntry *entry = SCAN_CACHE_ENTRY(link, in_namespace);
        if (value_exists(entry->findings))
            (void)VEC_PUSH(arena, &input.objects,
                           (PolicyReportObject){entry->subject, entry->findings});
    }
    PolicyReport content;
    if (!policy_report_build(arena, &input, &content))
        return false;
    *report = reports_make_object(pass->kind, arena, space->name, &content, stored);
    *counts = content.counts;
    return !arena->exhausted;
}

// ---- Requests ----

static KubeTarget target_of(const ReportPass *pass, const ReportKind *kind) {
    return kube_target_of_kind(kind->info, pass->space->name, buf_str(&pass->reports->report_name));
}

static bool fail(const ReportPass *pass, const ReportKind *kind, Diag cause) {
    Str path = kube_path(pass->arena, target_of(pass, kind));
    diag_set(&cause, NO_SPAN, "cannot write the report %.*s: %s", STR_ARG(path), cause.message);
    pass->reports->write_failures++;
    background_set_problem(pass->reports->background, NULL, kind->info->resource,
                           "CannotWriteReports", &cause);
    return false;
}

static bool read_report(const ReportPass *pass, const ReportKind *kind, Value *out) {
    Diag diag = {0};
    return kube_session_get(background_session(pass->reports->background), pass->arena,
                            target_of(pass, kind), out, &diag) ||
           fail(pass, kind, diag);
}

// Whether the API server says that the namespace is gone, or is being deleted with its reports.
static bool is_namespace_gone(const KubeReply *reply) {
    Value causes = value_path(reply->json, "details.causes");
    return (reply->status == 404 &&
            str_is(value_text(reply->json, "details.kind"), "namespaces")) ||
           value_exists(value_item_where(causes, "reason", STR("NamespaceTerminating")));
}

// *stored is the report as the API server has it afterwards.
static bool send_write(const ReportPass *pass, const ReportKind *kind, ReportWrite write,
                       KubeRequest request, Value *stored) {
    Reports *reports = pass->reports;
    KubeReply reply;
    background_write(reports->background, pass->arena, &request, &reply);
    *stored = reply.ok && write != REPORT_DELETE ? reply.json : NO_VALUE;
    if (reply.ok) {
        reports->writes[write]++;
        charge(pass, request.body.len);
        background_clear_problem(reports->background, NULL, kind->info->resource);
        LOG(LOG_DEBUG, "wrote a report", log_cstr("method", request.method),
            log_str("path", request.path), log_int("bytes", (int64_t)request.body.len));
    }
    if (reply.ok || is_namespace_gone(&reply))
        return true;
    if (reply.status == 409 || kube_is_not_found(&reply))
        return false; // somebody else has just changed the report
    KubeTarget everywhere = kube_target_of_kind(kind->info, STR(""), STR(""));
    return fail(
        pass, kind,
        kube_explain_failure(&reply, KUBE_ADVICE_USHER, "create,update,delete", everywhere));
}

static bool delete_report(const ReportPass *pass, const ReportKind *kind, Value *stored) {
    Arena *arena = pass->arena;
    Value preconditions =
        MAP_OF(arena, FIELD("uid", value_path(*stored, "metadata.uid")),
               FIELD("resourceVersion", value_path(*stored, "metadata.resourceVersion")));
    Value options = MAP_OF(arena, FIELD("preconditions", preconditions));
    return !arena->exhausted &&
           send_write(pass, kind, REPORT_DELETE, kube_delete(arena, target_of(pass, kind), options),
                      stored);
}

static bool store_report(const ReportPass *pass, Value report, Value owners, Value *stored) {
    Arena *arena = pass->arena;
    KubeTarget target = target_of(pass, pass->kind);
    if (value_exists(owners))
        report = value_with_path(arena, report, "metadata.ownerReferences", owners);
    if (value_exists(*stored))
        return send_write(pass, pass->kind, REPORT_UPDATE, kube_update(arena, target, report),
                          stored);
    return send_write(pass, pass->kind, REPORT_CREATE, kube_create(arena, target, report), stored);
}

// ---- One pass ----

static bool update_report(const ReportPass *pass) {
    ScanCacheNamespace *space = pass->space;
    Value stored;
    if (!read_report(pass, pass->kind, &stored))
        return false;
    bool has_owner = value_exists(value_path(stored, "metadata.ownerReferences"));
    // With this owner, the garbage collector removes the reports when they are turned off.
    Value owners =
        has_owner ? NO_VALUE
                  : background_owners(pass->reports->background, pass->arena, USHER_REPORTS_SUFFIX);
    Value report;
    PolicyReportCounts counts;
    if (!build(pass, stored, &report, &counts))
        return false;
    if (reports_hash(report) != reports_hash(stored) &&
        !(value_exists(report) ? store_report(pass, report, owners, &stored)
                               : delete_report(pass, pass->kind, &stored)))
        return false;
    space->stored_hash = reports_hash(stored);
    space->has_report = value_exists(stored);
    space->counts = counts;
    return true;
}

static bool reconcile_report(const ReportPass *pass) {
    Reports *reports = pass->reports;
    ScanCacheNamespace *space = pass->space;
    uint64_t watched = (uint64_t)value_int_or(reports_watched_hash(pass->kind, space->name), 0);
    Value report;
    PolicyReportCounts counts;
    if (!build(pass, NO_VALUE, &report, &counts))
        return false;
    uint64_t wanted = reports_hash(report);
    arena_reset(pass->arena);
    // What is stored may differ from what is built: it may hold earlier results, or the API server
    // may have pruned or mutated it. That is no reason to write it again.
    uint64_t wanted_now = hash_combine(wanted, reports->generation);
    if (wanted_now == space->wanted_hash && watched == space->stored_hash)
        return true;
    space->wanted_hash = 0;
    if (wanted == watched) {
        space->stored_hash = watched;
        space->has_report = watched != 0;
        space->counts = counts;
    } else if (!update_report(pass)) {
        return false;
    }
    // If the findings have changed meanwhile, what was stored is not what `wanted` describes.
    space->wanted_hash = space->changed_at ? 0 : wanted_now;
    return true;
}

// A report in the API that is not written is left from a time when only that one was installed.
static bool delete_other_reports(const ReportPass *pass) {
    for (size_t i = 0; i < REPORT_KIND_COUNT; i++) {
        const ReportKind *kind = &pass->reports->report_kinds[i];
        Value stored;
        if (kind != pass->kind && value_exists(reports_watched_hash(kind, pass->space->name)) &&
            (!read_report(pass, kind, &stored) ||
             (value_exists(stored) && !delete_report(pass, kind, &stored))))
            return false;
    }
    return true;
}

static ReconcileResult reconcile(void *data, Str key) {
    Reports *reports = data;
    ScanCacheNamespace *space = scan_cache_namespace(&reports->cache, key);
    if (!space)
        return RECONCILE_FAILED;
    ReportPass pass = {.reports = reports,
                       .arena = &reports->writer.arena,
                       .space = space,
                       .kind = reports_written_kind(reports, key.len > 0)};
    // When any of these changes, reports_note_all is called.
    if (!reports->has_plan || !reports->is_ready ||
        (pass.kind && !reports_can_write(reports, key.len > 0)))
        return RECONCILE_DONE;
    uint64_t pause = pause_before_writing(reports, space);
    if (pause)
        return (ReconcileResult){.requeue_after_ms = pause};
    space->changed_at = 0;
    space->has_report &= pass.kind != NULL;
    reports->writing = space;
    bool is_done = !pass.kind || (reconcile_report(&pass) && delete_other_reports(&pass));
    reports->writing = NULL;
    if (!is_done) {
        // While this is set, further changes do not cut the back-off short.
        space->changed_at = controller_now(&reports->writer);
        return RECONCILE_FAILED;
    }
    if (!space->has_report && linked_list_is_empty(&space->entries))
        scan_cache_remove_namespace(&reports->cache, space);
    return RECONCILE_DONE;
}

bool reports_open_writer(Reports *reports) {
    static const ControllerOptions options = {
        .reconcile = reconcile, .first_backoff_ms = 500, .max_backoff_ms = 30000};
    return background_open_controller(reports->background, &reports->writer, &options, reports);
}
