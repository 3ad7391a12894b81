// cli/doctor/text.c: the whole of a diagnosis as text, with its table of webhooks and its summary.
#include "base/utf8.h"
#include "cli/command.h"
#include "cli/doctor/page.h"
#include "doctor/evidence/policies.h"
#include "doctor/evidence/webhook.h"

#define COLUMNS 6

// ---- The table ----

// The webhook's first finding of the highest severity, or NULL. *count receives the number of its
// findings.
static const DoctorFinding *worst_finding(const DoctorReport *report, const DoctorWebhook *webhook,
                                          size_t *count) {
    const DoctorFinding *worst = NULL;
    *count = 0;
    for (size_t i = 0; i < report->findings.len; i++) {
        const DoctorFinding *finding = report->findings.items[i];
        *count += finding->webhook == webhook;
        if (finding->webhook == webhook && (!worst || finding->severity < worst->severity))
            worst = finding;
    }
    return worst;
}

static bool is_known_to_work(const DoctorReport *report, const DoctorWebhook *webhook) {
    return doctor_call_succeeded(webhook) && !doctor_is_suspect(report, webhook);
}

const char *doctor_webhook_status(const DoctorReport *report, const DoctorWebhook *webhook) {
    size_t count;
    const DoctorFinding *worst = worst_finding(report, webhook, &count);
    if (worst)
        return worst->severity == SEVERITY_ERROR ? "error" : "warning";
    return is_known_to_work(report, webhook) ? "ok" : "unchecked";
}

bool doctor_webhook_is_unused(const DoctorReport *report, const DoctorWebhook *webhook) {
    return !doctor_call_succeeded(webhook) &&
           (doctor_is_never_called(webhook) ||
            webhook_matches_nothing_served(report->evidence, webhook));
}

typedef struct {
    Str cells[COLUMNS];
    const char *colour; // of the first cell
} WebhookRow;

// The table has a column for the kind, so only a namesake of the same kind needs more.
static Str name_in_table(const DoctorReport *report, const DoctorWebhook *webhook) {
    const DoctorWebhookVec *all = &report->evidence->webhooks;
    for (const DoctorWebhook *other = all->items; other < all->items + all->len; other++)
        if (other != webhook && other->kind == webhook->kind && str_eq(other->name, webhook->name))
            return str_format(report->arena, "%.*s (%.*s)", STR_ARG(webhook->name),
                              STR_ARG(webhook->configuration));
    return webhook->name;
}

static WebhookRow row_of(const DoctorReport *report, const DoctorWebhook *webhook) {
    Arena *arena = report->arena;
    size_t count;
    const DoctorFinding *worst = worst_finding(report, webhook, &count);
    Str status = str_from(doctor_webhook_status(report, webhook)), faults = STR("");
    if (worst)
        faults =
            count > 1 ? str_format(arena, "%s +%zu", worst->id, count - 1) : str_from(worst->id);
    Str target = doctor_webhook_target(arena, webhook);
    if (webhook->backend && webhook->backend->slices.fetch.state == KUBE_FETCH_OK)
        target = str_format(arena, "%.*s (%zu/%zu)", STR_ARG(target), webhook->backend->ready_count,
                            webhook->backend->endpoints.len);
    return (WebhookRow){{status, str_printable(arena, name_in_table(report, webhook)),
                         str_from(doctor_webhook_kind(webhook)),
                         str_from(webhook->fails_closed ? "Fail" : "Ignore"),
                         str_printable(arena, target), faults},
                        !worst ? (is_known_to_work(report, webhook) ? PAGE_GREEN : PAGE_DIM)
                        : worst->severity == SEVERITY_ERROR ? PAGE_RED
                                                            : PAGE_YELLOW};
}

static void write_row(const DoctorPage *page, const WebhookRow *row, const size_t *widths) {
    for (size_t i = 0; i < COLUMNS && row->cells[i].len; i++) {
        if (i > 0)
            buf_add_repeat(page->out, ' ', widths[i - 1] - utf8_count(row->cells[i - 1]) + 2);
        page_paint(page, i == 0 ? row->colour : NULL, row->cells[i]);
    }
    buf_add_char(page->out, '\n');
}

static void write_table(const DoctorPage *page) {
    const DoctorWebhookVec *webhooks = &page->report->evidence->webhooks;
    Arena *arena = page->report->arena;
    VEC(WebhookRow) rows = {0};
    WebhookRow head = {{STR("STATUS"), STR("WEBHOOK"), STR("KIND"), STR("POLICY"),
                        STR("TARGET (READY)"), STR("FINDINGS")}};
    if (!VEC_PUSH(arena, &rows, head))
        return;
    for (size_t i = 0; i < webhooks->len; i++)
        if (webhooks->items[i].examined)
            (void)VEC_PUSH(arena, &rows, row_of(page->report, &webhooks->items[i]));
    size_t widths[COLUMNS] = {0};
    for (size_t i = 0; i < rows.len; i++)
        for (size_t j = 0; j < COLUMNS; j++)
            widths[j] = size_max(widths[j], utf8_count(rows.items[i].cells[j]));
    for (size_t i = 0; rows.len > 1 && i < rows.len; i++)
        write_row(page, &rows.items[i], widths);
    buf_add_cstr(page->out, rows.len > 1 ? "\n" : "");
}

// ---- The summary ----

static void write_count(Buf *out, size_t count, const char *one, const char *many) {
    buf_printf(out, "%zu %s", count, count == 1 ? one : many);
}

static size_t count_policies(const DoctorEvidence *evidence) {
    size_t count = 0;
    for (size_t i = 0; i < evidence->policies.len; i++)
        count += evidence_asks_about(evidence, evidence->policies.items[i].spec.name);
    return count;
}

typedef struct {
    size_t all, healthy, unused, unchecked; // the rest have findings
} WebhookCounts;

static WebhookCounts count_webhooks(const DoctorReport *report) {
    WebhookCounts counts = {0};
    for (size_t i = 0; i < report->evidence->webhooks.len; i++) {
        const DoctorWebhook *webhook = &report->evidence->webhooks.items[i];
        size_t findings;
        counts.all += webhook->examined;
        if (!webhook->examined || worst_finding(report, webhook, &findings))
            continue;
        if (is_known_to_work(report, webhook))
            counts.healthy++;
        else if (doctor_webhook_is_unused(report, webhook))
            counts.unused++;
        else
            counts.unchecked++;
    }
    return counts;
}

static void write_webhook_counts(const DoctorPage *page, WebhookCounts counts) {
    const struct {
        size_t count;
        const char *colour, *state;
    } parts[] = {
        {counts.healthy, PAGE_GREEN, "healthy"},
        {counts.unchecked, PAGE_YELLOW, "not known to work"},
        {counts.unused, NULL, "unused"},
        {counts.all - counts.healthy - counts.unchecked - counts.unused, NULL, "with findings"},
    };
    if (counts.all == 0)
        return;
    page_paint(page, PAGE_BOLD, STR("webhooks"));
    const char *separator = ": ";
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (parts[i].count == 0)
            continue;
        buf_add_cstr(page->out, separator);
        page_paint(page, parts[i].colour,
                   str_format(page->report->arena, "%zu %s", parts[i].count, parts[i].state));
        separator = ", ";
    }
    buf_add_char(page->out, '\n');
}

static void write_totals(const DoctorPage *page, size_t webhooks, const DoctorCauseVec *findings,
                         size_t notes) {
    const DoctorReport *report = page->report;
    Buf *out = page->out;
    size_t errors = 0;
    for (size_t i = 0; i < findings->len; i++)
        errors += findings->items[i].items[0]->severity == SEVERITY_ERROR;
    write_count(out, webhooks, "webhook and ", "webhooks and ");
    write_count(out, count_policies(report->evidence), "policy: ", "policies: ");
    write_count(out, errors, "error, ", "errors, ");
    write_count(out, findings->len - errors, "warning, ", "warnings, ");
    write_count(out, notes, "note, ", "notes, ");
    write_count(out, report->unchecked.len, "check not made.", "checks not made.");
    bool has_more = !page->style.verbose && (webhooks || notes || report->unchecked.len);
    buf_add_cstr(out, has_more ? " --verbose shows them all.\n" : "\n");
}

void doctor_write_text(Buf *out, const DoctorReport *report, DoctorTextStyle style) {
    const DoctorPage *page = &(DoctorPage){out, report, style};
    DoctorCauseVec findings = doctor_causes(report->arena, &report->findings),
                   notes = doctor_causes(report->arena, &report->notes);
    if (style.verbose)
        write_table(page);
    page_write_causes(page, &findings);
    if (style.verbose) {
        page_write_causes(page, &notes);
        doctor_write_unchecked(out, report, style);
    } else {
        page_write_main_reasons(page);
    }
    WebhookCounts counts = count_webhooks(report);
    write_webhook_counts(page, counts);
    write_totals(page, counts.all, &findings, notes.len);
}

void doctor_warn_of_leftovers(Arena *arena, const DoctorEvidence *evidence) {
    for (size_t i = 0; i < evidence->leftover_shadows.len; i++) {
        Buf name = buf_in(arena);
        shell_add_word(&name, evidence->leftover_shadows.items[i]);
        Diag diag = {0};
        diag_set(&diag, NO_SPAN,
                 "a twin of usher's is still registered; it matches no real request");
        Str flags = evidence->options.kubectl_flags;
        diag_set_fix(&diag, "kubectl %.*s%sdelete mutatingwebhookconfiguration %s", STR_ARG(flags),
                     flags.len ? " " : "", buf_cstr(&name));
        command_warn(&diag);
    }
}
