#include "cli/help/help.h"

#define HELP_WIDTH 80
#define FLAG_HELP_COLUMN 28
#define SUMMARY_COLUMN 14

void help_write_wrapped(Buf *out, Str text, size_t column, size_t indent) {
    if (column + 1 >= indent && column > 0) {
        buf_add_char(out, '\n');
        column = 0;
    }
    buf_add_repeat(out, ' ', indent - column);
    column = indent;
    for (Str line; str_next_part(&text, '\n', &line);) {
        for (Str word; str_next_part(&line, ' ', &word);) {
            if (column > indent && column + 1 + word.len > HELP_WIDTH) {
                buf_add_char(out, '\n');
                buf_add_repeat(out, ' ', indent);
                column = indent;
            } else if (column > indent) {
                buf_add_char(out, ' ');
                column++;
            }
            buf_add(out, word);
            column += word.len;
        }
    }
    buf_add_char(out, '\n');
}

void help_write_overview(Buf *out, const Command *const *commands, Str family) {
    buf_add_cstr(out, "usher enforces and previews Kubernetes admission policies, and diagnoses\n"
                      "webhooks.\n\n"
                      "Usage: usher COMMAND [FLAGS]\n\nCommands:\n");
    for (const Command *const *command = commands; *command; command++) {
        if (!str_has_prefix(str_from((*command)->name), family))
            continue;
        size_t start = out->len;
        buf_printf(out, "  %s", (*command)->name);
        help_write_wrapped(out, str_from((*command)->summary), out->len - start, SUMMARY_COLUMN);
    }
    buf_add_cstr(out,
                 "\n'usher COMMAND --help' describes one; 'usher --version' gives the version.\n"
                 "Exit status: 0 fine, 1 a denial or a failure, 2 could not do the job.\n");
}

static void write_indented(Buf *out, Str text, const char *indent) {
    for (Str line; str_next_part(&text, '\n', &line);)
        buf_printf(out, "%s%.*s\n", line.len ? indent : "", STR_ARG(line));
}

bool help_next_paragraph(Str *rest, Str *paragraph, bool *verbatim) {
    if (rest->len == 0)
        return false;
    *paragraph = str_slice(*rest, 0, str_find(*rest, STR("\n\n")));
    *verbatim = str_has_prefix(*paragraph, STR(" ")) || str_contains(*paragraph, STR("\n "));
    *rest = str_skip(*rest, paragraph->len + 2);
    return true;
}

static void write_paragraphs(Buf *out, Str text) {
    Str paragraph;
    for (bool verbatim; help_next_paragraph(&text, &paragraph, &verbatim);) {
        buf_add_char(out, '\n');
        if (verbatim)
            write_indented(out, paragraph, "");
        else
            help_write_wrapped(out, paragraph, 0, 0);
    }
}

static void write_flag(Buf *out, const Flag *flag) {
    size_t start = out->len;
    if (flag->letter)
        buf_printf(out, "  -%c, --%s", flag->letter, flag->name);
    else
        buf_printf(out, "      --%s", flag->name);
    if (flag->value_name)
        buf_printf(out, " %s", flag->value_name);
    Buf help = {0};
    buf_printf(&help, "%s%s", flag->help, flag->repeats ? " (repeatable)" : "");
    help_write_wrapped(out, buf_str(&help), out->len - start, FLAG_HELP_COLUMN);
    buf_free(&help);
}

void help_write_command(Buf *out, const Command *command) {
    buf_printf(out, "Usage: usher %s%s%s%s\n", command->name, command->groups ? " [FLAGS]" : "",
               command->operands ? " " : "", command->operands ? command->operands : "");
    write_paragraphs(out, str_from(command->description ? command->description : command->summary));
    for (const FlagGroup *group = command->groups; group && group->flags; group++) {
        // A group with no title continues the group before it.
        if (group->title)
            buf_printf(out, "\n%s:\n", group->title);
        for (const Flag *flag = group->flags; flag->name; flag++)
            write_flag(out, flag);
    }
    if (command->examples) {
        buf_add_cstr(out, "\nExamples:\n");
        write_indented(out, str_from(command->examples), "  ");
    }
}
