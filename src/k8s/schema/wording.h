// k8s/schema/wording.h: paths, values and types as the API server's errors write them.
// Every Buf here must live in an arena.
#pragma once

#include "k8s/schema/type.h"

// The way from the root to a value, on the stack of the code that walks there. NULL is the root.
typedef struct Trail {
    const struct Trail *parent;
    const SchemaType *holder; // the type of the object or list that this step enters
    Str name;                 // of a member
    size_t index;             // of an item
    Value item;               // absent for a member
} Trail;

typedef enum {
    TRAIL_KEYS,    // .spec.containers[name="app"].args
    TRAIL_INDEXES, // .spec.containers[0].args
    TRAIL_STRICT,  // spec.containers[0].args
    TRAIL_FIELDS,  // spec.containers.args
} TrailStyle;

void wording_trail(Buf *out, const Trail *trail, TrailStyle style);

// [name="app"] or [="value"]. The list must not be atomic.
void wording_identity(Buf *out, const SchemaType *list_type, Value item);

// Go's %v, %#v and %T.
void wording_value(Buf *out, Value value);
void wording_go_value(Buf *out, Value value);
const char *wording_go_kind(Value value);

// Of a type of the embedded table: "[]v1.Container".
void wording_go_type(Buf *out, const SchemaType *type);

// Why Go's time.Parse refuses `text`.
void wording_bad_time(Buf *out, Str text, bool with_microseconds);

// The members of a map, sorted by key as Go writes them. NULL if the arena is full.
const Member *wording_sorted(Arena *arena, Value map);

// Whether a text is past what a Diag holds, so that adding to it is wasted work.
static inline bool wording_is_full(const Buf *text) {
    return text->failed || text->len >= sizeof((Diag){0}).message;
}
