#include "cel/lib/regex/pattern.h"

#include "cel/lib/regex/syntax.h"

// What RE2 may take for one pattern.
#define PATTERN_MEMORY_LIMIT (8 * MIB)

bool regex_pattern_compile(Arena *arena, Str pattern, const Regex **out, Diag *diag) {
    RegexSyntax syntax = {0};
    if (!regex_translate(arena, pattern, &syntax))
        return arena->exhausted ? diag_no_memory(diag)
                                : diag_fail(diag, NO_SPAN, "%.*s", STR_ARG(syntax.error));
    Regex *regex = regex_compile(str_chars(syntax.pattern), syntax.pattern.len,
                                 PATTERN_MEMORY_LIMIT, syntax.has_non_boundary, false);
    if (!regex)
        return diag_fail(diag, NO_SPAN, "%.*s", STR_ARG(regex_too_large(arena, pattern)));
    *out = regex;
    return arena_defer(arena, regex_free, regex) || diag_no_memory(diag);
}
