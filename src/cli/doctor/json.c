#include "cli/doctor/output.h"

#include "data/build.h"
#include "data/json.h"
#include "doctor/hook.h"

static Value unless_empty(Str text) {
    return text.len ? value_string(text) : NO_VALUE;
}

static Value kind_of(const Hook *hook) {
    return hook ? value_cstr(hook_kind_name(hook)) : NO_VALUE;
}

static Value finding_json(Arena *arena, const Finding *finding) {
    ListBuilder evidence = {.arena = arena}, commands = {.arena = arena};
    Buf fix = buf_in(arena);
    for (size_t i = 0; i < finding->evidence.len; i++)
        list_add(&evidence, value_string(finding->evidence.items[i]));
    for (size_t i = 0; i < finding->fix.len; i++) {
        const FixLine *line = &finding->fix.items[i];
        buf_printf(&fix, "%s%.*s", i ? "\n" : "", STR_ARG(line->text));
        if (line->is_command)
            list_add(&commands, value_string(line->text));
    }
    const char *severity = finding->severity == SEVERITY_ERROR ? "error" : "warning";
    return MAP_OF(
        arena, FIELD("id", value_cstr(finding->id)), FIELD("severity", value_cstr(severity)),
        FIELD("kind", kind_of(finding->hook)),
        FIELD("configuration", value_string(finding->configuration)),
        FIELD("webhook", value_string(finding->webhook)),
        FIELD("summary", value_string(finding->summary)), FIELD("evidence", list_finish(&evidence)),
        FIELD("effect", value_string(finding->effect)), FIELD("fix", value_string(buf_str(&fix))),
        FIELD("commands", list_finish(&commands)));
}

static Value unchecked_json(Arena *arena, const Unchecked *entry) {
    return MAP_OF(arena, FIELD("configuration", value_string(entry->configuration)),
                  FIELD("webhook", value_string(entry->webhook)),
                  FIELD("check", value_cstr(entry->check)),
                  FIELD("reason", value_string(entry->reason)));
}

static Value hook_json(const Report *report, const Hook *hook) {
    Arena *arena = report->arena;
    return MAP_OF(arena, FIELD("kind", kind_of(hook)),
                  FIELD("configuration", value_string(text_printable(arena, hook->configuration))),
                  FIELD("webhook", value_string(text_printable(arena, hook->name))),
                  FIELD("failurePolicy", value_cstr(hook->fails_closed ? "Fail" : "Ignore")),
                  FIELD("target", value_string(text_printable(arena, hook_target(arena, hook)))),
                  FIELD("status", value_cstr(doctor_hook_status(report, hook))),
                  FIELD("proof", unless_empty(text_printable(arena, hook->proof))));
}

void doctor_write_json(Buf *out, const Report *report) {
    Arena *arena = report->arena;
    const HookVec *all = &report->evidence->hooks;
    ListBuilder findings = {.arena = arena}, unchecked = {.arena = arena}, hooks = {.arena = arena};
    for (Severity severity = SEVERITY_ERROR; severity <= SEVERITY_WARNING; severity++)
        for (size_t i = 0; i < report->findings.len; i++)
            if (report->findings.items[i]->severity == severity)
                list_add(&findings, finding_json(arena, report->findings.items[i]));
    for (size_t i = 0; i < report->unchecked.len; i++)
        list_add(&unchecked, unchecked_json(arena, &report->unchecked.items[i]));
    for (size_t i = 0; i < all->len; i++)
        if (all->items[i].examined)
            list_add(&hooks, hook_json(report, &all->items[i]));
    json_write(out,
               MAP_OF(arena, FIELD("findings", list_finish(&findings)),
                      FIELD("unchecked", list_finish(&unchecked)),
                      FIELD("webhooks", list_finish(&hooks))),
               JSON_PRETTY);
    buf_add_char(out, '\n');
}
