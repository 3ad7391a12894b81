// cel/lib/regex/engine.h: RE2, for C. Patterns here are in RE2's own syntax: see
// cel/lib/regex/syntax.h.
//
// Matching takes time in proportion to the text. Threads may share a Regex. RE2 keeps its automata
// on the heap, outside any arena, within the budget that a pattern was compiled with.
#pragma once

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#else
#include <stdbool.h>
#endif

typedef struct Regex Regex;

// NULL if the pattern is wrong or does not fit `budget` bytes. `at_boundaries` must be set if the
// pattern has \B, which RE2 would otherwise match between the bytes of one character.
// Unless `captures` is set, no group captures, which makes the program smaller.
Regex *regex_compile(const char *pattern, size_t len, size_t budget, bool at_boundaries,
                     bool captures);
void regex_free(void *regex);

// The number of instructions in the compiled program.
size_t regex_size(const Regex *regex);

bool regex_matches(const Regex *regex, const char *text, size_t len);

// The number of groups that capture.
size_t regex_group_count(const Regex *regex);

// The whole match, and the nine groups that one digit can name.
#define REGEX_MAX_RANGES 10

typedef struct {
    size_t start, end;
} RegexRange;

// Finds the leftmost match that starts at `from` or later. The text before `from` counts for ^ and
// \b. out[0] is the match, and out[N] is group N, which is empty if it took no part.
bool regex_find(const Regex *regex, const char *text, size_t len, size_t from,
                RegexRange out[REGEX_MAX_RANGES]);

// A small per-thread cache of compiled regexes. A regex that regex_cache_find returns stays valid
// until the same thread next calls regex_cache_keep. If regex_cache_keep succeeds, the cache owns
// the regex.
const Regex *regex_cache_find(const char *key, size_t len, bool captures);
bool regex_cache_keep(const char *key, size_t len, Regex *regex, bool is_large);

#ifdef __cplusplus
}
#endif
