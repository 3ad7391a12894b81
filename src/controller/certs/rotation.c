#include "controller/certs/rotation.h"

// Times are rounded to whole seconds, so waiting for 2 makes sure that 1 has passed.
#define MIN_PROPAGATION_SECONDS 2
#define MAX_PROPAGATION_SECONDS 10

typedef struct {
    Arena *arena;
    const CertOptions *options;
    int64_t now;
    Diag *diag;
} Issuer;

int64_t rotation_propagation_time(const CertOptions *options) {
    int64_t third = options->overlap / 3;
    return third < MIN_PROPAGATION_SECONDS   ? MIN_PROPAGATION_SECONDS
           : third > MAX_PROPAGATION_SECONDS ? MAX_PROPAGATION_SECONDS
                                             : third;
}

bool rotation_needs_repair(TlsBundle stored, TlsBundle last_good) {
    return !tls_bundle_is_intact(stored) && tls_bundle_is_intact(last_good);
}

// A certificate is replaced after two thirds of its life. It is replaced at once if the configured
// lifetime is now less than half of the lifetime that it was issued with.
static int64_t renewal_time(const CertInfo *cert, int64_t lifetime, int64_t now) {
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

// Has the first CA sign a new certificate, and drops any other CA. The certificate keeps the names
// of the old one. Otherwise replicas with different host names would keep replacing each other's.
static bool issue_leaf(const Issuer *issuer, TlsBundle *bundle) {
    Arena *arena = issuer->arena;
    CertInfo old = tls_first_cert(arena, bundle->cert), ca = tls_first_cert(arena, bundle->ca);
    StrVec names = {0};
    if (!VEC_PUSH(arena, &names, issuer->options->host) ||
        !add_names(arena, &old.dns_names, &names) || !add_names(arena, &old.ips, &names))
        return diag_no_memory(issuer->diag);
    CertPair leaf;
    if (!cert_issue(arena, (CertPair){ca.pem, bundle->ca_key}, &names, issuer->now,
                    issuer->options->leaf_lifetime, &leaf, issuer->diag))
        return false;
    *bundle =
        (TlsBundle){.cert = leaf.cert, .key = leaf.key, .ca = ca.pem, .ca_key = bundle->ca_key};
    return true;
}

static bool add_ca(const Issuer *issuer, bool keeps_leaf, TlsBundle *bundle) {
    CertPair ca;
    if (!cert_make_ca(issuer->arena, issuer->now, issuer->options->ca_lifetime, &ca, issuer->diag))
        return false;
    bundle->ca = str_concat(issuer->arena, ca.cert, bundle->ca);
    bundle->ca_key = ca.key;
    return keeps_leaf || issue_leaf(issuer, bundle);
}

static bool advance(const Issuer *issuer, const RotationInput *input, RotationStep *step) {
    const CertOptions *options = issuer->options;
    TlsBundle *bundle = &step->bundle;
    int64_t now = issuer->now;
    CertInfo ca = tls_first_cert(issuer->arena, bundle->ca);
    CertInfo leaf = tls_first_cert(issuer->arena, bundle->cert);
    bool can_sign =
        tls_bundle_has_ca_key(*bundle) && ca.is_ca && ca.not_before <= now && now < ca.not_after;
    bool is_usable = tls_bundle_check(issuer->arena, *bundle, options->host, now, &(Diag){0});
    bool is_rotating = is_usable && !cert_verify_signatures((Pem){.text = bundle->cert},
                                                            (Pem){.text = ca.pem}, &(Diag){0});
    int64_t ca_due = renewal_time(&ca, options->ca_lifetime, now);

    if (!can_sign || input->wants_new_ca || now >= ca_due) {
        // The old CA's key is about to be dropped. Before that, it signs one more certificate,
        // which lasts until the rotation is complete.
        bool signs_once_more = can_sign && !is_rotating;
        bool keeps_leaf = is_usable || signs_once_more;
        step->change = keeps_leaf ? "added a new CA" : "made a CA and a certificate";
        return (!signs_once_more || issue_leaf(issuer, bundle)) &&
               add_ca(issuer, keeps_leaf, bundle);
    }
    if (is_rotating) {
        TlsBundle switched = *bundle;
        if (!issue_leaf(issuer, &switched))
            return false;
        if (configurations_trust(issuer->arena, input->configurations, switched.cert,
                                 now - rotation_propagation_time(options))) {
            *bundle = switched;
            step->change = "switched to the new CA";
        }
        return true;
    }
    int64_t leaf_due = renewal_time(&leaf, options->leaf_lifetime, now);
    if (!is_usable || now >= leaf_due) {
        step->change = "renewed the certificate";
        return issue_leaf(issuer, bundle);
    }
    step->wake_at = leaf_due < ca_due ? leaf_due : ca_due;
    return true;
}

bool rotation_next(Arena *arena, const CertOptions *options, const RotationInput *input,
                   RotationStep *out, Diag *diag) {
    *out =
        (RotationStep){input->stored, .wake_at = input->now + rotation_propagation_time(options)};
    if (rotation_needs_repair(input->stored, input->last_good)) {
        out->bundle = input->last_good;
        out->change = "put back the certificates";
        out->is_repair = true;
    }
    Issuer issuer = {.arena = arena, .options = options, .now = input->now, .diag = diag};
    return advance(&issuer, input, out) && (!arena->exhausted || diag_no_memory(diag));
}
