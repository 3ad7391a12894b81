// k8s/schema/type.h: what a Schema is made of, whichever source it came from. Private to
// k8s/schema. Types are immutable once built, and may form cycles.
#pragma once

#include "k8s/schema/schema.h"

typedef enum {
    SHAPE_ANY, // a scalar, an atomic list or an object
    SHAPE_OBJECT,
    SHAPE_LIST,
    SHAPE_STRING,
    SHAPE_BOOL,
    SHAPE_INT32,
    SHAPE_INT64,
    SHAPE_NUMBER,
    SHAPE_SCALAR, // a string with a format: merging takes any scalar for it
    // Go types that have their own JSON encoding.
    SHAPE_BYTES,
    SHAPE_QUANTITY,
    SHAPE_INT_OR_STRING,
    SHAPE_TIME,
    SHAPE_MICROTIME,
} SchemaShape;

typedef enum {
    LIST_ATOMIC,
    LIST_SET,
    LIST_KEYED,
} SchemaListType;

typedef struct SchemaType SchemaType;
typedef struct DefaultsRule DefaultsRule;

typedef struct {
    Str name;
    const SchemaType *type;
    Value default_value; // the field's default; absent if it has none
    bool keeps_zero;     // Go writes it even when it is "", 0, false or empty
    bool required;       // set only in schemas from OpenAPI
} SchemaField;

struct SchemaType {
    SchemaShape shape;
    bool atomic;      // an object that is replaced whole
    bool nullable;    // in a custom resource, null is a value here
    bool prunes;      // in a custom resource, members without a type are dropped
    bool unpublished; // missing from the server's OpenAPI, so nothing can be merged into it

    SchemaField *fields; // sorted by name
    size_t field_count;
    const SchemaType *others; // the type of undeclared members; NULL if none are allowed

    const SchemaType *items;
    bool needs_items; // its minItems is above 0
    SchemaListType list_kind;
    Value keys; // maps each key field to its default, or to null

    Value default_value; // a custom resource's `default`

    // These are set only in the embedded table.
    Str name;    // of a struct: "core.v1.Pod"
    Str go_name; // the Go type's name, where it cannot be derived
    const DefaultsRule *rule, *conversion;
};

struct Schema {
    const SchemaType *root;    // for merging
    const SchemaType *go_type; // from the embedded table; NULL for a custom resource
    Value newer_fields;        // its keys are the type_field_ids that only the cluster has
    bool has_status;           // its CustomResourceDefinition declares that subresource
};

// The type of a value with no schema: objects merge member by member, and all else is replaced.
extern const SchemaType type_deduced;
// The type of a value that is always replaced whole.
extern const SchemaType type_opaque;

const SchemaField *type_field(const SchemaType *type, Str name);

// The type of a declared field or of any other member. NULL if no such member is allowed.
const SchemaType *type_of_member(const SchemaType *type, Str name);

// Whether this is a struct of the embedded table, which a newer cluster may have added fields to.
static inline bool type_is_go_struct(const SchemaType *type) {
    return type->name.len > 0;
}

// Makes a map key that identifies one field of one Go struct.
Value type_field_id(Arena *arena, Str type_name, Str field_name);

// A struct of the embedded table, or NULL.
const SchemaType *type_from_table(Str name);
