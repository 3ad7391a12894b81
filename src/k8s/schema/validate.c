#include "k8s/schema/validate.h"

#include "base/suggest.h"
#include "base/utf8.h"
#include "cel/lib/regex/pattern.h"
#include "data/build.h"
#include "data/json.h"

#include <math.h>

#define MAX_SCHEMA_DEPTH 100
// RE2 keeps each pattern outside the arena.
#define MAX_PATTERNS 256
// With anyOf and enum, the work can reach the size of the schema times the size of the value.
#define MAX_VALIDATION_STEPS 5000000

// ---- Patterns ----

typedef struct {
    MapBuilder indexes; // from a pattern to its index in `compiled`
    VEC(const Regex *) compiled;
} PatternCache;

static bool find_pattern(PatternCache *cache, Value pattern, const Regex **out, Diag *diag) {
    Arena *arena = cache->indexes.arena;
    size_t index = (size_t)value_int_or(map_find(&cache->indexes, pattern), MAX_PATTERNS);
    if (index < cache->compiled.len) {
        *out = cache->compiled.items[index];
        return true;
    }
    if (cache->compiled.len == MAX_PATTERNS)
        return diag_fail(diag, NO_SPAN, "a schema may have at most %d patterns", MAX_PATTERNS);
    map_put(&cache->indexes, pattern, value_int((int64_t)cache->compiled.len));
    return regex_pattern_compile(arena, value_str(pattern), out, diag) &&
           (VEC_PUSH(arena, &cache->compiled, *out) || diag_no_memory(diag));
}

// ---- The schema itself ----

static const struct {
    const char *name, *noun;
    ValueKind kind;
} types[] = {
    {"object", "a map", VALUE_MAP},       {"array", "a list", VALUE_LIST},
    {"string", "a string", VALUE_STRING}, {"integer", "a whole number", VALUE_INT},
    {"number", "a number", VALUE_DOUBLE}, {"boolean", "true or false", VALUE_BOOL},
};

// COUNT_OF(types) if there is no such type.
static size_t type_index(Str name) {
    size_t index = 0;
    while (index < COUNT_OF(types) && !str_is(name, types[index].name))
        index++;
    return index;
}

static bool has_flag(Value schema, const char *key) {
    return value_is_true(value_field(schema, key));
}

typedef struct {
    PatternCache patterns;
    Diag *diag;
} SchemaChecker;

static bool check_type(Node schema, bool is_structural, Diag *diag) {
    Node type = node_field(schema, "type");
    Str name = value_str(type.value);
    if (value_is_set(type.value) && type_index(name) == COUNT_OF(types)) {
        Suggestion nearest = {name};
        for (size_t i = 0; i < COUNT_OF(types); i++)
            suggest_offer(&nearest, str_from(types[i].name));
        if (!suggest_as_fix(&nearest, diag))
            diag_set_fix(diag, "use object, array, string, integer, number or boolean");
        return diag_fail(diag, type.span, "a schema has no type '%.*s'", STR_ARG(name));
    }
    if (!is_structural)
        return true;
    if (str_is(name, "array") && value_field(schema.value, "items").kind != VALUE_MAP) {
        diag_set_fix(diag, "for example `items: {type: string}`");
        return diag_fail(diag, type.span, "the schema of an array needs `items`");
    }
    if (name.len > 0 || has_flag(schema.value, "x-kubernetes-preserve-unknown-fields") ||
        has_flag(schema.value, "x-kubernetes-int-or-string"))
        return true;
    diag_set_fix(diag, "for example `type: object`");
    return diag_fail(diag, schema.key_span, "this schema needs a `type`");
}

static bool check_level(SchemaChecker *checker, Node schema, bool is_structural, size_t depth);

static bool check_children(SchemaChecker *checker, Node schemas, bool is_structural, size_t depth) {
    Value all = schemas.value;
    for (size_t i = 0; value_is_collection(all) && i < all.len; i++) {
        Node child = all.kind == VALUE_LIST ? node_at(schemas, i)
                                            : node_get(schemas, value_str(all.members[i].key));
        if (!check_level(checker, child, is_structural, depth))
            return false;
    }
    return true;
}

static bool check_child(SchemaChecker *checker, Node schema, bool is_structural, size_t depth) {
    return schema.value.kind != VALUE_MAP || check_level(checker, schema, is_structural, depth);
}

static bool check_level(SchemaChecker *checker, Node schema, bool is_structural, size_t depth) {
    Diag *diag = checker->diag;
    if (++depth > MAX_SCHEMA_DEPTH)
        return diag_fail(diag, schema.key_span, "a schema may have at most %d levels",
                         MAX_SCHEMA_DEPTH);
    if (value_is_set(schema.value) && schema.value.kind != VALUE_MAP)
        return diag_fail(diag, schema.span, "a schema must be a map, not %s",
                         value_kind_name(schema.value));
    Node pattern = node_field(schema, "pattern");
    const Regex *regex;
    if (pattern.value.kind == VALUE_STRING &&
        !find_pattern(&checker->patterns, pattern.value, &regex, diag)) {
        diag->span = pattern.span;
        return false;
    }
    return check_type(schema, is_structural, diag) &&
           check_children(checker, node_field(schema, "properties"), is_structural, depth) &&
           check_child(checker, node_field(schema, "items"), is_structural, depth) &&
           check_child(checker, node_field(schema, "additionalProperties"), is_structural, depth) &&
           check_child(checker, node_field(schema, "not"), false, depth) &&
           check_children(checker, node_field(schema, "allOf"), false, depth) &&
           check_children(checker, node_field(schema, "anyOf"), false, depth) &&
           check_children(checker, node_field(schema, "oneOf"), false, depth);
}

// What ran out in a scratch arena would have run out in the arena that lent it its limit.
static bool close_scratch(Arena *scratch, Arena *arena, bool succeeded, Diag *diag) {
    arena->exhausted |= scratch->exhausted;
    arena_free(scratch);
    return arena->exhausted ? diag_no_memory(diag) : succeeded;
}

bool schema_check_openapi(Arena *arena, Node schema, bool is_structural, Diag *diag) {
    Arena scratch = arena_make(arena_available(arena));
    SchemaChecker checker = {.patterns.indexes.arena = &scratch, .diag = diag};
    return close_scratch(&scratch, arena, check_level(&checker, schema, is_structural, 0), diag);
}

// ---- A value ----

typedef struct {
    Arena *arena;
    PatternCache patterns;
    Buf path; // of the value that is being checked
    size_t steps;
    Diag *diag;
} Validator;

#define REFUSE(validator, node, format, ...)                                                       \
    diag_fail((validator)->diag,                                                                   \
              value_is_collection((node).value) ? (node).key_span : (node).span, "%.*s " format,   \
              STR_ARG(buf_str(&(validator)->path)), __VA_ARGS__)

static bool validate(Validator *validator, Value schema, Node node);

static bool is_whole(double number) {
    return fabs(number - round(number)) < 1e-9;
}

static double number_of(Value value) {
    return value.kind == VALUE_DOUBLE ? value_as_double(value) : (double)value.integer;
}

static bool has_kind(Value value, ValueKind wanted) {
    if (wanted == VALUE_INT && value.kind == VALUE_DOUBLE)
        return is_whole(value_as_double(value));
    return wanted == VALUE_DOUBLE ? value_is_number(value) : value.kind == wanted;
}

static bool validate_type(Validator *validator, Value schema, Node node) {
    if (has_flag(schema, "x-kubernetes-int-or-string") && !has_kind(node.value, VALUE_INT) &&
        node.value.kind != VALUE_STRING)
        return REFUSE(validator, node, "must be a whole number or a string, not %s",
                      value_kind_name(node.value));
    size_t type = type_index(value_text(schema, "type"));
    return type == COUNT_OF(types) || has_kind(node.value, types[type].kind) ||
           REFUSE(validator, node, "must be %s, not %s", types[type].noun,
                  value_kind_name(node.value));
}

static bool validate_enum(Validator *validator, Value choices, Node node) {
    for (size_t i = 0; i < value_item_count(choices); i++, validator->steps++)
        if (value_equal(choices.items[i], node.value))
            return true;
    return value_item_count(choices) == 0 || REFUSE(validator, node, "must be one of %.*s",
                                                    STR_ARG(json_text(validator->arena, choices)));
}

static bool validate_number(Validator *validator, Value schema, Node node) {
    static const struct {
        const char *key, *flag, *inclusive, *exclusive;
        int beyond; // how a number on the wrong side compares with the bound
    } bounds[] = {{"minimum", "exclusiveMinimum", "at least", "above", -1},
                  {"maximum", "exclusiveMaximum", "at most", "below", 1}};
    for (size_t i = 0; i < COUNT_OF(bounds); i++) {
        Value bound = value_field(schema, bounds[i].key);
        if (!value_is_number(bound))
            continue;
        bool is_exclusive = has_flag(schema, bounds[i].flag);
        int order = value_compare_numbers(node.value, bound);
        if (order == bounds[i].beyond || (order == 0 && is_exclusive))
            return REFUSE(validator, node, "must be %s %.*s",
                          is_exclusive ? bounds[i].exclusive : bounds[i].inclusive,
                          STR_ARG(json_text(validator->arena, bound)));
    }
    Value factor = value_field(schema, "multipleOf");
    return !value_is_number(factor) || number_of(factor) <= 0 ||
           is_whole(number_of(node.value) / number_of(factor)) ||
           REFUSE(validator, node, "must be a multiple of %.*s",
                  STR_ARG(json_text(validator->arena, factor)));
}

// The keywords that limit the size of one kind of value, and what that size counts.
typedef struct {
    const char *least, *most, *unit;
} SizeKeywords;

static bool validate_size(Validator *validator, Value schema, Node node, SizeKeywords keywords) {
    int64_t size = node.value.kind == VALUE_STRING ? (int64_t)utf8_count(value_str(node.value))
                                                   : node.value.len;
    int64_t least = value_int_or(value_field(schema, keywords.least), 0);
    int64_t most = value_int_or(value_field(schema, keywords.most), INT64_MAX);
    int64_t limit = size < least ? least : most;
    return (size >= least && size <= most) ||
           REFUSE(validator, node, "must have at %s %jd %s%s", size < least ? "least" : "most",
                  (intmax_t)limit, keywords.unit, limit == 1 ? "" : "s");
}

static bool validate_string(Validator *validator, Value schema, Node node) {
    Value pattern = value_field(schema, "pattern");
    const Regex *regex;
    validator->steps += node.value.len / 64;
    if (!validate_size(validator, schema, node,
                       (SizeKeywords){"minLength", "maxLength", "character"}))
        return false;
    if (pattern.kind != VALUE_STRING)
        return true;
    return find_pattern(&validator->patterns, pattern, &regex, validator->diag) &&
           (regex_pattern_finds(regex, value_str(node.value)) ||
            REFUSE(validator, node, "must match '%.*s'", STR_ARG(value_str(pattern))));
}

// What must differ between the items of a list. Absent if they may repeat.
static Value identity_of_item(Validator *validator, Value schema, Value item) {
    Str list_type = value_text(schema, "x-kubernetes-list-type");
    if (!str_is(list_type, "map"))
        return str_is(list_type, "set") || has_flag(schema, "uniqueItems") ? item : NO_VALUE;
    Value keys = value_field(schema, "x-kubernetes-list-map-keys");
    MapBuilder identity = {.arena = validator->arena};
    for (size_t i = 0; i < value_item_count(keys); i++, validator->steps++)
        map_put(&identity, keys.items[i], value_find(item, keys.items[i]));
    return map_finish(&identity);
}

// `seen` maps the hash of each earlier identity to that identity.
static bool validate_unique(Validator *validator, Value identity, Node item, MapBuilder *seen) {
    if (!value_exists(identity))
        return true;
    Value hash = value_int((int64_t)value_hash(identity));
    Value earlier = map_find(seen, hash);
    map_put(seen, hash, identity);
    return !value_exists(earlier) || !value_equal(earlier, identity) ||
           REFUSE(validator, item, "repeats %s", "an earlier item");
}

static bool validate_list(Validator *validator, Value schema, Node list) {
    MapBuilder seen = {.arena = validator->arena};
    size_t before = validator->path.len;
    for (size_t i = 0; i < list.value.len; i++) {
        Node item = node_at(list, i);
        buf_printf(&validator->path, "[%zu]", i);
        if (!validate(validator, value_field(schema, "items"), item) ||
            !validate_unique(validator, identity_of_item(validator, schema, item.value), item,
                             &seen))
            return false;
        validator->path.len = before;
    }
    return validate_size(validator, schema, list, (SizeKeywords){"minItems", "maxItems", "item"});
}

static bool validate_map(Validator *validator, Value schema, Node map) {
    Value required = value_field(schema, "required");
    for (size_t i = 0; i < value_item_count(required); i++, validator->steps++)
        if (!value_exists(value_find(map.value, required.items[i])))
            return REFUSE(validator, map, "needs the field '%.*s'",
                          STR_ARG(value_str(required.items[i])));
    Value others = value_field(schema, "additionalProperties");
    size_t before = validator->path.len;
    for (size_t i = 0; i < map.value.len; i++) {
        Str key = value_str(map.value.members[i].key);
        Value own = value_get(value_field(schema, "properties"), key);
        if (!value_exists(own) && value_is_false(others))
            return REFUSE(validator, map, "may not have the field '%.*s'", STR_ARG(key));
        buf_printf(&validator->path, ".%.*s", STR_ARG(key));
        if (!validate(validator, value_exists(own) ? own : others, node_get(map, key)))
            return false;
        validator->path.len = before;
    }
    return validate_size(validator, schema, map,
                         (SizeKeywords){"minProperties", "maxProperties", "field"});
}

static size_t count_fitting(Validator *validator, Value schemas, Node node) {
    size_t count = 0, before = validator->path.len;
    for (size_t i = 0; i < value_item_count(schemas); i++) {
        count += validate(validator, schemas.items[i], node);
        validator->path.len = before;
    }
    return count;
}

static bool validate_combinations(Validator *validator, Value schema, Node node) {
    Value all = value_field(schema, "allOf"), any = value_field(schema, "anyOf"),
          one = value_field(schema, "oneOf"), none = value_field(schema, "not");
    for (size_t i = 0; i < value_item_count(all); i++)
        if (!validate(validator, all.items[i], node))
            return false;
    const char *problem = NULL;
    if (value_item_count(any) > 0 && count_fitting(validator, any, node) == 0)
        problem = "at least one schema of `anyOf`";
    else if (value_item_count(one) > 0 && count_fitting(validator, one, node) != 1)
        problem = "exactly one schema of `oneOf`";
    else if (none.kind == VALUE_MAP && count_fitting(validator, value_list(&none, 1), node) > 0)
        problem = "anything but the schema of `not`";
    return !problem || REFUSE(validator, node, "must fit %s", problem);
}

static bool validate(Validator *validator, Value schema, Node node) {
    ValueKind kind = node.value.kind;
    if (++validator->steps > MAX_VALIDATION_STEPS)
        return false;
    if (schema.kind != VALUE_MAP || (kind == VALUE_NULL && has_flag(schema, "nullable")))
        return true;
    return validate_type(validator, schema, node) &&
           validate_enum(validator, value_field(schema, "enum"), node) &&
           (!value_is_number(node.value) || validate_number(validator, schema, node)) &&
           (kind != VALUE_STRING || validate_string(validator, schema, node)) &&
           (kind != VALUE_LIST || validate_list(validator, schema, node)) &&
           (kind != VALUE_MAP || validate_map(validator, schema, node)) &&
           validate_combinations(validator, schema, node);
}

bool schema_validate(Arena *arena, Value schema, Node value, const char *name, Diag *diag) {
    Arena scratch = arena_make(arena_available(arena));
    // An alternative that does not fit leaves its message behind even if the value is valid.
    Diag problem = {0};
    Validator validator = {.arena = &scratch,
                           .patterns.indexes.arena = &scratch,
                           .path = buf_in(&scratch),
                           .diag = &problem};
    buf_add_cstr(&validator.path, name);
    bool is_valid = validate(&validator, schema, value);
    if (validator.steps > MAX_VALIDATION_STEPS)
        is_valid = diag_fail(&problem, value.key_span,
                             "%s would take too long to check against its schema", name);
    if (!is_valid)
        *diag = problem;
    return close_scratch(&scratch, arena, is_valid, diag);
}
