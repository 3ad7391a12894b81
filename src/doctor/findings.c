#include "doctor/findings.h"

#include "controller/record.h"
#include "data/build.h"
#include "data/json.h"
#include "doctor/checks/remedy.h"
#include "doctor/hook.h"

PRINTF_LIKE(2, 0) static Str sentence(Arena *arena, const char *format, va_list args) {
    Buf text = buf_in(arena);
    buf_vprintf(&text, format, args);
    return text_printable(arena, buf_str(&text));
}

static Finding *add(Report *report, Severity severity, const Hook *hook, Str summary) {
    Finding *finding = ARENA_NEW(report->arena, Finding, 1);
    if (!finding || !VEC_PUSH(report->arena, &report->findings, finding))
        finding = &report->spare;
    *finding = (Finding){report, report->id, severity, hook, .summary = summary};
    if (hook) {
        finding->configuration = text_printable(report->arena, hook->configuration);
        finding->webhook = text_printable(report->arena, hook->name);
    }
    return finding;
}

Finding *report_error(Report *report, const Hook *hook, const char *format, ...) {
    va_list args;
    va_start(args, format);
    Str summary = sentence(report->arena, format, args);
    va_end(args);
    return add(report, SEVERITY_ERROR, hook, summary);
}

Finding *report_warning(Report *report, const Hook *hook, const char *format, ...) {
    va_list args;
    va_start(args, format);
    Str summary = sentence(report->arena, format, args);
    va_end(args);
    return add(report, SEVERITY_WARNING, hook, summary);
}

Finding *report_about(Report *report, Severity severity, Str name, const char *format, ...) {
    va_list args;
    va_start(args, format);
    Finding *finding = add(report, severity, NULL, sentence(report->arena, format, args));
    va_end(args);
    finding->configuration = text_printable(report->arena, name);
    return finding;
}

void report_unchecked(Report *report, const Hook *hook, Str reason) {
    Arena *arena = report->arena;
    Unchecked entry = {hook, .check = report->id,
                       .reason = reason.len ? text_printable(arena, reason) : STR("was not tried")};
    for (size_t i = report->unchecked.len; i-- > 0;) {
        const Unchecked *other = &report->unchecked.items[i];
        if (other->hook != hook || other->check != entry.check)
            break;
        if (str_eq(other->reason, entry.reason))
            return;
    }
    if (hook) {
        entry.configuration = text_printable(arena, hook->configuration);
        entry.webhook = text_printable(arena, hook->name);
    }
    (void)VEC_PUSH(arena, &report->unchecked, entry);
}

bool report_needs(Report *report, const Hook *hook, Had had) {
    if (!had_answer(had))
        report_unchecked(report, hook, had.reason);
    return had_answer(had);
}

const Finding *report_find(const Report *report, const Hook *hook, const char *id) {
    for (size_t i = 0; i < report->findings.len; i++) {
        const Finding *finding = report->findings.items[i];
        if (finding->hook == hook && strcmp(finding->id, id) == 0)
            return finding;
    }
    return NULL;
}

bool report_has_error(const Report *report) {
    for (size_t i = 0; i < report->findings.len; i++)
        if (report->findings.items[i]->severity == SEVERITY_ERROR)
            return true;
    return false;
}

void finding_evidence(Finding *finding, const char *format, ...) {
    Arena *arena = finding->report->arena;
    va_list args;
    va_start(args, format);
    Str text = sentence(arena, format, args);
    va_end(args);
    text_add_once(arena, &finding->evidence, text);
}

void finding_failure(Finding *finding, const CallFailure *failure) {
    if (!failure)
        return;
    Str cause = symptom_cause(failure->message);
    finding_evidence(finding, "in %.*s, the API server's call failed: %.*s",
                     STR_ARG(failure->where), STR_ARG(cause));
}

void finding_effect(Finding *finding, const char *format, ...) {
    va_list args;
    va_start(args, format);
    finding->effect = sentence(finding->report->arena, format, args);
    va_end(args);
}

void finding_fix(Finding *finding, const char *format, ...) {
    Arena *arena = finding->report->arena;
    va_list args;
    va_start(args, format);
    FixLine line = {sentence(arena, format, args)};
    va_end(args);
    (void)VEC_PUSH(arena, &finding->fix, line);
}

// Pasted without the flags, a command would act on whichever cluster is the current one.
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

void finding_command(Finding *finding, const char *pattern, const Str *words, size_t count) {
    Arena *arena = finding->report->arena;
    Str rest = str_from(pattern), flags = finding->report->evidence->options.kubectl_flags, part;
    Buf out = buf_in(arena);
    for (size_t i = 0; i < count && str_cut(rest, '%', &part, &rest); i++) {
        add_literal(&out, part, flags);
        shell_add_word(&out, words[i]);
    }
    add_literal(&out, rest, flags);
    (void)VEC_PUSH(arena, &finding->fix, ((FixLine){buf_str(&out), .is_command = true}));
}

// The patch is still given, since it is the way out while no replica runs. In selectors, usher
// leaves the terms of other writers alone.
static void warn_of_undoing(Finding *finding, const Hook *hook, const char *field) {
    static const char warning[] = "usher writes this entry, and undoes such a patch while it runs: "
                                  "change the policy, or the installation's flags.";
    Value annotations = value_path(hook->holder, "metadata.annotations");
    if (!str_has_suffix(hook->name, STR(PLAN_DOMAIN)) ||
        !value_exists(value_field(annotations, RECORD_ANNOTATION)) ||
        str_contains(str_from(field), STR("Selector")))
        return;
    for (size_t i = 0; i < finding->fix.len; i++)
        if (str_eq(finding->fix.items[i].text, str_from(warning)))
            return;
    finding_fix(finding, "%s", warning);
}

static void patch_hook(Finding *finding, const Hook *hook, const char *field, Value value,
                       Value condition) {
    Arena *arena = finding->report->arena;
    Value guard = hook->kind == HOOK_CONVERSION
                      ? NO_VALUE
                      : remedy_operation(arena, "test", hook_pointer(arena, hook, "name"),
                                         value_string(hook->name));
    Value change = remedy_operation(arena, value_exists(value) ? "add" : "remove",
                                    hook_pointer(arena, hook, field), value);
    finding_command(finding, "kubectl patch % % --type=json -p %",
                    WORDS(hook_resource(hook), hook->configuration,
                          json_text(arena, LIST_OF(arena, guard, condition, change))));
    warn_of_undoing(finding, hook, field);
}

void finding_patch_hook(Finding *finding, const Hook *hook, const char *field, Value value) {
    patch_hook(finding, hook, field, value, NO_VALUE);
}

void finding_create_in_hook(Finding *finding, const Hook *hook, const char *field, Value value) {
    Arena *arena = finding->report->arena;
    patch_hook(finding, hook, field, value,
               remedy_operation(arena, "test", hook_pointer(arena, hook, field), value_null()));
}
