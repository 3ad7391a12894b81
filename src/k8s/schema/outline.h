// k8s/schema/outline.h: what the schemas say that a value may be, before there is a value.
//
// An outline is a choice among types, since a policy may match several kinds. It is immutable and
// lives in an arena. When that is full, these functions give outlines that allow less.
#pragma once

#include "k8s/schema.h"

typedef struct OutlineChoice OutlineChoice;

// {0} is that of a value with nothing in it to ask for, such as null or `[]`.
typedef struct {
    const OutlineChoice *choices;
    size_t count;
} Outline;

// Of a value that nothing is known about.
Outline outline_unknown(void);

Outline outline_of_kind(Arena *arena, Str kind, const Schema *schema);
Outline outline_either(Arena *arena, Outline a, Outline b);
Outline outline_list_of(Arena *arena, Outline item);

// These leave out the choices that have no such part.
Outline outline_field(Arena *arena, Outline holder, Str name);
Outline outline_items(Arena *arena, Outline list);
Outline outline_entries(Arena *arena, Outline holder); // under any index or key

// Sets the message to say that no choice has the field, and the fix if there is a likely one.
void outline_describe_missing(Arena *arena, Outline holder, Str name, Diag *diag);
