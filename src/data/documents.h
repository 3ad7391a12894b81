// data/documents.h: reads a file of YAML or JSON documents as kubectl does.
//
// The file is UTF-8, or UTF-16 if its byte order mark says so. It is read as a stream of JSON
// values if it starts with '{', and otherwise as YAML 1.1, split at "---" lines. Floats with no
// fraction become integers, and empty documents are skipped.
#pragma once

#include "data/node.h"

typedef enum {
    DOCUMENTS_AS_WRITTEN = 0,
    // An object with an `items` list is replaced by its items. An item with no apiVersion and kind
    // inherits them from the list.
    DOCUMENTS_FLATTEN_LISTS = 1,
} DocumentOptions;

// Appends to *out. Nodes and spans live in `arena`, and keep no pointer to `name` or `bytes`.
// On failure the documents before the bad one have been appended.
MUST_USE bool documents_read(Arena *arena, Str name, Str bytes, unsigned options, NodeVec *out,
                             Diag *diag);

// Like documents_read, but unless `faults` is NULL, a YAML document that does not parse adds its
// error to *faults, and the documents after it are still read. Invalid JSON always fails the call,
// because there is no way to tell where the next document starts.
MUST_USE bool documents_read_lenient(Arena *arena, Str name, Str bytes, unsigned options,
                                     NodeVec *out, DiagVec *faults, Diag *diag);
