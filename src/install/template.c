#include "install/template.h"

#include "base/utf8.h"
#include "data/json.h"
#include "data/yaml.h"

// The same test as Helm's `if`, for booleans, strings, lists and maps.
static bool is_set(Value value) {
    return value.kind == VALUE_BOOL
               ? value.boolean
               : value_str(value).len || value_item_count(value) || value_member_count(value);
}

// Removes the line's comment. False if the comment is "if NAME" or "unless NAME", and is not met.
static bool take_condition(Str *line, Value variables) {
    Str condition, keyword, name;
    str_cut(*line, '#', line, &condition);
    str_cut(str_trim(condition), ' ', &keyword, &name);
    return !str_is(keyword, is_set(value_get(variables, name)) ? "unless" : "if");
}

// JSON may hold characters that YAML refuses, such as DEL, or reads as a line break, such as NEL.
// Both languages read the escape \uXXXX, and YAML accepts every character that is too large for it.
static void add_json_as_yaml(Buf *out, Str json) {
    for (size_t at = 0; at < json.len;) {
        uint32_t c = utf8_next(json, &at);
        if (c > '~' && c <= 0xFFFF)
            buf_printf(out, "\\u%04x", c);
        else
            utf8_add(out, c);
    }
}

// The output is not scanned again, so a value may contain "${".
static void substitute(Arena *arena, Buf *out, Str line, Value variables) {
    for (size_t at; (at = str_find(line, STR("${"))) < line.len;) {
        bool is_quoted = at > 0 && line.ptr[at - 1] == '"';
        buf_add(out, str_slice(line, 0, at));
        Str name;
        str_cut(str_skip(line, at + 2), '}', &name, &line);
        Str json = json_text(arena, value_get(variables, name));
        if (is_quoted && str_take_prefix(&json, STR("\"")))
            str_take_suffix(&json, STR("\""));
        add_json_as_yaml(out, json);
    }
    buf_add(out, line);
    buf_add_char(out, '\n');
}

bool template_expand(Arena *arena, Str text, Value variables, Value *out, Diag *diag) {
    Buf yaml = buf_in(arena);
    size_t dropped_indent = SIZE_MAX; // that of the line whose block is being left out
    for (Str line; str_next_part(&text, '\n', &line);) {
        Str content = str_trim(line);
        if (content.len == 0 || content.ptr[0] == '#')
            continue;
        size_t indent = (size_t)(content.ptr - line.ptr);
        if (indent > dropped_indent)
            continue;
        bool is_kept = take_condition(&line, variables);
        dropped_indent = is_kept ? SIZE_MAX : indent;
        if (is_kept)
            substitute(arena, &yaml, line, variables);
    }
    Source *source = ARENA_NEW(arena, Source, 1);
    if (!source || arena->exhausted)
        return diag_no_memory(diag);
    *source = (Source){.name = STR("(manifest template)"), .text = buf_str(&yaml)};
    Node parsed;
    if (!yaml_parse(arena, (Span){source, 0, source->text.len}, &parsed, diag))
        return false;
    *out = parsed.value;
    return true;
}
