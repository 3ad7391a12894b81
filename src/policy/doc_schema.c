#include "policy/doc_schema.h"

#include "base/suggest.h"
#include "base/utf8.h"
#include "data/build.h"

typedef struct {
    Arena *arena;
    int release;
    DiagVec *warnings;
    Buf path; // of the node being checked
    Diag *diag;
} Walk;

static bool check_node(Walk *walk, const DocSchema *schema, Node node);

static Str path_of(const Walk *walk) {
    return walk->path.len ? buf_str(&walk->path) : STR("the document");
}

// Returns the length that the path had.
static size_t enter_key(Walk *walk, Str key) {
    size_t before = walk->path.len;
    if (before > 0)
        buf_add_char(&walk->path, '.');
    buf_add(&walk->path, key);
    return before;
}

static void advise_choices(const char *lead, const StrVec *choices, Str wrong, Diag *diag) {
    Suggestion nearest = {.wrong = wrong};
    Buf all = {0};
    for (size_t i = 0; i < choices->len; i++) {
        suggest_offer(&nearest, choices->items[i]);
        buf_printf(&all, "%s%.*s", i ? ", " : "", STR_ARG(choices->items[i]));
    }
    if (!suggest_as_fix(&nearest, diag))
        diag_set_fix(diag, "%s %s", lead, buf_cstr(&all));
    buf_free(&all);
}

#define MAX_CHOICES 24

bool doc_check_choice(Node node, Str what, const char *const *choices, Diag *diag) {
    Str given = value_str(node.value);
    Str names[MAX_CHOICES];
    StrVec known = {names};
    for (; known.len < MAX_CHOICES && choices[known.len]; known.len++) {
        names[known.len] = str_from(choices[known.len]);
        if (str_eq(given, names[known.len]))
            return true;
    }
    advise_choices("use one of", &known, given, diag);
    return diag_fail(diag, node.span, "%.*s cannot be '%.*s'", STR_ARG(what), STR_ARG(given));
}

static bool fail_on_kind(const Walk *walk, const DocSchema *schema, Node node) {
    bool is_scalar = node.value.kind != VALUE_LIST && node.value.kind != VALUE_MAP;
    if (schema->kind == VALUE_STRING && is_scalar)
        diag_set_fix(walk->diag, "put it in quotes");
    else if (schema->kind == VALUE_STRING && node.value.kind == VALUE_MAP)
        diag_set_fix(walk->diag, "put it in quotes: to YAML, ': ' or '{' makes a map");
    else if (schema->kind == VALUE_STRING)
        diag_set_fix(walk->diag, "give one value, in quotes if it starts with '['");
    else if (schema->kind == VALUE_LIST)
        diag_set_fix(walk->diag, is_scalar ? "put it in [brackets]" : "start each item with '- '");
    else if (schema->kind == VALUE_MAP && !is_scalar)
        diag_set_fix(walk->diag, "remove the '- ' or the brackets");
    return diag_fail(walk->diag, node.span, "%.*s must be %s, not %s", STR_ARG(path_of(walk)),
                     value_kind_name((Value){.kind = (uint8_t)schema->kind}),
                     value_kind_name(node.value));
}

static bool check_key(const Walk *walk, const DocField *fields, Str key, Span span) {
    Str names[MAX_CHOICES];
    StrVec known = {names};
    for (const DocField *field = fields; field->name && known.len < MAX_CHOICES; field++) {
        names[known.len++] = str_from(field->name);
        if (!str_is(key, field->name))
            continue;
        if (!walk->release || walk->release >= field->since)
            return true;
        diag_set_fix(walk->diag, "it needs Kubernetes 1.%d", field->since);
        return diag_fail(walk->diag, span, "Kubernetes 1.%d has no field '%s' in %.*s",
                         walk->release, field->name, STR_ARG(path_of(walk)));
    }
    advise_choices("check the indentation; the fields here are", &known, key, walk->diag);
    return diag_fail(walk->diag, span, "unknown field '%.*s' in %.*s", STR_ARG(key),
                     STR_ARG(path_of(walk)));
}

static bool is_empty(Value value) {
    return !value_is_set(value) || (value.kind == VALUE_LIST && value.len == 0) ||
           (value.kind == VALUE_STRING && utf8_trim(value_str(value)).len == 0);
}

static bool check_field(Walk *walk, const DocField *field, Node map) {
    Node node = node_field(map, field->name);
    size_t before = enter_key(walk, str_from(field->name));
    if (field->required && is_empty(node.value) &&
        (!walk->release || walk->release >= field->since)) {
        bool is_written = value_exists(node.value);
        const char *const *choices =
            field->schema->item ? field->schema->item->choices : field->schema->choices;
        if (choices)
            diag_set_fix(walk->diag, "for example `%s: %s%s%s`", field->name,
                         field->schema->item ? "[" : "", choices[0],
                         field->schema->item ? "]" : "");
        return diag_fail(walk->diag, is_written ? node.key_span : map.key_span, "%.*s %s",
                         STR_ARG(path_of(walk)), is_written ? "must not be empty" : "is required");
    }
    if (value_is_set(node.value) && field->schema && !check_node(walk, field->schema, node))
        return false;
    walk->path.len = before;
    return true;
}

// kubectl keeps the last of two equal keys without a word. One that `<<` brought in from elsewhere
// is meant to be overridden.
static bool warn_of_repeated_key(const Walk *walk, Node map) {
    if (!map.place || map.place->child_count == value_member_count(map.value))
        return true;
    for (size_t i = 0; i < map.place->child_count; i++) {
        const SpanTree *child = &map.place->children[i];
        if (child->key_span.start < map.span.start || node_get(map, child->key).place == child)
            continue;
        Diag warning = {0};
        diag_set(&warning, child->key_span, "this '%.*s' is ignored: %.*s has another further on",
                 STR_ARG(child->key), STR_ARG(path_of(walk)));
        diag_set_fix(&warning, "merge the two, or start a new item with '- '");
        return VEC_PUSH(walk->arena, walk->warnings, warning) || diag_no_memory(walk->diag);
    }
    return true;
}

// Unknown keys come first: a misspelt one also makes a required one seem missing.
static bool check_map(Walk *walk, const DocSchema *schema, Node map) {
    for (size_t i = 0; i < value_member_count(map.value); i++) {
        Str key = value_str(map.value.members[i].key);
        Node node = node_get(map, key);
        if (schema->fields) {
            if (!check_key(walk, schema->fields, key, node.key_span))
                return false;
            continue;
        }
        size_t before = enter_key(walk, key);
        if (schema->item && !check_node(walk, schema->item, node))
            return false;
        walk->path.len = before;
    }
    for (const DocField *field = schema->fields; field && field->name; field++)
        if (!check_field(walk, field, map))
            return false;
    return warn_of_repeated_key(walk, map);
}

static bool check_unique(const Walk *walk, const DocSchema *schema, Node list) {
    MapBuilder seen = {.arena = walk->arena};
    for (size_t i = 0; i < value_item_count(list.value); i++) {
        Node node =
            *schema->unique ? node_field(node_at(list, i), schema->unique) : node_at(list, i);
        Str name = value_str(node.value);
        if (value_exists(map_find(&seen, value_string(name)))) {
            diag_set_fix(walk->diag, *schema->unique ? "rename one of them" : "remove one of them");
            return diag_fail(walk->diag, node.span, "%.*s has '%.*s' twice", STR_ARG(path_of(walk)),
                             STR_ARG(name));
        }
        map_put(&seen, value_string(name), value_null());
    }
    return true;
}

static bool check_list(Walk *walk, const DocSchema *schema, Node list) {
    size_t count = value_item_count(list.value);
    if (schema->max_items && count > schema->max_items)
        return diag_fail(walk->diag, list.key_span, "%.*s has %zu items, and may have at most %zu",
                         STR_ARG(path_of(walk)), count, schema->max_items);
    for (size_t i = 0; i < count; i++) {
        size_t before = walk->path.len;
        buf_printf(&walk->path, "[%zu]", i);
        if (!check_node(walk, schema->item, node_at(list, i)))
            return false;
        walk->path.len = before;
    }
    return !schema->unique || check_unique(walk, schema, list);
}

// A null reaches this only as an item, where it stands for an empty string or map.
static bool check_node(Walk *walk, const DocSchema *schema, Node node) {
    if (value_is_set(node.value) && node.value.kind != schema->kind)
        return fail_on_kind(walk, schema, node);
    if ((schema->kind == VALUE_MAP && !check_map(walk, schema, node)) ||
        (schema->kind == VALUE_LIST && !check_list(walk, schema, node)) ||
        (schema->choices && !doc_check_choice(node, path_of(walk), schema->choices, walk->diag)))
        return false;
    if (schema->check && !schema->check(node, walk->diag))
        return diag_fail(walk->diag, walk->diag->span, "%.*s: %s", STR_ARG(path_of(walk)),
                         walk->diag->message);
    return true;
}

bool doc_schema_check(Arena *arena, const DocSchema *schema, Node document, int release,
                      DiagVec *warnings, Diag *diag) {
    Walk walk = {arena, release, warnings, .diag = diag};
    bool fits = check_node(&walk, schema, document);
    buf_free(&walk.path);
    return fits;
}
