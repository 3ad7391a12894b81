#include "controller/certs/ca_bundle.h"

#include "net/cert.h"

#include <stdlib.h>

static CertInfoVec certs_in(Arena *arena, Str pem) {
    CertInfoVec certs = {0};
    return cert_inspect(arena, (Pem){.text = pem}, &certs, &(Diag){0}) ? certs : (CertInfoVec){0};
}

static const PublishedCa *find_ca(const CaBundle *bundle, const CertInfo *cert) {
    for (size_t i = 0; i < bundle->cas.len; i++)
        if (str_eq(bundle->cas.items[i].fingerprint, cert->fingerprint))
            return &bundle->cas.items[i];
    return NULL;
}

bool ca_bundle_verifies(Arena *arena, const CaBundle *bundle, Str chain, int64_t since) {
    CertInfoVec certs = certs_in(arena, bundle->pem);
    Buf roots = buf_in(arena);
    for (size_t i = 0; i < certs.len; i++) {
        const PublishedCa *known = find_ca(bundle, &certs.items[i]);
        if ((known && known->since ? known->since : INT64_MAX) <= since)
            buf_add(&roots, certs.items[i].pem);
    }
    return cert_verify_signatures((Pem){.text = chain}, (Pem){.text = buf_str(&roots)}, &(Diag){0});
}

// A stored time is kept even if it lies in the future. Otherwise two replicas whose clocks differ
// would keep overwriting each other's times.
static void add_ca(Arena *arena, CaBundle *next, const CertInfo *cert, const PublishedCa *known,
                   int64_t now, int64_t retired_at) {
    (void)VEC_PUSH(arena, &next->cas,
                   (PublishedCa){.fingerprint = cert->fingerprint,
                                 .since = known && known->since ? known->since : now,
                                 .retired_at = retired_at,
                                 .pem = cert->pem});
}

static int compare_fingerprints(const void *a, const void *b) {
    return str_compare(((const PublishedCa *)a)->fingerprint,
                       ((const PublishedCa *)b)->fingerprint);
}

CaBundle ca_bundle_next(Arena *arena, const CaBundle *old, Str required, int64_t now,
                        int64_t overlap, int64_t *wake_at) {
    CaBundle next = {0};
    CertInfoVec certs = certs_in(arena, required);
    for (size_t i = 0; i < certs.len; i++)
        if (!find_ca(&next, &certs.items[i]))
            add_ca(arena, &next, &certs.items[i], find_ca(old, &certs.items[i]), now, 0);
    certs = certs_in(arena, old->pem);
    for (size_t i = 0; i < certs.len; i++) {
        // A CA that usher never published was added by another writer, and gets no overlap.
        const PublishedCa *known = find_ca(old, &certs.items[i]);
        if (!known || find_ca(&next, &certs.items[i]))
            continue;
        int64_t retired_at = known->retired_at ? known->retired_at : now;
        if (retired_at <= now - overlap)
            continue;
        add_ca(arena, &next, &certs.items[i], known, now, retired_at);
        if (retired_at < *wake_at - overlap)
            *wake_at = retired_at + overlap;
    }
    if (next.cas.len > 0)
        qsort(next.cas.items, next.cas.len, sizeof(PublishedCa), compare_fingerprints);
    Buf pem = buf_in(arena);
    for (size_t i = 0; i < next.cas.len; i++)
        buf_add(&pem, next.cas.items[i].pem);
    next.pem = buf_str(&pem);
    return next;
}
