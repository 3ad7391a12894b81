#include "signature/sigstore/verify.h"

#include "base/base64.h"
#include "signature/crypto/timestamp.h"
#include "signature/loaded_signer.h"
#include "signature/sigstore/log.h"
#include "signature/sigstore/sct.h"
#include "signature/sigstore/subject.h"

#include <openssl/x509v3.h>

// Each step adds what later ones need.
typedef struct {
    Arena *arena;
    const Signer *signer;
    const Signature *signature;
    const SignedSubject *subject;
    int64_t now;
    SignatureCheck *out;

    Material material;
    Message artifact, payload;
    Message *message;     // the one of those two that the signature covers
    X509 *certificate;    // the signer's own, or else the signature's; may be NULL
    MicrosVec timestamps; // the times of the valid timestamps
    Diag bad_timestamp;   // why another one is not valid
    MicrosVec times;      // every trusted time
    bool uses_present;
    CertStack *chain;
} Verification;

// ---- Format ----

// Says who the signature claims to be from. Empty if it does not say.
static Str describe_stated_signer(Arena *arena, const Material *material) {
    if (material->certificate)
        return identity_describe(arena, material->certificate);
    Buf hint = buf_in(arena);
    bool is_fingerprint = base64_decode(&hint, material->key_hint) && hint.len == sizeof(Sha256);
    return is_fingerprint ? key_describe(arena, buf_str(&hint)) : STR("");
}

static bool check_format(Verification *run, Diag *diag) {
    Arena *arena = run->arena;
    const Signature *signature = run->signature;
    Material *material = &run->material;
    if (signature->format == SIGNATURE_BUNDLE
            ? !material_from_bundle(arena, signature->content, material, diag)
            : !material_from_layer(arena, signature, material, diag))
        return false;
    if (!run->signer->key && !material->certificate)
        return diag_fail(diag, NO_SPAN, "signed by a key with no certificate, expected %.*s",
                         STR_ARG(run->signer->description));
    run->certificate = run->signer->key ? run->signer->certificate : material->certificate;
    run->payload = message_of(material->is_envelope ? material_envelope_message(arena, material)
                                                    : material->payload);
    bool has_payload = material->is_envelope || signature->format == SIGNATURE_LEGACY;
    run->message = has_payload ? &run->payload : &run->artifact;
    return subject_message(arena, run->subject, &run->artifact, diag);
}

// ---- Signature and subject ----

static bool is_signed_with(Verification *run, EVP_PKEY *key, Message *message) {
    HashKind named = run->signer->hash, usual = named ? named : key_usual_hash(key);
    Str signature = run->material.signature;
    if (key_verify(run->arena, key, (SignatureScheme){usual}, message, signature))
        return true;
    // Older signers used SHA-256 with every curve.
    return !named && usual != HASH_SHA256 &&
           key_verify(run->arena, key, (SignatureScheme){HASH_SHA256}, message, signature);
}

// A good signature of another artifact passes this step, so that the next one can name that
// artifact. The next one then always fails, since it compares the same two digests.
static bool is_for_stated_digest(Verification *run, EVP_PKEY *key) {
    const Material *material = &run->material;
    Message stated = {0};
    stated.digests[material->stated_hash] = material->stated_digest;
    return material->stated_hash != HASH_NONE &&
           !message_has_digest(run->arena, &run->artifact, material->stated_hash,
                               material->stated_digest) &&
           is_signed_with(run, key, &stated);
}

static bool fail_on_signature(Verification *run, const EVP_PKEY *key, Diag *diag) {
    const Signer *signer = run->signer;
    const char *caveat =
        key_is_ed25519(key) ? " (usher verifies only pure Ed25519, not Ed25519ph)" : "";
    if (!signer->key)
        return diag_fail(diag, NO_SPAN, "the signature is not valid for its own certificate%s",
                         caveat);
    Str stated = describe_stated_signer(run->arena, &run->material);
    if (!stated.len || str_eq(stated, signer->description))
        return diag_fail(diag, NO_SPAN, "signed by another key or altered since, expected %.*s%s",
                         STR_ARG(signer->description), caveat);
    return diag_fail(diag, NO_SPAN, "signed by %.*s, expected %.*s", STR_ARG(stated),
                     STR_ARG(signer->description));
}

static bool check_signature(Verification *run, Diag *diag) {
    EVP_PKEY *key = run->signer->key ? run->signer->key : X509_get0_pubkey(run->certificate);
    if (!key_check_supported(key, "the certificate's key", diag))
        return false;
    return is_signed_with(run, key, run->message) || is_for_stated_digest(run, key) ||
           fail_on_signature(run, key, diag);
}

static bool check_subject(Verification *run, Diag *diag) {
    return subject_check(run->arena, &run->material, run->subject, &run->artifact, run->out, diag);
}

// ---- Log and time ----

// A timestamp that is not valid counts for nothing, as if it had been removed.
static bool collect_timestamps(Verification *run) {
    const Material *material = &run->material;
    Str covered =
        material->format == SIGNATURE_LEGACY_ATTESTATION ? material->content : material->signature;
    for (size_t i = 0; i < material->timestamps.len; i++) {
        Timestamp timestamp;
        Diag why = {0};
        if (!timestamp_verify(run->arena, &run->signer->trust.timestamp_authorities,
                              TIMESTAMP_RESPONSE, material->timestamps.items[i], covered,
                              &timestamp, &why))
            run->bad_timestamp = why;
        else if (!VEC_PUSH(run->arena, &run->timestamps, timestamp.time) ||
                 !VEC_PUSH(run->arena, &run->times, timestamp.time))
            return false;
    }
    return true;
}

static bool check_log(Verification *run, Diag *diag) {
    const Signer *signer = run->signer;
    if ((signer->needs_log || signer->needs_timestamp || signer->needs_chain) &&
        !collect_timestamps(run))
        return diag_no_memory(diag);
    LoggedSignature logged = {&run->material, run->message, signer->key};
    return !signer->needs_log ||
           log_check(run->arena, &signer->trust.logs, &logged, &run->timestamps, &run->times, diag);
}

static bool fail_without_time(const Verification *run, Diag *diag) {
    if (run->material.timestamps.len)
        return diag_fail(diag, NO_SPAN, "%s", run->bad_timestamp.message);
    return diag_fail(diag, NO_SPAN, "the signature has no RFC 3161 timestamp, %s",
                     run->signer->needs_timestamp ? "and one is required"
                     : run->signer->needs_log     ? "and its log entry has no signed time"
                                                  : "which is needed when the log is ignored");
}

static bool check_time(Verification *run, Diag *diag) {
    const Signer *signer = run->signer;
    if (signer->needs_timestamp && !run->timestamps.len)
        return fail_without_time(run, diag);
    if (!signer->needs_chain || run->times.len)
        return true;
    if (signer->kind == SIGNER_KEYLESS)
        return fail_without_time(run, diag);
    // A certificate from the user's own CA lives long enough to be judged by the present.
    run->uses_present = true;
    return VEC_PUSH(run->arena, &run->times, run->now * MICROS_PER_SECOND) || diag_no_memory(diag);
}

// ---- Chain, SCT and identity ----

static bool check_usage(const Verification *run, Diag *diag) {
    // OpenSSL reports every usage for a certificate that lists none. Fulcio's always list one.
    bool lists_usages = X509_get_extension_flags(run->certificate) & EXFLAG_XKUSAGE;
    bool ok = (lists_usages || run->signer->kind != SIGNER_KEYLESS) &&
              X509_get_extended_key_usage(run->certificate) & XKU_CODE_SIGN &&
              X509_get_key_usage(run->certificate) & KU_DIGITAL_SIGNATURE;
    return ok || diag_fail(diag, NO_SPAN, "the signing certificate is not for code signing");
}

static bool find_chain(Verification *run, Diag *diag) {
    CertStack *untrusted = certificates_new(run->arena);
    if (!certificates_add_all(run->arena, untrusted, run->signer->intermediates) ||
        !certificates_add_all(run->arena, untrusted, run->material.issuers))
        return diag_no_memory(diag);
    ChainQuery query = {.leaf = run->certificate,
                        .untrusted = untrusted,
                        .times = run->times,
                        .usage = XKU_CODE_SIGN};
    const AuthorityVec *authorities = &run->signer->trust.authorities;
    diag_set(diag, NO_SPAN, "the trusted root has no certificate authority");
    for (size_t i = 0; i < authorities->len; i++) {
        Diag why = {0};
        ChainOutcome outcome =
            authority_verify(run->arena, &authorities->items[i], &query, &run->chain, &why);
        if (outcome == CHAIN_VALID)
            return true;
        if (outcome == CHAIN_REFUSED || i == 0)
            *diag = why;
    }
    return false;
}

// The first second after `now` at which one of the certificates starts or ceases to be valid.
static int64_t next_change(const CertStack *chain, int64_t now) {
    int64_t next = 0;
    for (int i = 0; i < sk_X509_num(chain); i++) {
        Period period = certificate_period(sk_X509_value(chain, i));
        int64_t start = period.start / MICROS_PER_SECOND, end = period.end / MICROS_PER_SECOND;
        int64_t change = start > now ? start : end + 1;
        if (change > now && (!next || change < next))
            next = change;
    }
    return next;
}

static bool check_chain(Verification *run, Diag *diag) {
    if (!run->signer->needs_chain)
        return true;
    bool ok = find_chain(run, diag);
    if (run->uses_present)
        run->out->valid_until = next_change(run->chain, run->now);
    return ok && check_usage(run, diag);
}

static bool check_sct(Verification *run, Diag *diag) {
    return !run->signer->needs_sct ||
           sct_check(run->arena, &run->signer->trust.ct_logs, run->chain, diag);
}

static bool check_identity(Verification *run, Diag *diag) {
    const Signer *signer = run->signer;
    if (signer->kind == SIGNER_KEYLESS)
        return identity_check(run->arena, &signer->identities, run->certificate,
                              &run->out->signed_by, diag);
    run->out->signed_by =
        signer->key ? signer->description : identity_describe(run->arena, run->certificate);
    return true;
}

// Every signature takes every step, and only the signer says what a step may leave out.
static bool (*const steps[SIGNATURE_VERIFIED])(Verification *run, Diag *diag) = {
    [SIGNATURE_STEP_FORMAT] = check_format,   [SIGNATURE_STEP_SIGNATURE] = check_signature,
    [SIGNATURE_STEP_SUBJECT] = check_subject, [SIGNATURE_STEP_LOG] = check_log,
    [SIGNATURE_STEP_TIME] = check_time,       [SIGNATURE_STEP_CHAIN] = check_chain,
    [SIGNATURE_STEP_SCT] = check_sct,         [SIGNATURE_STEP_IDENTITY] = check_identity,
};

bool sigstore_verify(Arena *arena, const Signer *signer, const Signature *signature,
                     const SignedSubject *subject, int64_t now, SignatureCheck *out, Diag *diag) {
    Verification run = {.arena = arena,
                        .signer = signer,
                        .signature = signature,
                        .subject = subject,
                        .now = now,
                        .out = out};
    for (out->step = SIGNATURE_STEP_FORMAT; out->step < SIGNATURE_VERIFIED; out->step++)
        if (!steps[out->step](&run, diag) || arena->exhausted)
            return false;
    return true;
}
