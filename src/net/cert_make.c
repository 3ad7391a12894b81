#include "net/cert.h"

#include "net/address.h"

#include <openssl/x509v3.h>

#define MAX_DNS_NAME 253
#define MAX_DNS_LABEL 63

typedef struct {
    X509 *cert;
    EVP_PKEY *key;
} CertIdentity;

static bool is_dns_label(Str label) {
    for (size_t i = 0; i < label.len; i++) {
        char c = label.ptr[i];
        if (!char_is_alpha(c) && !char_is_digit(c) && c != '-' && c != '_')
            return false;
    }
    return label.len > 0 && label.len <= MAX_DNS_LABEL;
}

bool cert_check_name(Str name, Diag *diag) {
    SocketAddress address;
    if (address_parse(name, 0, &address))
        return true;
    Str rest = name;
    str_take_prefix(&rest, STR("*."));
    bool valid = rest.len > 0 && name.len <= MAX_DNS_NAME && !str_has_suffix(name, STR("."));
    for (Str label; valid && str_next_part(&rest, '.', &label);)
        valid = is_dns_label(label);
    if (valid)
        return true;
    diag_set_fix(diag, "give one name, with no scheme or port, such as 'usher.usher-system.svc'");
    return diag_fail(diag, NO_SPAN, "'%.*s' is neither a DNS name nor an IP address",
                     STR_ARG(name));
}

static bool set_random_serial(X509 *cert) {
    BIGNUM *serial = BN_new();
    bool done = serial && BN_rand(serial, 127, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) &&
                BN_to_ASN1_INTEGER(serial, X509_get_serialNumber(cert));
    BN_free(serial);
    return done;
}

static bool add_to_subject(X509 *cert, int nid, Str text) {
    return X509_NAME_add_entry_by_NID(X509_get_subject_name(cert), nid, MBSTRING_UTF8,
                                      (const unsigned char *)text.ptr, (int)text.len, -1, 0);
}

static bool add_extension(X509 *cert, X509 *issuer, int nid, const char *value) {
    X509V3_CTX context;
    X509V3_set_ctx(&context, issuer, cert, NULL, NULL, 0);
    X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, &context, nid, value);
    bool added = extension && X509_add_ext(cert, extension, -1);
    X509_EXTENSION_free(extension);
    return added;
}

// Fills in all that a CA and a leaf have in common. The caller frees *out, also after a failure.
static bool begin(CertIdentity *out, Str common_name, int64_t now, int64_t lifetime) {
    out->key = EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256");
    X509 *cert = out->cert = X509_new();
    return out->key && cert && X509_set_version(cert, X509_VERSION_3) && set_random_serial(cert) &&
           add_to_subject(cert, NID_organizationName, STR(CERT_ORGANIZATION)) &&
           add_to_subject(cert, NID_commonName, common_name) &&
           ASN1_TIME_set(X509_getm_notBefore(cert), (time_t)(now - CERT_BACKDATE_SECONDS)) &&
           ASN1_TIME_set(X509_getm_notAfter(cert), (time_t)(now + lifetime)) &&
           X509_set_pubkey(cert, out->key) &&
           add_extension(cert, cert, NID_subject_key_identifier, "hash");
}

// Signs `made` and writes it to *out if `ready` is set. Frees `made` either way.
static bool finish(Arena *arena, CertIdentity made, bool ready, CertIdentity issuer, CertPair *out,
                   Diag *diag) {
    bool done = ready && X509_set_issuer_name(made.cert, X509_get_subject_name(issuer.cert)) &&
                X509_sign(made.cert, issuer.key, EVP_sha256()) > 0;
    Buf cert = buf_in(arena), key = buf_in(arena);
    if (done) {
        pem_add_cert(&cert, made.cert);
        pem_add_key(&key, made.key);
    }
    X509_free(made.cert);
    EVP_PKEY_free(made.key);
    if (!done)
        return diag_fail(diag, NO_SPAN, "cannot make a certificate: %s", openssl_reason());
    *out = (CertPair){buf_str(&cert), buf_str(&key)};
    return (!cert.failed && !key.failed) || diag_no_memory(diag);
}

bool cert_make_ca(Arena *arena, int64_t now, int64_t lifetime, CertPair *out, Diag *diag) {
    CertIdentity ca = {0};
    // The time in the CA's name distinguishes the old CA from the new while a bundle holds both.
    Str name = str_format(arena, "usher CA %lld", (long long)now);
    bool ready =
        begin(&ca, name, now, lifetime) &&
        add_extension(ca.cert, ca.cert, NID_basic_constraints, "critical,CA:TRUE,pathlen:0") &&
        add_extension(ca.cert, ca.cert, NID_key_usage, "critical,keyCertSign");
    return finish(arena, ca, ready, ca, out, diag);
}

// The names have been checked, so none holds a comma.
static const char *alternative_names(Arena *arena, const StrVec *names) {
    Buf text = buf_in(arena);
    for (size_t i = 0; i < names->len; i++) {
        SocketAddress address;
        buf_add_cstr(&text, i > 0 ? "," : "");
        if (address_parse(names->items[i], 0, &address)) {
            AddressText ip = address_ip_text(&address);
            buf_printf(&text, "IP:%s", ip.text);
        } else {
            buf_printf(&text, "DNS:%.*s", STR_ARG(names->items[i]));
        }
    }
    return buf_cstr(&text);
}

static bool limit_expiry_to_issuer(X509 *cert, const X509 *issuer) {
    const ASN1_TIME *end = X509_get0_notAfter(issuer);
    return ASN1_TIME_compare(X509_get0_notAfter(cert), end) <= 0 || X509_set1_notAfter(cert, end);
}

bool cert_issue(Arena *arena, CertPair ca, const StrVec *names, int64_t now, int64_t lifetime,
                CertPair *out, Diag *diag) {
    if (names->len == 0)
        return diag_fail(diag, NO_SPAN, "a certificate needs at least one name");
    for (size_t i = 0; i < names->len; i++)
        if (!cert_check_name(names->items[i], diag))
            return false;
    CertStack *chain = NULL;
    CertIdentity issuer = {0}, leaf = {0};
    if (!pem_read_pair((Pem){STR("the CA"), ca.cert}, (Pem){STR("the CA's key"), ca.key}, &chain,
                       &issuer.key, diag))
        return false;
    X509 *by = issuer.cert = sk_X509_value(chain, 0);
    bool ready =
        begin(&leaf, STR("usher"), now, lifetime) && limit_expiry_to_issuer(leaf.cert, by) &&
        add_extension(leaf.cert, by, NID_basic_constraints, "critical,CA:FALSE") &&
        add_extension(leaf.cert, by, NID_key_usage, "critical,digitalSignature") &&
        add_extension(leaf.cert, by, NID_ext_key_usage, "serverAuth") &&
        add_extension(leaf.cert, by, NID_authority_key_identifier, "keyid,issuer") &&
        add_extension(leaf.cert, by, NID_subject_alt_name, alternative_names(arena, names));
    bool issued = finish(arena, leaf, ready, issuer, out, diag);
    pem_free_certs(chain);
    EVP_PKEY_free(issuer.key);
    return issued;
}
