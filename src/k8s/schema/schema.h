// k8s/schema/schema.h: a kind's schema, and the three things that the API server does with it
// around a mutation: merging, decoding and defaulting. A schema is immutable, so threads may share
// it.
#pragma once

#include "data/node.h"
#include "k8s/kinds.h"

typedef struct Schema Schema;

// From the embedded table, or NULL. Safe on any thread; the result lasts as long as the process.
const Schema *schema_builtin(Gvk gvk);

// Of one version of a CustomResourceDefinition. May point into `crd`.
MUST_USE bool schema_from_crd(Arena *arena, Value crd, Str version, const Schema **out, Diag *diag);

// Whether the schema came from a CustomResourceDefinition that declares a status subresource.
bool schema_has_status(const Schema *schema);

// Of one kind in an API server's OpenAPI v3 document; *out is NULL if that lacks the kind.
// Keeps no pointer into `document`.
MUST_USE bool schema_from_openapi(Arena *arena, Value document, Gvk gvk, const Schema **out,
                                  Diag *diag);

// That of a custom resource that keeps unknown fields: maps merge and lists are replaced.
const Schema *schema_schemaless(void);

// Stands for an empty list that the expression of an ApplyConfiguration built. The server merges
// that as a list, so it is refused in an atomic field, but stores it as null.
Value schema_nil_list(void);

// In a custom resource such lists stay after the merge, since expressions read them as empty.
bool schema_is_nil_list(Value value);

// Turns them into null, as writing JSON does. With `prune`, leaves out those that would be gone
// when the stored object is read.
Value schema_end_nil_lists(Arena *arena, Value object, bool prune);

// Stands in a patch for a CEL value that JSON has no type for, and so fits no schema. The texts are
// Go's %T, %v and %#v of it, for the error.
typedef struct {
    const char *type;
    Str text, source;
} SchemaNonJson;

static inline Value schema_non_json(const SchemaNonJson *misfit) {
    return (Value){.kind = VALUE_OPAQUE, .ptr = misfit};
}

// NULL for any value of JSON.
static inline const SchemaNonJson *schema_as_non_json(Value value) {
    return value.kind == VALUE_OPAQUE ? value.ptr : NULL;
}

// Merges an ApplyConfiguration, given as JSON, into `object`. A failure has the API server's text,
// less the prefix "error applying patch: ".
MUST_USE bool schema_merge(Arena *arena, const Schema *schema, Value object, Value patch,
                           Value *out, Diag *diag);

// Does to a mutation's result what the API server does before the next mutation sees it. A
// built-in kind passes through its Go type: empty optional fields go, quantities become canonical,
// and defaults are filled in. A custom resource gets its schema's defaults.
//
// `before` is the object as it was, and parts still shared with it are left alone. Fields that the
// embedded table lacks are kept, since the cluster may be newer. With `strict`, as after a
// JSONPatch, such a field is a failure unless `before` has its like.
//
// If `before` is absent, `after` is a client's manifest, and *out is what admission would see of
// it. A custom resource then loses the fields that its schema lacks, or with `strict` fails.
//
// A failure has the API server's text. After a JSONPatch the server answers 500, "Internal error
// occurred: " and that text, whatever the failurePolicy. After an ApplyConfiguration (not `strict`)
// the text is the mutation's error, with no prefix, and the failurePolicy decides.
MUST_USE bool schema_decode(Arena *arena, const Schema *schema, Value before, Value after,
                            bool strict, Value *out, Diag *diag);

// schema_decode for a manifest that a user wrote. A fault is told in plain words, at its place in
// the file. A field that the schema lacks is no failure, but is appended to *unknown.
MUST_USE bool schema_read_manifest(Arena *arena, const Schema *schema, Node manifest, Value *out,
                                   DiagVec *unknown, Diag *diag);

// What `kubectl apply` makes of the object `live`, given `manifest` now and `last` the time before:
// what has left the manifest goes, and what others have set stays.
Value schema_three_way_merge(Arena *arena, const Schema *schema, Value last, Value manifest,
                             Value live);
