#include "report/report.h"

static const ReportFormat *const formats[REPORT_CHOICE_COUNT] = {
    [REPORT_TEXT] = &report_text,   [REPORT_YAML] = &report_yaml,   [REPORT_JSON] = &report_json,
    [REPORT_SARIF] = &report_sarif, [REPORT_JUNIT] = &report_junit,
};

const Flag report_flags[] = {
    {"output", 'o', "text|yaml|json|sarif|junit", "The format (default: text)"},
    {NULL},
};

bool report_flags_read(const Args *args, ReportChoice *out, Diag *diag) {
    const char *names[COUNT_OF(formats) + 1] = {0};
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        names[i] = formats[i]->name;
    size_t chosen = 0;
    if (!args_choice(args, "output", names, &chosen, diag))
        return false;
    *out = (ReportChoice)chosen;
    return true;
}

bool report_start(const Args *args, size_t policies, Report *out, Diag *diag) {
    Arena *arena = args->arena;
    ReportChoice choice;
    if (!report_flags_read(args, &choice, diag))
        return false;
    const ReportFormat *format = formats[choice];
    void *state = arena_zeroed(arena, 1, format->state_size, _Alignof(max_align_t));
    if (!state)
        return diag_no_memory(diag);
    *out = (Report){arena, format, state, policies, .assumed.arena = arena};
    Buf text = buf_in(arena);
    buf_add_cstr(&text, format->opening);
    return command_print(&text, diag);
}

static void print(Report *report, const Buf *text) {
    Diag diag = {0};
    if (!report->broken && !command_print(text, &diag)) {
        command_fail(&diag);
        report->broken = true;
    }
}

static void keep_assumption(Report *report, Str sentence) {
    if (value_exists(map_find(&report->assumed, value_string(sentence))))
        return;
    sentence = str_copy(report->arena, sentence);
    if (VEC_PUSH(report->arena, &report->assumptions, sentence))
        map_put(&report->assumed, value_string(sentence), value_null());
}

static void count(Report *report, const PreviewResult *result) {
    const Verdict *verdict = &result->verdict;
    const Verdict *pod = result->template ? &result->template->verdict : NULL;
    report->results++;
    report->denied += !verdict->allowed;
    report->denied_templates += pod && !pod->allowed;
    report->mutated += verdict->allowed && value_item_count(result->patch) > 0;
    report->warned += verdict->warnings.len > 0 || (pod && pod->warnings.len > 0);
    report->unmatched += !result_is_matched(result);
}

bool report_result(Report *report, Arena *scratch, const PreviewResult *result) {
    Buf text = buf_in(scratch);
    report->format->result(report, scratch, result, &text);
    text.failed |= scratch->exhausted;
    print(report, &text);
    count(report, result);
    for (size_t i = 0; i < result->assumptions.len; i++)
        keep_assumption(report, result->assumptions.items[i]);
    return !report->broken;
}

static void keep_note(Report *report, ReportNoteVec *notes, Str file, const Diag *diag) {
    Arena *arena = report->arena;
    SourcePosition position = span_position(diag->span);
    ReportNote note = {str_copy(arena, diag->span.source ? diag->span.source->name : file),
                       position.line, position.column, str_copy(arena, str_from(diag->message)),
                       str_copy(arena, str_from(diag->fix))};
    report->broken |= !VEC_PUSH(arena, notes, note);
}

void report_bad_input(Report *report, Str file, const Diag *diag) {
    command_fail(diag);
    keep_note(report, &report->errors, file, diag);
}

void report_add_warning(Report *report, const Diag *diag) {
    command_warn(diag);
    keep_note(report, &report->warnings, STR(""), diag);
}

ExitStatus report_finish(Report *report) {
    Buf text = buf_in(report->arena);
    report->format->end(report, &text);
    text.failed |= report->arena->exhausted;
    print(report, &text);
    if (report->broken || report->errors.len)
        return EXIT_ERROR;
    return report->denied || report->denied_templates ? EXIT_FINDINGS : EXIT_OK;
}

ExitStatus report_failure(const Args *args, const Diag *diag) {
    ReportChoice choice;
    Report report;
    Diag ignored = {0};
    if (!report_flags_read(args, &choice, &ignored) || !formats[choice]->is_for_ci ||
        !report_start(args, 0, &report, &ignored))
        return command_fail(diag);
    report_bad_input(&report, STR(""), diag);
    return report_finish(&report);
}

Str report_source(Arena *arena, Str file, size_t line) {
    return line ? str_format(arena, "%.*s:%zu", STR_ARG(file), line) : file;
}
