// cli/help/manual.c: `usher manual`: the man page, made from the same tables as --help.
#include "base/number.h"
#include "cli/commands.h"
#include "cli/help/help.h"
#include "host/clock.h"
#include "host/environment.h"

#define DATE_LENGTH 10 // of "2025-01-31"
#define LAST_SECOND_OF_9999 UINT64_C(253402300799)

static const char opening[] =
    ".SH NAME\n"
    "usher \\- enforce and preview Kubernetes admission policies\n"
    ".SH SYNOPSIS\n"
    ".B usher\n"
    ".I COMMAND\n"
    ".RI [ FLAGS ]\n"
    ".SH DESCRIPTION\n"
    "usher enforces Kubernetes' own ValidatingAdmissionPolicy and MutatingAdmissionPolicy\n"
    "as a webhook, and shows the same verdicts with no cluster.\n"
    "Results go to standard output, and all else to standard error.\n"
    "Every command takes\n"
    ".BR \\-\\-help .\n";

static const char closing[] = ".SH EXIT STATUS\n"
                              ".TP\n.B 0\nFine.\n"
                              ".TP\n.B 1\nA denial, a failed test or an error finding.\n"
                              ".TP\n.B 2\nThe job could not be done. This outranks 1.\n"
                              ".SH SEE ALSO\n"
                              ".BR kubectl (1)\n";

// Escapes what roff would read as a request or turn into typographic characters, so that commands
// can be pasted from the page.
static void add_escaped(Buf *out, Str text) {
    static const char *const escapes[] = {
        ['\\'] = "\\e",  ['-'] = "\\-",   ['\''] = "\\(aq", ['"'] = "\\(dq",
        ['`'] = "\\(ga", ['~'] = "\\(ti", ['^'] = "\\(ha",
    };
    if (str_has_prefix(text, STR(".")))
        buf_add_cstr(out, "\\&");
    for (size_t i = 0; i < text.len; i++) {
        unsigned char c = (unsigned char)text.ptr[i];
        if (c < COUNT_OF(escapes) && escapes[c])
            buf_add_cstr(out, escapes[c]);
        else
            buf_add_char(out, text.ptr[i]);
    }
}

static void add_in_font(Buf *out, char font, const char *before, const char *text) {
    buf_printf(out, "%s\\f%c", before, font);
    add_escaped(out, str_from(text));
    buf_add_cstr(out, "\\fR");
}

static void write_lines(Buf *out, Str text) {
    for (Str line; str_next_part(&text, '\n', &line);) {
        add_escaped(out, line);
        buf_add_char(out, '\n');
    }
}

static void write_verbatim(Buf *out, Str text) {
    buf_add_cstr(out, ".RS 4\n.nf\n");
    write_lines(out, text);
    buf_add_cstr(out, ".fi\n.RE\n");
}

static void write_paragraphs(Buf *out, Str text) {
    Str paragraph;
    for (bool verbatim; help_next_paragraph(&text, &paragraph, &verbatim);) {
        buf_add_cstr(out, ".PP\n");
        (verbatim ? write_verbatim : write_lines)(out, paragraph);
    }
}

static void write_flag(Buf *out, const Flag *flag) {
    buf_add_cstr(out, ".TP\n");
    if (flag->letter)
        buf_printf(out, "\\fB\\-%c\\fR, ", flag->letter);
    add_in_font(out, 'B', "\\fB\\-\\-", flag->name);
    if (flag->value_name)
        add_in_font(out, 'I', " ", flag->value_name);
    buf_add_char(out, '\n');
    write_lines(out, str_from(flag->help));
    if (flag->repeats)
        buf_add_cstr(out, "(repeatable)\n");
}

static void write_command(Buf *out, const Command *command) {
    buf_printf(out, ".SS usher %s\n", command->name);
    add_in_font(out, 'B', "\\fBusher ", command->name);
    if (command->groups)
        buf_add_cstr(out, " [\\fIFLAGS\\fR]");
    if (command->operands)
        add_in_font(out, 'I', " ", command->operands);
    buf_add_char(out, '\n');
    write_paragraphs(out, str_from(command->description ? command->description : command->summary));
    for (const FlagGroup *group = command->groups; group && group->flags; group++) {
        if (group->title) {
            add_in_font(out, 'R', ".PP\n", group->title);
            buf_add_cstr(out, ":\n");
        }
        for (const Flag *flag = group->flags; flag->name; flag++)
            write_flag(out, flag);
    }
    if (command->examples) {
        buf_add_cstr(out, ".PP\nExamples:\n");
        write_verbatim(out, str_from(command->examples));
    }
}

static bool write_title(Buf *out, Diag *diag) {
    uint64_t seconds = (uint64_t)clock_unix_seconds();
    Str fixed = environment_get("SOURCE_DATE_EPOCH");
    if (fixed.len && (!number_parse_uint(fixed, 10, &seconds) || seconds > LAST_SECOND_OF_9999))
        return diag_fail(diag, NO_SPAN, "SOURCE_DATE_EPOCH must be seconds since 1970, not '%.*s'",
                         STR_ARG(fixed));
    Buf date = buf_in(out->arena);
    clock_add_date(&date, (int64_t)seconds);
    // No hyphens at the ends of lines, where they would read as parts of a flag.
    buf_printf(out, ".TH USHER 1 %.*s \"usher " USHER_VERSION "\"\n.nh\n.ad l\n", DATE_LENGTH,
               buf_cstr(&date));
    return true;
}

static ExitStatus run(const Args *args) {
    Buf page = buf_in(args->arena);
    Diag diag = {0};
    if (!write_title(&page, &diag))
        return command_fail(&diag);
    buf_add_cstr(&page, opening);
    for (const Command *const *command = all_commands; *command; command++) {
        add_in_font(&page, 'B', ".TP 14\n", (*command)->name);
        buf_add_char(&page, '\n');
        write_lines(&page, str_from((*command)->summary));
    }
    buf_add_cstr(&page, ".SH COMMANDS\n");
    for (const Command *const *command = all_commands; *command; command++)
        write_command(&page, *command);
    buf_add_cstr(&page, closing);
    return command_print(&page, &diag) ? EXIT_OK : command_fail(&diag);
}

const Command manual_command = {
    .name = "manual",
    .summary = "Print the man page",
    .description = "Prints the man page, in roff. It is dated today, or by SOURCE_DATE_EPOCH.",
    .examples = "usher manual | man -l -\n",
    .run = run,
};
