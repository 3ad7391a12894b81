#include "doctor/checks/trust.h"

#include "data/scalar/time_text.h"

static const Chain *stored_chain(const Hook *hook) {
    const Backend *backend = hook->backend;
    const Chain *best = NULL;
    for (size_t i = 0; backend && i < backend->stored_chains.len; i++) {
        const Chain *chain = &backend->stored_chains.items[i];
        if (cert_covers(chain->certs.items, hook->host) &&
            (!best || chain->certs.items->not_after > best->certs.items->not_after))
            best = chain;
    }
    return best || !backend || backend->stored_chains.len != 1 ? best
                                                               : backend->stored_chains.items;
}

static void add_served(Arena *arena, Trust *trust, const Chain *chain, const Endpoint *endpoint) {
    if (chain->had.state == HAD_YES && VEC_PUSH(arena, &trust->served, ((Shown){chain, endpoint})))
        (void)VEC_PUSH(arena, &trust->judged, ((Shown){chain, endpoint}));
}

// Go passes over a block that it cannot parse, so one good certificate is enough.
static Chain read_bundle(Arena *arena, Str text) {
    const Str end_mark = STR("-----END CERTIFICATE-----");
    Buf good = buf_in(arena);
    for (size_t end; (end = str_find(text, end_mark)) != STR_NPOS;) {
        end += end_mark.len;
        buf_add(&good, chain_read(arena, STR("caBundle"), str_slice(text, 0, end)).pem);
        text = str_skip(text, end);
    }
    return chain_read(arena, STR("caBundle"), buf_str(&good));
}

Trust trust_of(Arena *arena, const Hook *hook) {
    Trust trust = {read_bundle(arena, hook->ca_bundle), .stored = stored_chain(hook)};
    add_served(arena, &trust, &hook->handshake.chain, NULL);
    for (size_t i = 0; hook->backend && i < backend_probed_count(hook->backend); i++) {
        const Endpoint *endpoint = &hook->backend->endpoints.items[i];
        // This machine may have a network of its own with the same addresses as the pods.
        if (answer_came(&endpoint->knock) || !had_answer(endpoint->knock.had))
            add_served(arena, &trust, &endpoint->handshake.chain, endpoint);
    }
    if (!trust.judged.len && trust.stored && cert_covers(trust.stored->certs.items, hook->host))
        (void)VEC_PUSH(arena, &trust.judged, ((Shown){trust.stored}));
    return trust;
}

Str trust_why_unseen(const Evidence *evidence, const Hook *hook) {
    const Backend *backend = hook->backend;
    const Endpoint *first = sighting_endpoint(hook, &(Sighting){0});
    Str dialled = (first ? &first->handshake : &hook->handshake)->chain.had.reason;
    if (backend && evidence->options.read_secrets && backend->secrets.reason.len)
        return backend->secrets.reason;
    if (dialled.len)
        return dialled;
    if (!backend || evidence->options.read_secrets)
        return STR("seeing the served certificate needs --dial");
    return STR("seeing the served certificate needs --dial or --read-secrets");
}

void trust_note_if_unknown(Report *report, const Hook *hook, const Trust *trust) {
    if (!trust->judged.len && !calls_get_past(hook, SYMPTOM_BIT(SYMPTOM_UNFIT_CERTIFICATE)))
        report_unchecked(report, hook, why_unproven(report->arena, report->evidence, hook));
}

bool trust_secret_is_newer(const Trust *trust, const Chain *served) {
    if (!trust->stored)
        return false;
    const CertInfo *stored = trust->stored->certs.items, *shown = served->certs.items;
    return !str_eq(stored->fingerprint, shown->fingerprint) &&
           stored->not_before >= shown->not_before && stored->not_after > shown->not_after;
}

Str trust_date(Arena *arena, int64_t seconds) {
    Buf text = buf_in(arena);
    timetext_add_rfc3339(&text, seconds, 0, 0);
    return buf_str(&text);
}
