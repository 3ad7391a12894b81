// support/sigstore.c: the test instance and its CA. sigstore_log.c has Rekor, and
// sigstore_signature.c puts the parts together.
#include "support/sigstore.h"

#include "data/build.h"
#include "data/patch.h"
#include "support/sigstore_log.h"

#define VALID_FOR "{start: '2020-01-01T00:00:00Z'}"

Value test_patched(Value document, const char *patch) {
    if (!patch)
        return document;
    Value operations = test_yaml(str_format(test_arena(), "patch: [%s]", patch).ptr);
    Diag diag = {0};
    if (patch_apply(test_arena(), document, value_field(operations, "patch"), &document, &diag) !=
        PATCH_APPLIED)
        fail_msg("%s: %s", patch, diag.message);
    return document;
}

static Value log_json(const char *url, const EVP_PKEY *key, Str id) {
    Arena *arena = test_arena();
    const char *details = key_is_ed25519(key) ? "PKIX_ED25519" : "PKIX_ECDSA_P256_SHA_256";
    Value public_key =
        MAP_OF(arena, FIELD("rawBytes", test_base64(key_der(arena, key))),
               FIELD("keyDetails", value_cstr(details)), FIELD("validFor", test_yaml(VALID_FOR)));
    return MAP_OF(arena, FIELD("baseUrl", value_cstr(url)), FIELD("publicKey", public_key),
                  FIELD("logId", MAP_OF(arena, FIELD("keyId", test_base64(id)))));
}

Value test_authority_json(const TestCertificate *first) {
    Arena *arena = test_arena();
    ListBuilder chain = {.arena = arena};
    for (; first; first = first->issuer)
        list_add(&chain, test_raw_bytes(first->der));
    return MAP_OF(arena, FIELD("validFor", test_yaml(VALID_FOR)),
                  FIELD("certChain", MAP_OF(arena, FIELD("certificates", list_finish(&chain)))));
}

const TestSigstore *test_sigstore(void) {
    static TestSigstore made;
    if (made.root)
        return &made;
    Arena *arena = test_arena();
    made.root = test_ca("CN=root", NULL);
    made.fulcio = test_ca("CN=fulcio", made.root);
    made.timestamp_root = test_ca("CN=timestamp root", NULL);
    made.timestamper = test_certificate(
        (CertificateRecipe){"CN=timestamper", made.timestamp_root, TIMESTAMP_EXTENSIONS});
    made.rekor_v1 = test_key(NULL);
    made.rekor_v2 = test_key("ED25519");
    made.ct_log = test_key(NULL);
    Value logs = LIST_OF(
        arena, log_json("https://" REKOR_V1_NAME, made.rekor_v1, test_log_id(made.rekor_v1)),
        log_json("https://" REKOR_V2_NAME, made.rekor_v2, test_log_id(made.rekor_v2)));
    Value ct_log = log_json("https://ct.example.com", made.ct_log, test_log_id(made.ct_log));
    made.trusted_root = MAP_OF(
        arena,
        FIELD("mediaType", value_cstr("application/vnd.dev.sigstore.trustedroot+json;version=0.1")),
        FIELD("tlogs", logs), FIELD("ctlogs", LIST_OF(arena, ct_log)),
        FIELD("certificateAuthorities", LIST_OF(arena, test_authority_json(made.fulcio))),
        FIELD("timestampAuthorities", LIST_OF(arena, test_authority_json(made.timestamper))));
    return &made;
}

static void add_number(Buf *out, uint64_t number, int bytes) {
    for (int shift = 8 * (bytes - 1); shift >= 0; shift -= 8)
        buf_add_char(out, (char)(number >> shift));
}

static void add_with_length(Buf *out, Str bytes, int length_bytes) {
    add_number(out, bytes.len, length_bytes);
    buf_add(out, bytes);
}

// The list of one SCT for a certificate that does not have it yet, by RFC 6962.
static Str sct_list(const LeafRecipe *recipe, const TestCertificate *draft) {
    Arena *arena = test_arena();
    EVP_PKEY *log = test_sigstore()->ct_log;
    unsigned char *der = NULL;
    int length = i2d_re_X509_tbs(draft->x509, &der);
    Buf content = buf_in(arena), sct = buf_in(arena), list = buf_in(arena);
    add_number(&content, 0, 2);
    add_number(&content, TEST_TIME * 1000, 8);
    add_number(&content, 1, 2);
    buf_add(&content, key_fingerprint(arena, draft->issuer->key));
    add_with_length(&content, der_take(arena, der, length), 3);
    add_with_length(&content, str_from(recipe->sct_extensions), 2);

    add_number(&sct, 0, 1);
    buf_add(&sct, test_log_id(log));
    add_number(&sct, TEST_TIME * 1000, 8);
    add_with_length(&sct, str_from(recipe->sct_extensions), 2);
    add_number(&sct, 0x0403, 2); // SHA-256 with ECDSA
    EVP_PKEY *key = recipe->sct_key ? recipe->sct_key : log;
    add_with_length(&sct, test_sign(key, (SignatureScheme){0}, buf_str(&content)), 2);

    add_number(&list, sct.len + 2, 2);
    add_with_length(&list, buf_str(&sct), 2);
    return buf_str(&list);
}

const TestCertificate *test_leaf(LeafRecipe recipe) {
    Arena *arena = test_arena();
    Str extensions =
        str_format(arena, "%s%s%s", text_or(recipe.usage, CODE_SIGNING_EXTENSIONS),
                   text_or(recipe.names, "subjectAltName=critical,URI:" TEST_SUBJECT "\n"),
                   text_or(recipe.fulcio_extensions,
                           "1.3.6.1.4.1.57264.1.8=ASN1:UTF8String:" TEST_ISSUER "\n"));
    CertificateRecipe leaf = {.issuer = recipe.issuer ? recipe.issuer : test_sigstore()->fulcio,
                              .extensions = extensions.ptr,
                              .key = recipe.key,
                              .not_before = -LEAF_LIFE,
                              .not_after = LEAF_LIFE,
                              .digest = recipe.digest};
    const TestCertificate *draft = test_certificate(leaf);
    if (recipe.has_no_sct)
        return draft;
    Str list = hex_encode(arena, sct_list(&recipe, draft));
    leaf.extensions = str_format(arena, "%sct_precert_scts=ASN1:FORMAT:HEX,OCTETSTRING:%.*s\n",
                                 extensions.ptr, STR_ARG(list))
                          .ptr;
    leaf.key = draft->key;
    leaf.serial = ASN1_INTEGER_get(X509_get0_serialNumber(draft->x509));
    return test_certificate(leaf);
}
