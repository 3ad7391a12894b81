#include "controller/certs/rotation.h"

#include "base/base64.h"
#include "data/build.h"
#include "net/cert.h"

#define SHORTEST_SETTLING 2 // times are whole seconds, so this is at least one
#define LONGEST_SETTLING 10

int64_t secret_settling_time(const CertOptions *rules) {
    int64_t third = rules->overlap / 3;
    return third < SHORTEST_SETTLING  ? SHORTEST_SETTLING
           : third > LONGEST_SETTLING ? LONGEST_SETTLING
                                      : third;
}

// ---- Material ----

static Str decoded(Arena *arena, Value data, const char *key) {
    Buf bytes = buf_in(arena);
    return base64_decode(&bytes, value_str(value_field(data, key))) ? buf_str(&bytes) : STR("");
}

static Value encoded(Arena *arena, Str bytes) {
    Buf text = buf_in(arena);
    base64_encode(&text, bytes);
    return value_string(buf_str(&text));
}

TlsBundle tls_bundle_read(Arena *arena, Value secret) {
    Value data = value_field(secret, "data");
    return (TlsBundle){decoded(arena, data, "tls.crt"), decoded(arena, data, "tls.key"),
                       decoded(arena, data, "ca.crt"), decoded(arena, data, "ca.key")};
}

TlsBundle tls_bundle_copy(Arena *arena, TlsBundle material) {
    return (TlsBundle){str_copy(arena, material.cert), str_copy(arena, material.key),
                       str_copy(arena, material.ca), str_copy(arena, material.ca_key)};
}

Value tls_bundle_secret_data(Arena *arena, TlsBundle material) {
    return MAP_OF(arena, FIELD("tls.crt", encoded(arena, material.cert)),
                  FIELD("tls.key", encoded(arena, material.key)),
                  FIELD("ca.crt", encoded(arena, material.ca)),
                  FIELD("ca.key", encoded(arena, material.ca_key)));
}

static Pem leaf_of(TlsBundle material) {
    return (Pem){STR("tls.crt"), material.cert};
}

static Pem roots_of(TlsBundle material) {
    return (Pem){STR("ca.crt"), material.ca};
}

static bool has_leaf_key(TlsBundle material, Diag *diag) {
    return cert_check_pair(leaf_of(material), (Pem){STR("tls.key"), material.key}, diag);
}

static bool has_ca_key(TlsBundle material) {
    return cert_check_pair(roots_of(material), (Pem){.text = material.ca_key}, &(Diag){0});
}

// All zero if there is none.
static CertInfo first_in(Arena *arena, Str pem) {
    CertInfoVec certs = {0};
    return cert_inspect(arena, (Pem){.text = pem}, &certs, &(Diag){0}) ? certs.items[0]
                                                                       : (CertInfo){0};
}

bool tls_bundle_check(Arena *arena, TlsBundle material, Str host, int64_t now, Diag *diag) {
    if (material.ca.len == 0) {
        diag_set_fix(diag, "add the certificate of the CA that signed tls.crt");
        return diag_fail(diag, NO_SPAN, "it has no ca.crt");
    }
    if (!has_leaf_key(material, diag) ||
        !cert_verify(leaf_of(material), roots_of(material), now, diag))
        return false;
    CertInfo leaf = first_in(arena, material.cert);
    return cert_covers(&leaf, host) ||
           diag_fail(diag, NO_SPAN, "tls.crt has no subjectAltName for %.*s", STR_ARG(host));
}

// Whatever its dates.
static bool is_intact(TlsBundle material) {
    return has_ca_key(material) && has_leaf_key(material, &(Diag){0}) &&
           cert_verify_signatures(leaf_of(material), roots_of(material), &(Diag){0});
}

// ---- The next step ----

typedef struct {
    Arena *arena;
    const CertOptions *rules;
    int64_t now;
    Diag *diag;
} Issuer;

// After two thirds of its life; or at once, if the lifetime has been set far shorter since.
static int64_t due_at(const CertInfo *cert, int64_t lifetime, int64_t now) {
    int64_t life = cert->not_after - cert->not_before - CERT_BACKDATE_SECONDS;
    bool is_too_long = life > 2 * lifetime;
    return is_too_long || life <= 0 ? now : cert->not_after - (life + 2) / 3;
}

static bool add_names(Arena *arena, const StrVec *names, StrVec *out) {
    for (size_t i = 0; i < names->len; i++)
        if (cert_check_name(names->items[i], &(Diag){0}) && !str_vec_has(out, names->items[i]) &&
            !VEC_PUSH(arena, out, names->items[i]))
            return false;
    return true;
}

// The old names stay, so that replicas which are known by different ones do not take turns.
static bool issue(const Issuer *issuer, TlsBundle *material) {
    Arena *arena = issuer->arena;
    CertInfo old = first_in(arena, material->cert), ca = first_in(arena, material->ca);
    StrVec names = {0};
    if (!VEC_PUSH(arena, &names, issuer->rules->host) ||
        !add_names(arena, &old.dns_names, &names) || !add_names(arena, &old.ips, &names))
        return diag_no_memory(issuer->diag);
    CertPair leaf;
    if (!cert_issue(arena, (CertPair){ca.pem, material->ca_key}, &names, issuer->now,
                    issuer->rules->leaf_lifetime, &leaf, issuer->diag))
        return false;
    *material = (TlsBundle){leaf.cert, leaf.key, ca.pem, material->ca_key};
    return true;
}

static bool add_ca(const Issuer *issuer, bool keeps_leaf, TlsBundle *material) {
    CertPair ca;
    if (!cert_make_ca(issuer->arena, issuer->now, issuer->rules->ca_lifetime, &ca, issuer->diag))
        return false;
    material->ca = str_concat(issuer->arena, ca.cert, material->ca);
    material->ca_key = ca.key;
    return keeps_leaf || issue(issuer, material);
}

static bool advance(const Issuer *issuer, const SecretState *state, SecretStep *step) {
    const CertOptions *rules = issuer->rules;
    TlsBundle *material = &step->material;
    int64_t now = issuer->now;
    CertInfo ca = first_in(issuer->arena, material->ca);
    CertInfo leaf = first_in(issuer->arena, material->cert);
    bool can_sign = has_ca_key(*material) && ca.is_ca && ca.not_before <= now && now < ca.not_after;
    bool serves = tls_bundle_check(issuer->arena, *material, rules->host, now, &(Diag){0});
    bool is_rotating =
        serves && !cert_verify_signatures(leaf_of(*material), (Pem){.text = ca.pem}, &(Diag){0});

    if (!can_sign || state->wants_rotation || now >= due_at(&ca, rules->ca_lifetime, now)) {
        // The old CA's key is about to go, so it signs a last leaf to see the rotation through.
        bool signs_last = can_sign && !is_rotating;
        step->change = serves || signs_last ? "added a new CA" : "made a CA and a certificate";
        return (!signs_last || issue(issuer, material)) &&
               add_ca(issuer, serves || signs_last, material);
    }
    if (is_rotating) {
        TlsBundle switched = *material;
        if (!issue(issuer, &switched))
            return false;
        if (trust_accepts(issuer->arena, state->trust, switched.cert,
                          now - secret_settling_time(rules))) {
            *material = switched;
            step->change = "switched to the new CA";
        }
        return true;
    }
    int64_t leaf_due = due_at(&leaf, rules->leaf_lifetime, now);
    if (!serves || now >= leaf_due) {
        step->change = "renewed the certificate";
        return issue(issuer, material);
    }
    int64_t ca_due = due_at(&ca, rules->ca_lifetime, now);
    step->wake_at = leaf_due < ca_due ? leaf_due : ca_due;
    return true;
}

bool secret_next(Arena *arena, const CertOptions *rules, const SecretState *state, SecretStep *out,
                 Diag *diag) {
    *out = (SecretStep){state->stored, .wake_at = state->now + secret_settling_time(rules)};
    if (!is_intact(state->stored) && is_intact(state->held)) {
        out->material = state->held;
        out->change = "put back the certificates";
        out->is_repair = true;
    }
    Issuer issuer = {arena, rules, state->now, diag};
    return advance(&issuer, state, out) && (!arena->exhausted || diag_no_memory(diag));
}
