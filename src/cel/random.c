// See data/scalar/digest.c for why the deprecated functions are used.
#define OPENSSL_SUPPRESS_DEPRECATED

#include "cel/random.h"

#include <openssl/sha.h>

_Static_assert(CEL_RANDOM_BYTES == SHA256_DIGEST_LENGTH, "seeds and blocks are digests");

static CelRandomKey process_key;

void cel_random_set_key(const CelRandomKey *key) {
    process_key = *key;
}

static void derive(const unsigned char secret[CEL_RANDOM_BYTES], const void *label, size_t len,
                   void *out) {
    SHA256_CTX state;
    SHA256_Init(&state);
    SHA256_Update(&state, secret, CEL_RANDOM_BYTES);
    SHA256_Update(&state, label, len);
    SHA256_Final(out, &state);
}

CelRandom cel_random_make(Str nonce) {
    CelRandom random = {0};
    derive(process_key.bytes, str_chars(nonce), nonce.len, random.seed);
    return random;
}

// The remainder of a 64-bit number has a bias of less than 2^-32.
uint32_t cel_random_below(CelRandom *random, uint32_t bound) {
    size_t at = random->drawn % COUNT_OF(random->block);
    if (at == 0)
        derive(random->seed, &random->drawn, sizeof random->drawn, random->block);
    random->drawn++;
    return (uint32_t)(random->block[at] % bound);
}
