// support/sigstore.h: a small Sigstore instance, made as a test runs: a CA, a CT log, Rekor v1 and
// v2, and a timestamp authority. A zeroed recipe gives a keyless bundle of version 0.3 that
// verifies, and each member changes one thing. Times are as in support/pki.h.
#pragma once

#include "signature/verify.h"
#include "support/pki.h"

#define TEST_ARTIFACT "an artifact\n"
#define TEST_SUBJECT "https://example.com/build.yaml@refs/heads/main"
#define TEST_ISSUER "https://issuer.example.com"
#define TEST_PREDICATE_TYPE "https://example.com/test/v1"

// A signing certificate is valid for this many seconds before and after TEST_TIME.
#define LEAF_LIFE 300

// The trusted root lists Rekor v1 and then v2, and one of everything else.
typedef struct {
    const TestCertificate *root, *fulcio; // fulcio is an intermediate of root
    const TestCertificate *timestamp_root, *timestamper;
    EVP_PKEY *rekor_v1, *rekor_v2, *ct_log;
    Value trusted_root;
} TestSigstore;

const TestSigstore *test_sigstore(void);

// An item of a trusted root's certificateAuthorities or timestampAuthorities.
Value test_authority_json(const TestCertificate *first);

typedef struct {
    const TestCertificate *issuer; // by default Fulcio
    EVP_PKEY *key;
    const EVP_MD *digest;
    // Each replaces some lines of the extensions.
    const char *usage, *names, *fulcio_extensions;

    bool has_no_sct;
    EVP_PKEY *sct_key; // signs in place of the CT log's, under the CT log's id
    const char *sct_extensions;
} LeafRecipe;

const TestCertificate *test_leaf(LeafRecipe recipe);

// What a genuine log entry records in place of the truth.
typedef enum {
    LOGS_TRUTH,
    LOGS_OTHER_CONTENT,
    LOGS_OTHER_SIGNATURE,
    LOGS_OTHER_SIGNER
} LogLie;

typedef struct {
    // As in "dsse 0.0.1". By default it is the usual kind of Rekor v1; "none" leaves the entry out.
    const char *kind;
    LogLie lie;
    int64_t time;
    int64_t index, tree_size; // by default 5 of 11
    EVP_PKEY *key;            // signs in place of the log's, under the log's id
    const char *body_patch;   // is applied before the log sees the body
    // The checkpoint's first line, the name on its signature, and text before that signature.
    const char *origin, *signer_name, *other_signatures;
} EntryRecipe;

typedef struct {
    SignatureFormat format;
    const char *version; // of a bundle: "0.1" or "0.2"

    bool is_envelope; // implied by SIGNATURE_LEGACY_ATTESTATION
    const char *payload_type;
    const char *payload; // a statement, or a legacy payload; HEX stands for the artifact's digest

    EVP_PKEY *key;                      // signs with no certificate
    const TestCertificate *certificate; // by default made from `leaf`
    LeafRecipe leaf;
    const TestCertificate *brings; // a certificate to add to the signature's chain
    SignatureScheme scheme;

    EntryRecipe entry;
    const EntryRecipe *second_entry;

    size_t timestamp_count;
    TimestampRecipe timestamps[2]; // by default from the trusted authority
    const char *timestamped;       // in place of what a timestamp should cover

    // Is applied last, to the bundle or to the layer's annotations.
    const char *patch;
} SignatureRecipe;

Signature test_signature(const SignatureRecipe *recipe);

// `patch` is operations of a JSON Patch, in YAML, separated by commas. NULL changes nothing.
Value test_patched(Value document, const char *patch);

#define REMOVE(path) "{op: remove, path: '" path "'}"
#define SET(path, yaml) "{op: replace, path: '" path "', value: " yaml "}"

// A signature, a signer, and what must come of them.
typedef struct {
    const char *name;
    SignatureRecipe signature;
    // By default this wants the signature's key, or else TEST_SUBJECT and TEST_ISSUER, under the
    // test instance's trusted root.
    SignerSpec signer;
    bool is_signer_complete; // turns off the defaults for the key and the identities
    const char *root_patch;
    const char *artifact; // by default TEST_ARTIFACT
    bool has_content;     // the verifier is given the artifact, and not only its digest
    bool is_image;        // by default the artifact is a file
    int64_t now;

    const char *fails; // "STEP: part of the reason", or NULL if it must verify
} VerifyCase;

SignatureCheck expect_verify(const VerifyCase *row);
void expect_verify_all(const VerifyCase *rows, size_t count);

// Verifies a signature that the test has made or changed by other means.
SignatureCheck expect_verify_signature(const VerifyCase *row, Signature signature);

// Parts of rows that many tests need.
#define MATERIAL "/verificationMaterial"
#define ENTRY MATERIAL "/tlogEntries/0"
#define REKOR_V2 "hashedrekord 0.0.2"
#define AT_TEST_TIME "'2023-11-14T22:13:20Z'"
#define JUST_BEFORE "'2023-11-14T22:13:19.999Z'"
#define JUST_AFTER "'2023-11-14T22:13:20.001Z'"
