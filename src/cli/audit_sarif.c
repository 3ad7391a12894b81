// cli/audit_sarif.c: an audit as SARIF 2.1.0. A rule is a policy, and a location is logical, since
// a stored object has no file.
#include "cli/audit_report.h"
#include "data/json.h"

static const char *const levels[AUDIT_EFFECT_COUNT] = {
    [AUDIT_DENIED] = "error",      [AUDIT_REFUSED] = "error", [AUDIT_WARNED] = "warning",
    [AUDIT_IGNORED] = "warning",   [AUDIT_FIXED] = "note",    [AUDIT_WOULD_CHANGE] = "note",
    [AUDIT_UNCHECKED] = "warning",
};

static Value message_of(Arena *arena, Str text) {
    return MAP_OF(arena, FIELD("text", value_string(text)));
}

static void begin(AuditReport *report, Buf *out) {
    (void)report;
    buf_add_cstr(out, "{\"version\":\"2.1.0\",\"runs\":[{\"results\":[");
}

static Value location_of(Arena *arena, const AuditResult *result) {
    Str path =
        str_format(arena, "%.*s/%.*s/%.*s%s%.*s", STR_ARG(gvk_api_version(arena, result->kind)),
                   STR_ARG(result->kind.kind), STR_ARG(result->namespace_name),
                   result->namespace_name.len ? "/" : "", STR_ARG(result->name));
    Value logical = MAP_OF(arena, FIELD("name", value_string(result->name)),
                           FIELD("fullyQualifiedName", value_string(path)),
                           FIELD("kind", value_cstr("resource")));
    return MAP_OF(arena, FIELD("logicalLocations", LIST_OF(arena, logical)));
}

static void write_result(AuditReport *report, Arena *scratch, const AuditResult *result, Buf *out) {
    size_t written = report->shown;
    for (size_t i = 0; i < result->outcomes.len; i++) {
        const AuditOutcome *outcome = &result->outcomes.items[i];
        if (outcome->effect == AUDIT_PASSED)
            continue;
        Buf text = buf_in(scratch);
        audit_write_subject(&text, result);
        buf_add_cstr(&text, result->excluded ? " (not enforced): " : ": ");
        audit_write_outcome(&text, outcome);
        buf_add_cstr(out, written++ ? ",\n" : "\n");
        json_write(out,
                   MAP_OF(scratch, FIELD("ruleId", value_string(outcome->policy)),
                          FIELD("level", value_cstr(levels[outcome->effect])),
                          FIELD("message", message_of(scratch, buf_str(&text))),
                          FIELD("locations", LIST_OF(scratch, location_of(scratch, result)))),
                   JSON_COMPACT);
    }
}

static Value notification(Arena *arena, const char *level, Str text) {
    return MAP_OF(arena, FIELD("level", value_cstr(level)),
                  FIELD("message", message_of(arena, text)));
}

static Value invocation_of(const AuditReport *report) {
    Arena *arena = report->arena;
    ListBuilder notes = {.arena = arena};
    for (size_t i = 0; i < report->errors.len; i++)
        list_add(&notes, notification(arena, "error", report->errors.items[i].message));
    for (size_t i = 0; i < report->scope->skips.len; i++) {
        const AuditSkip *skip = &report->scope->skips.items[i];
        list_add(&notes, notification(arena, "warning",
                                      str_format(arena, "%.*s was not checked: %.*s",
                                                 STR_ARG(skip->policy), STR_ARG(skip->reason))));
    }
    return MAP_OF(arena, FIELD("executionSuccessful", value_bool(report->errors.len == 0)),
                  FIELD("toolExecutionNotifications", list_finish(&notes)));
}

static void end(AuditReport *report, Buf *out) {
    Arena *arena = report->arena;
    ListBuilder rules = {.arena = arena};
    for (size_t i = 0; i < report->scope->checked.len; i++)
        list_add(&rules, MAP_OF(arena, FIELD("id", value_string(report->scope->checked.items[i]))));
    Value driver =
        MAP_OF(arena, FIELD("name", value_cstr("usher")),
               FIELD("version", value_cstr(USHER_VERSION)), FIELD("rules", list_finish(&rules)));
    Value rest = MAP_OF(arena, FIELD("tool", MAP_OF(arena, FIELD("driver", driver))),
                        FIELD("invocations", LIST_OF(arena, invocation_of(report))),
                        FIELD("properties", audit_summary_value(report)));
    buf_add_cstr(out, "\n],");
    buf_add(out, str_skip(json_text(arena, rest), 1));
    buf_add_cstr(out, "]}\n");
}

const AuditFormat audit_sarif = {"sarif", begin, write_result, end};
