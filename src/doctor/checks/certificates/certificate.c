// doctor/checks/certificates/certificate.c: cert-expired, cert-expiring and cert-name-mismatch.
#include "doctor/checks/certificates/chains.h"

#define DAY INT64_C(86400)
#define WARNING_DAYS 30
#define MAX_NAMES_SHOWN 8

static bool is_in_date(const CertInfo *cert, int64_t now) {
    return now >= cert->not_before && now <= cert->not_after;
}

// Picks the caBundle certificate that verifies the first chain to check, or any certificate if no
// chain is known. Prefers one that is currently valid, and then the one that expires last. NULL if
// there is none.
static const CertInfo *best_root(const DoctorChains *chains, int64_t now) {
    const DoctorChain *chain = chains->to_check.len ? chains->to_check.items[0].chain : NULL;
    const CertInfo *best = NULL;
    for (size_t i = 0; i < chains->bundle.certs.len; i++) {
        const CertInfo *root = &chains->bundle.certs.items[i];
        if (chain && !cert_verify_signatures((Pem){chain->source, chain->pem},
                                             (Pem){STR("caBundle"), root->pem}, &(Diag){0}))
            continue;
        int in_date = is_in_date(root, now) - (best && is_in_date(best, now));
        if (!best || in_date > 0 || (in_date == 0 && root->not_after > best->not_after))
            best = root;
    }
    return best;
}

// ---- cert-expired ----

static DoctorFinding *report_dates(DoctorReport *report, const DoctorWebhook *webhook, Str what,
                                   const CertInfo *cert) {
    bool is_early = report->evidence->now < cert->not_before;
    DoctorFinding *finding = doctor_error(
        report, webhook, "%.*s %s %.*s", STR_ARG(what),
        is_early ? "is not valid until" : "expired on",
        STR_ARG(chains_format_date(report->arena, is_early ? cert->not_before : cert->not_after)));
    finding_evidence(finding, "its subject is %.*s", STR_ARG(cert->subject));
    finding_failure(finding, doctor_failed_call(webhook, SYMPTOM_EXPIRED));
    if (doctor_call_succeeded(webhook))
        finding_effect(finding, "every new connection fails; calls that still succeed use an old "
                                "one, or another replica");
    if (is_early)
        finding_fix(finding, "Check the clocks of the control plane and of whatever issued it.");
    return finding;
}

static bool report_expired_leaf(DoctorReport *report, const DoctorWebhook *webhook,
                                const DoctorChains *chains) {
    int64_t now = report->evidence->now;
    for (size_t i = 0; i < chains->to_check.len; i++) {
        const DoctorServedChain *candidate = &chains->to_check.items[i];
        const CertInfo *leaf = candidate->chain->certs.items;
        if (is_in_date(leaf, now))
            continue;
        DoctorFinding *finding = report_dates(
            report, webhook,
            str_concat(report->arena, STR("the certificate of "), candidate->chain->source), leaf);
        if (chains_secret_is_newer(chains, candidate->chain)) {
            finding_evidence(finding, "%.*s holds a newer one", STR_ARG(chains->stored->source));
            finding_fix(finding, "Restart the pods, which do not load it by themselves:");
            chains_fix_by_restart(finding, chains, candidate->endpoint);
        } else if (now > leaf->not_after) {
            finding_fix(finding,
                        "Renew it, and restart the pods if they do not load it by themselves.");
        }
        return true;
    }
    return false;
}

static void report_expired_call(DoctorReport *report, const DoctorWebhook *webhook,
                                const DoctorChains *chains, const DoctorCallFailure *failure) {
    bool is_early = str_contains(failure->message, STR(" is before "));
    DoctorFinding *finding = doctor_error(report, webhook, "the certificate that it serves %s",
                                          is_early ? "is not valid yet" : "has expired");
    finding_failure(finding, failure);
    if (is_early) {
        finding_fix(finding, "Check the clocks of the control plane and of whatever issued it.");
        return;
    }
    bool is_renewed = chains->stored && !chains->were_served &&
                      is_in_date(chains->stored->certs.items, report->evidence->now);
    if (is_renewed)
        finding_evidence(finding, "%.*s holds a newer one", STR_ARG(chains->stored->source));
    finding_fix(finding, is_renewed
                             ? "Restart the pods, which do not load it by themselves."
                             : "Renew it. If its Secret is newer already, restart the pods.");
    chains_fix_by_restart(finding, chains, doctor_first_endpoint(webhook));
    if (!is_renewed)
        finding_only_suggest(finding);
}

static void cert_expired(DoctorReport *report, const DoctorWebhook *webhook) {
    const DoctorEvidence *evidence = report->evidence;
    DoctorChains chains = chains_of(report->arena, webhook);
    const CertInfo *root = best_root(&chains, evidence->now);
    const DoctorCallFailure *failure = doctor_failed_call(webhook, SYMPTOM_EXPIRED);
    if (root && !is_in_date(root, evidence->now)) {
        DoctorFinding *finding = report_dates(report, webhook, STR("the CA in its caBundle"), root);
        if (evidence->now > root->not_after)
            finding_fix(finding, "Make a new CA, put it in caBundle, and issue the serving "
                                 "certificate from it.");
    } else if (report_expired_leaf(report, webhook, &chains)) {
        return;
    } else if (failure && (failure->seen_in != FAILURE_IN_EVENT || !chains.were_served)) {
        report_expired_call(report, webhook, &chains, failure);
    } else {
        chains_require(report, webhook, &chains, SYMPTOM_BIT(SYMPTOM_EXPIRED));
    }
}

const DoctorCheck check_cert_expired = {"cert-expired", cert_expired, .call_fault = true,
                                        .conversions = true};

// ---- cert-expiring ----

static bool report_if_expiring(DoctorReport *report, const DoctorWebhook *webhook, Str what,
                               const CertInfo *cert) {
    int64_t now = report->evidence->now, left = cert->not_after - now;
    if (!is_in_date(cert, now) || left > WARNING_DAYS * DAY || !cert_needs_renewal(cert, now))
        return false;
    DoctorFinding *finding =
        doctor_finding(report, webhook, SEVERITY_WARNING, "%.*s expires on %.*s", STR_ARG(what),
                       STR_ARG(chains_format_date(report->arena, cert->not_after)));
    finding_evidence(finding, "%.*s has %d of its %d days left", STR_ARG(cert->subject),
                     (int)(left / DAY), (int)((cert->not_after - cert->not_before) / DAY));
    finding_effect(finding, "calls will fail from then on");
    finding_fix(finding, "Renew it, or find out why whatever should renew it has not.");
    return true;
}

static bool report_if_stale(DoctorReport *report, const DoctorWebhook *webhook,
                            const DoctorChains *chains, const DoctorServedChain *candidate) {
    if (!chains_secret_is_newer(chains, candidate->chain))
        return false;
    DoctorFinding *finding = doctor_finding(
        report, webhook, SEVERITY_WARNING, "%.*s serves an older certificate than %.*s holds",
        STR_ARG(candidate->chain->source), STR_ARG(chains->stored->source));
    finding_evidence(
        finding, "the served one expires on %.*s",
        STR_ARG(chains_format_date(report->arena, candidate->chain->certs.items->not_after)));
    finding_effect(finding, "calls will fail from then on");
    finding_fix(finding, "Restart the pods, which do not load it by themselves:");
    chains_fix_by_restart(finding, chains, candidate->endpoint);
    return true;
}

static void cert_expiring(DoctorReport *report, const DoctorWebhook *webhook) {
    const DoctorEvidence *evidence = report->evidence;
    if (doctor_call_fault(report, webhook))
        return;
    DoctorChains chains = chains_of(report->arena, webhook);
    for (size_t i = 0; i < chains.to_check.len; i++) {
        const DoctorServedChain *candidate = &chains.to_check.items[i];
        Str what = str_concat(report->arena, STR("the certificate of "), candidate->chain->source);
        if (report_if_stale(report, webhook, &chains, candidate) ||
            report_if_expiring(report, webhook, what, candidate->chain->certs.items))
            return;
    }
    const CertInfo *root = best_root(&chains, evidence->now);
    if (!(root && report_if_expiring(report, webhook, STR("the CA in its caBundle"), root)) &&
        !chains.to_check.len)
        doctor_unchecked(report, webhook, chains_why_unknown(evidence, webhook));
}

const DoctorCheck check_cert_expiring = {"cert-expiring", cert_expiring, .conversions = true};

// ---- cert-name-mismatch ----

static Str names_of(Arena *arena, const CertInfo *cert) {
    const StrVec *lists[] = {&cert->dns_names, &cert->ips};
    Buf names = buf_in(arena);
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (size_t j = 0; j < size_min(lists[i]->len, MAX_NAMES_SHOWN); j++)
            buf_printf(&names, "%s%.*s", names.len ? ", " : "", STR_ARG(lists[i]->items[j]));
    return buf_str(&names);
}

static bool is_served_by_kubelet(const DoctorEndpoint *endpoint, Str names) {
    if (!endpoint || endpoint->port != KUBELET_PORT)
        return false;
    Str node = endpoint->node;
    str_take_prefix(&node, STR("fargate-"));
    return (node.len && str_contains(names, node)) || pod_uses_host_network(endpoint->pod);
}

// Finds a chain that does not cover the webhook's host. A pod may mount a certificate that it does
// not serve, so a stored chain counts only if calls are failing.
static DoctorServedChain misnamed_chain(const DoctorEvidence *evidence,
                                        const DoctorWebhook *webhook, const DoctorChains *chains,
                                        bool call_failed) {
    for (size_t i = 0; chains->were_served && i < chains->to_check.len; i++)
        if (!cert_covers(chains->to_check.items[i].chain->certs.items, webhook->host))
            return chains->to_check.items[i];
    bool is_suspect =
        chains->stored && !chains->to_check.len && !doctor_call_succeeded(webhook) &&
        (call_failed || (!webhook->failures.len && calls_fail_open(evidence, webhook)));
    return (DoctorServedChain){is_suspect ? chains->stored : NULL};
}

static void cert_name_mismatch(DoctorReport *report, const DoctorWebhook *webhook) {
    DoctorChains chains = chains_of(report->arena, webhook);
    DoctorObservation seen =
        observe_symptoms(webhook, SYMPTOM_BIT(SYMPTOM_WRONG_NAME) | SYMPTOM_BIT(SYMPTOM_NO_NAMES));
    DoctorServedChain bad =
        misnamed_chain(report->evidence, webhook, &chains, seen.failure != NULL);
    if (!bad.chain &&
        (!seen.failure || (seen.failure->seen_in == FAILURE_IN_EVENT && chains.were_served))) {
        chains_require(report, webhook, &chains, seen.symptoms);
        return;
    }
    DoctorFinding *finding = doctor_error(
        report, webhook, "its certificate is not for the name %.*s", STR_ARG(webhook->host));
    Str names = bad.chain ? names_of(report->arena, bad.chain->certs.items)
                          : text_between(seen.failure->message, "is valid for ", ", not ");
    if (bad.chain)
        finding_evidence(finding, "that of %.*s has the subject alternative names: %.*s",
                         STR_ARG(bad.chain->source), STR_ARG(names.len ? names : STR("none")));
    finding_failure(finding, seen.failure);
    if (is_served_by_kubelet(bad.endpoint ? bad.endpoint : seen.endpoint, names)) {
        finding_evidence(finding, "it is the kubelet that answers on port 10250 of this address");
        finding_fix(finding, "Move the process's listener and the Service's targetPort together to "
                             "another port, such as 10260.");
    } else {
        finding_fix(finding,
                    "Issue it again with %.*s among its subject alternative names. A Common "
                    "Name will not do%s.",
                    STR_ARG(webhook->host),
                    webhook->backend ? ", nor will the form with .cluster.local" : "");
    }
}

const DoctorCheck check_cert_name_mismatch = {"cert-name-mismatch", cert_name_mismatch,
                                              .call_fault = true, .conversions = true};
