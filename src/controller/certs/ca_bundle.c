#include "controller/certs/ca_bundle.h"

#include "base/base64.h"
#include "net/cert.h"
#include "source/value_set.h"

static CertInfoVec certs_in(Arena *arena, Str pem) {
    CertInfoVec certs = {0};
    return cert_inspect(arena, (Pem){.text = pem}, &certs, &(Diag){0}) ? certs : (CertInfoVec){0};
}

static int64_t stamp(Value authority, const char *name, int64_t otherwise) {
    Value at = value_field(authority, name);
    return at.kind == VALUE_INT ? at.integer : otherwise;
}

Published trust_read(Arena *arena, Value configuration, const Record *record) {
    Value entries = record_own_entries(arena, configuration);
    Buf bundle = buf_in(arena);
    bool is_text =
        base64_decode(&bundle, value_text(value_at(entries, 0), "clientConfig.caBundle"));
    return (Published){value_item_count(entries) > 0, is_text ? buf_str(&bundle) : STR(""),
                       record->authorities};
}

static bool accepts(Arena *arena, const Published *published, Str chain, int64_t since) {
    CertInfoVec certs = certs_in(arena, published->bundle);
    Buf roots = buf_in(arena);
    for (size_t i = 0; i < certs.len; i++) {
        Value authority = value_get(published->authorities, certs.items[i].fingerprint);
        if (stamp(authority, "since", INT64_MAX) <= since)
            buf_add(&roots, certs.items[i].pem);
    }
    return cert_verify_signatures((Pem){.text = chain}, (Pem){.text = buf_str(&roots)}, &(Diag){0});
}

bool trust_accepts(Arena *arena, const Trust *trust, Str chain, int64_t since) {
    for (size_t i = 0; i < COUNT_OF(trust->each); i++)
        if (trust->each[i].has_entries && !accepts(arena, &trust->each[i], chain, since))
            return false;
    return true;
}

// A stamp from a clock that is ahead is kept, or two replicas would each put back their own.
static Value authority_of(Arena *arena, const CertInfo *cert, Value old, int64_t now,
                          Value retired) {
    Value stamps = MAP_OF(arena, FIELD("since", value_int(stamp(old, "since", now))),
                          FIELD("retired", retired));
    return LIST_OF(arena, value_string(cert->fingerprint), value_string(cert->pem), stamps);
}

Published trust_next(Arena *arena, const Published *old, Str needed, int64_t now, int64_t overlap,
                     int64_t *wake_at) {
    MapBuilder all = {.arena = arena};
    CertInfoVec certs = certs_in(arena, needed);
    for (size_t i = 0; i < certs.len; i++) {
        const CertInfo *cert = &certs.items[i];
        Value known = value_get(old->authorities, cert->fingerprint);
        map_put(&all, value_string(cert->fingerprint),
                authority_of(arena, cert, known, now, NO_VALUE));
    }
    // One that usher never published was put there by somebody else, and goes at once.
    certs = certs_in(arena, old->bundle);
    for (size_t i = 0; i < certs.len; i++) {
        const CertInfo *cert = &certs.items[i];
        Value known = value_get(old->authorities, cert->fingerprint);
        int64_t retired = stamp(known, "retired", now);
        if (!value_exists(known) || value_exists(map_find(&all, value_string(cert->fingerprint))) ||
            retired <= now - overlap)
            continue;
        map_put(&all, value_string(cert->fingerprint),
                authority_of(arena, cert, known, now, value_int(retired)));
        if (retired < *wake_at - overlap)
            *wake_at = retired + overlap;
    }
    Value ordered = values_by_key(arena, map_finish(&all));
    MapBuilder authorities = {.arena = arena};
    Buf bundle = buf_in(arena);
    for (size_t i = 0; i < value_item_count(ordered); i++) {
        map_put(&authorities, value_at(ordered.items[i], 0), value_at(ordered.items[i], 2));
        buf_add(&bundle, value_str(value_at(ordered.items[i], 1)));
    }
    return (Published){old->has_entries, buf_str(&bundle), map_finish(&authorities)};
}
