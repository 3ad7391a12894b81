// source/catalog.h: all the policies of an installation, compiled, and the source of each.
//
// A source with any error in it is invalid as a whole, and its last good version is used instead.
// If two sources define the same policy or binding, the older source keeps it, and the younger one
// loses only that document.
//
// Pure. A catalog is immutable, lives in its arena and shares nothing with an earlier catalog.
#pragma once

#include "policy/policy.h"
#include "source/source.h"

typedef struct {
    PolicySource source; // its `content` is the last good version, or absent if there is none
    Str key;             // from source_key
    bool is_invalid, is_candidate;
    NodeVec documents;
} CatalogSource;

typedef struct {
    UsherConfig config;
    const PolicySet *set;
    BoundPolicyVec bound; // in the order of the set
    SourceProblemVec problems;

    // Private.
    VEC(CatalogSource) sources;
    Value sources_by_key, sources_by_document; // maps to an index in `sources`
    Value bound_by_id[ADMISSION_PHASE_COUNT];  // maps to an index in `bound`
} Catalog;

typedef struct {
    UsherConfig config;
    PolicySourceVec sources;
    const Catalog *previous; // has the last good versions; may be NULL
    Str candidate;           // the key of a source under admission, which counts as the youngest
} CatalogInput;

// Copies what it needs of the input. Fails only if memory runs out.
MUST_USE bool catalog_load(Arena *arena, const CatalogInput *input, Catalog *out, Diag *diag);

// The source with this key, if there is one and it is invalid. Otherwise NULL.
const CatalogSource *catalog_invalid_source(const Catalog *catalog, Str key);

// Whether a source is invalid and has no last good version, so that its policies are unknown.
bool catalog_lacks_a_source(const Catalog *catalog);

// The source that has a policy or binding with the same kind and name as `document`, or NULL; and
// the key of that source, or "".
const CatalogSource *catalog_source_of(Arena *arena, const Catalog *catalog, Node document);
Str catalog_source_key(Arena *arena, const Catalog *catalog, Node document);

// Whether a valid source defines a policy, or a binding, with this name in this phase.
bool catalog_defines(Arena *arena, const Catalog *catalog, AdmissionPhase phase, bool is_binding,
                     Str name);

// "POLICY/BINDING", which identifies a bound policy among those of its phase.
Str catalog_bound_id(Arena *arena, BoundPolicy bound);

// NULL if no bound policy with this id is loaded.
const BoundPolicy *catalog_find(const Catalog *catalog, AdmissionPhase phase, Str id);
