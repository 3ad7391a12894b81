#include "signature/crypto/key.h"

#include <openssl/ec.h>
#include <openssl/rsa.h>

#define MIN_RSA_BITS 2048
#define MAX_RSA_BITS 4096

// OpenSSL's memory is not counted in the arena. A supported key takes under 600 bytes.
#define MAX_KEY_BYTES (16 * KIB)

// This many bytes of a fingerprint tell keys apart in a message. Nothing is decided by them.
#define SHOWN_FINGERPRINT_BYTES 8

static void free_key(void *key) {
    EVP_PKEY_free(key);
}

EVP_PKEY *key_from_der(Arena *arena, Str der) {
    if (der.len > MAX_KEY_BYTES)
        return NULL;
    const unsigned char *at = str_bytes(der);
    EVP_PKEY *key = d2i_PUBKEY(NULL, &at, (long)der.len);
    if (!key) {
        at = str_bytes(der);
        key = d2i_PublicKey(EVP_PKEY_RSA, NULL, &at, (long)der.len);
    }
    return key && arena_defer(arena, free_key, key) && at == str_bytes(der) + der.len ? key : NULL;
}

bool key_from_pem(Arena *arena, Pem pem, EVP_PKEY **out, Diag *diag) {
    PemBlock block;
    if (str_contains(pem.text, STR("PRIVATE KEY-----"))) {
        diag_set_fix(diag, "give the public key, which cosign writes to cosign.pub");
        return diag_fail(diag, NO_SPAN, "%.*s is a private key", STR_ARG(pem.name));
    }
    if (!str_contains(pem.text, STR("PUBLIC KEY-----"))) {
        diag_set_fix(diag, "it should have a line '-----BEGIN PUBLIC KEY-----'");
        return diag_fail(diag, NO_SPAN, "%.*s is not a PEM public key", STR_ARG(pem.name));
    }
    if (!pem_read_block(arena, pem, &block, diag))
        return false;
    *out = key_from_der(arena, block.der);
    return *out || diag_fail(diag, NO_SPAN, "%.*s is damaged", STR_ARG(pem.name));
}

Str key_der(Arena *arena, const EVP_PKEY *key) {
    unsigned char *der = NULL;
    int length = i2d_PUBKEY(key, &der);
    return der_take(arena, der, length);
}

Str key_fingerprint(Arena *arena, const EVP_PKEY *key) {
    Message der = message_of(key_der(arena, key));
    return message_digest(arena, &der, HASH_SHA256);
}

bool key_is_ed25519(const EVP_PKEY *key) {
    return EVP_PKEY_get_base_id(key) == EVP_PKEY_ED25519;
}

static bool is_on_nist_curve(const EVP_PKEY *key) {
    char curve[32];
    return EVP_PKEY_get_base_id(key) == EVP_PKEY_EC &&
           EVP_PKEY_get_group_name(key, curve, sizeof curve, NULL) == 1 &&
           str_is_one_of(str_from(curve), "prime256v1 secp384r1 secp521r1");
}

bool key_check_supported(const EVP_PKEY *key, const char *what, Diag *diag) {
    if (key && EVP_PKEY_get_base_id(key) == EVP_PKEY_RSA) {
        int bits = EVP_PKEY_get_bits(key);
        return (bits >= MIN_RSA_BITS && bits <= MAX_RSA_BITS) ||
               diag_fail(diag, NO_SPAN, "%s is RSA of %d bits, expected %d to %d", what, bits,
                         MIN_RSA_BITS, MAX_RSA_BITS);
    }
    return (key && (key_is_ed25519(key) || is_on_nist_curve(key))) ||
           diag_fail(diag, NO_SPAN, "%s is not RSA, Ed25519, or ECDSA on P-256, P-384 or P-521",
                     what);
}

HashKind key_usual_hash(const EVP_PKEY *key) {
    int bits = EVP_PKEY_get_base_id(key) == EVP_PKEY_EC ? EVP_PKEY_get_bits(key) : 0;
    return bits > 384 ? HASH_SHA512 : bits > 256 ? HASH_SHA384 : HASH_SHA256;
}

Str key_describe(Arena *arena, Str fingerprint) {
    Str shown = hex_encode(arena, str_slice(fingerprint, 0, SHOWN_FINGERPRINT_BYTES));
    return str_concat(arena, STR("the key SHA256:"), shown);
}

// Empty if the signature has the wrong length for the key.
static Str ecdsa_der_from_fixed_width(Arena *arena, const EVP_PKEY *key, Str signature) {
    int width = (EVP_PKEY_get_bits(key) + 7) / 8;
    if (signature.len != 2 * (size_t)width)
        return STR("");
    ECDSA_SIG *pair = ECDSA_SIG_new();
    BIGNUM *r = BN_bin2bn(str_bytes(signature), width, NULL);
    BIGNUM *s = BN_bin2bn(str_bytes(signature) + width, width, NULL);
    unsigned char *der = NULL;
    int length = 0;
    if (pair && r && s && ECDSA_SIG_set0(pair, r, s) == 1) {
        length = i2d_ECDSA_SIG(pair, &der);
    } else {
        BN_free(r);
        BN_free(s);
    }
    ECDSA_SIG_free(pair);
    return der_take(arena, der, length);
}

static bool verify_ed25519(Arena *arena, EVP_PKEY *key, Str content, Str signature) {
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    arena->exhausted |= !context;
    bool ok = context && EVP_DigestVerifyInit(context, NULL, NULL, NULL, key) == 1 &&
              EVP_DigestVerify(context, str_bytes(signature), signature.len, str_bytes(content),
                               content.len) == 1;
    EVP_MD_CTX_free(context);
    return ok;
}

static bool use_pss(EVP_PKEY_CTX *context) {
    return EVP_PKEY_CTX_set_rsa_padding(context, RSA_PKCS1_PSS_PADDING) > 0 &&
           EVP_PKEY_CTX_set_rsa_pss_saltlen(context, RSA_PSS_SALTLEN_DIGEST) > 0;
}

bool key_verify(Arena *arena, EVP_PKEY *key, SignatureScheme scheme, Message *message,
                Str signature) {
    if (key_is_ed25519(key))
        return message->has_content && verify_ed25519(arena, key, message->content, signature);
    bool is_rsa = EVP_PKEY_get_base_id(key) == EVP_PKEY_RSA;
    if (scheme.is_fixed_width && !is_rsa)
        signature = ecdsa_der_from_fixed_width(arena, key, signature);
    Str digest = message_digest(arena, message, scheme.hash);
    if (!digest.len || !signature.len)
        return false;
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new(key, NULL);
    bool ok = context && EVP_PKEY_verify_init(context) == 1 &&
              EVP_PKEY_CTX_set_signature_md(context, hash_method(scheme.hash)) > 0 &&
              (!is_rsa || !scheme.is_pss || use_pss(context)) &&
              EVP_PKEY_verify(context, str_bytes(signature), signature.len, str_bytes(digest),
                              digest.len) == 1;
    EVP_PKEY_CTX_free(context);
    return ok;
}
