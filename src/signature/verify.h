// signature/verify.h: verifying one signature, of any format. Start reading this layer here.
//
// Nothing here uses the network or the clock, and all of it is safe on any thread. The outcome
// depends only on the arguments, so a caller may keep it: see SignatureCheck.valid_until.
#pragma once

#include "signature/signer.h"

typedef enum {
    SIGNATURE_BUNDLE,             // a Sigstore bundle
    SIGNATURE_LEGACY,             // a layer at cosign's tag sha256-HEX.sig
    SIGNATURE_LEGACY_ATTESTATION, // a layer at cosign's tag sha256-HEX.att
    SIGNATURE_NOTATION_JWS,
    SIGNATURE_NOTATION_COSE,
} SignatureFormat;

// A signature as it was found. None of it can be trusted.
typedef struct {
    SignatureFormat format;
    Str content;       // the bundle, the layer's blob, or the envelope
    Value annotations; // those of a legacy layer, which hold the signature itself
} Signature;

// What a signature must be about.
typedef struct {
    Str digest; // sha256:HEX
    // Those of a manifest, which Notation signs too.
    Str media_type;
    int64_t size;
    // The bytes of a file, for the signatures that cannot be verified from a SHA-256 digest.
    const Str *content;
    // Only a file may be signed as bare bytes. An image's signature must name the image.
    bool is_file;
} SignedSubject;

// The steps of verifying, in order. SIGNATURE_STEP_FORMAT is zero, so a zeroed check has failed.
typedef enum {
    SIGNATURE_STEP_FORMAT,
    SIGNATURE_STEP_SIGNATURE,
    SIGNATURE_STEP_SUBJECT,
    SIGNATURE_STEP_LOG,
    SIGNATURE_STEP_TIME,
    SIGNATURE_STEP_CHAIN,
    SIGNATURE_STEP_SCT,
    SIGNATURE_STEP_IDENTITY,
    SIGNATURE_VERIFIED,
} SignatureStep;

// What came of verifying one signature for one signer.
typedef struct {
    SignatureFormat format;
    SignatureStep step; // the one that failed, or SIGNATURE_VERIFIED
    Str reason;         // why it failed, safe to print: "signed by X, expected Y"
    // The Unix time at which the outcome may change, or 0 for never. It is set only for a signature
    // that was judged by the present.
    int64_t valid_until;

    // The rest is set only if the signature is verified, and comes from signed bytes.
    Str signed_by;      // such as "the key SHA256:1a2b3c4d" or "a@example.com, issued by URL"
    Str predicate_type; // empty unless the payload is an in-toto statement
    Str payload;        // JSON: the statement, cosign's payload or Notation's; may be empty
    Value annotations;  // a map of what the signer added, as with `cosign sign -a`; may be absent
} SignatureCheck;

typedef VEC(SignatureCheck) SignatureCheckVec;

// `now` is a Unix time. Only Notation reads it, and a signer with a `chain` if the signature has no
// trusted time. *out lives in `arena`. Returns false only if memory has run out, when nothing is
// known about the signature.
MUST_USE bool signature_verify(Arena *arena, const Signer *signer, const Signature *signature,
                               const SignedSubject *subject, int64_t now, SignatureCheck *out);

// The copy points at nothing outside `arena`, which the caller checks.
SignatureCheck signature_check_copy(Arena *arena, SignatureCheck check);

// "format", "signature", "subject" and so on.
const char *signature_step_name(SignatureStep step);

// "bundle", "legacy signature" and so on.
const char *signature_format_name(SignatureFormat format);
