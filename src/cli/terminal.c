#include "cli/terminal.h"

#include "host/environment.h"

#include <stdio.h>
#include <unistd.h>

bool terminal_can_ask(void) {
    return isatty(STDIN_FILENO);
}

bool terminal_confirm(const char *otherwise, Diag *diag) {
    if (!terminal_can_ask()) {
        diag_set_fix(diag, "add --yes");
        return diag_fail(diag, NO_SPAN, "%s: there is no terminal on which to ask", otherwise);
    }
    fputs("Go on? [y/N] ", stderr);
    char line[64];
    Str answer = str_trim(str_from(fgets(line, sizeof line, stdin)));
    return str_eq_nocase(answer, STR("y")) || str_eq_nocase(answer, STR("yes")) ||
           diag_fail(diag, NO_SPAN, "%s", otherwise);
}

bool terminal_shows_progress(void) {
    return isatty(STDERR_FILENO) && !str_is(environment_get("TERM"), "dumb");
}
