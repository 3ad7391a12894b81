// policy/doc_schema.h: checks a document against a table that says what it may hold. A failure
// points at the offending key or value, names its path, and suggests a fix.
//
// As for the API server, null counts as left out.
#pragma once

#include "data/node.h"

typedef struct DocSchema DocSchema;

typedef struct {
    const char *name;
    const DocSchema *schema; // NULL for anything at all
    bool required;           // and not empty
    int since;               // the minor release of Kubernetes that added it; 0 for always
} DocField;

struct DocSchema {
    ValueKind kind;
    const DocField *fields;     // of a map with fixed keys; ends with a NULL name
    const DocSchema *item;      // of a list; of the values of a map with free keys, or NULL
    const char *const *choices; // of a string; ends with NULL
    size_t max_items;           // 0 for no limit
    // Of a list whose items must differ: the field to compare, or "" for the items themselves.
    const char *unique;
    // Runs once all else is in order. Its message is put after the node's path and a colon.
    bool (*check)(Node node, Diag *diag);
};

// `release` is as in PolicyOptions. A field that is written twice adds to *warnings.
MUST_USE bool doc_schema_check(Arena *arena, const DocSchema *schema, Node document, int release,
                               DiagVec *warnings, Diag *diag);

// Fails unless `node` is one of `choices`; `what` names it in the message.
MUST_USE bool doc_check_choice(Node node, Str what, const char *const *choices, Diag *diag);
