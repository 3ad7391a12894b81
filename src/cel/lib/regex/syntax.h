// cel/lib/regex/syntax.h: parses a regular expression as Go does, and rewrites it for RE2.
//
// The two dialects are close, but each accepts a little that the other refuses, RE2 changes between
// releases, and its errors are worded differently. So RE2 is given only a plain common subset.
#pragma once

#include "base/buf.h"

typedef struct {
    Str pattern;           // for RE2
    bool has_non_boundary; // \B
    Str error;             // Go's error message, if the pattern is invalid
    size_t unicode_classes;
    size_t repetitions; // the sum of all counts, such as the 5 of {2,5}
} RegexSyntax;

// Both strings of *out live in the arena.
MUST_USE bool regex_translate(Arena *arena, Str pattern, RegexSyntax *out);

// The error for a pattern that is well formed but needs too much memory.
Str regex_too_large(Arena *arena, Str pattern);
