// k8s/schema/go_format.h: paths, values and types as the API server's errors write them.
// Every Buf here must live in an arena.
#pragma once

#include "k8s/schema/type.h"

// The path from the root to a value, as a linked list on the stack of the code that walks the
// object. NULL is the root.
typedef struct SchemaPath {
    const struct SchemaPath *parent;
    const SchemaType *holder; // the type of the object or list that this step enters
    Str name;                 // of a member
    size_t index;             // of an item
    Value item;               // absent for a member
} SchemaPath;

typedef enum {
    SCHEMA_PATH_KEYS,    // .spec.containers[name="app"].args
    SCHEMA_PATH_INDEXES, // .spec.containers[0].args
    SCHEMA_PATH_STRICT,  // spec.containers[0].args
    SCHEMA_PATH_FIELDS,  // spec.containers.args
} SchemaPathStyle;

void go_format_path(Buf *out, const SchemaPath *path, SchemaPathStyle style);

// [name="app"] or [="value"]. The list must not be atomic.
void go_format_item_key(Buf *out, const SchemaType *list_type, Value item);

// Go's %v, %#v and %T.
void go_format_value(Buf *out, Value value);
void go_format_source(Buf *out, Value value);
const char *go_format_type_of(Value value);

// The Go name of a type of the embedded table, such as "[]v1.Container".
void go_format_type(Buf *out, const SchemaType *type);

// Go's error for a `text` that time.Parse refuses.
void go_format_time_error(Buf *out, Str text, bool with_microseconds);

// The members of a map, sorted by key as Go writes them. NULL if the arena is full.
const Member *go_format_sort_members(Arena *arena, Value map);

// Whether a text is already longer than a Diag's message, so that adding to it is wasted work.
static inline bool go_format_is_full(const Buf *text) {
    return text->failed || text->len >= sizeof((Diag){0}).message;
}
