#include "cli/command.h"

#include "base/number.h"
#include "base/suggest.h"
#include "cli/plugin.h"
#include "host/files.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

static const GivenFlag *last_given(const Args *args, const char *name) {
    for (size_t i = args->flags.len; i-- > 0;)
        if (str_is(args->flags.items[i].name, name))
            return &args->flags.items[i];
    return NULL;
}

bool args_has(const Args *args, const char *name) {
    return last_given(args, name) != NULL;
}

Str args_text(const Args *args, const char *name, const char *fallback) {
    const GivenFlag *given = last_given(args, name);
    return given ? given->value : str_from(fallback);
}

StrVec args_all(const Args *args, const char *name) {
    StrVec values = {0};
    for (size_t i = 0; i < args->flags.len; i++)
        if (str_is(args->flags.items[i].name, name) &&
            !VEC_PUSH(args->arena, &values, args->flags.items[i].value))
            break;
    return values;
}

bool args_int(const Args *args, const char *name, int64_t min, int64_t max, int64_t *inout,
              Diag *diag) {
    const GivenFlag *given = last_given(args, name);
    if (!given)
        return true;
    int64_t number;
    if (!number_parse_int(given->value, 10, &number) || number < min || number > max)
        return diag_fail(diag, NO_SPAN,
                         "--%s must be a whole number from %" PRId64 " to %" PRId64 ", not '%.*s'",
                         name, min, max, STR_ARG(given->value));
    *inout = number;
    return true;
}

typedef struct {
    const char *suffix; // NULL ends a table
    uint64_t factor;
} FlagUnit;

// Parses digits followed by one of the units. The result is small enough for callers to add to it
// without overflow.
static bool parse_with_unit(Str text, const FlagUnit *units, uint64_t *out) {
    for (const FlagUnit *unit = units; unit->suffix; unit++) {
        Str digits = text;
        uint64_t count;
        if (str_take_suffix(&digits, str_from(unit->suffix)) &&
            number_parse_uint(digits, 10, &count) && count <= SIZE_MAX / 2 / unit->factor) {
            *out = count * unit->factor;
            return true;
        }
    }
    return false;
}

bool args_size(const Args *args, const char *name, size_t *inout, Diag *diag) {
    static const FlagUnit units[] = {
        {"", 1},      {"Ki", KIB},        {"Mi", MIB}, {"Gi", KIB * MIB}, {"KiB", KIB},
        {"MiB", MIB}, {"GiB", KIB * MIB}, {"k", 1000}, {"M", 1000000},    {"G", 1000000000},
        {NULL},
    };
    const GivenFlag *given = last_given(args, name);
    uint64_t bytes = *inout;
    if (given && !parse_with_unit(given->value, units, &bytes))
        return diag_fail(diag, NO_SPAN,
                         "--%s must be a size such as 4096, 512Ki or 32Mi, not '%.*s'", name,
                         STR_ARG(given->value));
    *inout = (size_t)bytes;
    return true;
}

bool args_millis(const Args *args, const char *name, uint64_t *inout, Diag *diag) {
    static const FlagUnit units[] = {{"ms", 1}, {"s", 1000}, {"m", 60000}, {"h", 3600000}, {NULL}};
    const GivenFlag *given = last_given(args, name);
    if (given && str_is(given->value, "0"))
        *inout = 0;
    else if (given && !parse_with_unit(given->value, units, inout))
        return diag_fail(diag, NO_SPAN,
                         "--%s must be a duration such as 500ms, 90s or 2m, not '%.*s'", name,
                         STR_ARG(given->value));
    return true;
}

bool args_choice(const Args *args, const char *name, const char *const *choices, size_t *inout,
                 Diag *diag) {
    const GivenFlag *given = last_given(args, name);
    if (!given)
        return true;
    Suggestion nearest = {.wrong = given->value};
    Buf listed = buf_in(args->arena);
    for (size_t i = 0; choices[i]; i++) {
        if (str_is(given->value, choices[i])) {
            *inout = i;
            return true;
        }
        suggest_offer(&nearest, str_from(choices[i]));
        buf_printf(&listed, "%s%s", i == 0 ? "" : choices[i + 1] ? ", " : " or ", choices[i]);
    }
    suggest_as_fix(&nearest, diag);
    return diag_fail(diag, NO_SPAN, "--%s must be %s, not '%.*s'", name, buf_cstr(&listed),
                     STR_ARG(given->value));
}

bool args_check_names(const Args *args, const char *name, NameRule rule, Diag *diag) {
    for (size_t i = 0; i < args->flags.len; i++) {
        GivenFlag given = args->flags.items[i];
        const char *problem = str_is(given.name, name) ? names_problem(rule, given.value) : NULL;
        if (problem)
            return diag_fail(diag, NO_SPAN, "--%s: '%.*s' will not do: %s", name,
                             STR_ARG(given.value), problem);
    }
    return true;
}

static void print_diag(const Diag *diag, const char *severity) {
    Diag shown = *diag;
    Buf text = {0};
    plugin_add_renamed(&text, str_from(diag->fix));
    diag_set_fix(&shown, "%s", buf_cstr(&text));
    buf_clear(&text);
    diag_render(&text, &shown, severity);
    if (text.failed)
        fprintf(stderr, "usher: %s: %s\n", severity, diag->message);
    else
        fwrite(text.ptr, 1, text.len, stderr);
    buf_free(&text);
}

void command_print_error(const Diag *diag) {
    print_diag(diag, "error");
}

ExitStatus command_fail(const Diag *diag) {
    command_print_error(diag);
    return EXIT_ERROR;
}

void command_warn(const Diag *diag) {
    print_diag(diag, "warning");
}

void command_warn_all(const DiagVec *warnings) {
    for (size_t i = 0; i < warnings->len; i++)
        command_warn(&warnings->items[i]);
}

bool command_print(const Buf *text, Diag *diag) {
    if (text->failed)
        return diag_no_memory(diag);
    Str bytes = buf_str(text);
    if (fwrite(bytes.ptr, 1, bytes.len, stdout) != bytes.len || fflush(stdout) != 0)
        return file_fail(diag, "write to", STR("standard output"), errno);
    return true;
}
