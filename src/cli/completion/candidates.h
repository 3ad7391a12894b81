// cli/completion/candidates.h: what may come next on a command line, from the tables that the
// parser reads. The scripts of `usher completion` ask with `usher __complete WORD...`, so they
// never go stale.
#pragma once

#include "cli/command.h"

#define COMPLETE_COMMAND "__complete"

// `words` follow the program's name; the last is the one being typed, and may be empty. The first
// line written is "files", "folders" or "words". After "words", each line is a replacement for the
// whole last word, a tab and a description. `out` must live in an arena.
void complete_write(Buf *out, const Command *const *commands, char *const *words, size_t count);
