// cel/lib/costs.h: the ways of pricing a call that several libraries share.
#pragma once

#include "cel/eval.h"

// What reading one character of a string costs.
#define CEL_SCAN_FACTOR 0.1

// Reading args[0], and writing as much again.
uint64_t cel_cost_scan_twice(const Value *args, size_t count);

// Visiting everything inside args[0].
uint64_t cel_cost_traverse(const Value *args, size_t count);

// Running a regular expression of `pattern_size` characters over `text`.
uint64_t cel_cost_match(Value text, uint64_t pattern_size);
