// cli/report_json.c: `-o json`. One document, with each result on a line of its own.
#include "cli/report.h"
#include "data/json.h"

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
        [POLICY_PASSED] = "passed",
        [POLICY_MUTATED] = "mutated",
        [POLICY_WARNED] = "warned",
        [POLICY_DENIED] = "denied",
    };
    ListBuilder list = {.arena = arena};
    for (size_t i = 0; i < verdict->outcomes.len; i++) {
        const PolicyOutcome *outcome = &verdict->outcomes.items[i];
        list_add(&list, MAP_OF(arena, FIELD("policy", value_string(outcome->policy)),
                               FIELD("binding", value_string(outcome->binding)),
                               FIELD("effect", value_cstr(effects[outcome->effect])),
                               FIELD("error", string_if_any(outcome->error))));
    }
    return list_finish(&list);
}

static void write_result(const Report *report, Arena *scratch, const Result *result, Buf *out) {
    const Request *request = &result->request;
    const Verdict *verdict = &result->verdict;
    MapBuilder map = {.arena = scratch};
    map_set(&map, "source",
            value_string(str_format(scratch, "%.*s:%zu", STR_ARG(result->file), result->line)));
    map_set(&map, "apiVersion", value_string(gvk_api_version(scratch, request->kind)));
    map_set(&map, "kind", value_string(request->kind.kind));
    map_set(&map, "namespace", value_string(request->namespace_name));
    map_set(&map, "name", value_string(request->name));
    map_set(&map, "allowed", value_bool(verdict->allowed));
    if (!verdict->allowed) {
        map_set(&map, "code", value_int(verdict->code));
        map_set(&map, "reason", value_string(verdict->reason));
        map_set(&map, "message", value_string(verdict->message));
    }
    map_set(&map, "enforced", value_bool(!verdict->excluded));
    map_set(&map, "warnings", string_list(scratch, &verdict->warnings));
    if (value_member_count(verdict->audit_annotations))
        map_set(&map, "auditAnnotations", verdict->audit_annotations);
    map_set(&map, "policies", outcomes_of(scratch, verdict));
    map_set(&map, "assumptions", string_list(scratch, &result->assumptions));
    map_set(&map, "patch", result->patch);
    map_set(&map, "object", result->object);
    buf_add_cstr(out, report->results ? ",\n" : "\n");
    json_write(out, map_finish(&map), JSON_COMPACT);
}

static void write_end(const Report *report, Buf *out) {
    buf_add_cstr(out, "\n], \"errors\": [");
    for (size_t i = 0; i < report->errors.len; i++) {
        const ReportError *error = &report->errors.items[i];
        buf_add_cstr(out, i ? ",\n" : "\n");
        json_write(out,
                   MAP_OF(report->arena, FIELD("source", value_string(error->source)),
                          FIELD("message", value_string(error->message)),
                          FIELD("fix", string_if_any(error->fix))),
                   JSON_COMPACT);
    }
    buf_add_cstr(out, report->errors.len ? "\n]}\n" : "]}\n");
}

const ReportFormat report_json = {"json", "{\"results\": [", write_result, write_end};
