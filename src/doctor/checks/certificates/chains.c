#include "doctor/checks/certificates/chains.h"

#include "data/scalar/time_text.h"
#include "doctor/evidence/namesakes.h"

static const DoctorChain *stored_chain(const DoctorWebhook *webhook) {
    const DoctorBackend *backend = webhook->backend;
    const DoctorChain *best = NULL;
    for (size_t i = 0; backend && i < backend->stored_chains.len; i++) {
        const DoctorChain *chain = &backend->stored_chains.items[i];
        if (cert_covers(chain->certs.items, webhook->host) &&
            (!best || chain->certs.items->not_after > best->certs.items->not_after))
            best = chain;
    }
    return best || !backend || backend->stored_chains.len != 1 ? best
                                                               : backend->stored_chains.items;
}

static void add_served(Arena *arena, DoctorChains *chains, const DoctorChain *chain,
                       const DoctorEndpoint *endpoint) {
    if (chain->fetch.state == KUBE_FETCH_OK)
        (void)VEC_PUSH(arena, &chains->to_check, ((DoctorServedChain){chain, endpoint}));
}

// Go skips a PEM block that it cannot parse, so one valid certificate is enough.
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

DoctorChains chains_of(Arena *arena, const DoctorWebhook *webhook) {
    DoctorChains chains = {read_bundle(arena, webhook->ca_bundle), .stored = stored_chain(webhook)};
    add_served(arena, &chains, &webhook->handshake.chain, NULL);
    for (size_t i = 0; webhook->backend && i < backend_probed_count(webhook->backend); i++) {
        const DoctorEndpoint *endpoint = &webhook->backend->endpoints.items[i];
        // Ignore a handshake with an address that the API server could not reach: this machine's
        // network may use the same addresses as the pods for something else.
        if (proxy_was_answered(&endpoint->probe) || !kube_fetch_answered(endpoint->probe.fetch))
            add_served(arena, &chains, &endpoint->handshake.chain, endpoint);
    }
    chains.were_served = chains.to_check.len > 0;
    if (!chains.were_served && chains.stored &&
        cert_covers(chains.stored->certs.items, webhook->host))
        (void)VEC_PUSH(arena, &chains.to_check, ((DoctorServedChain){chains.stored}));
    return chains;
}

Str chains_why_unknown(const DoctorEvidence *evidence, const DoctorWebhook *webhook) {
    const DoctorBackend *backend = webhook->backend;
    const DoctorEndpoint *first = doctor_first_endpoint(webhook);
    Str dialled = (first ? &first->handshake : &webhook->handshake)->chain.fetch.reason;
    if (backend && evidence->options.read_secrets && backend->secrets.reason.len)
        return backend->secrets.reason;
    if (dialled.len)
        return dialled;
    if (!backend || evidence->options.read_secrets)
        return STR("seeing the served certificate needs --dial");
    return STR("seeing the served certificate needs --dial or --read-secrets");
}

// A call that succeeds now does not show that such a failure is over, since it may have gone to
// another replica.
static void report_recent_failure(DoctorReport *report, const DoctorWebhook *webhook,
                                  uint32_t symptoms) {
    const DoctorEvidence *evidence = report->evidence;
    int64_t since = doctor_last_change(webhook);
    for (size_t i = 0; i < value_item_count(evidence->events.value); i++) {
        Value event = evidence->events.value.items[i];
        Str message = value_text(event, "message");
        if (!str_eq(symptom_failed_webhook(message), webhook->name) ||
            !str_contains(message, webhook->host) ||
            !(symptoms & SYMPTOM_BIT(symptom_of(message))) ||
            !event_is_current(evidence, event, since) ||
            namesake_takes_blame(report->arena, evidence, webhook, symptom_of(message)))
            continue;
        DoctorFinding *finding = doctor_finding(
            report, webhook, SEVERITY_WARNING,
            "the API server has recently refused the certificate of one of its pods");
        finding_event(finding, event);
        finding_effect(finding, "unless that has been mended, the calls that go to that pod fail");
        finding_fix(finding,
                    "Find the pod with --dial, from a machine on the pod network. Make all "
                    "replicas share one Secret, and restart those that differ.");
        return;
    }
}

void chains_require(DoctorReport *report, const DoctorWebhook *webhook, const DoctorChains *chains,
                    uint32_t symptoms) {
    size_t replicas = webhook->backend ? webhook->backend->ready_count : 0;
    size_t seen = chains->were_served ? chains->to_check.len : 0;
    if (!chains->to_check.len && !calls_get_past(webhook, symptoms)) {
        doctor_unchecked_no_call(report, webhook);
    } else if (replicas > 1 && seen < replicas) {
        doctor_unchecked(report, webhook,
                         report->evidence->options.dial
                             ? STR("not all of its pods could be dialled from here")
                             : STR("a call reaches only one of its pods, and seeing the "
                                   "certificate of each needs --dial"));
        report_recent_failure(report, webhook, symptoms);
    }
}

void chains_fix_by_restart(DoctorFinding *finding, const DoctorChains *chains,
                           const DoctorEndpoint *endpoint) {
    const DoctorWebhook *webhook = finding->webhook;
    const DoctorChain *stored = chains->stored;
    fix_restart(finding, webhook->backend, endpoint);
    if (!stored)
        finding_only_suggest(finding);
    else if (!cert_covers(stored->certs.items, webhook->host) ||
             stored->certs.items->not_after < finding->report->evidence->now ||
             stored->certs.items->not_before > finding->report->evidence->now ||
             !cert_verify_signatures((Pem){stored->source, stored->pem},
                                     (Pem){chains->bundle.source, chains->bundle.pem}, &(Diag){0}))
        finding_withhold(finding,
                         "Do not restart them yet: the API server would refuse the certificate in "
                         "%.*s, for its CA, its names or its dates.",
                         STR_ARG(stored->source));
}

bool chains_secret_is_newer(const DoctorChains *chains, const DoctorChain *served) {
    if (!chains->stored)
        return false;
    const CertInfo *stored = chains->stored->certs.items, *candidate = served->certs.items;
    return !str_eq(stored->fingerprint, candidate->fingerprint) &&
           stored->not_before >= candidate->not_before && stored->not_after > candidate->not_after;
}

Str chains_format_date(Arena *arena, int64_t seconds) {
    Buf text = buf_in(arena);
    time_text_add_rfc3339(&text, seconds, 0, 0);
    return buf_str(&text);
}
