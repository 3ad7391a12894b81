// cel/random.h: random numbers for CEL functions. They are computed from the host's nonce and a
// secret key of the process, so they repeat when an evaluation is run again, yet nobody who knows
// the request can predict them.
#pragma once

#include "base/str.h"

#define CEL_RANDOM_BYTES 32

typedef struct {
    unsigned char bytes[CEL_RANDOM_BYTES];
} CelRandomKey;

// Call once, before any thread evaluates an expression.
void cel_random_set_key(const CelRandomKey *key);

typedef struct {
    unsigned char seed[CEL_RANDOM_BYTES];
    uint64_t block[CEL_RANDOM_BYTES / sizeof(uint64_t)];
    uint64_t drawn;
} CelRandom;

CelRandom cel_random_make(Str nonce);

// A number from 0 up to, but not including, `bound`, which must not be 0.
uint32_t cel_random_below(CelRandom *random, uint32_t bound);
