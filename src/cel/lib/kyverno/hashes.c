// Kyverno's hash functions. See data/scalar/digest.c for why the deprecated calls are used.
#define OPENSSL_SUPPRESS_DEPRECATED

#include "cel/lib/costs.h"
#include "cel/lib/extras.h"
#include "cel/libraries.h"

#include <openssl/md5.h>
#include <openssl/sha.h>

static Value md5(CelEval *eval, const Value *args) {
    unsigned char digest[MD5_DIGEST_LENGTH];
    MD5_CTX state;
    MD5_Init(&state);
    MD5_Update(&state, args[0].chars, args[0].len);
    MD5_Final(digest, &state);
    return cel_hex_string(eval, digest, sizeof digest);
}

static Value sha1(CelEval *eval, const Value *args) {
    unsigned char digest[SHA_DIGEST_LENGTH];
    SHA_CTX state;
    SHA1_Init(&state);
    SHA1_Update(&state, args[0].chars, args[0].len);
    SHA1_Final(digest, &state);
    return cel_hex_string(eval, digest, sizeof digest);
}

// clang-format off
#define HASH(name, run, ...) \
    {name, CEL_GLOBAL, {CEL_STRING}, CEL_STRING, run, cel_cost_digest, __VA_ARGS__}, \
    {"hash." name, CEL_GLOBAL, {CEL_STRING}, CEL_STRING, run, cel_cost_digest}

static const CelOverload overloads[] = {
    HASH("md5", md5,
     .doc = "The MD5 digest, in lower-case hex.", .example = "md5('abc').startsWith('90015098')"),
    HASH("sha1", sha1,
     .doc = "The SHA-1 digest, likewise.", .example = "sha1('abc').startsWith('a9993e36')"),
    HASH("sha256", cel_run_sha256,
     .doc = "The SHA-256 digest, likewise.",
     .example = "hash.sha256('abc').startsWith('ba7816bf')"),
};
// clang-format on

const CelLibrary cel_kyverno_hashes_library = {
    .title = "Hashes",
    .overloads = overloads,
    .count = COUNT_OF(overloads),
    .not_in_kubernetes = true,
};
