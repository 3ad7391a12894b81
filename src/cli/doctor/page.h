// cli/doctor/page.h: colours, labels and wrapping, which the parts of doctor's text share.
#pragma once

#include "cli/doctor/output.h"
#include "doctor/causes.h"

#define PAGE_RED "1;31"
#define PAGE_YELLOW "1;33"
#define PAGE_GREEN "32"
#define PAGE_CYAN "36"
#define PAGE_BOLD "1"
#define PAGE_DIM "2"

typedef struct {
    Buf *out;
    const DoctorReport *report;
    DoctorTextStyle style;
} DoctorPage;

// `colour` may be NULL.
void page_paint(const DoctorPage *page, const char *colour, Str text);

// Starts an indented line with a label, which may be empty.
void page_write_label(const DoctorPage *page, const char *label);

// A label and its text, which is wrapped.
void page_write_labelled(const DoctorPage *page, const char *label, Str text);

// How many of `count` items to show: all of them if the page is verbose, or else up to `most`.
static inline size_t page_shown(const DoctorPage *page, size_t count, size_t most) {
    return page->style.verbose ? count : size_min(count, most);
}

// Joins the first `shown` items of `total`, as in "a, b and 3 more".
Str page_join(const DoctorPage *page, const StrVec *items, size_t shown, size_t total);

// ---- findings.c ----

void page_write_causes(const DoctorPage *page, const DoctorCauseVec *causes);

// ---- unchecked.c ----

// One line for each of the main reasons why checks were not made.
void page_write_main_reasons(const DoctorPage *page);
