// report/audit_json.c: an audit for programs: one document, as JSON or as YAML.
#include "data/json.h"
#include "data/yaml.h"
#include "report/audit_report.h"

static Value unless_empty(Str text) {
    return text.len ? value_string(text) : NO_VALUE;
}

static Value outcomes_of(Arena *arena, const ScanResult *result) {
    ListBuilder outcomes = {.arena = arena};
    for (size_t i = 0; i < result->outcomes.len; i++) {
        const ScanOutcome *outcome = &result->outcomes.items[i];
        if (outcome->effect != SCAN_PASSED)
            list_add(&outcomes,
                     MAP_OF(arena, FIELD("policy", value_string(outcome->policy)),
                            FIELD("binding", unless_empty(outcome->binding)),
                            FIELD("effect", value_cstr(audit_words[outcome->effect].key)),
                            FIELD("message", unless_empty(outcome->message))));
    }
    return list_finish(&outcomes);
}

// The fields that `usher check` has too hold what they hold there.
static Value result_of(const AuditReport *report, Arena *arena, const ScanResult *result) {
    ListBuilder warnings = {.arena = arena};
    for (size_t i = 0; i < result->warnings.len; i++)
        list_add(&warnings, value_string(result->warnings.items[i]));
    return MAP_OF(
        arena, FIELD("apiVersion", value_string(gvk_api_version(arena, result->kind))),
        FIELD("kind", value_string(result->kind.kind)),
        FIELD("namespace", value_string(result->namespace_name)),
        FIELD("name", value_string(result->name)),
        FIELD("allowed", value_bool(!scan_result_has(result, SCAN_DENIED))),
        FIELD("code", result->code ? value_int(result->code) : NO_VALUE),
        FIELD("reason", unless_empty(result->reason)),
        FIELD("message", unless_empty(result->message)),
        FIELD("enforced", value_bool(audit_report_enforces(report, result->excluded))),
        FIELD("warnings", list_finish(&warnings)), FIELD("policies", outcomes_of(arena, result)),
        FIELD("patch", value_exists(result->patch) ? result->patch : value_list(NULL, 0)));
}

static Value notes_of(Arena *arena, const AuditNoteVec *notes) {
    ListBuilder list = {.arena = arena};
    for (size_t i = 0; i < notes->len; i++) {
        const AuditNote *note = &notes->items[i];
        list_add(&list, MAP_OF(arena, FIELD("source", value_string(note->source)),
                               FIELD("message", value_string(note->message)),
                               FIELD("fix", unless_empty(note->fix))));
    }
    return list_finish(&list);
}

static Value with_counts(Arena *arena, Value map, const ScanCounts *counts) {
    MapBuilder fields = map_builder_from(arena, map);
    map_set(&fields, "objects", value_int((int64_t)counts->objects));
    for (size_t i = SCAN_DENIED; i < SCAN_EFFECT_COUNT; i++)
        map_set(&fields, audit_words[i].key, value_int((int64_t)counts->effects[i]));
    return map_finish(&fields);
}

Value audit_summary_value(const AuditReport *report) {
    Arena *arena = report->arena;
    ListBuilder rows = {.arena = arena}, skips = {.arena = arena};
    for (size_t i = 0; i < report->tally.rows.len; i++) {
        const ScanTallyRow *row = &report->tally.rows.items[i];
        Value names =
            MAP_OF(arena, FIELD("policy", value_string(row->name)),
                   FIELD("namespace", value_string(row->namespace_name)),
                   FIELD("enforced", value_bool(audit_report_enforces(report, row->excluded))));
        list_add(&rows, with_counts(arena, names, &row->counts));
    }
    for (size_t i = 0; i < report->scope->skips.len; i++) {
        const ScanSkip *skip = &report->scope->skips.items[i];
        list_add(&skips, MAP_OF(arena, FIELD("policy", value_string(skip->policy)),
                                FIELD("reason", value_string(skip->reason))));
    }
    return MAP_OF(arena, FIELD("summary", list_finish(&rows)),
                  FIELD("totals", with_counts(arena, value_empty_map(), &report->totals)),
                  FIELD("notChecked", list_finish(&skips)),
                  FIELD("errors", notes_of(arena, &report->errors)),
                  FIELD("warnings", notes_of(arena, &report->warnings)));
}

// ---- JSON ----

static void write_json_result(AuditReport *report, Arena *scratch, const ScanResult *result,
                              Buf *out) {
    buf_add_cstr(out, report->shown ? ",\n" : "\n");
    json_write(out, result_of(report, scratch, result), JSON_COMPACT);
}

static void end_json(AuditReport *report, Buf *out) {
    Value rest = audit_summary_value(report);
    buf_add_cstr(out, "\n]");
    for (size_t i = 0; i < value_member_count(rest); i++) {
        buf_printf(out, ",\n\"%.*s\":", STR_ARG(value_str(rest.members[i].key)));
        json_write(out, rest.members[i].value, JSON_COMPACT);
    }
    buf_add_cstr(out, "}\n");
}

const AuditFormat audit_json = {"{\"results\":[", write_json_result, end_json};

// ---- YAML ----

static void write_yaml_result(AuditReport *report, Arena *scratch, const ScanResult *result,
                              Buf *out) {
    buf_add_cstr(out, report->shown ? "" : "results:\n");
    yaml_write(out, LIST_OF(scratch, result_of(report, scratch, result)));
}

static void end_yaml(AuditReport *report, Buf *out) {
    buf_add_cstr(out, report->shown ? "" : "results: []\n");
    yaml_write(out, audit_summary_value(report));
}

const AuditFormat audit_yaml = {"", write_yaml_result, end_yaml};
