// cli/help/help.h: the texts of --help, made from the tables that the parser reads.
#pragma once

#include "cli/command.h"

// Lists `commands`, which end with NULL; if `family` is not empty, only those that start with it.
void help_write_overview(Buf *out, const Command *const *commands, Str family);

void help_write_command(Buf *out, const Command *command);

// Iterates over a description. A paragraph with an indented line is a table or a list, and keeps
// its layout: *verbatim.
bool help_next_paragraph(Str *rest, Str *paragraph, bool *verbatim);

// Appends the words of `text` to a line that holds `column` characters so far, going on at `indent`
// on further lines, and ends the last line.
void help_write_wrapped(Buf *out, Str text, size_t column, size_t indent);
