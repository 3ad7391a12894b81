// k8s/schema/schema.h: a kind's schema, and the three things that the API server does with it
// around a mutation: merging, decoding and defaulting. A schema is immutable, so threads may share
// it.
#pragma once

#include "data/node.h"
#include "k8s/kinds.h"

typedef struct Schema Schema;

// The schema of a built-in kind from the embedded table, or NULL. Safe on any thread; the result
// lasts as long as the process.
const Schema *schema_builtin(Gvk gvk);

// Builds the schema of one version of a CustomResourceDefinition. *out may point into `crd`.
MUST_USE bool schema_from_crd(Arena *arena, Value crd, Str version, const Schema **out, Diag *diag);

// Whether the schema came from a CustomResourceDefinition that declares a status subresource.
bool schema_has_status(const Schema *schema);

// Builds the schema of one kind from an API server's OpenAPI v3 document. *out is NULL if the
// document lacks the kind, and keeps no pointer into the document.
MUST_USE bool schema_from_openapi(Arena *arena, Value document, Gvk gvk, const Schema **out,
                                  Diag *diag);

// The schema of a custom resource that preserves unknown fields: maps merge and lists are replaced.
const Schema *schema_schemaless(void);

// A marker for an empty list that an ApplyConfiguration's expression built, which in Go is a nil
// slice. The API server merges it as a list, and so refuses it in an atomic field, but stores it as
// null.
Value schema_nil_list(void);

// In a custom resource nil lists remain after the merge, since later expressions read them as empty
// lists.
bool schema_is_nil_list(Value value);

// Turns nil lists into null, as writing JSON does. With `prune`, leaves out the nil lists that
// would be pruned when the stored object is read.
Value schema_end_nil_lists(Arena *arena, Value object, bool prune);

// In a patch, stands for a CEL value that JSON has no type for, and that so fits no schema. The
// texts are Go's %T, %v and %#v of the value, for the error message.
typedef struct {
    const char *type;
    Str text, source;
} SchemaNonJson;

static inline Value schema_non_json(const SchemaNonJson *non_json) {
    return (Value){.kind = VALUE_OPAQUE, .ptr = non_json};
}

// Gives NULL for any JSON value.
static inline const SchemaNonJson *schema_as_non_json(Value value) {
    return value.kind == VALUE_OPAQUE ? value.ptr : NULL;
}

// Merges an ApplyConfiguration, given as JSON, into `object`. A failure has the API server's text,
// less the prefix "error applying patch: ".
MUST_USE bool schema_merge(Arena *arena, const Schema *schema, Value object, Value patch,
                           Value *out, Diag *diag);

// Departures from the API server's merge.
typedef enum {
    // The object is plain JSON that is not decoded afterwards. Its lists may have several items
    // with one key, and an empty list in the patch is written as it is.
    SCHEMA_MERGE_PLAIN = 1,
    SCHEMA_MERGE_ATOMICS = 2, // the patch may replace an atomic list, map or struct whole
} SchemaMergeFlags;

MUST_USE bool schema_merge_with(Arena *arena, const Schema *schema, Value object, Value patch,
                                unsigned flags, Value *out, Diag *diag);

// Does to a mutation's result what the API server does before the next mutation sees it. A
// built-in kind passes through its Go type: empty optional fields go, quantities become canonical,
// and defaults are filled in. A custom resource gets its schema's defaults.
//
// `before` is the object before the mutation, and parts that `after` still shares with it are left
// alone. Fields that the embedded table lacks are kept, since the cluster may be newer. With
// `strict`, as after a JSONPatch, such a field is a failure unless `before` has the same field on a
// struct of the same type.
//
// If `before` is absent, `after` is a client's manifest, and *out is what admission would see of
// it. A custom resource then loses the fields that its schema lacks, or with `strict` fails.
//
// A failure has the API server's text. After a JSONPatch the server answers 500, "Internal error
// occurred: " and that text, whatever the failurePolicy. After an ApplyConfiguration (not `strict`)
// the text is the mutation's error, with no prefix, and the failurePolicy decides.
MUST_USE bool schema_decode(Arena *arena, const Schema *schema, Value before, Value after,
                            bool strict, Value *out, Diag *diag);

// Like schema_decode, for a manifest that a user wrote. An error is described in plain words, at
// its position in the file. A field that the schema lacks is not a failure, but adds a warning to
// *unknown.
MUST_USE bool schema_read_manifest(Arena *arena, const Schema *schema, Node manifest, Value *out,
                                   DiagVec *unknown, Diag *diag);

// What `kubectl apply` makes of the object `live`, when it applies `manifest` and had applied
// `last` before. Fields that were removed from the manifest are deleted, and fields that others
// have set are kept.
Value schema_three_way_merge(Arena *arena, const Schema *schema, Value last, Value manifest,
                             Value live);
