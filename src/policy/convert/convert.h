// policy/convert/convert.h: writes the policies of other engines as native policies with bindings,
// which the API server enforces by itself.
//
// A document is converted whole or not at all. Each of its parts becomes one native policy or more,
// and the native reader has loaded each of those before it is returned. policy/convert/draft.h
// describes what a dialect adds.
#pragma once

#include "policy/set.h"

typedef struct {
    // `release` must accept the result. The selectors and excluded namespaces go into each binding.
    PolicyOptions policy;
    bool applies_engine_exclusions; // see policy/dialect/engine_exclusions.h
    Value now;                      // a timestamp, to tell which exceptions have expired
} ConvertOptions;

typedef struct {
    Str yaml;       // a policy and its binding
    DiagVec notes;  // how its meaning differs from the original's
    StrVec general; // the differences that hold for all policies of its sort
} ConvertedPolicy;

typedef VEC(ConvertedPolicy) ConvertedPolicyVec;

typedef enum {
    CONVERSION_PRINTED,   // `policies` has the result
    CONVERSION_MERGED,    // it is a template or an exception, and others' results include it
    CONVERSION_NATIVE,    // it needs no conversion
    CONVERSION_NO_EFFECT, // `cause` says why
    CONVERSION_REFUSED, // `cause` says why, and has the code DIAG_UNSUPPORTED unless it is invalid
} ConversionOutcome;

// What became of one document.
typedef struct {
    Node document;
    Str title;
    ConversionOutcome outcome;
    ConvertedPolicyVec policies;
    Diag cause;
} Conversion;

typedef VEC(Conversion) ConversionVec;

// `set` was loaded from `documents`, and may have skipped some. Appends one entry for each
// document. Fails only on a bad selector or a full arena.
MUST_USE bool convert_documents(Arena *arena, const NodeVec *documents, const PolicySet *set,
                                const ConvertOptions *options, ConversionVec *out, Diag *diag);
