// policy/convert/internal.h: the steps of a conversion, which are private to this folder. A step
// that returns bool fails with the reason in the draft's Diag.
#pragma once

#include "data/build.h"
#include "policy/convert/draft.h"
#include "policy/convert/translate.h"
#include "policy/export.h"

// What the conversions of all documents share.
struct Converter {
    Arena *arena;
    const ConvertOptions *options;
    ExportSelectors selectors;
    MapBuilder names;      // from each native name to the number of policies that wanted it
    MapBuilder exceptions; // from the address of a PolicyException to its index in `converted`
    VEC(struct ConvertedException *) converted;
};

// ---- draft.c ----

ConvertDraft convert_draft_start(Converter *converter, BoundPolicy bound,
                                 ConvertedPolicyVec *results, Diag *diag);

MUST_USE bool convert_condition(Translator *translator, const NamedExpression *written,
                                ConvertCondition *out);

// ---- names.c ----

// A valid name of an object that is close to `wanted`, and is not yet in `taken`.
Str convert_object_name(MapBuilder *taken, Str wanted);

// The same for the name of a matchCondition.
Str convert_condition_name(MapBuilder *taken, Str wanted);

// ---- match.c ----

// The matchConstraints, without what the engine leaves out. That may add conditions to the draft.
// Absent if no rule is left.
Value convert_match_constraints(ConvertDraft *draft);

// The binding's matchResources, or absent if it needs none.
Value convert_match_resources(ConvertDraft *draft);

// ---- exceptions.c ----

typedef struct ConvertedException {
    ConvertCondition applies;
    Term if_present; // the same, but false for a missing field
    DiagVec notes;
    bool has_expired;
    Diag cause; // why it is left out; has no message if it is not
} ConvertedException;

// Converts each exception once. NULL if the arena is full.
const ConvertedException *convert_exception(Converter *converter, const PolicyException *exception);

// Adds the binding's exceptions to the draft as conditions, and to `translator` as lists. Returns
// the test for those that a validation must make itself, which is TERM_FALSE if there are none.
Term convert_exceptions(ConvertDraft *draft, Translator *translator);

// ---- presence.c ----

// `condition` is the tree of a native expression.
Term convert_false_if_missing(Arena *arena, const CelExpr *condition);

// ---- mutations.c ----

// Each mutation acts only if `guard` holds.
MUST_USE bool convert_mutations(ConvertDraft *draft, Translator *translator, Term guard,
                                Value *out);

// ---- validations.c ----

// Each validation holds if `excused` does, or if `guard` does not.
MUST_USE bool convert_validations(ConvertDraft *draft, Translator *translator, Term guard,
                                  Term excused, Value *out);
