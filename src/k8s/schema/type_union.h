// k8s/schema/type_union.h: the schema types that an expression's value may have, for the linter.
//
// It is a union of types, since a policy may match several kinds. A union is immutable and lives in
// an arena. When the arena is full, these functions give unions with fewer members.
#pragma once

#include "k8s/schema/schema.h"

typedef struct TypeUnionMember TypeUnionMember;

// {0} is the empty union, for a value that has no parts to read, such as null or `[]`.
typedef struct {
    const TypeUnionMember *members;
    size_t count;
} TypeUnion;

// The union for a value that nothing is known about.
TypeUnion type_union_unknown(void);

TypeUnion type_union_of_kind(Arena *arena, Str kind, const Schema *schema);
TypeUnion type_union_join(Arena *arena, TypeUnion a, TypeUnion b);
TypeUnion type_union_list_of(Arena *arena, TypeUnion item);

// These give the types of a part of the value, and leave out the members that have no such part.
TypeUnion type_union_field(Arena *arena, TypeUnion holder, Str name);
TypeUnion type_union_items(Arena *arena, TypeUnion list);
TypeUnion type_union_entries(Arena *arena, TypeUnion holder); // under any index or key

// Sets the message to say that no member has the field, and sets the fix if there is a likely one.
void type_union_describe_missing(Arena *arena, TypeUnion holder, Str name, Diag *diag);
