#include "controller/reports/internal.h"

#include "host/prometheus.h"

#include <stdlib.h>

#define MAX_SWEPT_MEMORY (16 * MIB)

static void close_reports(void *self) {
    Reports *reports = self;
    reports_end_fetch(reports);
    reports_close_kinds(reports);
    reports_close_apis(reports);
    controller_close(&reports->scanner);
    controller_close(&reports->writer);
    scan_cache_free(&reports->cache);
    fact_changes_clear(&reports->fact_changes);
    arena_free(&reports->plan_arena);
    arena_free(&reports->swept_arena);
    buf_free(&reports->report_name);
    free(reports);
}

static bool open_reports(Background *background, void **self, Diag *diag) {
    const BackgroundOptions *options = background_options(background);
    if (!options->writes_reports)
        return true;
    Reports *reports = malloc(sizeof *reports);
    if (!reports)
        return diag_no_memory(diag);
    *reports = (Reports){.background = background,
                         .cache = {reports_note_change, reports},
                         .swept_arena = arena_make(MAX_SWEPT_MEMORY),
                         .swept_policies.arena = &reports->swept_arena};
    *self = reports;
    scan_cache_init(&reports->cache);
    scan_cache_kind_init(&reports->previews);
    linked_list_init(&reports->kinds);
    // No namespace has a dot in its name, so no two installations have reports of the same name.
    buf_printf(&reports->report_name, "%.*s.%.*s", STR_ARG(options->name),
               STR_ARG(options->namespace_name));
    return (!reports->report_name.failed && reports_open_scanner(reports) &&
            reports_open_writer(reports)) ||
           diag_no_memory(diag);
}

static void on_policies_change(void *self) {
    reports_plan(self);
    reports_wake_scanner(self);
}

static void on_fact_change(void *self, Gvk kind, Str key) {
    fact_changes_add(&((Reports *)self)->fact_changes, kind, key);
}

// ---- Metrics ----

static void add_report_metrics(const Reports *reports, Buf *out) {
    PolicyReportCounts total = {0};
    int64_t stored = 0, pending = 0;
    const ListLink *namespaces = &reports->cache.namespaces;
    for (ListLink *link = namespaces->next; link != namespaces; link = link->next) {
        const ScanCacheNamespace *space = LINKED_LIST_ITEM(link, ScanCacheNamespace, link);
        pending += space->changed_at != 0 || space == reports->writing;
        stored += space->has_report;
        total.omitted += space->has_report ? space->counts.omitted : 0;
        for (size_t i = 0; space->has_report && i < FINDING_RESULT_COUNT; i++)
            total.results[i] += space->counts.results[i];
    }
    prometheus_add_gauge(out, "usher_reports", "Report objects that are stored.", stored);
    prometheus_add_gauge(out, "usher_reports_pending", "Reports that may be out of date.", pending);
    prometheus_add_heading(out, "usher_report_results", "gauge", "The summaries of all reports.");
    for (size_t i = 0; i < FINDING_RESULT_COUNT; i++)
        prometheus_add_sample(out, "usher_report_results", "result", finding_result_names[i],
                              total.results[i]);
    prometheus_add_gauge(out, "usher_report_omitted_results",
                         "Results that did not fit in their report.", (int64_t)total.omitted);
    static const char *const verbs[REPORT_WRITE_COUNT] = {"create", "update", "delete"};
    prometheus_add_heading(out, "usher_report_writes_total", "counter", "Writes of reports.");
    for (size_t i = 0; i < REPORT_WRITE_COUNT; i++)
        prometheus_add_sample(out, "usher_report_writes_total", "verb", verbs[i],
                              reports->writes[i]);
    prometheus_add_counter(out, "usher_report_write_failures_total",
                           "Attempts to write a report that failed.", reports->write_failures);
}

static void add_metrics(void *self, Buf *out) {
    const Reports *reports = self;
    size_t objects = 0, pending = 0, unchecked_kinds = 0;
    FOR_EACH_KIND(reports, kind) {
        const size_t *counts = kind->objects.counts;
        objects += scan_cache_count(&kind->objects);
        pending += counts[SCAN_CACHE_HELD] + counts[SCAN_CACHE_OUTDATED] +
                   counts[SCAN_CACHE_FETCHING] + counts[SCAN_CACHE_WAITING];
        unchecked_kinds += kind->problem.len > 0;
    }
    bool can_write = reports_can_write(reports, true) && reports_can_write(reports, false);
    prometheus_add_gauge(out, "usher_reports_ready",
                         "1 if all objects are known and a report API can be used.",
                         reports->has_plan && reports->is_ready && can_write);
    prometheus_add_gauge(out, "usher_report_objects", "Objects that are audited.",
                         (int64_t)objects);
    prometheus_add_gauge(out, "usher_report_pending_objects", "Objects that wait to be evaluated.",
                         (int64_t)pending);
    prometheus_add_gauge(out, "usher_report_unchecked_kinds",
                         "Audited kinds that cannot be listed or watched.",
                         (int64_t)unchecked_kinds);
    prometheus_add_counter(out, "usher_report_evaluations_total", "Evaluations of stored objects.",
                           reports->evaluations);
    add_report_metrics(reports, out);
}

const BackgroundReconciler reports_reconciler = {.name = "reports",
                                                 .open = open_reports,
                                                 .on_policies_change = on_policies_change,
                                                 .on_fact_change = on_fact_change,
                                                 .add_metrics = add_metrics,
                                                 .close = close_reports};
