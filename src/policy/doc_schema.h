// policy/doc_schema.h: checks a document against a table that says what it may hold. A failure
// points at the offending key or value, names its path, and suggests a fix.
//
// A null counts as a field that was left out, as it does for the API server.
#pragma once

#include "data/node.h"

typedef struct DocSchema DocSchema;

typedef struct {
    const char *name;
    const DocSchema *schema; // NULL accepts any value
    bool required;           // it must be present, and not empty
    int since;               // the minor release of Kubernetes that added it; 0 for always
} DocField;

struct DocSchema {
    ValueKind kind;
    const DocField *fields;     // for a map with fixed keys; ends with a NULL name
    const DocSchema *item;      // for a list's items, or the values of a map with free keys
    const char *const *choices; // the values that a string may have; ends with NULL
    size_t max_items;           // 0 for no limit
    // For a list whose items must differ: the field to compare, or "" to compare the items
    // themselves.
    const char *unique;
    // A further check, which runs after the others have passed. Its message gets the node's path
    // and a colon as a prefix.
    bool (*check)(Node node, Diag *diag);
};

// `release` is as in PolicyOptions. A field that is written twice adds a warning to *warnings.
MUST_USE bool doc_schema_check(Arena *arena, const DocSchema *schema, Node document, int release,
                               DiagVec *warnings, Diag *diag);

// Fails unless `node` is one of `choices`; `what` names it in the message.
MUST_USE bool doc_check_choice(Node node, Str what, const char *const *choices, Diag *diag);
