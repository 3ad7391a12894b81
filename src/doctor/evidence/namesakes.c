#include "doctor/evidence/namesakes.h"

#include "base/number.h"
#include "doctor/evidence/webhook.h"

typedef enum {
    TRUST_BROKEN,
    TRUST_UNKNOWN,
    TRUST_SOUND,
} Trust;

bool doctor_shares_name(const DoctorEvidence *evidence, const DoctorWebhook *webhook,
                        bool of_any_kind) {
    for (size_t i = 0; i < evidence->webhooks.len; i++) {
        const DoctorWebhook *other = &evidence->webhooks.items[i];
        if (other != webhook && str_eq(other->name, webhook->name) &&
            (of_any_kind || other->kind == webhook->kind))
            return true;
    }
    return false;
}

static bool are_namesakes(const DoctorWebhook *a, const DoctorWebhook *b) {
    return a != b && a->kind != WEBHOOK_CONVERSION && str_eq(a->name, b->name) &&
           doctor_same_address(a, b) && !str_eq(a->ca_bundle, b->ca_bundle);
}

static bool passed_dry_run(const DoctorWebhook *webhook) {
    return webhook->fails_closed && webhook->sample.surely_matches &&
           dry_run_passed_admission(webhook->dry_run);
}

static Trust trust_by_certificates(Arena *arena, const DoctorEvidence *evidence,
                                   const DoctorWebhook *webhook) {
    DoctorChain bundle = doctor_read_chain(arena, STR("caBundle"), webhook->ca_bundle);
    bool is_in_date = false;
    for (size_t i = 0; i < bundle.certs.len; i++)
        is_in_date |= evidence->now <= bundle.certs.items[i].not_after;
    if (!is_in_date && (webhook->backend || webhook->ca_bundle.len))
        return TRUST_BROKEN;
    const DoctorEndpoint *endpoint = doctor_live_endpoint(webhook);
    const DoctorChain *chain = endpoint ? &endpoint->handshake.chain : &webhook->handshake.chain;
    if (!chain->pem.len && webhook->backend && webhook->backend->stored_chains.len == 1)
        chain = webhook->backend->stored_chains.items;
    if (!chain->pem.len || !bundle.pem.len)
        return TRUST_UNKNOWN;
    return cert_verify_signatures((Pem){chain->source, chain->pem},
                                  (Pem){bundle.source, bundle.pem}, &(Diag){0})
               ? TRUST_SOUND
               : TRUST_BROKEN;
}

// The metrics count by name and kind. The first mutating webhook that fails ends the request, so if
// a call under this name succeeded, it was the call to the earlier of the two.
static Trust trust_by_metrics(const DoctorEvidence *evidence, const DoctorWebhook *webhook,
                              const DoctorWebhook *other) {
    double failed, allowed;
    metrics_growth(evidence, "webhook_rejection_count", webhook,
                   "error_type=\"calling_webhook_error\"", &failed);
    if (failed <= 0 || !webhook->fails_closed)
        return TRUST_UNKNOWN;
    if (webhook->kind != other->kind || !other->fails_closed)
        return TRUST_BROKEN;
    KubeFetchStatus counted =
        metrics_growth(evidence, "webhook_request_total", webhook, "code=\"200\"", &allowed);
    return webhook->kind == WEBHOOK_MUTATING && kube_fetch_answered(counted) &&
                   (allowed > 0) == (webhook > other)
               ? TRUST_BROKEN
               : TRUST_UNKNOWN;
}

static Trust trust_of(Arena *arena, const DoctorEvidence *evidence, const DoctorWebhook *webhook,
                      const DoctorWebhook *other) {
    if (webhook->shadow.state == KUBE_FETCH_OK) {
        for (size_t i = 0; i < webhook->failures.len; i++)
            if (webhook->failures.items[i].seen_in == FAILURE_IN_SHADOW)
                return TRUST_BROKEN;
        return TRUST_SOUND;
    }
    for (size_t i = 0; i < evidence->webhooks.len; i++) {
        const DoctorWebhook *any = &evidence->webhooks.items[i];
        if (str_eq(any->host, webhook->host) && any->port == webhook->port && passed_dry_run(any) &&
            str_eq(any->ca_bundle, webhook->ca_bundle))
            return TRUST_SOUND;
    }
    Trust trust = trust_by_certificates(arena, evidence, webhook);
    return trust == TRUST_UNKNOWN ? trust_by_metrics(evidence, webhook, other) : trust;
}

// Timestamps have whole seconds, so the resourceVersion decides among those of the same second.
static bool was_written_before(const DoctorWebhook *a, const DoctorWebhook *b) {
    uint64_t first, second;
    if (doctor_last_change(a) != doctor_last_change(b))
        return doctor_last_change(a) < doctor_last_change(b);
    return number_parse_uint(value_text(a->parent, "metadata.resourceVersion"), 10, &first) &&
           number_parse_uint(value_text(b->parent, "metadata.resourceVersion"), 10, &second) &&
           first < second;
}

// A caBundle fails whenever one that contains it does, so the smaller is surely at fault.
static bool is_likelier_stale(const DoctorWebhook *a, const DoctorWebhook *b) {
    if (str_contains(a->ca_bundle, b->ca_bundle) || str_contains(b->ca_bundle, a->ca_bundle))
        return a->ca_bundle.len < b->ca_bundle.len;
    return was_written_before(a, b);
}

bool namesake_takes_blame(Arena *arena, const DoctorEvidence *evidence,
                          const DoctorWebhook *webhook, DoctorSymptom symptom) {
    if (symptom != SYMPTOM_UNKNOWN_AUTHORITY && symptom != SYMPTOM_EXPIRED &&
        symptom != SYMPTOM_BUNDLE_NOT_PEM)
        return false;
    for (size_t i = 0; i < evidence->webhooks.len; i++) {
        const DoctorWebhook *other = &evidence->webhooks.items[i];
        // The error of a webhook that fails open never reaches a client.
        if (!are_namesakes(webhook, other) || !other->fails_closed)
            continue;
        Trust own = trust_of(arena, evidence, webhook, other),
              theirs = trust_of(arena, evidence, other, webhook);
        if (!webhook->fails_closed || own > theirs ||
            (own == TRUST_UNKNOWN && theirs == TRUST_UNKNOWN && is_likelier_stale(other, webhook)))
            return true;
    }
    return false;
}

const DoctorWebhook *namesake_in_doubt(Arena *arena, const DoctorEvidence *evidence,
                                       const DoctorWebhook *webhook) {
    for (size_t i = 0; webhook->fails_closed && i < evidence->webhooks.len; i++) {
        const DoctorWebhook *other = &evidence->webhooks.items[i];
        if (are_namesakes(webhook, other) && other->fails_closed &&
            trust_of(arena, evidence, webhook, other) == TRUST_UNKNOWN &&
            trust_of(arena, evidence, other, webhook) == TRUST_UNKNOWN)
            return other;
    }
    return NULL;
}
