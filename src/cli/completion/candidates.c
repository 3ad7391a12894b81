#include "cli/completion/candidates.h"

#include "cli/args.h"
#include "policy/pack/pack.h"

typedef struct {
    Arena *arena;
    Str kept;  // the start of the word that is not completed: "--pack="
    Str typed; // the rest
    const char *kind;
    Buf lines;
    StrVec offered;
} Completions;

static void offer(Completions *offers, Str word, Str description) {
    if (!str_has_prefix(word, offers->typed) || str_vec_has(&offers->offered, word) ||
        !VEC_PUSH(offers->arena, &offers->offered, word))
        return;
    Str first_line, rest;
    str_cut(description, '\n', &first_line, &rest);
    buf_printf(&offers->lines, "%.*s%.*s\t%.*s\n", STR_ARG(offers->kept), STR_ARG(word),
               STR_ARG(first_line));
}

static void offer_packs(Completions *offers, bool settings) {
    StrVec names = {0};
    if (!pack_names(offers->arena, &names))
        return;
    for (size_t i = 0; i < names.len; i++) {
        Pack pack;
        Diag diag = {0};
        if (!pack_open(offers->arena, names.items[i], &pack, &diag))
            continue;
        if (!settings)
            offer(offers, pack.name, pack.summary);
        for (size_t j = 0; settings && j < pack.settings.len; j++) {
            const PackSetting *setting = &pack.settings.items[j];
            offer(
                offers,
                str_format(offers->arena, "%.*s.%.*s=", STR_ARG(pack.name), STR_ARG(setting->name)),
                setting->description);
        }
    }
}

// Offers completions for the placeholder that --help shows: "FILE", "[PATH...]", "bash|zsh|fish".
static void offer_by_placeholder(Completions *offers, Str name) {
    if (str_contains(name, STR("FILE")) || str_contains(name, STR("PATH")))
        offers->kind = "files";
    else if (str_contains(name, STR("FOLDER")))
        offers->kind = "folders";
    else if (str_is(name, "PACK") || str_is(name, "PACK.KEY=VALUE"))
        offer_packs(offers, !str_is(name, "PACK"));
    else if (str_contains(name, STR("|")))
        for (Str choice; str_next_part(&name, '|', &choice);)
            offer(offers, choice, STR(""));
}

static void offer_flags(Completions *offers, const Command *command) {
    for (const FlagGroup *group = command->groups; group && group->flags; group++)
        for (const Flag *flag = group->flags; flag->name; flag++)
            offer(offers, str_format(offers->arena, "--%s", flag->name), str_from(flag->help));
    offer(offers, STR("--help"), STR("Describe this command"));
}

static void offer_operand(Completions *offers, const Command *command, size_t position) {
    Str rest = str_from(command->operands);
    for (Str name; str_next_part(&rest, ' ', &name); position--)
        if (position == 0 || str_contains(name, STR("..."))) {
            offer_by_placeholder(offers, name);
            return;
        }
    // Only a flag can follow.
    offer_flags(offers, command);
}

// The flag that `word` names, such as "--pack" or "-p", if that flag takes a value.
static const Flag *flag_with_value(const Command *command, Str word) {
    const Flag *flag = NULL;
    if (str_take_prefix(&word, STR("--")))
        flag = args_find_flag(command, word, 0);
    else if (word.len == 2 && word.ptr[0] == '-')
        flag = args_find_flag(command, STR(""), word.ptr[1]);
    return flag && flag->value_name ? flag : NULL;
}

// `words` are those between the command's name and the one being typed.
static void offer_arguments(Completions *offers, const Command *command, char *const *words,
                            size_t count) {
    const Flag *waiting = NULL;
    size_t operands = 0;
    bool flags_ended = false;
    for (size_t i = 0; i < count; i++) {
        Str word = str_from(words[i]);
        if (waiting)
            waiting = NULL;
        else if (flags_ended || word.len < 2 || word.ptr[0] != '-')
            operands++;
        else if (str_is(word, "--"))
            flags_ended = true;
        else
            waiting = flag_with_value(command, word);
    }
    bool is_flag = !waiting && !flags_ended && str_has_prefix(offers->typed, STR("-"));
    Str name, value;
    if (is_flag && str_cut(offers->typed, '=', &name, &value)) {
        waiting = flag_with_value(command, name);
        offers->kept = str_slice(offers->typed, 0, name.len + 1);
        offers->typed = value;
        if (!waiting)
            return;
    }
    if (waiting)
        offer_by_placeholder(offers, str_from(waiting->value_name));
    else if (is_flag)
        offer_flags(offers, command);
    else
        offer_operand(offers, command, operands);
}

// `words` are those before the one being typed.
static void offer_next(Completions *offers, const Command *const *commands, char *const *words,
                       size_t count) {
    for (const Command *const *command = commands; *command; command++) {
        Str rest = str_from((*command)->name), part = {0};
        size_t matched = 0;
        bool more;
        while ((more = str_next_part(&rest, ' ', &part)) && matched < count &&
               str_is(part, words[matched]))
            matched++;
        if (!more)
            offer_arguments(offers, *command, words + matched, count - matched);
        else if (matched == count)
            offer(offers, part, str_from(rest.len ? "" : (*command)->summary));
    }
    if (count == 0 && str_has_prefix(offers->typed, STR("-"))) {
        offer(offers, STR("--help"), STR("List the commands"));
        offer(offers, STR("--version"), STR("Print the version"));
    }
}

void complete_write(Buf *out, const Command *const *commands, char *const *words, size_t count) {
    Arena *arena = out->arena;
    Completions offers = {arena, .kind = "words", .lines = buf_in(arena)};
    if (count > 0)
        offers.typed = str_from(words[--count]);
    size_t skipped = count > 0 && strcmp(words[0], "help") == 0;
    offer_next(&offers, commands, words + skipped, count - skipped);
    buf_printf(out, "%s\n%s", offers.kind, buf_cstr(&offers.lines));
}
