// support/pki.h: keys, certificates, signatures and RFC 3161 timestamps, made as a test runs. They
// last until the test program ends, and a failure to make one fails the test.
#pragma once

#include "signature/crypto/key.h"
#include "signature/crypto/timestamp.h"
#include "support/test.h"

// 2023-11-14T22:13:20Z. Every time here is a number of seconds after it, so that 0 is a good one.
#define TEST_TIME INT64_C(1700000000)
#define TEST_YEAR (INT64_C(365) * 86400)

// `type` is a curve such as "P-384", "ED25519", or "RSA" and a number of bits. NULL means P-256.
EVP_PKEY *test_key(const char *type);
Str test_key_pem(const EVP_PKEY *key);

// HASH_NONE means the key's usual hash.
Str test_sign(EVP_PKEY *key, SignatureScheme scheme, Str content);

typedef struct TestCertificate TestCertificate;

struct TestCertificate {
    EVP_PKEY *key;
    X509 *x509;
    const TestCertificate *issuer; // NULL if it is self-signed
    Str der, pem;
};

// Lines of OpenSSL's configuration for extensions.
#define CA_EXTENSIONS "basicConstraints=critical,CA:TRUE\nkeyUsage=critical,keyCertSign\n"
#define CODE_SIGNING_EXTENSIONS "keyUsage=critical,digitalSignature\nextendedKeyUsage=codeSigning\n"
#define TIMESTAMP_EXTENSIONS                                                                       \
    "keyUsage=critical,digitalSignature\nextendedKeyUsage=critical,timeStamping\n"

typedef struct {
    const char *subject;           // as in "C=US,O=Example"; may be NULL
    const TestCertificate *issuer; // NULL: self-signed
    const char *extensions;        // lines of NAME=VALUE; may be NULL
    EVP_PKEY *key;                 // by default a new one
    int64_t not_before, not_after; // by default a year before and after TEST_TIME
    int64_t serial;                // by default a new one
    const EVP_MD *digest;          // by default SHA-256
} CertificateRecipe;

const TestCertificate *test_certificate(CertificateRecipe recipe);
const TestCertificate *test_ca(const char *subject, const TestCertificate *issuer);

// The certificate, and each issuer up to the root.
Str test_chain_pem(const TestCertificate *certificate);

typedef struct {
    const TestCertificate *signer;
    TimestampEncoding encoding;
    int64_t time;
    const char *fraction; // of a second, as in ".5"; may be NULL
    int accuracy_seconds;
    int status;
    const EVP_MD *digest;             // of the imprint; by default SHA-256
    const TestCertificate *embeds[2]; // either may be NULL
} TimestampRecipe;

Str test_timestamp(TimestampRecipe recipe, Str covered);
