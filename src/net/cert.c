#include "net/cert.h"

#include "net/address.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>

static Str asn1_bytes(const ASN1_STRING *text) {
    return (Str){(const char *)ASN1_STRING_get0_data(text), (size_t)ASN1_STRING_length(text)};
}

static int64_t unix_seconds(const ASN1_TIME *time) {
    struct tm date = {0};
    return ASN1_TIME_to_tm(time, &date) ? (int64_t)timegm(&date) : 0;
}

static Str name_text(Arena *arena, const X509_NAME *name) {
    BIO *memory = BIO_new(BIO_s_mem());
    char *text = NULL;
    long length = 0;
    if (memory && X509_NAME_print_ex(memory, name, 0, XN_FLAG_RFC2253) > 0)
        length = BIO_get_mem_data(memory, &text);
    Str copy = str_copy(arena, (Str){text, (size_t)length});
    BIO_free(memory);
    return copy;
}

static Str subject_part(const X509 *cert, int nid) {
    const X509_NAME *subject = X509_get_subject_name(cert);
    int at = X509_NAME_get_index_by_NID(subject, nid, -1);
    return at < 0 ? STR("")
                  : asn1_bytes(X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, at)));
}

static Str fingerprint(Arena *arena, const X509 *cert) {
    unsigned char digest[EVP_MAX_MD_SIZE];
    unsigned length = 0;
    Buf hex = buf_in(arena);
    if (X509_digest(cert, EVP_sha256(), digest, &length))
        buf_add_hex(&hex, digest, length);
    return buf_str(&hex);
}

static bool add_name(Arena *arena, const GENERAL_NAME *name, CertInfo *info) {
    if (name->type == GEN_DNS)
        return VEC_PUSH(arena, &info->dns_names, str_copy(arena, asn1_bytes(name->d.dNSName)));
    if (name->type != GEN_IPADD)
        return true;
    Str bytes = asn1_bytes(name->d.iPAddress);
    SocketAddress address = {.v6 = {.sin6_family = AF_INET6}};
    if (bytes.len == sizeof address.v6.sin6_addr) {
        memcpy(&address.v6.sin6_addr, bytes.ptr, bytes.len);
    } else if (bytes.len == sizeof address.v4.sin_addr) {
        address.v4.sin_family = AF_INET;
        memcpy(&address.v4.sin_addr, bytes.ptr, bytes.len);
    } else {
        return true; // an entry of any other length matches no address
    }
    AddressText ip = address_ip_text(&address);
    return VEC_PUSH(arena, &info->ips, str_copy(arena, str_from(ip.text)));
}

bool cert_describe(Arena *arena, X509 *cert, CertInfo *info) {
    Buf pem = buf_in(arena);
    pem_add_cert(&pem, cert);
    *info = (CertInfo){
        .pem = buf_str(&pem),
        .subject = name_text(arena, X509_get_subject_name(cert)),
        .issuer = name_text(arena, X509_get_issuer_name(cert)),
        .common_name = str_copy(arena, subject_part(cert, NID_commonName)),
        .fingerprint = fingerprint(arena, cert),
        .not_before = unix_seconds(X509_get0_notBefore(cert)),
        .not_after = unix_seconds(X509_get0_notAfter(cert)),
        .is_ca = X509_check_ca(cert) != 0,
        .made_by_usher = str_is(subject_part(cert, NID_organizationName), CERT_ORGANIZATION),
    };
    GENERAL_NAMES *names = X509_get_ext_d2i(cert, NID_subject_alt_name, NULL, NULL);
    bool whole = !pem.failed;
    for (int i = 0; whole && i < sk_GENERAL_NAME_num(names); i++)
        whole = add_name(arena, sk_GENERAL_NAME_value(names, i), info);
    GENERAL_NAMES_free(names);
    ERR_clear_error();
    return whole && !arena->exhausted;
}

bool cert_inspect(Arena *arena, Pem pem, CertInfoVec *out, Diag *diag) {
    CertStack *certs = NULL;
    if (!pem_read_certs(pem, &certs, diag))
        return false;
    bool whole = true;
    for (int i = 0; whole && i < sk_X509_num(certs); i++) {
        CertInfo info;
        whole = cert_describe(arena, sk_X509_value(certs, i), &info) && VEC_PUSH(arena, out, info);
    }
    pem_free_certs(certs);
    return whole || diag_no_memory(diag);
}

static bool dns_name_matches(Str pattern, Str name) {
    Str label, parent;
    if (str_eq_nocase(pattern, name))
        return true;
    return str_take_prefix(&pattern, STR("*.")) && str_cut(name, '.', &label, &parent) &&
           label.len > 0 && str_eq_nocase(pattern, parent);
}

bool cert_covers(const CertInfo *cert, Str name) {
    SocketAddress address;
    if (address_parse(name, 0, &address)) {
        AddressText ip = address_ip_text(&address);
        return str_vec_has(&cert->ips, str_from(ip.text));
    }
    str_take_suffix(&name, STR("."));
    for (size_t i = 0; i < cert->dns_names.len; i++)
        if (dns_name_matches(cert->dns_names.items[i], name))
            return true;
    return false;
}

bool cert_needs_renewal(const CertInfo *cert, int64_t now) {
    return now < cert->not_before ||
           now >= cert->not_after - (cert->not_after - cert->not_before) / 3;
}

bool cert_check_pair(Pem cert, Pem key, Diag *diag) {
    CertStack *certs = NULL;
    EVP_PKEY *private_key = NULL;
    if (!pem_read_pair(cert, key, &certs, &private_key, diag))
        return false;
    pem_free_certs(certs);
    EVP_PKEY_free(private_key);
    return true;
}

// Gives one of OpenSSL's X509_V_ codes. Without `now`, dates are ignored.
static int verify_stacks(CertStack *chain, CertStack *roots, const int64_t *now) {
    X509_STORE_CTX *context = X509_STORE_CTX_new();
    int result = X509_V_ERR_OUT_OF_MEM;
    if (context && X509_STORE_CTX_init(context, NULL, sk_X509_value(chain, 0), chain) &&
        X509_STORE_CTX_set_purpose(context, X509_PURPOSE_SSL_SERVER)) {
        X509_STORE_CTX_set0_trusted_stack(context, roots);
        X509_STORE_CTX_set_flags(context, X509_V_FLAG_PARTIAL_CHAIN);
        if (now)
            X509_STORE_CTX_set_time(context, 0, (time_t)*now);
        else
            X509_STORE_CTX_set_flags(context, X509_V_FLAG_NO_CHECK_TIME);
        bool verified = X509_verify_cert(context) == 1;
        result = verified ? X509_V_OK : X509_STORE_CTX_get_error(context);
        if (!verified && result == X509_V_OK)
            result = X509_V_ERR_UNSPECIFIED;
    }
    X509_STORE_CTX_free(context);
    ERR_clear_error();
    return result;
}

static bool verify(Pem chain, Pem roots, const int64_t *now, Diag *diag) {
    CertStack *certs = NULL, *anchors = NULL;
    if (!pem_read_certs(chain, &certs, diag) || !pem_read_certs(roots, &anchors, diag)) {
        pem_free_certs(certs);
        return false;
    }
    int result = verify_stacks(certs, anchors, now);
    pem_free_certs(certs);
    pem_free_certs(anchors);
    return result == X509_V_OK ||
           diag_fail(diag, NO_SPAN, "%.*s does not verify against %.*s: %s", STR_ARG(chain.name),
                     STR_ARG(roots.name), X509_verify_cert_error_string(result));
}

bool cert_verify(Pem chain, Pem roots, int64_t now, Diag *diag) {
    return verify(chain, roots, &now, diag);
}

bool cert_verify_signatures(Pem chain, Pem roots, Diag *diag) {
    return verify(chain, roots, NULL, diag);
}
