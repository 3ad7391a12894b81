// report/adopted.h: puts the problems of a catalog, what runs of its adopted objects, and the
// comparison with their engine into the report of an audit.
#pragma once

#include "report/report.h"
#include "scan/comparison.h"
#include "source/catalog.h"

// Each problem becomes an error or a warning. With `lists_adopted`, the audit also gets a migration
// report of the adopted objects, and those that do not load get only one line on standard error.
void report_add_catalog(Report *report, const Catalog *catalog, bool lists_adopted, Value now);

// Finishes the comparison. From then on the report has failures only if there are differences.
void report_add_comparison(Report *report, Comparison *comparison);

// Appends `report->audit.comparison` as text for people.
void report_write_comparison(Buf *out, const Report *report);
