// cli/args.h: parses a command line by a command's table of flags, in the way of kubectl:
// `--flag value`, `--flag=value`, `-p value`, `-pvalue`, `--switch=false`, flags after operands,
// and `--` before operands that look like flags.
#pragma once

#include "cli/command.h"

// `words` are those after the command's name.
bool args_ask_for_help(char *const *words, size_t count);

// Finds a flag by its letter if that is not 0, and otherwise by its long name. NULL if the command
// has no such flag.
const Flag *args_find_flag(const Command *command, Str name, char letter);

// Set out->arena first. *out points into `words`. The number of operands is checked against the
// command's `operands`: "[X]" may be left out, and "X..." may be repeated.
MUST_USE bool args_parse(const Command *command, char *const *words, size_t count, Args *out,
                         Diag *diag);
