// signature/sigstore/checkpoint.h: a log's signed statement of its size and its root hash.
#pragma once

#include "base/diag.h"

typedef struct {
    Str name;
    Str key_hint; // KEY_HINT_BYTES long
    Str signature;
} CheckpointSignature;

typedef struct {
    Str origin;
    uint64_t tree_size;
    Str root_hash;
    Str signed_text;
    VEC(CheckpointSignature) signatures; // the log's, and those of witnesses
} Checkpoint;

// Verifies nothing. *out lives in the arena, and points into the text.
MUST_USE bool checkpoint_parse(Arena *arena, Str text, Checkpoint *out, Diag *diag);
