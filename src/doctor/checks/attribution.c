#include "doctor/checks/attribution.h"

#include "doctor/checks/fixes.h"
#include "doctor/samples/offline_evaluation.h"

DoctorFinding *doctor_finding_for(DoctorReport *report, const DoctorAdmitter *checkpoint,
                                  DoctorSeverity severity, Str summary) {
    if (checkpoint->policy)
        return doctor_finding_about(report, severity, checkpoint->policy->name, "%.*s",
                                    STR_ARG(summary));
    return (severity == SEVERITY_ERROR ? doctor_error : doctor_warning)(report, checkpoint->hook,
                                                                        "%.*s", STR_ARG(summary));
}

bool doctor_require_for(DoctorReport *report, const DoctorAdmitter *checkpoint,
                        KubeFetchStatus fetch) {
    if (!checkpoint->policy || kube_fetch_answered(fetch))
        return doctor_require(report, checkpoint->hook, fetch);
    DoctorUnchecked entry = {.configuration =
                                 str_printable(report->arena, checkpoint->policy->name),
                             .check = report->id,
                             .reason = str_printable(report->arena, fetch.reason)};
    for (size_t i = report->unchecked.len;
         i-- > 0 && report->unchecked.items[i].check == entry.check;)
        if (str_eq(report->unchecked.items[i].configuration, entry.configuration))
            return false;
    (void)VEC_PUSH(report->arena, &report->unchecked, entry);
    return false;
}

const DoctorVariants *doctor_require_variants(DoctorReport *report, const DoctorWebhook *hook) {
    const DoctorVariants *trials = hook->trials;
    // A dry run passes just as well if the call fails open.
    if (trials && trials->fetch.state == KUBE_FETCH_OK &&
        (trials->direct || doctor_call_succeeded(hook)))
        return trials;
    if (doctor_call_fault(report, hook))
        return NULL;
    if (trials && trials->fetch.state == KUBE_FETCH_OK)
        doctor_unchecked(report, hook, STR("nothing shows that the dry runs reached it"));
    else
        doctor_unchecked(report, hook, trials ? trials->fetch.reason : STR(""));
    return NULL;
}

static Str why_no_review(const DoctorWebhook *hook) {
    if (!hook->backend)
        return STR("a url has none");
    if (hook->reviews.len && !kube_fetch_answered(hook->reviews.items[0].answer.fetch))
        return hook->reviews.items[0].answer.fetch.reason;
    if (hook->backend->ready_count &&
        !kube_fetch_answered(hook->backend->endpoints.items[0].knock.fetch))
        return hook->backend->endpoints.items[0].knock.fetch.reason;
    return hook->backend->slices.fetch.reason.len ? hook->backend->slices.fetch.reason
                                                  : STR("none answered");
}

DoctorResponse doctor_require_variant(DoctorReport *report, const DoctorWebhook *hook,
                                      DoctorVariantKind kind) {
    DoctorResponse response = variant_response(report->arena, hook, hook->trials, kind);
    if (hook->trials->of[kind].applies && response.kind == RESPONSE_NONE)
        doctor_unchecked(report, hook, response.text);
    if (hook->trials->of[kind].is_out_of_reach)
        doctor_unchecked(report, hook,
                         str_concat(report->arena,
                                    STR("a DELETE and an unwelcome object are tried only by a "
                                        "review sent to a pod: "),
                                    why_no_review(hook)));
    return response;
}

DoctorFinding *doctor_attribute_dry_run(DoctorReport *report, const DoctorWebhook *hook,
                                        const AdmissionRequest *request, DoctorSeverity severity,
                                        Str summary) {
    const DoctorEvidence *evidence = report->evidence;
    Buf names = buf_in(report->arena);
    const DoctorWebhook *first_examined = NULL;
    size_t count = 0;
    for (size_t i = 0; i < evidence->hooks.len; i++) {
        const DoctorWebhook *other = &evidence->hooks.items[i];
        if (other->kind != WEBHOOK_MUTATING || !doctor_would_call(evidence, other, request))
            continue;
        if (other != hook && doctor_find(report, other, report->id))
            return NULL;
        if (other != hook && other->trials && other->trials->direct)
            continue;
        first_examined = first_examined || !other->examined ? first_examined : other;
        buf_printf(&names, "%s%.*s (%.*s)", count++ ? ", " : "", STR_ARG(other->name),
                   STR_ARG(other->configuration));
    }
    if (count <= 1)
        return doctor_finding_for(report, &(DoctorAdmitter){hook}, severity, summary);
    doctor_unchecked(report, hook, STR("a dry run cannot tell it from other mutating webhooks"));
    if (first_examined != hook)
        return NULL;
    DoctorFinding *finding =
        doctor_finding_about(report, severity, STR(""), "%.*s", STR_ARG(summary));
    finding_evidence(finding, "it is one of these webhooks: %.*s", STR_ARG(buf_str(&names)));
    return finding;
}

typedef VEC(const DoctorWebhook *) Suspects;

// Empty if one of them has a finding of this kind already.
static Suspects suspects_of(DoctorReport *report, Value event,
                            bool (*is_cleared)(const DoctorWebhook *)) {
    const DoctorEvidence *evidence = report->evidence;
    AdmissionRequest request =
        sample_default_request(report->arena, evidence, &(SampleTarget){POD_KIND, OPERATION_CREATE},
                               value_text(event, "metadata.namespace"), NO_VALUE);
    Suspects out = {0};
    for (size_t i = 0; i < evidence->hooks.len; i++) {
        // The Pod that was refused had labels of which nothing is known.
        const DoctorWebhook *hook = &evidence->hooks.items[i];
        DoctorWebhook wide = *hook;
        wide.criteria.object_selector = wide.spec = NO_VALUE;
        if (hook->kind != WEBHOOK_MUTATING || !doctor_would_call(evidence, &wide, &request))
            continue;
        if (doctor_find(report, hook, report->id) || event_time(event) < doctor_last_change(hook))
            return (Suspects){0};
        if (!is_cleared || !is_cleared(hook))
            (void)VEC_PUSH(report->arena, &out, hook);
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
        (void)VEC_PUSH(report->arena, &names, suspects.items[i]->name);
    }
    if (!is_asked)
        return NULL;
    DoctorFinding *finding =
        suspects.len == 1
            ? doctor_error(report, suspects.items[0], "%.*s", STR_ARG(summary))
            : doctor_finding_about(report, SEVERITY_ERROR, STR(""), "%.*s", STR_ARG(summary));
    Str list = doctor_join_names(report->arena, &names);
    finding_event(finding, event);
    finding_evidence(finding, "the webhooks that may have changed that Pod: %.*s", STR_ARG(list));
    return finding;
}

bool event_is_current(const DoctorEvidence *evidence, Value event, int64_t since) {
    int64_t time = event_time(event);
    return time >= since && time >= evidence->now - (int64_t)EVENT_MAX_AGE_SECONDS;
}

Value event_about(const DoctorEvidence *evidence, int64_t since, Str one, Str other) {
    for (size_t i = 0; i < value_item_count(evidence->events.value); i++) {
        Value event = evidence->events.value.items[i];
        Str message = value_text(event, "message");
        if (str_contains(message, one) && str_contains(message, other) &&
            event_is_current(evidence, event, since))
            return event;
    }
    return NO_VALUE;
}

void finding_event(DoctorFinding *finding, Value event) {
    if (!value_exists(event))
        return;
    Str subject = event_subject(finding->report->arena, event);
    finding_evidence(finding, "an Event of %.*s says: %.*s", STR_ARG(subject),
                     STR_ARG(value_text(event, "message")));
}
