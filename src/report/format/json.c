// report/format/json.c: `-o json`. One document, with each result on a line of its own.
#include "data/json.h"
#include "k8s/object.h"
#include "report/format/format.h"
#include "report/wording.h"

// ---- What check and audit have in common ----

static void set_identity(MapBuilder *map, Gvk kind, Str namespace_name, Str name) {
    map_set(map, "apiVersion", value_string(gvk_api_version(map->arena, kind)));
    map_set(map, "kind", value_string(kind.kind));
    map_set(map, "namespace", value_string(namespace_name));
    map_set(map, "name", value_string(name));
}

static void set_verdict(MapBuilder *map, const Verdict *verdict, bool is_enforced) {
    map_set(map, "allowed", value_bool(verdict->allowed));
    if (verdict->code) {
        map_set(map, "code", value_int(verdict->code));
        map_set(map, "reason", value_string(verdict->reason));
        map_set(map, "message", value_string(verdict->message));
    }
    map_set(map, "enforced", value_bool(is_enforced));
    map_set(map, "warnings", value_string_list(map->arena, &verdict->warnings));
}

static Value notes_value(Arena *arena, const ReportNoteVec *notes) {
    ListBuilder list = {.arena = arena};
    for (size_t i = 0; i < notes->len; i++) {
        const ReportNote *note = &notes->items[i];
        list_add(&list, MAP_OF(arena, FIELD("source", value_string(note->source)),
                               FIELD("message", value_string(note->message)),
                               FIELD("fix", value_string_or_absent(note->fix))));
    }
    return list_finish(&list);
}

static void write_item(Buf *out, size_t index, Value item) {
    buf_add_cstr(out, index ? ",\n" : "\n");
    json_write(out, item, JSON_COMPACT);
}

// ---- check ----

static Value reference_to(Arena *arena, Value object) {
    MapBuilder map = {.arena = arena};
    set_identity(&map, gvk_of(object), object_namespace(object), object_name(object));
    return map_finish(&map);
}

static Value policy_value(Arena *arena, const PolicySummary *summary) {
    MapBuilder map = {.arena = arena};
    map_set(&map, "policy", value_string(summary->policy));
    map_set(&map, "binding", value_string(summary->binding));
    map_set(&map, "effect", value_cstr(policy_effect_name(summary->effect)));
    map_set(&map, "mode", summary->first->warn_only ? value_cstr("warn") : NO_VALUE);
    map_set(&map, "error", value_string_or_absent(summary->error));
    ListBuilder generated = {.arena = arena};
    for (const PolicyResult *result = summary->first; result; result = policy_result_next(result)) {
        if (result->outcome == POLICY_OUTCOME_EXCEPTED) {
            map_set(&map, "excepted", value_string(result->message));
        } else if (result->outcome == POLICY_OUTCOME_DELETED) {
            Value next = value_string_or_absent(remarks_next_run(arena, result));
            map_set(&map, "deletes",
                    MAP_OF(arena, FIELD("schedule", value_string(result->message)),
                           FIELD("nextRun", next)));
        } else if (result->outcome == POLICY_OUTCOME_GENERATED) {
            Value source =
                value_exists(result->before) ? reference_to(arena, result->before) : NO_VALUE;
            list_add(&generated,
                     value_with(arena, reference_to(arena, result->after), STR("cloneOf"), source));
        }
    }
    map_set(&map, "generates", value_unless_empty(list_finish(&generated)));
    return map_finish(&map);
}

static Value policies_value(Arena *arena, const Verdict *verdict) {
    ListBuilder list = {.arena = arena};
    PolicySummary summary;
    for (size_t at = 0; policy_next_summary(&verdict->results, &at, &summary);)
        list_add(&list, policy_value(arena, &summary));
    return list_finish(&list);
}

// In descending order of severity.
static Value actions_value(Arena *arena, unsigned actions) {
    return LIST_OF(arena, actions & ACTION_DENY ? value_cstr("Deny") : NO_VALUE,
                   actions & ACTION_WARN ? value_cstr("Warn") : NO_VALUE,
                   actions & ACTION_AUDIT ? value_cstr("Audit") : NO_VALUE);
}

// A rule with several actions is one violation, so that the length of the list counts rules. An
// error is a violation if something is done about it.
static Value violations_value(Arena *arena, const Verdict *verdict) {
    ListBuilder list = {.arena = arena};
    for (size_t i = 0; i < verdict->results.len; i++) {
        const PolicyResult *result = &verdict->results.items[i];
        if (!result->actions)
            continue;
        Value actions = actions_value(arena, result->actions);
        list_add(&list,
                 MAP_OF(arena, FIELD("policy", value_string(result->policy)),
                        FIELD("binding", value_string(result->binding)),
                        FIELD("action", value_at(actions, 0)), FIELD("actions", actions),
                        FIELD("message", value_string(result->message)),
                        FIELD("isError", value_bool(result->outcome == POLICY_OUTCOME_ERROR))));
    }
    return list_finish(&list);
}

static Value preview_value(Arena *arena, const PreviewResult *result) {
    const AdmissionRequest *request = &result->request;
    const Verdict *verdict = &result->verdict;
    MapBuilder map = {.arena = arena};
    map_set(&map, "source", value_string(report_source(arena, result->file, result->line)));
    map_set(&map, "template", value_string_or_absent(str_from(result->template_path)));
    set_identity(&map, request->kind, request->namespace_name, request->name);
    map_set(&map, "operation", value_string(operation_name(request->operation)));
    set_verdict(&map, verdict, !report_preview_exemption(result));
    if (value_member_count(verdict->audit_annotations))
        map_set(&map, "auditAnnotations", verdict->audit_annotations);
    map_set(&map, "policies", policies_value(arena, verdict));
    map_set(&map, "violations", violations_value(arena, verdict));
    map_set(&map, "generated", policy_results_generated(arena, &verdict->results));
    map_set(&map, "deleted", value_bool(policy_results_would_delete(&verdict->results)));
    map_set(&map, "assumptions", value_string_list(arena, &result->assumptions));
    map_set(&map, "trace", result->trace);
    map_set(&map, "patch", result->patch);
    map_set(&map, "object", result->object);
    if (result->template)
        map_set(&map, "templates", LIST_OF(arena, preview_value(arena, result->template)));
    else if (!result->workload)
        map_set(&map, "templates", value_list(NULL, 0));
    return map_finish(&map);
}

static void write_preview(Report *report, Arena *scratch, const PreviewResult *result, Buf *out) {
    write_item(out, report->result_count, preview_value(scratch, result));
}

static void write_list(Buf *out, const char *name, Value list) {
    buf_printf(out, ", \"%s\": [", name);
    for (size_t i = 0; i < value_item_count(list); i++)
        write_item(out, i, list.items[i]);
    buf_add_cstr(out, value_item_count(list) ? "\n]" : "]");
}

static void end_check(Report *report, Buf *out) {
    buf_add_cstr(out, "\n]");
    if (value_exists(report->check.migration))
        write_list(out, "policies", report->check.migration);
    write_list(out, "errors", notes_value(report->arena, &report->errors));
    write_list(out, "warnings", notes_value(report->arena, &report->warnings));
    buf_add_cstr(out, "}\n");
}

// ---- audit ----

static Value findings_value(Arena *arena, const ScanResult *result) {
    ListBuilder list = {.arena = arena};
    for (size_t i = 0; i < result->outcomes.len; i++) {
        const ScanOutcome *outcome = &result->outcomes.items[i];
        if (outcome->effect != SCAN_PASSED)
            list_add(
                &list,
                MAP_OF(arena, FIELD("policy", value_string(outcome->policy)),
                       FIELD("binding", value_string_or_absent(outcome->binding)),
                       FIELD("effect", value_cstr(report_effect_words[outcome->effect].key)),
                       FIELD("message", value_string_or_absent(outcome->message)),
                       FIELD("template", value_string_or_absent(str_from(outcome->template_path))),
                       FIELD("pods", outcome->pod_count ? value_int((int64_t)outcome->pod_count)
                                                        : NO_VALUE),
                       FIELD("foundIn",
                             value_unless_empty(value_string_list(arena, &outcome->objects)))));
    }
    return list_finish(&list);
}

Value report_scan_value(const Report *report, Arena *arena, const ScanResult *result) {
    Verdict verdict = {.allowed = !scan_result_has(result, SCAN_DENIED),
                       .code = result->code,
                       .reason = result->reason,
                       .message = result->message,
                       .warnings = result->warnings};
    MapBuilder map = {.arena = arena};
    set_identity(&map, result->kind, result->namespace_name, result->name);
    map_set(&map, "workload", value_string_or_absent(workload_ref_text(arena, result->workload)));
    set_verdict(&map, &verdict, report_is_enforced(report, result->excluded));
    map_set(&map, "policies", findings_value(arena, result));
    map_set(&map, "patch", value_exists(result->patch) ? result->patch : value_list(NULL, 0));
    return map_finish(&map);
}

static Value with_counts(Arena *arena, Value map, const ScanCounts *counts) {
    MapBuilder fields = map_builder_from(arena, map);
    map_set(&fields, "objects", value_int((int64_t)counts->objects));
    for (size_t i = SCAN_DENIED; i < SCAN_EFFECT_COUNT; i++)
        if (i < SCAN_EXCEPTED || counts->effects[i] > 0)
            map_set(&fields, report_effect_words[i].key, value_int((int64_t)counts->effects[i]));
    return map_finish(&fields);
}

static Value work_value(Arena *arena, const ScanWorkVec *all) {
    ListBuilder list = {.arena = arena};
    for (size_t i = 0; i < all->len; i++) {
        const ScanWork *work = &all->items[i];
        list_add(&list, MAP_OF(arena, FIELD("policy", value_string(work->policy)),
                               FIELD("wouldCreate", value_int((int64_t)work->created)),
                               FIELD("wouldUpdate", value_int((int64_t)work->updated)),
                               FIELD("wouldDelete", value_int((int64_t)work->deleted)),
                               FIELD("errors", value_int((int64_t)work->errors)),
                               FIELD("complete", value_bool(!work->is_incomplete)),
                               FIELD("nextRun", value_string_or_absent(work->next_run)),
                               FIELD("notes", value_string_list(arena, &work->notes))));
    }
    return value_unless_empty(list_finish(&list));
}

Value report_audit_summary_value(const Report *report) {
    Arena *arena = report->arena;
    ListBuilder rows = {.arena = arena}, skips = {.arena = arena};
    for (size_t i = 0; i < report->audit.by_policy.rows.len; i++) {
        const ScanTallyRow *row = &report->audit.by_policy.rows.items[i];
        Value names =
            MAP_OF(arena, FIELD("policy", value_string(row->name)),
                   FIELD("namespace", value_string(row->namespace_name)),
                   FIELD("enforced", value_bool(report_is_enforced(report, row->excluded))));
        list_add(&rows, with_counts(arena, names, &row->counts));
    }
    for (size_t i = 0; i < report->audit.skips.len; i++) {
        const ScanSkip *skip = &report->audit.skips.items[i];
        list_add(&skips, MAP_OF(arena, FIELD("policy", value_string(skip->policy)),
                                FIELD("reason", value_string(skip->reason))));
    }
    return MAP_OF(arena, FIELD("summary", list_finish(&rows)),
                  FIELD("totals", with_counts(arena, value_empty_map(), &report->audit.totals)),
                  FIELD("background", work_value(arena, &report->audit.work)),
                  FIELD("notChecked", list_finish(&skips)), FIELD("adopted", report->audit.adopted),
                  FIELD("comparison", report->audit.comparison),
                  FIELD("errors", notes_value(arena, &report->errors)),
                  FIELD("warnings", notes_value(arena, &report->warnings)));
}

static void write_scan(Report *report, Arena *scratch, const ScanResult *result, Buf *out) {
    write_item(out, report->result_count, report_scan_value(report, scratch, result));
}

static void end_audit(Report *report, Buf *out) {
    Value summary = report_audit_summary_value(report);
    buf_add_cstr(out, "\n]");
    for (size_t i = 0; i < value_member_count(summary); i++) {
        buf_printf(out, ",\n\"%.*s\":", STR_ARG(value_str(summary.members[i].key)));
        json_write(out, summary.members[i].value, JSON_COMPACT);
    }
    buf_add_cstr(out, "}\n");
}

const ReportFormat report_json = {
    .name = "json",
    .write_preview = write_preview,
    .write_scan = write_scan,
    .check = {"{\"results\": [", end_check},
    .audit = {"{\"results\":[", end_audit},
};
