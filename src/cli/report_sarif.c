// cli/report_sarif.c: `-o sarif`, version 2.1.0, for code scanning. A policy is a rule. The results
// come before the tool that lists the rules, so that they need not be kept.
#include "cli/report.h"
#include "data/json.h"

// No policy can have these names.
#define RULE_ERROR "usher/error"
#define RULE_WARNING "usher/warning"
#define RULE_ADMISSION "usher/admission"

typedef struct {
    MapBuilder rules; // from an id to its place
    size_t written;
} Sarif;

typedef struct {
    Str rule;
    const char *level;
    Str message;
    Value location;
} Entry;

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

static Value in_file(Arena *arena, Str file, size_t line, size_t column) {
    if (file.len == 0)
        return NO_VALUE;
    Value region = MAP_OF(arena, FIELD("startLine", value_int((int64_t)line)),
                          FIELD("startColumn", column ? value_int((int64_t)column) : NO_VALUE));
    return MAP_OF(arena,
                  FIELD("artifactLocation", MAP_OF(arena, FIELD("uri", file_uri(arena, file)))),
                  FIELD("region", line ? region : NO_VALUE));
}

// SARIF reads `[text](target)` in any message as a link, and a manifest must not be able to make
// one.
static Value message_of(Arena *arena, Str text) {
    Buf plain = buf_in(arena);
    bool may_link = str_contains(text, STR("]("));
    for (size_t i = 0; i < text.len; i++) {
        if (may_link && str_find_char(STR("[]\\"), text.ptr[i]) != STR_NPOS)
            buf_add_char(&plain, '\\');
        buf_add_char(&plain, text.ptr[i]);
    }
    return MAP_OF(arena, FIELD("text", value_string(buf_str(&plain))));
}

static Value place_of_rule(Report *report, Str id) {
    MapBuilder *rules = &((Sarif *)report->state)->rules;
    rules->arena = report->arena;
    if (!value_exists(map_find(rules, value_string(id))))
        map_put(rules, value_string(str_copy(report->arena, id)), value_int((int64_t)rules->len));
    return map_find(rules, value_string(id));
}

static void write_entry(Report *report, Arena *arena, Entry entry, Buf *out) {
    buf_add_cstr(out, ((Sarif *)report->state)->written++ ? ",\n" : "\n");
    Value locations =
        value_member_count(entry.location) ? LIST_OF(arena, entry.location) : NO_VALUE;
    json_write(out,
               MAP_OF(arena, FIELD("ruleId", value_string(entry.rule)),
                      FIELD("ruleIndex", place_of_rule(report, entry.rule)),
                      FIELD("level", value_cstr(entry.level)),
                      FIELD("message", message_of(arena, entry.message)),
                      FIELD("locations", locations)),
               JSON_COMPACT);
}

// A denial or a warning names its policy first, in quotes.
static Str policy_named(const Verdict *verdict, Str text) {
    Str name;
    str_cut(text, '\'', &name, &text);
    str_cut(text, '\'', &name, &text);
    Str denier = STR(RULE_ADMISSION);
    for (size_t i = verdict->outcomes.len; i-- > 0;) {
        const PolicyOutcome *outcome = &verdict->outcomes.items[i];
        if (str_eq(outcome->policy, name))
            return name;
        if (outcome->effect == POLICY_DENIED)
            denier = outcome->policy;
    }
    return denier;
}

static Entry entry_of(Arena *arena, const Result *result, Str rule, const char *level, Str text) {
    Str subject = result_subject(arena, result);
    Value logical = MAP_OF(arena, FIELD("fullyQualifiedName", value_string(subject)),
                           FIELD("kind", value_cstr("resource")));
    return (Entry){rule, level, str_concat(arena, str_concat(arena, subject, STR(": ")), text),
                   MAP_OF(arena,
                          FIELD("physicalLocation", in_file(arena, result->file, result->line, 0)),
                          FIELD("logicalLocations", LIST_OF(arena, logical)))};
}

static void write_result(Report *report, Arena *scratch, const Result *result, Buf *out) {
    const Verdict *verdict = &result->verdict;
    if (!verdict->allowed)
        write_entry(report, scratch,
                    entry_of(scratch, result, policy_named(verdict, verdict->message), "error",
                             verdict->message),
                    out);
    for (size_t i = 0; i < verdict->warnings.len; i++) {
        Str text = verdict->warnings.items[i];
        write_entry(report, scratch,
                    entry_of(scratch, result, policy_named(verdict, text), "warning", text), out);
    }
    for (size_t i = 0; verdict->allowed && i < verdict->outcomes.len; i++) {
        const PolicyOutcome *outcome = &verdict->outcomes.items[i];
        Str text = outcome->effect == POLICY_MUTATED ? STR("the policy would change it")
                   : outcome->effect == POLICY_WARNED && verdict->warnings.len == 0
                       ? STR("it fails the policy, which only audits")
                       : STR("");
        if (text.len > 0)
            write_entry(report, scratch, entry_of(scratch, result, outcome->policy, "note", text),
                        out);
    }
    if (result->template)
        write_result(report, scratch, result->template, out);
}

static void write_notes(Report *report, const ReportNoteVec *notes, Str rule, const char *level,
                        Buf *out) {
    Arena *arena = report->arena;
    for (size_t i = 0; i < notes->len; i++) {
        const ReportNote *note = &notes->items[i];
        Str text = note->fix.len ? str_format(arena, "%.*s (%.*s)", STR_ARG(note->message),
                                              STR_ARG(note->fix))
                                 : note->message;
        Value place = in_file(arena, note->file, note->line, note->column);
        write_entry(report, arena,
                    (Entry){rule, level, text, MAP_OF(arena, FIELD("physicalLocation", place))},
                    out);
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
    Arena *arena = report->arena;
    write_notes(report, &report->errors, STR(RULE_ERROR), "error", out);
    write_notes(report, &report->warnings, STR(RULE_WARNING), "warning", out);
    const MapBuilder *known = &((Sarif *)report->state)->rules;
    ListBuilder rules = {.arena = arena};
    for (size_t i = 0; i < known->len; i++)
        list_add(&rules, rule_of(arena, known->members[i].key));
    buf_printf(out,
               "\n], \"invocations\": [{\"executionSuccessful\": %s}], \"tool\": {\"driver\": ",
               report->errors.len ? "false" : "true");
    json_write(out,
               MAP_OF(arena, FIELD("name", value_cstr("usher")),
                      FIELD("version", value_cstr(USHER_VERSION)),
                      FIELD("rules", list_finish(&rules))),
               JSON_COMPACT);
    buf_add_cstr(out, "}}]}\n");
}

const ReportFormat report_sarif = {
    "sarif",
    "{\"$schema\": \"https://json.schemastore.org/sarif-2.1.0.json\", \"version\": \"2.1.0\", "
    "\"runs\": [{\"columnKind\": \"unicodeCodePoints\", \"results\": [",
    write_result,
    write_end,
    sizeof(Sarif),
};
