// doctor/checks/certificates/ca_bundle.c: ca-bundle-missing and ca-mismatch. The caBundle holds no
// certificate, or lacks the CA that signed the webhook's certificate.
#include "base/base64.h"
#include "doctor/checks/certificates/chains.h"
#include "doctor/checks/responses/duplicates.h"
#include "doctor/evidence/namesakes.h"

static bool verifies(const DoctorChain *chain, const DoctorChain *roots, Diag *diag) {
    return cert_verify_signatures((Pem){chain->source, chain->pem},
                                  (Pem){roots->source, roots->pem}, diag);
}

// A pod whose certificate was not seen may still need the present CA, so that one is kept.
static void fix_bundle(DoctorFinding *finding, const DoctorWebhook *webhook,
                       const DoctorChains *chains, Str roots) {
    Arena *arena = finding->report->arena;
    if (!chains->were_served ||
        (webhook->backend && chains->to_check.len < webhook->backend->ready_count))
        roots = str_concat(arena, chains->bundle.pem, roots);
    fix_patch_webhook(finding, webhook, "clientConfig/caBundle",
                      value_string(base64_text(arena, roots)));
    if (webhook->kind == WEBHOOK_MUTATING && duplicate_of(finding->report->evidence, webhook))
        finding_withhold(finding, "It is registered twice, so it would then be called twice.");
}

// Another registration of the same server, whose calls succeed, has a CA that is right.
static bool fix_from_neighbour(DoctorFinding *finding, const DoctorWebhook *webhook,
                               const DoctorChains *chains) {
    const DoctorEvidence *evidence = finding->report->evidence;
    for (size_t i = 0; i < evidence->webhooks.len; i++) {
        const DoctorWebhook *other = &evidence->webhooks.items[i];
        if (!doctor_call_succeeded(other) || other->failures.len ||
            !str_eq(other->host, webhook->host) || other->port != webhook->port)
            continue;
        Str roots = chains_of(finding->report->arena, other).bundle.pem;
        if (!roots.len || str_contains(chains->bundle.pem, roots))
            continue;
        finding_fix(finding, "%.*s calls the same server with success. Install its CA:",
                    STR_ARG(other->configuration));
        fix_bundle(finding, webhook, chains, roots);
        return true;
    }
    return false;
}

// The fix offers only a CA from the webhook's own Secret, or from another registration. A CA that a
// server presents cannot be trusted.
static bool fix_from_known_ca(DoctorFinding *finding, const DoctorWebhook *webhook,
                              const DoctorChains *chains) {
    for (size_t i = 0;
         chains->to_check.len && webhook->backend && i < webhook->backend->stored_roots.len; i++) {
        const DoctorChain *roots = &webhook->backend->stored_roots.items[i];
        bool fits_all = true;
        for (size_t j = 0; j < chains->to_check.len; j++)
            fits_all &= verifies(chains->to_check.items[j].chain, roots, &(Diag){0});
        if (!fits_all)
            continue;
        finding_fix(finding, "Install the CA from %.*s:", STR_ARG(roots->source));
        fix_bundle(finding, webhook, chains, roots->pem);
        return true;
    }
    return fix_from_neighbour(finding, webhook, chains);
}

// It is not known which of the two has the stale CA. Trusting both mends this one if it has, and
// breaks nothing if it has not. A second run then turns to the other.
static bool fix_from_namesake(DoctorFinding *finding, const DoctorWebhook *webhook,
                              const DoctorChains *chains) {
    Arena *arena = finding->report->arena;
    const DoctorWebhook *other = namesake_in_doubt(arena, finding->report->evidence, webhook);
    Str roots = other ? chains_of(arena, other).bundle.pem : STR("");
    if (!roots.len || str_contains(chains->bundle.pem, roots))
        return false;
    finding_fix(finding,
                "Add the CA of %.*s to this caBundle. If calls still fail, run doctor again:",
                STR_ARG(other->configuration));
    fix_bundle(finding, webhook, chains, roots);
    return true;
}

static void add_last_writer(DoctorFinding *finding, const DoctorWebhook *webhook) {
    Str manager = doctor_field_manager(finding->report->arena, webhook, "clientConfig/caBundle");
    if (manager.len)
        finding_evidence(finding, "caBundle was last written by %.*s", STR_ARG(manager));
}

static Str suggest_read_secrets(const DoctorEvidence *evidence, const DoctorWebhook *webhook) {
    return webhook->backend && !evidence->options.read_secrets
               ? STR(" With --read-secrets, doctor looks for it and prints the command.")
               : STR("");
}

// ---- ca-bundle-missing ----

static bool explain_injection(DoctorFinding *finding, const DoctorWebhook *webhook) {
    static const char *const keys[] = {
        "cert-manager.io/inject-ca-from", "cert-manager.io/inject-ca-from-secret",
        "cert-manager.io/inject-apiserver-ca", "service.beta.openshift.io/inject-cabundle"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        Str from = value_str(object_annotation(webhook->parent, keys[i]));
        if (!from.len)
            continue;
        finding_evidence(finding, "the annotation %s=%.*s asks for it to be injected", keys[i],
                         STR_ARG(from));
        Value ready = pod_condition(webhook->ca_source.value, "Ready");
        if (webhook->ca_source.fetch.state == KUBE_FETCH_NOT_FOUND) {
            finding_evidence(finding, "there is no Certificate %.*s", STR_ARG(from));
            finding_fix(finding,
                        "Install cert-manager and that Certificate, or correct the annotation.");
        } else if (str_is(value_text(ready, "status"), "False")) {
            finding_evidence(finding, "that Certificate is not ready: %.*s",
                             STR_ARG(value_text(ready, "message")));
            finding_fix(finding, "Mend the Certificate or its Issuer.");
        } else {
            finding_fix(finding, "Check that the injector runs and that its source exists.");
        }
        return true;
    }
    return false;
}

static void ca_bundle_missing(DoctorReport *report, const DoctorWebhook *webhook) {
    DoctorChains chains = chains_of(report->arena, webhook);
    bool is_empty = webhook->ca_bundle.len == 0;
    const DoctorCallFailure *failure =
        doctor_failed_call(webhook, is_empty ? SYMPTOM_UNKNOWN_AUTHORITY : SYMPTOM_BUNDLE_NOT_PEM);
    if (!failure && (chains.bundle.fetch.state == KUBE_FETCH_OK ||
                     calls_get_past(webhook, SYMPTOM_BIT(SYMPTOM_UNFIT_CERTIFICATE)) ||
                     (!is_empty && calls_get_past(webhook, SYMPTOM_BIT(SYMPTOM_BUNDLE_NOT_PEM)))))
        return;
    // With an empty caBundle the API server trusts the system roots, which may be right for a URL.
    if (!failure && is_empty && (!webhook->backend || !backend_has_pods(webhook->backend))) {
        doctor_unchecked_no_call(report, webhook);
        return;
    }
    DoctorFinding *finding = doctor_error(report, webhook, "its caBundle %s",
                                          is_empty ? "is empty" : "holds no PEM certificate");
    if (is_empty)
        finding_evidence(finding, "so the API server trusts only the public CAs of its own system");
    else if (str_trim(webhook->ca_bundle).len == 0)
        finding_evidence(finding, "it is only white space, a common placeholder");
    else if (str_has_prefix(webhook->ca_bundle, STR("LS0tLS1CRUdJTi")))
        finding_evidence(finding, "it was encoded as base64 twice");
    add_last_writer(finding, webhook);
    finding_failure(finding, failure);
    if (!explain_injection(finding, webhook) && !fix_from_known_ca(finding, webhook, &chains))
        finding_fix(finding, "Put the CA that signed its certificate in clientConfig.caBundle.%.*s",
                    STR_ARG(suggest_read_secrets(report->evidence, webhook)));
    if (!is_empty)
        finding_fix(finding, "Take any placeholder out of the manifest, or each sync restores it.");
}

const DoctorCheck check_ca_bundle_missing = {"ca-bundle-missing", ca_bundle_missing,
                                             .call_fault = true, .conversions = true};

// ---- ca-mismatch ----

static void fix_mismatch(DoctorFinding *finding, const DoctorWebhook *webhook,
                         const DoctorChains *chains, const DoctorServedChain *bad,
                         size_t bad_count) {
    const DoctorEndpoint *endpoint = bad ? bad->endpoint : doctor_first_endpoint(webhook);
    if (endpoint && chains->stored && (bad || !chains->were_served) &&
        verifies(chains->stored, &chains->bundle, &(Diag){0})) {
        finding_evidence(finding, "the one in %.*s does verify", STR_ARG(chains->stored->source));
        finding_fix(finding, "Restart the pods, which serve an old certificate:");
        chains_fix_by_restart(finding, chains, endpoint);
    } else if (bad && bad_count < chains->to_check.len) {
        finding_evidence(finding, "the other %zu of %zu pods serve one that does",
                         chains->to_check.len - bad_count, chains->to_check.len);
        finding_effect(finding, "the calls that go to such a pod fail");
        finding_fix(finding, "Make all replicas share one Secret, and restart those that differ.");
    } else if (!fix_from_known_ca(finding, webhook, chains) &&
               !fix_from_namesake(finding, webhook, chains)) {
        finding_fix(finding,
                    "Restart the pods if they serve an old certificate. If not, put the CA "
                    "that signed it in caBundle.%.*s",
                    STR_ARG(suggest_read_secrets(finding->report->evidence, webhook)));
    }
    const DoctorCallFailure *failure = doctor_failed_call(webhook, SYMPTOM_UNKNOWN_AUTHORITY);
    if (failure && str_contains(failure->message, STR("possibly because of")))
        finding_fix(finding, "The CA was made anew under the same name. A chart that makes one on "
                             "each render must keep the first instead.");
}

static bool report_unusable(DoctorReport *report, const DoctorWebhook *webhook) {
    const DoctorCallFailure *failure = doctor_failed_call(webhook, SYMPTOM_UNFIT_CERTIFICATE);
    if (!failure)
        return false;
    DoctorFinding *finding =
        doctor_error(report, webhook, "its certificate is not fit for a TLS server");
    finding_failure(finding, failure);
    finding_fix(finding, "Issue it again, from a CA that may sign, with the key usage serverAuth.");
    return true;
}

static void ca_mismatch(DoctorReport *report, const DoctorWebhook *webhook) {
    DoctorChains chains = chains_of(report->arena, webhook);
    const DoctorCallFailure *failure = doctor_failed_call(webhook, SYMPTOM_UNKNOWN_AUTHORITY);
    const DoctorServedChain *bad = NULL;
    size_t bad_count = 0;
    if (report_unusable(report, webhook))
        return;
    for (size_t i = 0; chains.bundle.fetch.state == KUBE_FETCH_OK && i < chains.to_check.len; i++)
        if (!verifies(chains.to_check.items[i].chain, &chains.bundle, &(Diag){0}) && !bad_count++)
            bad = &chains.to_check.items[i];
    if (!bad && (!failure || (failure->seen_in == FAILURE_IN_EVENT && chains.were_served))) {
        chains_require(report, webhook, &chains,
                       SYMPTOM_BIT(SYMPTOM_UNKNOWN_AUTHORITY) |
                           SYMPTOM_BIT(SYMPTOM_UNFIT_CERTIFICATE));
        return;
    }
    DoctorFinding *finding =
        doctor_error(report, webhook, "its certificate does not verify against caBundle");
    Diag why = {0};
    if (bad && !verifies(bad->chain, &chains.bundle, &why))
        finding_evidence(finding, "%s (its issuer is %.*s)", why.message,
                         STR_ARG(bad->chain->certs.items->issuer));
    for (size_t i = 0; i < size_min(chains.bundle.certs.len, 3); i++)
        finding_evidence(
            finding, "caBundle holds %.*s, valid from %.*s",
            STR_ARG(chains.bundle.certs.items[i].subject),
            STR_ARG(chains_format_date(report->arena, chains.bundle.certs.items[i].not_before)));
    add_last_writer(finding, webhook);
    finding_failure(finding, failure);
    const DoctorWebhook *namesake = namesake_in_doubt(report->arena, report->evidence, webhook);
    if (namesake)
        finding_evidence(finding,
                         "the error could also be that of the same name in %.*s; --twin or --dial "
                         "tells them apart",
                         STR_ARG(namesake->configuration));
    if (!bad && webhook->backend && webhook->backend->ready_count > 1)
        finding_evidence(finding, "the call reached one of its %zu pods, and the others may differ",
                         webhook->backend->ready_count);
    if (!failure && !chains.were_served && doctor_call_succeeded(webhook)) {
        finding->severity = SEVERITY_WARNING;
        finding_effect(finding, "calls succeed now, and will fail once the pods serve this one");
    }
    fix_mismatch(finding, webhook, &chains, bad, bad_count);
}

const DoctorCheck check_ca_mismatch = {"ca-mismatch", ca_mismatch, .call_fault = true,
                                       .conversions = true};
