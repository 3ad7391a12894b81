#include "signature/sigstore/sct.h"

#include <openssl/ct.h>
#include <openssl/x509v3.h>

// The values of RFC 6962, section 3.2.
#define CERTIFICATE_TIMESTAMP 0
#define PRECERTIFICATE_ENTRY 1

static void free_scts(void *scts) {
    SCT_LIST_free(scts);
}

static void add_big_endian(Buf *out, uint64_t number, unsigned bytes) {
    while (bytes--)
        buf_add_char(out, (char)(number >> (8 * bytes)));
}

// The log saw the certificate before the SCTs were put in it, and signed that with the issuer's
// key.
static Str logged_entry(Arena *arena, const X509 *certificate, const X509 *issuer) {
    X509 *copy = X509_dup(certificate);
    unsigned char *der = NULL;
    int length = 0;
    if (copy) {
        int position = X509_get_ext_by_NID(copy, NID_ct_precert_scts, -1);
        X509_EXTENSION_free(X509_delete_ext(copy, position));
        length = i2d_re_X509_tbs(copy, &der);
    }
    X509_free(copy);
    Str body = der_take(arena, der, length);
    Buf entry = buf_in(arena);
    add_big_endian(&entry, PRECERTIFICATE_ENTRY, 2);
    buf_add(&entry, key_fingerprint(arena, X509_get0_pubkey(issuer)));
    add_big_endian(&entry, body.len, 3);
    buf_add(&entry, body);
    return buf_str(&entry);
}

static Str part_of(const SCT *sct, size_t (*get)(const SCT *, unsigned char **)) {
    unsigned char *bytes = NULL;
    size_t length = get(sct, &bytes);
    return (Str){(const char *)bytes, length};
}

static bool check_sct(Arena *arena, const TrustedLog *log, const SCT *sct, Str entry, Diag *diag) {
    uint64_t milliseconds = SCT_get_timestamp(sct);
    Str extensions = part_of(sct, SCT_get0_extensions);
    Buf content = buf_in(arena);
    add_big_endian(&content, SCT_VERSION_V1, 1);
    add_big_endian(&content, CERTIFICATE_TIMESTAMP, 1);
    add_big_endian(&content, milliseconds, 8);
    buf_add(&content, entry);
    add_big_endian(&content, extensions.len, 2);
    buf_add(&content, extensions);
    if (!trusted_log_verify(arena, log, buf_str(&content), part_of(sct, SCT_get0_signature),
                            "the certificate's SCT", diag))
        return false;
    if (milliseconds / 1000 > MAX_UNIX_SECONDS)
        return diag_fail(diag, NO_SPAN, "the certificate's SCT is from after the year 9999");
    Micros time = (Micros)milliseconds * MICROS_PER_MILLI;
    return trusted_log_require_valid(arena, log, &(MicrosVec){&time, 1}, diag);
}

bool sct_check(Arena *arena, const TrustedLogVec *logs, const CertStack *chain, Diag *diag) {
    const X509 *certificate = sk_X509_value(chain, 0), *issuer = sk_X509_value(chain, 1);
    STACK_OF(SCT) *scts = X509_get_ext_d2i(certificate, NID_ct_precert_scts, NULL, NULL);
    if (!scts || !arena_defer(arena, free_scts, scts) || sk_SCT_num(scts) == 0)
        return diag_fail(diag, NO_SPAN,
                         "the certificate has no signed certificate timestamp (SCT)");
    if (!issuer)
        return diag_fail(diag, NO_SPAN, "the certificate's issuer is needed to check its SCT");
    Str entry = logged_entry(arena, certificate, issuer);
    Str id = hex_encode(arena, part_of(sk_SCT_value(scts, 0), SCT_get0_log_id));
    diag_set(diag, NO_SPAN,
             "the certificate's SCT is from the log %.*s, which is not in the trusted root",
             STR_ARG(id));
    for (int i = 0; i < sk_SCT_num(scts); i++) {
        const SCT *sct = sk_SCT_value(scts, i);
        for (size_t j = 0; SCT_get_version(sct) == SCT_VERSION_V1 && j < logs->len; j++)
            if (str_eq(part_of(sct, SCT_get0_log_id), logs->items[j].id) &&
                check_sct(arena, &logs->items[j], sct, entry, diag))
                return true;
    }
    return false;
}
