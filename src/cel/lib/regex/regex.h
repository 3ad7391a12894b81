// cel/lib/regex/regex.h: what the functions that take a text and a pattern share.
#pragma once

#include "base/diag.h"
#include "cel/eval.h"
#include "cel/lib/regex/engine.h"

// For an overload's `prepare`: compiles `pattern` if it is a constant.
MUST_USE bool regex_prepare(Arena *arena, Value pattern, bool captures, const void **out,
                            Diag *diag);

typedef Value (*RegexSearch)(CelEval *eval, const Regex *regex, const Value *args);

// For an overload's `run`: calls `search` with the pattern in args[1], compiled. The error for a
// bad pattern starts with `error_prefix`.
Value regex_search(CelEval *eval, const Value *args, RegexSearch search, bool captures,
                   Str error_prefix);

// Iterates over the matches that do not overlap, as Go does. Start from {regex, text}.
typedef struct {
    const Regex *regex;
    Str text;
    size_t from, previous_end;
    bool has_matched;
    RegexRange ranges[REGEX_MAX_RANGES];
} RegexMatches;

bool regex_next_match(RegexMatches *it);

// The text of a group in the current match. Group 0 is the whole match.
static inline Str regex_group(const RegexMatches *it, size_t group) {
    return str_slice(it->text, it->ranges[group].start, it->ranges[group].end);
}
