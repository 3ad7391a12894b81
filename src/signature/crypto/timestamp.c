// TS_RESP_verify_token is not used, because it would build the chain with rules of its own, and
// does not say which certificate signed.
#include "signature/crypto/timestamp.h"

#include "signature/crypto/message.h"

#include <openssl/ts.h>
#include <openssl/x509v3.h>

// An accuracy beyond this says nothing about a time, and its sum with one could overflow.
#define MAX_ACCURACY_PART INT32_MAX

typedef struct {
    PKCS7 *signed_data;
    TS_TST_INFO *info;
    PKCS7_SIGNER_INFO *signer;
} Token;

static void free_response(void *response) {
    TS_RESP_free(response);
}

static void free_signed_data(void *signed_data) {
    PKCS7_free(signed_data);
}

static void free_info(void *info) {
    TS_TST_INFO_free(info);
}

static bool read_response(Arena *arena, const unsigned char **at, long length, Token *out,
                          Diag *diag) {
    TS_RESP *response = d2i_TS_RESP(NULL, at, length);
    if (!response || !arena_defer(arena, free_response, response))
        return diag_fail(diag, NO_SPAN, "the timestamp is not an RFC 3161 response");
    long status = ASN1_INTEGER_get(TS_STATUS_INFO_get0_status(TS_RESP_get_status_info(response)));
    if (status != TS_STATUS_GRANTED)
        return diag_fail(diag, NO_SPAN, "the timestamp was not granted: its status is %ld", status);
    *out = (Token){TS_RESP_get_token(response), TS_RESP_get_tst_info(response)};
    return true;
}

static bool read_bare_token(Arena *arena, const unsigned char **at, long length, Token *out,
                            Diag *diag) {
    PKCS7 *signed_data = d2i_PKCS7(NULL, at, length);
    bool ok =
        signed_data && arena_defer(arena, free_signed_data, signed_data) && signed_data->d.ptr;
    TS_TST_INFO *info = ok ? PKCS7_to_TS_TST_INFO(signed_data) : NULL;
    if (!info || !arena_defer(arena, free_info, info))
        return diag_fail(diag, NO_SPAN, "the timestamp is not an RFC 3161 token");
    *out = (Token){signed_data, info};
    return true;
}

static HashKind hash_of_algorithm(const X509_ALGOR *algorithm) {
    return hash_from_nid(OBJ_obj2nid(algorithm->algorithm));
}

static bool read_token(Arena *arena, TimestampEncoding encoding, Str der, Token *out, Diag *diag) {
    if (der.len > MAX_TIMESTAMP_BYTES)
        return diag_fail(diag, NO_SPAN, "the timestamp is larger than %zu bytes",
                         MAX_TIMESTAMP_BYTES);
    const unsigned char *at = str_bytes(der);
    if (encoding == TIMESTAMP_RESPONSE ? !read_response(arena, &at, (long)der.len, out, diag)
                                       : !read_bare_token(arena, &at, (long)der.len, out, diag))
        return false;
    if (at != str_bytes(der) + der.len || !out->info || TS_TST_INFO_get_version(out->info) != 1)
        return diag_fail(diag, NO_SPAN, "the timestamp is malformed");
    STACK_OF(PKCS7_SIGNER_INFO) *signers = PKCS7_get_signer_info(out->signed_data);
    if (sk_PKCS7_SIGNER_INFO_num(signers) != 1)
        return diag_fail(diag, NO_SPAN, "the timestamp does not have exactly one signer");
    out->signer = sk_PKCS7_SIGNER_INFO_value(signers, 0);
    return hash_of_algorithm(out->signer->digest_alg) != HASH_NONE ||
           diag_fail(diag, NO_SPAN, "the timestamp is not signed with SHA-2");
}

static bool add_accuracy(const ASN1_INTEGER *part, Micros unit, Micros *sum) {
    int64_t count = 0;
    if (part &&
        (ASN1_INTEGER_get_int64(&count, part) != 1 || count < 0 || count > MAX_ACCURACY_PART))
        return false;
    *sum += count * unit;
    return true;
}

static bool read_time(TS_TST_INFO *info, Timestamp *out, Diag *diag) {
    *out = (Timestamp){0};
    const TS_ACCURACY *accuracy = TS_TST_INFO_get_accuracy(info);
    bool ok = micros_from_asn1(TS_TST_INFO_get_time(info), &out->time);
    if (ok && accuracy)
        ok = add_accuracy(TS_ACCURACY_get_seconds(accuracy), MICROS_PER_SECOND, &out->accuracy) &&
             add_accuracy(TS_ACCURACY_get_millis(accuracy), MICROS_PER_MILLI, &out->accuracy) &&
             add_accuracy(TS_ACCURACY_get_micros(accuracy), 1, &out->accuracy);
    return ok || diag_fail(diag, NO_SPAN, "the timestamp's time is malformed");
}

static bool check_imprint(Arena *arena, TS_TST_INFO *info, Str covered, Diag *diag) {
    TS_MSG_IMPRINT *imprint = TS_TST_INFO_get_msg_imprint(info);
    HashKind hash = hash_of_algorithm(TS_MSG_IMPRINT_get_algo(imprint));
    if (hash == HASH_NONE)
        return diag_fail(diag, NO_SPAN, "the timestamp's imprint is not a SHA-2 hash");
    Message message = message_of(covered);
    return message_has_digest(arena, &message, hash, asn1_str(TS_MSG_IMPRINT_get_msg(imprint))) ||
           diag_fail(diag, NO_SPAN, "the timestamp is for another signature");
}

static X509 *find_signer(const Token *token, CertStack *certificates) {
    const PKCS7_ISSUER_AND_SERIAL *id = token->signer->issuer_and_serial;
    return X509_find_by_issuer_and_serial(certificates, id->issuer, id->serial);
}

// OpenSSL is given no other certificate, so the one that signed is the one whose chain is checked.
static bool is_signed_by(Arena *arena, const Token *token, X509 *certificate) {
    CertStack *only = certificates_new(arena);
    return certificates_add(arena, only, certificate) &&
           PKCS7_verify(token->signed_data, only, NULL, NULL, NULL,
                        PKCS7_NOVERIFY | PKCS7_NOINTERN) == 1;
}

static ChainOutcome check_authority(Arena *arena, const Authority *authority, const Token *token,
                                    Micros time, Diag *diag) {
    CertStack *embedded = token->signed_data->d.sign->cert, *chain;
    X509 *signer = find_signer(token, authority->certificates);
    if (!signer)
        signer = find_signer(token, embedded);
    if (!signer)
        return CHAIN_UNRELATED;
    ChainQuery query = {
        .leaf = signer, .untrusted = embedded, .times = {&time, 1}, .usage = XKU_TIMESTAMP};
    ChainOutcome outcome = authority_verify(arena, authority, &query, &chain, diag);
    if (outcome != CHAIN_VALID)
        diag_set(diag, NO_SPAN, "the timestamp is not trusted: %s", diag->message);
    else if (X509_check_purpose(signer, X509_PURPOSE_TIMESTAMP_SIGN, 0) != 1)
        diag_set(diag, NO_SPAN, "the timestamp's certificate is not for timestamps alone");
    else if (!is_signed_by(arena, token, signer))
        diag_set(diag, NO_SPAN, "the timestamp's signature is not valid");
    else
        return CHAIN_VALID;
    return outcome == CHAIN_UNRELATED ? CHAIN_UNRELATED : CHAIN_REFUSED;
}

bool timestamp_verify(Arena *arena, const AuthorityVec *authorities, TimestampEncoding encoding,
                      Str der, Str covered, Timestamp *out, Diag *diag) {
    Token token;
    if (!read_token(arena, encoding, der, &token, diag) || !read_time(token.info, out, diag) ||
        !check_imprint(arena, token.info, covered, diag))
        return false;
    Str issuer = certificate_name_text(arena, token.signer->issuer_and_serial->issuer);
    diag_set(diag, NO_SPAN,
             "the timestamp is from no trusted authority: it names the issuer \"%.*s\"",
             STR_ARG(issuer));
    for (size_t i = 0; i < authorities->len; i++) {
        Diag why = {0};
        ChainOutcome outcome =
            check_authority(arena, &authorities->items[i], &token, out->time, &why);
        if (outcome == CHAIN_VALID)
            return true;
        if (outcome == CHAIN_REFUSED)
            *diag = why;
    }
    return false;
}
