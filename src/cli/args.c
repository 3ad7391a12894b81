#include "cli/args.h"

#include "base/suggest.h"

typedef struct {
    const Command *command;
    char *const *words;
    size_t count, next;
    Args *args;
    Diag *diag;
} ArgsParser;

bool args_ask_for_help(char *const *words, size_t count) {
    for (size_t i = 0; i < count && strcmp(words[i], "--") != 0; i++)
        if (strcmp(words[i], "--help") == 0 || strcmp(words[i], "-h") == 0)
            return true;
    return false;
}

const Flag *args_find_flag(const Command *command, Str name, char letter) {
    for (const FlagGroup *group = command->groups; group && group->flags; group++)
        for (const Flag *flag = group->flags; flag->name; flag++)
            if (letter ? flag->letter == letter : str_is(name, flag->name))
                return flag;
    return NULL;
}

static bool fail_unknown_flag(const ArgsParser *parser, Str written, Str name) {
    const Command *command = parser->command;
    Suggestion nearest = {.wrong = name};
    for (const FlagGroup *group = command->groups; group && group->flags; group++)
        for (const Flag *flag = group->flags; flag->name; flag++)
            suggest_offer(&nearest, str_from(flag->name));
    if (args_find_flag(command, name, 0))
        nearest.best = name; // only a dash is missing
    if (nearest.best.len && name.len > 1)
        diag_set_fix(parser->diag, "did you mean '--%.*s'?", STR_ARG(nearest.best));
    else
        diag_set_fix(parser->diag, "'usher %s --help' lists its flags", command->name);
    return diag_fail(parser->diag, NO_SPAN, "'usher %s' has no flag '%.*s'", command->name,
                     STR_ARG(written));
}

static bool add_flag(ArgsParser *parser, const Flag *flag, Str value) {
    GivenFlag given = {str_from(flag->name), value};
    return VEC_PUSH(parser->args->arena, &parser->args->flags, given) ||
           diag_no_memory(parser->diag);
}

static bool take_switch(ArgsParser *parser, const Flag *flag, Str value) {
    if (str_eq_nocase(value, STR("true")))
        return add_flag(parser, flag, STR("true"));
    if (!str_eq_nocase(value, STR("false")))
        return diag_fail(parser->diag, NO_SPAN, "--%s must be true or false, not '%.*s'",
                         flag->name, STR_ARG(value));
    Args *args = parser->args;
    size_t kept = 0;
    for (size_t i = 0; i < args->flags.len; i++)
        if (!str_is(args->flags.items[i].name, flag->name))
            args->flags.items[kept++] = args->flags.items[i];
    args->flags.len = kept;
    return true;
}

// `attached` is the value given in the same word as the flag, as in --flag=value, or NULL.
static bool take_flag(ArgsParser *parser, const Flag *flag, const Str *attached) {
    if (!flag->value_name)
        return take_switch(parser, flag, attached ? *attached : STR("true"));
    if (!attached && (parser->next == parser->count ||
                      str_has_prefix(str_from(parser->words[parser->next]), STR("--"))))
        return diag_fail(parser->diag, NO_SPAN, "--%s needs a value: --%s %s", flag->name,
                         flag->name, flag->value_name);
    Str value = attached ? *attached : str_from(parser->words[parser->next++]);
    // If the last value won, an earlier one, such as a selector, would be dropped in silence.
    if (!flag->repeats && args_has(parser->args, flag->name)) {
        Str earlier = args_text(parser->args, flag->name, "");
        if (!str_eq(earlier, value))
            return diag_fail(parser->diag, NO_SPAN,
                             "--%s takes one value, but got '%.*s' and '%.*s'", flag->name,
                             STR_ARG(earlier), STR_ARG(value));
    }
    return add_flag(parser, flag, value);
}

static bool take_long(ArgsParser *parser, Str word) {
    Str written, value;
    bool has_value = str_cut(word, '=', &written, &value);
    const Flag *flag = args_find_flag(parser->command, str_skip(written, 2), 0);
    if (!flag)
        return fail_unknown_flag(parser, written, str_skip(written, 2));
    return take_flag(parser, flag, has_value ? &value : NULL);
}

static bool take_short(ArgsParser *parser, Str word) {
    Str written, ignored;
    str_cut(word, '=', &written, &ignored);
    Str name = str_skip(written, 1);
    const Flag *flag = args_find_flag(parser->command, STR(""), word.ptr[1]);
    // "-policy" is a typo for "--policy", and does not mean "-p olicy".
    if (!flag || args_find_flag(parser->command, name, 0))
        return fail_unknown_flag(parser, written, name);
    Str value = str_skip(word, 2);
    str_take_prefix(&value, STR("="));
    return take_flag(parser, flag, word.len > 2 ? &value : NULL);
}

static bool check_operands(const Command *command, const StrVec *operands, Diag *diag) {
    size_t least = 0, most = 0;
    Str usage = str_from(command->operands), rest = usage;
    for (Str operand; most != SIZE_MAX && str_next_part(&rest, ' ', &operand);) {
        least += !str_has_prefix(operand, STR("["));
        most = str_contains(operand, STR("...")) ? SIZE_MAX : most + 1;
    }
    if (operands->len >= least && operands->len <= most)
        return true;
    diag_set_fix(diag, "write 'usher %s [FLAGS]%s%.*s'", command->name, usage.len ? " " : "",
                 STR_ARG(usage));
    if (operands->len < least)
        return diag_fail(diag, NO_SPAN, "'usher %s' needs %s", command->name, command->operands);
    return diag_fail(diag, NO_SPAN, "unexpected argument '%.*s'", STR_ARG(operands->items[most]));
}

bool args_parse(const Command *command, char *const *words, size_t count, Args *out, Diag *diag) {
    ArgsParser parser = {
        .command = command, .words = words, .count = count, .args = out, .diag = diag};
    bool flags_ended = false;
    while (parser.next < count) {
        Str word = str_from(words[parser.next++]);
        // "-" is standard input, and "-1 + 2" is an expression.
        bool is_flag = !flags_ended && word.len > 1 && word.ptr[0] == '-' &&
                       (word.ptr[1] == '-' || char_is_alpha(word.ptr[1]));
        if (!is_flag) {
            if (!VEC_PUSH(out->arena, &out->operands, word))
                return diag_no_memory(diag);
        } else if (str_is(word, "--")) {
            flags_ended = true;
        } else if (!(word.ptr[1] == '-' ? take_long(&parser, word) : take_short(&parser, word))) {
            return false;
        }
    }
    return check_operands(command, &out->operands, diag);
}
