// policy/pack/edit.h: edits a pack's text in place, so that its comments and layout are kept.
// Private to this folder.
#pragma once

#include "policy/pack/pack.h"

typedef struct {
    Span span; // in the pack's text
    Str replacement;
} PackEdit;

typedef VEC(PackEdit) PackEditVec;

// Appends the edits that give each document the apiVersion that `release` serves. Appends none if
// `release` is 0.
MUST_USE bool pack_edit_versions(Arena *arena, const Pack *pack, int release, PackEditVec *edits,
                                 Diag *diag);

// Applies the edits and parses the pack again. The edits may be in any order, but must not overlap.
MUST_USE bool pack_apply_edits(Arena *arena, Pack *pack, PackEditVec *edits, Diag *diag);
