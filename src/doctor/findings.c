#include "doctor/findings.h"

const char *doctor_severity_name(DoctorSeverity severity) {
    static const char *const names[] = {
        [SEVERITY_ERROR] = "error", [SEVERITY_WARNING] = "warning", [SEVERITY_NOTE] = "note"};
    return names[severity];
}

PRINTF_LIKE(2, 0) static Str sentence(Arena *arena, const char *format, va_list args) {
    Buf text = buf_in(arena);
    buf_vprintf(&text, format, args);
    return str_printable(arena, buf_str(&text));
}

// `name` is used only if `webhook` is NULL.
PRINTF_LIKE(5, 0)
static DoctorFinding *add_finding(DoctorReport *report, const DoctorWebhook *webhook, Str name,
                                  DoctorSeverity severity, const char *format, va_list args) {
    DoctorFinding *finding = ARENA_NEW(report->arena, DoctorFinding, 1);
    if (!finding || !VEC_PUSH(report->arena, &report->findings, finding))
        finding = &report->spare;
    *finding = (DoctorFinding){
        .report = report,
        .id = report->id,
        .severity = severity,
        .webhook = webhook,
        .configuration = str_printable(report->arena, webhook ? webhook->configuration : name),
        .webhook_name = str_printable(report->arena, webhook ? webhook->name : STR("")),
        .summary = sentence(report->arena, format, args)};
    return finding;
}

DoctorFinding *doctor_error(DoctorReport *report, const DoctorWebhook *webhook, const char *format,
                            ...) {
    va_list args;
    va_start(args, format);
    DoctorFinding *finding = add_finding(report, webhook, STR(""), SEVERITY_ERROR, format, args);
    va_end(args);
    return finding;
}

DoctorFinding *doctor_finding(DoctorReport *report, const DoctorWebhook *webhook,
                              DoctorSeverity severity, const char *format, ...) {
    va_list args;
    va_start(args, format);
    DoctorFinding *finding = add_finding(report, webhook, STR(""), severity, format, args);
    va_end(args);
    return finding;
}

DoctorFinding *doctor_finding_about(DoctorReport *report, DoctorSeverity severity, Str name,
                                    const char *format, ...) {
    va_list args;
    va_start(args, format);
    DoctorFinding *finding = add_finding(report, NULL, name, severity, format, args);
    va_end(args);

    return finding;
}

DoctorFinding *doctor_finding_for(DoctorReport *report, const DoctorAdmitter *admitter,
                                  DoctorSeverity severity, const char *format, ...) {
    Str name = admitter->policy ? admitter->policy->spec.name : STR("");
    va_list args;
    va_start(args, format);
    DoctorFinding *finding = add_finding(report, admitter->webhook, name, severity, format, args);
    va_end(args);
    return finding;
}

void doctor_unchecked(DoctorReport *report, const DoctorWebhook *webhook, Str reason) {
    Arena *arena = report->arena;
    DoctorUnchecked entry = {webhook, .check = report->id,
                             .reason =
                                 reason.len ? str_printable(arena, reason) : STR("was not tried")};
    for (size_t i = report->unchecked.len; i-- > 0;) {
        const DoctorUnchecked *other = &report->unchecked.items[i];
        if (other->webhook != webhook || other->check != entry.check)
            break;
        if (str_eq(other->reason, entry.reason))
            return;
    }
    if (webhook) {
        entry.configuration = str_printable(arena, webhook->configuration);
        entry.webhook_name = str_printable(arena, webhook->name);
    }
    (void)VEC_PUSH(arena, &report->unchecked, entry);
}

bool doctor_require(DoctorReport *report, const DoctorWebhook *webhook, KubeFetchStatus fetch) {
    if (!kube_fetch_answered(fetch))
        doctor_unchecked(report, webhook, fetch.reason);
    return kube_fetch_answered(fetch);
}

bool doctor_require_for(DoctorReport *report, const DoctorAdmitter *admitter,
                        KubeFetchStatus fetch) {
    if (!admitter->policy || kube_fetch_answered(fetch))
        return doctor_require(report, admitter->webhook, fetch);
    DoctorUnchecked entry = {.configuration =
                                 str_printable(report->arena, admitter->policy->spec.name),
                             .check = report->id,
                             .reason = str_printable(report->arena, fetch.reason)};
    for (size_t i = report->unchecked.len;
         i-- > 0 && report->unchecked.items[i].check == entry.check;)
        if (str_eq(report->unchecked.items[i].configuration, entry.configuration))
            return false;
    (void)VEC_PUSH(report->arena, &report->unchecked, entry);
    return false;
}

const DoctorFinding *doctor_find(const DoctorReport *report, const DoctorWebhook *webhook,
                                 const char *id) {
    for (size_t i = 0; i < report->findings.len; i++) {
        const DoctorFinding *finding = report->findings.items[i];
        if (finding->webhook == webhook && strcmp(finding->id, id) == 0)
            return finding;
    }
    return NULL;
}

bool finding_is_about(const DoctorFinding *finding, const DoctorAdmitter *admitter) {
    return finding->webhook == admitter->webhook &&
           (admitter->webhook || str_eq(finding->configuration, admitter->policy->spec.name));
}

void doctor_add_suspect(DoctorReport *report, const DoctorWebhook *webhook) {
    (void)VEC_PUSH(report->arena, &report->suspects, webhook);
}

bool doctor_is_suspect(const DoctorReport *report, const DoctorWebhook *webhook) {
    for (size_t i = 0; i < report->suspects.len; i++)
        if (report->suspects.items[i] == webhook)
            return true;
    return false;
}

bool doctor_has_error(const DoctorReport *report) {
    for (size_t i = 0; i < report->findings.len; i++)
        if (report->findings.items[i]->severity == SEVERITY_ERROR)
            return true;
    return false;
}

void finding_evidence(DoctorFinding *finding, const char *format, ...) {
    Arena *arena = finding->report->arena;
    va_list args;
    va_start(args, format);
    Str text = sentence(arena, format, args);
    va_end(args);
    str_vec_add_unique(arena, &finding->evidence, text);
}

void finding_failure(DoctorFinding *finding, const DoctorCallFailure *failure) {
    if (!failure)
        return;
    Str cause = symptom_cause(failure->message);
    finding_evidence(finding, "in %.*s, the API server's call failed: %.*s",
                     STR_ARG(failure->where), STR_ARG(cause));
}

void finding_event(DoctorFinding *finding, Value event) {
    if (!value_exists(event))
        return;
    Str subject = event_subject(finding->report->arena, event);
    finding_evidence(finding, "an Event of %.*s says: %.*s", STR_ARG(subject),
                     STR_ARG(value_text(event, "message")));
}

void finding_effect(DoctorFinding *finding, const char *format, ...) {
    va_list args;
    va_start(args, format);
    finding->effect = sentence(finding->report->arena, format, args);
    va_end(args);
}

PRINTF_LIKE(2, 0) static void add_advice(DoctorFinding *finding, const char *format, va_list args) {
    Arena *arena = finding->report->arena;
    DoctorFixLine line = {sentence(arena, format, args)};
    (void)VEC_PUSH(arena, &finding->fix, line);
}

void finding_fix(DoctorFinding *finding, const char *format, ...) {
    va_list args;
    va_start(args, format);
    add_advice(finding, format, args);
    va_end(args);
}

// Inserts the user's --kubeconfig and --context after the program's name. Without them, a pasted
// command would act on whichever cluster is current.
static void add_literal(Buf *out, Str text, Str kubectl_flags) {
    static const char *const programs[] = {"kubectl ", "usher doctor "};
    for (size_t i = 0; i < COUNT_OF(programs) && kubectl_flags.len; i++) {
        size_t at = str_find(text, str_from(programs[i]));
        if (at == STR_NPOS)
            continue;
        at += strlen(programs[i]);
        buf_printf(out, "%.*s%.*s ", (int)at, text.ptr, STR_ARG(kubectl_flags));
        text = str_skip(text, at);
    }
    buf_add(out, text);
}

Str doctor_command_text(const DoctorReport *report, const char *pattern, const Str *words,
                        size_t count) {
    Str rest = str_from(pattern), flags = report->evidence->options.kubectl_flags, part;
    Buf out = buf_in(report->arena);
    for (size_t i = 0; i < count && str_cut(rest, '%', &part, &rest); i++) {
        add_literal(&out, part, flags);
        shell_add_word(&out, words[i]);
    }
    add_literal(&out, rest, flags);
    return buf_str(&out);
}

void finding_command(DoctorFinding *finding, const char *pattern, const Str *words, size_t count) {
    DoctorFixLine line = {doctor_command_text(finding->report, pattern, words, count),
                          .is_command = true, .is_verbatim = true};
    (void)VEC_PUSH(finding->report->arena, &finding->fix, line);
}

void finding_changes(DoctorFinding *finding, DoctorChange change) {
    if (finding->fix.len)
        finding->fix.items[finding->fix.len - 1].change = change;
}

// Returns whether there was a command among the lines from `first` on.
static bool comment_out(DoctorFinding *finding, size_t first) {
    bool had_command = false;
    for (size_t i = first; i < finding->fix.len; i++) {
        DoctorFixLine *line = &finding->fix.items[i];
        if (line->is_command)
            line->text = str_concat(finding->report->arena, STR("# "), line->text);
        had_command |= line->is_command;
        line->is_command = false;
    }
    return had_command;
}

void finding_suggestion(DoctorFinding *finding, const char *pattern, const Str *words,
                        size_t count) {
    size_t first = finding->fix.len;
    finding_command(finding, pattern, words, count);
    comment_out(finding, first);
}

void finding_only_suggest(DoctorFinding *finding) {
    comment_out(finding, 0);
}

void finding_withhold(DoctorFinding *finding, const char *format, ...) {
    va_list args;
    va_start(args, format);
    if (comment_out(finding, 0))
        add_advice(finding, format, args);
    va_end(args);
}
