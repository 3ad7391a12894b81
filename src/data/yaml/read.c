#include "base/base64.h"
#include "base/number.h"
#include "base/utf8.h"
#include "data/build.h"
#include "data/json.h"
#include "data/yaml.h"
#include "data/yaml/scalar.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <yaml.h>

// An alias shares its anchor's tree in memory, but code that walks the result visits the tree once
// for each alias. kubectl limits the proportion of nodes that come from aliases, and usher also
// limits their bytes.
#define MAX_ALIASED_BYTES (64 * MIB)
// For each token, libyaml scans all the open brackets, so its work grows with the sum of the depths
// of all nodes. That sum is limited, not counting the first FREE_LEVELS levels, which no ordinary
// file exceeds. The deepest allowed map uses half of the limit.
#define FREE_LEVELS 100
#define MAX_LEVELS_IN_ALL 200000000
#define STANDARD_TAG "tag:yaml.org,2002:"

// How large a tree is once its aliases are expanded.
typedef struct {
    size_t nodes, bytes, height;
} Extent;

typedef struct {
    Value value;
    SpanTree place;
    Extent extent;
} Item;

typedef struct {
    Arena *arena;
    Diag *diag;
    Span range;
    bool has_yaml_1_2_booleans; // only `true` and `false`, and not `on` or `no`
    yaml_parser_t parser;
    yaml_event_t event;
    size_t line, column, offset; // the position of the last mark, relative to the range
    MapBuilder anchor_numbers;
    VEC(Item) anchors;
    Extent read, aliased;
    size_t depth, levels_in_all;
} YamlReader;

// Converts a libyaml mark, which counts characters, to a byte offset. Marks arrive in order, so
// each call continues from the previous one.
static size_t offset_of(YamlReader *reader, yaml_mark_t mark) {
    Str text = span_text(reader->range);
    size_t offset = reader->offset, line = reader->line, column = reader->column;
    while (offset < text.len && (line < mark.line || (line == mark.line && column < mark.column))) {
        column++;
        if (LIKELY((signed char)text.ptr[offset] >= ' ')) {
            offset++;
            continue;
        }
        size_t next = offset;
        uint32_t c = utf8_next(text, &next);
        offset = next;
        if (c == '\n' || c == '\r' || c == 0x85 || c == 0x2028 || c == 0x2029) {
            line++;
            column = 0;
        }
    }
    reader->offset = offset;
    reader->line = line;
    reader->column = column;
    return reader->range.start + reader->offset;
}

static Span event_span(YamlReader *reader) {
    size_t start = offset_of(reader, reader->event.start_mark);
    return (Span){reader->range.source, start, offset_of(reader, reader->event.end_mark) - start};
}

static void advise(Diag *diag, Str problem, Str found) {
    if (str_has_prefix(found, STR("\t")) || str_contains(problem, STR("tab character")))
        diag_set_fix(diag, "indent with spaces, not tabs");
    else if (str_contains(problem, STR("mapping values are not allowed")))
        diag_set_fix(diag, "check the indentation; a value that holds ': ' needs quotes or '>-'");
    else if (str_contains(problem, STR("unknown escape")))
        diag_set_fix(diag, "double the backslash, or use single quotes");
    else if (str_contains(problem, STR("did not find expected key")) ||
             str_contains(problem, STR("did not find expected '-'")))
        diag_set_fix(diag, "check the indentation; a value that starts with a quote or a bracket "
                           "and goes on after it needs quotes of its own, or '>-'");
}

static bool syntax_error(YamlReader *reader) {
    const yaml_parser_t *parser = &reader->parser;
    if (parser->error == YAML_MEMORY_ERROR || !parser->problem)
        return diag_no_memory(reader->diag);
    Span span = {reader->range.source, reader->range.start + parser->problem_offset, 1};
    if (parser->error != YAML_READER_ERROR)
        span.start = offset_of(reader, parser->problem_mark);
    advise(reader->diag, str_from(parser->problem), str_skip(span.source->text, span.start));
    // A no-break space after a colon, often pasted from a web page, makes the key part of a value,
    // and libyaml reports the error on a later line.
    Str before = str_slice(span.source->text, reader->range.start, span.start);
    size_t no_break = str_find(before, STR(":\xC2\xA0"));
    if (no_break != STR_NPOS)
        diag_set_fix(reader->diag, "line %zu has a no-break space after ':'; make it a plain one",
                     span_position((Span){span.source, reader->range.start + no_break}).line);
    if (!parser->context || parser->context_mark.line == parser->problem_mark.line)
        return diag_fail(reader->diag, span, "invalid YAML: %s", parser->problem);
    return diag_fail(reader->diag, span, "invalid YAML: %s, %s that starts on line %zu",
                     parser->problem, parser->context,
                     span_position(reader->range).line + parser->context_mark.line);
}

static bool advance(YamlReader *reader) {
    yaml_event_delete(&reader->event);
    return yaml_parser_parse(&reader->parser, &reader->event) || syntax_error(reader);
}

static Str library_text(const yaml_char_t *text) {
    return str_from((const char *)text);
}

static bool decode_binary(YamlReader *reader, Str text, Item *item) {
    Buf bytes = buf_in(reader->arena), repaired = buf_in(reader->arena);
    if (!base64_decode(&bytes, text))
        return diag_fail(reader->diag, item->place.span, "a !!binary value must be base64");
    utf8_add_repaired(&repaired, buf_str(&bytes));
    item->value = value_string(buf_str(&repaired));
    return true;
}

static bool apply_tag(YamlReader *reader, Str tag, Str text, Item *item) {
    static const struct {
        const char *name;
        ValueKind kind;
    } typed[] = {
        {"int", VALUE_INT}, {"float", VALUE_DOUBLE}, {"bool", VALUE_BOOL}, {"null", VALUE_NULL}};
    if (!str_take_prefix(&tag, STR(STANDARD_TAG)))
        return true;
    for (size_t i = 0; i < COUNT_OF(typed); i++) {
        if (!str_is(tag, typed[i].name))
            continue;
        item->value = yaml_resolve(text);
        if (typed[i].kind == VALUE_DOUBLE && item->value.kind == VALUE_INT)
            item->value = value_double((double)item->value.integer);
        if (item->value.kind != typed[i].kind)
            return diag_fail(reader->diag, item->place.span, "'%.*s' is not a !!%s", STR_ARG(text),
                             typed[i].name);
    }
    return !str_is(tag, "binary") || decode_binary(reader, text, item);
}

static Str scalar_text(const yaml_event_t *event) {
    return (Str){(const char *)event->data.scalar.value, event->data.scalar.length};
}

static bool read_scalar(YamlReader *reader, Item *item) {
    Str text = str_copy(reader->arena, scalar_text(&reader->event));
    Str tag = library_text(reader->event.data.scalar.tag);
    bool plain = tag.len == 0 && reader->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    item->value = plain ? yaml_resolve(text) : value_string(text);
    if (reader->has_yaml_1_2_booleans && item->value.kind == VALUE_BOOL &&
        !str_eq_nocase(text, STR("true")) && !str_eq_nocase(text, STR("false")))
        item->value = value_string(text);
    item->extent.bytes = text.len;
    return apply_tag(reader, tag, text, item);
}

static bool too_much_aliasing(const YamlReader *reader) {
    double nodes = (double)(reader->read.nodes + reader->aliased.nodes);
    double allowed = 0.99 - 0.89 * fmin(fmax((nodes - 400000) / 3600000, 0), 1);
    return reader->aliased.bytes > MAX_ALIASED_BYTES ||
           (nodes > 1000 && (double)reader->aliased.nodes / nodes > allowed);
}

static bool read_alias(YamlReader *reader, Item *item) {
    Str name = library_text(reader->event.data.alias.anchor);
    Span span = item->place.span;
    Value number = map_find(&reader->anchor_numbers, value_string(name));
    if (!value_exists(number)) {
        diag_set_fix(reader->diag, "an anchor must be complete before its alias, and in the same "
                                   "document; text that starts with '*' needs quotes");
        return diag_fail(reader->diag, span, "unknown anchor '%.*s'", STR_ARG(name));
    }
    *item = reader->anchors.items[number.integer];
    reader->aliased.nodes += item->extent.nodes;
    reader->aliased.bytes += item->extent.bytes;
    if (too_much_aliasing(reader))
        return diag_fail(reader->diag, span, "document contains excessive aliasing");
    return true;
}

static bool read_item(YamlReader *reader, Item *item);

// Reads the item at the current event as a part of `parent`, and moves past it.
static bool read_child(YamlReader *reader, Item *parent, Item *child) {
    if (!read_item(reader, child))
        return false;
    parent->extent.nodes += child->extent.nodes;
    parent->extent.bytes += child->extent.bytes;
    parent->extent.height = size_max(parent->extent.height, child->extent.height + 1);
    return advance(reader);
}

static bool make_json(YamlReader *reader, Item *item) {
    if (item->value.kind == VALUE_DOUBLE && !isfinite(value_as_double(item->value))) {
        diag_set_fix(reader->diag, "put it in quotes");
        return diag_fail(reader->diag, item->place.span, "JSON has no infinity or NaN");
    }
    item->value = json_normalize_number(item->value);
    return true;
}

typedef VEC(SpanTree) SpanTreeVec;

static bool read_sequence(YamlReader *reader, Item *list, SpanTreeVec *places) {
    ListBuilder items = {.arena = reader->arena};
    while (reader->event.type != YAML_SEQUENCE_END_EVENT) {
        Item item;
        if (!read_child(reader, list, &item) || !make_json(reader, &item))
            return false;
        list_add(&items, item.value);
        if (!VEC_PUSH(reader->arena, places, item.place))
            return diag_no_memory(reader->diag);
    }
    list->value = list_finish(&items);
    return true;
}

// kubectl writes a fractional key with the precision of a 32-bit float.
static void add_float_key(Buf *out, float number) {
    if (!isfinite(number)) {
        buf_add_cstr(out, isnan(number) ? ".nan" : number > 0 ? ".inf" : "-.inf");
        return;
    }
    char text[32];
    for (int digits = 0; digits < 9; digits++) {
        snprintf(text, sizeof text, "%.*e", digits, (double)number);
        if (strtof(text, NULL) == number)
            break;
    }
    number_add_double_g(out, strtod(text, NULL));
}

static bool make_key(YamlReader *reader, Item *key) {
    Buf text = buf_in(reader->arena);
    if (key->value.kind == VALUE_STRING)
        return true;
    if (key->value.kind == VALUE_BOOL) {
        buf_add_cstr(&text, key->value.boolean ? "true" : "false");
    } else if (key->value.kind == VALUE_INT) {
        buf_add_int(&text, key->value.integer);
    } else if (key->value.kind == VALUE_DOUBLE) {
        add_float_key(&text, (float)value_as_double(key->value));
    } else {
        if (key->value.kind == VALUE_MAP)
            diag_set_fix(reader->diag, "if this is a template's {{ ... }}, render it first");
        return diag_fail(reader->diag, key->place.span, "a key cannot be %s",
                         value_kind_name(key->value));
    }
    key->value = value_string(buf_str(&text));
    return true;
}

static bool merge_map(YamlReader *reader, Node from, MapBuilder *members, SpanTreeVec *places) {
    if (from.value.kind != VALUE_MAP)
        return diag_fail(reader->diag, from.span, "'<<' takes a map, or a list of maps");
    for (size_t i = 0; i < from.value.len; i++)
        map_put(members, from.value.members[i].key, from.value.members[i].value);
    for (size_t i = 0; i < from.place->child_count; i++)
        if (!VEC_PUSH(reader->arena, places, from.place->children[i]))
            return diag_no_memory(reader->diag);
    return true;
}

// When several maps are merged, the first takes precedence, so it is applied last.
static bool merge(YamlReader *reader, Node from, MapBuilder *members, SpanTreeVec *places) {
    if (from.value.kind != VALUE_LIST)
        return merge_map(reader, from, members, places);
    for (size_t i = from.value.len; i > 0; i--)
        if (!merge_map(reader, node_at(from, i - 1), members, places))
            return false;
    return true;
}

static bool at_merge_key(const yaml_event_t *event) {
    return event->type == YAML_SCALAR_EVENT && str_is(scalar_text(event), "<<") &&
           (event->data.scalar.plain_implicit ||
            str_is(library_text(event->data.scalar.tag), STANDARD_TAG "merge"));
}

static bool read_mapping(YamlReader *reader, Item *map, SpanTreeVec *places) {
    MapBuilder members = {.arena = reader->arena};
    while (reader->event.type != YAML_MAPPING_END_EVENT) {
        bool merges = at_merge_key(&reader->event);
        Item key, item;
        if (!read_child(reader, map, &key) || !make_key(reader, &key) ||
            !read_child(reader, map, &item) || !make_json(reader, &item))
            return false;
        if (merges) {
            if (!merge(reader, node_make(item.value, &item.place), &members, places))
                return false;
            continue;
        }
        item.place.key = value_str(key.value);
        item.place.key_span = key.place.span;
        map_put(&members, key.value, item.value);
        if (!VEC_PUSH(reader->arena, places, item.place))
            return diag_no_memory(reader->diag);
    }
    map->value = map_finish(&members);
    return true;
}

static bool read_collection(YamlReader *reader, Item *item) {
    bool is_map = reader->event.type == YAML_MAPPING_START_EVENT;
    SpanTreeVec places = {0};
    item->extent.height = 1;
    reader->depth++;
    if (!advance(reader) ||
        !(is_map ? read_mapping(reader, item, &places) : read_sequence(reader, item, &places)))
        return false;
    reader->depth--;
    item->place.span.len = offset_of(reader, reader->event.end_mark) - item->place.span.start;
    item->place.children = places.items;
    item->place.child_count = places.len;
    return !is_map || span_tree_index_keys(reader->arena, &item->place) ||
           diag_no_memory(reader->diag);
}

static Str anchor_of(const yaml_event_t *event) {
    if (event->type == YAML_SCALAR_EVENT)
        return library_text(event->data.scalar.anchor);
    if (event->type == YAML_MAPPING_START_EVENT)
        return library_text(event->data.mapping_start.anchor);
    return library_text(event->data.sequence_start.anchor);
}

static bool within_depth(YamlReader *reader, const Item *item) {
    if (reader->depth + item->extent.height > VALUE_MAX_DEPTH)
        return diag_fail(reader->diag, item->place.span, "nested more than 10000 levels deep");
    if (reader->levels_in_all > MAX_LEVELS_IN_ALL) {
        diag_set_fix(reader->diag, "write it as JSON");
        return diag_fail(reader->diag, item->place.span, "too many values are nested too deeply");
    }
    return true;
}

// Reads one item. The current event is the item's first on entry, and its last on return.
static bool read_item(YamlReader *reader, Item *item) {
    *item = (Item){.place.span = event_span(reader), .extent.nodes = 1};
    reader->read.nodes++;
    reader->levels_in_all += reader->depth - size_min(reader->depth, FREE_LEVELS);
    if (reader->event.type == YAML_ALIAS_EVENT)
        return read_alias(reader, item) && within_depth(reader, item);
    Str anchor = anchor_of(&reader->event);
    if (anchor.len > 0)
        anchor = str_copy(reader->arena, anchor);
    bool is_scalar = reader->event.type == YAML_SCALAR_EVENT;
    if (!within_depth(reader, item) ||
        !(is_scalar ? read_scalar(reader, item) : read_collection(reader, item)))
        return false;
    if (anchor.len > 0 && VEC_PUSH(reader->arena, &reader->anchors, *item))
        map_put(&reader->anchor_numbers, value_string(anchor),
                value_int((int64_t)reader->anchors.len - 1));
    return !reader->arena->exhausted || diag_no_memory(reader->diag);
}

// Reads the next document. The end of the stream gives null, as an empty document does.
static bool read_document(YamlReader *reader, Node *out) {
    SpanTree *place = ARENA_RAW(reader->arena, SpanTree, 1);
    if (!place)
        return diag_no_memory(reader->diag);
    do {
        if (!advance(reader))
            return false;
    } while (reader->event.type == YAML_STREAM_START_EVENT);
    Item root = {.value = value_null(), .place.span = reader->range};
    if (reader->event.type != YAML_STREAM_END_EVENT &&
        !(advance(reader) && read_item(reader, &root) && make_json(reader, &root) &&
          advance(reader)))
        return false;
    *place = root.place;
    *out = node_make(root.value, place);
    return true;
}

static bool open_reader(Arena *arena, Span range, YamlReader *reader, Diag *diag) {
    *reader = (YamlReader){arena, diag, range, .anchor_numbers.arena = arena};
    if (!yaml_parser_initialize(&reader->parser))
        return diag_no_memory(diag);
    Str text = span_text(range);
    yaml_parser_set_input_string(&reader->parser, (const unsigned char *)text.ptr, text.len);
    return true;
}

static void close_reader(YamlReader *reader) {
    yaml_event_delete(&reader->event);
    yaml_parser_delete(&reader->parser);
}

bool yaml_parse(Arena *arena, Span range, Node *out, Diag *diag) {
    YamlReader reader;
    if (!open_reader(arena, range, &reader, diag))
        return false;
    bool ok = read_document(&reader, out);
    close_reader(&reader);
    return ok;
}

bool yaml_parse_stream(Arena *arena, Span range, NodeVec *out, Diag *diag) {
    YamlReader reader;
    if (!open_reader(arena, range, &reader, diag))
        return false;
    reader.has_yaml_1_2_booleans = true;
    bool ok = true;
    while (ok && reader.event.type != YAML_STREAM_END_EVENT) {
        Node document;
        ok = read_document(&reader, &document) &&
             (document.value.kind == VALUE_NULL || VEC_PUSH(arena, out, document) ||
              diag_no_memory(diag));
    }
    close_reader(&reader);
    return ok;
}
