// k8s/schema/type_union.h: what the schemas say that a value may be, before there is a value.
//
// An outline is a choice among types, since a policy may match several kinds. It is immutable and
// lives in an arena. When that is full, these functions give outlines that allow less.
#pragma once

#include "k8s/schema/schema.h"

typedef struct TypeUnionMember TypeUnionMember;

// {0} is that of a value with nothing in it to ask for, such as null or `[]`.
typedef struct {
    const TypeUnionMember *choices;
    size_t count;
} TypeUnion;

// Of a value that nothing is known about.
TypeUnion type_union_unknown(void);

TypeUnion type_union_of_kind(Arena *arena, Str kind, const Schema *schema);
TypeUnion type_union_join(Arena *arena, TypeUnion a, TypeUnion b);
TypeUnion type_union_list_of(Arena *arena, TypeUnion item);

// These leave out the choices that have no such part.
TypeUnion type_union_field(Arena *arena, TypeUnion holder, Str name);
TypeUnion type_union_items(Arena *arena, TypeUnion list);
TypeUnion type_union_entries(Arena *arena, TypeUnion holder); // under any index or key

// Sets the message to say that no choice has the field, and the fix if there is a likely one.
void type_union_describe_missing(Arena *arena, TypeUnion holder, Str name, Diag *diag);
