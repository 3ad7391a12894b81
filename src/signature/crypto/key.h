// signature/crypto/key.h: public keys, and checking a signature with one.
//
// In this folder, the arena frees each OpenSSL object that a function gives out, and is marked as
// exhausted if OpenSSL has no memory. A function may leave errors on OpenSSL's queue, which
// signer_load and signature_verify clear.
#pragma once

#include "data/pem.h"
#include "signature/crypto/message.h"

// NULL unless `der` is exactly one SubjectPublicKeyInfo, or one bare RSAPublicKey.
EVP_PKEY *key_from_der(Arena *arena, Str der);

MUST_USE bool key_from_pem(Arena *arena, Pem pem, EVP_PKEY **out, Diag *diag);

// The key's SubjectPublicKeyInfo.
Str key_der(Arena *arena, const EVP_PKEY *key);

// The SHA-256 of that.
Str key_fingerprint(Arena *arena, const EVP_PKEY *key);

// Fails unless the key is ECDSA on P-256, P-384 or P-521, RSA of 2048 to 4096 bits, or Ed25519.
// `key` may be NULL. `what` names it in the message.
MUST_USE bool key_check_supported(const EVP_PKEY *key, const char *what, Diag *diag);

bool key_is_ed25519(const EVP_PKEY *key);

// The hash that goes with an elliptic curve's size, and SHA-256 for any other key.
HashKind key_usual_hash(const EVP_PKEY *key);

// "the key SHA256:1a2b3c4d5e6f7a8b".
Str key_describe(Arena *arena, Str fingerprint);

// Each member is ignored for the keys that it does not concern. Ed25519 is always pure.
typedef struct {
    HashKind hash;
    bool is_pss;         // RSA: PSS with a salt as long as the hash, and not PKCS #1 v1.5
    bool is_fixed_width; // ECDSA: r and s side by side, and not DER
} SignatureScheme;

// False too if the message's digest is not known, or for Ed25519 its content.
MUST_USE bool key_verify(Arena *arena, EVP_PKEY *key, SignatureScheme scheme, Message *message,
                         Str signature);
