#include "data/documents.h"

#include "data/build.h"
#include "data/encoding.h"
#include "data/json.h"
#include "data/json/spans.h"
#include "data/yaml.h"

typedef struct {
    Arena *arena;
    const Source *source;
    unsigned options;
    NodeVec *out;
    Diag *diag;
    DiagVec *faults; // may be NULL
} DocumentReader;

// The API server leaves the type out of the items of a PodList.
static Value inherit_type(Arena *arena, Value item, Value list) {
    if (item.kind != VALUE_MAP || value_text(item, "kind").len ||
        value_text(item, "apiVersion").len)
        return item;
    Str kind = value_text(list, "kind");
    str_take_suffix(&kind, STR("List"));
    if (kind.len == 0)
        return item;
    item = value_with(arena, item, STR("apiVersion"), value_field(list, "apiVersion"));
    return value_with(arena, item, STR("kind"), value_string(kind));
}

// Whether the document is an API server's empty list that has no `items` at all. An object whose
// kind merely ends in "List" has a name.
static bool lacks_items(Value document) {
    return value_member_count(document) == 3 && value_exists(value_field(document, "apiVersion")) &&
           value_exists(value_path(document, "metadata.resourceVersion")) &&
           !value_exists(value_path(document, "metadata.name"));
}

static bool add_document(DocumentReader *reader, Node document) {
    if (document.value.kind == VALUE_NULL)
        return true;
    Value items = value_field(document.value, "items");
    Str kind = value_text(document.value, "kind");
    bool is_empty_list = str_has_suffix(kind, STR("List")) &&
                         (items.kind == VALUE_NULL || lacks_items(document.value));
    bool is_list = is_empty_list || (kind.len > 0 && items.kind == VALUE_LIST);
    if (!is_list || !(reader->options & DOCUMENTS_FLATTEN_LISTS)) {
        bool added = VEC_PUSH(reader->arena, reader->out, document);
        return (added && !reader->arena->exhausted) || diag_no_memory(reader->diag);
    }
    Node list = node_field(document, "items");
    for (size_t i = 0; i < value_item_count(items); i++) {
        Node item = node_at(list, i);
        item.value = inherit_type(reader->arena, item.value, document.value);
        if (!add_document(reader, item))
            return false;
    }
    return true;
}

// Moves the current error to `faults` and returns true, so that reading continues. Returns false if
// the caller gave no `faults`, or if memory ran out.
static bool record_fault(DocumentReader *reader) {
    if (!reader->faults || reader->arena->exhausted)
        return false;
    if (!VEC_PUSH(reader->arena, reader->faults, *reader->diag))
        return diag_no_memory(reader->diag);
    *reader->diag = (Diag){0};
    return true;
}

static bool read_yaml_range(DocumentReader *reader, size_t from, size_t to) {
    Node document;
    if (from == to)
        return true;
    Span range = {reader->source, from, to - from};
    return yaml_parse(reader->arena, range, &document, reader->diag)
               ? add_document(reader, document)
               : record_fault(reader);
}

static bool read_yaml(DocumentReader *reader, size_t start) {
    Str text = reader->source->text, rest = str_skip(text, start);
    for (Str line; str_next_part(&rest, '\n', &line);) {
        size_t line_start = (size_t)(line.ptr - text.ptr);
        if (!str_take_prefix(&line, STR("---")))
            continue;
        if (!read_yaml_range(reader, start, line_start))
            return false;
        line = str_trim(line);
        if (line.len > 0 && line.ptr[0] != '#') {
            diag_set_fix(reader->diag, "start the document on the next line");
            Span span = {reader->source, (size_t)(line.ptr - text.ptr), line.len};
            return diag_fail(reader->diag, span, "only a comment may follow '---'");
        }
        start = text.len - rest.len;
    }
    return read_yaml_range(reader, start, text.len);
}

// The tree has just been built here, so it may be changed in place.
static void normalize_numbers(Value *value) {
    for (size_t i = 0; i < value_item_count(*value); i++)
        normalize_numbers((Value *)&value->items[i]);
    for (size_t i = 0; i < value_member_count(*value); i++)
        normalize_numbers((Value *)&value->members[i].value);
    *value = json_normalize_number(*value);
}

// YAML in flow style also starts with '{', so try YAML when JSON fails. If both fail, report the
// JSON error only if the text looks like JSON.
static bool fall_back_to_yaml(DocumentReader *reader, size_t start) {
    Diag as_json = *reader->diag;
    *reader->diag = (Diag){0};
    Str rest = str_skip(reader->source->text, start);
    size_t documents = reader->out->len;
    if (read_yaml(reader, start))
        return true;
    if (reader->out->len == documents && str_has_prefix(str_trim(str_skip(rest, 1)), STR("\"")))
        *reader->diag = as_json;
    return false;
}

static bool read_json(DocumentReader *reader) {
    for (size_t at = 0, count = 0; at < reader->source->text.len; count++) {
        size_t start = at;
        Value value;
        if (!json_parse_next(reader->arena, reader->source, &at, &value, reader->diag))
            return count < 2 && reader->diag->span.source && fall_back_to_yaml(reader, start);
        // A captured AdmissionReview did not go through kubectl, so its numbers are kept as
        // written.
        if (!str_is(value_text(value, "kind"), "AdmissionReview"))
            normalize_numbers(&value);
        const SpanTree *place = json_spans(reader->arena, reader->source, start);
        if (!add_document(reader, node_make(value, place)))
            return false;
    }
    return true;
}

bool documents_read_lenient(Arena *arena, Str name, Str bytes, unsigned options, NodeVec *out,
                            DiagVec *faults, Diag *diag) {
    Source *source = ARENA_RAW(arena, Source, 1);
    if (!source)
        return diag_no_memory(diag);
    *source = (Source){str_copy(arena, name), encoding_decode(arena, bytes)};
    if (arena->exhausted || !source_index(arena, source))
        return diag_no_memory(diag);
    size_t nul = str_find_char(source->text, '\0');
    if (nul != STR_NPOS) {
        diag_set_fix(diag, "if it is UTF-16 with no byte order mark, save it as UTF-8");
        return diag_fail(diag, ((Span){source, nul, 1}), "this is not text: it holds a zero byte");
    }
    DocumentReader reader = {
        .arena = arena, .source = source, .options = options, .out = out, .diag = diag};
    if (str_has_prefix(str_trim(source->text), STR("{")))
        return read_json(&reader);
    reader.faults = faults;
    return read_yaml(&reader, 0);
}

bool documents_read(Arena *arena, Str name, Str bytes, unsigned options, NodeVec *out, Diag *diag) {
    return documents_read_lenient(arena, name, bytes, options, out, NULL, diag);
}
