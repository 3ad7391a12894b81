// source/adopted.h: other engines' policy objects as policy sources (source/source.h).
//
// Each object is one source with one document. Only what its author wrote counts, so a write to its
// status or its finalizers changes nothing. Pure; results live in the arena, which the caller
// checks.
#pragma once

#include "policy/dialect/engines.h"
#include "source/source.h"

typedef VEC(const PolicyEngine *) PolicyEngineVec;

// The engines whose objects the adoption names, without the API server's own.
PolicyEngineVec adopted_engines(Arena *arena, const Adoption *adoption);

// Whether objects of this kind are policy sources under the adoption.
bool adopted_has_kind(const Adoption *adoption, Gvk gvk);

// What the author of the object wrote. It points into the object.
Value adopted_content(Arena *arena, Value object);

// The content, with the metadata that adopted_source needs.
Value adopted_trim(Arena *arena, Value object);

// The source points into the object. If it is an exception that may not count in its namespace, it
// reads as no document and a warning.
PolicySource adopted_source(Arena *arena, Value object);

// Whether the namespace is usher's own, or one of those in which exceptions count.
bool adopted_trusts_namespace(Str own_namespace, const Adoption *adoption, Str namespace_name);

// The path of the field that holds the span, such as spec.validations[0].expression. May be empty.
Str adopted_field_path(Arena *arena, Node document, Span span);

// A position in a document that was read from an adopted object means nothing to its author. This
// replaces the Diag's position with the object's name and the path of the field.
void adopted_name_field(Arena *arena, Node document, Diag *diag);
