#include "cli/doctor/output.h"

#include "base/utf8.h"
#include "cli/command.h"
#include "doctor/evidence/policies.h"
#include "doctor/evidence/webhook.h"
#include "host/environment.h"

#include <sys/ioctl.h>
#include <unistd.h>

#define RED "1;31"
#define YELLOW "1;33"
#define GREEN "32"
#define CYAN "36"
#define BOLD "1"
#define DIM "2"

#define LABEL_WIDTH 12
#define MIN_WIDTH 60
#define MAX_WIDTH 120
#define MAX_WEBHOOKS_NAMED 4
#define COLUMNS 6

typedef struct {
    Buf *out;
    const DoctorReport *report;
    DoctorTextStyle style;
} DoctorPage;

DoctorTextStyle doctor_text_style(void) {
    struct winsize size = {0};
    if (!isatty(STDOUT_FILENO))
        return (DoctorTextStyle){0};
    bool is_known = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col >= MIN_WIDTH;
    return (DoctorTextStyle){!environment_get("NO_COLOR").len &&
                                 !str_is(environment_get("TERM"), "dumb"),
                             is_known ? size_min(size.ws_col, MAX_WIDTH) : 0};
}

static void paint(const DoctorPage *page, const char *colour, Str text) {
    if (page->style.colour && colour)
        buf_printf(page->out, "\033[%sm%.*s\033[0m", colour, STR_ARG(text));
    else
        buf_add(page->out, text);
}

// Writes word-wrapped text. The caller has already written `indent` columns of the first line.
static void write_folded(const DoctorPage *page, size_t indent, Str text) {
    size_t column = indent;
    for (Str word; str_next_part(&text, ' ', &word);) {
        size_t width = utf8_count(word);
        if (column > indent && page->style.width && column + 1 + width > page->style.width) {
            buf_add_char(page->out, '\n');
            buf_add_repeat(page->out, ' ', column = indent);
        } else if (column > indent) {
            buf_add_char(page->out, ' ');
            column++;
        }
        buf_add(page->out, word);
        column += width;
    }
    buf_add_char(page->out, '\n');
}

static void write_label(const DoctorPage *page, const char *label) {
    buf_add_cstr(page->out, "  ");
    paint(page, label[0] ? DIM : NULL, str_from(label));
    buf_add_repeat(page->out, ' ', LABEL_WIDTH - 2 - strlen(label));
}

static void write_labelled(const DoctorPage *page, const char *label, Str text) {
    write_label(page, label);
    write_folded(page, LABEL_WIDTH, text);
}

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

const char *doctor_webhook_status(const DoctorReport *report, const DoctorWebhook *webhook) {
    size_t count;
    const DoctorFinding *worst = worst_finding(report, webhook, &count);
    if (worst)
        return worst->severity == SEVERITY_ERROR ? "error" : "warning";
    return doctor_call_succeeded(webhook) ? "ok" : "unchecked";
}

typedef struct {
    Str cells[COLUMNS];
    const char *colour; // of the first cell
} WebhookRow;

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
    return (WebhookRow){
        {status, str_printable(arena, webhook->name), str_from(doctor_webhook_kind(webhook)),
         str_from(webhook->fails_closed ? "Fail" : "Ignore"), str_printable(arena, target), faults},
        !worst                              ? (doctor_call_succeeded(webhook) ? GREEN : DIM)
        : worst->severity == SEVERITY_ERROR ? RED
                                            : YELLOW};
}

static void write_row(const DoctorPage *page, const WebhookRow *row, const size_t *widths) {
    for (size_t i = 0; i < COLUMNS && row->cells[i].len; i++) {
        if (i > 0)
            buf_add_repeat(page->out, ' ', widths[i - 1] - utf8_count(row->cells[i - 1]) + 2);
        paint(page, i == 0 ? row->colour : NULL, row->cells[i]);
    }
    buf_add_char(page->out, '\n');
}

static size_t write_table(const DoctorPage *page) {
    const DoctorWebhookVec *webhooks = &page->report->evidence->webhooks;
    Arena *arena = page->report->arena;
    VEC(WebhookRow) rows = {0};
    WebhookRow head = {{STR("STATUS"), STR("WEBHOOK"), STR("KIND"), STR("POLICY"),
                        STR("TARGET (READY)"), STR("FINDINGS")}};
    if (!VEC_PUSH(arena, &rows, head))
        return 0;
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
    return rows.len - 1;
}

// ---- Findings ----

static bool are_alike(const DoctorFinding *a, const DoctorFinding *b) {
    if (a->id != b->id || a->severity != b->severity || !a->webhook || !b->webhook ||
        a->webhook->backend != b->webhook->backend || !str_eq(a->summary, b->summary) ||
        !str_eq(a->effect, b->effect) || a->fix.len != b->fix.len)
        return false;
    for (size_t i = 0; i < a->fix.len; i++)
        if (!str_eq(a->fix.items[i].text, b->fix.items[i].text))
            return false;
    return true;
}

static void write_subject(const DoctorPage *page, const DoctorFinding *finding, const char *label) {
    Arena *arena = page->report->arena;
    const DoctorWebhook *webhook = finding->webhook;
    if (webhook && webhook->kind != WEBHOOK_CONVERSION)
        write_labelled(page, label,
                       str_format(arena, "%.*s, in %.*s/%.*s", STR_ARG(finding->webhook_name),
                                  STR_ARG(kubectl_resource_of(arena, webhook->parent)),
                                  STR_ARG(finding->configuration)));
    else if (finding->configuration.len)
        write_labelled(page, label,
                       str_concat(arena, str_from(webhook ? "the conversion of crd/" : ""),
                                  finding->configuration));
}

static void write_finding(const DoctorPage *page, const DoctorFindingVec *list, size_t index,
                          bool *written) {
    static const char *const colours[] = {
        [SEVERITY_ERROR] = RED, [SEVERITY_WARNING] = YELLOW, [SEVERITY_NOTE] = CYAN};
    const DoctorFinding *finding = list->items[index];
    paint(page, colours[finding->severity],
          str_format(page->report->arena, "%s[%s]", doctor_severity_name(finding->severity),
                     finding->id));
    buf_add_cstr(page->out, ": ");
    paint(page, BOLD, finding->summary);
    buf_add_char(page->out, '\n');
    for (size_t i = index; i < list->len; i++) {
        if (i != index && !are_alike(finding, list->items[i]))
            continue;
        write_subject(page, list->items[i],
                      i != index         ? ""
                      : finding->webhook ? "webhook"
                                         : "about");
        written[i] = true;
    }
    for (size_t i = 0; i < finding->evidence.len; i++)
        write_labelled(page, i ? "" : "evidence", finding->evidence.items[i]);
    if (finding->effect.len)
        write_labelled(page, "effect", finding->effect);
    for (size_t i = 0; i < finding->fix.len; i++) {
        const DoctorFixLine *line = &finding->fix.items[i];
        if (!line->is_verbatim) {
            write_labelled(page, i ? "" : "fix", line->text);
            continue;
        }
        write_label(page, i ? "" : "fix");
        buf_add_cstr(page->out, "  ");
        paint(page, CYAN, line->text);
        buf_add_char(page->out, '\n');
    }
    buf_add_char(page->out, '\n');
}

static void write_list(const DoctorPage *page, const DoctorFindingVec *list) {
    bool *written = ARENA_NEW(page->report->arena, bool, list->len);
    for (DoctorSeverity severity = SEVERITY_ERROR; written && severity <= SEVERITY_NOTE; severity++)
        for (size_t i = 0; i < list->len; i++)
            if (!written[i] && list->items[i]->severity == severity)
                write_finding(page, list, i, written);
}

void doctor_write_findings(Buf *out, const DoctorReport *report, DoctorTextStyle style) {
    write_list(&(DoctorPage){out, report, style}, &report->findings);
}

// ---- What was not checked ----

static Str join_first(Arena *arena, const StrVec *items, size_t most) {
    Str first = str_join(arena, &(StrVec){items->items, size_min(items->len, most)}, ", ");
    return items->len > most
               ? str_format(arena, "%.*s and %zu more", STR_ARG(first), items->len - most)
               : first;
}

void doctor_write_unchecked(Buf *out, const DoctorReport *report, DoctorTextStyle style) {
    const DoctorPage *page = &(DoctorPage){out, report, style};
    Arena *arena = report->arena;
    StrVec reasons = {0};
    for (size_t i = 0; i < report->unchecked.len; i++)
        str_vec_add_unique(arena, &reasons, report->unchecked.items[i].reason);
    for (size_t i = 0; i < reasons.len; i++) {
        StrVec checks = {0}, webhooks = {0};
        for (size_t j = 0; j < report->unchecked.len; j++) {
            const DoctorUnchecked *entry = &report->unchecked.items[j];
            if (str_eq(entry->reason, reasons.items[i])) {
                str_vec_add_unique(arena, &checks, str_from(entry->check));
                str_vec_add_unique(arena, &webhooks, entry->webhook_name);
            }
        }
        paint(page, BOLD, STR("not checked"));
        buf_printf(page->out, ": %.*s\n", STR_ARG(reasons.items[i]));
        write_labelled(page, "checks", str_join(arena, &checks, ", "));
        if (webhooks.len)
            write_labelled(page, "of", join_first(arena, &webhooks, MAX_WEBHOOKS_NAMED));
    }
    buf_add_cstr(page->out, reasons.len ? "\n" : "");
}

static void write_count(Buf *out, size_t count, const char *one, const char *many) {
    buf_printf(out, "%zu %s", count, count == 1 ? one : many);
}

static size_t count_policies(const DoctorEvidence *evidence) {
    size_t count = 0;
    for (size_t i = 0; i < evidence->policies.len; i++)
        count += evidence_asks_about(evidence, evidence->policies.items[i].spec.name);
    return count;
}

void doctor_write_text(Buf *out, const DoctorReport *report, DoctorTextStyle style) {
    DoctorPage page = {out, report, style};
    size_t webhooks = write_table(&page), errors = 0;
    doctor_write_findings(out, report, style);
    if (style.verbose)
        write_list(&page, &report->notes);
    doctor_write_unchecked(out, report, style);
    for (size_t i = 0; i < report->findings.len; i++)
        errors += report->findings.items[i]->severity == SEVERITY_ERROR;
    write_count(out, webhooks, "webhook and ", "webhooks and ");
    write_count(out, count_policies(report->evidence), "policy: ", "policies: ");
    write_count(out, errors, "error, ", "errors, ");
    write_count(out, report->findings.len - errors, "warning, ", "warnings, ");
    write_count(out, report->unchecked.len, "check not made.\n", "checks not made.\n");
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
