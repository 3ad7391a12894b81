// cli/commands.h: every command, and the way from a command line to one of them.
// A new command is a file that defines its Command, a line here, and a line in commands.c.
#pragma once

#include "cli/command.h"

extern const Command serve_command;
extern const Command controller_command;
extern const Command install_command;
extern const Command uninstall_command;
extern const Command policy_list_command;
extern const Command policy_apply_command;
extern const Command policy_delete_command;
extern const Command check_command;
extern const Command test_command;
extern const Command eval_command;
extern const Command audit_command;
extern const Command doctor_command;
extern const Command explain_command;
extern const Command probe_command;
extern const Command verify_command;
extern const Command convert_command;
extern const Command pack_list_command;
extern const Command pack_show_command;
extern const Command completion_command;
extern const Command manual_command;

// In the order of --help, and ended by NULL.
extern const Command *const all_commands[];

ExitStatus commands_run(int argc, char **argv);
