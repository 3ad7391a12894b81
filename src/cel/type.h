// cel/type.h: CEL's types, as the checker and the library tables spell them.
// Types are immutable, and are either static or live in the arena of the program that uses them.
#pragma once

#include "base/buf.h"
#include "data/build.h"

typedef struct CelType CelType;
typedef struct CelEval CelEval;

typedef enum {
    CEL_KIND_DYN,
    CEL_KIND_NULL,
    CEL_KIND_BOOL,
    CEL_KIND_INT,
    CEL_KIND_UINT,
    CEL_KIND_DOUBLE,
    CEL_KIND_STRING,
    CEL_KIND_BYTES,
    CEL_KIND_DURATION,
    CEL_KIND_TIMESTAMP,
    CEL_KIND_LIST,     // params: element
    CEL_KIND_MAP,      // params: key, value
    CEL_KIND_OPTIONAL, // params: value
    CEL_KIND_TYPE,     // params: the type, or none
    CEL_KIND_OPAQUE,   // a library's type with no fields, such as net.IP
    CEL_KIND_STRUCT,   // a named type that may have fields
    CEL_KIND_PARAM,    // a type variable in a signature
} CelKind;

typedef struct {
    const char *name;
    const CelType *type;
    const struct CelExpr *definition; // the checked expression that gives its value; may be NULL
} CelField;

struct CelType {
    CelKind kind;
    const char *name; // as type(x) gives it: "int", "list", "kubernetes.Quantity"
    const CelType *params[2];

    // For a struct: its fields, or `open` if any name is a field of type dyn.
    const CelField *fields;
    size_t field_count;
    // May be NULL. Maps names to indexes in `fields`, and may have further names beyond the count.
    const MapBuilder *field_indexes;
    bool open;

    // The rest say how VALUE_OPAQUE values of this type behave. All may be NULL.
    // `self == other`, where `other` is of any type: a bool or an error. Default: identity.
    Value (*equal)(CelEval *eval, Value self, Value other);
    // `self.name`: the value, absent if there is no such field, or an error.
    Value (*field)(CelEval *eval, Value self, Str name);
    // The value as a person would write it, such as "1Gi".
    void (*write)(Buf *out, Value self);
    // The size that costs are computed from. Default: 1.
    uint64_t (*cost_size)(Value self);
    // Go's %T for such a value, which a few error texts quote.
    const char *go_name;
    // The Go type that the value wraps, if cel-go cannot convert that type back to a CEL value. See
    // step_repacked.
    const char *go_wrapped;
};

extern const CelType cel_type_dyn, cel_type_null, cel_type_bool, cel_type_int, cel_type_uint,
    cel_type_double, cel_type_string, cel_type_bytes, cel_type_duration, cel_type_timestamp,
    cel_type_list, cel_type_map, cel_type_optional, cel_type_type, cel_type_a, cel_type_b;

// Shorthands for tables at file scope. CEL_LIST, CEL_MAP and CEL_OPTIONAL are compound literals, so
// inside a function they last only as long as their block.
#define CEL_DYN (&cel_type_dyn)
#define CEL_NULL (&cel_type_null)
#define CEL_BOOL (&cel_type_bool)
#define CEL_INT (&cel_type_int)
#define CEL_UINT (&cel_type_uint)
#define CEL_DOUBLE (&cel_type_double)
#define CEL_STRING (&cel_type_string)
#define CEL_BYTES (&cel_type_bytes)
#define CEL_DURATION (&cel_type_duration)
#define CEL_TIMESTAMP (&cel_type_timestamp)
#define CEL_A (&cel_type_a) // type variables
#define CEL_B (&cel_type_b)
#define CEL_LIST(element) (&(const CelType){CEL_KIND_LIST, "list", {(element)}})
#define CEL_MAP(key, value) (&(const CelType){CEL_KIND_MAP, "map", {(key), (value)}})
#define CEL_OPTIONAL(value) (&(const CelType){CEL_KIND_OPTIONAL, "optional_type", {(value)}})

// A copy of `shape` with other parameters. Gives dyn when the arena is full.
const CelType *cel_type_with(Arena *arena, const CelType *shape, const CelType *first,
                             const CelType *second);

// NULL if the type does not list such a field.
const CelField *cel_type_field(const CelType *type, Str name);

// Exactly the same type: dyn equals only dyn.
bool cel_type_equal(const CelType *a, const CelType *b);

// Appends the type as the checker's messages write it: "list(string)", "timestamp", "null".
void cel_type_write(Buf *out, const CelType *type);
Str cel_type_text(Arena *arena, const CelType *type);
