// cli/terminal.h: prompts and progress for a user at a terminal.
#pragma once

#include "base/diag.h"

bool terminal_can_ask(void);

// Asks whether to go on. If the user declines or there is no terminal, this fails with the message
// `otherwise`, such as "nothing was deleted". With no terminal it also advises --yes.
MUST_USE bool terminal_confirm(const char *otherwise, Diag *diag);

// Whether standard error is a terminal on which a progress line can be redrawn.
bool terminal_shows_progress(void);
