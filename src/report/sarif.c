#include "report/sarif.h"

#include "data/json.h"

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
// one. A single brace would begin a placeholder.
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

static Value place_of_rule(MapBuilder *rules, Arena *arena, Str id) {
    rules->arena = arena;
    if (!value_exists(map_find(rules, value_string(id))))
        map_put(rules, value_string(str_copy(arena, id)), value_int((int64_t)rules->len));
    return map_find(rules, value_string(id));
}

static Value locations_of(Arena *arena, const SarifEntry *entry) {
    Value logical = MAP_OF(arena, FIELD("fullyQualifiedName", value_string(entry->subject)),
                           FIELD("kind", value_cstr("resource")));
    Value location = MAP_OF(
        arena, FIELD("physicalLocation", in_file(arena, entry->file, entry->line, entry->column)),
        FIELD("logicalLocations", entry->subject.len ? LIST_OF(arena, logical) : NO_VALUE));
    return value_member_count(location) ? LIST_OF(arena, location) : NO_VALUE;
}

void sarif_add(Sarif *sarif, Arena *arena, Arena *scratch, SarifEntry entry, Buf *out) {
    Buf text = buf_in(scratch);
    buf_add(&text, entry.subject);
    buf_add_cstr(&text, entry.subject.len ? ": " : "");
    buf_add(&text, entry.message);
    if (entry.fix.len)
        buf_printf(&text, " (%.*s)", STR_ARG(entry.fix));
    buf_add_cstr(out, sarif->written++ ? ",\n" : "\n");
    json_write(out,
               MAP_OF(scratch, FIELD("ruleId", value_string(entry.rule)),
                      FIELD("ruleIndex", place_of_rule(&sarif->rules, arena, entry.rule)),
                      FIELD("level", value_cstr(entry.level)),
                      FIELD("message", message_of(scratch, buf_str(&text))),
                      FIELD("locations", locations_of(scratch, &entry))),
               JSON_COMPACT);
}

static Value rule_of(Arena *arena, Value id) {
    Str name = value_str(id);
    Str text = str_is(name, SARIF_RULE_ERROR)     ? STR("An input that could not be checked")
               : str_is(name, SARIF_RULE_WARNING) ? STR("A likely slip in a policy or a manifest")
               : str_is(name, SARIF_RULE_ADMISSION)
                   ? STR("A verdict that no one policy gave")
                   : str_concat(arena, STR("The admission policy "), name);
    return MAP_OF(arena, FIELD("id", id), FIELD("shortDescription", message_of(arena, text)));
}

void sarif_finish(const Sarif *sarif, Arena *arena, bool is_successful, Value properties,
                  Buf *out) {
    ListBuilder rules = {.arena = arena};
    for (size_t i = 0; i < sarif->rules.len; i++)
        list_add(&rules, rule_of(arena, sarif->rules.members[i].key));
    buf_printf(out, "\n], \"invocations\": [{\"executionSuccessful\": %s}], ",
               is_successful ? "true" : "false");
    if (value_exists(properties)) {
        buf_add_cstr(out, "\"properties\": ");
        json_write(out, properties, JSON_COMPACT);
        buf_add_cstr(out, ", ");
    }
    buf_add_cstr(out, "\"tool\": {\"driver\": ");
    json_write(out,
               MAP_OF(arena, FIELD("name", value_cstr("usher")),
                      FIELD("version", value_cstr(USHER_VERSION)),
                      FIELD("rules", list_finish(&rules))),
               JSON_COMPACT);
    buf_add_cstr(out, "}}]}\n");
}
