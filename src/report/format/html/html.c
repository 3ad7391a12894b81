// report/format/html/html.c: `audit -o html`, one page that loads nothing else.
//
// The findings are printed as they come, so the summary follows them in the file, and page.css
// shows it first. The page can be read without page.js, which only filters and sorts.
#include "base/embedded.h"
#include "base/printable.h"
#include "data/scalar/time_text.h"
#include "report/adopted.h"
#include "report/changes.h"
#include "report/format/format.h"
#include "report/markup.h"
#include "report/wording.h"

#define ASSETS "src/report/format/html/"

typedef struct {
    bool has_head;
    ScanTally by_namespace; // of the listed objects
} HtmlState;

// ---- Text ----

// A browser would obey a character that reverses the text, so such characters are spelt out.
static void add_text(Buf *out, Arena *arena, Str text) {
    const char *separator = "";
    for (Str line; str_next_part(&text, '\n', &line); separator = "\n") {
        buf_add_cstr(out, separator);
        markup_add_text(out, str_printable(arena, line));
    }
}

static void add_element(Buf *out, Arena *arena, const char *tag, Str text) {
    buf_printf(out, "<%s>", tag);
    add_text(out, arena, text);
    buf_printf(out, "</%s>", tag);
}

// page.js reads the value from the attribute, for its filters.
static void add_named_cell(Buf *out, Arena *arena, const char *filter, Str name) {
    buf_printf(out, "<td data-filter=\"%s\"", filter);
    markup_add_attribute(out, "data-value", str_printable(arena, name));
    buf_add_char(out, '>');
    add_text(out, arena, name);
}

static void add_small(Buf *out, Arena *arena, Str text) {
    if (text.len == 0)
        return;
    buf_add_char(out, ' ');
    add_element(out, arena, "small", text);
}

static Str effect_label(Arena *arena, ScanEffect effect) {
    return effect == SCAN_PASSED ? STR("passed")
                                 : str_lower(arena, str_from(report_effect_words[effect].heading));
}

// ---- The head, and the findings ----

static Str scope_of(const Report *report, Arena *arena) {
    Str context = report->audit.context, namespace_name = report->audit.namespace_name;
    Str cluster = context.len ? context : STR("the cluster");
    return namespace_name.len ? str_format(arena, "the namespace %.*s of %.*s",
                                           STR_ARG(namespace_name), STR_ARG(cluster))
                              : cluster;
}

static void add_head_once(Report *report, Arena *arena, Buf *out) {
    HtmlState *state = report->format_state;
    if (state->has_head)
        return;
    state->has_head = true;
    state->by_namespace.index.arena = report->arena;
    Str title = str_concat(arena, STR("Policy audit of "), scope_of(report, arena));
    buf_add_cstr(out, "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
                      "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
                      "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
                      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n");
    add_element(out, arena, "title", title);
    buf_printf(out, "\n<style>\n%.*s</style>\n</head>\n<body>\n",
               STR_ARG(embedded_text(STR(ASSETS "page.css"))));
    add_element(out, arena, "h1", title);
    buf_add_cstr(out, "\n<section id=\"findings\">\n<h2>Findings</h2>\n<table>\n<thead><tr>"
                      "<th>Namespace</th><th>Workload or object</th><th>Policy</th><th>Result</th>"
                      "<th>Message</th></tr></thead>\n<tbody>\n");
}

static void add_finding(const Report *report, Arena *arena, const ScanResult *result,
                        const ScanOutcome *outcome, Str changes, Buf *out) {
    buf_add_cstr(out, "<tr>");
    add_named_cell(out, arena, "namespace",
                   report_row_namespace(&(ScanTallyRow){.namespace_name = result->namespace_name}));
    buf_add_cstr(out, "</td>");
    WorkloadRef workload = result->workload;
    Str own = str_format(arena, "%.*s %.*s", STR_ARG(result->kind.kind), STR_ARG(result->name));
    add_named_cell(out, arena, "workload",
                   workload.kind.len ? str_format(arena, "%.*s %.*s", STR_ARG(workload.kind),
                                                  STR_ARG(workload.name))
                                     : own);
    add_small(out, arena, workload.kind.len ? own : STR(""));
    add_small(out, arena, report_scan_place(arena, outcome));
    buf_add_cstr(out, "</td>");
    add_named_cell(out, arena, "policy", outcome->policy);
    if (outcome->binding.len && !str_eq(outcome->binding, outcome->policy))
        add_small(out, arena, str_concat(arena, STR("binding "), outcome->binding));
    Str label = effect_label(arena, outcome->effect);
    buf_printf(out,
               "</td><td data-filter=\"result\" data-value=\"%.*s\"><span class=\"%s\">%.*s</span>",
               STR_ARG(label), report_effect_words[outcome->effect].key, STR_ARG(label));
    add_small(out, arena,
              report_is_enforced(report, result->excluded) ? STR("") : STR("not enforced"));
    buf_add_cstr(out, "</td><td>");
    add_text(out, arena, outcome->message);
    if (changes.len)
        add_element(out, arena, "pre", changes);
    buf_add_cstr(out, "</td></tr>\n");
}

static void write_scan(Report *report, Arena *scratch, const ScanResult *result, Buf *out) {
    HtmlState *state = report->format_state;
    add_head_once(report, scratch, out);
    ScanCounts *counts = scan_tally_counts(&state->by_namespace, scratch, STR(""), result);
    unsigned earlier = report_earlier_effects(report, result);
    if (counts)
        scan_counts_add_again(counts, report_lists_effects(earlier) ? earlier : 0,
                              scan_result_effects(result));
    // The patch is that of all mutations together, so it is shown once, with the first of them.
    Buf text = buf_in(scratch);
    changes_write(&text, scratch, result->before, result->patch);
    Str changes = buf_str(&text);
    for (size_t i = 0; i < result->outcomes.len; i++) {
        const ScanOutcome *outcome = &result->outcomes.items[i];
        bool is_change = outcome->effect == SCAN_WOULD_CHANGE || outcome->effect == SCAN_FIXED ||
                         outcome->effect == SCAN_REFUSED || outcome->effect == SCAN_WOULD_CREATE ||
                         outcome->effect == SCAN_WOULD_UPDATE;
        if (outcome->effect != SCAN_PASSED)
            add_finding(report, scratch, result, outcome, is_change ? changes : STR(""), out);
        if (is_change)
            changes = STR("");
    }
}

// ---- The summary ----

static void add_bar(Buf *out, Arena *arena, ScanEffect effect, size_t count, size_t total) {
    Str label = effect_label(arena, effect);
    buf_printf(out,
               "<span>%.*s</span><svg role=\"img\" aria-label=\"%zu of %zu %.*s\">"
               "<rect class=\"%s\" height=\"100%%\" width=\"%zu%%\"/></svg><b>%zu</b>\n",
               STR_ARG(label), count, total, STR_ARG(label), report_effect_words[effect].key,
               (count * 100 + total - 1) / total, count);
}

// The bars are not stacked, because an object counts once for each result that it has.
static void add_chart(const Report *report, Buf *out) {
    const ScanCounts *totals = &report->audit.totals;
    if (totals->objects == 0)
        return;
    buf_add_cstr(out, "<figure id=\"chart\">\n");
    for (ScanEffect effect = SCAN_DENIED; effect < SCAN_EFFECT_COUNT; effect++)
        if (totals->effects[effect])
            add_bar(out, report->arena, effect, totals->effects[effect], totals->objects);
    add_bar(out, report->arena, SCAN_PASSED, totals->objects - report->audit.not_passed,
            totals->objects);
    buf_add_cstr(out, "<figcaption>Objects by result. An object counts once for each result that "
                      "it has.</figcaption>\n</figure>\n");
}

// An effect has a column only if some object has that effect.
static void begin_counts(const Report *report, const char *filter, const char *heading,
                         const char *objects, Buf *out) {
    buf_printf(out,
               "<section id=\"by-%s\">\n<h2>By %s</h2>\n<div><table class=\"counts\">\n"
               "<thead><tr><th>%s</th><th>%s</th>",
               filter, filter, heading, objects);
    for (ScanEffect effect = SCAN_DENIED; effect < SCAN_EFFECT_COUNT; effect++)
        if (report->audit.totals.effects[effect])
            add_element(out, report->arena, "th", effect_label(report->arena, effect));
    buf_add_cstr(out, "</tr></thead>\n<tbody>\n");
}

static void add_counts(const Report *report, const char *filter, Str name, const ScanCounts *counts,
                       Buf *out) {
    buf_add_cstr(out, "<tr>");
    add_named_cell(out, report->arena, filter, name);
    buf_printf(out, "</td><td>%zu</td>", counts->objects);
    for (ScanEffect effect = SCAN_DENIED; effect < SCAN_EFFECT_COUNT; effect++)
        if (report->audit.totals.effects[effect])
            buf_printf(out, "<td><span class=\"%s\">%zu</span></td>",
                       counts->effects[effect] ? report_effect_words[effect].key : "none",
                       counts->effects[effect]);
    buf_add_cstr(out, "</tr>\n");
}

// Adds up the neighbouring rows that have the same policy, or else the same namespace.
static void add_tally(const Report *report, const ScanTally *tally, bool is_by_policy, Buf *out) {
    if (tally->rows.len == 0)
        return;
    const char *filter = is_by_policy ? "policy" : "namespace";
    begin_counts(report, filter, is_by_policy ? "Policy" : "Namespace",
                 is_by_policy ? "Objects" : "With findings", out);
    ScanCounts sum = {0};
    for (size_t i = 0; i < tally->rows.len; i++) {
        const ScanTallyRow *row = &tally->rows.items[i];
        sum.objects += row->counts.objects;
        for (size_t effect = 0; effect < SCAN_EFFECT_COUNT; effect++)
            sum.effects[effect] += row->counts.effects[effect];
        if (i + 1 < tally->rows.len && str_eq(row->name, row[1].name) &&
            (is_by_policy || str_eq(row->namespace_name, row[1].namespace_name)))
            continue;
        add_counts(report, filter, is_by_policy ? row->name : report_row_namespace(row), &sum, out);
        sum = (ScanCounts){0};
    }
    buf_add_cstr(out, "</tbody>\n</table></div>\n</section>\n");
}

static void add_note(Buf *out, Arena *arena, Str subject, Str message, Str fix) {
    buf_add_cstr(out, "<li>");
    if (subject.len) {
        add_element(out, arena, "b", subject);
        buf_add_cstr(out, ": ");
    }
    add_text(out, arena, message);
    add_small(out, arena, fix);
    buf_add_cstr(out, "</li>\n");
}

static void add_notes(Buf *out, Arena *arena, const char *id, const char *heading,
                      const ReportNoteVec *notes, const ScanSkipVec *skips) {
    if (notes->len + skips->len == 0)
        return;
    buf_printf(out, "<section id=\"%s\">\n<h2>%s</h2>\n<ul>\n", id, heading);
    for (size_t i = 0; i < notes->len; i++)
        add_note(out, arena, notes->items[i].source, notes->items[i].message, notes->items[i].fix);
    for (size_t i = 0; i < skips->len; i++)
        add_note(out, arena, skips->items[i].policy, skips->items[i].reason, STR(""));
    buf_add_cstr(out, "</ul>\n</section>\n");
}

static void add_work(Buf *out, Arena *arena, const ScanWorkVec *work) {
    ReportNoteVec notes = {0};
    for (size_t i = 0; i < work->len; i++)
        (void)VEC_PUSH(arena, &notes,
                       (ReportNote){.source = work->items[i].policy,
                                    .message = report_work_text(arena, &work->items[i])});
    add_notes(out, arena, "background", "In the background", &notes, &(ScanSkipVec){0});
}

static void add_comparison(const Report *report, Buf *out) {
    Arena *arena = report->arena;
    buf_add_cstr(out, "<section id=\"comparison\">\n");
    add_element(out, arena, "h2", report_comparison_totals(report));
    buf_add_cstr(out, "\n<div><ul>\n");
    ReportDifferenceVec all = report_differences(report);
    for (size_t i = 0; i < all.len; i++)
        add_note(out, arena, all.items[i].subject, all.items[i].policy,
                 report_difference_text(arena, &all.items[i]));
    buf_add_cstr(out, "</ul></div>\n</section>\n");
}

static void end_audit(Report *report, Buf *out) {
    HtmlState *state = report->format_state;
    Arena *arena = report->arena;
    add_head_once(report, arena, out);
    buf_printf(out, "</tbody>\n</table>\n%s</section>\n<section id=\"summary\">\n<p id=\"totals\">",
               report->result_count ? "" : "<p>No object has a finding.</p>\n");
    report_write_audit_totals(out, report);
    buf_add_cstr(out, " <small>usher " USHER_VERSION ", ");
    time_text_add_rfc3339(out, report->audit.started_at, 0, 0);
    buf_add_cstr(out, "</small></p>\n");
    if (report->audit.warn_only)
        buf_add_cstr(out, "<p>" REPORT_WARN_MODE_NOTICE "</p>\n");
    if (value_exists(report->audit.comparison))
        add_comparison(report, out);
    add_chart(report, out);
    add_work(out, arena, &report->audit.work);
    add_notes(out, arena, "not-checked", "Not checked", &report->errors, &report->audit.skips);
    scan_tally_sort(&state->by_namespace);
    add_tally(report, &report->audit.by_policy, true, out);
    add_tally(report, &state->by_namespace, false, out);
    buf_add_cstr(out, "</section>\n");
    add_notes(out, arena, "warnings", "Warnings", &report->warnings, &(ScanSkipVec){0});
    buf_printf(out, "<script>\n%.*s</script>\n</body>\n</html>\n",
               STR_ARG(embedded_text(STR(ASSETS "page.js"))));
}

const ReportFormat report_html = {
    .name = "html",
    .write_scan = write_scan,
    .audit.write_end = end_audit,
    .state_size = sizeof(HtmlState),
    .is_for_ci = true,
};
