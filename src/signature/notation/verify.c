#include "signature/notation/verify.h"

#include "signature/crypto/timestamp.h"
#include "signature/loaded_signer.h"
#include "signature/notation/chain.h"
#include "signature/notation/envelope.h"
#include "signature/sigstore/fields.h"

#include <inttypes.h>

// The key decides the algorithm, so that an envelope cannot ask for a weaker one.
static const struct {
    int key_type, key_bits;
    const char *name;
    HashKind hash;
} algorithms[] = {
    {EVP_PKEY_RSA, 2048, "PS256", HASH_SHA256}, {EVP_PKEY_RSA, 3072, "PS384", HASH_SHA384},
    {EVP_PKEY_RSA, 4096, "PS512", HASH_SHA512}, {EVP_PKEY_EC, 256, "ES256", HASH_SHA256},
    {EVP_PKEY_EC, 384, "ES384", HASH_SHA384},   {EVP_PKEY_EC, 521, "ES512", HASH_SHA512},
};

static bool check_signature(Arena *arena, const Envelope *envelope, Diag *diag) {
    EVP_PKEY *key = X509_get0_pubkey(sk_X509_value(envelope->chain, 0));
    if (!key_check_supported(key, "the certificate's key", diag))
        return false;
    for (size_t i = 0; i < COUNT_OF(algorithms); i++) {
        if (algorithms[i].key_type != EVP_PKEY_get_base_id(key) ||
            algorithms[i].key_bits != EVP_PKEY_get_bits(key))
            continue;
        if (!str_is(envelope->algorithm, algorithms[i].name))
            return diag_fail(diag, NO_SPAN, "signed with %.*s, expected %s for such a key",
                             STR_ARG(envelope->algorithm), algorithms[i].name);
        SignatureScheme scheme = {algorithms[i].hash, .is_pss = true, .is_fixed_width = true};
        Message message = message_of(envelope->signed_bytes);
        return key_verify(arena, key, scheme, &message, envelope->signature) ||
               diag_fail(diag, NO_SPAN, "the signature was not made with its certificate's key");
    }
    return diag_fail(diag, NO_SPAN, "Notation has no algorithm for the certificate's key");
}

static bool check_subject(Arena *arena, const Envelope *envelope, const SignedSubject *subject,
                          SignatureCheck *out, Diag *diag) {
    FieldReader reader = {arena, diag, "the payload"};
    Value target = value_field(fields_parse(&reader, envelope->payload), "targetArtifact");
    if (reader.failed)
        return false;
    Str digest = value_text(target, "digest"), type = value_text(target, "mediaType");
    int64_t size = value_int_or(value_field(target, "size"), -1);
    if (digest.len == 0 || !str_eq(digest, subject->digest))
        return diag_fail(diag, NO_SPAN, "it is a signature of '%.*s', expected %.*s",
                         STR_ARG(digest), STR_ARG(subject->digest));
    if (!str_eq(type, subject->media_type) || size != subject->size)
        return diag_fail(diag, NO_SPAN,
                         "it is a signature of %" PRId64 " bytes of '%.*s', expected %" PRId64
                         " bytes of %.*s",
                         size, STR_ARG(type), subject->size, STR_ARG(subject->media_type));
    out->payload = envelope->payload;
    out->annotations = value_field(target, "annotations");
    return true;
}

// Notes that the outcome may be another from `time` on, if that is still to come.
static void note_change(SignatureCheck *out, Micros time, int64_t now) {
    int64_t second = (time + MICROS_PER_SECOND - 1) / MICROS_PER_SECOND;
    if (second > now && (out->valid_until == 0 || second < out->valid_until))
        out->valid_until = second;
}

// Every certificate must have been valid when the timestamp was made, or without one be valid now.
static bool check_times(Arena *arena, const Signer *signer, const Envelope *envelope, int64_t now,
                        SignatureCheck *out, Diag *diag) {
    Timestamp signed_at = {now * MICROS_PER_SECOND};
    if (envelope->has_expiry && signed_at.time >= envelope->expiry) {
        Str expiry = micros_text(arena, envelope->expiry);
        return diag_fail(diag, NO_SPAN, "the signature expired at %.*s", STR_ARG(expiry));
    }
    if (envelope->has_expiry)
        note_change(out, envelope->expiry, now);
    if (signer->needs_timestamp && envelope->timestamp.len == 0)
        return diag_fail(diag, NO_SPAN, "the signature has no timestamp, and one is required");
    if (signer->needs_timestamp &&
        !timestamp_verify(arena, &signer->trust.timestamp_authorities, TIMESTAMP_TOKEN,
                          envelope->timestamp, envelope->signature, &signed_at, diag))
        return false;
    Micros ends[] = {signed_at.time - signed_at.accuracy, signed_at.time + signed_at.accuracy};
    for (int i = 0; i < sk_X509_num(envelope->chain); i++) {
        const X509 *certificate = sk_X509_value(envelope->chain, i);
        Period life = certificate_period(certificate);
        if (!signer->needs_timestamp) {
            note_change(out, life.start, now);
            note_change(out, life.end + 1, now);
        }
        if (!period_require(arena, life, &(MicrosVec){ends, COUNT_OF(ends)},
                            certificate_describe(arena, certificate), diag))
            return false;
    }
    return true;
}

bool notation_verify(Arena *arena, const Signer *signer, const Signature *signature,
                     const SignedSubject *subject, int64_t now, SignatureCheck *out, Diag *diag) {
    Envelope envelope;
    if (!envelope_read(arena, signature, &envelope, diag))
        return false;
    out->step = SIGNATURE_STEP_SIGNATURE;
    if (!check_signature(arena, &envelope, diag))
        return false;
    out->step = SIGNATURE_STEP_SUBJECT;
    if (!check_subject(arena, &envelope, subject, out, diag))
        return false;
    // The chain comes before the times, since "not trusted" says more than "expired".
    out->step = SIGNATURE_STEP_CHAIN;
    if (!notation_chain_check(arena, envelope.chain,
                              signer->trust.authorities.items[0].certificates, diag))
        return false;
    out->step = SIGNATURE_STEP_TIME;
    out->signed_by = certificate_describe(arena, sk_X509_value(envelope.chain, 0));
    return check_times(arena, signer, &envelope, now, out, diag);
}
