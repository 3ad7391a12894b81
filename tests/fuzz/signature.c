// A signature, or a part of one. The first line says which, since a changed signature stops at its
// first check and never reaches the parsers of what it signs.
//
// The seeds and support/signers.json come from one run of tests/unit/support/sigstore.h.
#include "base/embedded.h"
#include "base/utf8.h"
#include "data/json.h"
#include "signature/claims.h"
#include "signature/loaded_signer.h"
#include "signature/notation/cbor.h"
#include "signature/notation/chain.h"
#include "signature/notation/envelope.h"
#include "signature/sigstore/checkpoint.h"
#include "signature/sigstore/log_body.h"
#include "signature/sigstore/subject.h"
#include "support/fuzz.h"

#include <openssl/err.h>

#define NOW 1700000000

// What every seed is about.
#define ARTIFACT "an artifact\n"

enum {
    BY_KEY,
    KEYLESS,
    STRANGER,
    NOTATION,
    SIGNER_COUNT
};

static const Signer *load(Arena *arena, SignerSpec spec) {
    const Signer *signer;
    Diag diag = {0};
    if (!signer_load(arena, &spec, &signer, &diag))
        fuzz_fail("support/signers.json: %s", diag.message);
    return signer;
}

static const Signer *const *signers(void) {
    static Arena arena = {.limit = 16 * MIB};
    static const Signer *loaded[SIGNER_COUNT];
    if (loaded[BY_KEY])
        return loaded;
    Value file =
        require_json(&arena, "signers.json", embedded_text(STR("tests/fuzz/support/signers.json")));
    Str root = json_text(&arena, value_field(file, "trustedRoot"));
    SignerIdentity anybody = {.subject_pattern = STR("."), .issuer_pattern = STR(".")};
    loaded[BY_KEY] =
        load(&arena, (SignerSpec){.key = value_text(file, "key"), .trusted_root = root});
    loaded[KEYLESS] = load(
        &arena, (SignerSpec){SIGNER_KEYLESS, .identities = {&anybody, 1}, .trusted_root = root});
    loaded[STRANGER] =
        load(&arena, (SignerSpec){.key = value_text(file, "unusedKey"), .ignores_log = true});
    Buf ca = buf_in(&arena);
    pem_add_cert(&ca, sk_X509_value(loaded[KEYLESS]->trust.authorities.items[0].anchors, 0));
    loaded[NOTATION] = load(&arena, (SignerSpec){SIGNER_NOTATION, .roots = buf_str(&ca)});
    return loaded;
}

static bool is_printable(Str text) {
    for (size_t at = 0; at < text.len;)
        if (!utf8_is_printable(utf8_next(text, &at)))
            return false;
    return utf8_valid(text);
}

static SignatureCheck verify_for(Arena *arena, const Signer *signer, const Signature *signature,
                                 Str artifact) {
    SignedSubject subject = {content_digest(arena, artifact), .is_file = true};
    SignatureCheck check;
    bool has_verdict = signature_verify(arena, signer, signature, &subject, NOW, &check);
    REQUIRE(arena, has_verdict, "no verdict, though there is memory");
    REQUIRE(arena, !ERR_peek_error(), "an error is left on OpenSSL's queue");
    REQUIRE(arena, (check.step == SIGNATURE_VERIFIED) == !check.reason.len,
            "the step and the reason disagree");
    return check;
}

static Str verify(Arena *arena, const Signature *signature) {
    SignatureCheck checks[SIGNER_COUNT];
    for (size_t i = 0; i < SIGNER_COUNT; i++) {
        checks[i] = verify_for(arena, signers()[i], signature, STR(ARTIFACT));
        if (checks[i].step != SIGNATURE_VERIFIED)
            continue;
        REQUIRE(arena, i != STRANGER, "verified for a key that signed nothing");
        REQUIRE(arena,
                verify_for(arena, signers()[i], signature, STR("other")).step != SIGNATURE_VERIFIED,
                "verified for two artifacts");
    }
    ClaimsResult result = claims_check(arena, &(SignatureCheckVec){checks, SIGNER_COUNT}, STR(""),
                                       &(SignatureClaims){STR("spdx")});
    REQUIRE(arena, is_printable(result.reason), "not safe to print: %s",
            utf8_quoted(arena, result.reason).ptr);
    return result.reason;
}

static Str fuzz_bundle(Arena *arena, Str text) {
    return verify(arena, &(Signature){SIGNATURE_BUNDLE, text});
}

// The annotations take one line, and the blob follows.
static Str fuzz_layer(Arena *arena, SignatureFormat format, Str rest) {
    Signature layer = {format};
    if (!json_parse_text(arena, fuzz_take_line(arena, &rest), &layer.annotations, &(Diag){0}))
        return STR("no annotations");
    layer.content = rest;
    return verify(arena, &layer);
}

static Str fuzz_legacy(Arena *arena, Str text) {
    return fuzz_layer(arena, SIGNATURE_LEGACY, text);
}

static Str fuzz_attestation(Arena *arena, Str text) {
    return fuzz_layer(arena, SIGNATURE_LEGACY_ATTESTATION, text);
}

static Str fuzz_root(Arena *arena, Str text) {
    TrustedRoot root;
    Diag diag = {0};
    if (!trusted_root_read(arena, text, &root, &diag))
        return require_described(arena, &diag);
    return str_format(arena, "%zu %zu %zu %zu", root.logs.len, root.ct_logs.len,
                      root.authorities.len, root.timestamp_authorities.len);
}

static Str fuzz_checkpoint(Arena *arena, Str text) {
    Checkpoint checkpoint;
    Diag diag = {0};
    if (!checkpoint_parse(arena, text, &checkpoint, &diag))
        return require_described(arena, &diag);
    REQUIRE(arena,
            str_has_prefix(checkpoint.signed_text, checkpoint.origin) &&
                checkpoint.root_hash.len == sizeof(Sha256),
            "a checkpoint lacks its origin or its root hash");
    return checkpoint.signed_text;
}

static Str fuzz_signed_payload(Arena *arena, const Material *material) {
    SignedSubject subject = {content_digest(arena, STR(ARTIFACT))};
    Message artifact = message_of(STR(ARTIFACT));
    SignatureCheck check = {0};
    Diag diag = {0};
    return subject_check(arena, material, &subject, &artifact, &check, &diag)
               ? check.predicate_type
               : require_described(arena, &diag);
}

static Str fuzz_statement(Arena *arena, Str text) {
    return fuzz_signed_payload(arena,
                               &(Material){.is_envelope = true,
                                           .payload_type = STR("application/vnd.in-toto+json"),
                                           .payload = text});
}

static Str fuzz_payload(Arena *arena, Str text) {
    return fuzz_signed_payload(arena, &(Material){SIGNATURE_LEGACY, .payload = text});
}

static Str fuzz_log_body(Arena *arena, Str text) {
    Buf outcome = buf_in(arena);
    for (SignatureFormat format = SIGNATURE_LEGACY; format <= SIGNATURE_LEGACY_ATTESTATION;
         format++) {
        Material material = {format, .is_envelope = format == SIGNATURE_LEGACY_ATTESTATION};
        Message message = message_of(STR(ARTIFACT));
        LoggedSignature logged = {&material, &message, signers()[STRANGER]->key};
        bool is_rekor_v2;
        Diag diag = {0};
        bool ok = log_body_check(arena, &(LogEntry){.body = text}, &logged, &is_rekor_v2, &diag);
        REQUIRE(arena, !ok, "an entry records a key that signed nothing");
        buf_add(&outcome, require_described(arena, &diag));
    }
    return buf_str(&outcome);
}

// A changed envelope fails at its signature, so its chain is checked here, as if it were trusted.
static Str fuzz_envelope(Arena *arena, Signature signature) {
    Envelope envelope;
    Diag diag = {0};
    if (!envelope_read(arena, &signature, &envelope, &diag))
        return require_described(arena, &diag);
    SignatureCheck check = verify_for(arena, signers()[NOTATION], &signature, STR(ARTIFACT));
    REQUIRE(arena, check.step != SIGNATURE_VERIFIED, "verified for a CA that issued nothing");
    return notation_chain_check(arena, envelope.chain, envelope.chain, &diag)
               ? check.reason
               : require_described(arena, &diag);
}

static Str fuzz_jws(Arena *arena, Str text) {
    return fuzz_envelope(arena, (Signature){SIGNATURE_NOTATION_JWS, text});
}

static Str fuzz_cose(Arena *arena, Str text) {
    return fuzz_envelope(arena, (Signature){SIGNATURE_NOTATION_COSE, text});
}

static Str fuzz_cbor(Arena *arena, Str text) {
    Buf written = buf_in(arena);
    cbor_add_bytes(&written, text);
    Value value;
    Diag diag = {0};
    bool reads_back = cbor_parse(arena, buf_str(&written), &value, &diag);
    REQUIRE(arena, reads_back && str_eq(value_str(value), text), "bytes do not read back");
    return cbor_parse(arena, text, &value, &diag) ? value_str(value)
                                                  : require_described(arena, &diag);
}

static const struct {
    const char *name;
    Str (*run)(Arena *arena, Str text);
} parts[] = {
    {"bundle", fuzz_bundle},
    {"legacy", fuzz_legacy},
    {"attestation", fuzz_attestation},
    {"root", fuzz_root},
    {"checkpoint", fuzz_checkpoint},
    {"statement", fuzz_statement},
    {"payload", fuzz_payload},
    {"body", fuzz_log_body},
    {"jws", fuzz_jws},
    {"cose", fuzz_cose},
    {"cbor", fuzz_cbor},
};

Str fuzz_one(Arena *arena, Str input) {
    Str name = fuzz_take_line(arena, &input), outcome = STR("");
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (str_is(name, parts[i].name))
            outcome = parts[i].run(arena, input);
    ERR_clear_error();
    return outcome;
}
