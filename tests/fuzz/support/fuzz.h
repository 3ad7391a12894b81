// support/fuzz.h: what every fuzz target includes.
//
// A target defines fuzz_one. Some inputs are given to it a second time, with an arena that runs out
// at a point which the input chooses. It must then not crash, and unless the arena says that it is
// exhausted, must have come to the same outcome.
#pragma once

#include "base/diag.h"
#include "data/node.h"

// Returns the outcome, as any text that lives as long as `arena`.
Str fuzz_one(Arena *arena, Str input);

// Prints the message and aborts, which makes libFuzzer keep the input.
_Noreturn void fuzz_fail(const char *format, ...) PRINTF_LIKE(1, 2);

// The checks pass once the arena is exhausted, since nothing computed in it then counts.
#define REQUIRE(arena, condition, ...)                                                             \
    ((condition) || (arena)->exhausted ? (void)0 : fuzz_fail(__VA_ARGS__))

void require_text(Arena *arena, const char *what, Str got, Str want);
void require_value(Arena *arena, const char *what, Value got, Value want);

// The span lies inside its source, or takes in the one place after it, where something is missing.
void require_span(Arena *arena, Span span);

// A failure must say why, and be fit to draw. Returns its message.
Str require_described(Arena *arena, const Diag *diag);

// Reads JSON that usher wrote.
Value require_json(Arena *arena, const char *what, Str text);

// Each style of JSON reads back as `value`. Returns the compact one.
Str require_json_round_trip(Arena *arena, Value value);

// Aliases can make a tree far larger than its text.
bool fuzz_are_small(const NodeVec *documents);

// A copy in an allocation of just its size, so that ASan sees a read past either end.
Str fuzz_isolate(Arena *arena, Str text);

// Takes the first line off *rest, isolated.
Str fuzz_take_line(Arena *arena, Str *rest);

// The same for the same text, in every run.
uint64_t fuzz_hash(Str text);
