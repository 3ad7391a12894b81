#include "cli/commands.h"

#include "base/suggest.h"
#include "cli/args.h"
#include "cli/completion/candidates.h"
#include "cli/help/help.h"
#include "cli/plugin.h"

#include <stdio.h>

const Command *const all_commands[] = {
    &serve_command,         &controller_command,  &install_command,
    &uninstall_command,     &policy_list_command, &policy_apply_command,
    &policy_delete_command, &check_command,       &test_command,
    &eval_command,          &audit_command,       &doctor_command,
    &explain_command,       &probe_command,       &verify_command,
    &convert_command,       &pack_list_command,   &pack_show_command,
    &completion_command,    &manual_command,      NULL,
};

// The limit of the arena that lasts as long as the command, which mostly holds loaded policies.
// Memory is allocated only as it is needed.
#define COMMAND_MEMORY_LIMIT (2048 * MIB)

// The words of the command line that have not been dealt with yet.
typedef struct {
    char **items;
    size_t len;
} CommandWords;

static Str word_at(CommandWords words, size_t index) {
    return index < words.len ? str_from(words.items[index]) : STR("");
}

static CommandWords words_skip(CommandWords words, size_t count) {
    count = size_min(count, words.len);
    return (CommandWords){words.items + count, words.len - count};
}

static bool asks_for_help(Str word) {
    return str_is(word, "help") || str_is(word, "--help") || str_is(word, "-h");
}

// Finds the command that *words starts with, and moves past its name.
static const Command *take_command(CommandWords *words) {
    for (const Command *const *command = all_commands; *command; command++) {
        Str first, second;
        bool two_words = str_cut(str_from((*command)->name), ' ', &first, &second);
        if (str_eq(first, word_at(*words, 0)) &&
            (!two_words || str_eq(second, word_at(*words, 1)))) {
            *words = words_skip(*words, two_words ? 2 : 1);
            return *command;
        }
    }
    return NULL;
}

// Whether `word` is the first word of a two-word command, as "pack" is in "pack show".
static bool is_family(Str word) {
    for (const Command *const *command = all_commands; *command; command++) {
        Str first, second;
        if (str_cut(str_from((*command)->name), ' ', &first, &second) && str_eq(first, word))
            return true;
    }
    return false;
}

static ExitStatus fail_unknown(Arena *arena, CommandWords words) {
    Diag diag = {0};
    Str name = word_at(words, 0);
    if (str_has_prefix(name, STR("-"))) {
        diag_set(&diag, NO_SPAN, "expected a command, not '%.*s'", STR_ARG(name));
        diag_set_fix(&diag, "flags go after the command; 'usher --help' lists the commands");
        return command_fail(&diag);
    }
    bool in_family = is_family(name);
    if (in_family)
        name = str_format(arena, "%.*s %.*s", STR_ARG(name), STR_ARG(word_at(words, 1)));
    Suggestion nearest = {.wrong = name};
    for (const Command *const *command = all_commands; *command; command++) {
        Str whole = str_from((*command)->name), first, second;
        str_cut(whole, ' ', &first, &second);
        suggest_offer(&nearest, in_family ? whole : first);
    }
    diag_set(&diag, NO_SPAN, "unknown command '%.*s'", STR_ARG(name));
    if (!suggest_as_fix(&nearest, &diag))
        diag_set_fix(&diag, "'usher --help' lists the commands");
    return command_fail(&diag);
}

static ExitStatus print(const Buf *text) {
    Diag diag = {0};
    Buf renamed = buf_in(text->arena);
    plugin_add_renamed(&renamed, buf_str(text));
    renamed.failed |= text->failed;
    return command_print(&renamed, &diag) ? EXIT_OK : command_fail(&diag);
}

// Handles a command line that is empty, has only the first word of a two-word command, or names an
// unknown command.
static ExitStatus run_without_command(Arena *arena, CommandWords words, bool help) {
    Str family = is_family(word_at(words, 0)) ? word_at(words, 0) : STR("");
    CommandWords rest = words_skip(words, family.len ? 1 : 0);
    if (rest.len && !asks_for_help(word_at(rest, 0)))
        return fail_unknown(arena, words);
    Buf text = buf_in(arena);
    help_write_overview(&text, all_commands, family);
    if (help || rest.len)
        return print(&text);
    Buf renamed = buf_in(arena);
    plugin_add_renamed(&renamed, buf_str(&text));
    fputs(buf_cstr(&renamed), stderr);
    return EXIT_ERROR;
}

static ExitStatus dispatch(Arena *arena, CommandWords words) {
    Buf text = buf_in(arena);
    if (str_is(word_at(words, 0), "--version") || str_is(word_at(words, 0), "version")) {
        buf_add_cstr(&text, "usher " USHER_VERSION "\n");
        return print(&text);
    }
    if (str_is(word_at(words, 0), COMPLETE_COMMAND)) {
        complete_write(&text, all_commands, words.items + 1, words.len - 1);
        return print(&text);
    }
    bool help = asks_for_help(word_at(words, 0));
    if (help)
        words = words_skip(words, 1);
    const Command *command = take_command(&words);
    if (!command)
        return run_without_command(arena, words, help);
    if (help || args_ask_for_help(words.items, words.len)) {
        help_write_command(&text, command);
        return print(&text);
    }
    Args args = {.arena = arena};
    Diag diag = {0};
    if (!args_parse(command, words.items, words.len, &args, &diag))
        return command_fail(&diag);
    return command->run(&args);
}

ExitStatus commands_run(int argc, char **argv) {
    Arena arena = arena_make(COMMAND_MEMORY_LIMIT);
    ExitStatus status = dispatch(&arena, words_skip((CommandWords){argv, (size_t)argc}, 1));
    arena_free(&arena);
    return status;
}
