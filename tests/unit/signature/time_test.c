// The time step: RFC 3161 timestamps, and which times count.
#include "support/sigstore.h"

#define PERIOD "/timestampAuthorities/0/validFor"

// An entry of Rekor v2 has no time, so the timestamp decides.
#define STAMPED(...)                                                                               \
    {                                                                                              \
        .entry = {REKOR_V2}, .timestamp_count = 1, .timestamps = { {__VA_ARGS__} }                 \
    }

static const TestCertificate *timestamper(const TestCertificate *issuer, const char *extensions) {
    return test_certificate((CertificateRecipe){"CN=timestamper", issuer, extensions});
}

static void a_timestamp_must_be_granted_for_this_signature(void **state) {
    (void)state;
    const VerifyCase rows[] = {
        {"good", STAMPED(0)},
        {"for an envelope", {.is_envelope = true, .entry = {REKOR_V2}, .timestamp_count = 1}},
        {"none", {.entry = {REKOR_V2}}, .fails = "time: has no RFC 3161 timestamp"},
        {"SHA-512", STAMPED(.digest = EVP_sha512())},
        {"SHA-1", STAMPED(.digest = EVP_sha1()), .fails = "time: not a SHA-2 hash"},
        {"granted with changes", STAMPED(.status = 1), .fails = "time: was not granted"},
        {"a bare token", STAMPED(.encoding = TIMESTAMP_TOKEN),
         .fails = "time: not an RFC 3161 response"},
        {"for the artifact",
         {.entry = {REKOR_V2}, .timestamp_count = 1, .timestamped = TEST_ARTIFACT},
         .fails = "time: is for another signature"},
    };
    expect_verify_all(rows, COUNT_OF(rows));
}

static void only_a_trusted_authority_counts(void **state) {
    (void)state;
    const TestSigstore *instance = test_sigstore();
    const TestCertificate *own = instance->timestamper;
    const TestCertificate *other_root = test_ca("CN=timestamp root", NULL);
    const TestCertificate *stranger = timestamper(other_root, TIMESTAMP_EXTENSIONS);
    const TestCertificate *sibling = timestamper(instance->timestamp_root, TIMESTAMP_EXTENSIONS);
    const TestCertificate *impostor = test_certificate(
        (CertificateRecipe){.subject = "CN=timestamper",
                            .issuer = other_root,
                            .extensions = TIMESTAMP_EXTENSIONS,
                            .serial = ASN1_INTEGER_get(X509_get0_serialNumber(own->x509))});
    const char *untrusted = "time: from no trusted authority";
    const VerifyCase rows[] = {
        {"embedded", STAMPED(.embeds = {own, instance->timestamp_root})},
        {"a stranger", STAMPED(stranger), .fails = untrusted},
        {"a stranger with its root", STAMPED(stranger, .embeds = {stranger, other_root}),
         .fails = untrusted},
        {"a stranger who embeds the trusted certificate",
         STAMPED(stranger, .embeds = {own, stranger}), .fails = untrusted},
        {"a stranger with the trusted name and serial", STAMPED(impostor, .embeds = {impostor}),
         .fails = "time: signature is not valid"},
        {"an unlisted certificate of the same root", STAMPED(sibling, .embeds = {sibling}),
         .fails = untrusted},
        {"a root that names no certificate", STAMPED(sibling, .embeds = {sibling}),
         .root_patch = REMOVE("/timestampAuthorities/0/certChain/certificates/0")},
        {"no authorities", STAMPED(0), .root_patch = REMOVE("/timestampAuthorities"),
         .fails = untrusted},
    };
    expect_verify_all(rows, COUNT_OF(rows));
}

static void the_certificate_that_signed_must_be_for_timestamps(void **state) {
    (void)state;
    const TestSigstore *instance = test_sigstore();
    const char *const usages[] = {"", CODE_SIGNING_EXTENSIONS, "extendedKeyUsage=timeStamping\n",
                                  "extendedKeyUsage=critical,timeStamping,codeSigning\n"};
    for (size_t i = 0; i < COUNT_OF(usages); i++) {
        const TestCertificate *signer = timestamper(instance->timestamp_root, usages[i]);
        expect_verify(&(VerifyCase){usages[i],
                                    STAMPED(signer, .embeds = {instance->timestamper, signer}),
                                    {.timestamp_chain = instance->timestamp_root->pem},
                                    .fails = "time: not for timestamps alone"});
    }
}

static void an_authority_counts_only_in_its_own_period(void **state) {
    (void)state;
    const TestCertificate *brief =
        test_certificate((CertificateRecipe){.subject = "CN=brief",
                                             .issuer = test_sigstore()->timestamp_root,
                                             .extensions = TIMESTAMP_EXTENSIONS,
                                             .not_after = 10});
    SignerSpec trusts_brief = {.timestamp_chain = test_chain_pem(brief)};
    const char *outside = "time: the trusted root's authority is valid from";
    const VerifyCase rows[] = {
        {"the start", STAMPED(0), .root_patch = SET(PERIOD "/start", AT_TEST_TIME)},
        {"the end", STAMPED(0), .root_patch = SET(PERIOD "/end", AT_TEST_TIME)},
        {"an end with a fraction", STAMPED(.fraction = ".001"),
         .root_patch = SET(PERIOD "/end", JUST_AFTER)},
        {"a fraction after the end", STAMPED(.fraction = ".002"),
         .root_patch = SET(PERIOD "/end", JUST_AFTER), .fails = outside},
        {"before the start", STAMPED(0), .root_patch = SET(PERIOD "/start", JUST_AFTER),
         .fails = outside},
        {"the certificate's last second", STAMPED(brief, .time = 10), trusts_brief,
         .now = 10 * TEST_YEAR},
        {"after it", STAMPED(brief, .time = 11), trusts_brief,
         .fails = "time: the certificate of CN=brief is valid"},
    };
    expect_verify_all(rows, COUNT_OF(rows));
}

static void the_certificate_must_be_valid_at_every_trusted_time(void **state) {
    (void)state;
    const TestCertificate *stranger = timestamper(test_ca("CN=other", NULL), TIMESTAMP_EXTENSIONS);
    const char *outside = "chain: the signing certificate is valid from 2023-11-14T22:08:20Z to";
    const int64_t late = LEAF_LIFE + 1;
    const VerifyCase rows[] = {
        {"its first second", {.entry = {.time = -LEAF_LIFE}}},
        {"its last second", {.entry = {.time = LEAF_LIFE}}},
        {"logged early", {.entry = {.time = -late}}, .fails = outside},
        {"logged late", {.entry = {.time = late}}, .fails = outside},
        {"stamped late", STAMPED(.time = late), .fails = outside},
        {"logged late, stamped in time",
         {.entry = {.time = late}, .timestamp_count = 1},
         .fails = outside},
        {"logged in time, stamped late",
         {.is_envelope = true,
          .entry = {"intoto 0.0.2"},
          .timestamp_count = 1,
          .timestamps = {{.time = late}}},
         .fails = outside},
        {"the second of two timestamps",
         {.timestamp_count = 2, .timestamps = {{0}, {.time = late}}},
         .fails = outside},
        {"the second of two entries",
         {.second_entry = &(EntryRecipe){.time = late}},
         .fails = outside},
        {"a stranger's time does not count",
         {.timestamp_count = 1, .timestamps = {{stranger, .time = late}}}},
    };
    expect_verify_all(rows, COUNT_OF(rows));
}

static void a_signer_may_need_a_timestamp(void **state) {
    (void)state;
    const TestCertificate *own = timestamper(test_ca("CN=own", NULL), TIMESTAMP_EXTENSIONS);
    SignerSpec waived = {.ignores_log = true}, stamped = {.timestamp_chain = test_chain_pem(own)};
    EVP_PKEY *key = test_key(NULL);
    const VerifyCase rows[] = {
        {"keyless with the log waived", .signer = waived,
         .fails = "time: needed when the log is ignored"},
        {"and a timestamp", {.entry = {"none"}, .timestamp_count = 1}, waived},
        {"a chain, and only the log's time", .signer = stamped, .fails = "time: one is required"},
        {"a chain, for a key", {.key = key}, stamped, .fails = "time: one is required"},
        {"a timestamp from the chain",
         {.key = key, .timestamp_count = 1, .timestamps = {{own}}},
         stamped},
        {"the chain replaces the root's",
         {.key = key, .timestamp_count = 1},
         stamped,
         .fails = "time: from no trusted authority"},
    };
    expect_verify_all(rows, COUNT_OF(rows));
}

static void a_bare_token_gives_its_time_and_accuracy(void **state) {
    (void)state;
    const TestCertificate *signer = test_sigstore()->timestamper;
    Arena *arena = test_arena();
    Authority authority;
    Diag diag = {0};
    assert_true(
        authority_from_pem(arena, (Pem){STR("tsa"), test_chain_pem(signer)}, &authority, &diag));
    AuthorityVec authorities = {&authority, 1};
    Str der = test_timestamp(
        (TimestampRecipe){signer, TIMESTAMP_TOKEN, .fraction = ".25", .accuracy_seconds = 2},
        STR("x"));
    Timestamp timestamp;
    assert_true(
        timestamp_verify(arena, &authorities, TIMESTAMP_TOKEN, der, STR("x"), &timestamp, &diag));
    expect_text("time", micros_text(arena, timestamp.time), "2023-11-14T22:13:20.25Z");
    assert_int_equal(timestamp.accuracy, 2 * MICROS_PER_SECOND);

    assert_false(timestamp_verify(arena, &authorities, TIMESTAMP_TOKEN,
                                  str_concat(arena, der, STR("x")), STR("x"), &timestamp, &diag));
    expect_contains("trailing bytes", str_from(diag.message), "is malformed");
    Str moved = str_copy(arena, der);
    ((char *)moved.ptr)[str_find(moved, STR("221320.25"))] = '1';
    assert_false(
        timestamp_verify(arena, &authorities, TIMESTAMP_TOKEN, moved, STR("x"), &timestamp, &diag));
    expect_contains("a changed time", str_from(diag.message), "signature is not valid");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_timestamp_must_be_granted_for_this_signature),
        cmocka_unit_test(only_a_trusted_authority_counts),
        cmocka_unit_test(the_certificate_that_signed_must_be_for_timestamps),
        cmocka_unit_test(an_authority_counts_only_in_its_own_period),
        cmocka_unit_test(the_certificate_must_be_valid_at_every_trusted_time),
        cmocka_unit_test(a_signer_may_need_a_timestamp),
        cmocka_unit_test(a_bare_token_gives_its_time_and_accuracy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
