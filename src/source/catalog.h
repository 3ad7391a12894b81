// source/catalog.h: all the policies of an installation, compiled, and the source of each.
//
// A source with any error in it is invalid as a whole, and its last good version is used instead.
// If there is no such version and the errors are all in other engines' documents, the rest of the
// source is used, because the first release accepted such a source and ignored those documents.
//
// If two sources define the same document, a ConfigMap keeps it before an adopted object does, and
// else the older source, unless that `is_applied`. The other one loses only that document. A
// binding that fails without its policy is an error, but its source stays valid, so that the two
// can be written in any order.
//
// Pure. A catalog is immutable, lives in its arena and shares nothing with an earlier catalog.
#pragma once

#include "policy/policy.h"
#include "source/source.h"

typedef struct {
    PolicySource source; // its `content` is the last good version, or absent if there is none
    Str key;             // from source_key
    bool is_invalid, is_candidate;
    bool is_partial;      // it is invalid, and some document of `content` is not in force
    bool has_unsupported; // it is valid only because the config skips such documents
    bool is_unread;       // it is invalid because its kind cannot be listed
    NodeVec documents;
} CatalogSource;

typedef struct {
    UsherConfig config;
    const PolicySet *set;
    BoundPolicyVec bound; // those that act at admission, in the order of the set
    StrVec bound_ids;     // for each, "POLICY/BINDING", which no other of its phase has
    SourceProblemVec problems;
    NodeVec documents; // those that `set` was loaded from
    bool lacks_a_kind; // some UnreadKind is needed
    // A valid source has a document, or a setting for warn mode or workloads, that the first
    // release ignores.
    bool has_other_engines;

    // Private.
    VEC(CatalogSource) sources;
    Value sources_by_key, sources_by_document; // maps to an index in `sources`
    VEC(CatalogSource) unread;                 // one with no name for each UnreadKind
    Value unread_by_prefix;                    // maps from a part of a key to an index in `unread`
    Value bound_by_id[ADMISSION_PHASE_COUNT];  // maps to an index in `bound`
    // Has "POLICY/" and "/BINDING" for the documents of valid sources. A policy's value says
    // whether it is its own binding.
    Value defined[ADMISSION_PHASE_COUNT];
} Catalog;

typedef struct {
    UsherConfig config;
    PolicySourceVec sources;
    UnreadKindVec unread;
    // For policies that come from flags. The documents are in force before all sources, and are not
    // copied. The options replace the config's own, and may be NULL.
    NodeVec documents;
    const PolicyOptions *options;
    DiagVec reported;        // warnings about those documents that need no repeating
    const Catalog *previous; // has the last good versions; may be NULL
    // The key of a source under admission, which counts as the youngest. Of the sources that follow
    // it in the list, those that cannot affect it or be affected by it may be left out.
    Str candidate;
} CatalogInput;

// Copies what it needs of the input. Fails only if memory runs out.
MUST_USE bool catalog_load(Arena *arena, const CatalogInput *input, Catalog *out, Diag *diag);

// Whether the source with this key is of a kind that cannot be listed.
bool catalog_is_unread(const Catalog *catalog, Str key);

// The source with this key, if there is one and it is invalid. If its kind is unread, the result
// may be a source with no name that stands for the whole kind. Otherwise NULL.
const CatalogSource *catalog_invalid_source(const Catalog *catalog, Str key);

// Whether a source is invalid and has no last good version, so that some policies are unknown.
bool catalog_lacks_a_source(const Catalog *catalog);

// The source that has a document with the same kind, namespace and name as `document`, or NULL; and
// the key of that source, or "".
const CatalogSource *catalog_source_of(Arena *arena, const Catalog *catalog, Node document);
Str catalog_source_key(Arena *arena, const Catalog *catalog, Node document);

// Whether valid sources define the two documents that a bound policy's id names.
typedef struct {
    bool has_policy, has_binding;
} CatalogDefinition;

CatalogDefinition catalog_definition(Arena *arena, const Catalog *catalog, AdmissionPhase phase,
                                     Str id);

// "policy 'P' with binding 'B'", or "policy 'P'" if the id names no binding.
Str catalog_describe_id(Arena *arena, Str id);

// A binding that judges pod templates is registered a second time, for workloads, under its id with
// this suffix. The functions here take such an id too.
#define CATALOG_TEMPLATES_SUFFIX "/templates"

bool catalog_id_is_for_templates(Str id);

// NULL if no bound policy with this id is loaded.
const BoundPolicy *catalog_find(const Catalog *catalog, AdmissionPhase phase, Str id);
