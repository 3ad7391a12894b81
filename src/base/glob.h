// base/glob.h: patterns in which `*` stands for any text, and `?` for one code point. A pattern
// covers the whole text. Nothing is escaped, and '/' and '.' are ordinary characters.
#pragma once

#include "base/str.h"

bool glob_has_wildcards(Str pattern);

// Takes linear time, unless the pattern has a `?` between two `*`.
bool glob_matches(Str pattern, Str text);

// About the most bytes that glob_matches compares, for a caller that keeps a budget.
uint64_t glob_cost(Str pattern, Str text);
