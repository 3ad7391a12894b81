// report/format/sarif.c: `-o sarif`, SARIF 2.1.0 for code scanning. The results stand before the
// tool that lists their rules, so that they need not be kept. The summary of an audit is in the
// run's properties.
#include "data/json.h"
#include "policy/dialect/dialect.h"
#include "report/adopted.h"
#include "report/format/format.h"
#include "report/wording.h"

#define OPENING                                                                                    \
    "{\"$schema\": \"https://json.schemastore.org/sarif-2.1.0.json\", \"version\": \"2.1.0\", "    \
    "\"runs\": [{\"columnKind\": \"unicodeCodePoints\", \"results\": ["

// Each policy is a SARIF rule. These are rules too, and no policy can have such a name.
#define RULE_ERROR "usher/error"
#define RULE_WARNING "usher/warning"
#define RULE_ADMISSION "usher/admission"

typedef struct {
    MapBuilder rules; // from a rule's id to its index
    size_t written;
} SarifFormatState;

// What the SARIF results about one object or note have in common. Empty members are left out.
typedef struct {
    Report *report;
    Arena *scratch;
    Buf *out;
    Str subject; // the object, as "Pod shop/web"; it also starts each message
    Str file;
    size_t line, column;
} SarifWriter;

// ---- One SARIF result ----

static Value file_uri(Arena *arena, Str file) {
    Buf uri = buf_in(arena);
    while (str_take_prefix(&file, STR("./")))
        continue;
    buf_add_cstr(&uri, str_has_prefix(file, STR("/")) ? "file://" : "");
    for (size_t i = 0; i < file.len; i++) {
        char c = file.ptr[i];
        if (char_is_alpha(c) || char_is_digit(c) || str_find_char(STR("/-._~"), c) != STR_NPOS)
            buf_add_char(&uri, c);
        else
            buf_printf(&uri, "%%%02X", (unsigned char)c);
    }
    return value_string(buf_str(&uri));
}

static Value physical_location(Arena *arena, Str file, size_t line, size_t column) {
    if (file.len == 0)
        return NO_VALUE;
    Value region = MAP_OF(arena, FIELD("startLine", value_int((int64_t)line)),
                          FIELD("startColumn", column ? value_int((int64_t)column) : NO_VALUE));
    return MAP_OF(arena,
                  FIELD("artifactLocation", MAP_OF(arena, FIELD("uri", file_uri(arena, file)))),
                  FIELD("region", line ? region : NO_VALUE));
}

static Value locations_of(const SarifWriter *writer) {
    Arena *arena = writer->scratch;
    Value physical = physical_location(arena, writer->file, writer->line, writer->column);
    Value logical = MAP_OF(arena, FIELD("fullyQualifiedName", value_string(writer->subject)),
                           FIELD("kind", value_cstr("resource")));
    Value location =
        MAP_OF(arena, FIELD("physicalLocation", physical),
               FIELD("logicalLocations", writer->subject.len ? LIST_OF(arena, logical) : NO_VALUE));
    return value_member_count(location) ? LIST_OF(arena, location) : NO_VALUE;
}

// SARIF reads `[text](target)` in any message as a link, and a manifest must not be able to plant
// a link. Braces are doubled, because a single brace would begin a placeholder.
static Value message_of(Arena *arena, Str text) {
    Buf plain = buf_in(arena);
    bool may_link = str_contains(text, STR("]("));
    for (size_t i = 0; i < text.len; i++) {
        if (may_link && str_find_char(STR("[]\\"), text.ptr[i]) != STR_NPOS)
            buf_add_char(&plain, '\\');
        buf_add_repeat(&plain, text.ptr[i], text.ptr[i] == '{' || text.ptr[i] == '}' ? 2 : 1);
    }
    return MAP_OF(arena, FIELD("text", value_string(buf_str(&plain))));
}

static Value index_of_rule(MapBuilder *rules, Arena *arena, Str id) {
    rules->arena = arena;
    if (!value_exists(map_find(rules, value_string(id))))
        map_put(rules, value_string(str_copy(arena, id)), value_int((int64_t)rules->len));
    return map_find(rules, value_string(id));
}

// `level` is "error", "warning" or "note".
static void write_result(const SarifWriter *writer, Str rule, const char *level, Str message) {
    SarifFormatState *state = writer->report->format_state;
    Arena *scratch = writer->scratch;
    if (writer->subject.len)
        message = str_concat(scratch, str_concat(scratch, writer->subject, STR(": ")), message);
    buf_add_cstr(writer->out, state->written++ ? ",\n" : "\n");
    json_write(writer->out,
               MAP_OF(scratch, FIELD("ruleId", value_string(rule)),
                      FIELD("ruleIndex", index_of_rule(&state->rules, writer->report->arena, rule)),
                      FIELD("level", value_cstr(level)),
                      FIELD("message", message_of(scratch, message)),
                      FIELD("locations", locations_of(writer))),
               JSON_COMPACT);
}

// ---- check ----

static Str rule_for(Str policy) {
    return policy.len ? policy : STR(RULE_ADMISSION);
}

static bool has_warning_from(const Verdict *verdict, Str policy) {
    for (size_t i = 0; i < verdict->warnings.len; i++)
        if (str_eq(verdict_warning_policy(verdict, verdict->warnings.items[i]), policy))
            return true;
    return false;
}

static void write_preview(Report *report, Arena *scratch, const PreviewResult *result, Buf *out) {
    const Verdict *verdict = &result->verdict;
    SarifWriter writer = {.report = report,
                          .scratch = scratch,
                          .out = out,
                          .subject = report_preview_subject(scratch, result),
                          .file = result->file,
                          .line = result->line};
    if (!verdict->allowed)
        write_result(&writer, rule_for(verdict->denied_by), "error", verdict->message);
    for (size_t i = 0; i < verdict->warnings.len; i++) {
        Str text = verdict->warnings.items[i];
        write_result(&writer, rule_for(verdict_warning_policy(verdict, text)), "warning", text);
    }
    PolicySummary summary;
    for (size_t at = 0; policy_next_summary(&verdict->results, &at, &summary);) {
        Str ignored = report_ignored_error(scratch, &summary);
        if (ignored.len > 0)
            write_result(&writer, summary.policy, "warning", ignored);
        if (verdict->allowed && summary.effect == POLICY_EFFECT_MUTATED)
            write_result(&writer, summary.policy, "note", STR("the policy would change it"));
        if (summary.effect == POLICY_EFFECT_WARNED &&
            summary.first->source.policy->type->dialect->is_in_tree &&
            !has_warning_from(verdict, summary.policy))
            write_result(&writer, summary.policy, "note",
                         STR("it fails the policy, which only audits"));
    }
    RemarkVec remarks = remarks_of(scratch, result);
    for (size_t i = 0; i < remarks.len; i++) {
        const Remark *remark = &remarks.items[i];
        const RemarkWords *words = &remark_words[remark->type];
        write_result(&writer, remark->policy, words->level,
                     str_concat(scratch, str_from(words->label), remark->text));
    }
    if (result->template)
        write_preview(report, scratch, result->template, out);
}

// ---- audit ----

static const char *level_of(const Report *report, ScanEffect effect) {
    if (report_fails_on(report, effect))
        return "error";
    return effect == SCAN_FIXED || effect == SCAN_WOULD_CHANGE || effect == SCAN_EXCEPTED ||
                   effect == SCAN_WOULD_CREATE || effect == SCAN_WOULD_UPDATE
               ? "note"
               : "warning";
}

static void write_scan(Report *report, Arena *scratch, const ScanResult *result, Buf *out) {
    Buf subject = buf_in(scratch);
    report_write_scan_subject(&subject, result);
    SarifWriter writer = {
        .report = report, .scratch = scratch, .out = out, .subject = buf_str(&subject)};
    for (size_t i = 0; i < result->outcomes.len; i++) {
        const ScanOutcome *outcome = &result->outcomes.items[i];
        if (outcome->effect == SCAN_PASSED)
            continue;
        Buf text = buf_in(scratch);
        report_write_scan_outcome(&text, outcome);
        buf_add_cstr(&text, report_is_enforced(report, result->excluded) ? "" : " (not enforced)");
        write_result(&writer, outcome->policy, level_of(report, outcome->effect), buf_str(&text));
    }
}

// ---- The end of the run ----

static void write_notes(SarifWriter writer, const ReportNoteVec *notes, Str rule,
                        const char *level) {
    for (size_t i = 0; i < notes->len; i++) {
        const ReportNote *note = &notes->items[i];
        writer.subject = note->file.len ? STR("") : note->source;
        writer.file = note->file;
        writer.line = note->line;
        writer.column = note->column;
        write_result(&writer, rule, level,
                     note->fix.len ? str_format(writer.scratch, "%.*s (%.*s)",
                                                STR_ARG(note->message), STR_ARG(note->fix))
                                   : note->message);
    }
}

static void write_differences(SarifWriter writer) {
    ReportDifferenceVec all = report_differences(writer.report);
    for (size_t i = 0; i < all.len; i++) {
        writer.subject = all.items[i].subject;
        write_result(&writer, all.items[i].policy, "error",
                     report_difference_text(writer.scratch, &all.items[i]));
    }
}

static Value rule_of(Arena *arena, Value id) {
    Str name = value_str(id);
    Str text = str_is(name, RULE_ERROR)     ? STR("An input that could not be checked")
               : str_is(name, RULE_WARNING) ? STR("A likely slip in a policy or a manifest")
               : str_is(name, RULE_ADMISSION)
                   ? STR("A verdict that no one policy gave")
                   : str_concat(arena, STR("The admission policy "), name);
    return MAP_OF(arena, FIELD("id", id), FIELD("shortDescription", message_of(arena, text)));
}

static void write_end(Report *report, Buf *out) {
    const SarifFormatState *state = report->format_state;
    Arena *arena = report->arena;
    SarifWriter writer = {.report = report, .scratch = arena, .out = out};
    for (size_t i = 0; i < report->audit.skips.len; i++) {
        const ScanSkip *skip = &report->audit.skips.items[i];
        write_result(&writer, skip->policy, "warning",
                     str_concat(arena, STR("not checked: "), skip->reason));
    }
    write_differences(writer);
    write_notes(writer, &report->errors, STR(RULE_ERROR), "error");
    write_notes(writer, &report->warnings, STR(RULE_WARNING), "warning");
    buf_printf(out, "\n], \"invocations\": [{\"executionSuccessful\": %s}], ",
               report->errors.len ? "false" : "true");
    if (report->kind == REPORT_AUDIT) {
        buf_add_cstr(out, "\"properties\": ");
        json_write(out, report_audit_summary_value(report), JSON_COMPACT);
        buf_add_cstr(out, ", ");
    }
    ListBuilder rules = {.arena = arena};
    for (size_t i = 0; i < state->rules.len; i++)
        list_add(&rules, rule_of(arena, state->rules.members[i].key));
    buf_add_cstr(out, "\"tool\": {\"driver\": ");
    json_write(out,
               MAP_OF(arena, FIELD("name", value_cstr("usher")),
                      FIELD("version", value_cstr(USHER_VERSION)),
                      FIELD("rules", list_finish(&rules))),
               JSON_COMPACT);
    buf_add_cstr(out, "}}]}\n");
}

const ReportFormat report_sarif = {
    .name = "sarif",
    .write_preview = write_preview,
    .write_scan = write_scan,
    .check = {OPENING, write_end},
    .audit = {OPENING, write_end},
    .state_size = sizeof(SarifFormatState),
    .is_for_ci = true,
};
