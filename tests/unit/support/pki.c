#include "support/pki.h"

#include "base/number.h"

#include <openssl/cms.h>
#include <openssl/ec.h>
#include <openssl/pem.h>
#include <openssl/rsa.h>
#include <openssl/ts.h>
#include <openssl/x509v3.h>

static void free_key(void *key) {
    EVP_PKEY_free(key);
}

EVP_PKEY *test_key(const char *type) {
    Str name = str_from(type);
    uint64_t bits;
    EVP_PKEY *key;
    if (str_take_prefix(&name, STR("RSA")) && number_parse_uint(name, 10, &bits))
        key = EVP_PKEY_Q_keygen(NULL, NULL, "RSA", (size_t)bits);
    else if (str_is(name, "ED25519"))
        key = EVP_PKEY_Q_keygen(NULL, NULL, "ED25519");
    else
        key = EVP_PKEY_Q_keygen(NULL, NULL, "EC", type ? type : "P-256");
    assert_true(key && arena_defer(test_arena(), free_key, key));
    return key;
}

Str test_key_pem(const EVP_PKEY *key) {
    BIO *memory = BIO_new(BIO_s_mem());
    assert_true(PEM_write_bio_PUBKEY(memory, key));
    char *text = NULL;
    long length = BIO_get_mem_data(memory, &text);
    Str pem = str_copy(test_arena(), (Str){text, (size_t)length});
    BIO_free(memory);
    return pem;
}

static Str to_fixed_width(const EVP_PKEY *key, Str der) {
    const unsigned char *at = str_bytes(der);
    ECDSA_SIG *pair = d2i_ECDSA_SIG(NULL, &at, (long)der.len);
    int width = (EVP_PKEY_get_bits(key) + 7) / 8;
    unsigned char *bytes = ARENA_NEW(test_arena(), unsigned char, 2 * (size_t)width);
    BN_bn2binpad(ECDSA_SIG_get0_r(pair), bytes, width);
    BN_bn2binpad(ECDSA_SIG_get0_s(pair), bytes + width, width);
    ECDSA_SIG_free(pair);
    return (Str){(const char *)bytes, 2 * (size_t)width};
}

Str test_sign(EVP_PKEY *key, SignatureScheme scheme, Str content) {
    const EVP_MD *digest = hash_method(scheme.hash ? scheme.hash : key_usual_hash(key));
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    EVP_PKEY_CTX *options;
    assert_true(
        EVP_DigestSignInit(context, &options, key_is_ed25519(key) ? NULL : digest, NULL, key));
    if (scheme.is_pss && EVP_PKEY_is_a(key, "RSA")) {
        EVP_PKEY_CTX_set_rsa_padding(options, RSA_PKCS1_PSS_PADDING);
        EVP_PKEY_CTX_set_rsa_pss_saltlen(options, RSA_PSS_SALTLEN_DIGEST);
    }
    size_t length = (size_t)EVP_PKEY_get_size(key);
    unsigned char *bytes = ARENA_NEW(test_arena(), unsigned char, length);
    assert_true(EVP_DigestSign(context, bytes, &length, str_bytes(content), content.len));
    EVP_MD_CTX_free(context);
    Str signature = {(const char *)bytes, length};
    return scheme.is_fixed_width && EVP_PKEY_is_a(key, "EC") ? to_fixed_width(key, signature)
                                                             : signature;
}

// Takes the next NAME=VALUE off *rest, as two C strings.
static bool next_pair(Str *rest, char separator, const char **name, const char **value) {
    Str pair, before, after;
    if (!str_next_part(rest, separator, &pair))
        return false;
    str_cut(pair, '=', &before, &after);
    *name = str_copy(test_arena(), str_trim(before)).ptr;
    *value = str_copy(test_arena(), after).ptr;
    return true;
}

static void set_subject(X509 *x509, Str rest) {
    for (const char *name, *value; next_pair(&rest, ',', &name, &value);)
        assert_true(X509_NAME_add_entry_by_txt(X509_get_subject_name(x509), name, MBSTRING_UTF8,
                                               (const unsigned char *)value, -1, -1, 0));
}

static void add_extensions(X509 *x509, X509 *issuer, Str rest) {
    X509V3_CTX context = {0};
    X509V3_set_ctx(&context, issuer, x509, NULL, NULL, 0);
    for (const char *name, *value; next_pair(&rest, '\n', &name, &value);) {
        X509_EXTENSION *extension = X509V3_EXT_nconf(NULL, &context, name, value);
        if (!extension || !X509_add_ext(x509, extension, -1))
            fail_msg("cannot add the extension %s=%s: %s", name, value, openssl_reason());
        X509_EXTENSION_free(extension);
    }
}

static void free_x509(void *x509) {
    X509_free(x509);
}

const TestCertificate *test_certificate(CertificateRecipe recipe) {
    static int64_t last_serial = 1000;
    TestCertificate *made = ARENA_NEW(test_arena(), TestCertificate, 1);
    X509 *x509 = X509_new();
    assert_true(x509 && arena_defer(test_arena(), free_x509, x509));
    *made = (TestCertificate){recipe.key ? recipe.key : test_key(NULL), x509, recipe.issuer};
    const TestCertificate *issuer = recipe.issuer ? recipe.issuer : made;
    X509_set_version(x509, X509_VERSION_3);
    ASN1_INTEGER_set_int64(X509_get_serialNumber(x509),
                           recipe.serial ? recipe.serial : ++last_serial);
    ASN1_TIME_set(X509_getm_notBefore(x509),
                  TEST_TIME + (recipe.not_before ? recipe.not_before : -TEST_YEAR));
    ASN1_TIME_set(X509_getm_notAfter(x509),
                  TEST_TIME + (recipe.not_after ? recipe.not_after : TEST_YEAR));
    set_subject(x509, str_from(recipe.subject));
    X509_set_issuer_name(x509, X509_get_subject_name(issuer->x509));
    X509_set_pubkey(x509, made->key);
    add_extensions(x509, issuer->x509, str_from(recipe.extensions));
    const EVP_MD *digest = recipe.digest ? recipe.digest : EVP_sha256();
    assert_true(X509_sign(x509, issuer->key, key_is_ed25519(issuer->key) ? NULL : digest));
    made->der = certificate_der(test_arena(), x509);
    Buf pem = buf_in(test_arena());
    pem_add_cert(&pem, x509);
    made->pem = buf_str(&pem);
    return made;
}

const TestCertificate *test_ca(const char *subject, const TestCertificate *issuer) {
    return test_certificate((CertificateRecipe){subject, issuer, CA_EXTENSIONS});
}

Str test_chain_pem(const TestCertificate *certificate) {
    Buf pem = buf_in(test_arena());
    for (; certificate; certificate = certificate->issuer)
        buf_add(&pem, certificate->pem);
    return buf_str(&pem);
}

static void set_imprint(TS_TST_INFO *info, const EVP_MD *digest, Str covered) {
    unsigned char hash[EVP_MAX_MD_SIZE];
    unsigned size = 0;
    assert_true(EVP_Digest(str_chars(covered), covered.len, hash, &size, digest, NULL));
    TS_MSG_IMPRINT *imprint = TS_TST_INFO_get_msg_imprint(info);
    X509_ALGOR_set_md(TS_MSG_IMPRINT_get_algo(imprint), digest);
    TS_MSG_IMPRINT_set_msg(imprint, hash, (int)size);
}

static Str timestamp_info(const TimestampRecipe *recipe, Str covered) {
    TS_TST_INFO *info = TS_TST_INFO_new();
    ASN1_INTEGER *number = ASN1_INTEGER_new();
    ASN1_INTEGER_set(number, 1);
    TS_TST_INFO_set_version(info, 1);
    TS_TST_INFO_set_serial(info, number);
    TS_TST_INFO_set_policy_id(info, OBJ_nid2obj(NID_any_policy));
    set_imprint(info, recipe->digest ? recipe->digest : EVP_sha256(), covered);
    ASN1_GENERALIZEDTIME *time = ASN1_GENERALIZEDTIME_set(NULL, TEST_TIME + recipe->time);
    Str text = str_format(test_arena(), "%.14s%sZ", ASN1_STRING_get0_data(time),
                          recipe->fraction ? recipe->fraction : "");
    assert_true(ASN1_GENERALIZEDTIME_set_string(time, text.ptr) &&
                TS_TST_INFO_set_time(info, time));
    if (recipe->accuracy_seconds) {
        TS_ACCURACY *accuracy = TS_ACCURACY_new();
        ASN1_INTEGER_set(number, recipe->accuracy_seconds);
        TS_ACCURACY_set_seconds(accuracy, number);
        TS_TST_INFO_set_accuracy(info, accuracy);
        TS_ACCURACY_free(accuracy);
    }
    unsigned char *der = NULL;
    int length = i2d_TS_TST_INFO(info, &der);
    ASN1_GENERALIZEDTIME_free(time);
    ASN1_INTEGER_free(number);
    TS_TST_INFO_free(info);
    return der_take(test_arena(), der, length);
}

// OpenSSL's own timestamp authority would refuse a certificate that is not fit for one.
static Str timestamp_token(const TimestampRecipe *recipe, Str info) {
    unsigned flags = CMS_BINARY | CMS_NOCERTS | CMS_NOSMIMECAP | CMS_CADES | CMS_PARTIAL;
    CMS_ContentInfo *token = CMS_sign(recipe->signer->x509, recipe->signer->key, NULL, NULL, flags);
    assert_true(token && CMS_set1_eContentType(token, OBJ_nid2obj(NID_id_smime_ct_TSTInfo)));
    for (size_t i = 0; i < COUNT_OF(recipe->embeds); i++)
        assert_true(!recipe->embeds[i] || CMS_add1_cert(token, recipe->embeds[i]->x509));
    BIO *content = BIO_new_mem_buf(info.ptr, (int)info.len);
    assert_true(CMS_final(token, content, NULL, flags));
    unsigned char *der = NULL;
    int length = i2d_CMS_ContentInfo(token, &der);
    BIO_free(content);
    CMS_ContentInfo_free(token);
    return der_take(test_arena(), der, length);
}

Str test_timestamp(TimestampRecipe recipe, Str covered) {
    Str token = timestamp_token(&recipe, timestamp_info(&recipe, covered));
    if (recipe.encoding == TIMESTAMP_TOKEN)
        return token;
    const unsigned char *at = str_bytes(token);
    TS_RESP *response = TS_RESP_new();
    TS_STATUS_INFO_set_status(TS_RESP_get_status_info(response), recipe.status);
    TS_RESP_set_tst_info(response, d2i_PKCS7(NULL, &at, (long)token.len), NULL);
    unsigned char *der = NULL;
    int length = i2d_TS_RESP(response, &der);
    TS_RESP_free(response);
    return der_take(test_arena(), der, length);
}
