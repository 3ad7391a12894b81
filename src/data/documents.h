// data/documents.h: reads a file of YAML or JSON documents as kubectl does: by BOM, UTF-8 or
// UTF-16; a JSON stream if it starts with '{', else YAML 1.1 split at "---" lines; whole floats
// become integers; empty documents are skipped.
#pragma once

#include "data/node.h"

typedef enum {
    DOCUMENTS_AS_WRITTEN = 0,
    // An object with an `items` list is replaced by its items, which inherit its type.
    DOCUMENTS_FLATTEN_LISTS = 1,
} DocumentOptions;

// Appends to *out. Nodes and spans live in `arena`, and keep no pointer to `name` or `bytes`.
// On failure the documents before the bad one have been appended.
MUST_USE bool documents_read(Arena *arena, Str name, Str bytes, unsigned options, NodeVec *out,
                             Diag *diag);

// The same, but a YAML document that does not parse is appended to *faults, unless that is NULL,
// and those after it are still read. In JSON there is no telling where the next one starts.
MUST_USE bool documents_read_lenient(Arena *arena, Str name, Str bytes, unsigned options,
                                     NodeVec *out, DiagVec *faults, Diag *diag);
