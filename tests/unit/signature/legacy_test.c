// cosign's legacy layout. The kinds of log entry are in log_test.c.
#include "support/sigstore.h"

#define ANNOTATION "/dev.sigstore.cosign~1"
#define PAYLOAD(type, optional)                                                                    \
    "{\"critical\":{\"image\":{\"docker-manifest-digest\":\"sha256:HEX\"},\"type\":\"" type        \
    "\"},\"optional\":" optional "}"
#define SIGNATURE_TYPE "cosign container image signature"

static void the_payload_must_name_the_image(void **state) {
    (void)state;
    const VerifyCase rows[] = {
        {"another image",
         {SIGNATURE_LEGACY},
         .artifact = "other",
         .fails = "subject: the signature is for sha256:"},
        {"an attestation of another",
         {SIGNATURE_LEGACY_ATTESTATION},
         .artifact = "other",
         .fails = "subject: the signature is for sha256:"},
        {"another type",
         {SIGNATURE_LEGACY, .payload = PAYLOAD("other", "null")},
         .fails = "subject: critical.type is \"other\""},
        {"no image",
         {SIGNATURE_LEGACY, .payload = "{\"critical\":{\"type\":\"" SIGNATURE_TYPE "\"}}"},
         .fails = "subject: is for no image"},
        {"not JSON", {SIGNATURE_LEGACY, .payload = "sha256:HEX"}, .fails = "subject: invalid JSON"},
        {"a repeated key",
         {SIGNATURE_LEGACY, .payload = PAYLOAD(SIGNATURE_TYPE, "{\"a\":1,\"a\":2}")},
         .fails = "subject: the key \"a\" is repeated"},
    };
    expect_verify_all(rows, COUNT_OF(rows));
}

static void the_signature_covers_the_exact_bytes(void **state) {
    (void)state;
    VerifyCase row = {"a space more", {SIGNATURE_LEGACY}, .fails = "signature: not valid"};
    Signature layer = test_signature(&row.signature);
    layer.content = str_concat(test_arena(), layer.content, STR(" "));
    expect_verify_signature(&row, layer);
}

static void only_signed_annotations_are_given(void **state) {
    (void)state;
    SignatureCheck check = expect_verify(
        &(VerifyCase){"annotations",
                      {SIGNATURE_LEGACY, .payload = PAYLOAD(SIGNATURE_TYPE, "{\"team\":\"a\"}"),
                       .patch = SET("/stage", "live")}});
    expect_json("annotations", check.annotations, "{\"team\":\"a\"}");
    check = expect_verify(&(VerifyCase){
        "type", {SIGNATURE_LEGACY_ATTESTATION, .patch = SET("/predicateType", "other")}});
    expect_text("type", check.predicate_type, TEST_PREDICATE_TYPE);
}

static void a_malformed_annotation_is_named(void **state) {
    (void)state;
    const char *const rows[][2] = {
        {REMOVE("/dev.cosignproject.cosign~1signature"),
         "format: has no annotation dev.cosignproject.cosign/signature"},
        {SET("/dev.cosignproject.cosign~1signature", "'!'"), "format: is not base64"},
        {SET(ANNOTATION "certificate", "x"),
         "format: dev.sigstore.cosign/certificate holds no PEM certificate"},
        {SET(ANNOTATION "chain", "x"),
         "format: dev.sigstore.cosign/chain holds no PEM certificate"},
        {SET(ANNOTATION "bundle", "'{'"), "format: dev.sigstore.cosign/bundle is malformed"},
        {SET(ANNOTATION "bundle", "'{}'"), "format: SignedEntryTimestamp is missing"},
        {SET(ANNOTATION "rfc3161timestamp", "'{}'"), "format: SignedRFC3161Timestamp is missing"},
        {REMOVE(ANNOTATION "certificate"), "format: signed by a key with no certificate"},
        {REMOVE(ANNOTATION "bundle"), "log: usher does not search Rekor"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        expect_verify(&(VerifyCase){
            rows[i][0], {SIGNATURE_LEGACY, .patch = rows[i][0]}, .fails = rows[i][1]});
}

static void a_layer_takes_the_same_steps_as_a_bundle(void **state) {
    (void)state;
    SignerSpec waived = {.ignores_log = true};
    for (SignatureFormat format = SIGNATURE_LEGACY; format <= SIGNATURE_LEGACY_ATTESTATION;
         format++) {
        const VerifyCase rows[] = {
            {"its chain may have the root", {format, .brings = test_sigstore()->fulcio}},
            {"a key alone", {format, .key = test_key(NULL), .entry = {"none"}}, waived},
            {"a forged promise",
             {format, .entry = {.key = test_key(NULL)}},
             .fails = "log: no valid signature"},
            {"logged late",
             {format, .entry = {.time = LEAF_LIFE + 1}},
             .fails = "chain: is valid from"},
            {"a timestamp", {format, .entry = {"none"}, .timestamp_count = 1}, waived},
            {"another's timestamp",
             {format, .timestamp_count = 1, .timestamped = "x"},
             waived,
             .fails = "time: for another signature"},
        };
        expect_verify_all(rows, COUNT_OF(rows));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_payload_must_name_the_image),
        cmocka_unit_test(the_signature_covers_the_exact_bytes),
        cmocka_unit_test(only_signed_annotations_are_given),
        cmocka_unit_test(a_malformed_annotation_is_named),
        cmocka_unit_test(a_layer_takes_the_same_steps_as_a_bundle),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
