#include "cli/flags/report.h"

#include <stdio.h>

const Flag report_audit_flags[] = {
    {"output", 'o', "text|yaml|json|sarif|junit|html", "The format (default: text)"},
    {NULL},
};

const Flag report_check_flags[] = {
    {"output", 'o', "text|yaml|json|sarif|junit", "The format (default: text)"},
    {NULL},
};

static void print_to_stderr(Str text) {
    fwrite(text.ptr, 1, text.len, stderr);
}

bool report_flags_start(const Args *args, ReportKind kind, Report *out, Diag *diag) {
    ReportOutput output = {.print = command_print,
                           .print_error = command_print_error,
                           .print_warning = command_warn,
                           .print_to_stderr = print_to_stderr};
    const char *names[REPORT_FORMAT_COUNT + 1] = {0};
    for (size_t i = 0; i < REPORT_FORMAT_COUNT; i++)
        names[i] = report_format_name(kind, i);
    size_t format = 0;
    bool is_valid = args_choice(args, "output", names, &format, diag);
    return report_start(args->arena, kind, format, output, out, diag) && is_valid;
}

ExitStatus report_flags_finish(Report *report) {
    if (!report_finish(report))
        return EXIT_ERROR;
    return report->has_failures ? EXIT_FINDINGS : EXIT_OK;
}

ExitStatus report_flags_abort(Report *report, const Diag *diag) {
    report_abort(report, diag);
    return EXIT_ERROR;
}
