// k8s/schema/table.c: reads types.table, whose format docs/schemas.md describes. A type is parsed
// only when it, or a type that contains it, is first asked for, since most runs need few types.
#include "base/embedded.h"
#include "data/json.h"
#include "k8s/schema/defaults/defaults.h"

#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

// The table of Kubernetes 1.34 takes a tenth of this.
#define TABLE_MEMORY_LIMIT (4 * MIB)

typedef struct {
    SchemaType type;
    Schema schema;        // used if this is the type of a kind
    Str lines;            // the table's lines for the struct's fields
    atomic_bool is_whole; // it and all the types in it have been read, so no lock is needed
} TableEntry;

static Arena table_arena;
static VEC(TableEntry) entries; // sorted by name
static pthread_once_t table_once = PTHREAD_ONCE_INIT;
static pthread_mutex_t reading = PTHREAD_MUTEX_INITIALIZER;

static SchemaField schemaless_metadata = {STR_INIT("metadata"), &type_deduced};
static const SchemaType schemaless_root = {SHAPE_OBJECT, .fields = &schemaless_metadata,
                                           .field_count = 1, .others = &type_deduced};
static const Schema schemaless = {&schemaless_root};

// clang-format off
static const struct {
    const char *name;
    SchemaType type;
} basic_types[] = {
    {"string",    {SHAPE_STRING, .go_name = STR_INIT("string")}},
    {"bool",      {SHAPE_BOOL, .go_name = STR_INIT("bool")}},
    {"int32",     {SHAPE_INT32, .go_name = STR_INIT("int32")}},
    {"int64",     {SHAPE_INT64, .go_name = STR_INIT("int64")}},
    {"float64",   {SHAPE_NUMBER, .go_name = STR_INIT("float64")}},
    {"bytes",     {SHAPE_BYTES, .go_name = STR_INIT("[]uint8")}},
    {"quantity",  {SHAPE_QUANTITY, .go_name = STR_INIT("resource.Quantity")}},
    {"intstr",    {SHAPE_INT_OR_STRING, .go_name = STR_INIT("int32"),
                   .others = &type_deduced, .items = &type_opaque}},
    {"time",      {SHAPE_TIME, .go_name = STR_INIT("string")}},
    {"microtime", {SHAPE_MICROTIME, .go_name = STR_INIT("string")}},
    {"raw",       {SHAPE_ANY, .atomic = true, .others = &type_opaque, .items = &type_opaque}},
    {"any",       {SHAPE_ANY, .others = &type_deduced, .items = &type_opaque}},
};
// clang-format on

static int compare_entry(const void *name, const void *entry) {
    return str_compare(*(const Str *)name, ((const TableEntry *)entry)->type.name);
}

static TableEntry *find_entry(Str name) {
    return entries.len
               ? bsearch(&name, entries.items, entries.len, sizeof(TableEntry), compare_entry)
               : NULL;
}

static void read_fields(TableEntry *entry);

static const SchemaType *named_type(Str name) {
    for (size_t i = 0; i < COUNT_OF(basic_types); i++) {
        if (str_is(name, basic_types[i].name))
            return &basic_types[i].type;
    }
    TableEntry *entry = find_entry(name);
    assert(entry);
    read_fields(entry);
    return &entry->type;
}

// Copies a type into the arena. Like the rest of this file, it gives a harmless type when the arena
// is full.
static const SchemaType *copy_type(const SchemaType *type) {
    SchemaType *copy = ARENA_RAW(&table_arena, SchemaType, 1);
    if (!copy)
        return &type_opaque;
    *copy = *type;
    return copy;
}

// The X of Go's []X or map[K]X, and empty for a named type.
static Str element_go_name(Str go_name) {
    Str key, element;
    str_cut(go_name, ']', &key, &element);
    return element;
}

static const SchemaType *parse_type(Str text, Str go_name) {
    SchemaType type = {0};
    if (str_take_prefix(&text, STR("[]")))
        type = (SchemaType){SHAPE_LIST, .items = parse_type(text, element_go_name(go_name))};
    else if (str_take_prefix(&text, STR("{}")))
        type = (SchemaType){SHAPE_OBJECT, .others = parse_type(text, element_go_name(go_name))};
    else if (go_name.len > 0)
        type = *named_type(text);
    else
        return named_type(text);
    type.go_name = go_name;
    return copy_type(&type);
}

static Value parse_json(Str text) {
    Value value;
    Diag diag = {0};
    if (json_parse_text(&table_arena, text, &value, &diag))
        return value;
    assert(table_arena.exhausted);
    return NO_VALUE;
}

// Applies a word that says how a field merges or is rounded. A field has at most one such word.
static const SchemaType *with_trait(const SchemaType *plain, Str word, Str argument) {
    SchemaType type = *plain;
    if (str_is(word, "keys")) {
        type.list_kind = LIST_KEYED;
        type.keys = parse_json(argument);
    } else if (str_is(word, "milli")) {
        type.rule = &defaults_round_to_milli;
    } else if (str_is(word, "set")) {
        type.list_kind = LIST_SET;
    } else {
        assert(str_is(word, "atomic") || str_is(word, "granular"));
        type.atomic = str_is(word, "atomic");
    }
    return copy_type(&type);
}

static SchemaField parse_field(Str line) {
    SchemaField field = {0};
    Str type_text, go_name = {0}, trait = {0}, trait_argument = {0};
    str_cut(str_skip(line, 1), ' ', &field.name, &line);
    str_cut(line, ' ', &type_text, &line);
    for (Str word, argument; str_next_part(&line, ' ', &word);) {
        str_cut(word, '=', &word, &argument);
        if (str_is(word, "go")) {
            go_name = argument;
        } else if (str_is(word, "zero")) {
            field.keeps_zero = true;
        } else if (str_is(word, "default")) {
            field.default_value = parse_json(argument);
        } else {
            trait = word;
            trait_argument = argument;
        }
    }
    field.type = parse_type(type_text, go_name);
    if (trait.len > 0)
        field.type = with_trait(field.type, trait, trait_argument);
    return field;
}

// Types may contain each other, so the entry is marked as read before its fields are.
static void read_fields(TableEntry *entry) {
    if (entry->schema.root)
        return;
    SchemaType *type = &entry->type;
    entry->schema = (Schema){.root = type, .go_type = type};
    type->rule = defaults_rule_for(type->name);
    type->conversion = defaults_conversion_for(type->name);
    type->fields = ARENA_NEW(&table_arena, SchemaField, type->field_count);
    Str lines = entry->lines, line;
    for (size_t i = 0; type->fields && i < type->field_count; i++) {
        str_cut(lines, '\n', &line, &lines);
        type->fields[i] = parse_field(line);
    }
}

// Takes a struct's line, and those of its fields, from *rest.
static TableEntry declare_struct(Str *rest) {
    TableEntry entry = {.type = {SHAPE_OBJECT}};
    Str line, marks;
    str_cut(*rest, '\n', &line, rest);
    str_cut(line, ' ', &entry.type.name, &marks);
    entry.type.atomic = str_contains(marks, STR("atomic"));
    entry.type.unpublished = str_contains(marks, STR("unpublished"));
    entry.lines = *rest;
    for (; str_has_prefix(*rest, STR(" ")); entry.type.field_count++)
        str_cut(*rest, '\n', &line, rest);
    return entry;
}

static void load_table(void) {
    table_arena = arena_make(TABLE_MEMORY_LIMIT);
    Str heading, rest;
    str_cut(embedded_text(STR("src/k8s/schema/types.table")), '\n', &heading, &rest);
    while (rest.len > 0 && VEC_PUSH(&table_arena, &entries, declare_struct(&rest)))
        continue;
    if (!table_arena.exhausted)
        schemaless_metadata.type = named_type(STR("meta.v1.ObjectMeta"));
    if (table_arena.exhausted)
        schemaless_metadata.type = &type_deduced;
}

// The entry, fully read. NULL if there is none, or if memory ran out.
static const TableEntry *whole_entry(Str name) {
    pthread_once(&table_once, load_table);
    TableEntry *entry = find_entry(name);
    if (!entry || atomic_load(&entry->is_whole))
        return entry;
    pthread_mutex_lock(&reading);
    read_fields(entry);
    bool is_whole = !table_arena.exhausted;
    if (is_whole)
        atomic_store(&entry->is_whole, true);
    pthread_mutex_unlock(&reading);
    return is_whole ? entry : NULL;
}

const SchemaType *type_from_table(Str name) {
    const TableEntry *entry = whole_entry(name);
    return entry ? &entry->type : NULL;
}

const Schema *schema_builtin(Gvk gvk) {
    Str name = kinds_builtin_type(gvk);
    const TableEntry *entry = name.len ? whole_entry(name) : NULL;
    return entry ? &entry->schema : NULL;
}

const Schema *schema_schemaless(void) {
    pthread_once(&table_once, load_table);
    return &schemaless;
}
