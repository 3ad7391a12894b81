// The chain, SCT and identity steps.
#include "data/json.h"
#include "support/sigstore.h"

#define OID "1.3.6.1.4.1.57264.1."
#define ISSUED OID "8=ASN1:UTF8String:" TEST_ISSUER "\n"
#define CA_PERIOD "/certificateAuthorities/0/validFor"
#define CT_PERIOD "/ctlogs/0/publicKey/validFor"
#define UNTRUSTED "chain: is from no trusted authority"

#define WANTS(...)                                                                                 \
    {                                                                                              \
        .identities = { &(SignerIdentity){__VA_ARGS__}, 1 }                                        \
    }
#define USUAL_ISSUER .issuer = STR(TEST_ISSUER)

static const char *with_authority(const TestCertificate *first) {
    Str authority = json_text(test_arena(), test_authority_json(first));
    return str_format(test_arena(), "{op: add, path: /certificateAuthorities/-, value: %s}",
                      authority.ptr)
        .ptr;
}

static const TestCertificate *intermediate(const char *extensions, int64_t not_after) {
    return test_certificate((CertificateRecipe){"CN=second", test_sigstore()->root, extensions,
                                                .not_after = not_after});
}

static void the_chain_must_end_at_a_trusted_authority(void **state) {
    (void)state;
    const TestCertificate *namesake = test_ca("CN=fulcio", test_ca("CN=root", NULL));
    const TestCertificate *second = intermediate(CA_EXTENSIONS, 0);
    const VerifyCase rows[] = {
        {"a CA of the same name", {.leaf = {namesake}}, .fails = UNTRUSTED},
        {"a layer's own chain",
         {SIGNATURE_LEGACY, .leaf = {namesake}, .brings = namesake},
         .fails = UNTRUSTED},
        {"a later authority", {.leaf = {namesake}}, .root_patch = with_authority(namesake)},
        {"an unlisted intermediate of the same root",
         {.version = "0.2", .leaf = {second}, .brings = second},
         .fails = UNTRUSTED},
        {"a root that lists no intermediate",
         {.version = "0.2", .brings = test_sigstore()->fulcio},
         .root_patch = REMOVE("/certificateAuthorities/0/certChain/certificates/0")},
        {"the timestamp authority's root",
         {.leaf = {test_sigstore()->timestamp_root}},
         .fails = UNTRUSTED},
        {"no authorities", .root_patch = REMOVE("/certificateAuthorities"),
         .fails = "chain: has no certificate authority"},
        {"the start", .root_patch = SET(CA_PERIOD "/start", AT_TEST_TIME)},
        {"the end", .root_patch = SET(CA_PERIOD "/end", AT_TEST_TIME)},
        {"after the end", .root_patch = SET(CA_PERIOD "/end", JUST_BEFORE),
         .fails = "chain: the trusted root's authority is valid"},
    };
    expect_verify_all(rows, COUNT_OF(rows));
}

static void each_issuer_must_have_been_fit_to_issue(void **state) {
    (void)state;
    const struct {
        const TestCertificate *issuer;
        const char *fails;
    } rows[] = {
        {intermediate(CA_EXTENSIONS "extendedKeyUsage=codeSigning\n", 1)},
        {intermediate(CA_EXTENSIONS, -1), "chain: the certificate of CN=second is valid"},
        {test_ca("CN=second", test_certificate((CertificateRecipe){"CN=old", NULL, CA_EXTENSIONS,
                                                                   .not_after = -1})),
         "chain: the certificate of CN=old is valid"},
        {intermediate("basicConstraints=critical,CA:FALSE\n", 0), "chain: invalid CA certificate"},
        {intermediate(CA_EXTENSIONS "extendedKeyUsage=serverAuth\n", 0),
         "chain: may not issue certificates for code signing"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        expect_verify(&(VerifyCase){"issuer",
                                    {.leaf = {rows[i].issuer}},
                                    .root_patch = with_authority(rows[i].issuer),
                                    .fails = rows[i].fails});
}

static void the_leaf_must_be_for_code_signing(void **state) {
    (void)state;
    const char *unfit = "chain: is not for code signing";
    const VerifyCase rows[] = {
        {"no usages", {.leaf = {.usage = ""}}, .fails = unfit},
        {"a server's", {.leaf = {.usage = "extendedKeyUsage=serverAuth\n"}}, .fails = unfit},
        {"not for signatures",
         {.leaf = {.usage = "keyUsage=keyAgreement\nextendedKeyUsage=codeSigning\n"}},
         .fails = unfit},
        {"an unknown critical extension",
         {.leaf = {.fulcio_extensions = ISSUED "1.2.3=critical,ASN1:NULL\n"}},
         .fails = "chain: unhandled critical extension"},
        {"signed with SHA-1", {.leaf = {.digest = EVP_sha1()}}, .fails = "chain: too weak"},
    };
    expect_verify_all(rows, COUNT_OF(rows));
}

static void roots_replace_those_of_the_trusted_root(void **state) {
    (void)state;
    const TestCertificate *own = test_ca("CN=own", test_ca("CN=own root", NULL));
    const VerifyCase rows[] = {
        {"with the intermediate", {.leaf = {own}}, {.roots = test_chain_pem(own)}},
        {"the intermediate alone", {.leaf = {own}}, {.roots = own->pem}},
        {"the layer brings it",
         {SIGNATURE_LEGACY, .leaf = {own}, .brings = own},
         {.roots = own->issuer->pem}},
        {"nobody brings it", {.leaf = {own}}, {.roots = own->issuer->pem}, .fails = UNTRUSTED},
        {"the trusted root brings it", .signer = {.roots = test_sigstore()->root->pem}},
        {"Fulcio no longer counts", .signer = {.roots = own->issuer->pem}, .fails = UNTRUSTED},
    };
    expect_verify_all(rows, COUNT_OF(rows));
}

static void one_sct_must_be_from_a_trusted_log(void **state) {
    (void)state;
    Str log_key = test_key_pem(test_sigstore()->ct_log);
    const char *unknown = "SCT: is not in the trusted root";
    const VerifyCase rows[] = {
        {"with extensions", {.leaf = {.sct_extensions = "index"}}},
        {"none",
         {.leaf = {.has_no_sct = true}},
         .fails = "SCT: has no signed certificate timestamp"},
        {"waived", {.leaf = {.has_no_sct = true}}, {.ignores_sct = true}},
        {"another key",
         {.leaf = {.sct_key = test_key(NULL)}},
         .fails = "SCT: has no valid signature"},
        {"an unknown log", .root_patch = REMOVE("/ctlogs"), .fails = unknown},
        {"the end", .root_patch = SET(CT_PERIOD "/end", AT_TEST_TIME)},
        {"after the end", .root_patch = SET(CT_PERIOD "/end", JUST_BEFORE),
         .fails = "SCT: the key of the log ct.example.com is valid"},
        {"a given key", .signer = {.ct_log_key = log_key}, .root_patch = REMOVE("/ctlogs")},
        {"a given key replaces the root's", .signer = {.ct_log_key = test_key_pem(test_key(NULL))},
         .fails = unknown},
    };
    expect_verify_all(rows, COUNT_OF(rows));
}

static void the_subject_and_the_issuer_must_match_one_identity(void **state) {
    (void)state;
    SignerIdentity crossed[] = {{.subject = STR(TEST_SUBJECT), .issuer = STR("other")},
                                {.subject = STR("other"), USUAL_ISSUER},
                                {.subject = STR(TEST_SUBJECT), USUAL_ISSUER}};
    const char *other = "identity: signed by " TEST_SUBJECT ", issued by " TEST_ISSUER ", expected";
    const VerifyCase rows[] = {
        {"a prefix", .signer = WANTS(STR("https://example.com/build.yaml"), USUAL_ISSUER),
         .fails = other},
        {"another case",
         .signer = WANTS(STR("https://example.com/build.yaml@refs/heads/MAIN"), USUAL_ISSUER),
         .fails = other},
        {"another issuer", .signer = WANTS(STR(TEST_SUBJECT), .issuer = STR(TEST_ISSUER "/")),
         .fails = other},
        {"patterns are not anchored",
         .signer = WANTS(.subject_pattern = STR("build\\.yaml"), .issuer_pattern = STR("issuer"))},
        {"another subject's pattern",
         .signer = WANTS(.subject_pattern = STR("^build"), USUAL_ISSUER),
         .fails = "identity: expected a subject matching ^build, issued by"},
        {"another issuer's pattern",
         .signer = WANTS(STR(TEST_SUBJECT), .issuer_pattern = STR("^issuer")), .fails = other},
        {"a value and a pattern both count",
         .signer = WANTS(STR(TEST_SUBJECT), STR("tags"), USUAL_ISSUER), .fails = other},
        {"half of each of two", .signer = {.identities = {crossed, 2}}, .fails = other},
        {"the last of three", .signer = {.identities = {crossed, 3}}},
    };
    expect_verify_all(rows, COUNT_OF(rows));
}

static void the_identity_is_checked_in_every_layout(void **state) {
    (void)state;
    const SignatureRecipe recipes[] = {
        {.version = "0.1"}, {.is_envelope = true},          {.entry = {REKOR_V2}},
        {SIGNATURE_LEGACY}, {SIGNATURE_LEGACY_ATTESTATION},
    };
    for (size_t i = 0; i < 2 * COUNT_OF(recipes); i++) {
        VerifyCase row = {"layout", recipes[i / 2], WANTS(STR("other"), USUAL_ISSUER),
                          .fails = "identity: signed by"};
        row.signature.timestamp_count = 1;
        row.signer.ignores_log = row.signer.ignores_sct = i % 2;
        expect_verify(&row);
    }
}

static void a_certificate_has_one_identity(void **state) {
    (void)state;
    const VerifyCase rows[] = {
        {"an address",
         {.leaf = {.names = "subjectAltName=critical,email:a@example.com\n"}},
         WANTS(STR("a@example.com"), USUAL_ISSUER)},
        {"a user's name",
         {.leaf = {.names = "subjectAltName=critical,otherName:" OID "7;UTF8:a!example.com\n"}},
         WANTS(STR("a!example.com"), USUAL_ISSUER)},
        {"another otherName",
         {.leaf = {.names = "subjectAltName=critical,otherName:" OID "77;UTF8:a\n"}},
         WANTS(STR("a"), USUAL_ISSUER),
         .fails = "identity: names 0 identities"},
        {"none",
         {.leaf = {.names = ""}},
         WANTS(.subject_pattern = STR(".*"), USUAL_ISSUER),
         .fails = "identity: names 0 identities"},
        {"two",
         {.leaf = {.names = "subjectAltName=critical,URI:" TEST_SUBJECT ",email:a@example.com\n"}},
         .fails = "identity: names 2 identities"},
        {"the older issuer",
         {.leaf = {.fulcio_extensions = OID "1=DER:6f6c64\n"}},
         WANTS(STR(TEST_SUBJECT), .issuer = STR("old"))},
        {"the newer one decides",
         {.leaf = {.fulcio_extensions = OID "1=DER:6f6c64\n" ISSUED}},
         WANTS(STR(TEST_SUBJECT), .issuer = STR("old")),
         .fails = "identity: signed by"},
        {"no issuer",
         {.leaf = {.fulcio_extensions = ""}},
         WANTS(STR(TEST_SUBJECT), .issuer_pattern = STR(".*")),
         .fails = "identity: names no OIDC issuer"},
        {"two issuers", {.leaf = {.fulcio_extensions = ISSUED ISSUED}}, .fails = "identity: twice"},
    };
    expect_verify_all(rows, COUNT_OF(rows));
}

static void every_wanted_extension_must_match(void **state) {
    (void)state;
    const char *const rows[][2] = {
        {"{sourceRepositoryURI: 'https://example.com/a', githubWorkflowTrigger: push}"},
        {"{'" OID "12': 'https://example.com/a', oidcIssuer: '" TEST_ISSUER "'}"},
        {"{githubWorkflowTrigger: push, sourceRepositoryURI: b}",
         "identity: with sourceRepositoryURI \"https://example.com/a\", expected \"b\""},
        {"{buildTrigger: push}", "identity: with buildTrigger \"\", expected \"push\""},
    };
    const TestCertificate *leaf = test_leaf(
        (LeafRecipe){.fulcio_extensions = ISSUED OID "2=DER:70757368\n" OID
                                                     "12=ASN1:UTF8String:https://example.com/a\n"});
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        expect_verify(&(VerifyCase){rows[i][0],
                                    {.certificate = leaf},
                                    {.extensions = test_yaml(rows[i][0])},
                                    .fails = rows[i][1]});
}

static void a_signer_may_have_a_certificate_of_its_own(void **state) {
    (void)state;
    const TestCertificate *ca = test_ca("CN=own", NULL);
    const TestCertificate *own =
        test_certificate((CertificateRecipe){"CN=builder", ca, .not_after = 10});
    const TestCertificate *sibling = test_certificate((CertificateRecipe){"CN=other", ca});
    SignerSpec alone = {SIGNER_CERTIFICATE, .certificate = own->pem};
    SignerSpec both = {SIGNER_CERTIFICATE, .certificate = own->pem, .chain = ca->pem,
                       .ignores_sct = true};
    SignerSpec chain = {SIGNER_CERTIFICATE, .chain = ca->pem, .ignores_sct = true};
    const char *expired = "chain: the certificate of CN=builder is valid";
    VerifyCase rows[] = {
        {"it stands for its key", {.key = own->key, .entry = {.time = 11}}, alone},
        {"a signature that brings it", {.certificate = own}, alone},
        {"another key",
         {.certificate = sibling},
         alone,
         .fails = "signature: signed by the certificate of CN=other, expected the certificate of "
                  "CN=builder"},
        {"with its chain", {.key = own->key}, both},
        {"with its chain, too late",
         {.key = own->key, .entry = {.time = 11}},
         both,
         .fails = expired},
        {"with its chain, another of that CA",
         {.certificate = sibling},
         both,
         .fails = "signature: signed by"},
        {"a chain alone", {.certificate = sibling}, chain},
        {"a chain alone, and Fulcio", .signer = chain, .fails = UNTRUSTED},
        {"a chain alone, and a key",
         {.key = own->key},
         chain,
         .fails = "format: expected a certificate from CN=own"},
        {"a chain needs an SCT too",
         {.certificate = own},
         {SIGNER_CERTIFICATE, .chain = ca->pem},
         .fails = "SCT: has no signed"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        rows[i].is_signer_complete = true;
        assert_int_equal(expect_verify(&rows[i]).valid_until, 0);
    }

    chain.ignores_log = true;
    VerifyCase present = {
        "no trusted time", {.certificate = own}, chain, .is_signer_complete = true, .now = 10};
    assert_int_equal(expect_verify(&present).valid_until, TEST_TIME + 11);
    present.now = 11;
    present.fails = expired;
    expect_verify(&present);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_chain_must_end_at_a_trusted_authority),
        cmocka_unit_test(each_issuer_must_have_been_fit_to_issue),
        cmocka_unit_test(the_leaf_must_be_for_code_signing),
        cmocka_unit_test(roots_replace_those_of_the_trusted_root),
        cmocka_unit_test(one_sct_must_be_from_a_trusted_log),
        cmocka_unit_test(the_subject_and_the_issuer_must_match_one_identity),
        cmocka_unit_test(the_identity_is_checked_in_every_layout),
        cmocka_unit_test(a_certificate_has_one_identity),
        cmocka_unit_test(every_wanted_extension_must_match),
        cmocka_unit_test(a_signer_may_have_a_certificate_of_its_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
