// base/hash.h: a seeded hash for tables whose keys come from untrusted input.
#pragma once

#include "base/str.h"

// Call at most once, before any table is built and any thread started.
void hash_set_seed(uint64_t seed);

uint64_t hash_str(Str s);
uint64_t hash_combine(uint64_t a, uint64_t b);
