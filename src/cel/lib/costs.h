// cel/lib/costs.h: cost functions that several libraries share.
#pragma once

#include "cel/eval.h"

// The cost of a call that reads each byte of args[0]. Unlike cel_cost_scan, it is never 0.
uint64_t cel_cost_read(const Value *args, size_t count);

// The cost of reading the text in args[0], and of building a tree from it.
uint64_t cel_cost_parse(const Value *args, size_t count);

// The cost of hashing args[0], and of writing the digest.
uint64_t cel_cost_digest(const Value *args, size_t count);

// The cost of reading args[0] and writing a result of the same size.
uint64_t cel_cost_scan_twice(const Value *args, size_t count);

// The cost of visiting everything inside args[0].
uint64_t cel_cost_traverse(const Value *args, size_t count);

// The cost of running a regular expression of `pattern_size` characters over `text`.
uint64_t cel_cost_match(Value text, uint64_t pattern_size);
