#include "cli/report.h"

// The first is the default.
static const ReportFormat *const formats[] = {&report_text, &report_json};

const Flag report_flags[] = {
    {"output", 'o', "text|json", "The format (default: text)"},
    {NULL},
};

bool report_start(const Args *args, size_t policies, Report *out, Diag *diag) {
    const char *names[COUNT_OF(formats) + 1] = {0};
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        names[i] = formats[i]->name;
    size_t chosen = 0;
    if (!args_choice(args, "output", names, &chosen, diag))
        return false;
    Arena *arena = args->arena;
    *out = (Report){arena, formats[chosen], policies, .assumed.arena = arena};
    Buf text = buf_in(arena);
    buf_add_cstr(&text, out->format->opening);
    return command_print(&text, diag);
}

static void print(Report *report, const Buf *text) {
    Diag diag = {0};
    if (!report->broken && !command_print(text, &diag)) {
        command_fail(&diag);
        report->broken = true;
    }
}

static void keep_assumption(Report *report, Str assumption) {
    if (value_exists(map_find(&report->assumed, value_string(assumption))))
        return;
    assumption = str_copy(report->arena, assumption);
    if (VEC_PUSH(report->arena, &report->assumptions, assumption))
        map_put(&report->assumed, value_string(assumption), value_null());
}

bool report_result(Report *report, Arena *scratch, const Result *result) {
    Buf text = buf_in(scratch);
    report->format->result(report, scratch, result, &text);
    text.failed |= scratch->exhausted;
    print(report, &text);
    const Verdict *verdict = &result->verdict;
    report->results++;
    report->denied += !verdict->allowed;
    report->mutated += verdict->allowed && value_item_count(result->patch) > 0;
    report->warned += verdict->warnings.len > 0;
    report->unmatched += verdict->allowed && verdict->outcomes.len == 0;
    for (size_t i = 0; i < result->assumptions.len; i++)
        keep_assumption(report, result->assumptions.items[i]);
    return !report->broken;
}

void report_bad_input(Report *report, Str file, const Diag *diag) {
    command_fail(diag);
    Arena *arena = report->arena;
    size_t line = span_position(diag->span).line;
    ReportError error = {
        .source = line ? str_format(arena, "%.*s:%zu", STR_ARG(file), line) : str_copy(arena, file),
        .message = str_copy(arena, str_from(diag->message)),
        .fix = str_copy(arena, str_from(diag->fix)),
    };
    report->broken |= !VEC_PUSH(arena, &report->errors, error);
}

ExitStatus report_finish(Report *report) {
    Buf text = buf_in(report->arena);
    report->format->end(report, &text);
    text.failed |= report->arena->exhausted;
    print(report, &text);
    if (report->broken || report->errors.len)
        return EXIT_UNABLE;
    return report->denied ? EXIT_FOUND : EXIT_FINE;
}
