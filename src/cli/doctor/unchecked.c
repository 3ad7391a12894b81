// cli/doctor/unchecked.c: writes the checks that could not be made, grouped by their reason.
#include "cli/doctor/page.h"

#include "base/utf8.h"
#include "data/build.h"
#include "doctor/evidence/webhook.h"

#include <stdlib.h>

#define MAX_SUBJECTS_NAMED 4
#define MAX_MAIN_REASONS 3
#define MAX_MAIN_REASON_WIDTH 160

typedef struct {
    Str text;
    size_t position;      // among the reasons, in the report's order
    size_t weight;        // how many of its checks are of something that a request can reach
    bool is_cluster_wide; // a whole list or check is missing
    StrVec checks;
    VEC(const DoctorUnchecked *) subjects; // one entry for each webhook or policy
} UncheckedReason;

typedef VEC(UncheckedReason) UncheckedReasonVec;

static UncheckedReasonVec group_by_reason(const DoctorReport *report) {
    Arena *arena = report->arena;
    UncheckedReasonVec reasons = {0};
    MapBuilder positions = {.arena = arena}, seen = {.arena = arena};
    for (size_t i = 0; i < report->unchecked.len; i++) {
        const DoctorUnchecked *entry = &report->unchecked.items[i];
        Value position = map_find(&positions, value_string(entry->reason));
        if (reasons.len == 0 || !value_exists(position)) {
            position = value_int((int64_t)reasons.len);
            if (!VEC_PUSH(arena, &reasons, ((UncheckedReason){entry->reason, reasons.len})))
                break;
            map_put(&positions, value_string(entry->reason), position);
        }
        UncheckedReason *reason = &reasons.items[position.integer];
        str_vec_add_unique(arena, &reason->checks, str_from(entry->check));
        reason->is_cluster_wide |= entry->configuration.len == 0;
        Value key =
            value_string(str_format(arena, "%zu %p %.*s", reason->position,
                                    (const void *)entry->webhook, STR_ARG(entry->configuration)));
        Value is_used = map_find(&seen, key);
        if (!value_exists(is_used)) {
            is_used =
                value_bool(!entry->webhook || !doctor_webhook_is_unused(report, entry->webhook));
            map_put(&seen, key, is_used);
            if (entry->configuration.len)
                (void)VEC_PUSH(arena, &reason->subjects, entry);
        }
        reason->weight += value_is_true(is_used);
    }
    return reasons;
}

static void write_reason(const DoctorPage *page, Str text) {
    page_paint(page, PAGE_BOLD, STR("not checked"));
    buf_printf(page->out, ": %.*s\n", STR_ARG(text));
}

void doctor_write_unchecked(Buf *out, const DoctorReport *report, DoctorTextStyle style) {
    const DoctorPage *page = &(DoctorPage){out, report, style};
    Arena *arena = report->arena;
    UncheckedReasonVec reasons = group_by_reason(report);
    for (size_t i = 0; i < reasons.len; i++) {
        const UncheckedReason *reason = &reasons.items[i];
        StrVec names = {0};
        for (size_t j = 0; j < size_min(reason->subjects.len, MAX_SUBJECTS_NAMED); j++) {
            const DoctorUnchecked *entry = reason->subjects.items[j];
            (void)VEC_PUSH(arena, &names,
                           entry->webhook
                               ? str_printable(arena, doctor_webhook_label(arena, report->evidence,
                                                                           entry->webhook))
                               : entry->configuration);
        }
        write_reason(page, reason->text);
        page_write_labelled(page, "checks", str_join(arena, &reason->checks, ", "));
        if (names.len)
            page_write_labelled(page, "of",
                                page_join(page, &names, names.len, reason->subjects.len));
    }
    buf_add_cstr(out, reasons.len ? "\n" : "");
}

// The reason that matters most comes first.
static int compare_reasons(const void *left, const void *right) {
    const UncheckedReason *a = left, *b = right;
    if (a->is_cluster_wide != b->is_cluster_wide)
        return a->is_cluster_wide ? -1 : 1;
    if (a->weight != b->weight)
        return a->weight > b->weight ? -1 : 1;
    return (a->position > b->position) - (a->position < b->position);
}

void page_write_main_reasons(const DoctorPage *page) {
    Arena *arena = page->report->arena;
    UncheckedReasonVec reasons = group_by_reason(page->report);
    if (reasons.len > 0)
        qsort(reasons.items, reasons.len, sizeof *reasons.items, compare_reasons);
    size_t shown = 0;
    for (size_t i = 0; i < reasons.len && reasons.items[i].weight && shown < MAX_MAIN_REASONS;
         i++) {
        const UncheckedReason *reason = &reasons.items[i];
        if (reason->is_cluster_wide) {
            Str checks = str_join(arena, &reason->checks, ", ");
            write_reason(page,
                         str_format(arena, "%.*s (%.*s)", STR_ARG(reason->text), STR_ARG(checks)));
            continue;
        }
        Str start = str_slice(reason->text, 0, utf8_offset(reason->text, MAX_MAIN_REASON_WIDTH));
        write_reason(page, str_format(arena, "%.*s%s (%zu check%s)", STR_ARG(start),
                                      start.len < reason->text.len ? "..." : "", reason->weight,
                                      reason->weight == 1 ? "" : "s"));
        shown++;
    }
}
