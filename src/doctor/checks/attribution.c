#include "doctor/checks/attribution.h"

#include "doctor/checks/fixes.h"
#include "doctor/samples/sample.h"

const DoctorVariants *doctor_require_variants(DoctorReport *report, const DoctorWebhook *webhook) {
    const DoctorVariants *variants = webhook->variants;
    // A dry run also succeeds if the call failed open, so it counts only if a call is known to have
    // succeeded.
    if (variants && variants->fetch.state == KUBE_FETCH_OK &&
        (variants->direct || doctor_call_succeeded(webhook)))
        return variants;
    if (doctor_call_fault(report, webhook))
        return NULL;
    if (variants && variants->fetch.state == KUBE_FETCH_OK)
        doctor_unchecked(report, webhook, STR("nothing shows that the dry runs reached it"));
    else
        doctor_unchecked(report, webhook, variants ? variants->fetch.reason : STR(""));
    return NULL;
}

static Str why_no_review(const DoctorWebhook *webhook) {
    if (!webhook->backend)
        return STR("a url has none");
    if (webhook->reviews.len && !kube_fetch_answered(webhook->reviews.items[0].answer.fetch))
        return webhook->reviews.items[0].answer.fetch.reason;
    const DoctorEndpoint *first = doctor_first_endpoint(webhook);
    if (first && !kube_fetch_answered(first->probe.fetch))
        return first->probe.fetch.reason;
    return webhook->backend->slices.fetch.reason.len ? webhook->backend->slices.fetch.reason
                                                     : STR("none answered");
}

DoctorResponse doctor_require_variant(DoctorReport *report, const DoctorWebhook *webhook,
                                      DoctorVariantKind kind) {
    DoctorResponse response = variant_response(report->arena, webhook, webhook->variants, kind);
    if (webhook->variants->of[kind].applies && response.kind == RESPONSE_NONE)
        doctor_unchecked(report, webhook, response.text);
    if (webhook->variants->of[kind].needs_direct_review)
        doctor_unchecked(report, webhook,
                         str_concat(report->arena,
                                    STR("a DELETE and an unwelcome object are tried only by a "
                                        "review sent to a pod: "),
                                    why_no_review(webhook)));
    return response;
}

DoctorFinding *doctor_attribute_dry_run(DoctorReport *report, const DoctorWebhook *webhook,
                                        const AdmissionRequest *request, DoctorSeverity severity,
                                        Str summary) {
    const DoctorEvidence *evidence = report->evidence;
    Buf names = buf_in(report->arena);
    const DoctorWebhook *first_examined = NULL;
    size_t count = 0;
    for (size_t i = 0; i < evidence->webhooks.len; i++) {
        const DoctorWebhook *other = &evidence->webhooks.items[i];
        if (other->kind != WEBHOOK_MUTATING || !doctor_would_call(evidence, other, request))
            continue;
        if (other != webhook && doctor_find(report, other, report->id))
            return NULL;
        if (other != webhook && other->variants && other->variants->direct)
            continue;
        first_examined = first_examined || !other->examined ? first_examined : other;
        buf_printf(&names, "%s%.*s (%.*s)", count++ ? ", " : "", STR_ARG(other->name),
                   STR_ARG(other->configuration));
    }
    if (count <= 1)
        return doctor_finding(report, webhook, severity, "%.*s", STR_ARG(summary));
    doctor_unchecked(report, webhook, STR("a dry run cannot tell it from other mutating webhooks"));
    if (severity == SEVERITY_ERROR)
        doctor_add_suspect(report, webhook);
    if (first_examined != webhook)
        return NULL;
    DoctorFinding *finding = doctor_finding(report, NULL, severity, "%.*s", STR_ARG(summary));
    finding_evidence(finding, "it is one of these webhooks: %.*s", STR_ARG(buf_str(&names)));
    return finding;
}

typedef VEC(const DoctorWebhook *) Suspects;

// The mutating webhooks that may have changed the Event's Pod. Empty if one of them already has a
// finding that explains the Event, or has changed since the Event.
static Suspects suspects_of(DoctorReport *report, Value event,
                            bool (*is_cleared)(const DoctorWebhook *)) {
    const DoctorEvidence *evidence = report->evidence;
    AdmissionRequest request =
        sample_default_request(report->arena, evidence, &(SampleTarget){POD_KIND, OPERATION_CREATE},
                               object_namespace(event), NO_VALUE);
    Suspects out = {0};
    for (size_t i = 0; i < evidence->webhooks.len; i++) {
        // The refused Pod's labels are unknown, so objectSelector and matchConditions are ignored.
        const DoctorWebhook *webhook = &evidence->webhooks.items[i];
        DoctorWebhook wide = *webhook;
        wide.criteria.object_selector = wide.spec = NO_VALUE;
        if (webhook->kind != WEBHOOK_MUTATING || !doctor_would_call(evidence, &wide, &request))
            continue;
        const DoctorFinding *repeat = doctor_find(report, webhook, check_not_idempotent.id);
        if (doctor_find(report, webhook, report->id) || doctor_is_suspect(report, webhook) ||
            (repeat && repeat->severity == SEVERITY_ERROR) ||
            event_time(event) < doctor_last_change(webhook))
            return (Suspects){0};
        if (!is_cleared || !is_cleared(webhook))
            (void)VEC_PUSH(report->arena, &out, webhook);
    }
    return out;
}

DoctorFinding *doctor_attribute_event(DoctorReport *report, Value event,
                                      bool (*is_cleared)(const DoctorWebhook *), Str summary) {
    Suspects suspects = suspects_of(report, event, is_cleared);
    StrVec names = {0};
    bool is_asked = false;
    for (size_t i = 0; i < suspects.len; i++) {
        is_asked = is_asked || suspects.items[i]->examined;
        (void)VEC_PUSH(report->arena, &names,
                       doctor_webhook_label(report->arena, report->evidence, suspects.items[i]));
    }
    if (!is_asked)
        return NULL;
    for (size_t i = 0; i < suspects.len; i++)
        doctor_add_suspect(report, suspects.items[i]);
    DoctorFinding *finding = doctor_error(report, suspects.len == 1 ? suspects.items[0] : NULL,
                                          "%.*s", STR_ARG(summary));
    Str list = doctor_join_names(report->arena, &names);
    finding_event(finding, event);
    finding_evidence(finding, "the webhooks that may have changed that Pod: %.*s", STR_ARG(list));
    return finding;
}
