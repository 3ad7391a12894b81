// cel/lib/regex/pattern.h: a regular expression in Go's syntax that a user wrote outside CEL, such
// as in a flag, a schema or a test.
#pragma once

#include "base/diag.h"
#include "cel/lib/regex/engine.h"

// *out lasts as long as `arena`. A failure has no span.
MUST_USE bool regex_pattern_compile(Arena *arena, Str pattern, const Regex **out, Diag *diag);

// Whether some part of the text matches.
static inline bool regex_pattern_finds(const Regex *regex, Str text) {
    return regex_matches(regex, str_chars(text), text.len);
}
