// report/audit_junit.c: an audit as JUnit XML: a suite for each policy, and a case for each
// namespace. A suite's counts stand before its cases, so a case for each object would have to be
// kept.
#include "report/audit_report.h"
#include "report/junit.h"

// How many failures a case lists, and how many lesser findings.
#define MAX_LISTED 50

typedef struct {
    Buf text;
    size_t counts[2]; // of lesser findings, and of failures
} Listed;

typedef struct {
    MapBuilder places;
    VEC(Listed) lists;
} Findings;

static Str key_of(Arena *arena, Str policy, Str namespace_name, bool excluded) {
    return str_format(arena, "%d%.*s/%.*s", excluded, STR_ARG(namespace_name), STR_ARG(policy));
}

// NULL if the arena is full.
static Listed *list_for(const AuditReport *report, Str key) {
    Findings *findings = report->state;
    findings->places.arena = report->arena;
    Value place = map_find(&findings->places, value_string(key));
    if (!value_exists(place)) {
        place = value_int((int64_t)findings->lists.len);
        if (!VEC_PUSH(report->arena, &findings->lists, (Listed){buf_in(report->arena)}))
            return NULL;
        map_put(&findings->places, value_string(str_copy(report->arena, key)), place);
    }
    return &findings->lists.items[place.integer];
}

static void keep_result(AuditReport *report, Arena *scratch, const ScanResult *result, Buf *out) {
    (void)out;
    for (size_t i = 0; i < result->outcomes.len; i++) {
        const ScanOutcome *outcome = &result->outcomes.items[i];
        if (outcome->effect == SCAN_PASSED)
            continue;
        Listed *listed = list_for(
            report, key_of(scratch, outcome->policy, result->namespace_name, result->excluded));
        bool fails = audit_report_fails_on(report, outcome->effect);
        if (!listed || listed->counts[fails]++ >= MAX_LISTED)
            continue;
        audit_write_subject(&listed->text, result);
        buf_add_cstr(&listed->text, ": ");
        audit_write_outcome(&listed->text, outcome);
        buf_add_char(&listed->text, '\n');
    }
}

static Str listing_of(const AuditReport *report, const ScanTallyRow *row) {
    Listed *listed =
        list_for(report, key_of(report->arena, row->name, row->namespace_name, row->excluded));
    if (!listed)
        return STR("");
    size_t more = 0;
    for (size_t i = 0; i < COUNT_OF(listed->counts); i++)
        more += listed->counts[i] - size_min(listed->counts[i], MAX_LISTED);
    if (more)
        buf_printf(&listed->text, "and %zu more, which the other formats list\n", more);
    return buf_str(&listed->text);
}

static void add_row(const AuditReport *report, Junit *junit, const ScanTallyRow *row) {
    const size_t *counts = row->counts.effects;
    Buf message = buf_in(report->arena);
    buf_printf(&message, "of %zu objects: ", row->counts.objects);
    audit_write_counts(&message, &row->counts, "all passed");
    JunitCase test = {
        str_concat(report->arena, audit_row_namespace(row),
                   audit_report_enforces(report, row->excluded) ? STR("") : STR(" (not enforced)")),
        row->name, .message = buf_str(&message)};
    if (counts[SCAN_NOT_CHECKED])
        test.outcome = JUNIT_ERROR;
    else if (counts[SCAN_DENIED] || (report->fixes && counts[SCAN_REFUSED]))
        test.outcome = JUNIT_FAILURE;
    *(test.outcome == JUNIT_PASSED ? &test.output : &test.details) = listing_of(report, row);
    junit_add(junit, &test);
}

static void end(AuditReport *report, Buf *out) {
    Junit junit = {0};
    const ScanTallyRow *rows = report->tally.rows.items;
    for (size_t i = 0; i < report->tally.rows.len; i++) {
        if (i == 0 || !str_eq(rows[i].name, rows[i - 1].name))
            junit_begin_suite(&junit, rows[i].name);
        add_row(report, &junit, &rows[i]);
    }
    if (report->scope->skips.len)
        junit_begin_suite(&junit, STR("not checked"));
    for (size_t i = 0; i < report->scope->skips.len; i++) {
        const ScanSkip *skip = &report->scope->skips.items[i];
        junit_add(&junit, &(JunitCase){skip->policy, STR("not checked"), .outcome = JUNIT_SKIPPED,
                                       .message = skip->reason});
    }
    if (report->errors.len)
        junit_begin_suite(&junit, STR("errors"));
    for (size_t i = 0; i < report->errors.len; i++) {
        const AuditNote *error = &report->errors.items[i];
        junit_add(&junit, &(JunitCase){error->source.len ? error->source : STR("audit"),
                                       STR("errors"), .outcome = JUNIT_ERROR,
                                       .message = error->message, .details = error->fix});
    }
    junit_finish(&junit, STR("usher audit"), out);
}

const AuditFormat audit_junit = {"", keep_result, end, sizeof(Findings), .is_for_ci = true};
