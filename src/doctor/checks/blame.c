#include "doctor/checks/blame.h"

#include "doctor/checks/remedy.h"
#include "doctor/rehearsal.h"

Finding *report_at(Report *report, const Checkpoint *checkpoint, Severity severity, Str summary) {
    if (checkpoint->policy)
        return report_about(report, severity, checkpoint->policy->name, "%.*s", STR_ARG(summary));
    return (severity == SEVERITY_ERROR ? report_error : report_warning)(report, checkpoint->hook,
                                                                        "%.*s", STR_ARG(summary));
}

bool report_needs_at(Report *report, const Checkpoint *checkpoint, Had had) {
    if (!checkpoint->policy || had_answer(had))
        return report_needs(report, checkpoint->hook, had);
    Unchecked entry = {.configuration = text_printable(report->arena, checkpoint->policy->name),
                       .check = report->id,
                       .reason = text_printable(report->arena, had.reason)};
    for (size_t i = report->unchecked.len;
         i-- > 0 && report->unchecked.items[i].check == entry.check;)
        if (str_eq(report->unchecked.items[i].configuration, entry.configuration))
            return false;
    (void)VEC_PUSH(report->arena, &report->unchecked, entry);
    return false;
}

const Trials *report_needs_trials(Report *report, const Hook *hook) {
    const Trials *trials = hook->trials;
    // A dry run passes just as well if the call fails open.
    if (trials && trials->had.state == HAD_YES && (trials->direct || hook_is_proven(hook)))
        return trials;
    if (doctor_call_fault(report, hook))
        return NULL;
    if (trials && trials->had.state == HAD_YES)
        report_unchecked(report, hook, STR("nothing shows that the dry runs reached it"));
    else
        report_unchecked(report, hook, trials ? trials->had.reason : STR(""));
    return NULL;
}

static Str why_no_review(const Hook *hook) {
    if (!hook->backend)
        return STR("a url has none");
    if (hook->reviews.len && !had_answer(hook->reviews.items[0].answer.had))
        return hook->reviews.items[0].answer.had.reason;
    if (hook->backend->ready_count && !had_answer(hook->backend->endpoints.items[0].knock.had))
        return hook->backend->endpoints.items[0].knock.had.reason;
    return hook->backend->slices.had.reason.len ? hook->backend->slices.had.reason
                                                : STR("none answered");
}

Response report_needs_trial(Report *report, const Hook *hook, TrialKind kind) {
    Response response = trial_response(report->arena, hook, hook->trials, kind);
    if (hook->trials->of[kind].applies && response.kind == RESPONSE_NONE)
        report_unchecked(report, hook, response.text);
    if (hook->trials->of[kind].is_out_of_reach)
        report_unchecked(report, hook,
                         str_concat(report->arena,
                                    STR("a DELETE and an unwelcome object are tried only by a "
                                        "review sent to a pod: "),
                                    why_no_review(hook)));
    return response;
}

Finding *report_suspect(Report *report, const Hook *hook, const Request *request, Severity severity,
                        Str summary) {
    const Evidence *evidence = report->evidence;
    Buf names = buf_in(report->arena);
    const Hook *first_examined = NULL;
    size_t count = 0;
    for (size_t i = 0; i < evidence->hooks.len; i++) {
        const Hook *other = &evidence->hooks.items[i];
        if (other->kind != HOOK_MUTATING || !hook_takes(evidence, other, request))
            continue;
        if (other != hook && report_find(report, other, report->id))
            return NULL;
        if (other != hook && other->trials && other->trials->direct)
            continue;
        first_examined = first_examined || !other->examined ? first_examined : other;
        buf_printf(&names, "%s%.*s (%.*s)", count++ ? ", " : "", STR_ARG(other->name),
                   STR_ARG(other->configuration));
    }
    if (count <= 1)
        return report_at(report, &(Checkpoint){hook}, severity, summary);
    report_unchecked(report, hook, STR("a dry run cannot tell it from other mutating webhooks"));
    if (first_examined != hook)
        return NULL;
    Finding *finding = report_about(report, severity, STR(""), "%.*s", STR_ARG(summary));
    finding_evidence(finding, "it is one of these webhooks: %.*s", STR_ARG(buf_str(&names)));
    return finding;
}

typedef VEC(const Hook *) Suspects;

// Empty if one of them has a finding of this kind already.
static Suspects suspects_of(Report *report, Value event, bool (*is_cleared)(const Hook *)) {
    const Evidence *evidence = report->evidence;
    Request request =
        ordinary_request(report->arena, evidence, &(SampleTarget){POD_KIND, OPERATION_CREATE},
                         value_text(event, "metadata.namespace"), NO_VALUE);
    Suspects out = {0};
    for (size_t i = 0; i < evidence->hooks.len; i++) {
        // The Pod that was refused had labels of which nothing is known.
        const Hook *hook = &evidence->hooks.items[i];
        Hook wide = *hook;
        wide.criteria.object_selector = wide.spec = NO_VALUE;
        if (hook->kind != HOOK_MUTATING || !hook_takes(evidence, &wide, &request))
            continue;
        if (report_find(report, hook, report->id) || event_time(event) < hook_last_change(hook))
            return (Suspects){0};
        if (!is_cleared || !is_cleared(hook))
            (void)VEC_PUSH(report->arena, &out, hook);
    }
    return out;
}

Finding *report_event_suspects(Report *report, Value event, bool (*is_cleared)(const Hook *),
                               Str summary) {
    Suspects suspects = suspects_of(report, event, is_cleared);
    StrVec names = {0};
    bool is_asked = false;
    for (size_t i = 0; i < suspects.len; i++) {
        is_asked = is_asked || suspects.items[i]->examined;
        (void)VEC_PUSH(report->arena, &names, suspects.items[i]->name);
    }
    if (!is_asked)
        return NULL;
    Finding *finding =
        suspects.len == 1 ? report_error(report, suspects.items[0], "%.*s", STR_ARG(summary))
                          : report_about(report, SEVERITY_ERROR, STR(""), "%.*s", STR_ARG(summary));
    Str list = remedy_names(report->arena, &names);
    finding_event(finding, event);
    finding_evidence(finding, "the webhooks that may have changed that Pod: %.*s", STR_ARG(list));
    return finding;
}

bool event_is_current(const Evidence *evidence, Value event, int64_t since) {
    int64_t time = event_time(event);
    return time >= since && time >= evidence->now - (int64_t)EVENT_LIFE_SECONDS;
}

Value event_about(const Evidence *evidence, int64_t since, Str one, Str other) {
    for (size_t i = 0; i < value_item_count(evidence->events.value); i++) {
        Value event = evidence->events.value.items[i];
        Str message = value_text(event, "message");
        if (str_contains(message, one) && str_contains(message, other) &&
            event_is_current(evidence, event, since))
            return event;
    }
    return NO_VALUE;
}

void finding_event(Finding *finding, Value event) {
    if (!value_exists(event))
        return;
    Str subject = event_subject(finding->report->arena, event);
    finding_evidence(finding, "an Event of %.*s says: %.*s", STR_ARG(subject),
                     STR_ARG(value_text(event, "message")));
}
