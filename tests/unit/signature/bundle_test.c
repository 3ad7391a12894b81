// The format, signature and subject steps, for bundles.
#include "base/base64.h"
#include "data/build.h"
#include "data/json.h"
#include "support/sigstore.h"

#define SUBJECTS(subjects)                                                                         \
    "{\"_type\":\"https://in-toto.io/Statement/"                                                   \
    "v0.1\",\"predicateType\":\"t\",\"subject\":[" subjects "]}"
#define OWN_SUBJECT "{\"digest\":{\"sha256\":\"HEX\"}}"

static void each_version_has_its_own_shape(void **state) {
    (void)state;
    const TestSigstore *instance = test_sigstore();
    const VerifyCase rows[] = {
        {"0.1", {.version = "0.1"}},
        {"0.2", {.version = "0.2"}},
        {"0.3"},
        {"0.3 by its older name",
         {.patch = SET("/mediaType", "'application/vnd.dev.sigstore.bundle+json;version=0.3'")}},
        {"an unknown version", {.version = "0.4"}, .fails = "format: expected a Sigstore bundle"},
        {"no version", {.patch = REMOVE("/mediaType")}, .fails = "format: the mediaType is \"\""},
        {"0.3 with a chain", {.version = "0.3"}, .fails = "format: version 0.3 has certificate"},
        {"0.1 without a proof", {.version = "0.1", .patch = REMOVE(ENTRY "/inclusionProof")}},
        {"0.1 without a checkpoint",
         {.version = "0.1", .patch = REMOVE(ENTRY "/inclusionProof/checkpoint")}},
        {"0.1 without a promise",
         {.version = "0.1", .patch = REMOVE(ENTRY "/inclusionPromise")},
         .fails = "format: no inclusionPromise"},
        {"0.2 without a proof",
         {.version = "0.2", .patch = REMOVE(ENTRY "/inclusionProof")},
         .fails = "format: no inclusionProof"},
        {"0.3 without a checkpoint",
         {.patch = REMOVE(ENTRY "/inclusionProof/checkpoint")},
         .fails = "format: no inclusionProof with a checkpoint"},
        {"an intermediate in the chain", {.version = "0.2", .brings = instance->fulcio}},
        {"the root in the chain",
         {.version = "0.2", .brings = instance->root},
         .fails = "format: self-signed"},
        {"an empty chain",
         {.version = "0.1", .patch = SET(MATERIAL "/x509CertificateChain/certificates", "[]")},
         .fails = "format: is empty"},
    };
    expect_verify_all(rows, COUNT_OF(rows));
}

static void a_malformed_field_is_named(void **state) {
    (void)state;
    const VerifyCase rows[] = {
        {"base64",
         {.patch = SET("/messageSignature/signature", "'AA!A'")},
         .fails = "format: signature is not base64"},
        {"padding",
         {.patch = SET("/messageSignature/signature", "'AA='")},
         .fails = "format: signature is not base64"},
        {"no signature",
         {.patch = REMOVE("/messageSignature/signature")},
         .fails = "format: signature is missing"},
        {"a certificate",
         {.patch = SET(MATERIAL "/certificate/rawBytes", "AAAA")},
         .fails = "format: a certificate is damaged"},
        {"a negative index",
         {.patch = SET(ENTRY "/logIndex", "'-1'")},
         .fails = "format: logIndex is negative"},
        {"a negative index in the proof",
         {.patch = SET(ENTRY "/inclusionProof/logIndex", "-1")},
         .fails = "format: logIndex is negative"},
        {"an index past 64 bits",
         {.patch = SET(ENTRY "/logIndex", "'9223372036854775808'")},
         .fails = "format: not an integer"},
        {"a time that would overflow",
         {.patch = SET(ENTRY "/integratedTime", "'9223372036854775807'")},
         .fails = "format: after the year 9999"},
        {"a short hash",
         {.patch = SET(ENTRY "/inclusionProof/hashes/0", "AAAA")},
         .fails = "format: not a SHA-256 hash"},
        {"the wrong type",
         {.patch = SET(MATERIAL "/tlogEntries", "{}")},
         .fails = "format: expected a list"},
        {"no kind", {.patch = REMOVE(ENTRY "/kindVersion")}, .fails = "format: no kindVersion"},
        {"no content", {.patch = REMOVE("/messageSignature")}, .fails = "format: exactly one of"},
        {"two contents", {.patch = SET("/dsseEnvelope", "{}")}, .fails = "format: exactly one of"},
        {"a key and a certificate",
         {.patch = SET(MATERIAL "/publicKey", "{}")},
         .fails = "format: exactly one of"},
        {"two signatures in an envelope",
         {.is_envelope = true,
          .patch = "{op: add, path: /dsseEnvelope/signatures/-, value: {sig: AAAA}}"},
         .fails = "format: has 2 signatures"},
        {"both spellings",
         {.patch = SET("/media_type", "x")},
         .fails = "format: mediaType is given twice"},
        {"a weak digest",
         {.patch = SET("/messageSignature/messageDigest/algorithm", "SHA1")},
         .fails = "format: not one of SHA-2"},
    };
    expect_verify_all(rows, COUNT_OF(rows));
}

static void the_text_must_be_strict_json(void **state) {
    (void)state;
    Str rest = str_skip(test_signature(&(SignatureRecipe){0}).content, 1);
    const struct {
        Str text;
        const char *fails;
    } rows[] = {
        {STR(""), "format: invalid JSON"},
        {STR("[]"), "format: expected a JSON object"},
        {str_concat(test_arena(), STR("{\"mediaType\":\"x\","), rest),
         "format: the key \"mediaType\" is repeated"},
        {str_concat(test_arena(), STR("{\"unknown\":1,"), rest)},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        expect_verify_signature(&(VerifyCase){"text", .fails = rows[i].fails},
                                (Signature){SIGNATURE_BUNDLE, rows[i].text});
}

static Value bundle_of(const SignatureRecipe *recipe) {
    return test_json(test_signature(recipe).content.ptr);
}

static void expect_bundle(const VerifyCase *row, Value bundle) {
    expect_verify_signature(row, (Signature){SIGNATURE_BUNDLE, json_text(test_arena(), bundle)});
}

static void the_other_forms_of_protobuf_are_read(void **state) {
    (void)state;
    const VerifyCase rows[] = {
        {"a number", {.patch = SET(ENTRY "/integratedTime", "1700000000")}},
        {"null", {.patch = SET("/dsseEnvelope", "null")}},
        {"snake_case", {.patch = "{op: move, from: " MATERIAL ", path: /verification_material}"}},
    };
    expect_verify_all(rows, COUNT_OF(rows));

    // This payload's base64 has padding, and both of the characters that the alphabets differ in.
    Value bundle = bundle_of(&(SignatureRecipe){
        .is_envelope = true, .payload = SUBJECTS(OWN_SUBJECT ",{\"name\":\"???x>>>\"}")});
    Str standard = value_text(bundle, "dsseEnvelope.payload");
    assert_true(str_contains(standard, STR("+")) && str_contains(standard, STR("/")) &&
                str_contains(standard, STR("=")));
    Buf url_safe = buf_in(test_arena());
    for (const char *c = standard.ptr; *c != '='; c++)
        buf_add_char(&url_safe, (char)(*c == '+' ? '-' : *c == '/' ? '_' : *c));
    expect_bundle(&(VerifyCase){"URL-safe"},
                  value_with_path(test_arena(), bundle, "dsseEnvelope.payload",
                                  value_string(buf_str(&url_safe))));
}

static Value repeated(Value item, size_t count) {
    ListBuilder list = {.arena = test_arena()};
    while (count--)
        list_add(&list, item);
    return list_finish(&list);
}

static void lists_in_a_bundle_have_limits(void **state) {
    (void)state;
    const struct {
        const char *path;
        size_t most;
    } lists[] = {
        {"verificationMaterial.tlogEntries", 32},
        {"verificationMaterial.timestampVerificationData.rfc3161Timestamps", 32},
        {"verificationMaterial.x509CertificateChain.certificates", 12},
    };
    Value bundle = bundle_of(&(SignatureRecipe){.version = "0.2", .timestamp_count = 1});
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        const char *path = lists[i].path;
        Value item = value_at(value_path(bundle, path), 0);
        expect_bundle(&(VerifyCase){path},
                      value_with_path(test_arena(), bundle, path, repeated(item, lists[i].most)));
        expect_bundle(
            &(VerifyCase){path, .fails = "format: and the limit is"},
            value_with_path(test_arena(), bundle, path, repeated(item, lists[i].most + 1)));
    }
}

static Value zero_timestamps(Value bundle, size_t count, size_t bytes) {
    Arena *arena = test_arena();
    Str zeros = base64_text(arena, (Str){ARENA_NEW(arena, char, bytes), bytes});
    Value list = repeated(MAP_OF(arena, FIELD("signedTimestamp", value_string(zeros))), count);
    return value_with_path(
        arena, bundle, "verificationMaterial.timestampVerificationData.rfc3161Timestamps", list);
}

static void sizes_have_limits(void **state) {
    (void)state;
    Value bundle = bundle_of(&(SignatureRecipe){.entry = {REKOR_V2}});
    expect_bundle(&(VerifyCase){"at the limits", .fails = "time: not an RFC 3161 response"},
                  zero_timestamps(bundle, 2, 32 * KIB));
    expect_bundle(&(VerifyCase){"one", .fails = "time: larger than"},
                  zero_timestamps(bundle, 1, 32 * KIB + 1));
    expect_bundle(&(VerifyCase){"all", .fails = "format: timestamps take more than"},
                  zero_timestamps(bundle, 1, 64 * KIB + 1));

    const char *zeros = ARENA_NEW(test_arena(), char, 64 * MIB + 1);
    expect_verify_signature(&(VerifyCase){"64 MiB", .fails = "format: invalid JSON"},
                            (Signature){SIGNATURE_BUNDLE, {zeros, 64 * MIB}});
    expect_verify_signature(&(VerifyCase){"a byte more", .fails = "format: larger than"},
                            (Signature){SIGNATURE_BUNDLE, {zeros, 64 * MIB + 1}});
}

static void expect_subjects(const char *name, Value subjects, const char *fails) {
    Value statement = value_with(test_arena(), test_json(SUBJECTS("")), STR("subject"), subjects);
    expect_verify(
        &(VerifyCase){name,
                      {.is_envelope = true, .payload = json_text(test_arena(), statement).ptr},
                      .fails = fails});
}

static void lists_in_a_statement_have_limits(void **state) {
    (void)state;
    Arena *arena = test_arena();
    Value subject = test_json(OWN_SUBJECT);
    expect_subjects("1024 subjects", repeated(subject, 1024), NULL);
    expect_subjects("1025 subjects", repeated(subject, 1025), "subject: the limit is 1024");
    for (int i = 1; i < 32; i++)
        subject = value_with_path(arena, subject, str_format(arena, "digest.d%d", i).ptr,
                                  value_cstr("0"));
    expect_subjects("32 digests", repeated(subject, 1), NULL);
    subject = value_with_path(arena, subject, "digest.last", value_cstr("0"));
    expect_subjects("33 digests", repeated(subject, 1), "subject: more than 32 digests");
}

static void each_type_of_key_signs(void **state) {
    (void)state;
    EVP_PKEY *p256 = test_key(NULL), *p384 = test_key("P-384"), *rsa = test_key("RSA2048"),
             *ed25519 = test_key("ED25519");
    const char *other_key = "signature: signed by another key or altered since";
    const VerifyCase rows[] = {
        {"P-256", {.key = p256}},
        {"P-384", {.key = p384, .is_envelope = true}},
        {"P-384 with SHA-256", {.key = p384, .scheme = {HASH_SHA256}}},
        {"P-384 over a file", {.key = p384}, .has_content = true},
        {"P-521", {.key = test_key("P-521"), .is_envelope = true}},
        {"RSA", {.key = rsa}},
        {"RSA with PSS", {.key = rsa, .scheme = {.is_pss = true}}, .fails = other_key},
        {"Ed25519", {.key = ed25519, .is_envelope = true}},
        {"Ed25519 over a file", {.key = ed25519}, .has_content = true},
        {"Ed25519 over a digest", {.key = ed25519}, .fails = "signature: only pure Ed25519"},
        {"a named hash",
         {.key = p256, .is_envelope = true, .scheme = {HASH_SHA512}},
         {.hash_algorithm = STR("sha512")}},
        {"not the named hash",
         {.key = p384, .is_envelope = true, .scheme = {HASH_SHA256}},
         {.hash_algorithm = STR("sha384")},
         .fails = other_key},
        {"a certificate for RSA", {.leaf = {.key = rsa}}},
        {"a certificate for a weak key",
         {.leaf = {.key = test_key("RSA1024")}},
         .fails = "signature: RSA of 1024 bits"},
    };
    expect_verify_all(rows, COUNT_OF(rows));
}

static void another_signer_is_named(void **state) {
    (void)state;
    SignerSpec key = {.key = test_key_pem(test_key(NULL))};
    const VerifyCase rows[] = {
        {"another key",
         {.key = test_key(NULL)},
         key,
         .is_signer_complete = true,
         .fails = "signature: signed by the key SHA256:"},
        {"keyless, for a key", .signer = key, .is_signer_complete = true,
         .fails =
             "signature: signed by " TEST_SUBJECT ", issued by " TEST_ISSUER ", expected the key"},
        {"a certificate for another key",
         {.key = test_key(NULL), .certificate = test_leaf((LeafRecipe){0})},
         key,
         .is_signer_complete = true,
         .fails = "signature: signed by"},
    };
    expect_verify_all(rows, COUNT_OF(rows));
    expect_verify_signature(
        &(VerifyCase){"a key, for keyless",
                      .fails =
                          "format: signed by a key with no certificate, expected " TEST_SUBJECT},
        test_signature(&(SignatureRecipe){.key = test_key(NULL)}));
    expect_verify_signature(&(VerifyCase){"a borrowed certificate",
                                          .fails = "signature: not valid for its own certificate"},
                            test_signature(&(SignatureRecipe){
                                .key = test_key(NULL), .certificate = test_leaf((LeafRecipe){0})}));
}

static void a_signature_must_be_about_the_artifact(void **state) {
    (void)state;
    const VerifyCase rows[] = {
        {"another artifact", .artifact = "other", .fails = "subject: the signature is for sha256:"},
        {"no stated digest", {.patch = REMOVE("/messageSignature/messageDigest")}},
        {"another artifact, and no stated digest",
         {.patch = REMOVE("/messageSignature/messageDigest")},
         .artifact = "other",
         .fails = "signature: not valid"},
        {"another stated digest",
         {.patch = SET("/messageSignature/messageDigest/digest",
                       "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=")},
         .fails = "subject: is for sha256:0000"},
        {"a changed payload",
         {.is_envelope = true, .patch = SET("/dsseEnvelope/payload", "e30=")},
         .fails = "signature: not valid"},
        {"a changed payloadType",
         {.is_envelope = true, .patch = SET("/dsseEnvelope/payloadType", "x")},
         .fails = "signature: not valid"},
        {"a statement about another",
         {.is_envelope = true},
         .artifact = "other",
         .fails = "subject: the signature is for sha256:"},
        {"another payloadType",
         {.is_envelope = true, .payload_type = "text/plain"},
         .fails = "subject: the payloadType is \"text/plain\""},
    };
    expect_verify_all(rows, COUNT_OF(rows));
}

static void a_signature_of_a_file_does_not_sign_an_image(void **state) {
    (void)state;
    const char *of_file = "subject: it signs a file";
    const VerifyCase rows[] = {
        {"keyless", .is_image = true, .fails = of_file},
        {"a key, and no stated digest",
         {.key = test_key(NULL), .patch = REMOVE("/messageSignature/messageDigest")},
         .is_image = true,
         .fails = of_file},
        {"a statement", {.is_envelope = true}, .is_image = true},
        {"a legacy payload", {SIGNATURE_LEGACY}, .is_image = true},
    };
    expect_verify_all(rows, COUNT_OF(rows));
}

static void a_statement_must_parse(void **state) {
    (void)state;
    const char *const rows[][2] = {
        {SUBJECTS("{\"digest\":{\"sha256\":\"00\"}}," OWN_SUBJECT)},
        {"not JSON", "subject: invalid JSON"},
        {SUBJECTS(""), "subject: is for no digest"},
        {SUBJECTS("{\"name\":\"sha256:HEX\"}"), "subject: is for no digest"},
        {SUBJECTS("{\"digest\":{\"sha1\":\"HEX\"}}"), "subject: is for sha1:"},
        {SUBJECTS("{\"digest\":{\"sha512\":\"\"}}"), "subject: is for sha512:"},
        {SUBJECTS("{\"digest\":{\"sha256\":\"HEX00\"}}"), "subject: is for sha256:"},
        {SUBJECTS("{\"digest\":{\"sha256\":\"00\",\"sha256\":\"HEX\"}}"), "subject: is repeated"},
        {SUBJECTS("{\"digest\":{\"sha256\":\"\\u001b[2J\\n\"}}"), "subject: sha256:\\x1b[2J\\n"},
        {"{\"_type\":\"x\",\"predicateType\":\"t\",\"subject\":[" OWN_SUBJECT "]}",
         "subject: its _type is"},
        {"{\"_type\":\"https://in-toto.io/Statement/v1\",\"subject\":[" OWN_SUBJECT "]}",
         "subject: no predicateType"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        expect_verify(&(VerifyCase){
            rows[i][0], {.is_envelope = true, .payload = rows[i][0]}, .fails = rows[i][1]});
}

static void a_file_may_be_named_by_another_hash(void **state) {
    (void)state;
    Message artifact = message_of(STR(TEST_ARTIFACT));
    Str hex = hex_encode(test_arena(), message_digest(test_arena(), &artifact, HASH_SHA512));
    Str payload =
        str_format(test_arena(), SUBJECTS("{\"digest\":{\"sha512\":\"%.*s\"}}"), STR_ARG(hex));
    const VerifyCase rows[] = {
        {"with the file", {.is_envelope = true, .payload = payload.ptr}, .has_content = true},
        {"without it",
         {.is_envelope = true, .payload = payload.ptr},
         .fails = "subject: is for sha512:"},
    };
    expect_verify_all(rows, COUNT_OF(rows));
}

static void the_result_comes_from_signed_bytes(void **state) {
    (void)state;
    const char *payload =
        SUBJECTS("{\"digest\":{\"sha256\":\"00\"},\"annotations\":{\"team\":\"b\"}},"
                 "{\"digest\":{\"sha256\":\"HEX\"},\"annotations\":{\"team\":\"a\"}}");
    SignatureCheck check =
        expect_verify(&(VerifyCase){"result", {.is_envelope = true, .payload = payload}});
    expect_text("signer", check.signed_by, TEST_SUBJECT ", issued by " TEST_ISSUER);
    expect_text("type", check.predicate_type, "t");
    expect_contains("payload", check.payload, "\"team\":\"b\"");
    expect_json("annotations", check.annotations, "{\"team\":\"a\"}");
    assert_int_equal(check.valid_until, 0);
}

static void a_full_arena_gives_no_verdict(void **state) {
    (void)state;
    EVP_PKEY *key = test_key(NULL);
    Signature signature = test_signature(&(SignatureRecipe){.key = key, .is_envelope = true});
    SignerSpec spec = {.key = test_key_pem(key),
                       .log_key = test_key_pem(test_sigstore()->rekor_v1)};
    SignedSubject subject = {content_digest(test_arena(), STR(TEST_ARTIFACT))};
    const Signer *signer;
    assert_true(signer_load(test_arena(), &spec, &signer, &(Diag){0}));
    bool has_verdict = false;
    for (size_t limit = 0; !has_verdict; limit += 128) {
        Arena arena = arena_make(limit);
        SignatureCheck check;
        has_verdict = signature_verify(&arena, signer, &signature, &subject, 0, &check);
        assert_int_equal(check.step == SIGNATURE_VERIFIED, has_verdict);
        assert_true(limit > 0 || !has_verdict);
        arena_free(&arena);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_version_has_its_own_shape),
        cmocka_unit_test(a_malformed_field_is_named),
        cmocka_unit_test(the_text_must_be_strict_json),
        cmocka_unit_test(the_other_forms_of_protobuf_are_read),
        cmocka_unit_test(lists_in_a_bundle_have_limits),
        cmocka_unit_test(sizes_have_limits),
        cmocka_unit_test(lists_in_a_statement_have_limits),
        cmocka_unit_test(each_type_of_key_signs),
        cmocka_unit_test(another_signer_is_named),
        cmocka_unit_test(a_signature_must_be_about_the_artifact),
        cmocka_unit_test(a_signature_of_a_file_does_not_sign_an_image),
        cmocka_unit_test(a_statement_must_parse),
        cmocka_unit_test(a_file_may_be_named_by_another_hash),
        cmocka_unit_test(the_result_comes_from_signed_bytes),
        cmocka_unit_test(a_full_arena_gives_no_verdict),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
