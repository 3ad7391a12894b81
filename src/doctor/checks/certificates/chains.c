#include "doctor/checks/certificates/chains.h"

#include "data/scalar/time_text.h"

static const DoctorChain *stored_chain(const DoctorWebhook *hook) {
    const DoctorBackend *backend = hook->backend;
    const DoctorChain *best = NULL;
    for (size_t i = 0; backend && i < backend->stored_chains.len; i++) {
        const DoctorChain *chain = &backend->stored_chains.items[i];
        if (cert_covers(chain->certs.items, hook->host) &&
            (!best || chain->certs.items->not_after > best->certs.items->not_after))
            best = chain;
    }
    return best || !backend || backend->stored_chains.len != 1 ? best
                                                               : backend->stored_chains.items;
}

static void add_served(Arena *arena, DoctorChains *trust, const DoctorChain *chain,
                       const DoctorEndpoint *endpoint) {
    if (chain->fetch.state == KUBE_FETCH_OK &&
        VEC_PUSH(arena, &trust->served, ((DoctorServedChain){chain, endpoint})))
        (void)VEC_PUSH(arena, &trust->judged, ((DoctorServedChain){chain, endpoint}));
}

// Go passes over a block that it cannot parse, so one good certificate is enough.
static DoctorChain read_bundle(Arena *arena, Str text) {
    const Str end_mark = STR("-----END CERTIFICATE-----");
    Buf good = buf_in(arena);
    for (size_t end; (end = str_find(text, end_mark)) != STR_NPOS;) {
        end += end_mark.len;
        buf_add(&good, doctor_read_chain(arena, STR("caBundle"), str_slice(text, 0, end)).pem);
        text = str_skip(text, end);
    }
    return doctor_read_chain(arena, STR("caBundle"), buf_str(&good));
}

DoctorChains chains_of(Arena *arena, const DoctorWebhook *hook) {
    DoctorChains trust = {read_bundle(arena, hook->ca_bundle), .stored = stored_chain(hook)};
    add_served(arena, &trust, &hook->handshake.chain, NULL);
    for (size_t i = 0; hook->backend && i < backend_probed_count(hook->backend); i++) {
        const DoctorEndpoint *endpoint = &hook->backend->endpoints.items[i];
        // This machine may have a network of its own with the same addresses as the pods.
        if (proxy_was_answered(&endpoint->knock) || !kube_fetch_answered(endpoint->knock.fetch))
            add_served(arena, &trust, &endpoint->handshake.chain, endpoint);
    }
    if (!trust.judged.len && trust.stored && cert_covers(trust.stored->certs.items, hook->host))
        (void)VEC_PUSH(arena, &trust.judged, ((DoctorServedChain){trust.stored}));
    return trust;
}

Str chains_why_unknown(const DoctorEvidence *evidence, const DoctorWebhook *hook) {
    const DoctorBackend *backend = hook->backend;
    const DoctorEndpoint *first = observation_endpoint(hook, &(DoctorObservation){0});
    Str dialled = (first ? &first->handshake : &hook->handshake)->chain.fetch.reason;
    if (backend && evidence->options.read_secrets && backend->secrets.reason.len)
        return backend->secrets.reason;
    if (dialled.len)
        return dialled;
    if (!backend || evidence->options.read_secrets)
        return STR("seeing the served certificate needs --dial");
    return STR("seeing the served certificate needs --dial or --read-secrets");
}

void chains_require(DoctorReport *report, const DoctorWebhook *hook, const DoctorChains *trust) {
    if (!trust->judged.len && !calls_get_past(hook, SYMPTOM_BIT(SYMPTOM_UNFIT_CERTIFICATE)))
        doctor_unchecked(report, hook,
                         doctor_why_no_success(report->arena, report->evidence, hook));
}

bool chains_secret_is_newer(const DoctorChains *trust, const DoctorChain *served) {
    if (!trust->stored)
        return false;
    const CertInfo *stored = trust->stored->certs.items, *shown = served->certs.items;
    return !str_eq(stored->fingerprint, shown->fingerprint) &&
           stored->not_before >= shown->not_before && stored->not_after > shown->not_after;
}

Str chains_format_date(Arena *arena, int64_t seconds) {
    Buf text = buf_in(arena);
    time_text_add_rfc3339(&text, seconds, 0, 0);
    return buf_str(&text);
}
