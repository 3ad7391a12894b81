// policy/dialect/native/read.h: turns one document into a Policy or a PolicyBinding, or refuses it
// as the API server would.
#pragma once

#include "policy/policy.h"

typedef struct {
    Arena *arena;
    int release;
    DiagVec *warnings;
    Diag *diag;

    VEC(Policy) policies;
    VEC(PolicyBinding) bindings;
} PolicyReader;

// Appends to the reader's policies, which have no bindings yet, or to its bindings.
MUST_USE bool policy_read_document(PolicyReader *reader, Node document);

// Appends a warning, and fails only if the arena is full.
MUST_USE bool policy_warn(PolicyReader *reader, const Diag *warning);
