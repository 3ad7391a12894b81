#include "base/hash.h"
#include "policy/dialect/dialect.h"
#include "report/format/format.h"
#include "report/migration.h"
#include "report/wording.h"

#define MAX_NAMED_DOCUMENTS 5

// Those that only an audit has come last.
static const ReportFormat *const formats[REPORT_FORMAT_COUNT] = {
    &report_text, &report_yaml, &report_json, &report_sarif, &report_junit, &report_html};

const char *report_format_name(ReportKind kind, size_t index) {
    return kind == REPORT_AUDIT || formats[index]->write_preview ? formats[index]->name : NULL;
}

bool report_start(Arena *arena, ReportKind kind, size_t format_index, ReportOutput output,
                  Report *out, Diag *diag) {
    const ReportFormat *format = formats[format_index];
    *out = (Report){
        .arena = arena,
        .kind = kind,
        .format = format,
        .format_state = arena_zeroed(arena, 1, format->state_size, _Alignof(max_align_t)),
        .output = output,
        .check.assumptions.arena = arena,
        .audit.by_policy.index.arena = arena,
    };
    return out->format_state || diag_no_memory(diag);
}

// ---- Printing ----

static const ReportFrame *frame_of(const Report *report) {
    return report->kind == REPORT_CHECK ? &report->format->check : &report->format->audit;
}

// A buffer for the next piece of output. The first piece starts with the format's opening.
static Buf begin_piece(Report *report, Arena *arena) {
    Buf text = buf_in(arena);
    if (!report->has_begun)
        buf_add(&text, str_from(frame_of(report)->opening));
    report->has_begun = true;
    return text;
}

static bool print_piece(Report *report, const Arena *arena, Buf *text) {
    Diag diag = {0};
    text->failed |= arena->exhausted;
    if (!report->is_broken && !report->output.print(text, &diag)) {
        report->output.print_error(&diag);
        report->is_broken = true;
    }
    return !report->is_broken;
}

// ---- Results ----

static void count_remarks(Report *report, Arena *scratch, const PreviewResult *result) {
    size_t counts[REMARK_TYPE_COUNT] = {0};
    for (; result; result = result->template) {
        RemarkVec remarks = remarks_of(scratch, result);
        for (size_t i = 0; i < remarks.len; i++)
            counts[remarks.items[i].type]++;
    }
    for (size_t type = 0; type < REMARK_TYPE_COUNT; type++)
        report->check.remarked[type] += type == REMARK_GENERATED ? counts[type] : counts[type] > 0;
}

static void count_preview(Report *report, const PreviewResult *result) {
    const Verdict *verdict = &result->verdict;
    const Verdict *pod = result->template ? &result->template->verdict : NULL;
    report->result_count++;
    report->has_failures |= !verdict->allowed || (pod && !pod->allowed);
    report->check.denied += !verdict->allowed;
    report->check.denied_templates += pod && !pod->allowed;
    report->check.mutated += verdict->allowed && value_item_count(result->patch) > 0;
    report->check.warned += verdict->warnings.len > 0 || (pod && pod->warnings.len > 0);
    report->check.unmatched += !report_preview_is_matched(result);
    MapBuilder *assumptions = &report->check.assumptions;
    for (size_t i = 0; i < result->assumptions.len; i++) {
        Str sentence = result->assumptions.items[i];
        if (!value_exists(map_find(assumptions, value_string(sentence))))
            map_put(assumptions, value_string(str_copy(report->arena, sentence)), value_null());
    }
}

bool report_add_preview(Report *report, Arena *scratch, const PreviewResult *result) {
    Buf text = begin_piece(report, scratch);
    report->format->write_preview(report, scratch, result, &text);
    count_preview(report, result);
    count_remarks(report, scratch, result);
    return print_piece(report, scratch, &text);
}

// An object that is merely not checked is not listed: the cause is reported once, as an error.
bool report_lists_effects(unsigned effects) {
    return effects & ~(1u << SCAN_PASSED | 1u << SCAN_NOT_CHECKED);
}

bool report_lists_scan(const ScanResult *result) {
    return report_lists_effects(scan_result_effects(result));
}

static Value identity_of(const ScanResult *result) {
    uint64_t kind = hash_combine(hash_str(result->kind.group), hash_str(result->kind.kind));
    uint64_t name = hash_combine(hash_str(result->namespace_name), hash_str(result->name));
    return value_int((int64_t)hash_combine(kind, name));
}

unsigned report_earlier_effects(const Report *report, const ScanResult *result) {
    return report->audit.is_second_scan
               ? (unsigned)value_int_or(map_find(&report->audit.counted, identity_of(result)), 0)
               : 0;
}

static void count_object(Report *report, const ScanResult *result) {
    const unsigned not_passed = ~(1u << SCAN_PASSED);
    unsigned effects = scan_result_effects(result);
    unsigned earlier = report_earlier_effects(report, result);
    scan_counts_add_again(&report->audit.totals, earlier, effects);
    report->audit.not_passed += (effects & not_passed) && !(earlier & not_passed);
    if (report->audit.counted.arena && !report->audit.is_second_scan)
        map_put(&report->audit.counted, identity_of(result), value_int(effects));
}

bool report_add_scan(Report *report, Arena *scratch, const ScanResult *result) {
    if (result->outcomes.len > 0)
        count_object(report, result);
    scan_tally_add_policies(&report->audit.by_policy, scratch, result);
    if (!report_lists_scan(result))
        return true;
    for (size_t i = 0; i < result->outcomes.len; i++)
        report->has_failures |= report_fails_on(report, result->outcomes.items[i].effect);
    Buf text = begin_piece(report, scratch);
    report->format->write_scan(report, scratch, result, &text);
    report->result_count++;
    return print_piece(report, scratch, &text);
}

bool report_is_enforced(const Report *report, bool excluded) {
    return !excluded && !report->audit.warn_only;
}

void report_expect_second_scan(Report *report) {
    report->audit.counted.arena = report->arena;
}

void report_begin_second_scan(Report *report) {
    report->audit.is_second_scan = true;
    if (!report->audit.warn_only)
        return;
    for (size_t i = 0; i < report->audit.by_policy.rows.len; i++)
        report->audit.by_policy.rows.items[i].excluded = true;
    report->audit.warn_only = false;
    report_add_warning(report, &(Diag){.message = "the installation is in the mode 'warn', so only "
                                                  "the API server's own policies are enforced"});
}

bool report_fails_on(const Report *report, ScanEffect effect) {
    return (effect == SCAN_DENIED && !report->audit.compares) ||
           (effect == SCAN_REFUSED && report->audit.fixes);
}

// ---- Errors and warnings ----

void report_keep_note(Report *report, bool is_error, Str source, const Diag *diag) {
    Arena *arena = report->arena;
    SourcePosition position = span_position(diag->span);
    Str file = str_copy(arena, diag->span.source ? diag->span.source->name : source);
    ReportNote note = {
        .source = report_source(arena, file, position.line),
        .message = str_copy(arena, str_from(diag->message)),
        .fix = str_copy(arena, str_from(diag->fix)),
    };
    if (report->kind == REPORT_CHECK) {
        note.file = file;
        note.line = position.line;
        note.column = position.column;
    } else if (source.len > 0) {
        note.source = str_copy(arena, source);
    }
    report->is_broken |= !VEC_PUSH(arena, is_error ? &report->errors : &report->warnings, note);
}

// `audit --fix` scans twice, and so meets most errors twice.
void report_add_error(Report *report, Str source, const Diag *diag) {
    for (size_t i = 0; report->kind == REPORT_AUDIT && i < report->errors.len; i++)
        if (str_eq(report->errors.items[i].source, source) &&
            str_is(report->errors.items[i].message, diag->message))
            return;
    report->output.print_error(diag);
    report_keep_note(report, true, source, diag);
}

void report_add_warning(Report *report, const Diag *diag) {
    report->output.print_warning(diag);
    report_keep_note(report, false, STR(""), diag);
}

void report_add_brief_warning(Report *report, const Diag *diag) {
    Buf text = buf_in(report->arena);
    diag_render_brief(&text, diag);
    Diag line = {0};
    diag_set(&line, NO_SPAN, "%s", buf_cstr(&text));
    report->output.print_warning(&line);
    report_keep_note(report, false, STR(""), diag);
}

void report_print_left_out(const Report *report, const StrVec *titles, bool is_error) {
    if (titles->len == 0)
        return;
    StrVec named = {.items = titles->items, .len = size_min(titles->len, MAX_NAMED_DOCUMENTS)};
    size_t rest = titles->len - named.len;
    Diag diag = {0};
    diag_set(&diag, NO_SPAN, "usher %s the %.*s%.*s", is_error ? "cannot run" : "skips",
             STR_ARG(str_join(report->arena, &named, ", the ")),
             STR_ARG(rest ? str_format(report->arena, " and %zu more", rest) : STR("")));
    (is_error ? report->output.print_error : report->output.print_warning)(&diag);
}

void report_add_migration(Report *report, const PolicySet *set, const NodeVec *documents, Value now,
                          bool skips_unsupported) {
    report->check.migration = migration_entries(report->arena, set, documents, now);
    report->check.file_errors = report->errors.len;
    const SkippedPolicyVec *skipped = policy_set_skipped(set);
    StrVec errors = {0}, warnings = {0};
    for (size_t i = 0; i < skipped->len; i++) {
        Diag cause = skipped->items[i].cause;
        bool is_error = !skips_unsupported || cause.code != DIAG_UNSUPPORTED;
        Str title = policy_document_title(report->arena, skipped->items[i].document.value);
        diag_set(&cause, cause.span, "%.*s: %s", STR_ARG(title), cause.message);
        report_keep_note(report, is_error, STR(""), &cause);
        report->is_broken |= !VEC_PUSH(report->arena, is_error ? &errors : &warnings, title);
    }
    report_print_left_out(report, &warnings, false);
    report_print_left_out(report, &errors, true);
}

// ---- The end ----

bool report_finish(Report *report) {
    Buf text = begin_piece(report, report->arena);
    scan_tally_sort(&report->audit.by_policy);
    frame_of(report)->write_end(report, &text);
    return print_piece(report, report->arena, &text) && report->errors.len == 0;
}

void report_abort(Report *report, const Diag *diag) {
    if (!report->format->is_for_ci || !report->format_state) {
        report->output.print_error(diag);
        return;
    }
    report_add_error(report, STR(""), diag);
    (void)!report_finish(report); // always false, since the report has an error
}
