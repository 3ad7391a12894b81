#include "signature/verify.h"

#include "base/printable.h"
#include "data/build.h"
#include "signature/loaded_signer.h"
#include "signature/notation/verify.h"
#include "signature/sigstore/verify.h"

#include <assert.h>
#include <openssl/err.h>

// An attestation that holds an SBOM can take tens of megabytes.
#define MAX_SIGNATURE_BYTES (64 * MIB)

const char *signature_step_name(SignatureStep step) {
    static const char *const names[] = {
        [SIGNATURE_STEP_FORMAT] = "format",   [SIGNATURE_STEP_SIGNATURE] = "signature",
        [SIGNATURE_STEP_SUBJECT] = "subject", [SIGNATURE_STEP_LOG] = "log",
        [SIGNATURE_STEP_TIME] = "time",       [SIGNATURE_STEP_CHAIN] = "chain",
        [SIGNATURE_STEP_SCT] = "SCT",         [SIGNATURE_STEP_IDENTITY] = "identity",
        [SIGNATURE_VERIFIED] = "verified",
    };
    return names[step];
}

const char *signature_format_name(SignatureFormat format) {
    static const char *const names[] = {
        [SIGNATURE_BUNDLE] = "bundle",
        [SIGNATURE_LEGACY] = "legacy signature",
        [SIGNATURE_LEGACY_ATTESTATION] = "legacy attestation",
        [SIGNATURE_NOTATION_JWS] = "Notation signature",
        [SIGNATURE_NOTATION_COSE] = "Notation signature",
    };
    return names[format];
}

static bool run_verifier(Arena *scratch, const Signer *signer, const Signature *signature,
                         const SignedSubject *subject, int64_t now, SignatureCheck *out,
                         Diag *diag) {
    if (signature->content.len > MAX_SIGNATURE_BYTES)
        return diag_fail(diag, NO_SPAN, "the signature is larger than %zu bytes",
                         MAX_SIGNATURE_BYTES);
    bool is_notation =
        signature->format == SIGNATURE_NOTATION_JWS || signature->format == SIGNATURE_NOTATION_COSE;
    if (is_notation != (signer->kind == SIGNER_NOTATION))
        return diag_fail(diag, NO_SPAN, "signed with %s, expected %s",
                         is_notation ? "Notation" : "Sigstore",
                         is_notation ? "Sigstore" : "Notation");
    if (is_notation)
        return notation_verify(scratch, signer, signature, subject, now, out, diag);
    return sigstore_verify(scratch, signer, signature, subject, now, out, diag);
}

// TLS on this thread would take an error that is left in the queue for its own. Returns whether
// one of them says that OpenSSL had no memory.
static bool clear_openssl_errors(void) {
    bool had_no_memory = false;
    for (unsigned long error; (error = ERR_get_error());)
        had_no_memory |= ERR_GET_REASON(error) == ERR_GET_REASON(ERR_R_MALLOC_FAILURE);
    return had_no_memory;
}

bool signature_verify(Arena *arena, const Signer *signer, const Signature *signature,
                      const SignedSubject *subject, int64_t now, SignatureCheck *out) {
    // Callers keep the result for long, so the parsed signature and OpenSSL's objects go elsewhere.
    Arena scratch = arena_make(arena_available(arena));
    SignatureCheck found = {.format = signature->format};
    Diag diag = {0};
    bool is_verified = run_verifier(&scratch, signer, signature, subject, now, &found, &diag);
    assert(is_verified || found.step != SIGNATURE_VERIFIED);
    if (is_verified)
        found.step = SIGNATURE_VERIFIED;
    arena->exhausted |= clear_openssl_errors() || scratch.exhausted;
    *out = (SignatureCheck){.format = signature->format, .valid_until = found.valid_until};
    if (is_verified) {
        out->signed_by = str_printable(arena, found.signed_by);
        out->predicate_type = str_copy(arena, found.predicate_type);
        out->payload = str_copy(arena, found.payload);
        out->annotations = value_copy(arena, found.annotations);
    } else {
        out->reason = str_printable(arena, str_from(diag.message));
    }
    arena_free(&scratch);
    if (arena->exhausted)
        return false;
    out->step = found.step;
    return true;
}

SignatureCheck signature_check_copy(Arena *arena, SignatureCheck check) {
    Str *texts[] = {&check.reason, &check.signed_by, &check.predicate_type, &check.payload};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = str_copy(arena, *texts[i]);
    check.annotations = value_copy(arena, check.annotations);
    return check;
}
