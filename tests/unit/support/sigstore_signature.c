// support/sigstore_signature.c: makes the bundles and layers of support/sigstore.h, and verifies
// them.
#include "base/number.h"
#include "data/json.h"
#include "support/sigstore_log.h"

#include <openssl/err.h>

#define STATEMENT                                                                                  \
    "{\"_type\":\"https://in-toto.io/Statement/"                                                   \
    "v1\",\"subject\":[{\"digest\":{\"sha256\":\"HEX\"}}],"                                        \
    "\"predicateType\":\"" TEST_PREDICATE_TYPE "\",\"predicate\":{\"ok\":true}}"
#define LEGACY_PAYLOAD                                                                             \
    "{\"critical\":{\"image\":{\"docker-manifest-digest\":\"sha256:HEX\"},"                        \
    "\"type\":\"cosign container image signature\"},\"optional\":null}"

typedef struct {
    Submission sent;
    Value envelope, entries, timestamps;
} Parts;

static Str payload_of(const SignatureRecipe *recipe) {
    Str rest = str_from(
        text_or(recipe->payload, recipe->format == SIGNATURE_LEGACY ? LEGACY_PAYLOAD : STATEMENT));
    Buf text = buf_in(test_arena());
    for (size_t at; (at = str_find(rest, STR("HEX"))) != STR_NPOS; rest = str_skip(rest, at + 3)) {
        buf_add(&text, str_slice(rest, 0, at));
        buf_add(&text, hex_encode(test_arena(), test_sha256(STR(TEST_ARTIFACT))));
    }
    buf_add(&text, rest);
    return buf_str(&text);
}

static Parts sign(const SignatureRecipe *recipe) {
    Arena *arena = test_arena();
    Submission sent = {.is_envelope =
                           recipe->is_envelope || recipe->format == SIGNATURE_LEGACY_ATTESTATION,
                       .payload = payload_of(recipe),
                       .key = recipe->key,
                       .certificate = recipe->certificate};
    if (!sent.key && !sent.certificate)
        sent.certificate = test_leaf(recipe->leaf);
    if (!sent.key)
        sent.key = sent.certificate->key;
    const char *type = text_or(recipe->payload_type, "application/vnd.in-toto+json");
    sent.message = recipe->format == SIGNATURE_LEGACY ? sent.payload : STR(TEST_ARTIFACT);
    if (sent.is_envelope)
        sent.message = str_format(arena, "DSSEv1 %zu %s %zu %.*s", strlen(type), type,
                                  sent.payload.len, STR_ARG(sent.payload));
    sent.signature = test_sign(sent.key, recipe->scheme, sent.message);
    Value only = MAP_OF(arena, FIELD("sig", test_base64(sent.signature)));
    Value envelope = MAP_OF(arena, FIELD("payloadType", value_cstr(type)),
                            FIELD("payload", test_base64(sent.payload)),
                            FIELD("signatures", LIST_OF(arena, only)));
    sent.envelope = json_text(arena, envelope);
    return (Parts){sent, envelope};
}

static Value timestamps_of(const SignatureRecipe *recipe, const Submission *sent) {
    Str covered = recipe->format == SIGNATURE_LEGACY_ATTESTATION ? sent->envelope : sent->signature;
    ListBuilder list = {.arena = test_arena()};
    for (size_t i = 0; i < recipe->timestamp_count; i++) {
        TimestampRecipe timestamp = recipe->timestamps[i];
        if (!timestamp.signer)
            timestamp.signer = test_sigstore()->timestamper;
        Str der = test_timestamp(timestamp,
                                 recipe->timestamped ? str_from(recipe->timestamped) : covered);
        list_add(&list, MAP_OF(test_arena(), FIELD("signedTimestamp", test_base64(der))));
    }
    return list_finish(&list);
}

static Member signer_json(const SignatureRecipe *recipe, const Submission *sent) {
    Arena *arena = test_arena();
    if (!sent->certificate)
        return FIELD("publicKey",
                     MAP_OF(arena, FIELD("hint", test_base64(key_fingerprint(arena, sent->key)))));
    Value own = test_raw_bytes(sent->certificate->der);
    if (!recipe->version)
        return FIELD("certificate", own);
    Value chain =
        LIST_OF(arena, own, recipe->brings ? test_raw_bytes(recipe->brings->der) : NO_VALUE);
    return FIELD("x509CertificateChain", MAP_OF(arena, FIELD("certificates", chain)));
}

static Signature as_bundle(const SignatureRecipe *recipe, const Parts *parts) {
    Arena *arena = test_arena();
    Str type = recipe->version
                   ? str_format(arena, "application/vnd.dev.sigstore.bundle+json;version=%s",
                                recipe->version)
                   : STR("application/vnd.dev.sigstore.bundle.v0.3+json");
    Value material =
        MAP_OF(arena, signer_json(recipe, &parts->sent), FIELD("tlogEntries", parts->entries),
               FIELD("timestampVerificationData",
                     MAP_OF(arena, FIELD("rfc3161Timestamps", parts->timestamps))));
    Value digest = MAP_OF(arena, FIELD("algorithm", value_cstr("SHA2_256")),
                          FIELD("digest", test_base64(test_sha256(parts->sent.message))));
    Value message = MAP_OF(arena, FIELD("messageDigest", digest),
                           FIELD("signature", test_base64(parts->sent.signature)));
    Value bundle = MAP_OF(arena, FIELD("mediaType", value_string(type)),
                          FIELD("verificationMaterial", material),
                          parts->sent.is_envelope ? FIELD("dsseEnvelope", parts->envelope)
                                                  : FIELD("messageSignature", message));
    return (Signature){SIGNATURE_BUNDLE, json_text(arena, test_patched(bundle, recipe->patch))};
}

static Value number_at(Value entry, const char *name) {
    int64_t number = 0;
    assert_true(number_parse_int(value_text(entry, name), 10, &number));
    return value_int(number);
}

static Value entry_annotation(Value entry) {
    if (!value_exists(entry))
        return NO_VALUE;
    Arena *arena = test_arena();
    Str id = hex_encode(arena, test_log_id(test_sigstore()->rekor_v1));
    Value promised =
        MAP_OF(arena, FIELD("body", value_field(entry, "canonicalizedBody")),
               FIELD("integratedTime", number_at(entry, "integratedTime")),
               FIELD("logIndex", number_at(entry, "logIndex")), FIELD("logID", value_string(id)));
    Value promise = value_path(entry, "inclusionPromise.signedEntryTimestamp");
    return value_string(json_text(
        arena, MAP_OF(arena, FIELD("SignedEntryTimestamp", promise), FIELD("Payload", promised))));
}

static Signature as_layer(const SignatureRecipe *recipe, const Parts *parts) {
    Arena *arena = test_arena();
    const Submission *sent = &parts->sent;
    Value der = value_field(value_at(parts->timestamps, 0), "signedTimestamp");
    Str timestamp = value_exists(der)
                        ? json_text(arena, MAP_OF(arena, FIELD("SignedRFC3161Timestamp", der)))
                        : STR("");
    Value annotations = MAP_OF(
        arena,
        FIELD("dev.cosignproject.cosign/signature",
              test_base64(sent->is_envelope ? STR("") : sent->signature)),
        FIELD("dev.sigstore.cosign/certificate",
              value_string(sent->certificate ? sent->certificate->pem : STR(""))),
        FIELD("dev.sigstore.cosign/chain", value_string_or_absent(test_chain_pem(recipe->brings))),
        FIELD("dev.sigstore.cosign/bundle", entry_annotation(value_at(parts->entries, 0))),
        FIELD("dev.sigstore.cosign/rfc3161timestamp", value_string_or_absent(timestamp)));
    return (Signature){recipe->format, sent->is_envelope ? sent->envelope : sent->payload,
                       test_patched(annotations, recipe->patch)};
}

Signature test_signature(const SignatureRecipe *recipe) {
    Parts parts = sign(recipe);
    bool is_logged = !str_is(str_from(recipe->entry.kind), "none");
    parts.entries =
        LIST_OF(test_arena(), is_logged ? test_log_entry(&recipe->entry, parts.sent) : NO_VALUE,
                recipe->second_entry ? test_log_entry(recipe->second_entry, parts.sent) : NO_VALUE);
    parts.timestamps = timestamps_of(recipe, &parts.sent);
    return recipe->format == SIGNATURE_BUNDLE ? as_bundle(recipe, &parts)
                                              : as_layer(recipe, &parts);
}

static const Signer *signer_of(const VerifyCase *row) {
    static SignerIdentity usual = {.subject = STR_INIT(TEST_SUBJECT),
                                   .issuer = STR_INIT(TEST_ISSUER)};
    SignerSpec spec = row->signer;
    if (!row->is_signer_complete && row->signature.key) {
        spec.key = test_key_pem(row->signature.key);
    } else if (!row->is_signer_complete) {
        spec.kind = SIGNER_KEYLESS;
        spec.identities = spec.identities.len ? spec.identities : (SignerIdentityVec){&usual, 1};
    }
    if (!spec.trusted_root.len)
        spec.trusted_root =
            json_text(test_arena(), test_patched(test_sigstore()->trusted_root, row->root_patch));
    const Signer *signer = NULL;
    Diag diag = {0};
    if (!signer_load(test_arena(), &spec, &signer, &diag))
        fail_msg("%s: %s", row->name, diag.message);
    return signer;
}

SignatureCheck expect_verify_signature(const VerifyCase *row, Signature signature) {
    Str artifact = str_from(text_or(row->artifact, TEST_ARTIFACT));
    SignedSubject subject = {content_digest(test_arena(), artifact),
                             .content = row->has_content ? &artifact : NULL,
                             .is_file = !row->is_image};
    SignatureCheck check;
    assert_true(signature_verify(test_arena(), signer_of(row), &signature, &subject,
                                 TEST_TIME + row->now, &check));
    if (ERR_peek_error())
        fail_msg("%s: an error is left on OpenSSL's queue", row->name);
    Str step, part;
    str_cut(str_from(text_or(row->fails, "verified")), ':', &step, &part);
    if (!str_is(step, signature_step_name(check.step)) ||
        !str_contains(check.reason, str_trim(part)))
        fail_msg("%s\n   got: %s: %.*s\n  want: %s", row->name, signature_step_name(check.step),
                 STR_ARG(check.reason), text_or(row->fails, "verified"));
    if (row->fails && (check.payload.len || check.predicate_type.len || check.signed_by.len ||
                       value_exists(check.annotations)))
        fail_msg("%s: a signature that is not verified gave its content", row->name);
    return check;
}

SignatureCheck expect_verify(const VerifyCase *row) {
    return expect_verify_signature(row, test_signature(&row->signature));
}

void expect_verify_all(const VerifyCase *rows, size_t count) {
    for (size_t i = 0; i < count; i++)
        expect_verify(&rows[i]);
}
