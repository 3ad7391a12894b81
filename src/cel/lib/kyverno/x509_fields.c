// The fields are laid out as Go writes its own types in JSON: numbers are doubles, bytes are
// base64, and an empty list is null.
#include "cel/lib/kyverno/x509_fields.h"

#include "base/base64.h"
#include "base/number.h"
#include "base/utf8.h"
#include "data/build.h"
#include "data/scalar/ip.h"
#include "data/scalar/uri.h"

#include <openssl/core_names.h>
#include <openssl/x509v3.h>

// Writing the modulus in decimal takes quadratic time.
#define MAX_KEY_BITS 16384
#define MAX_OID_TEXT 256
#define KEY_USAGE_BITS 9
#define GO_RSA_ALGORITHM 1

typedef struct {
    Arena *arena;
    const STACK_OF(X509_EXTENSION) * extensions;
    MapBuilder fields;
    Str problem; // empty unless some part could not be read
} Decoder;

static Value fail(Decoder *decoder, const char *part) {
    decoder->problem = str_format(decoder->arena, "x509: malformed %s", part);
    return NO_VALUE;
}

static void set(Decoder *decoder, const char *name, Value value) {
    map_set(&decoder->fields, name, value);
}

// ---- Plain values ----

static Value list_or_null(const ListBuilder *list) {
    return list->len ? list_finish(list) : value_null();
}

static Str bytes_of(const ASN1_STRING *string) {
    return (Str){(const char *)ASN1_STRING_get0_data(string), (size_t)ASN1_STRING_length(string)};
}

static Value base64_of(const Decoder *decoder, Str bytes) {
    return value_string(base64_text(decoder->arena, bytes));
}

// Takes over what an i2d function has written to *der, and its result.
static Value take_der(Decoder *decoder, unsigned char **der, int len) {
    Value text = len > 0 ? base64_of(decoder, (Str){(const char *)*der, (size_t)len})
                         : fail(decoder, "encoding");
    OPENSSL_free(*der);
    *der = NULL;
    return text;
}

static Value text_of(Decoder *decoder, const ASN1_STRING *string) {
    unsigned char *utf8 = NULL;
    int len = ASN1_STRING_to_UTF8(&utf8, string);
    if (len < 0)
        return fail(decoder, "string");
    Buf text = buf_in(decoder->arena);
    utf8_add_repaired(&text, (Str){(const char *)utf8, (size_t)len});
    OPENSSL_free(utf8);
    return value_string(buf_str(&text));
}

static Value oid_of(Decoder *decoder, const ASN1_OBJECT *oid) {
    char text[MAX_OID_TEXT];
    int len = OBJ_obj2txt(text, sizeof text, oid, 1);
    if (len <= 0 || len >= MAX_OID_TEXT)
        return fail(decoder, "object identifier");
    ListBuilder arcs = {.arena = decoder->arena};
    double number;
    for (Str rest = str_from(text), arc; str_next_part(&rest, '.', &arc);)
        if (number_parse_double(arc, &number))
            list_add(&arcs, value_double(number));
    return list_finish(&arcs);
}

static Value time_of(Decoder *decoder, const ASN1_TIME *time) {
    struct tm parts;
    if (!ASN1_TIME_to_tm(time, &parts))
        return fail(decoder, "time");
    return value_string(str_format(decoder->arena, "%04d-%02d-%02dT%02d:%02d:%02dZ",
                                   parts.tm_year + 1900, parts.tm_mon + 1, parts.tm_mday,
                                   parts.tm_hour, parts.tm_min, parts.tm_sec));
}

static Value address_of(Decoder *decoder, Str bytes) {
    if (bytes.len != 4 && bytes.len != 16)
        return fail(decoder, "IP address");
    IpAddress address = {.len = (uint8_t)bytes.len};
    memcpy(address.bytes, bytes.ptr, bytes.len);
    if (ip_is_mapped(&address))
        return address_of(decoder, str_skip(bytes, 12));
    Buf text = buf_in(decoder->arena);
    ip_write(&text, &address);
    return value_string(buf_str(&text));
}

// Go's number for an algorithm or a usage is its position in `nids`. Absent if it is not there.
static Value position_of(int nid, const int *nids, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (nid != NID_undef && nids[i] == nid)
            return value_double((double)i);
    return NO_VALUE;
}

// ---- Names ----

static Value name_parts(Decoder *decoder, const X509_NAME *name, int nid) {
    ListBuilder parts = {.arena = decoder->arena};
    for (int i = -1; (i = X509_NAME_get_index_by_NID(name, nid, i)) >= 0;)
        list_add(&parts, text_of(decoder, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(name, i))));
    return list_or_null(&parts);
}

static Value last_name_part(Decoder *decoder, const X509_NAME *name, int nid) {
    Value parts = name_parts(decoder, name, nid);
    return value_item_count(parts) ? parts.items[parts.len - 1] : value_cstr("");
}

static Value name_of(Decoder *decoder, const X509_NAME *name) {
    Arena *arena = decoder->arena;
    ListBuilder all = {.arena = arena};
    for (int i = 0; i < X509_NAME_entry_count(name); i++) {
        const X509_NAME_ENTRY *entry = X509_NAME_get_entry(name, i);
        list_add(&all,
                 MAP_OF(arena, FIELD("Type", oid_of(decoder, X509_NAME_ENTRY_get_object(entry))),
                        FIELD("Value", text_of(decoder, X509_NAME_ENTRY_get_data(entry)))));
    }
    return MAP_OF(
        arena, FIELD("Country", name_parts(decoder, name, NID_countryName)),
        FIELD("Organization", name_parts(decoder, name, NID_organizationName)),
        FIELD("OrganizationalUnit", name_parts(decoder, name, NID_organizationalUnitName)),
        FIELD("Locality", name_parts(decoder, name, NID_localityName)),
        FIELD("Province", name_parts(decoder, name, NID_stateOrProvinceName)),
        FIELD("StreetAddress", name_parts(decoder, name, NID_streetAddress)),
        FIELD("PostalCode", name_parts(decoder, name, NID_postalCode)),
        FIELD("SerialNumber", last_name_part(decoder, name, NID_serialNumber)),
        FIELD("CommonName", last_name_part(decoder, name, NID_commonName)),
        FIELD("Names", list_or_null(&all)), FIELD("ExtraNames", value_null()));
}

// A host, a mail address, a URI or an IP address, if `name` is of that `type`. Otherwise absent.
static Value general_name(Decoder *decoder, const GENERAL_NAME *name, int type) {
    if (name->type != type)
        return NO_VALUE;
    return type == GEN_IPADD ? address_of(decoder, bytes_of(name->d.iPAddress))
                             : text_of(decoder, name->d.ia5);
}

static Value general_names(Decoder *decoder, const GENERAL_NAMES *names, int type) {
    ListBuilder list = {.arena = decoder->arena};
    for (int i = 0; i < sk_GENERAL_NAME_num(names); i++)
        list_add(&list, general_name(decoder, sk_GENERAL_NAME_value(names, i), type));
    return list_or_null(&list);
}

// ---- Extensions ----

// NULL if there is no such extension. One that is damaged or repeated is also a problem.
static void *find_extension(Decoder *decoder, int nid, bool *is_critical) {
    int critical;
    void *extension = X509V3_get_d2i(decoder->extensions, nid, &critical, NULL);
    if (!extension && critical != -1)
        fail(decoder, OBJ_nid2sn(nid));
    if (is_critical)
        *is_critical = critical == 1;
    return extension;
}

static void add_extension_list(Decoder *decoder) {
    ListBuilder list = {.arena = decoder->arena};
    for (int i = 0; i < sk_X509_EXTENSION_num(decoder->extensions); i++) {
        X509_EXTENSION *one = sk_X509_EXTENSION_value(decoder->extensions, i);
        list_add(
            &list,
            MAP_OF(decoder->arena, FIELD("Id", oid_of(decoder, X509_EXTENSION_get_object(one))),
                   FIELD("Critical", value_bool(X509_EXTENSION_get_critical(one))),
                   FIELD("Value", base64_of(decoder, bytes_of(X509_EXTENSION_get_data(one))))));
    }
    set(decoder, "Extensions", list_or_null(&list));
    set(decoder, "ExtraExtensions", value_null());
}

static Value split_uris(Decoder *decoder, Value texts) {
    ListBuilder list = {.arena = decoder->arena};
    for (size_t i = 0; i < value_item_count(texts); i++) {
        Uri uri;
        Str error;
        if (!uri_parse(decoder->arena, value_str(texts.items[i]), &uri, &error))
            return fail(decoder, "URI");
        list_add(&list, MAP_OF(decoder->arena, FIELD("Scheme", value_string(uri.scheme)),
                               FIELD("Opaque", value_string(uri.opaque)),
                               FIELD("Host", value_string(uri.host)),
                               FIELD("Path", value_string(uri.path)),
                               FIELD("RawQuery", value_string(uri.query)),
                               FIELD("Fragment", value_string(uri.fragment))));
    }
    return list_or_null(&list);
}

static void add_alternative_names(Decoder *decoder, bool with_uris) {
    GENERAL_NAMES *names = find_extension(decoder, NID_subject_alt_name, NULL);
    set(decoder, "DNSNames", general_names(decoder, names, GEN_DNS));
    set(decoder, "EmailAddresses", general_names(decoder, names, GEN_EMAIL));
    set(decoder, "IPAddresses", general_names(decoder, names, GEN_IPADD));
    if (with_uris)
        set(decoder, "URIs", split_uris(decoder, general_names(decoder, names, GEN_URI)));
    GENERAL_NAMES_free(names);
}

static void add_usages(Decoder *decoder) {
    static const int purposes[] = {NID_anyExtendedKeyUsage, NID_server_auth,   NID_client_auth,
                                   NID_code_sign,           NID_email_protect, NID_ipsecEndSystem,
                                   NID_ipsecTunnel,         NID_ipsecUser,     NID_time_stamp,
                                   NID_OCSP_sign,           NID_ms_sgc,        NID_ns_sgc,
                                   NID_ms_code_com};
    ASN1_BIT_STRING *bits = find_extension(decoder, NID_key_usage, NULL);
    int usage = 0;
    for (int i = 0; bits && i < KEY_USAGE_BITS; i++)
        usage |= ASN1_BIT_STRING_get_bit(bits, i) << i;
    set(decoder, "KeyUsage", value_double(usage));
    ASN1_BIT_STRING_free(bits);

    EXTENDED_KEY_USAGE *oids = find_extension(decoder, NID_ext_key_usage, NULL);
    ListBuilder list = {.arena = decoder->arena};
    for (int i = 0; i < sk_ASN1_OBJECT_num(oids); i++)
        list_add(&list, position_of(OBJ_obj2nid(sk_ASN1_OBJECT_value(oids, i)), purposes,
                                    COUNT_OF(purposes)));
    set(decoder, "ExtKeyUsage", list_or_null(&list));
    EXTENDED_KEY_USAGE_free(oids);
}

static void add_basic_constraints(Decoder *decoder) {
    BASIC_CONSTRAINTS *basic = find_extension(decoder, NID_basic_constraints, NULL);
    long length = !basic ? 0 : basic->pathlen ? ASN1_INTEGER_get(basic->pathlen) : -1;
    set(decoder, "BasicConstraintsValid", value_bool(basic != NULL));
    set(decoder, "IsCA", value_bool(basic && basic->ca));
    set(decoder, "MaxPathLen", value_double((double)length));
    set(decoder, "MaxPathLenZero", value_bool(basic && length == 0));
    BASIC_CONSTRAINTS_free(basic);
}

static Value access_locations(Decoder *decoder, const AUTHORITY_INFO_ACCESS *all, int method) {
    ListBuilder list = {.arena = decoder->arena};
    for (int i = 0; i < sk_ACCESS_DESCRIPTION_num(all); i++) {
        const ACCESS_DESCRIPTION *access = sk_ACCESS_DESCRIPTION_value(all, i);
        if (OBJ_obj2nid(access->method) == method)
            list_add(&list, general_name(decoder, access->location, GEN_URI));
    }
    return list_or_null(&list);
}

static void add_authority(Decoder *decoder) {
    AUTHORITY_KEYID *key = find_extension(decoder, NID_authority_key_identifier, NULL);
    set(decoder, "AuthorityKeyId",
        key && key->keyid ? base64_of(decoder, bytes_of(key->keyid)) : value_null());
    AUTHORITY_KEYID_free(key);

    AUTHORITY_INFO_ACCESS *access = find_extension(decoder, NID_info_access, NULL);
    set(decoder, "OCSPServer", access_locations(decoder, access, NID_ad_OCSP));
    set(decoder, "IssuingCertificateURL", access_locations(decoder, access, NID_ad_ca_issuers));
    AUTHORITY_INFO_ACCESS_free(access);
}

// An address is followed by a mask of the same length.
static Value address_range(Decoder *decoder, Str bytes) {
    size_t half = bytes.len / 2;
    return MAP_OF(decoder->arena, FIELD("IP", address_of(decoder, str_slice(bytes, 0, half))),
                  FIELD("Mask", base64_of(decoder, str_skip(bytes, half))));
}

static Value subtrees(Decoder *decoder, const STACK_OF(GENERAL_SUBTREE) * trees, int type) {
    ListBuilder list = {.arena = decoder->arena};
    for (int i = 0; i < sk_GENERAL_SUBTREE_num(trees); i++) {
        const GENERAL_NAME *base = sk_GENERAL_SUBTREE_value(trees, i)->base;
        list_add(&list, type == GEN_IPADD && base->type == type
                            ? address_range(decoder, bytes_of(base->d.iPAddress))
                            : general_name(decoder, base, type));
    }
    return list_or_null(&list);
}

static void add_name_constraints(Decoder *decoder) {
    static const struct {
        const char *permitted, *excluded;
        int type;
    } kinds[] = {{"PermittedDNSDomains", "ExcludedDNSDomains", GEN_DNS},
                 {"PermittedIPRanges", "ExcludedIPRanges", GEN_IPADD},
                 {"PermittedEmailAddresses", "ExcludedEmailAddresses", GEN_EMAIL},
                 {"PermittedURIDomains", "ExcludedURIDomains", GEN_URI}};
    bool is_critical;
    NAME_CONSTRAINTS *found = find_extension(decoder, NID_name_constraints, &is_critical);
    NAME_CONSTRAINTS trees = found ? *found : (NAME_CONSTRAINTS){0};
    set(decoder, "PermittedDNSDomainsCritical", value_bool(is_critical));
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        set(decoder, kinds[i].permitted, subtrees(decoder, trees.permittedSubtrees, kinds[i].type));
        set(decoder, kinds[i].excluded, subtrees(decoder, trees.excludedSubtrees, kinds[i].type));
    }
    NAME_CONSTRAINTS_free(found);
}

static void add_revocation_lists(Decoder *decoder) {
    CRL_DIST_POINTS *points = find_extension(decoder, NID_crl_distribution_points, NULL);
    ListBuilder list = {.arena = decoder->arena};
    for (int i = 0; i < sk_DIST_POINT_num(points); i++) {
        const DIST_POINT_NAME *point = sk_DIST_POINT_value(points, i)->distpoint;
        if (point && point->type == 0)
            list_add_all(&list, general_names(decoder, point->name.fullname, GEN_URI));
    }
    set(decoder, "CRLDistributionPoints", list_or_null(&list));
    CRL_DIST_POINTS_free(points);
}

static void add_policies(Decoder *decoder) {
    CERTIFICATEPOLICIES *policies = find_extension(decoder, NID_certificate_policies, NULL);
    ListBuilder list = {.arena = decoder->arena};
    for (int i = 0; i < sk_POLICYINFO_num(policies); i++)
        list_add(&list, oid_of(decoder, sk_POLICYINFO_value(policies, i)->policyid));
    set(decoder, "PolicyIdentifiers", list_or_null(&list));
    CERTIFICATEPOLICIES_free(policies);
}

// ---- The whole ----

static Value rsa_key(Decoder *decoder, const EVP_PKEY *key) {
    if (!key || EVP_PKEY_get_base_id(key) != EVP_PKEY_RSA) {
        decoder->problem = STR("certificate should use rsa algorithm");
        return NO_VALUE;
    }
    BIGNUM *modulus = NULL;
    size_t exponent = 0;
    bool ok = EVP_PKEY_get_bits(key) <= MAX_KEY_BITS &&
              EVP_PKEY_get_size_t_param(key, OSSL_PKEY_PARAM_RSA_E, &exponent) &&
              EVP_PKEY_get_bn_param(key, OSSL_PKEY_PARAM_RSA_N, &modulus);
    char *decimal = ok ? BN_bn2dec(modulus) : NULL;
    Str digits = str_copy(decoder->arena, str_from(decimal));
    OPENSSL_free(decimal);
    BN_free(modulus);
    return digits.len ? MAP_OF(decoder->arena, FIELD("N", value_string(digits)),
                               FIELD("E", value_double((double)exponent)))
                      : fail(decoder, "or oversized RSA key");
}

// The fields that a certificate and a request both have.
static void add_common(Decoder *decoder, Str whole, const X509_NAME *subject,
                       const X509_PUBKEY *key, const ASN1_BIT_STRING *signature) {
    unsigned char *der = NULL;
    set(decoder, "Raw", base64_of(decoder, whole));
    set(decoder, "RawSubject", take_der(decoder, &der, i2d_X509_NAME(subject, &der)));
    set(decoder, "RawSubjectPublicKeyInfo", take_der(decoder, &der, i2d_X509_PUBKEY(key, &der)));
    set(decoder, "Signature", base64_of(decoder, bytes_of(signature)));
    set(decoder, "PublicKeyAlgorithm", value_double(GO_RSA_ALGORITHM));
    set(decoder, "PublicKey", rsa_key(decoder, X509_PUBKEY_get0(key)));
    add_extension_list(decoder);
}

static Value finish(const Decoder *decoder) {
    return decoder->problem.len ? cel_error_from(decoder->problem) : map_finish(&decoder->fields);
}

// Kyverno keeps the lowest 64 bits, as a signed number.
static Value serial_number(Decoder *decoder, const ASN1_INTEGER *serial) {
    if (ASN1_STRING_type(serial) == V_ASN1_NEG_INTEGER)
        return fail(decoder, "serial number");
    Str bytes = bytes_of(serial);
    uint64_t bits = 0;
    for (size_t i = 0; i < bytes.len; i++)
        bits = bits << 8 | (unsigned char)bytes.ptr[i];
    return value_double((double)(int64_t)bits);
}

Value x509_certificate_fields(Arena *arena, X509 *cert, Str der) {
    Decoder decoder = {arena, X509_get0_extensions(cert), {.arena = arena}};
    const X509_NAME *issuer = X509_get_issuer_name(cert);
    const ASN1_BIT_STRING *signature;
    unsigned char *part = NULL;
    X509_get0_signature(&signature, NULL, cert);
    add_common(&decoder, der, X509_get_subject_name(cert), X509_get_X509_PUBKEY(cert), signature);
    set(&decoder, "RawTBSCertificate", take_der(&decoder, &part, i2d_re_X509_tbs(cert, &part)));
    set(&decoder, "RawIssuer", take_der(&decoder, &part, i2d_X509_NAME(issuer, &part)));
    set(&decoder, "Issuer", name_of(&decoder, issuer));
    set(&decoder, "SerialNumber", serial_number(&decoder, X509_get0_serialNumber(cert)));
    set(&decoder, "NotBefore", time_of(&decoder, X509_get0_notBefore(cert)));
    set(&decoder, "NotAfter", time_of(&decoder, X509_get0_notAfter(cert)));
    add_alternative_names(&decoder, false);
    add_usages(&decoder);
    add_basic_constraints(&decoder);
    add_authority(&decoder);
    add_name_constraints(&decoder);
    add_revocation_lists(&decoder);
    add_policies(&decoder);
    return finish(&decoder);
}

Value x509_request_fields(Arena *arena, X509_REQ *request, Str der) {
    static const int algorithms[] = {NID_undef,
                                     NID_md2WithRSAEncryption,
                                     NID_md5WithRSAEncryption,
                                     NID_sha1WithRSAEncryption,
                                     NID_sha256WithRSAEncryption,
                                     NID_sha384WithRSAEncryption,
                                     NID_sha512WithRSAEncryption};
    STACK_OF(X509_EXTENSION) *extensions = X509_REQ_get_extensions(request);
    Decoder decoder = {arena, extensions, {.arena = arena}};
    // Damaged extensions must not pass for a request that asks for none.
    if (!extensions && X509_REQ_get_attr_by_NID(request, NID_ext_req, -1) >= 0)
        fail(&decoder, "extensions");
    const X509_NAME *subject = X509_REQ_get_subject_name(request);
    const ASN1_BIT_STRING *signature;
    unsigned char *part = NULL;
    X509_REQ_get0_signature(request, &signature, NULL);
    add_common(&decoder, der, subject, X509_REQ_get_X509_PUBKEY(request), signature);
    set(&decoder, "RawTBSCertificateRequest",
        take_der(&decoder, &part, i2d_re_X509_REQ_tbs(request, &part)));
    set(&decoder, "Version", value_double((double)X509_REQ_get_version(request)));
    set(&decoder, "SignatureAlgorithm",
        position_of(X509_REQ_get_signature_nid(request), algorithms, COUNT_OF(algorithms)));
    set(&decoder, "Subject", name_of(&decoder, subject));
    add_alternative_names(&decoder, true);
    sk_X509_EXTENSION_pop_free(extensions, X509_EXTENSION_free);
    return finish(&decoder);
}
