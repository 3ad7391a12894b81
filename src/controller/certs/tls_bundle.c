#include "controller/certs/tls_bundle.h"

#include "base/base64.h"
#include "data/build.h"

static Str decoded(Arena *arena, Value data, const char *key) {
    Buf bytes = buf_in(arena);
    return base64_decode(&bytes, value_str(value_field(data, key))) ? buf_str(&bytes) : STR("");
}

TlsBundle tls_bundle_read(Arena *arena, Value secret) {
    Value data = value_field(secret, "data");
    return (TlsBundle){.cert = decoded(arena, data, "tls.crt"),
                       .key = decoded(arena, data, "tls.key"),
                       .ca = decoded(arena, data, "ca.crt"),
                       .ca_key = decoded(arena, data, "ca.key")};
}

Value tls_bundle_secret_data(Arena *arena, TlsBundle bundle) {
    return MAP_OF(arena, FIELD("tls.crt", value_string(base64_text(arena, bundle.cert))),
                  FIELD("tls.key", value_string(base64_text(arena, bundle.key))),
                  FIELD("ca.crt", value_string(base64_text(arena, bundle.ca))),
                  FIELD("ca.key", value_string(base64_text(arena, bundle.ca_key))));
}

TlsBundle tls_bundle_copy(Arena *arena, TlsBundle bundle) {
    return (TlsBundle){.cert = str_copy(arena, bundle.cert),
                       .key = str_copy(arena, bundle.key),
                       .ca = str_copy(arena, bundle.ca),
                       .ca_key = str_copy(arena, bundle.ca_key)};
}

static Pem leaf_of(TlsBundle bundle) {
    return (Pem){STR("tls.crt"), bundle.cert};
}

static Pem roots_of(TlsBundle bundle) {
    return (Pem){STR("ca.crt"), bundle.ca};
}

static bool has_leaf_key(TlsBundle bundle, Diag *diag) {
    return cert_check_pair(leaf_of(bundle), (Pem){STR("tls.key"), bundle.key}, diag);
}

bool tls_bundle_has_ca_key(TlsBundle bundle) {
    return cert_check_pair(roots_of(bundle), (Pem){.text = bundle.ca_key}, &(Diag){0});
}

bool tls_bundle_is_intact(TlsBundle bundle) {
    return tls_bundle_has_ca_key(bundle) && has_leaf_key(bundle, &(Diag){0}) &&
           cert_verify_signatures(leaf_of(bundle), roots_of(bundle), &(Diag){0});
}

CertInfo tls_first_cert(Arena *arena, Str pem) {
    CertInfoVec certs = {0};
    return cert_inspect(arena, (Pem){.text = pem}, &certs, &(Diag){0}) ? certs.items[0]
                                                                       : (CertInfo){0};
}

bool tls_bundle_check(Arena *arena, TlsBundle bundle, Str host, int64_t now, Diag *diag) {
    if (bundle.ca.len == 0) {
        diag_set_fix(diag, "add the certificate of the CA that signed tls.crt");
        return diag_fail(diag, NO_SPAN, "it has no ca.crt");
    }
    if (!has_leaf_key(bundle, diag) || !cert_verify(leaf_of(bundle), roots_of(bundle), now, diag))
        return false;
    CertInfo leaf = tls_first_cert(arena, bundle.cert);
    return cert_covers(&leaf, host) ||
           diag_fail(diag, NO_SPAN, "tls.crt has no subjectAltName for %.*s", STR_ARG(host));
}
