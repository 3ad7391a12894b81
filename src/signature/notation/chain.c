#include "signature/notation/chain.h"

#include "signature/crypto/message.h"

#include <openssl/x509v3.h>

#define FORBIDDEN_KEY_USAGES                                                                       \
    (KU_KEY_ENCIPHERMENT | KU_DATA_ENCIPHERMENT | KU_KEY_AGREEMENT | KU_KEY_CERT_SIGN |            \
     KU_CRL_SIGN | KU_ENCIPHER_ONLY | KU_DECIPHER_ONLY)
#define FORBIDDEN_PURPOSES                                                                         \
    (XKU_ANYEKU | XKU_SSL_SERVER | XKU_SSL_CLIENT | XKU_SMIME | XKU_TIMESTAMP | XKU_OCSP_SIGN)

static bool has_critical(const X509 *certificate, int nid) {
    int at = X509_get_ext_by_NID(certificate, nid, -1);
    return at >= 0 && X509_EXTENSION_get_critical(X509_get_ext(certificate, at));
}

// The functions that end in _problem complete "the certificate ...", or give NULL.
static const char *leaf_problem(X509 *leaf) {
    uint32_t flags = X509_get_extension_flags(leaf), usages = X509_get_key_usage(leaf);
    if (flags & EXFLAG_CA)
        return "is a CA, and cannot sign images";
    if (!has_critical(leaf, NID_key_usage) || !(usages & KU_DIGITAL_SIGNATURE) ||
        usages & FORBIDDEN_KEY_USAGES)
        return "lacks a critical key usage that is for signatures alone";
    if (flags & EXFLAG_XKUSAGE && X509_get_extended_key_usage(leaf) & FORBIDDEN_PURPOSES)
        return "is for another purpose than signing code";
    return NULL;
}

// `below` counts the CAs between it and the leaf.
static const char *issuer_problem(X509 *issuer, int below) {
    if (!(X509_get_extension_flags(issuer) & EXFLAG_CA) ||
        !has_critical(issuer, NID_basic_constraints) || !has_critical(issuer, NID_key_usage) ||
        !(X509_get_key_usage(issuer) & KU_KEY_CERT_SIGN))
        return "lacks the critical extensions of a CA";
    long most = X509_get_pathlen(issuer);
    return most >= 0 && below > most ? "does not allow so long a chain" : NULL;
}

// `issuer` is the certificate itself for the last one.
static const char *signature_problem(X509 *certificate, X509 *issuer) {
    int hash = NID_undef;
    if (X509_get_signature_info(certificate, &hash, NULL, NULL, NULL) != 1 ||
        hash_from_nid(hash) == HASH_NONE)
        return "is not signed with SHA-2";
    EVP_PKEY *key = X509_get0_pubkey(issuer);
    if (X509_NAME_cmp(X509_get_issuer_name(certificate), X509_get_subject_name(issuer)) == 0 &&
        key && X509_verify(certificate, key) == 1)
        return NULL;
    return issuer == certificate ? "ends the chain, but is not self-signed"
                                 : "is not signed by the next in the chain";
}

static bool has_trusted(const CertStack *chain, const CertStack *trusted) {
    for (int i = 0; i < sk_X509_num(chain); i++)
        for (int j = 0; j < sk_X509_num(trusted); j++)
            if (X509_cmp(sk_X509_value(chain, i), sk_X509_value(trusted, j)) == 0)
                return true;
    return false;
}

bool notation_chain_check(Arena *arena, const CertStack *chain, const CertStack *trusted,
                          Diag *diag) {
    int last = sk_X509_num(chain) - 1;
    // This comes first, so that a stranger's chain costs no cryptography.
    if (!has_trusted(chain, trusted)) {
        Str leaf = certificate_describe(arena, sk_X509_value(chain, 0));
        Str root = certificate_describe(arena, sk_X509_value(chain, last));
        return diag_fail(diag, NO_SPAN, "signed with %.*s, and its chain to %.*s is not trusted",
                         STR_ARG(leaf), STR_ARG(root));
    }
    for (int i = 0; i <= last; i++) {
        X509 *certificate = sk_X509_value(chain, i);
        const char *problem = i ? issuer_problem(certificate, i - 1) : leaf_problem(certificate);
        if (!problem && X509_get_extension_flags(certificate) & EXFLAG_CRITICAL)
            problem = "has an unknown critical extension";
        if (!problem)
            problem = signature_problem(certificate, sk_X509_value(chain, i < last ? i + 1 : i));
        if (problem) {
            Str name = certificate_describe(arena, certificate);
            return diag_fail(diag, NO_SPAN, "%.*s %s", STR_ARG(name), problem);
        }
    }
    return true;
}
