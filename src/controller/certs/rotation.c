#include "controller/certs/rotation.h"

#define SHORTEST_SETTLING 2 // times are whole seconds, so this is at least one
#define LONGEST_SETTLING 10

int64_t secret_settling_time(const CertOptions *rules) {
    int64_t third = rules->overlap / 3;
    return third < SHORTEST_SETTLING  ? SHORTEST_SETTLING
           : third > LONGEST_SETTLING ? LONGEST_SETTLING
                                      : third;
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
    CertInfo old = tls_first_cert(arena, material->cert), ca = tls_first_cert(arena, material->ca);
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
    CertInfo ca = tls_first_cert(issuer->arena, material->ca);
    CertInfo leaf = tls_first_cert(issuer->arena, material->cert);
    bool can_sign =
        tls_bundle_has_ca_key(*material) && ca.is_ca && ca.not_before <= now && now < ca.not_after;
    bool serves = tls_bundle_check(issuer->arena, *material, rules->host, now, &(Diag){0});
    bool is_rotating = serves && !cert_verify_signatures((Pem){.text = material->cert},
                                                         (Pem){.text = ca.pem}, &(Diag){0});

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
    if (!tls_bundle_is_intact(state->stored) && tls_bundle_is_intact(state->held)) {
        out->material = state->held;
        out->change = "put back the certificates";
        out->is_repair = true;
    }
    Issuer issuer = {arena, rules, state->now, diag};
    return advance(&issuer, state, out) && (!arena->exhausted || diag_no_memory(diag));
}
