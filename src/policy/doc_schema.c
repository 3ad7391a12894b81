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
} DocChecker;

static bool check_node(DocChecker *checker, const DocSchema *schema, Node node);

static Str path_of(const DocChecker *checker) {
    return checker->path.len ? buf_str(&checker->path) : STR("the document");
}

// Appends `key` to the path, and returns the path's previous length.
static size_t enter_key(DocChecker *checker, Str key) {
    size_t before = checker->path.len;
    if (before > 0)
        buf_add_char(&checker->path, '.');
    buf_add(&checker->path, key);
    return before;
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
    suggest_or_list(given, &known, "use one of", diag);
    return diag_fail(diag, node.span, "%.*s cannot be '%.*s'", STR_ARG(what), STR_ARG(given));
}

static bool fail_on_kind(const DocChecker *checker, const DocSchema *schema, Node node) {
    bool is_scalar = !value_is_collection(node.value);
    if (schema->kind == VALUE_STRING && is_scalar)
        diag_set_fix(checker->diag, "put it in quotes");
    else if (schema->kind == VALUE_STRING && node.value.kind == VALUE_MAP)
        diag_set_fix(checker->diag, "put it in quotes: to YAML, ': ' or '{' makes a map");
    else if (schema->kind == VALUE_STRING)
        diag_set_fix(checker->diag, "give one value, in quotes if it starts with '['");
    else if (schema->kind == VALUE_LIST)
        diag_set_fix(checker->diag,
                     is_scalar ? "put it in [brackets]" : "start each item with '- '");
    else if (schema->kind == VALUE_MAP && !is_scalar)
        diag_set_fix(checker->diag, "remove the '- ' or the brackets");
    return diag_fail(checker->diag, node.span, "%.*s must be %s, not %s", STR_ARG(path_of(checker)),
                     value_kind_name((Value){.kind = (uint8_t)schema->kind}),
                     value_kind_name(node.value));
}

static bool check_key(const DocChecker *checker, const DocField *fields, Str key, Span span) {
    Str names[MAX_CHOICES];
    StrVec known = {names};
    for (const DocField *field = fields; field->name && known.len < MAX_CHOICES; field++) {
        names[known.len++] = str_from(field->name);
        if (!str_is(key, field->name))
            continue;
        if (!checker->release || checker->release >= field->since)
            return true;
        diag_set_fix(checker->diag, "it needs Kubernetes 1.%d", field->since);
        return diag_fail(checker->diag, span, "Kubernetes 1.%d has no field '%s' in %.*s",
                         checker->release, field->name, STR_ARG(path_of(checker)));
    }
    suggest_or_list(key, &known, "check the indentation; the fields here are", checker->diag);
    return diag_fail(checker->diag, span, "unknown field '%.*s' in %.*s", STR_ARG(key),
                     STR_ARG(path_of(checker)));
}

static bool is_empty(Value value) {
    return !value_is_set(value) || (value.kind == VALUE_LIST && value.len == 0) ||
           (value.kind == VALUE_STRING && utf8_trim(value_str(value)).len == 0);
}

static bool check_field(DocChecker *checker, const DocField *field, Node map) {
    Node node = node_field(map, field->name);
    size_t before = enter_key(checker, str_from(field->name));
    if (field->required && is_empty(node.value) &&
        (!checker->release || checker->release >= field->since)) {
        bool is_written = value_exists(node.value);
        const char *const *choices =
            field->schema->item ? field->schema->item->choices : field->schema->choices;
        if (choices)
            diag_set_fix(checker->diag, "for example `%s: %s%s%s`", field->name,
                         field->schema->item ? "[" : "", choices[0],
                         field->schema->item ? "]" : "");
        return diag_fail(checker->diag, is_written ? node.key_span : map.key_span, "%.*s %s",
                         STR_ARG(path_of(checker)),
                         is_written ? "must not be empty" : "is required");
    }
    if (value_is_set(node.value) && field->schema && !check_node(checker, field->schema, node))
        return false;
    checker->path.len = before;
    return true;
}

// kubectl silently keeps the last of two equal keys. A key that a YAML merge (`<<`) brought in is
// meant to be overridden, so it gets no warning.
static bool warn_of_repeated_key(const DocChecker *checker, Node map) {
    if (!map.place || map.place->child_count == value_member_count(map.value))
        return true;
    for (size_t i = 0; i < map.place->child_count; i++) {
        const SpanTree *child = &map.place->children[i];
        if (child->key_span.start < map.span.start || node_get(map, child->key).place == child)
            continue;
        Diag warning = {0};
        diag_set(&warning, child->key_span, "this '%.*s' is ignored: %.*s has another further on",
                 STR_ARG(child->key), STR_ARG(path_of(checker)));
        diag_set_fix(&warning, "merge the two, or start a new item with '- '");
        return VEC_PUSH(checker->arena, checker->warnings, warning) ||
               diag_no_memory(checker->diag);
    }
    return true;
}

// Unknown keys are reported first, because a misspelt key also makes a required one seem missing.
static bool check_map(DocChecker *checker, const DocSchema *schema, Node map) {
    for (size_t i = 0; i < value_member_count(map.value); i++) {
        Str key = value_str(map.value.members[i].key);
        Node node = node_get(map, key);
        if (schema->fields) {
            if (!check_key(checker, schema->fields, key, node.key_span))
                return false;
            continue;
        }
        size_t before = enter_key(checker, key);
        if (schema->item && !check_node(checker, schema->item, node))
            return false;
        checker->path.len = before;
    }
    for (const DocField *field = schema->fields; field && field->name; field++)
        if (!check_field(checker, field, map))
            return false;
    return warn_of_repeated_key(checker, map);
}

static bool check_unique(const DocChecker *checker, const DocSchema *schema, Node list) {
    MapBuilder seen = {.arena = checker->arena};
    for (size_t i = 0; i < value_item_count(list.value); i++) {
        Node node =
            *schema->unique ? node_field(node_at(list, i), schema->unique) : node_at(list, i);
        Str name = value_str(node.value);
        if (value_exists(map_find(&seen, value_string(name)))) {
            diag_set_fix(checker->diag,
                         *schema->unique ? "rename one of them" : "remove one of them");
            return diag_fail(checker->diag, node.span, "%.*s has '%.*s' twice",
                             STR_ARG(path_of(checker)), STR_ARG(name));
        }
        map_put(&seen, value_string(name), value_null());
    }
    return true;
}

static bool check_list(DocChecker *checker, const DocSchema *schema, Node list) {
    size_t count = value_item_count(list.value);
    if (schema->max_items && count > schema->max_items)
        return diag_fail(checker->diag, list.key_span,
                         "%.*s has %zu items, and may have at most %zu", STR_ARG(path_of(checker)),
                         count, schema->max_items);
    for (size_t i = 0; i < count; i++) {
        size_t before = checker->path.len;
        buf_printf(&checker->path, "[%zu]", i);
        if (!check_node(checker, schema->item, node_at(list, i)))
            return false;
        checker->path.len = before;
    }
    return !schema->unique || check_unique(checker, schema, list);
}

// A null gets here only as an item of a list or map, where it counts as an empty string or map.
static bool check_node(DocChecker *checker, const DocSchema *schema, Node node) {
    if (value_is_set(node.value) && node.value.kind != schema->kind)
        return fail_on_kind(checker, schema, node);
    if ((schema->kind == VALUE_MAP && !check_map(checker, schema, node)) ||
        (schema->kind == VALUE_LIST && !check_list(checker, schema, node)) ||
        (schema->choices &&
         !doc_check_choice(node, path_of(checker), schema->choices, checker->diag)))
        return false;
    if (schema->check && !schema->check(node, checker->diag))
        return diag_fail(checker->diag, checker->diag->span, "%.*s: %s", STR_ARG(path_of(checker)),
                         checker->diag->message);
    return true;
}

bool doc_schema_check(Arena *arena, const DocSchema *schema, Node document, int release,
                      DiagVec *warnings, Diag *diag) {
    DocChecker checker = {arena, release, warnings, .diag = diag};
    bool fits = check_node(&checker, schema, document);
    buf_free(&checker.path);
    return fits;
}
