// report/json.c: `-o json`. One document, with each result on a line of its own.
#include "data/json.h"
#include "report/report.h"

static Value string_if_any(Str text) {
    return text.len ? value_string(text) : NO_VALUE;
}

static Value string_list(Arena *arena, const StrVec *strings) {
    ListBuilder list = {.arena = arena};
    for (size_t i = 0; i < strings->len; i++)
        list_add(&list, value_string(strings->items[i]));
    return list_finish(&list);
}

static Value outcomes_of(Arena *arena, const Verdict *verdict) {
    static const char *const effects[] = {
        [POLICY_EFFECT_PASSED] = "passed",
        [POLICY_EFFECT_MUTATED] = "mutated",
        [POLICY_EFFECT_WARNED] = "warned",
        [POLICY_EFFECT_DENIED] = "denied",
    };
    ListBuilder list = {.arena = arena};
    for (size_t i = 0; i < verdict->outcomes.len; i++) {
        const PolicySummary *outcome = &verdict->outcomes.items[i];
        list_add(&list, MAP_OF(arena, FIELD("policy", value_string(outcome->policy)),
                               FIELD("binding", value_string(outcome->binding)),
                               FIELD("effect", value_cstr(effects[outcome->effect])),
                               FIELD("error", string_if_any(outcome->error))));
    }
    return list_finish(&list);
}

static Value result_value(Arena *scratch, const PreviewResult *result) {
    const AdmissionRequest *request = &result->request;
    const Verdict *verdict = &result->verdict;
    MapBuilder map = {.arena = scratch};
    map_set(&map, "source", value_string(report_source(scratch, result->file, result->line)));
    map_set(&map, "template", string_if_any(str_from(result->path)));
    map_set(&map, "apiVersion", value_string(gvk_api_version(scratch, request->kind)));
    map_set(&map, "kind", value_string(request->kind.kind));
    map_set(&map, "namespace", value_string(request->namespace_name));
    map_set(&map, "name", value_string(request->name));
    map_set(&map, "operation", value_string(operation_name(request->operation)));
    map_set(&map, "allowed", value_bool(verdict->allowed));
    if (!verdict->allowed) {
        map_set(&map, "code", value_int(verdict->code));
        map_set(&map, "reason", value_string(verdict->reason));
        map_set(&map, "message", value_string(verdict->message));
    }
    map_set(&map, "enforced", value_bool(!result_exemption(result)));
    map_set(&map, "warnings", string_list(scratch, &verdict->warnings));
    if (value_member_count(verdict->audit_annotations))
        map_set(&map, "auditAnnotations", verdict->audit_annotations);
    map_set(&map, "policies", outcomes_of(scratch, verdict));
    map_set(&map, "assumptions", string_list(scratch, &result->assumptions));
    map_set(&map, "trace", result->trace);
    map_set(&map, "patch", result->patch);
    map_set(&map, "object", result->object);
    if (result->template)
        map_set(&map, "templates", LIST_OF(scratch, result_value(scratch, result->template)));
    else if (!result->workload)
        map_set(&map, "templates", value_list(NULL, 0));
    return map_finish(&map);
}

static void write_result(Report *report, Arena *scratch, const PreviewResult *result, Buf *out) {
    buf_add_cstr(out, report->results ? ",\n" : "\n");
    json_write(out, result_value(scratch, result), JSON_COMPACT);
}

static void write_notes(Arena *arena, const char *name, const ReportNoteVec *notes, Buf *out) {
    buf_printf(out, ", \"%s\": [", name);
    for (size_t i = 0; i < notes->len; i++) {
        const ReportNote *note = &notes->items[i];
        buf_add_cstr(out, i ? ",\n" : "\n");
        json_write(
            out,
            MAP_OF(arena,
                   FIELD("source", value_string(report_source(arena, note->file, note->line))),
                   FIELD("message", value_string(note->message)),
                   FIELD("fix", string_if_any(note->fix))),
            JSON_COMPACT);
    }
    buf_add_cstr(out, notes->len ? "\n]" : "]");
}

static void write_end(Report *report, Buf *out) {
    buf_add_cstr(out, "\n]");
    write_notes(report->arena, "errors", &report->errors, out);
    write_notes(report->arena, "warnings", &report->warnings, out);
    buf_add_cstr(out, "}\n");
}

const ReportFormat report_json = {"json", "{\"results\": [", write_result, write_end};
