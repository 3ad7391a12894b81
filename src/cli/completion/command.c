// cli/completion/command.c: `usher completion`. The scripts only relay what
// cli/completion/candidates.h answers.
#include "base/embedded.h"
#include "cli/commands.h"

static ExitStatus run(const Args *args) {
    Str shell = args->operands.items[0];
    Buf text = buf_in(args->arena);
    buf_add(&text, embedded_text(str_concat(args->arena, STR("src/cli/completion/usher."), shell)));
    Diag diag = {0};
    if (text.len == 0) {
        diag_set(&diag, NO_SPAN, "the shell must be bash, zsh or fish, not '%.*s'", STR_ARG(shell));
        return command_fail(&diag);
    }
    return command_print(&text, &diag) ? EXIT_OK : command_fail(&diag);
}

const Command completion_command = {
    .name = "completion",
    .operands = "bash|zsh|fish",
    .summary = "Print a script that completes usher's words in a shell",
    .description = "Prints a script with which the shell completes commands, flags, packs and "
                   "their settings. The .deb and 'cmake --install' put these in place; otherwise, "
                   "add one of the lines below to the shell's start-up file.",
    .examples = "source <(usher completion bash)\n"
                "source <(usher completion zsh)    # after compinit\n"
                "usher completion fish | source\n",
    .run = run,
};
