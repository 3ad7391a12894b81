// support/sigstore_log.h: the two Rekor logs of support/sigstore.h, and what its files share.
#pragma once

#include "base/base64.h"
#include "data/build.h"
#include "support/sigstore.h"

#define REKOR_V1_NAME "rekor.example.com"
#define REKOR_V2_NAME "log2.example.com"

// What a signer sends to a log.
typedef struct {
    bool is_envelope;
    Str message, payload, envelope;
    Str signature;
    EVP_PKEY *key;
    const TestCertificate *certificate; // may be NULL
} Submission;

// An item of a bundle's tlogEntries.
Value test_log_entry(const EntryRecipe *recipe, Submission submission);

// An Ed25519 key is taken for that of Rekor v2.
Str test_log_id(const EVP_PKEY *key);

static inline const char *text_or(const char *text, const char *fallback) {
    return text ? text : fallback;
}

static inline Value test_base64(Str bytes) {
    return value_string(base64_text(test_arena(), bytes));
}

static inline Value test_raw_bytes(Str bytes) {
    return MAP_OF(test_arena(), FIELD("rawBytes", test_base64(bytes)));
}

static inline Str test_sha256(Str bytes) {
    Sha256 hash = sha256_of(bytes);
    return str_copy(test_arena(), sha256_str(&hash));
}
