// support/random.h: the one generator of Values, for the property tests and the fuzz targets.
// It favours what readers and writers get wrong. The same state gives the same values everywhere.
#pragma once

#include "data/value.h"

// Start from {arena, seed}.
typedef struct {
    Arena *arena;
    uint64_t state;
} Random;

uint64_t random_bits(Random *random);
size_t random_below(Random *random, size_t bound);

// Valid UTF-8.
Str random_text(Random *random);

// An int, or a finite double.
Value random_number(Random *random);

// Anything that JSON can hold, nested at most `depth` levels.
Value random_value(Random *random, unsigned depth);
Value random_map(Random *random, unsigned depth);

// `value` with a few members and items changed, added, removed or moved. Shares the rest with it.
Value random_edit(Random *random, Value value);
