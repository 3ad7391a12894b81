#include "signature/crypto/authority.h"

#include <openssl/x509v3.h>

// OpenSSL's level 2 is 112 bits, which rules out SHA-1 and RSA under 2048 bits.
#define SECURITY_LEVEL 2

bool authority_from_chain(Arena *arena, CertStack *chain, Period valid_for, Authority *out) {
    *out = (Authority){.certificates = chain,
                       .anchors = certificates_new(arena),
                       .required = sk_X509_value(chain, 0),
                       .valid_for = valid_for};
    return certificates_add(arena, out->anchors, sk_X509_value(chain, sk_X509_num(chain) - 1));
}

static bool is_anchor(const CertStack *all, X509 *certificate) {
    if (X509_self_signed(certificate, 0) == 1)
        return true;
    for (int i = 0; i < sk_X509_num(all); i++)
        if (X509_check_issued(sk_X509_value(all, i), certificate) == X509_V_OK)
            return false;
    return true;
}

bool authority_from_pem(Arena *arena, Pem pem, Authority *out, Diag *diag) {
    *out = (Authority){.anchors = certificates_new(arena), .valid_for = ANY_TIME};
    if (!certificates_from_pem(arena, pem, MAX_AUTHORITY_CERTIFICATES, &out->certificates, diag))
        return false;
    for (int i = 0; i < sk_X509_num(out->certificates); i++) {
        X509 *certificate = sk_X509_value(out->certificates, i);
        if (is_anchor(out->certificates, certificate) &&
            !certificates_add(arena, out->anchors, certificate))
            return diag_no_memory(diag);
    }
    return true;
}

// OpenSSL uses one time, and takes a certificate's last second as expired. So that time only guides
// its choice between issuers, and check_chain compares the dates.
static int ignore_dates(int ok, X509_STORE_CTX *context) {
    int error = X509_STORE_CTX_get_error(context);
    return ok || error == X509_V_ERR_CERT_HAS_EXPIRED || error == X509_V_ERR_CERT_NOT_YET_VALID;
}

static void free_context(void *context) {
    X509_STORE_CTX_free(context);
}

// NULL if memory has run out.
static X509_STORE_CTX *open_context(Arena *arena, const Authority *authority,
                                    const ChainQuery *query) {
    CertStack *untrusted = certificates_new(arena);
    if (!certificates_add_all(arena, untrusted, authority->certificates) ||
        !certificates_add_all(arena, untrusted, query->untrusted))
        return NULL;
    X509_STORE_CTX *context = X509_STORE_CTX_new();
    if (!context || !arena_defer(arena, free_context, context) ||
        X509_STORE_CTX_init(context, NULL, query->leaf, untrusted) != 1) {
        arena->exhausted = true;
        return NULL;
    }
    X509_STORE_CTX_set0_trusted_stack(context, authority->anchors);
    X509_STORE_CTX_set_verify_cb(context, ignore_dates);
    X509_VERIFY_PARAM *settings = X509_STORE_CTX_get0_param(context);
    X509_VERIFY_PARAM_set_flags(settings, X509_V_FLAG_PARTIAL_CHAIN);
    X509_VERIFY_PARAM_set_time(settings, (time_t)(query->times.items[0] / MICROS_PER_SECOND));
    X509_VERIFY_PARAM_set_depth(settings, MAX_CHAIN_LENGTH - 2);
    X509_VERIFY_PARAM_set_auth_level(settings, SECURITY_LEVEL);
    return context;
}

static bool includes(const CertStack *chain, const X509 *certificate) {
    for (int i = 0; i < sk_X509_num(chain); i++)
        if (X509_cmp(sk_X509_value(chain, i), certificate) == 0)
            return true;
    return false;
}

static bool check_chain(Arena *arena, const Authority *authority, const ChainQuery *query,
                        const CertStack *chain, Diag *diag) {
    for (int i = 0; i < sk_X509_num(chain); i++) {
        X509 *certificate = sk_X509_value(chain, i);
        Str name = certificate_describe(arena, certificate);
        if (!period_require(arena, certificate_period(certificate), &query->times, name, diag))
            return false;
        if (i > 0 && !(X509_get_extended_key_usage(certificate) & (query->usage | XKU_ANYEKU)))
            return diag_fail(diag, NO_SPAN, "%.*s may not issue certificates for %s", STR_ARG(name),
                             query->usage == XKU_TIMESTAMP ? "timestamps" : "code signing");
    }
    return period_require(arena, authority->valid_for, &query->times,
                          STR("the trusted root's authority"), diag);
}

static ChainOutcome fail_as_unrelated(Arena *arena, const X509 *leaf, Diag *diag) {
    Str name = certificate_describe(arena, leaf);
    Str issuer = certificate_name_text(arena, X509_get_issuer_name(leaf));
    diag_set(diag, NO_SPAN, "%.*s is from no trusted authority: it names the issuer \"%.*s\"",
             STR_ARG(name), STR_ARG(issuer));
    return CHAIN_UNRELATED;
}

static bool means_no_issuer(int error) {
    return error == X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT ||
           error == X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY ||
           error == X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT ||
           error == X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN ||
           error == X509_V_ERR_CERT_SIGNATURE_FAILURE;
}

ChainOutcome authority_verify(Arena *arena, const Authority *authority, const ChainQuery *query,
                              CertStack **chain, Diag *diag) {
    X509_STORE_CTX *context = open_context(arena, authority, query);
    if (!context)
        return fail_as_unrelated(arena, query->leaf, diag);
    if (X509_verify_cert(context) != 1) {
        int error = X509_STORE_CTX_get_error(context);
        arena->exhausted |= error == X509_V_ERR_OUT_OF_MEM;
        if (means_no_issuer(error))
            return fail_as_unrelated(arena, query->leaf, diag);
        Str name = certificate_describe(arena, query->leaf);
        diag_set(diag, NO_SPAN, "the chain of %.*s is not valid: %s", STR_ARG(name),
                 X509_verify_cert_error_string(error));
        return CHAIN_REFUSED;
    }
    *chain = X509_STORE_CTX_get0_chain(context);
    if (authority->required && !includes(*chain, authority->required))
        return fail_as_unrelated(arena, query->leaf, diag);
    return check_chain(arena, authority, query, *chain, diag) ? CHAIN_VALID : CHAIN_REFUSED;
}
