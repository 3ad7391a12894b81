// cli/terminal.h: dealing with the person at the terminal, if there is one.
#pragma once

#include "base/diag.h"

// Asks whether to go on. On a no, or with no terminal, it fails with `otherwise`, such as "nothing
// was deleted", and in the second case advises --yes.
MUST_USE bool terminal_confirm(const char *otherwise, Diag *diag);

// Whether a line on standard error can be drawn again and again.
bool terminal_shows_progress(void);
