#include "cli/doctor/output.h"

#include "data/build.h"
#include "data/json.h"
#include "doctor/causes.h"
#include "doctor/evidence/webhook.h"

static Value kind_of(const DoctorWebhook *webhook) {
    return webhook ? value_cstr(doctor_webhook_kind(webhook)) : NO_VALUE;
}

static Value finding_json(Arena *arena, const DoctorFinding *finding, int64_t cause) {
    ListBuilder commands = {.arena = arena};
    Buf fix = buf_in(arena);
    for (size_t i = 0; i < finding->fix.len; i++) {
        const DoctorFixLine *line = &finding->fix.items[i];
        buf_printf(&fix, "%s%.*s", i ? "\n" : "", STR_ARG(line->text));
        if (line->is_command)
            list_add(&commands, value_string(line->text));
    }
    const char *severity = doctor_severity_name(finding->severity);
    return MAP_OF(arena, FIELD("id", value_cstr(finding->id)),
                  FIELD("severity", value_cstr(severity)), FIELD("kind", kind_of(finding->webhook)),
                  FIELD("configuration", value_string(finding->configuration)),
                  FIELD("webhook", value_string(finding->webhook_name)),
                  FIELD("summary", value_string(finding->summary)),
                  FIELD("evidence", value_string_list(arena, &finding->evidence)),
                  FIELD("effect", value_string(finding->effect)),
                  FIELD("fix", value_string(buf_str(&fix))),
                  FIELD("commands", list_finish(&commands)), FIELD("cause", value_int(cause)));
}

// *last_cause is the highest number that a cause has been given so far.
static Value findings_json(Arena *arena, const DoctorFindingVec *findings, int64_t *last_cause) {
    DoctorCauseVec causes = doctor_causes(arena, findings);
    ListBuilder list = {.arena = arena};
    for (size_t i = 0; i < causes.len; i++) {
        ++*last_cause;
        for (size_t j = 0; j < causes.items[i].len; j++)
            list_add(&list, finding_json(arena, causes.items[i].items[j], *last_cause));
    }
    return list_finish(&list);
}

static Value unchecked_json(Arena *arena, const DoctorUnchecked *entry) {
    return MAP_OF(arena, FIELD("kind", kind_of(entry->webhook)),
                  FIELD("configuration", value_string(entry->configuration)),
                  FIELD("webhook", value_string(entry->webhook_name)),
                  FIELD("check", value_cstr(entry->check)),
                  FIELD("reason", value_string(entry->reason)));
}

static Value webhook_json(const DoctorReport *report, const DoctorWebhook *webhook) {
    Arena *arena = report->arena;
    return MAP_OF(
        arena, FIELD("kind", kind_of(webhook)),
        FIELD("configuration", value_string(str_printable(arena, webhook->configuration))),
        FIELD("webhook", value_string(str_printable(arena, webhook->name))),
        FIELD("failurePolicy", value_cstr(webhook->fails_closed ? "Fail" : "Ignore")),
        FIELD("target", value_string(str_printable(arena, doctor_webhook_target(arena, webhook)))),
        FIELD("status", value_cstr(doctor_webhook_status(report, webhook))),
        FIELD("proof", value_string_or_absent(str_printable(arena, webhook->proof))));
}

void doctor_write_json(Buf *out, const DoctorReport *report) {
    Arena *arena = report->arena;
    const DoctorWebhookVec *all = &report->evidence->webhooks;
    int64_t last_cause = 0;
    Value findings = findings_json(arena, &report->findings, &last_cause);
    Value notes = findings_json(arena, &report->notes, &last_cause);
    ListBuilder unchecked = {.arena = arena}, webhooks = {.arena = arena};
    for (size_t i = 0; i < report->unchecked.len; i++)
        list_add(&unchecked, unchecked_json(arena, &report->unchecked.items[i]));
    for (size_t i = 0; i < all->len; i++)
        if (all->items[i].examined)
            list_add(&webhooks, webhook_json(report, &all->items[i]));
    json_write(out,
               MAP_OF(arena, FIELD("findings", findings), FIELD("notes", notes),
                      FIELD("unchecked", list_finish(&unchecked)),
                      FIELD("webhooks", list_finish(&webhooks))),
               JSON_PRETTY);
    buf_add_char(out, '\n');
}
