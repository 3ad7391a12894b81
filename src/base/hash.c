#include "base/hash.h"

// Odd constants with no pattern: the fractions of the golden ratio, and of the roots of 2 and 3.
#define SPREAD 0x9E3779B97F4A7C15u
static uint64_t keys[2] = {0x6A09E667F3BCC909u, 0xBB67AE8584CAA73Bu};

static uint64_t fold_product(uint64_t a, uint64_t b) {
    __extension__ unsigned __int128 product = (unsigned __int128)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

void hash_set_seed(uint64_t seed) {
    keys[0] ^= seed;
    keys[1] ^= fold_product(seed, SPREAD);
}

// Both factors are masked with a secret, so no input can be chosen to make the product zero.
uint64_t hash_combine(uint64_t a, uint64_t b) {
    return fold_product(fold_product(a ^ keys[0], b ^ keys[1]), SPREAD);
}

// Packs a string of under eight bytes into a word. Different strings of the same length give
// different words.
static uint64_t short_word(Str s) {
    uint32_t first = 0, last = 0;
    if (s.len >= sizeof first) {
        memcpy(&first, s.ptr, sizeof first);
        memcpy(&last, s.ptr + s.len - sizeof last, sizeof last);
    } else {
        for (size_t i = 0; i < s.len; i++)
            first = first << 8 | (unsigned char)s.ptr[i];
    }
    return (uint64_t)first << 32 | last;
}

uint64_t hash_str(Str s) {
    uint64_t hash = s.len, word;
    if (s.len < sizeof word)
        return hash_combine(hash, short_word(s));
    for (size_t at = 0; at + sizeof word < s.len; at += sizeof word) {
        memcpy(&word, s.ptr + at, sizeof word);
        hash = hash_combine(hash, word);
    }
    // The last word may overlap the one before it.
    memcpy(&word, s.ptr + s.len - sizeof word, sizeof word);
    return hash_combine(hash, word);
}
