// Loading a signer and a trusted root.
#include "data/json.h"
#include "signature/loaded_signer.h"
#include "support/sigstore.h"

#include <openssl/err.h>

#define KEYLESS(...) SIGNER_KEYLESS, .identities = {&(SignerIdentity){__VA_ARGS__}, 1}
#define SOMEBODY KEYLESS(.subject = STR("a"), .issuer = STR("b"))

static const Signer *expect_load(SignerSpec spec, const char *error) {
    const Signer *signer = NULL;
    Diag diag = {0};
    bool ok = signer_load(test_arena(), &spec, &signer, &diag);
    assert_int_equal(ERR_peek_error(), 0);
    if (ok != !error)
        fail_msg("got: %s\n  want: %s", ok ? "a signer" : diag.message, error ? error : "a signer");
    if (error)
        expect_contains("the error", str_from(diag.message), error);
    return signer;
}

static void a_signer_that_would_match_anybody_is_refused(void **state) {
    (void)state;
    expect_load((SignerSpec){SIGNER_KEY}, "the key is empty");
    expect_load((SignerSpec){SIGNER_KEYLESS}, "needs from 1 to 256 identities");
    expect_load((SignerSpec){SIGNER_CERTIFICATE}, "both empty");
    expect_load((SignerSpec){SIGNER_NOTATION}, "needs certificates");
    expect_load((SignerSpec){KEYLESS(.issuer = STR("b"))}, "an identity has no subject");
    expect_load((SignerSpec){KEYLESS(.subject_pattern = STR("a"))}, "an identity has no issuer");
    expect_load((SignerSpec){KEYLESS(.subject_pattern = STR("("), .issuer = STR("b"))},
                "the pattern for the subject is invalid");
    expect_load((SignerSpec){SOMEBODY, .extensions = test_yaml("sourceRepository: a")},
                "no extension 'sourceRepository'");
    expect_load((SignerSpec){SOMEBODY, .extensions = test_yaml("1.3.6.1.4.1.57264.1.7: a")},
                "no extension");
    expect_load((SignerSpec){SOMEBODY, .extensions = test_yaml("buildTrigger: ''")}, "not empty");
    expect_load((SignerSpec){SOMEBODY, .extensions = test_json("[1]")}, "must be a map");
}

static void a_part_that_would_not_be_used_is_refused(void **state) {
    (void)state;
    Str key = test_key_pem(test_key(NULL)), root = test_sigstore()->root->pem;
    expect_load((SignerSpec){SOMEBODY, .key = key}, "a keyless signer cannot have a key");
    expect_load((SignerSpec){SOMEBODY, .chain = root}, "cannot have a certificate chain");
    expect_load((SignerSpec){.key = key, .identities = {&(SignerIdentity){STR("a")}, 1}},
                "cannot have identities");
    expect_load((SignerSpec){.key = key, .extensions = test_yaml("issuer: a")},
                "cannot have extensions");
    expect_load((SignerSpec){.key = key, .roots = root}, "cannot have root certificates");
    expect_load((SignerSpec){SIGNER_NOTATION, .roots = root, .log_key = key},
                "cannot have a log's key");
    expect_load((SignerSpec){.key = key, .ignores_sct = true, .ct_log_key = key}, NULL);
}

static void a_malformed_part_is_named(void **state) {
    (void)state;
    const TestSigstore *instance = test_sigstore();
    Str key = test_key_pem(test_key(NULL));
    Buf private_key = buf_in(test_arena());
    pem_add_key(&private_key, instance->ct_log);
    expect_load((SignerSpec){.key = STR("x")}, "the key is not a PEM public key");
    expect_load((SignerSpec){.key = buf_str(&private_key)}, "the key is a private key");
    expect_load(
        (SignerSpec){.key = STR("-----BEGIN PUBLIC KEY-----\nAAAA\n-----END PUBLIC KEY-----")},
        "the key is damaged");
    expect_load((SignerSpec){.key = str_concat(test_arena(), key, key)}, "more than one PEM block");
    expect_load((SignerSpec){.key = test_key_pem(test_key("P-224"))},
                "is not RSA, Ed25519, or ECDSA");
    expect_load((SignerSpec){.key = key, .hash_algorithm = STR("sha1")},
                "the hash algorithm is 'sha1'");
    expect_load((SignerSpec){.key = key, .log_key = STR("x")},
                "the log's key is not a PEM public key");
    expect_load((SignerSpec){.key = key, .timestamp_chain = key},
                "the timestamp chain holds no PEM certificate");
    expect_load((SignerSpec){SOMEBODY, .roots = STR(" ")},
                "the list of roots holds no PEM certificate");
    expect_load((SignerSpec){SIGNER_CERTIFICATE, .certificate = instance->fulcio->pem,
                             .chain = instance->timestamp_root->pem},
                "does not fit the chain");
}

static void a_malformed_trusted_root_is_refused(void **state) {
    (void)state;
    const char *const rows[][2] = {
        {SET("/mediaType", "application/vnd.dev.sigstore.trustedroot.v0.1+json")},
        {SET("/mediaType", "application/vnd.dev.sigstore.trustedroot.v0.2+json")},
        {SET("/mediaType", "application/vnd.dev.sigstore.trustedroot.v0.3+json"),
         "its mediaType is"},
        {REMOVE("/tlogs/1/publicKey/validFor/start"), "has no validFor.start"},
        {REMOVE("/ctlogs/0/publicKey/validFor"), "has no validFor.start"},
        {SET("/tlogs/0/publicKey/validFor/end", "tomorrow"),
         "validFor.end is not an RFC 3339 time"},
        {SET("/tlogs/0/publicKey/validFor/end", "''"), "validFor.end is not an RFC 3339 time"},
        {SET("/tlogs/0/publicKey/validFor/end", "null")},
        {REMOVE("/tlogs/0/logId"), "has no logId"},
        {REMOVE("/certificateAuthorities/0/certChain"), "is empty"},
        {SET("/timestampAuthorities/0/certChain/certificates/0/rawBytes", "AAAA"),
         "a certificate is damaged"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        Str root = json_text(test_arena(), test_patched(test_sigstore()->trusted_root, rows[i][0]));
        expect_load((SignerSpec){SOMEBODY, .trusted_root = root}, rows[i][1]);
    }
    Buf padded = buf_in(test_arena());
    json_write(&padded, test_sigstore()->trusted_root, JSON_COMPACT);
    buf_add_repeat(&padded, ' ', MIB - padded.len);
    expect_load((SignerSpec){SOMEBODY, .trusted_root = buf_str(&padded)}, NULL);
    buf_add_char(&padded, ' ');
    expect_load((SignerSpec){SOMEBODY, .trusted_root = buf_str(&padded)}, "larger than");
}

static void the_public_root_is_read_only_if_it_is_needed(void **state) {
    (void)state;
    const TrustedRoot *trust = &expect_load((SignerSpec){SOMEBODY}, NULL)->trust;
    assert_true(trust->logs.len && trust->ct_logs.len && trust->authorities.len &&
                trust->timestamp_authorities.len);
    expect_text("the first log", trust->logs.items[0].name, "rekor.sigstore.dev");
    for (size_t i = 0; i < trust->logs.len; i++)
        assert_non_null(trust->logs.items[i].key);
    SignerSpec key = {.key = test_key_pem(test_key(NULL)), .ignores_log = true};
    assert_int_equal(expect_load(key, NULL)->trust.logs.len, 0);
}

static Str digest_of(const SignerSpec *spec) {
    Sha256 digest;
    assert_true(signer_spec_digest(test_arena(), spec, &digest));
    return str_copy(test_arena(), sha256_str(&digest));
}

static void every_member_is_copied_and_changes_the_digest(void **state) {
    (void)state;
    Str a = STR("a");
    const SignerSpec specs[] = {
        {SIGNER_KEY},
        {SIGNER_KEYLESS},
        {.key = a},
        {.hash_algorithm = a},
        {.certificate = a},
        {.chain = a},
        {.roots = a},
        {.timestamp_chain = a},
        {.trusted_root = a},
        {.log_key = a},
        {.ct_log_key = a},
        {.ignores_log = true},
        {.ignores_sct = true},
        {.extensions = test_yaml("a: b")},
        {.extensions = test_yaml("a: c")},
        {KEYLESS(.subject = a)},
        {KEYLESS(.subject_pattern = a)},
        {KEYLESS(.issuer = a)},
        {KEYLESS(.issuer_pattern = a)},
    };
    StrVec seen = {0};
    for (size_t i = 0; i < COUNT_OF(specs); i++) {
        SignerSpec copy;
        assert_true(signer_spec_copy(test_arena(), &specs[i], &copy));
        assert_true(copy.key.ptr != a.ptr && copy.ct_log_key.ptr != a.ptr);
        Str digest = digest_of(&specs[i]);
        assert_true(str_eq(digest, digest_of(&copy)));
        assert_false(str_vec_has(&seen, digest));
        assert_true(VEC_PUSH(test_arena(), &seen, digest));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_signer_that_would_match_anybody_is_refused),
        cmocka_unit_test(a_part_that_would_not_be_used_is_refused),
        cmocka_unit_test(a_malformed_part_is_named),
        cmocka_unit_test(a_malformed_trusted_root_is_refused),
        cmocka_unit_test(the_public_root_is_read_only_if_it_is_needed),
        cmocka_unit_test(every_member_is_copied_and_changes_the_digest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
