#include "base/base64.h"
#include "signature/notation/cbor.h"
#include "signature/verify.h"
#include "support/pki.h"

#define DIGEST "sha256:0101010101010101010101010101010101010101010101010101010101010101"
#define TARGET(digest, rest) "{\"targetArtifact\":{\"digest\":\"" digest "\"," rest "}}"
#define MANIFEST "\"mediaType\":\"m\",\"size\":7"
#define TYPE "application/vnd.cncf.notary.payload.v1+json"
#define SCHEME "io.cncf.notary.signingScheme"
#define SIGNING_TIME "io.cncf.notary.signingTime"
#define EXPIRY "io.cncf.notary.expiry"
#define TIMESTAMP "io.cncf.notary.timestampSignature"
#define CRITICAL(more) "\"crit\":[\"" SCHEME "\"" more "]"
#define TYPE_AND_TIME "\"cty\":\"" TYPE "\",\"" SIGNING_TIME "\":\"2023-11-14T22:13:20Z\","
#define HEADERS TYPE_AND_TIME "\"" SCHEME "\":\"notary.x509\","
#define EXPIRES_IN_A_MINUTE "\"" EXPIRY "\":\"2023-11-14T22:14:20Z\","
#define SIGNING "keyUsage=critical,digitalSignature\n"

static const TestCertificate *root, *middle, *leaf;

// What is left out is as in a good signature by `leaf`.
typedef struct {
    bool is_cose;
    const TestCertificate *signer;
    const TestCertificate *chain[4]; // by default the signer's own
    EVP_PKEY *key;
    const char *algorithm, *headers, *payload; // `headers` only for JWS
    int cose_algorithm;
    TimestampRecipe timestamp; // has no signer for none

    const TestCertificate *trusted, *trusted_for_time;
    int64_t now;
} Recipe;

static Str base64url(Str bytes) {
    Str text = base64_text(test_arena(), bytes);
    Buf out = buf_in(test_arena());
    for (size_t i = 0; i < text.len && text.ptr[i] != '='; i++)
        buf_add_char(&out, (char)(text.ptr[i] == '+'   ? '-'
                                  : text.ptr[i] == '/' ? '_'
                                                       : text.ptr[i]));
    return buf_str(&out);
}

static Str sign(const Recipe *recipe, Str content, Str *timestamp) {
    bool is_rsa_3072 = EVP_PKEY_get_bits(recipe->key) == 3072;
    SignatureScheme scheme = {is_rsa_3072 ? HASH_SHA384 : HASH_NONE, true, true};
    Str signature = test_sign(recipe->key, scheme, content);
    *timestamp = recipe->timestamp.signer ? test_timestamp(recipe->timestamp, signature) : STR("");
    return signature;
}

static Str write_jws(const Recipe *recipe) {
    Arena *arena = test_arena();
    Str headers = base64url(str_format(arena, "{\"alg\":\"%s\",%s}", recipe->algorithm,
                                       recipe->headers ? recipe->headers : HEADERS CRITICAL("")));
    Str payload = base64url(str_from(recipe->payload)), timestamp;
    Str signature = base64url(sign(
        recipe, str_format(arena, "%.*s.%.*s", STR_ARG(headers), STR_ARG(payload)), &timestamp));
    Buf out = buf_in(arena);
    buf_printf(&out, "{\"protected\":\"%.*s\",\"payload\":\"%.*s\",\"signature\":\"%.*s\",",
               STR_ARG(headers), STR_ARG(payload), STR_ARG(signature));
    buf_add_cstr(&out, "\"header\":{\"" TIMESTAMP "\":\"");
    base64_encode(&out, timestamp);
    buf_add_cstr(&out, "\",\"x5c\":[");
    for (size_t i = 0; recipe->chain[i]; i++) {
        buf_add_cstr(&out, i ? ",\"" : "\"");
        base64_encode(&out, recipe->chain[i]->der);
        buf_add_char(&out, '"');
    }
    buf_add_cstr(&out, "]}}");
    return buf_str(&out);
}

// A text is written as a byte string is, but for its major type.
static void add_text(Buf *out, const char *text) {
    size_t head = out->len;
    cbor_add_bytes(out, str_from(text));
    out->ptr[head] |= 0x20;
}

static Str cose_headers(const Recipe *recipe) {
    Buf out = buf_in(test_arena());
    buf_add_cstr(&out, "\xa5\x01\x38");
    buf_add_char(&out, (char)(-1 - (recipe->cose_algorithm ? recipe->cose_algorithm : -7)));
    buf_add_cstr(&out, "\x02\x81");
    add_text(&out, SCHEME);
    buf_add_cstr(&out, "\x03");
    add_text(&out, TYPE);
    add_text(&out, SCHEME);
    add_text(&out, "notary.x509");
    add_text(&out, SIGNING_TIME);
    buf_add_cstr(&out, "\xc1\x01");
    return buf_str(&out);
}

static Str write_cose(const Recipe *recipe) {
    Str headers = cose_headers(recipe), timestamp;
    Buf content = buf_in(test_arena()), out = buf_in(test_arena());
    buf_add_cstr(&content, "\x84");
    add_text(&content, "Signature1");
    cbor_add_bytes(&content, headers);
    cbor_add_bytes(&content, STR(""));
    cbor_add_bytes(&content, str_from(recipe->payload));
    Str signature = sign(recipe, buf_str(&content), &timestamp);
    size_t count = 0;
    while (recipe->chain[count])
        count++;
    buf_add_cstr(&out, "\xd2\x84");
    cbor_add_bytes(&out, headers);
    buf_printf(&out, "\xa2\x18\x21%c", (int)(0x80 + count));
    for (size_t i = 0; i < count; i++)
        cbor_add_bytes(&out, recipe->chain[i]->der);
    add_text(&out, TIMESTAMP);
    cbor_add_bytes(&out, timestamp);
    cbor_add_bytes(&out, str_from(recipe->payload));
    cbor_add_bytes(&out, signature);
    return buf_str(&out);
}

static Signature make(Recipe recipe) {
    const TestCertificate *signer = recipe.signer ? recipe.signer : leaf;
    recipe.key = recipe.key ? recipe.key : signer->key;
    recipe.algorithm = recipe.algorithm ? recipe.algorithm : "ES256";
    recipe.payload = recipe.payload ? recipe.payload : TARGET(DIGEST, MANIFEST);
    recipe.timestamp.encoding = TIMESTAMP_TOKEN;
    recipe.timestamp.embeds[0] = recipe.timestamp.signer;
    if (!recipe.chain[0])
        for (size_t i = 0; signer; signer = signer->issuer)
            recipe.chain[i++] = signer;
    return recipe.is_cose ? (Signature){SIGNATURE_NOTATION_COSE, write_cose(&recipe)}
                          : (Signature){SIGNATURE_NOTATION_JWS, write_jws(&recipe)};
}

static SignatureCheck verify(Recipe recipe, Signature signature) {
    SignerSpec spec = {.kind = SIGNER_NOTATION,
                       .roots = (recipe.trusted ? recipe.trusted : root)->pem,
                       .timestamp_chain =
                           recipe.trusted_for_time ? recipe.trusted_for_time->pem : STR("")};
    const Signer *signer = NULL;
    SignatureCheck check = {0};
    assert_true(signer_load(test_arena(), &spec, &signer, &(Diag){0}));
    assert_true(signature_verify(test_arena(), signer, &signature,
                                 &(SignedSubject){STR(DIGEST), STR("m"), 7}, TEST_TIME + recipe.now,
                                 &check));
    return check;
}

// Checks both envelopes, unless the recipe has a part that only one of them has.
static SignatureCheck expect(Recipe recipe, SignatureStep step, const char *reason) {
    SignatureCheck check = {0};
    for (int is_cose = 0; is_cose <= !recipe.headers; is_cose++) {
        recipe.is_cose = is_cose;
        check = verify(recipe, make(recipe));
        expect_contains(is_cose ? "COSE" : "JWS", check.reason, reason);
        if (check.step != step)
            fail_msg("the step is %s: %.*s", signature_step_name(check.step),
                     STR_ARG(check.reason));
    }
    return check;
}

static const TestCertificate *leaf_with(const TestCertificate *issuer, const char *extensions) {
    return test_certificate((CertificateRecipe){"CN=builder", issuer, extensions});
}

static int make_certificates(void **state) {
    (void)state;
    root = test_ca("CN=root", NULL);
    middle = test_ca("CN=middle", root);
    leaf = leaf_with(middle, CODE_SIGNING_EXTENSIONS);
    return 0;
}

static void a_good_signature_is_verified(void **state) {
    (void)state;
    SignatureCheck check =
        expect((Recipe){.payload = TARGET(DIGEST, MANIFEST ",\"annotations\":{\"team\":\"a\"}")},
               SIGNATURE_VERIFIED, "");
    expect_text("signer", check.signed_by, "the certificate of CN=builder");
    expect_json("annotations", check.annotations, "{\"team\":\"a\"}");
    assert_int_equal(check.valid_until, TEST_TIME + TEST_YEAR + 1);
    expect((Recipe){.trusted = middle}, SIGNATURE_VERIFIED, "");
    const TestCertificate *alone = leaf_with(NULL, SIGNING);
    expect((Recipe){.signer = alone, .trusted = alone}, SIGNATURE_VERIFIED, "");
}

static void the_key_decides_the_algorithm(void **state) {
    (void)state;
    static const struct {
        const char *key, *name;
        int number;
    } algorithms[] = {{"P-384", "ES384", -35},
                      {"P-521", "ES512", -36},
                      {"RSA2048", "PS256", -37},
                      {"RSA3072", "PS384", -38}};
    for (size_t i = 0; i < COUNT_OF(algorithms); i++) {
        Recipe recipe = {.signer = test_certificate((CertificateRecipe){
                             "CN=builder", root, SIGNING, test_key(algorithms[i].key)})};
        expect(recipe, SIGNATURE_STEP_SIGNATURE, "signed with ES256, expected");
        recipe.algorithm = algorithms[i].name;
        recipe.cose_algorithm = algorithms[i].number;
        expect(recipe, SIGNATURE_VERIFIED, "");
    }
    expect((Recipe){.algorithm = "none", .cose_algorithm = -8}, SIGNATURE_STEP_SIGNATURE,
           "expected ES256");
    expect((Recipe){.signer = test_certificate(
                        (CertificateRecipe){"CN=builder", root, SIGNING, test_key("ED25519")})},
           SIGNATURE_STEP_SIGNATURE, "no algorithm");
    expect((Recipe){.key = test_key(NULL)}, SIGNATURE_STEP_SIGNATURE, "not made with");
}

static void the_payload_must_describe_the_image(void **state) {
    (void)state;
    static const char *const payloads[][2] = {
        {TARGET("sha256:02", MANIFEST), "of 'sha256:02', expected sha256:01"},
        {TARGET(DIGEST, "\"mediaType\":\"n\",\"size\":7"), "7 bytes of 'n'"},
        {TARGET(DIGEST, "\"mediaType\":\"m\",\"size\":8"), "8 bytes of 'm'"},
        {TARGET("sha256:02", MANIFEST ",\"digest\":\"" DIGEST "\""), "payload is malformed"},
        {"{}", "of ''"},
        {"[]", "payload is malformed"},
    };
    for (size_t i = 0; i < COUNT_OF(payloads); i++)
        expect((Recipe){.payload = payloads[i][0]}, SIGNATURE_STEP_SUBJECT, payloads[i][1]);
}

static void headers_that_cannot_be_honoured_are_refused(void **state) {
    (void)state;
    static const char *const headers[][2] = {
        {HEADERS CRITICAL(",\"io.cncf.notary.verificationPlugin\""), "does not understand"},
        {HEADERS "\"crit\":[]", "critical headers"},
        {HEADERS EXPIRES_IN_A_MINUTE CRITICAL(""), "critical headers"},
        {HEADERS CRITICAL(",\"" EXPIRY "\""), "critical headers"},
        {HEADERS "\"" EXPIRY "\":5," CRITICAL(",\"" EXPIRY "\""), "expiry is malformed"},
        {HEADERS "\"alg\":\"ES256\"," CRITICAL(""), "envelope is malformed"},
        {TYPE_AND_TIME "\"" SCHEME "\":\"notary.x509.signingAuthority\"," CRITICAL(""), "scheme"},
        {"\"cty\":\"text/plain\"", "has the type"},
    };
    for (size_t i = 0; i < COUNT_OF(headers); i++)
        expect((Recipe){.headers = headers[i][0]}, SIGNATURE_STEP_FORMAT, headers[i][1]);
}

static void the_chain_must_lead_to_a_trusted_certificate(void **state) {
    (void)state;
    const TestCertificate *impostor = test_ca("CN=root", NULL);
    const TestCertificate *stranger = leaf_with(impostor, SIGNING);
    expect((Recipe){.signer = stranger}, SIGNATURE_STEP_CHAIN, "CN=root is not trusted");
    expect((Recipe){.signer = stranger, .chain = {stranger, root}}, SIGNATURE_STEP_CHAIN,
           "not signed by the next");
    expect((Recipe){.signer = stranger, .chain = {stranger, impostor, root}}, SIGNATURE_STEP_CHAIN,
           "CN=root is not signed by the next");
    expect((Recipe){.chain = {leaf, middle}, .trusted = middle}, SIGNATURE_STEP_CHAIN,
           "not self-signed");
    expect((Recipe){.signer = test_certificate(
                        (CertificateRecipe){"CN=builder", root, SIGNING, .digest = EVP_sha1()})},
           SIGNATURE_STEP_CHAIN, "SHA-2");
}

static void each_certificate_must_be_fit_for_its_place(void **state) {
    (void)state;
    static const char *const leaves[][2] = {
        {CA_EXTENSIONS, "is a CA"},
        {"", "key usage"},
        {"keyUsage=digitalSignature", "key usage"},
        {"keyUsage=critical,digitalSignature,keyAgreement", "key usage"},
        {SIGNING "extendedKeyUsage=codeSigning,serverAuth", "another purpose"},
        {SIGNING "extendedKeyUsage=anyExtendedKeyUsage", "another purpose"},
        {SIGNING "1.2.3.4=critical,ASN1:NULL", "unknown critical"},
    };
    for (size_t i = 0; i < COUNT_OF(leaves); i++)
        expect((Recipe){.signer = leaf_with(root, leaves[i][0])}, SIGNATURE_STEP_CHAIN,
               leaves[i][1]);
    expect((Recipe){.signer = leaf_with(leaf_with(root, SIGNING), SIGNING)}, SIGNATURE_STEP_CHAIN,
           "extensions of a CA");
    const TestCertificate *narrow = test_certificate((CertificateRecipe){
        "CN=narrow", NULL,
        "basicConstraints=critical,CA:TRUE,pathlen:0\nkeyUsage=critical,keyCertSign"});
    expect((Recipe){.signer = leaf_with(narrow, SIGNING), .trusted = narrow}, SIGNATURE_VERIFIED,
           "");
    expect((Recipe){.signer = leaf_with(test_ca("CN=below", narrow), SIGNING), .trusted = narrow},
           SIGNATURE_STEP_CHAIN, "so long a chain");
}

static void without_a_timestamp_the_present_counts(void **state) {
    (void)state;
    expect((Recipe){.now = TEST_YEAR}, SIGNATURE_VERIFIED, "");
    expect((Recipe){.now = TEST_YEAR + 1}, SIGNATURE_STEP_TIME, "is valid from");
    SignatureCheck early = expect((Recipe){.now = -TEST_YEAR - 1}, SIGNATURE_STEP_TIME, "not at");
    assert_int_equal(early.valid_until, TEST_TIME - TEST_YEAR);
    const TestCertificate *brief =
        test_certificate((CertificateRecipe){"CN=brief", root, CA_EXTENSIONS, .not_after = 5});
    expect((Recipe){.signer = leaf_with(brief, SIGNING), .now = 6}, SIGNATURE_STEP_TIME,
           "CN=brief");

    Recipe expiring = {.headers = HEADERS EXPIRES_IN_A_MINUTE CRITICAL(",\"" EXPIRY "\"")};
    assert_int_equal(expect(expiring, SIGNATURE_VERIFIED, "").valid_until, TEST_TIME + 60);
    expiring.now = 60;
    expect(expiring, SIGNATURE_STEP_TIME, "expired at 2023-11-14T22:14:20Z");
}

static void a_timestamp_stands_for_the_present(void **state) {
    (void)state;
    const TestCertificate *time_root = test_ca("CN=time", NULL);
    const TestCertificate *clock = leaf_with(time_root, TIMESTAMP_EXTENSIONS);
    Recipe recipe = {.signer = test_certificate((CertificateRecipe){
                         "CN=builder", root, SIGNING, .not_before = -10, .not_after = 10}),
                     .timestamp = {clock, .accuracy_seconds = 10},
                     .now = 1000};
    expect(recipe, SIGNATURE_STEP_TIME, "not at");
    recipe.trusted_for_time = time_root;
    assert_int_equal(expect(recipe, SIGNATURE_VERIFIED, "").valid_until, 0);
    for (recipe.timestamp.time = -1; recipe.timestamp.time <= 1; recipe.timestamp.time += 2)
        expect(recipe, SIGNATURE_STEP_TIME, "not at");
    recipe.timestamp = (TimestampRecipe){leaf_with(root, TIMESTAMP_EXTENSIONS)};
    expect(recipe, SIGNATURE_STEP_TIME, "no trusted authority");
    expect((Recipe){.trusted_for_time = time_root}, SIGNATURE_STEP_TIME, "has no timestamp");
}

static void an_envelope_that_is_cut_short_is_malformed(void **state) {
    (void)state;
    for (int is_cose = 0; is_cose <= 1; is_cose++) {
        Signature signature = make((Recipe){.is_cose = is_cose});
        for (size_t length = signature.content.len - 1; length > 0; length = length * 3 / 4) {
            signature.content.len = length;
            assert_int_equal(verify((Recipe){0}, signature).step, SIGNATURE_STEP_FORMAT);
        }
    }
}

static void cbor_is_read_strictly(void **state) {
    (void)state;
    Value value;
    Diag diag = {0};
    assert_true(cbor_parse(test_arena(), STR("\x85\x19\x01\x00\x38\x24\xf5\xf6\xa1\x61x\x80"),
                           &value, &diag));
    expect_json("items", value, "[256, -37, true, null, {\"x\": []}]");
    static const struct {
        Str bytes;
        const char *problem;
    } bad[] = {
        {STR_INIT("\xa2\x01\x01\x18\x01\x02"), "repeated key"},
        {STR_INIT("\xa1\x80\x01"), "neither"},
        {STR_INIT("\x9f\xff"), "indefinite"},
        {STR_INIT("\xf9\x3c\x00"), "float"},
        {STR_INIT("\xf7"), "simple value"},
        {STR_INIT("\xc2\x01"), "unknown tag"},
        {STR_INIT("\xc1\x60"), "not an integer"},
        {STR_INIT("\x3b\x80\0\0\0\0\0\0\0"), "too large"},
        {STR_INIT("\x5b\x7f\xff\xff\xff\xff\xff\xff\xff"), "cut short"},
        {STR_INIT("\x9b\x7f\xff\xff\xff\xff\xff\xff\xff"), "cut short"},
        {STR_INIT("\x81\x81\x81\x81\x81\x81\x81\x81\x81\x01"), "too deep"},
        {STR_INIT("\x01\x01"), "after its end, at byte 1"},
    };
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_false(cbor_parse(test_arena(), bad[i].bytes, &value, &diag));
        expect_contains("problem", str_from(diag.message), bad[i].problem);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_good_signature_is_verified),
        cmocka_unit_test(the_key_decides_the_algorithm),
        cmocka_unit_test(the_payload_must_describe_the_image),
        cmocka_unit_test(headers_that_cannot_be_honoured_are_refused),
        cmocka_unit_test(the_chain_must_lead_to_a_trusted_certificate),
        cmocka_unit_test(each_certificate_must_be_fit_for_its_place),
        cmocka_unit_test(without_a_timestamp_the_present_counts),
        cmocka_unit_test(a_timestamp_stands_for_the_present),
        cmocka_unit_test(an_envelope_that_is_cut_short_is_malformed),
        cmocka_unit_test(cbor_is_read_strictly),
    };
    return cmocka_run_group_tests(tests, make_certificates, NULL);
}
