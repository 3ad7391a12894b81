// policy/pack/edit.h: changes to a pack's text that leave the rest of it, comments above all, as it
// was. Only for the pack's own files.
#pragma once

#include "policy/pack/pack.h"

typedef struct {
    Span span; // in the pack's text
    Str replacement;
} PackEdit;

typedef VEC(PackEdit) PackEditVec;

// Appends the edits that give each document the apiVersion of `release`; none if that is 0.
MUST_USE bool pack_edit_versions(Arena *arena, const Pack *pack, int release, PackEditVec *edits,
                                 Diag *diag);

// Reads the pack afresh from its edited text. The edits may be in any order, but not overlap.
MUST_USE bool pack_apply_edits(Arena *arena, Pack *pack, PackEditVec *edits, Diag *diag);
