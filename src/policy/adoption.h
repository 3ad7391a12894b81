// policy/adoption.h: whose policy objects usher takes from a cluster, as `--adopt` says. Pure.
#pragma once

#include "base/diag.h"
#include "base/str.h"

// Start from {0}, which adopts nothing.
typedef struct {
    StrVec engines; // of those that adoption_engine_names lists, sorted and with no repeats
    // The API server's own policies are audited. usher never enforces them.
    bool has_native;
    // An adopted exception counts only in these namespaces, and in usher's own.
    StrVec exception_namespaces;
} Adoption;

#define ADOPT_NATIVE "native"

// The names that the other engines have in `--adopt`.
StrVec adoption_engine_names(Arena *arena);

// Adds one engine, or ADOPT_NATIVE. A failure has no span, and lists the names.
MUST_USE bool adoption_add(Arena *arena, Adoption *adoption, Str name, Diag *diag);

// The names that adoption_add was given, sorted and joined by commas.
Str adoption_format(Arena *arena, const Adoption *adoption);

// A copy that shares nothing with the original. The caller checks the arena.
Adoption adoption_copy(Arena *arena, const Adoption *adoption);

// Whether both have the same engines and exception namespaces.
bool adoption_takes_same(const Adoption *a, const Adoption *b);
