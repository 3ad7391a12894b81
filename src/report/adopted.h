// report/adopted.h: puts the problems of a catalog, what runs of its adopted objects, and the
// comparison with their engine into the report of an audit.
#pragma once

#include "report/report.h"
#include "scan/comparison.h"
#include "source/catalog.h"

// Each problem becomes an error or a warning. With `lists_adopted`, the audit also gets a migration
// report of the adopted objects, and those that do not load get only one line on standard error.
void report_add_catalog(Report *report, const Catalog *catalog, bool lists_adopted, Value now);

// Finishes the comparison. Each difference is a failure.
void report_add_comparison(Report *report, Comparison *comparison);

// One entry of the comparison's `differences`, in words.
typedef struct {
    const char *heading; // "Fails only in usher"
    Str subject;         // "ConfigMap shop/prices"
    Str policy, message; // the message may be empty
} ReportDifference;

typedef VEC(ReportDifference) ReportDifferenceVec;

// Those with the same heading are side by side. Empty without a comparison.
ReportDifferenceVec report_differences(const Report *report);

// "Compared with the old engine's audit: 210 the same, 2 different"
Str report_comparison_totals(const Report *report);

// "HEADING: MESSAGE", or only the heading.
Str report_difference_text(Arena *arena, const ReportDifference *difference);

// Appends `report->audit.comparison` as text for people.
void report_write_comparison(Buf *out, const Report *report);
